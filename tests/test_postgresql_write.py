"""PostgreSQL as a target: the modes, keys, and all or nothing."""

import contextlib
import subprocess

import pytest
from harness import INTO
from postgresql_tables import Database
from servers import PostgreSQL

NEW = "id,name\n2,two\n3,three\n"
OLD = "CREATE TABLE t (id int, name text); INSERT INTO t VALUES (1, 'one'), (2, 'deux');"
OLD_ROWS = ["1|one", "2|deux"]
NEW_ROWS = ["2|two", "3|three"]
COPYING = "pg_stat_progress_copy WHERE command = 'COPY FROM'"


@pytest.fixture
def new(folder):
    return folder.write("new.csv", NEW)


def rows(pg, table="t"):
    return pg.lines(f"SELECT * FROM {table} ORDER BY 1")


def many_rows(count, start=0):
    return "".join(f"{n},{'x' * 200}\n" for n in range(start, start + count))


def test_modes(folder, pg, new):
    pg.sql(OLD)
    folder.refuses("exists already", new, pg / "t")
    folder.into(new, pg / "t", "--if-exists", "skip")
    assert rows(pg) == OLD_ROWS
    folder.into(new, pg / "t", "--append")
    assert sorted(rows(pg)) == sorted(OLD_ROWS + NEW_ROWS)
    folder.into(new, pg / "t", "--replace")
    assert (rows(pg), pg.columns("t")) == (NEW_ROWS, ["id bigint", "name text"])
    folder.into("drop", pg / "t")
    assert pg.tables() == []
    folder.refuses("never dropped", "drop", pg.uri, status=2)


def test_names(folder, pg, new):
    folder.into(folder.write("odd.csv", '"a""; --",select,A,a,%s\n1,2,3,4,5\n'), pg / "T; x'%n")
    assert pg.lines('SELECT "a""; --", "A", "%s" FROM "T; x\'%n"') == ["1|3|5"]
    folder.refuses("63", new, pg / ("é" * 32))
    folder.refuses("63", folder.write("long.csv", "x" * 64 + "\n1\n"), pg / "t")
    folder.refuses("no schema 'other'", new, pg / "other.t")
    folder.refuses("name of a table", new, pg.uri, status=2)
    assert len(pg.tables()) == 1


def test_append_follows_the_table(folder, pg):
    pg.sql("""CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, name text NOT NULL,
        size int DEFAULT 9, code int CHECK (code > 0))""")
    folder.into(folder.write("a.csv", "code,name\n5,x\n"), pg / "t", "--append")
    for text, message in [
        ("name,code\ny,1\nz,-1\n", "row 2.*check constraint"),
        ("code\n1\n", "row 1.*not-null"),
        ("name,extra\ny,1\n", "no column 'extra'"),
    ]:
        folder.refuses(message, folder.write("b.csv", text), pg / "t", "--append")
    assert rows(pg) == ["1|x|9|5"]


def test_append_to_a_view_and_past_a_trigger(folder, pg, new):
    pg.sql("""CREATE TABLE t (id int, name text); CREATE VIEW v AS TABLE t;
        CREATE FUNCTION even() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN RETURN CASE WHEN new.id % 2 = 0 THEN new END; END';
        CREATE TRIGGER even BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION even()""")
    assert "left out 1 row" in folder.into(new, pg / "t", "--append").stderr
    folder.into(new, pg / "v", "--append")
    assert rows(pg) == ["2|two"] * 2
    folder.refuses("view", new, pg / "v", "--replace")


def test_keys_and_indexes(folder, pg, new):
    words = ["--primary-key", "id", "--index", "name,id"]
    for mode in ("--replace", "--replace"):
        folder.into(new, pg / "t", mode, *words)
        assert pg.indexes("t") == ["t_name_id_idx", "t_pkey"]
    folder.refuses("row 1.*duplicate key", new, pg / "t", "--append")
    folder.refuses("another primary key", new, pg / "t", "--append", "--primary-key", "name")
    folder.refuses("duplicated", folder.write("twice.csv", NEW + "2,again\n"), pg / "u", *words)
    assert pg.tables() == ["t"]


@pytest.mark.parametrize("relayed", [False, True])
def test_upsert(folder, pg, relayed):
    source = folder.write("new.csv", "id,name\n2,first\n3,three\n2,two\n")
    if relayed:
        pg.sql("CREATE TABLE s (id int, name text)")
        folder.into(source, pg / "s", "--append")
        source = pg / "s"
    upsert = ["--if-exists", "upsert"]
    pg.sql(OLD + "ALTER TABLE t ADD kept int DEFAULT 0; UPDATE t SET kept = id")
    folder.refuses("unique index", source, pg / "t", *upsert, "--key", "id")
    pg.sql("ALTER TABLE t ADD PRIMARY KEY (id)")
    folder.into(source, pg / "t", *upsert)
    assert rows(pg) == ["1|one|1", "2|two|2", "3|three|0"]
    folder.into(source, pg / "u", *upsert, "--key", "id")
    assert (rows(pg, "u"), pg.indexes("u")) == (NEW_ROWS, ["u_pkey"])
    folder.refuses("row 1.*null", folder.write("null.csv", "id,name\n,x\n"), pg / "t", *upsert)


def test_replace_keeps_what_belongs_to_the_table(folder, pg):
    pg.sql(f"""{OLD} ALTER TABLE t ADD gone int, ADD made int DEFAULT 4; CREATE INDEX i ON t (name);
        GRANT SELECT ON t TO PUBLIC; CREATE VIEW v AS SELECT id FROM t""")
    folder.into(folder.write("new.csv", "name,id,added\nx,7,true\n"), pg / "t", "--replace")
    assert pg.columns("t") == ["id integer", "name text", "made integer", "added boolean"]
    assert (rows(pg), rows(pg, "v"), pg.indexes("t")) == (["7|x|4|t"], ["7"], ["i"])
    assert pg.sql("SELECT has_table_privilege('public', 't', 'SELECT')") == "t"
    folder.refuses("'name', which index i", folder.write("a.csv", "id\n1\n"), pg / "t", "--replace")
    folder.refuses(
        "'id', which .*view v", folder.write("b.csv", "name\nx\n"), pg / "t", "--replace"
    )
    assert rows(pg) == ["7|x|4|t"]


@pytest.mark.parametrize(
    "adornment",
    [
        "GRANT SELECT (id) ON t TO PUBLIC",
        "COMMENT ON COLUMN t.id IS 'x'",
        "ALTER TABLE t SET UNLOGGED",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
    ],
)
def test_replace_keeps_a_table_with_anything_to_lose(folder, pg, new, adornment):
    before = pg.sql(f"{OLD} {adornment}; SELECT 't'::regclass::oid")
    folder.into(new, pg / "t", "--replace")
    assert (pg.sql("SELECT 't'::regclass::oid"), rows(pg)) == (before, NEW_ROWS)


def test_replace_heeds_foreign_keys(folder, pg, new):
    pg.sql(f"""{OLD} ALTER TABLE t ADD PRIMARY KEY (id);
        CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1)""")
    folder.refuses("foreign key", new, pg / "t", "--replace")
    assert rows(pg) == OLD_ROWS
    pg.sql("UPDATE child SET id = 2")
    folder.into(new, pg / "t", "--replace")
    assert (rows(pg), rows(pg, "child")) == (NEW_ROWS, ["2"])
    pg.sql("ALTER TABLE t DROP name")
    folder.into(pg / "child", pg / "t", "--replace")
    assert pg.sql("TABLE t; DELETE FROM t; TABLE child") == "2"


def test_replace_a_partitioned_table(folder, pg, new):
    pg.sql("""CREATE TABLE t (id int, name text) PARTITION BY LIST (id);
        CREATE TABLE part PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'one')""")
    folder.into(new, pg / "t", "--replace")
    assert rows(pg, "part") == NEW_ROWS


@pytest.mark.parametrize("more", ["", "CREATE INDEX ON t (id)"])
@pytest.mark.parametrize("words", [[], ["--exclude-edge", "postgresql.relay"]])
def test_a_table_can_be_its_own_source(folder, pg, more, words):
    pg.sql(OLD + more)
    folder.into(pg / "t", pg / "t", "--replace", *words)
    folder.into(pg / "t", pg / "t", "--append", *words)
    folder.into(pg.uri, pg / "t", "--replace", "--query", "SELECT * FROM t WHERE id = 2", *words)
    assert rows(pg) == ["2|deux"] * 2


def test_a_whole_database(folder, pg):
    pg.sql("""CREATE SCHEMA other; CREATE TABLE other.a (id int PRIMARY KEY, at inet NOT NULL);
        CREATE TABLE b (id int REFERENCES other.a); INSERT INTO other.a VALUES (1, '::1');
        INSERT INTO b VALUES (1)""")
    copy = Database(pg.server, pg.server.new_database())
    folder.into(pg / "*", copy.uri)
    assert copy.columns("other.a") == ["id integer NOT NULL", "at inet NOT NULL"]
    assert copy.indexes("a") == ["a_pkey"]
    copy.sql("ALTER TABLE b ADD FOREIGN KEY (id) REFERENCES other.a")
    pg.sql("DELETE FROM b; UPDATE other.a SET id = 2; INSERT INTO b VALUES (2)")
    folder.into(pg / "*", copy.uri, "--replace")
    assert copy.lines("SELECT * FROM b JOIN other.a USING (id)") == ["2|::1"]
    assert copy.sql("SELECT count(*) FROM pg_constraint WHERE contype = 'f'") == "1"


def test_a_late_value_changes_the_type(folder, pg):
    folder.write("t.csv", "id,name\n" + many_rows(40000) + "last,x\n")
    folder.into("t.csv", pg / "t", "--connections", 3)
    assert (pg.tables(), pg.columns("t")) == (["t"], ["id text", "name text"])
    assert pg.sql("SELECT count(DISTINCT id), count(*) FROM t") == "40001\t40001"


def test_a_refused_row_is_named_whichever_connection_had_it(folder, pg):
    folder.write("t.csv", "id,name\n" + many_rows(40000) + ",x\n" + many_rows(2000, 40000))
    folder.refuses(
        "row 40001:.*not-null", "t.csv", pg / "t", "--primary-key", "id", "--connections", 3
    )
    assert pg.tables() == []


def test_a_refused_row_ends_a_long_load(folder, pg):
    pg.sql("CREATE TABLE t (n int CHECK (n <> 3), s text)")
    query = "SELECT n, repeat('x', 100000) s FROM generate_series(1, 100000) n"
    for words in ([], ["--exclude-edge", "postgresql.relay"]):
        folder.refuses("row 3:.*check", pg.uri, pg / "t", "--append", "--query", query, *words)


@pytest.mark.parametrize("mode", ["--append", "--replace"])
@pytest.mark.parametrize("more", ["", "CREATE INDEX ON t (id)"])
def test_a_source_that_fails_halfway(folder, pg, mode, more):
    pg.sql(OLD + more)
    folder.write("t.csv", "id,name\n" + many_rows(30000) + "1,2,3\n")
    folder.refuses("line 30002", "t.csv", pg / "t", mode, "--connections", 2)
    assert (pg.tables(), rows(pg)) == (["t"], OLD_ROWS)


# The mode, what else the table has, and how many connections then load it.
LOADS = [("--replace", "", 2), ("--replace", "CREATE INDEX ON t (id)", 1), ("--append", "", 1)]


@contextlib.contextmanager
def halfway(pg, mode, connections):
    """A load whose source has stalled after 20 MB."""
    command = [INTO, "-", pg / "t", "--from", "csv", mode, "--connections", "2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as run:
        try:
            run.stdin.write(("id,name\n" + many_rows(100000)).encode())
            pg.await_count(COPYING, connections)
            yield run
        finally:
            run.kill()


@pytest.mark.parametrize(("mode", "more", "connections"), LOADS)
def test_into_is_killed(folder, pg, new, mode, more, connections):
    pg.sql(OLD + more)
    with halfway(pg, mode, connections):
        pass
    pg.await_others_gone()
    assert rows(pg) == OLD_ROWS
    assert len(pg.tables()) == connections
    folder.into(new, pg / "u")
    assert pg.tables() == ["t", "u"]


def test_an_interrupted_run_cleans_up(pg):
    pg.sql(OLD)
    with halfway(pg, "--replace", 2) as run:
        run.terminate()
        assert run.wait(120) != 0
        assert b"cancelled" in run.communicate()[1]
    assert (pg.tables(), rows(pg)) == (["t"], OLD_ROWS)


def test_a_living_run_keeps_its_staging(folder, pg, new):
    pg.sql(OLD)
    with halfway(pg, "--replace", 2) as run:
        folder.into(new, pg / "u")
        assert rows(pg) == OLD_ROWS
        run.communicate()
        assert run.returncode == 0
    assert (pg.tables(), pg.sql("SELECT count(DISTINCT id) FROM t")) == (["t", "u"], "100000")


@pytest.mark.parametrize("which", ["min", "max"])
def test_one_of_the_connections_is_lost(folder, pg, new, which):
    pg.sql(OLD)
    with halfway(pg, "--replace", 2) as run:
        pg.sql(f"SELECT pg_terminate_backend({which}(pid), 60000) FROM {COPYING}")
        run.communicate()
        assert run.returncode == 1
    pg.await_others_gone()
    folder.into(new, pg / "u")
    assert (pg.tables(), rows(pg)) == (["t", "u"], OLD_ROWS)


def test_an_index_made_during_the_load_is_not_lost(pg):
    pg.sql(OLD)
    with halfway(pg, "--replace", 2) as run:
        pg.sql("CREATE INDEX i ON t (id)")
        assert b"would be lost" in run.communicate()[1]
    assert (pg.tables(), rows(pg), pg.indexes("t")) == (["t"], OLD_ROWS, ["i"])


def test_the_server_is_killed(folder, new):
    with PostgreSQL() as server:
        pg = Database(server, "postgres")
        for mode, more, connections in LOADS:
            pg.sql(f"DROP TABLE IF EXISTS t, u; {OLD} {more}")
            with halfway(pg, mode, connections) as run:
                pg.sql(
                    "CREATE TABLE u ()"
                )  # a commit, which makes the staged table outlast a crash
                server.kill()
                run.communicate()
                assert run.returncode == 1
            server.start()
            assert rows(pg) == OLD_ROWS
            assert len(pg.tables()) == 1 + connections
            folder.into(new, pg / "u", "--replace")
            assert pg.tables() == ["t", "u"]


def test_an_upsert_into_a_new_table_needs_a_key(folder, pg):
    words = [folder.write("a.csv", "id\n1\n1\n"), pg / "t", "--if-exists=upsert"]
    folder.refuses("an upsert needs a key", *words, status=2)
    folder.into(*words, "--primary-key=id")
    assert pg.lines("SELECT id FROM t") == ["1"]
