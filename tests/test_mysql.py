"""MySQL against a real MariaDB server, whose own client checks the values."""

import json
import os
import random
import signal
import socket
import struct
import subprocess
from decimal import Decimal

import pytest
from harness import INTO
from servers import HOST, PASSWORD, USER, MySQL, wait_until

INSERTS = ("--exclude-edge", "mysql.load")
both_edges = pytest.mark.parametrize("edge", [(), INSERTS], ids=["load", "insert"])
UPSERT = ("--if-exists", "upsert")


class Database:
    def __init__(self, server):
        self.server = server
        self.name = server.new_database()

    def __call__(self, item=None):
        return self.server.uri(self.name, item)

    def sql(self, statements):
        return self.server.sql(self.name, statements)

    def rows(self, statements):
        return [line.split("\t") for line in self.sql(statements).split("\n")[:-1]]

    def tables(self):
        return sorted(self.sql("SHOW TABLES").splitlines())

    def types(self, table):
        return {row[0]: row[1] for row in self.rows(f"SHOW COLUMNS FROM {table}")}


@pytest.fixture
def db(mysql):
    return Database(mysql)


def numbers(count, start=0):
    return "id,name\n" + "".join(f"{i},name {i}\n" for i in range(start, start + count))


# The declaration, a value in SQL, our type, and the value in JSON.
EVERY_TYPE = [
    ("BOOLEAN", "TRUE", "bool", True),
    ("TINYINT", "-128", "int8", -128),
    ("TINYINT UNSIGNED", "255", "uint8", 255),
    ("SMALLINT", "-32768", "int16", -32768),
    ("SMALLINT UNSIGNED", "65535", "uint16", 65535),
    ("MEDIUMINT", "-8388608", "int32", -8388608),
    ("INT UNSIGNED", "4294967295", "uint32", 2**32 - 1),
    ("BIGINT", "-9223372036854775808", "int64", -(2**63)),
    ("BIGINT UNSIGNED", "18446744073709551615", "uint64", 2**64 - 1),
    ("FLOAT", "1.2345678", "float32", Decimal("1.2345678")),
    ("DOUBLE", "0.30000000000000004e0", "float64", Decimal("0.30000000000000004")),
    ("DECIMAL(38,2)", "-" + "9" * 36 + ".99", "decimal(38,2)", Decimal("-" + "9" * 36 + ".99")),
    ("DECIMAL(6,2) ZEROFILL", "1.5", "decimal(6,2)", Decimal("1.5")),
    ("DECIMAL(65,2)", "1.25", "decimal(38,2)", Decimal("1.25")),
    ("DECIMAL(65,0)", "9" * 65, "string", "9" * 65),
    ("TINYINT(1)", "7", "int8", 7),
    ("BIT(1)", "1", "bool", True),
    ("BIT(10)", "521", "uint64", 521),
    ("YEAR", "2155", "int16", 2155),
    ("DATE", "'0001-01-01'", "date", "0001-01-01"),
    ("DATETIME", "'9999-12-31 23:59:59'", "timestamp[s]", "9999-12-31T23:59:59"),
    ("DATETIME(6)", "'1969-12-31 23:59:59.000001'", "timestamp[us]", "1969-12-31T23:59:59.000001"),
    (
        "TIMESTAMP(2) NULL",
        "FROM_UNIXTIME(86400.25)",
        "timestamp[ms,UTC]",
        "1970-01-02T00:00:00.25Z",
    ),
    ("TIME(3)", "'23:59:59.5'", "time[ms]", "23:59:59.5"),
    ("TIME(6)", "'-838:00:00.5'", "duration[us]", None),
    ("VARCHAR(20) CHARACTER SET utf8mb4", r"'😀\t\n\\N\0\r '", "string", "😀\t\n\\N\0\r "),
    ("TEXT CHARACTER SET latin1", "'Zürich'", "string", "Zürich"),
    ("CHAR(4)", "'NULL'", "string", "NULL"),
    ("TEXT", "''", "string", ""),
    ("ENUM('a','b')", "'b'", "string", "b"),
    ("SET('a','b')", "'a,b'", "string", "a,b"),
    ("BLOB", "x'00ff5c0ae2'", "binary", "AP9cCuI="),
    ("BINARY(2)", "x'e209'", "binary", "4gk="),
    ("JSON", """'{"a":[1,"x"]}'""", "json", {"a": [1, "x"]}),
    (
        "UUID",
        "'123e4567-e89b-12d3-a456-426614174000'",
        "uuid",
        "123e4567-e89b-12d3-a456-426614174000",
    ),
    ("INET6", "'2001:db8::1'", "string", "2001:db8::1"),
    ("POINT", "POINT(0, 0)", "binary", "AAAAAAEBAAAAAAAAAAAAAAAAAAAAAAAAAA=="),
]


def make_every_type(db):
    columns = ", ".join(f"c{i} {each[0]}" for i, each in enumerate(EVERY_TYPE))
    values = ", ".join(each[1] for each in EVERY_TYPE)
    db.sql(f"CREATE TABLE t ({columns}); INSERT INTO t VALUES ({values}); INSERT INTO t VALUES ()")


def test_reads_every_type(folder, db):
    make_every_type(db)
    assert list(folder.types(db("t")).values()) == [each[2] for each in EVERY_TYPE]
    full, empty = folder.rows(db("t"))
    for found, (declared, _, _, wanted) in zip(full.values(), EVERY_TYPE, strict=True):
        assert found == wanted or (wanted is None and found.startswith("-P")), declared
    assert set(empty.values()) == {None}


@both_edges
def test_writes_every_type(folder, db, edge):
    make_every_type(db)
    db.sql("CREATE TABLE alike LIKE t")
    folder.into(db("t"), db("alike"), "--append", *edge)
    folder.into(db("t"), db("made"), *edge)
    same = " AND ".join(f"a.c{i} <=> b.c{i}" for i in range(len(EVERY_TYPE)))
    assert db.sql(f"SELECT COUNT(*) FROM t a JOIN alike b ON {same}") == "2\n"
    assert folder.rows(db("made")) == folder.rows(db("t"))
    made = db.types("made")
    assert [made[name] for name in ("c0", "c8", "c11", "c22")] == [
        "tinyint(1)",
        "bigint(20) unsigned",
        "decimal(38,2)",
        "timestamp(3)",
    ]


@both_edges
def test_random_values_arrive_unchanged(folder, db, edge):
    chance = random.Random(7)
    rows = [
        {
            "id": i,
            "text": "".join(
                chance.choices("ab\\N\t\n\r\0'\"é😀 ", k=chance.choice([0, 2, 17, 300]))
            ),
            "real": chance.choice(
                [chance.random(), chance.uniform(-1, 1) * 10.0 ** chance.randint(-300, 300), None]
            ),
        }
        for i in range(6000)
    ]
    folder.write("a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    folder.into("a.jsonl", db("t"), *edge)
    seen = [
        {
            "id": int(i),
            "text": bytes.fromhex(text).decode(),
            "real": None if real == "NULL" else float(real),
        }
        for i, text, real in db.rows("SELECT id, HEX(text), `real` FROM t")
    ]
    assert seen == rows
    folder.into(db("t"), "b.jsonl")
    assert [json.loads(line) for line in folder.text("b.jsonl").split("\n")[:-1]] == rows


def test_every_digit_of_a_float_survives(folder, db):
    chance = random.Random(3)
    bits = [0x7F7FFFFF, 1, 0x15AE43FD, *(chance.randrange(0x7F000000) for _ in range(500))]
    values = [struct.unpack("f", struct.pack("I", each))[0] for each in bits]
    db.sql(
        "CREATE TABLE t (x FLOAT); INSERT INTO t VALUES " + ",".join(f"({x:.17e})" for x in values)
    )
    folder.into(db("t"), db("u"))
    assert [float(x) for (x,) in db.rows("SELECT CAST(x AS DOUBLE) FROM u")] == values


def test_a_negative_zero_is_noted(folder, db):
    assert "-0.0" in folder.into(folder.write("a.csv", "x\n1.5\n-0.0\n"), db("t")).stderr
    assert db.sql("SELECT COUNT(*) FROM t WHERE x = 0") == "1\n"


def test_nested_values_and_odd_names(folder, db):
    row = {"a`b": {"x": [1, 2]}, "select ?": "it's", "é; --": None}
    folder.write("a.jsonl", json.dumps(row))
    for words in [(), ("--append", *INSERTS), ("--replace",)]:
        folder.into("a.jsonl", db("my `t`.x"), *words)
    assert folder.rows(db("my `t`.x")) == [row]
    assert db.tables() == ["my `t`.x"]
    folder.refuses("64", "a.jsonl", db("x" * 65))


def test_a_late_value_widens_the_type(folder, db):
    db.sql(
        """CREATE TABLE t (b BOOLEAN); INSERT INTO t SELECT IF(seq = 90000, 2, 1)
        FROM seq_1_to_90000"""
    )
    folder.into(db("t"), "a.csv")
    assert folder.text("a.csv") == "b\n" + "1\n" * 89999 + "2\n"
    query = ("--query", "SELECT b FROM t")
    folder.refuses("row 90000.*--type b=int8", db(), "b.csv", *query)
    assert folder.rows(db(), *query, "--type", "b=int8")[-1] == {"b": 2}


def test_zero_dates(folder, db):
    db.sql("""SET sql_mode = ''; CREATE TABLE t (d DATE NOT NULL, s DATETIME);
        INSERT INTO t VALUES ('2024-02-29', NULL), ('0000-00-00', '2024-00-01 10:00:00')""")
    folder.refuses("row 2.*0000-00-00.*--zero-dates null", db("t"), "a.csv")
    assert folder.rows(db("t"), "--zero-dates", "null")[1] == {"d": None, "s": None}
    texts = folder.rows(db("t"), "--type", "d=string", "--type", "s=string")
    assert texts[1] == {"d": "0000-00-00", "s": "2024-00-01 10:00:00"}


def test_queries_views_and_failures_while_reading(folder, db):
    db.sql("""CREATE TABLE t (id INT, b BIT(9)); INSERT INTO t SELECT seq, 300 FROM seq_1_to_50000;
        CREATE VIEW v AS SELECT SUM(id) AS total, MAX(b) AS b FROM t;
        CREATE PROCEDURE p() SELECT 5 AS five""")
    assert folder.rows(db("v")) == [{"total": 1250025000, "b": 300}]
    query = "SELECT id, :word AS id, NULL AS n FROM t WHERE id > :low LIMIT :most"
    given = ("--param", "word=it's", "--param", "low=1.5", "--param", "most=1")
    assert folder.rows(db(), "--query", query, *given) == [{"id": 2, "id_2": "it's", "n": None}]
    assert folder.rows(db(), "--query", "CALL p()") == [{"five": 5}]
    assert b"id" in folder.into("head", db("t")).stdout
    late = "SELECT IF(id < 49000, id, (SELECT id UNION ALL SELECT 0)) FROM t"
    folder.refuses("more than 1 row", db(), "a.csv", "--query", late)
    folder.refuses("READ ONLY", db(), "a.csv", "--query", "DELETE FROM t")
    folder.refuses("no table 'x'.*t, v", db("x"), "a.csv")
    folder.into(db(), db("t"), "--query", "SELECT * FROM t WHERE id = 9", "--replace")
    assert db.sql("SELECT id FROM t") == "9\n"


@both_edges
@pytest.mark.parametrize(
    "declared, good, bad",
    [
        ("INT", "1", "1.5"),
        ("INT UNSIGNED", "1", "-1"),
        ("MEDIUMINT", "1", "9000000"),
        ("DECIMAL(5,1)", "1.5", "1.25"),
        ("DECIMAL(60,1)", "1.5", "1.25"),
        ("DOUBLE(5,1)", "1.5", "1.25"),
        ("DOUBLE", "1.5", "NaN"),
        ("VARCHAR(3)", "abc", "abcd"),
        ("CHAR(3)", "a", '"a "'),
        ("TEXT CHARACTER SET latin1", "é", "😀"),
        ("ENUM('a')", "a", "b"),
        ("YEAR", "2000", "24"),
        ("INT NOT NULL", "1", ""),
        ("BIT(2)", "3", "4"),
        ("BINARY(2)", "ab", "a"),
        ("DATE", "2024-01-02", "2024-01-02 10:00:00"),
        ("DATETIME(1)", "2024-01-02 10:00:00.5", "2024-01-02 10:00:00.25"),
        ("TIMESTAMP NULL", "2024-01-02T10:00:00Z", "1960-01-02T10:00:00Z"),
        ("TIMESTAMP NOT NULL", "2024-01-02T10:00:00Z", ""),
    ],
)
def test_no_value_changes_silently(folder, db, edge, declared, good, bad):
    db.sql(f"CREATE TABLE t (id INT, x {declared})")
    folder.write("a.csv", f"id,x\n1,{good}\n2,{good}\n3,{good}\n4,{bad}\n")
    place = "'x'" if edge and not bad else "row 4, column .?x"
    folder.refuses(place, "a.csv", db("t"), "--append", *edge)
    assert db.sql("SELECT COUNT(*) FROM t") == "0\n"


def test_times_that_a_new_table_cannot_hold(folder, db):
    folder.write("fine.csv", "x\n2024-01-02 10:00:00.123456789\n")
    folder.refuses("row 1.*finer", "fine.csv", db("t"))
    folder.write("old.csv", "x\n1960-01-02T10:00:00+01:00\n")
    folder.refuses("--zoned-as datetime", "old.csv", db("t"))
    assert db.tables() == []
    folder.into("old.csv", db("t"), "--zoned-as", "datetime")
    assert db.sql("SELECT x = '1960-01-02 09:00:00' FROM t") == "1\n"


@both_edges
def test_appends_by_name_with_defaults_and_constraints(folder, db, edge):
    db.sql("""CREATE TABLE t (n INT AUTO_INCREMENT PRIMARY KEY, Name TEXT,
        id INT UNIQUE CHECK (id >= 0),
        kind CHAR(3) DEFAULT 'new', twice INT AS (2 * id))""")
    folder.write("a.csv", "id,name\n4,007\n")
    folder.refuses("--append", "a.csv", db("t"))
    folder.into("a.csv", db("t"), "--append", "--index", "name,id", *edge)
    folder.into("a.csv", db("t"), "--if-exists", "skip")
    for bad, why in [("4,x", "Duplicate"), ("-1,x", "CONSTRAINT"), ("1,2,3", "fields")]:
        folder.write("b.csv", numbers(30000, 10) + bad + "\n")
        folder.refuses(why, "b.csv", db("t"), "--append", *edge)
    folder.refuses("no column 'other'", folder.write("c.csv", "other\n1\n"), db("t"), "--append")
    assert db.rows("SELECT * FROM t") == [["1", "007", "4", "new", "8"]]
    assert [row[4] for row in db.rows("SHOW INDEX FROM t")] == ["n", "id", "Name", "id"]


def test_keys_tell_all_strings_apart(folder, db):
    folder.write("a.csv", 'k,note\na,x\nA,x\n"a ",x\ná,' + "x" * 5000 + "\n")
    folder.into("a.csv", db("t"), "--primary-key", "k", "--index", "note")
    assert db.sql("SELECT COUNT(*) FROM t") == "4\n"
    assert [row[4] for row in db.rows("SHOW INDEX FROM t")] == ["k", "note"]
    folder.refuses("Duplicate", "a.csv", db("u"), "--primary-key", "note")
    assert db.tables() == ["t"]


@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
def test_upsert(folder, db, engine):
    db.sql(f"""CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9) UNIQUE,
        kept INT) ENGINE = {engine};
        INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20)""")
    folder.into(folder.write("a.csv", "id,name\n2,x\n3,y\n3,z\n"), db("t"), *UPSERT)
    wanted = [["1", "a", "10"], ["2", "x", "20"], ["3", "z", "NULL"]]
    assert db.rows("SELECT * FROM t ORDER BY id") == wanted
    folder.refuses("unique index", folder.write("b.csv", "id,name\n9,a\n"), db("t"), *UPSERT)
    folder.refuses("null", folder.write("c.csv", "id,name\n8,q\n,r\n"), db("t"), *UPSERT)
    folder.refuses("unique index", "a.csv", db("t"), *UPSERT, "--key", "id,name")
    assert db.rows("SELECT * FROM t ORDER BY id") == wanted
    folder.into("a.csv", db("u"), *UPSERT, "--key", "id")
    assert db.rows("SELECT * FROM u") == [["2", "x"], ["3", "z"]]


def test_a_table_without_transactions_is_staged_first(folder, db):
    db.sql(
        """CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(10)) ENGINE = MyISAM;
        INSERT INTO t VALUES (3, 'old')"""
    )
    folder.write("a.csv", numbers(30000, 10) + "1,far too long a name\n")
    folder.refuses("row 30001", "a.csv", db("t"), "--append")
    assert db.sql("SELECT COUNT(*) FROM t") == "1\n"
    folder.refuses(
        "Duplicate.*first 3 new rows", folder.write("b.csv", numbers(9)), db("t"), "--append"
    )
    assert db.sql("SELECT COUNT(*) FROM t") == "4\n"
    assert db.tables() == ["t"]


def test_replace_keeps_indexes_grants_and_views(folder, db):
    reader = f"reader_{db.name}@'{HOST}'"
    db.sql(f"""CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20), shown INT, spare INT,
        code INT, INDEX by_name (name));
        CREATE VIEW v AS SELECT x.shown FROM t x; CREATE USER {reader};
        GRANT SELECT ON t TO {reader}""")
    folder.refuses("by_name", folder.write("a.csv", "id,shown\n1,2\n"), db("t"), "--replace")
    folder.refuses("view 'v'", folder.write("b.csv", numbers(1)), db("t"), "--replace")
    folder.into(
        folder.write("c.csv", "id,added,name,shown,code\n1,2.5,a,3,x\n"), db("t"), "--replace"
    )
    assert list(db.types("t").items()) == [
        ("id", "int(11)"),
        ("added", "double"),
        ("name", "varchar(20)"),
        ("shown", "int(11)"),
        ("code", "longtext"),
    ]
    assert db.sql("SELECT * FROM v") == "3\n"
    assert "by_name" in db.sql("SHOW INDEX FROM t")
    assert "`t` TO" in db.sql(f"SHOW GRANTS FOR {reader}")
    assert db.tables() == ["t", "v"]


FAMILY = """CREATE TABLE parent (id INT PRIMARY KEY, name TEXT);
    CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
    INSERT INTO parent VALUES (1, 'old'); INSERT INTO child VALUES (1);"""


def test_replace_keeps_foreign_keys_and_triggers(folder, db):
    db.sql(
        FAMILY
        + "CREATE TRIGGER loud BEFORE INSERT ON parent FOR EACH ROW SET NEW.name = UPPER(NEW.name)"
    )
    folder.refuses("would refer", folder.write("a.csv", numbers(1)), db("parent"), "--replace")
    folder.refuses("would refer", folder.write("b.csv", "id\n5\n"), db("child"), "--replace")
    folder.refuses("must keep its columns", "b.csv", db("parent"), "--replace")
    assert db.sql("SELECT name FROM parent JOIN child USING (id)") == "old\n"
    folder.into(folder.write("c.csv", numbers(2)), db("parent"), "--replace")
    assert db.sql("SELECT name FROM parent JOIN child USING (id)") == "NAME 1\n"


def test_drop(folder, db):
    db.sql("CREATE TABLE t (id INT); CREATE VIEW v AS SELECT 1")
    folder.into("drop", db("v"))
    folder.into("drop", db("t"))
    folder.refuses("no table", "drop", db("t"))
    assert db.tables() == []


def test_inserts_take_over_where_loading_is_forbidden(folder, db):
    db.sql("SET GLOBAL local_infile = 0")
    try:
        report = folder.report("-", db("t"), "--from", "csv", stdin=numbers(1000))
    finally:
        db.sql("SET GLOBAL local_infile = 1")
    assert "does not allow LOAD DATA LOCAL" in json.dumps(report)
    assert db.sql("SELECT COUNT(*), SUM(id) FROM t") == "1000\t499500\n"


def test_passwords_and_time_outs(folder, db):
    db.sql("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
    bare = db("t").replace(f":{PASSWORD}", "")
    assert folder.rows(bare, env={**os.environ, "MYSQL_PWD": PASSWORD}) == [{"id": 1}]
    folder.write("login.cnf", f"[client]\npassword={PASSWORD}\n")
    assert folder.rows(bare.replace("::t", "?read_default_file=./login.cnf::t")) == [{"id": 1}]
    wrong = folder.refuses("Access denied", db("t").replace(PASSWORD, "wrong-word"), "a.csv")
    assert "wrong-word" not in wrong.stderr
    folder.refuses("TLS|SSL", db() + "?ssl-mode=REQUIRED::t", "a.csv")
    folder.refuses("no parameter 'sssl'", db() + "?sssl=1::t", "a.csv", status=2)
    with socket.create_server((HOST, 0)) as silent:
        uri = f"mysql://{USER}:{PASSWORD}@{HOST}:{silent.getsockname()[1]}/d::t"
        folder.refuses("error 20", uri, "a.csv", "--connect-timeout", "1")


def test_memory_is_bounded(folder, db):
    query = "SELECT seq, REPEAT('x', 5000) AS x FROM seq_1_to_40000"
    assert folder.peak_mib(db(), "a.csv.zst", "--query", query) < 100
    folder.refuses(
        "--memory", db(), "b.csv", "--query", "SELECT REPEAT('x', 9000000)", "--memory", "32M"
    )


class HeldLoad:
    """A run that has stored rows and cannot end: its source query waits for a named lock."""

    def __init__(self, folder, source, target, mode):
        self.holder = subprocess.Popen(
            source.server.client(source.name) + ["--unbuffered"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.holder.stdin.write(f"SELECT GET_LOCK('{source.name}', 100);\n".encode())
        self.holder.stdin.flush()
        assert self.holder.stdout.readline() == b"1\n"
        query = f"""SELECT seq + 10 AS id, REPEAT('x', IF(seq < 20000, 99,
        GET_LOCK('{source.name}', 100 + seq))) AS name
            FROM seq_1_to_20000"""
        words = [INTO, source(), target("t"), "--query", query, "--if-exists", mode]
        self.run = subprocess.Popen(words, cwd=folder.path, stderr=subprocess.PIPE)
        self.target = target

    def has_rows(self):
        peek = """SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED; SELECT COUNT(*)
        FROM `{}`"""
        return any(int(self.target.sql(peek.format(name))) > 1 for name in self.target.tables())

    def __enter__(self):
        try:
            wait_until(lambda: self.run.poll() is not None or self.has_rows(), "rows")
            assert self.run.poll() is None, self.run.stderr.read()
        except BaseException:
            self.__exit__()
            raise
        return self

    def let_go(self):
        self.holder.communicate()

    def __exit__(self, *_):
        for process in (self.run, self.holder):
            with process:
                process.kill()


OLD = "CREATE TABLE t (id INT PRIMARY KEY, name TEXT); INSERT INTO t VALUES (1, 'old')"


def check_whole_and_cleared(folder, db):
    assert db.rows("SELECT * FROM t") == [["1", "old"]]
    assert folder.rows(db()) == [{"id": 1, "name": "old"}]  # staging is not listed
    folder.into(folder.write("next.csv", numbers(1, 2)), db("t"), "--append")
    assert db.tables() == ["t"]
    assert db.sql("SELECT COUNT(*) FROM t") == "2\n"


@pytest.mark.parametrize("mode", ["replace", "append", "upsert"])
def test_killing_into_leaves_the_table_whole(folder, db, mode):
    db.sql(OLD)
    with HeldLoad(folder, db, db, mode) as held:
        held.run.kill()
    check_whole_and_cleared(folder, db)


def test_staging_is_left_alone_while_its_run_lives(folder, db):
    db.sql(OLD)
    folder.write("a.csv", numbers(1))
    with HeldLoad(folder, db, db, "replace"):
        folder.refuses("another run", "a.csv", db("t"), "--append", "--lock-timeout", "0")
        folder.into("a.csv", db("u"))
        staging, *others = db.tables()
        assert others == ["t", "u"]
    wait_until(lambda: db.sql(f"SELECT IS_FREE_LOCK('{staging}')") == "1\n", "the lock")
    folder.into("a.csv", db("u"), "--replace")
    assert db.tables() == ["t", "u"]


def test_an_interrupt_ends_a_waiting_run(folder, db):
    db.sql(OLD)
    with HeldLoad(folder, db, db, "replace") as held:
        held.run.send_signal(signal.SIGINT)
        assert held.run.wait(60) != 0
    check_whole_and_cleared(folder, db)


def test_killing_the_server_leaves_the_tables_whole(folder, mysql):
    with MySQL() as doomed:
        first, second = Database(doomed), Database(doomed)
        first.sql(OLD)
        second.sql(OLD)
        with (
            HeldLoad(folder, Database(mysql), first, "replace") as one,
            HeldLoad(folder, Database(mysql), second, "append") as two,
        ):
            doomed.kill()
            for held in (one, two):
                held.let_go()
                assert held.run.wait(120) == 1
        doomed.start()
        check_whole_and_cleared(folder, first)
        check_whole_and_cleared(folder, second)


def test_a_whole_database(folder, db, mysql):
    db.sql(
        FAMILY
        + """CREATE TABLE plain (k VARCHAR(5) NOT NULL, n INT, PRIMARY KEY (n, k));
        INSERT INTO plain VALUES ('a', 1)"""
    )
    assert b"parent" in folder.into("discover", db()).stdout
    copy = Database(mysql)
    folder.into(db("*"), copy())
    assert copy.tables() == db.tables()
    assert [row[4] for row in copy.rows("SHOW INDEX FROM plain")] == ["n", "k"]
    copy.sql(
        """INSERT INTO parent VALUES (2, 'new'); INSERT INTO child VALUES (2);
        UPDATE plain SET n = 2"""
    )
    # The first two go in well, and the third has a key that is there.
    db.sql("INSERT INTO plain VALUES ('a', 2)")
    copy.sql("DELETE FROM parent WHERE id = 1")
    folder.refuses("Duplicate", copy("*"), db(), "--append")
    folder.refuses("would refer", copy("*"), db(), "--replace")
    everything = "SELECT * FROM parent; SELECT * FROM child; SELECT * FROM plain"
    assert db.sql(everything) == "1\told\n1\na\t1\na\t2\n"
    copy.sql("DELETE FROM child WHERE id = 1")
    folder.into(copy("*"), db(), "--replace")
    assert db.sql(everything) == "2\tnew\n2\na\t2\n"
    assert db.tables() == copy.tables()


def test_scripts(folder, db):
    db.sql(OLD)
    folder.write(
        "a.sql",
        "INSERT INTO t VALUES (:id, :name); SELECT * FROM t WHERE id = :id; UPDATE t SET id = 1",
    )
    given = ("--param", "id=2", "--param", "name=a';\\")
    folder.refuses("Duplicate", "sql", db(), "a.sql", *given)
    folder.write("b.sql", "INSERT INTO t VALUES (:id, :name) RETURNING name")
    folder.into("sql", db(), "b.sql", "out.jsonl", *given)
    assert folder.rows("out.jsonl") == [{"name": "a';\\"}]
    assert db.sql("SELECT id FROM t") == "1\n2\n"
    folder.write("c.sql", "LOAD DATA LOCAL INFILE 'out.jsonl' INTO TABLE t (name) SET id = 3")
    folder.refuses("sends no local files", "sql", db(), "c.sql")
    assert db.sql("SELECT id FROM t") == "1\n2\n"


def test_a_failure_among_the_rows_of_a_bound_statement_is_told(folder, db):
    folder.write("a.sql", "SELECT (SELECT 1 UNION SELECT 2) FROM seq_1_to_3 WHERE seq > :least")
    folder.refuses("more than 1 row .error 1242", "sql", db(), "a.sql", "--param", "least=1")


@pytest.mark.parametrize("bad", [5, 19000, 23999])
def test_a_long_load_names_the_row_that_fails(folder, db, bad):
    db.sql("CREATE TABLE t (code VARCHAR(2), text TEXT)")
    query = f"""SELECT IF(seq = {bad}, 'long', 'ok') AS code, REPEAT('x', 1000) AS text
        FROM seq_1_to_24000"""
    folder.refuses(f"row {bad}, column", db(), db("t"), "--query", query, "--replace")
    assert db.tables() == ["t"]


@both_edges
def test_all_bytes_arrive(folder, db, edge):
    db.sql("""CREATE TABLE t (b BLOB, bits BIT(16), short VARCHAR(2) CHARACTER SET utf8mb4);
        INSERT INTO t SELECT CHAR(seq DIV 256, seq MOD 256), seq, '😀é'
        FROM seq_0_to_65535 WHERE seq MOD 256 IN (0, 9, 10, 78, 92, 226);
        CREATE TABLE bytes LIKE t; CREATE TABLE latin LIKE t;
        ALTER TABLE latin ADD other TEXT CHARACTER SET latin1""")
    shown = "SELECT HEX(b), bits + 0, short FROM "
    for table in ("bytes", "latin"):
        folder.into(db("t"), db(table), "--append", *edge)
        assert db.sql(shown + table) == db.sql(shown + "t")
