"""What holds for every database, and between each pair of them."""

import itertools
import json
import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from decimal import Decimal

import pytest
from harness import INTO
from servers import HOST, PASSWORD, USER, free_port, wait_until

SQL_STORES = ["sqlite", "postgresql", "mysql"]
STORES = [*SQL_STORES, "mongodb"]

# For each type, the JSON of two values. A third row is null in all but the key.
VALUES = {
    "bool": ("true", "false"),
    "int8": ("-128", "127"),
    "int16": ("-32768", "32767"),
    "int32": ("-2147483648", "2147483647"),
    "int64": ("-9223372036854775808", "9223372036854775807"),
    "uint8": ("0", "255"),
    "uint16": ("0", "65535"),
    "uint32": ("0", "4294967295"),
    "uint64": ("0", "18446744073709551615"),
    "float32": ("0.5", "-1024.25"),
    "float64": ("0.30000000000000004", "-1.7976931348623157e308"),
    "decimal(9,2)": ("-9999999.99", "0.10"),
    "decimal(30,10)": ("12345678901234567890.0123456789", "-0.0000000001"),
    "string": ('""', r'"a\t\\N \"é\" \n😀;\u0027"'),
    "binary": ('""', '"AP9cCg=="'),
    "date": ('"1970-01-02"', '"2037-12-31"'),
    "time[us]": ('"00:00:00"', '"23:59:59.999999"'),
    "timestamp[ms]": ('"1970-01-01T23:59:59.999"', '"2024-02-29T13:45:00"'),
    "timestamp[ms,UTC]": ('"1970-01-02T00:00:00Z"', '"2024-02-29T13:45:00.123Z"'),
    "duration[us]": ('"PT3.5S"', '"-PT0.000001S"'),
    "uuid": ('"00000000-0000-0000-0000-000000000000"', '"123e4567-e89b-12d3-a456-426614174000"'),
    "objectid": ('"000000000000000000000000"', '"65a1b2c3d4e5f60718293a4b"'),
    "json": ('{"a":[1,"b",null]}', '"text"'),
    "list<int64>": ("[]", "[1,null,3]"),
    "struct<a:int64,b:list<string>>": ('{"a":1,"b":["x"]}', '{"a":null,"b":null}'),
    "map<string,int64>": ("{}", '{"k":1}'),
}
COLUMNS = {f"c{i}": kind for i, kind in enumerate(VALUES)}
# BSON has only one kind of time, and one kind of object.
IN_MONGODB = {
    "date": ("timestamp[ms,UTC]", lambda value: value + "T00:00:00Z"),
    "timestamp[ms]": ("timestamp[ms,UTC]", lambda value: value + "Z"),
    "map<string,int64>": ("struct<k:int64>", lambda value: {"k": None} | value),
}


class Database:
    """An empty database, and a look at it through the store's own client."""

    def __init__(self, kind, server, path):
        self.kind, self.server = kind, server
        self.name = server.new_database() if server else path
        self.uri = server.uri(self.name) if server else f"sqlite:///{path}"

    def sql(self, statement):
        if self.server:
            return [line.split("\t") for line in self.server.sql(self.name, statement).splitlines()]
        with closing(sqlite3.connect(self.name, isolation_level=None)) as db:
            return [list(map(str, row)) for row in db.execute(statement)]

    def column(self, table, name):
        """The values that are not null, as text, ordered by `id`."""
        if self.kind != "mongodb":
            found = self.sql(f"select {name} from {table} where {name} is not null order by id")
            return [row[0] for row in found]
        lines = self.server.tool("mongoexport", self.name, "-c", table, '--sort={"id":1}')
        values = [json.loads(line).get(name) for line in lines.splitlines()]
        plain = [next(iter(each.values())) if isinstance(each, dict) else each for each in values]
        return [str(each) for each in plain if each is not None]


@pytest.fixture
def database(request, folder):
    numbers = itertools.count()

    def new(kind):
        server = None if kind == "sqlite" else request.getfixturevalue(kind)
        return Database(kind, server, folder / f"{next(numbers)}.db")

    return new


def write_every_type(folder):
    """A folder that is a database of one table, `t`."""
    rows = [
        ",".join(
            [f'"id":{row}', *(f'"{name}":{VALUES[kind][row]}' for name, kind in COLUMNS.items())]
        )
        for row in range(2)
    ]
    folder.write("in/t.jsonl", "".join(f"{{{row}}}\n" for row in [*rows, '"id":2']))
    schema = [{"name": "id", "type": "int64", "nullable": False}]
    schema += [{"name": name, "type": kind} for name, kind in COLUMNS.items()]
    entry = {"file": "t.jsonl", "primary_key": ["id"], "schema": schema}
    folder.write("in/_tables.json", json.dumps({"tables": [entry]}))
    folder.write("schema.json", json.dumps(schema))


@pytest.mark.parametrize("first, second", list(itertools.product(STORES, STORES)))
def test_every_type_through_each_pair(folder, database, first, second):
    write_every_type(folder)
    source, target = database(first), database(second)
    folder.into("in/::*", source.uri)
    folder.into(source.uri + "::t", target.uri + "::t")
    expected = folder.rows("in/t.jsonl", "--schema", "schema.json")
    # A store that lacks a type keeps the values in another, so the types are named again.
    types = dict(COLUMNS)
    for name, kind in COLUMNS.items():
        if "mongodb" in (first, second) and kind in IN_MONGODB:
            types[name], change = IN_MONGODB[kind]
            for row in expected[:2]:
                row[name] = change(row[name])
    words = [word for name, kind in types.items() for word in ("--type", f"{name}={kind}")]
    arrived = folder.rows(target.uri + "::t", *words, "--columns", ",".join(["id", *COLUMNS]))
    assert sorted(arrived, key=lambda row: row["id"]) == expected
    for name, kind in COLUMNS.items():
        if kind in ("int64", "uint64", "decimal(30,10)"):
            assert list(map(Decimal, target.column("t", name))) == list(map(Decimal, VALUES[kind]))
        if kind == "date":
            assert target.column("t", name)[1].startswith("2037-12-31")


def write_shop(folder, name):
    script = f"""
    create table people(id integer not null primary key, name text not null, note text);
    create table visits(id integer not null, place text not null, primary key (place, id));
    insert into people values (1, '{name}', null), (2, 'Bo', 'x');
    insert into visits values (1, 'Oslo'), (2, 'Oslo');"""
    (folder / "shop.db").unlink(missing_ok=True)
    folder.into("sql", "shop.db", "-", stdin=script)


@pytest.mark.parametrize("first, second", list(itertools.product(STORES[1:], STORES[1:])))
def test_a_whole_database(folder, database, first, second):
    write_shop(folder, "Ann")
    source, target = database(first), database(second)
    folder.into("shop.db::*", source.uri)
    folder.into(source.uri + "::*", target.uri)
    folder.into(target.uri + "::*", "back.db")
    assert target.column("people", "name") == ["Ann", "Bo"]
    listed = folder.report("discover", target.uri)["items"]
    assert [each["name"] for each in listed] == ["people", "visits"]
    assert len(folder.rows("back.db::visits")) == 2
    assert [each["primary_key"] for each in listed] == [["id"], ["place", "id"]]
    if "mongodb" not in (first, second):
        columns = folder.report("discover", "back.db::people")["schema"]
        assert [each["nullable"] for each in columns] == [False, False, True]


@pytest.mark.parametrize(
    "kind, mode",
    [*itertools.product(STORES, ["replace", "append"]), *itertools.product(SQL_STORES, ["upsert"])],
)
def test_a_whole_database_is_all_or_nothing(folder, database, kind, mode):
    target = database(kind)
    write_shop(folder, "Ann")
    folder.into("shop.db::*", target.uri)
    folder.write("in/people.csv", "id,name\n3,Cy\n")
    folder.write("in/visits.csv", "id,place\n3,Rome\n4,too,many\n")
    assert "line 3" in folder.call("in/::*", target.uri, "--if-exists", mode).stderr
    assert target.column("people", "name") == ["Ann", "Bo"]
    folder.write("in/visits.csv", "id,place\n3,Rome\n")
    folder.into("in/::*", target.uri, "--if-exists", mode)
    assert target.column("people", "name") == ["Ann", "Bo"] * (mode != "replace") + ["Cy"]


@contextmanager
def held_before_the_last_table(folder, *words):
    """Moves `in/`, whose last file is a pipe. Once that is open, all others are staged."""
    path = folder / "in/z.csv"
    os.mkfifo(path)
    opened = []

    def is_read():
        assert process.poll() is None, process.stderr.read()
        with suppress(OSError):
            opened.append(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
        return opened

    with subprocess.Popen(
        [INTO, "in/::*", *words], cwd=folder.path, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            wait_until(is_read, "the pipe to be opened")
            with open(opened[0], "w") as pipe:
                yield process, pipe
        finally:
            process.kill()
    path.unlink()


@pytest.mark.parametrize("kind", STORES)
def test_a_killed_run_leaves_every_table_as_it_was(folder, database, kind):
    target = database(kind)
    folder.write("in/a.csv", "id\n1\n")
    folder.into("in/::*", target.uri)
    folder.write("in/a.csv", "id\n2\n")
    folder.write("in/b.csv", "id\n3\n")
    with held_before_the_last_table(folder, target.uri, "--replace") as (process, _):
        process.kill()
    assert target.column("a", "id") == ["1"]
    assert [each["name"] for each in folder.report("discover", target.uri)["items"]] == ["a"]
    folder.into("in/::*", target.uri, "--replace")
    assert (target.column("a", "id"), target.column("b", "id")) == (["2"], ["3"])


def test_a_commit_that_fails_halfway_says_what_stays(folder):
    for name in "abc":
        folder.write(f"in/{name}.csv", "id\n1\n")
    with held_before_the_last_table(folder, "out/", "--to", "csv") as (process, last):
        folder.write("out/c.csv", "someone else's")
        last.write("id\n1\n")
        last.close()
        assert "first 2 of 4 tables by name, up to 'b'," in process.stderr.read()
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["a.csv", "b.csv", "c.csv"]
    assert folder.text("out/c.csv") == "someone else's"


@pytest.mark.parametrize("kind", STORES[1:])
def test_a_table_that_starts_over_leaves_the_others_alone(folder, database, kind):
    target = database(kind)
    folder.write("in/a.csv", "id\n1\n")
    folder.write("in/b.csv", "id,wide\n" + f"1,{'x' * 200}\n" * 10000 + "late,x\n")
    assert folder.report("in/::*", target.uri)["tables"][1]["passes"] > 1
    assert (target.column("a", "id"), len(target.column("b", "id"))) == (["1"], 10001)


@pytest.mark.parametrize("kind", SQL_STORES)
def test_tables_are_loaded_after_those_they_refer_to(folder, database, kind):
    target = database(kind)
    target.sql("create table z(id integer primary key)")
    target.sql("create table a(id integer, foreign key (id) references z(id))")
    folder.write("in/a.csv", "id\n1\n")
    folder.write("in/z.csv", "id\n2\n")
    assert folder.call("in/::*", target.uri, "--append").returncode == 1
    assert target.column("z", "id") == []
    folder.write("in/z.csv", "id\n1\n")
    folder.into("in/::*", target.uri, "--append")
    assert target.column("a", "id") == ["1"]


@pytest.mark.parametrize("kind", SQL_STORES)
def test_an_upsert(folder, database, kind):
    target = database(kind)
    words = [target.uri + "::t", "--if-exists", "upsert", "--key", "id"]
    folder.into(folder.write("a.csv", "id,x,y\n1,a,p\n2,lost,q\n2,b,r\n"), *words)
    folder.into(folder.write("a.csv", "id,x\n2,lost\n3,d\n2,c\n"), *words)
    assert "null" in folder.call(folder.write("a.csv", "id,x\n1,lost\n,e\n"), *words).stderr
    assert (target.column("t", "x"), target.column("t", "y")) == (["a", "c", "d"], ["p", "r"])


@pytest.mark.parametrize("kind", SQL_STORES)
def test_an_index_is_made_once_for_each_order_of_its_columns(folder, database, kind):
    target = database(kind)
    folder.write("a.csv", "a,b\n1,2\n")
    for columns in ["a,b", "b,a", "a,b"]:
        folder.into("a.csv", target.uri + "::t", "--append", "--index", columns)
    indexes = {
        "sqlite": "select name from pragma_index_list('t')",
        "postgresql": "select indexname from pg_indexes where tablename = 't'",
        "mysql": "show index from t where seq_in_index = 1",
    }
    assert len(target.sql(indexes[kind])) == 2


@pytest.mark.parametrize("kind", SQL_STORES)
def test_a_script(folder, database, kind):
    target = database(kind)
    target.sql("create table t(id integer primary key, x varchar(30))")
    odd = "';\\ -- :id"
    values = ["--param", "id=1", "--param", f"x={odd}"]
    script = "insert into t values (:id, :x); insert into t values (2, ';'); {}"
    for last, to in [
        ("insert into t values (2, 'again')", []),
        ("select * from absent", ["a.csv"]),
    ]:
        failed = folder.call("sql", target.uri, "-", *to, *values, stdin=script.format(last))
        assert (failed.returncode, target.column("t", "id")) == (1, [])
    last = "select x from t where id = :id limit :id"
    folder.into("sql", target.uri, "-", "a.jsonl", *values, stdin=script.format(last))
    assert (folder.rows("a.jsonl"), target.column("t", "id")) == ([{"x": odd}], ["1", "2"])
    assert folder.rows(target.uri, "--query", last, "--param", "id=1") == [{"x": odd}]
    last = "insert into t values (3, 'new') returning id"
    folder.into(
        "sql", target.uri, "-", target.uri + "::u" if target.server else "u.db::u", stdin=last
    )
    assert target.column("t", "id") == ["1", "2", "3"]


@pytest.mark.parametrize("kind", SQL_STORES)
def test_a_script_is_committed_though_its_target_wants_few_rows(folder, database, kind):
    target = database(kind)
    folder.write("a.csv", "id\n" + "".join(f"{n}\n" for n in range(600)))
    folder.into("a.csv", target.uri + "::t")
    script = "delete from t where id = 0; select a.id, b.id as b from t as a, t as b"
    folder.into("sql", target.uri, "-", "-", "--to", "preview", stdin=script)
    assert len(target.column("t", "id")) == 599


@pytest.mark.parametrize("kind", SQL_STORES)
def test_no_message_is_empty(folder, database, kind):
    script = {
        "sqlite": """create table t(a); create trigger g before insert on t
            begin select raise(abort, ''); end; insert into t values (1)""",
        "postgresql": "do $$ begin raise exception ''; end $$",
        "mysql": "signal sqlstate '45000' set message_text = ''",
    }[kind]
    target = database(kind)
    target.sql("create table other(a int)")
    folder.refuses("no reason", "sql", target.uri, folder.write("a.sql", script))


def test_the_quotes_and_bodies_of_postgresql(folder, database):
    script = r"""
    create function f() returns text as $a$ begin return $$;:x$$; end; $a$ language plpgsql;
    create function g(n int) returns int
        begin atomic select 1; select case when n > 0 then n end; end;
    /* a /* nested; */ comment; */ create table t(n int); create table u(n int);
    create rule r as on insert to t do (insert into u values (1); insert into u values (2));
    select f(), g(:n::int), E'\';' as e, '\' as b,
        (array[1,2,3])[:m] as a from (select 2 as m) as s"""
    uri = database("postgresql").uri
    folder.into("sql", uri, "-", "a.jsonl", "--param", "n=7", stdin=script)
    assert folder.rows("a.jsonl")[0] == {"f": ";:x", "g": 7, "e": "';", "b": "\\", "a": [1, 2]}


def test_the_quotes_and_commits_of_mysql(folder, database):
    target = database("mysql")
    script = r"""# a comment; really
    create table t(id int primary key, x text);
    delimiter $$
    create procedure p() begin insert into t values (1, 'a\';');
        insert into t values (2--1, "b"); end$$
    delimiter ;
    call p(); /*!40000 insert into t values (5, 'c') */;
    create table `u;`(id int); insert into t values (6, 'undone');
    insert into t values (1, 'again')"""
    failed = folder.call("sql", target.uri, "-", stdin=script)
    assert "line 9" in failed.stderr and "first 5 statements stayed" in failed.stderr
    assert (target.column("t", "id"), target.column("t", "x")[0]) == (["1", "3", "5"], "a';")


def calls_on(uri):
    yield from (
        [word, uri + item] for word in ("discover", "head") for item in ("", "::t", "::absent")
    )
    yield from (["a.csv", uri + item] for item in ("", "::t", "::t"))
    yield from ([uri + "::*", "out/"], ["out/::*", uri], ["route", uri + "::t", "b.csv"])
    yield from (
        ["sql", uri, "a.sql"],
        [uri + "::t", "b.csv", "--from", "csv"],
        ["drop", uri + "::t"],
    )


@pytest.mark.parametrize("kind", STORES[1:])
def test_no_password_is_shown(folder, database, kind):
    target = database(kind)
    folder.write("a.csv", "id\n1\n")
    folder.write("a.sql", "select 1")
    place = f"{HOST}:{target.server.port}/{target.name}"
    refused = [
        f"{kind}://{USER}:{PASSWORD}@::/{PASSWORD}@{place}",
        f"{kind}://{USER}@{place}?password={PASSWORD}x",
        f"{kind}://{USER}:{PASSWORD}@{place}?nonsense=1&connect_timeout=x",
        f"{kind}://{USER}:{PASSWORD}@{HOST}:{free_port()}/a",
        f"{kind}://{USER}:{PASSWORD}@{HOST}:port/a",
        f"{kind}:/{USER}:{PASSWORD}@{place}",
        f"jdbc:{kind}://{place}?password={PASSWORD}",
        f"{kind}x://{USER}:{PASSWORD}@{place}",
    ]
    calls = [
        *calls_on(target.uri),
        *(["a.csv", uri + "::t", "--connect-timeout", 1] for uri in refused),
    ]
    for words in calls:
        done = folder.call(*words, "--json")
        assert done.stdout or done.stderr
        assert PASSWORD not in done.stdout.decode() + done.stderr, words
    assert not any(PASSWORD.encode() in (data or b"") for data in folder.snapshot().values())
