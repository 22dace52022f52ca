"""Stores drop the rows and columns that a request would, and the result stays the same."""

import datetime
import random
import sqlite3
from contextlib import closing

import pytest
from harness import need, parse_lines
from plans import rule, save
from servers import HOST

COUNT = 1500
WORDS = ["a", "A", "a ", "é", "e", "", "it's", "\\", "007", "7", "😀", None]
NUMBERS = ["-1", "0", "0.1", "2", "2.5", "1e0", "-0.30", "9007199254740993", "1e999"]
TEXTS = ["'a'", "'A'", "'é'", "''", "'it''s'", "'\\'", "'007'", "'😀'", "''') OR 1=1 --'"]
TIMES = ["'2024-01-02'", "'2024-01-02 12:00:00'", "'2024-01-03 00:00:00.0005'", "'0001-01-01'"]
LITERALS = {"n": NUMBERS, "f": NUMBERS, "d": NUMBERS, "s": TEXTS, "t": TIMES}


def random_rows(nan):
    rng = random.Random(5)
    pools = [
        [-1, 0, 2, 3, 2**53, 2**53 + 1, None],
        [-0.3, 0.0, 0.1, 2.5, 2.0**53, nan, None],
        ["-0.30", "0.10", "2.50", "2.00", None],
        WORDS,
        ["2024-01-02 00:00:00", "2024-01-02 12:00:00", "2024-01-03 00:00:00", None],
    ]
    return [(number, *map(rng.choice, pools)) for number in range(COUNT)]


def values_of(rows, quote):
    def spell(value):
        return "NULL" if value is None else quote(value) if isinstance(value, str) else repr(value)

    return ", ".join(f"({', '.join(map(spell, row))})" for row in rows)


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def random_condition(rng, depth):
    if depth and rng.random() < 0.6:
        parts = [random_condition(rng, depth - 1) for _ in range(2)]
        return rng.choice(["", "not "]) + "(" + rng.choice([" and ", " or "]).join(parts) + ")"
    name = rng.choice(list(LITERALS))
    values = rng.choices(LITERALS[name], k=2)
    sign = rng.choice(["=", "!=", "<", "<=", ">", ">="])
    tests = [
        f"{name} {sign} {values[0]}",
        f"{values[0]} {sign} {name}",
        f"{name} in ({', '.join(values)})",
        f"{name} is null",
    ]
    return rng.choice(["", "not "]) + rng.choice([*tests, tests[0], "id % 3 = 0"])


def read(folder, source, *words):
    """The rows, and how many the source gave."""
    report = folder.report(source, "out.jsonl", "--replace", "--non-finite", "string", *words)
    return parse_lines((folder / "out.jsonl").read_bytes()), report["rows_read"]


def check_store(folder, source, *conditions):
    """An Arrow file, which skips nothing, is the judge."""
    folder.into(source, "whole.arrow")
    rng = random.Random(7)
    for condition in [*conditions, *(random_condition(rng, 2) for _ in range(15))]:
        words = "--filter", condition, "--columns", "s,id"
        rows, count = read(folder, source, *words)
        assert rows == read(folder, "whole.arrow", *words)[0], condition
        assert condition not in conditions or 0 < count < COUNT * 0.95, condition
    assert read(folder, source, "--filter", "n = 2 and id < 0") == ([], 0)
    assert read(folder, source, "--filter", "n = 2 or id % 2 = 0")[1] == COUNT
    assert read(folder, source, "--filter", "n = 2", "--rejects", "bad.jsonl")[1] == COUNT
    retyped = "--filter", "n < '10'", "--type", "n=string"
    assert read(folder, source, *retyped) == read(folder, "whole.arrow", *retyped)
    folder.refuses("nearest name is 'id'", source, "no.csv", "--columns", "idd")

    kept = rule("FilterRule", condition_expression="(df['n'] == context.n) & (len(df['s']) == 1)")
    plan = save(folder, [kept, rule("ProjectRule", columns=["id"])], context={"n": 2})
    rows, count = read(folder, source, "--plan", plan)
    assert rows == read(folder, "whole.arrow", "--plan", plan)[0]
    assert len(rows) < count < COUNT / 4


EVERYWHERE = ("n > 2.5", "f = 0.1", "d <= 0.1", "s = 'a'", "s != 'a'", "not f < 1", "s is null")


@pytest.mark.parametrize("padding", [0, 1500], ids=["one cursor", "ranges"])
def test_sqlite(folder, padding):
    with closing(sqlite3.connect(folder / "a.db")) as db, db:
        db.execute(
            "CREATE TABLE t(id INTEGER, n INTEGER, f REAL, d DECIMAL(9,2), s TEXT COLLATE NOCASE,"
            " t DATETIME, pad BLOB)"
        )
        db.executemany(
            f"INSERT INTO t VALUES (?,?,?,?,?,?,zeroblob({padding}))", random_rows(1e300)
        )
        db.execute("CREATE INDEX by_n ON t(n, s DESC, id)")
    check_store(folder, "a.db", *EVERYWHERE)


def test_sqlite_values_of_another_kind_are_still_seen(folder):
    with closing(sqlite3.connect(folder / "a.db")) as db, db:
        db.execute("CREATE TABLE t(n INTEGER, s, oid)")
        db.executemany("INSERT INTO t VALUES (?,?,1)", [(1, "a")] * COUNT + [(2.75, "b")])
    assert folder.rows("a.db", "--filter", "n > 2.5", "--columns", "n") == [{"n": 2.75}]
    with closing(sqlite3.connect(folder / "a.db")) as db, db:
        db.execute("INSERT INTO t VALUES ('x', 5, 1)")
    folder.refuses("cannot compare json", "a.db", "a.csv", "--filter", "n < 0")
    folder.refuses("cannot compare json", "a.db", "a.csv", "--filter", "s = 'b'")


@pytest.mark.parametrize("words", [("--columns", "a"), ("--filter", "a = 1")])
def test_constraints_see_what_would_be_dropped(folder, words):
    folder.into(folder.write("a.csv", "a,b\n" + "1,5\n" * COUNT + "2,-1\n"), "a.db::t")
    folder.write("s.json", '[{"name": "a"}, {"name": "b", "constraints": {"minimum": 0}}]')
    folder.refuses("below the minimum", "a.db", "b.csv", "--schema", "s.json", *words)


def test_postgresql(folder, pg):
    pg.sql(
        'CREATE TABLE t(id int, n bigint, f float8, d numeric(9,2), s text COLLATE "und-x-icu",'
        " t timestamptz, r real, c char(3), ok bool, day date);"
        f"INSERT INTO t VALUES {values_of(random_rows('NaN'), quoted)};"
        "UPDATE t SET r = f, c = s, ok = n > 0, day = t WHERE s <> 'it''s';"
        "CREATE INDEX ON t(n, s DESC, id); ANALYZE t"
    )
    extra = "t < '2024-01-02 12:00:00'", "s < 'a'", "ok", "r in (0, 1)", "day > '2024-01-02'"
    check_store(folder, pg / "t", *EVERYWHERE, *extra)
    for condition in "r = 0.1", "c = 'a  '":
        assert folder.rows(pg / "t", "--filter", condition, "--columns", "id") != []


def test_postgresql_in_ranges_of_pages(folder, pg):
    pg.sql(
        "CREATE TABLE t WITH (fillfactor = 10) AS SELECT n, -n AS down, repeat('x', 500) AS pad"
        " FROM generate_series(1, 12000) n; CREATE INDEX ON t(down); ANALYZE t"
    )
    words = "--filter", "down > -4 or down < -11997", "--columns", "n", "--threads", "2"
    assert read(folder, pg / "t", *words) == ([{"n": n} for n in (1, 2, 3, 11998, 11999, 12000)], 6)


def test_postgresql_computes_only_what_is_asked_for(folder, pg):
    pg.sql("CREATE VIEW v AS SELECT n, 1 / (n - 2) AS trap FROM generate_series(1, 3) n")
    assert folder.rows(pg / "v", "--columns", "n") == [{"n": 1}, {"n": 2}, {"n": 3}]
    assert folder.rows(pg / "v", "--filter", "n > 2") == [{"n": 3, "trap": 1}]
    folder.refuses("division by zero", pg / "v", "a.csv")


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
def test_mysql(folder, mysql, key):
    name = mysql.new_database()
    rows = values_of(random_rows(1e300), lambda text: quoted(text).replace("\\", "\\\\"))
    mysql.sql(
        name,
        f"SET NAMES utf8mb4; CREATE TABLE t(id INT {key}, n BIGINT, f DOUBLE, d DECIMAL(9,2),"
        " s VARCHAR(9) CHARACTER SET utf8mb4, t DATETIME, INDEX (n, s, id));"
        f"INSERT INTO t VALUES {rows}; ALTER TABLE t ADD y YEAR DEFAULT 2024,"
        " ADD latin VARCHAR(3) CHARACTER SET latin1 DEFAULT 'é'",
    )
    source = mysql.uri(name, "t")
    check_store(folder, source, *EVERYWHERE, "t < '2024-01-02 12:00:00'", "s < 'a'")
    assert len(folder.rows(source, "--filter", "y > 30 and latin in ('é', '😀')")) == COUNT


def test_mongodb(folder, mongodb):
    bson = need("bson")
    name = mongodb.new_database()
    documents = [
        {"id": number, "n": n, "f": f, "s": s, "pad": "x" * 1500}
        | ({"d": bson.Decimal128(d)} if d else {})
        | {"t": t and datetime.datetime.fromisoformat(t)}
        for number, n, f, d, s, t in random_rows(float("nan"))
    ]
    documents[-1]["late"] = 1
    with need("pymongo").MongoClient(HOST, mongodb.port, directConnection=True) as client:
        made = client[name].create_collection("t", collation={"locale": "en", "strength": 1})
        made.insert_many(documents)
        made.create_index([("n", 1), ("s", -1)])
    source = mongodb.uri(name, "t")
    by_key = f"_id = '{documents[900]['_id']}'"
    check_store(folder, source, *EVERYWHERE, "t < '2024-01-02 12:00:00'", "s < 'a'", by_key)
    assert folder.rows(source, "--filter", "late = 1", "--columns", "id") == [{"id": COUNT - 1}]
