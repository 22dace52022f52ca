"""Plans as a whole: their documents, their wiring, their context and their commit."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from plans import columns_of, rule, save, table, through

READ = rule("ReadCSVFileRule", file_name="a.csv", file_dir=None, regex=False, named_output=None)
WRITE = rule("WriteCSVFileRule", file_name="out.csv", file_dir=".", named_input=None)


@pytest.fixture(autouse=True)
def source(folder):
    folder.write("a.csv", "A,B,C\n2,n,true\n1,m,false\n3,p,true\n")


def named(given, **names):
    ((kind, settings),) = given.items()
    return {kind: settings | names}


def test_a_pipeline(folder):
    rules = [
        rule("SortRule", sort_by=["A"]),
        rule("ProjectRule", columns=["A", "B"]),
        rule("RenameRule", mapper={"A": "AA", "B": "BB"}),
    ]
    report = folder.report("run", save(folder, [READ, *rules, WRITE], description="Tidies"))
    assert folder.text("out.csv") == "AA,BB\n1,m\n2,n\n3,p\n"
    assert report["sources"] == [{"source": "a.csv", "rows_read": 3}]
    assert [(each["target"], each["rows_written"]) for each in report["targets"]] == [
        ("./out.csv", 3)
    ]


def test_a_graph_runs_in_the_order_of_its_names(folder):
    rules = [
        named(WRITE, named_input="renamed"),
        rule("RenameRule", mapper={"A": "AA"}, named_input="kept", named_output="renamed"),
        rule("ProjectRule", columns=["A"], named_input="sorted", named_output="kept"),
        named(WRITE, named_input="sorted", file_name="all.csv"),
        rule("SortRule", sort_by=["A"], named_input="input", named_output="sorted"),
        named(READ, named_output="input"),
    ]
    folder.into("run", save(folder, rules))
    assert folder.text("out.csv") == "AA\n1\n2\n3\n"
    assert folder.text("all.csv") == "A,B,C\n1,m,false\n2,n,true\n3,p,true\n"
    assert folder.rows("a.csv", "--plan", save(folder, [rules[1], rules[2], rules[4]]))[0] == {
        "AA": 1
    }


def test_a_filter_for_one_use_of_a_table_leaves_the_other_alone(folder):
    folder.into("a.csv", "a.parquet")
    rules = [
        rule("ReadParquetFileRule", file_name="a.parquet", named_output="all"),
        rule("FilterRule", condition_expression="A > 7", named_input="all", named_output="few"),
        rule("ProjectRule", columns=["B"], named_input="few", named_output="b"),
        rule("ProjectRule", columns=["C"], named_input="all", named_output="c"),
    ]
    folder.into("run", save(folder, rules), "--output", "b=b.csv", "--output", "c=c.csv")
    assert (folder.text("b.csv"), folder.text("c.csv")) == ("B\n", "C\ntrue\nfalse\ntrue\n")


def test_a_block_hides_its_names_and_sees_those_around_it(folder):
    inner = [
        rule("ProjectRule", columns=["A"], named_output="own"),
        rule("HConcatRule", named_input_left="own", named_input_right="b"),
        rule("HeadRule", n=1),
    ]
    rules = [
        named(READ, named_output="a"),
        rule("ProjectRule", columns=["B"], named_input="a", named_output="b"),
        rule("RulesBlock", rules=inner, named_input="a", named_output="out"),
    ]
    folder.into("run", save(folder, [*rules, named(WRITE, named_input="out")]))
    assert folder.text("out.csv") == "A,B\n2,n\n"
    plan = save(folder, [*rules, named(WRITE, named_input="own")])
    folder.refuses("rule 4.*no rule gives its input 'own'", "run", plan, status=2)


def head(takes, gives):
    return rule("HeadRule", named_input=takes, named_output=gives)


@pytest.mark.parametrize(
    ("rules", "why"),
    [
        ([], "at least one"),
        ([READ], "writes nothing"),
        ([WRITE], "no rule gives it an input"),
        ([READ, rule("SortRules"), WRITE], r"line \d+: there is no rule 'SortRules'.*SortRule\."),
        ([READ, rule("HeadRule", m=1, name="top"), WRITE], r"rule 2 \(HeadRule 'top'\), line.*'m'"),
        ([READ, rule("HeadRule", n="x"), WRITE], "'n' takes a whole number"),
        ([READ, rule("ProjectRule"), WRITE], "needs 'columns'"),
        ([READ, head("a", "b")], "first rule names no table"),
        ([named(READ, named_output="a"), WRITE], "first rule names its tables"),
        ([named(READ, named_output="a"), head("a", "a")], "named 'a' already"),
        ([head("a", "b"), head("b", "a")], "made from its own output"),
        ([READ, rule("RulesBlock", rules=[]), WRITE], "RulesBlock.*at least one"),
        ([READ, rule("RulesBlock", rules=[rule("HeadRule", n=-1)])], "rule 2.1 .*below 0"),
        ([READ, WRITE, rule("WriteRule", uri="out.csv")], "rule 3.*which an earlier rule writes"),
        (
            [rule("ReadRule", uri="a.csv", options={"rejects": "./out.csv"}), WRITE],
            "file of rejects",
        ),
        (
            [
                READ,
                *[rule("CheckRule", schema=[{"name": "A", "type": "int8"}], rejects="r.csv")] * 2,
                WRITE,
            ],
            "file of rejects",
        ),
        ([named(READ, file_name="{context.x}"), WRITE], "--context x=VALUE"),
        ([named(READ, file_name="{env.INTO_UNSET}"), WRITE], "{env.INTO_UNSET} has no value"),
        ([READ, rule("WriteRule", uri="o.csv", options={"type": "A=int8"})], "--type has no use"),
        ([rule("ReadRule", uri="a.csv", options={"limit": 1}), WRITE], "--limit is for"),
    ],
)
def test_a_wrong_plan_is_refused(folder, rules, why):
    folder.refuses(why, "run", save(folder, rules), status=2)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "empty"),
        ("rules: [\n- a", "line 2: it is not YAML"),
        ("rules: []\nrules: []", "line 2: 'rules' is given twice"),
        ("rules: !!python/object/apply:os.getcwd []", "has no meaning in a plan"),
        ("rules: *x", "anchor &x"),
        ("rules: []\n---\nrules: []", "second document"),
        ("rule: []", "nearest is 'rules'"),
        ("- 1", "needs 'rules'"),
        ("rules: [3]", "a rule is one name"),
    ],
)
def test_a_wrong_document_is_refused(folder, text, why):
    folder.refuses(why, "run", folder.write("plan.yml", text), status=2)


def test_a_document_has_limits(folder):
    doubled = "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
    for text in ["a0: &a0 x\n" + doubled, "[" * 100_000]:
        folder.refuses("more than 500000 values, or nests", "run", folder.write("plan.yml", text))


def test_json_and_the_features_of_yaml(folder):
    plan = {"rules": [READ, rule("RenameRule", mapper={"A": "\U0001f600/\\ud83d"}), WRITE]}
    folder.into("run", folder.write("plan.json", json.dumps(plan, indent="\t")))
    assert folder.text("out.csv").startswith("\U0001f600/\\ud83d,B,C\n")
    text = """
        rules:
        - ReadRule: {uri: a.csv, options: {type: [A=string]}}
        - RenameRule: &shared {mapper: {A: 007, B: no}, strict: no}
        - RenameRule: {<<: *shared, name: again}
        - ProjectRule: {columns: !!set {007, no}}
        - WriteRule: {uri: "-", options: {to: jsonl}}
    """
    done = folder.into("run", "-", "--json", stdin=text)
    assert done.stdout.startswith(b'{"007":"2","no":"n"}\n')
    assert json.loads(done.stderr)["rows_written"] == 3


def test_context_and_variables(folder):
    rules = [
        named(READ, file_name="{context.stem}.csv", file_dir="{env.INTO_FOLDER}"),
        rule("FilterRule", condition_expression="df['A'] >= context.least"),
        named(WRITE, file_name="{{{context.least}}}.csv"),
    ]
    plan = save(folder, rules, context={"stem": "a", "least": 3})
    folder.into("run", plan, env=os.environ | {"INTO_FOLDER": str(folder.path)})
    assert folder.text("{3}.csv") == "A,B,C\n3,p,true\n"
    folder.write("in/10.csv", "A\n1\n2\n")
    words = "run", plan, "--env", "INTO_FOLDER=in", "--context", "stem=10", "--context"
    folder.into(*words, "least=2")
    assert folder.text("{2}.csv") == "A\n2\n"
    folder.refuses("'least' is like 3, which 'two' is not", *words, "least=two", status=2)


def test_a_mistake_in_the_last_rule_is_found_before_rows_move(folder):
    """The source is damaged far below its start, so reading it would tell of that instead."""
    folder.write("a.csv", "A,B\n" + "1,x\n" * 200_000)
    folder.into("a.csv", "a.parquet", "--compression", "gzip")
    data = bytearray((folder / "a.parquet").read_bytes())
    data[4:40] = bytes(36)
    folder.write("a.parquet", bytes(data))
    start = [rule("ReadRule", uri="a.parquet"), rule("SortRule", sort_by=["A"])]
    plan = save(folder, [*start, rule("ProjectRule", columns=["BB"]), WRITE])
    folder.refuses("rule 3.*no column 'BB'.*nearest name is 'B'", "run", plan)
    folder.refuses("exists already", "run", save(folder, [*start, rule("WriteRule", uri="a.csv")]))
    assert folder.call("run", save(folder, [*start, WRITE])).returncode == 1


def test_a_column_or_type_that_only_the_end_of_the_source_shows(folder):
    folder.write("in.jsonl", '{"a":1}\n' * 200_000 + '{"a":0.5,"late":"x"}\n')
    rules = [rule("SortRule", sort_by=["a"]), rule("ProjectRule", columns=["late", "a"])]
    rows = folder.rows("in.jsonl", "--plan", save(folder, [*rules, rule("HeadRule", n=2)]))
    assert rows == [{"late": "x", "a": 0.5}, {"late": None, "a": 1}]


def test_nothing_is_committed_unless_every_rule_succeeds(folder):
    folder.write("out.csv", "old\n")
    folder.into("a.csv", "a.db::kept")
    sql = rule(
        "WriteSQLTableRule", sql_engine="sqlite:///a.db", sql_table="kept", if_exists="append"
    )
    narrow = rule("TypeConversionRule", mapper={"B": "int8"})
    plan = save(folder, [READ, WRITE, sql, narrow, named(WRITE, file_name="b.csv")])
    folder.refuses("line 2.*rule 4", "run", plan)
    save(folder, [READ, WRITE, sql, sql])
    before = folder.snapshot()
    report = folder.report("run", "plan.yml", "--dry-run")
    assert (report["status"], report["rows_written"], folder.snapshot()) == ("checked", 9, before)


def test_a_rule_reads_the_file_that_an_earlier_one_wrote(folder, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    folder.write("mid.csv", "stale\n1\n")
    for place in [".", "{context.etlrules_tempdir}"]:
        mid = {"file_name": "mid.csv", "file_dir": place}
        rules = [READ, rule("HeadRule", n=1), named(WRITE, **mid), named(READ, **mid), WRITE]
        folder.into("run", save(folder, rules), env=os.environ | {"TMPDIR": str(scratch)})
        assert folder.text("out.csv") == "A,B,C\n2,n,true\n"
    assert not list(scratch.iterdir())
    plan = save(
        folder,
        [READ, WRITE, named(READ, file_name=".*", regex=True), named(WRITE, file_name="b.csv")],
    )
    folder.refuses("reads ./out.csv, which an earlier rule writes", "run", plan, status=2)


@pytest.fixture(params=["sqlite", "postgresql", "mysql"])
def engine(request):
    if request.param == "sqlite":
        return "sqlite:///a.db"
    server = request.getfixturevalue(request.param)
    return server.uri(server.new_database())


def test_tables_of_one_database_are_committed_together(folder, engine):
    def write(name, mode="replace"):
        return rule("WriteSQLTableRule", sql_engine="{env.DB}", sql_table=name, if_exists=mode)

    words = "run", "plan.yml", "--env", f"DB={engine}"
    save(folder, [READ, write("one"), rule("HeadRule", n=1), write("two")])
    folder.into(*words)
    fails = rule("TypeConversionRule", mapper={"B": "int8"})
    save(folder, [READ, write("two", "append"), write("three"), fails, write("one")])
    assert folder.call(*words).returncode == 1
    assert [each["name"] for each in folder.report("discover", engine)["items"]] == ["one", "two"]
    assert [len(folder.rows(f"{engine}::{name}")) for name in ["one", "two"]] == [3, 1]

    query = rule(
        "ReadSQLQueryRule", sql_engine="{env.DB}", sql_query="SELECT count(*) AS n FROM two"
    )
    save(folder, [READ, write("two", "append"), query, write("counts"), WRITE])
    if engine.startswith("mysql"):
        folder.refuses("which an earlier rule writes", *words, status=2)
        return
    folder.into(*words)
    assert (folder.text("out.csv"), folder.rows(f"{engine}::counts")) == ("n\n4\n", [{"n": 4}])
    save(
        folder, [rule("ReadRule", uri="{env.DB}::one"), rule("HeadRule", n=2), write("one"), WRITE]
    )
    folder.into(*words)
    assert len(folder.rows(f"{engine}::one")) == len(folder.rows("out.csv")) == 2


def test_a_query_after_a_write_changes_nothing(folder, postgresql):
    uri = postgresql.uri(postgresql.new_database())
    write = rule("WriteSQLTableRule", sql_engine=uri, sql_table="t", if_exists="append")

    def plan(text):
        query = rule("ReadSQLQueryRule", sql_engine=uri, sql_query=text)
        return save(folder, [READ, write, query, named(write, sql_table="u")])

    folder.into("run", plan("SELECT count(*)::numeric AS n, '::1'::inet AS host FROM t"))
    assert folder.rows(f"{uri}::u") == [{"n": 3, "host": "::1"}]
    for text in [
        "DELETE FROM t RETURNING 1 AS n",
        "WITH gone AS (DELETE FROM t RETURNING 1) SELECT count(*)::numeric AS n FROM gone",
    ]:
        folder.refuses("read-only", "run", plan(text))
    assert len(folder.rows(f"{uri}::t")) == 3


def test_a_table_replaces_itself_by_its_first_rows(folder, engine):
    folder.into(folder.write("a.csv", "a\n" + "1\n" * 400_000), f"{engine}::t")
    folder.into(f"{engine}::t", f"{engine}::t", "--replace", "--limit", 2, "--to-lock-timeout", 20)
    assert folder.rows(f"{engine}::t") == [{"a": 1}] * 2


def test_reading_sql(folder):
    with closing(sqlite3.connect(folder / "my.db")) as database:
        database.executescript(
            "CREATE TABLE MyTable (a, b); INSERT INTO MyTable VALUES (1, 2), (3, 4)"
        )
    query = "SELECT * FROM {context.table} WHERE {context.filter}"
    read = rule(
        "ReadSQLQueryRule",
        sql_engine="sqlite:///my.db",
        sql_query=query,
        batch_size=50000,
        column_types={"a": "int8", "b": "string"},
    )
    plan = save(
        folder,
        [read, rule("WriteRule", uri="o.arrow", if_exists="replace")],
        context={"table": "MyTable", "filter": "a > 1"},
    )
    for words, rows in [((), [{"a": 3, "b": "4"}]), (("--context", "filter=a > 5"), [])]:
        folder.into("run", plan, *words)
        assert (folder.rows("o.arrow"), folder.types("o.arrow")) == (
            rows,
            {"a": "int8", "b": "string"},
        )
    write = rule(
        "WriteSQLTableRule", sql_engine="sqlite:///my.db", sql_table="MyTable", if_exists="fail"
    )
    folder.refuses("exists already", "run", save(folder, [READ, write]))


def test_reading_csv(folder):
    for name in ["data0002.csv", "data0001.csv", "data1.csv", "old-data0003.csv"]:
        folder.write(f"in/{name}", f"a title\n{name[-5]};x\n")
    read = named(
        READ,
        file_name=r"data[0-9]{4}\.csv",
        file_dir="in",
        regex=True,
        separator=";",
        header=False,
        skip_header_rows=1,
    )
    folder.into("run", save(folder, [read, WRITE]))
    assert folder.text("out.csv") == '"0","1"\n1,x\n2,x\n'
    folder.refuses(
        "none.csv.*No such file", "run", save(folder, [named(READ, file_name="none.csv"), WRITE])
    )


@pytest.mark.parametrize(
    ("codec", "ending", "magic"),
    [
        ("zip", "zip", b"PK"),
        ("gzip", "gz", b"\x1f\x8b"),
        ("bz2", "bz2", b"BZ"),
        ("xz", "xz", b"\xfd7"),
    ],
)
def test_compressed_csv(folder, codec, ending, magic):
    name = f"o.csv.{ending}"
    write = named(WRITE, file_name=name, compression=codec, separator="|", header=False)
    folder.into("run", save(folder, [READ, write]))
    assert (folder / name).read_bytes().startswith(magic)
    folder.into(
        "run", save(folder, [named(READ, file_name=name, separator="|", header=False), WRITE])
    )
    assert folder.text("out.csv") == '"0","1","2"\n2,n,true\n1,m,false\n3,p,true\n'


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ([["A", ">=", 2], ["C", "==", True]], "np"),
        ([[["A", "=", 1]], [["B", "in", ["p", "it's \\"]], ["A", "!=", 0]]], "mp"),
        ([["A", "not in", [1, 2]]], "p"),
        ([], "nmp"),
    ],
)
def test_parquet(folder, filters, kept):
    write = rule("WriteParquetFileRule", file_name="a.dat", file_dir=".", compression="brotli")
    folder.into("run", save(folder, [READ, write]))
    read = rule("ReadParquetFileRule", file_name="a.dat", columns=["B"], filters=filters)
    folder.into("run", save(folder, [read, WRITE]))
    assert folder.text("out.csv").split() == ["B", *kept]
    plan = save(folder, [named(read, filters=[["A", "in", 1]]), WRITE])
    folder.refuses("a filter is", "run", plan, status=2)


def test_checks_within_a_plan(folder):
    fields = [
        {"name": "A", "type": "integer", "constraints": {"minimum": 2}},
        {"name": "B", "type": "string"},
    ]
    check = rule("CheckRule", schema={"fields": fields})
    start = [READ, rule("ProjectRule", columns=["A", "B"])]
    folder.refuses("row 2, column 'A'", "run", save(folder, [*start, check, WRITE]))
    check = named(check, rejects="bad.jsonl")
    fails = rule("TypeConversionRule", mapper={"B": "int8"})
    folder.refuses("int8", "run", save(folder, [*start, check, rule("TailRule"), fails, WRITE]))
    report = folder.report("run", save(folder, [*start, check, rule("TailRule"), WRITE]))
    assert (folder.text("out.csv"), report["rows_rejected"]) == ("A,B\n2,n\n3,p\n", 1)
    assert json.loads(json.loads(folder.text("bad.jsonl"))["raw"]) == {"A": 1, "B": "m"}


def test_more_steps_than_a_run_takes(folder):
    rules = [rule("RenameRule", mapper={f"c{i}": f"c{i + 1}"}) for i in range(100)]
    assert through(folder, {"c0": [1, 2]}, *rules) == {"c100": [1, 2]}


class TestOptions:
    def test_they_apply_in_one_order(self, folder):
        source = table(folder, "in.jsonl", {"k": list("ababc"), "n": [1, 2, 3, 0, 5], "x": [0] * 5})
        words = [
            ("--limit", 2),
            ("--select", "key,d"),
            ("--dedupe", "k"),
            ("--sort", "d:desc"),
            ("--where", "d > 6"),
            ("--add", "d = 30 // n"),
            ("--where", "n != 0"),
            ("--rename", "k=key"),
        ]
        for order in [words, words[::-1]]:
            rows = folder.rows(source, *(word for pair in order for word in pair))
            assert columns_of(rows) == {"key": ["a", "b"], "d": [30, 15]}

    @pytest.mark.parametrize("name", ["A", "id"])
    def test_a_renamed_column_answers_to_both_names(self, folder, name):
        words = (
            "--rename",
            "A=id,B=b",
            "--where",
            f"{name} > 1",
            "--sort",
            f"-{name}",
            "--select",
            name,
        )
        assert folder.rows("a.csv", *words) == [{"id": 3}, {"id": 2}]

    def test_a_rename_never_empties_a_column(self, folder):
        folder.write("old.csv", "B,A\n7,x\n")
        folder.into("a.csv", "old.csv", "--append", "--rename", "A=B,B=A", "--select", "A,B")
        assert folder.text("old.csv") == "B,A\n7,x\n2,n\n1,m\n3,p\n"
        folder.refuses("--rename.*a column 'B' already", "a.csv", "o.csv", "--rename", "A=B")
        folder.refuses("--rename.*no column 'a'", "a.csv", "o.csv", "--rename", "a=b")

    def test_dedupe_alone_looks_at_all_columns(self, folder):
        folder.write("a.csv", "a,b\n1,1\n1,2\n1,1\n")
        assert folder.rows("a.csv", "--dedupe", "--quiet") == [{"a": 1, "b": 1}, {"a": 1, "b": 2}]

    def test_the_whole_source_decides_the_types_of_its_first_rows(self, folder):
        folder.write("a.csv", "a\n" + "1\n" * 400_000 + "007\n")
        folder.into("a.csv", "o.jsonl", "--limit", 1)
        assert folder.text("o.jsonl") == '{"a":"1"}\n'
        folder.into("a.csv", "a.arrow")
        assert folder.report("a.arrow", "o.csv", "--limit", 1)["rows_read"] < 400_000

    def test_a_pattern_leaves_out_the_target(self, folder):
        for _ in range(2):
            folder.into("*.csv", "out.csv", "--replace", "--sort", "A", "--select", "A")
            assert folder.text("out.csv") == "A\n1\n2\n3\n"

    def test_documents_keep_their_types_through_a_sort(self, folder):
        line = {"v": [{"$oid": "0123456789abcdef01234567"}, 1], "n": 1}
        folder.into(folder.write("a.jsonl", json.dumps(line)), "a.bson", "--to-extended-json")
        folder.into("a.bson", "b.bson", "--sort", "n")
        assert b"$oid" not in (folder / "b.bson").read_bytes()
        assert folder.rows("b.bson") == [line]

    def test_the_report_and_the_rejects(self, folder):
        folder.write("a.csv", "a;b\n2;x\n1;y;z\n1;w\n")
        report = folder.report("a.csv", "o.parquet", "--sort", "a", "--rejects", "bad.jsonl")
        assert [report[f"rows_{name}"] for name in ["written", "rejected"]] == [2, 1]
        assert report["dialect"]["delimiter"] == ";"
        assert (report["route"][0]["from"], report["route"][-1]["to"]) == ("csv", "parquet")
        assert "1;y;z" in folder.text("bad.jsonl")
        assert folder.types("o.parquet", "--add", "c=a / 2", "--select", "c") == {"c": "float64"}

    @pytest.mark.parametrize(
        ("words", "why"),
        [
            (["--rename", "A"], "OLD=NEW"),
            (["--rename", "A="], "no new name"),
            (["--rename", "A=x,A=y"], "twice"),
            (["--add", "A == 1"], "NAME=EXPRESSION"),
            (["--sample", "1.5"], "from 0 to 1"),
            (["--sample", "some"], "takes a number"),
            (["--seed", "1"], "needs --sample"),
            (["--context", "a=1"], "needs a plan"),
        ],
    )
    def test_wrong_ones(self, folder, words, why):
        folder.refuses(why, "a.csv", "o.csv", *words, status=2)

    def test_commands_that_would_pass_over_them_refuse(self, folder):
        folder.into("a.csv", "a.db::t")
        folder.refuses("one table", "a.db::*", "all/", "--limit", 1, status=2)
        folder.refuses(
            "one table",
            "sql",
            "a.db",
            folder.write("q.sql", "SELECT 1"),
            "o.csv",
            "--sort",
            "a",
            status=2,
        )
        folder.refuses(
            "--select|--columns has no use",
            "run",
            save(folder, [READ, WRITE]),
            "--select",
            "A",
            status=2,
        )


def writes(uri, mode=None, **options):
    return rule("WriteRule", uri=uri, if_exists=mode, options=options)


def test_a_pattern_without_files(folder):
    plan = save(folder, [named(READ, file_name="none.*", regex=True), WRITE])
    folder.refuses("no file", "run", plan)


@pytest.mark.parametrize("name", ["o.xlsx::", "o.h5::/"])
def test_several_items_of_one_file(folder, name):
    first, second = writes(name + "all", "replace"), writes(name + "top", "append")
    rules = [READ, first, rule("HeadRule", n=1), second, second]
    fails = rule("TypeConversionRule", mapper={"B": "int8"})
    folder.refuses("int8", "run", save(folder, [*rules, fails, WRITE]))
    plan = save(folder, [*rules, rule("ReadRule", uri=name + "top"), WRITE])
    before = folder.snapshot()
    folder.into("run", plan, "--dry-run")
    assert folder.snapshot() == before
    for count in [2, 4]:
        folder.into("run", plan)
        assert [len(folder.rows(each)) for each in [name + "all", name + "top", "out.csv"]] == [
            3,
            count,
            count,
        ]
    assert not [each for each in os.listdir(folder.path) if each.startswith(".")]


def test_a_file_is_read_between_its_writes(folder):
    again = named(READ, file_name="out.csv")
    rules = [
        READ,
        WRITE,
        again,
        rule("HeadRule", n=1),
        writes("out.csv", "append"),
        writes("out.csv", "skip"),
        writes("top.csv"),
    ]
    folder.into("run", save(folder, [*rules, again, writes("all.csv")]))
    assert [len(folder.rows(each)) for each in ["out.csv", "top.csv", "all.csv"]] == [4, 1, 4]


@pytest.mark.parametrize(
    ("target", "read"),
    [
        ("d/b.csv", "d/"),
        ("d/b.csv", "./d"),
        ("d/", "d/*/*.parquet"),
        ("d/", "*/a.parquet"),
        ("d", "d/"),
    ],
)
def test_a_folder_is_not_read_stale(folder, target, read):
    folder.into("a.csv", "d/")
    plan = save(folder, [READ, writes(target, "replace"), rule("ReadRule", uri=read), WRITE])
    folder.refuses("which an earlier rule writes", "run", plan, status=2)


def test_one_database_in_two_spellings(folder, postgresql):
    uri = postgresql.uri(postgresql.new_database(), "t")
    start = [READ, writes(uri, "replace")]
    other = uri.replace("postgresql:", "postgresql+psycopg2:")
    folder.into("run", save(folder, [*start, rule("ReadRule", uri=other), WRITE]))
    assert folder.text("out.csv") == folder.text("a.csv")
    other = uri.replace("127.0.0.1", "localhost")
    for last in [[rule("ReadRule", uri=other), WRITE], [writes(other, "replace")]]:
        folder.refuses("URI alike", "run", save(folder, start + last), status=2)


def test_a_check_sees_every_row_whatever_follows(folder):
    folder.write("a.csv", "A\n" + "2\n" * 300_000 + "1\n")
    fields = [{"name": "A", "type": "integer", "constraints": {"minimum": 2}}]
    check = rule("CheckRule", schema={"fields": fields})
    for rules in [[READ, WRITE, check], [READ, check, rule("HeadRule"), WRITE]]:
        folder.refuses(
            r"^into: rule . \(CheckRule\), row 300001, column 'A': (?!rule)",
            "run",
            save(folder, rules),
        )


def test_parquet_named_for_the_compression_of_its_pages(folder):
    name = {"file_name": "a.parquet.gzip"}
    write = rule("WriteParquetFileRule", compression="gzip", **name)
    read = rule("ReadParquetFileRule", filters=[["A", "not in", [1]]], **name)
    folder.write("a.csv", "A,B\n1,m\n,n\n2,p\n")
    folder.into("run", save(folder, [READ, write, read, WRITE]))
    assert (folder / "a.parquet.gzip").read_bytes()[:4] == b"PAR1"
    assert folder.text("out.csv") == "A,B\n,n\n2,p\n"


def test_a_code_that_looks_like_a_number_stays_text(folder):
    choice = rule(
        "IfThenElseRule",
        condition_expression="A > 1",
        output_column="B",
        then_value="12E4",
        else_value="1e3",
    )
    assert through(folder, {"A": [1, 2]}, choice)["B"] == ["1e3", "12E4"]


def test_options_of_rules_and_of_the_run(folder):
    plan = save(
        folder,
        [rule("ReadRule", uri="a.csv", options={"type": {"A": "string"}}), writes("o.jsonl")],
    )
    folder.into("run", plan)
    assert folder.rows("o.jsonl")[0]["A"] == "2"
    folder.refuses("its `if_exists`", "run", plan)
    folder.refuses("are for --output", "run", plan, "--append", status=2)
    folder.refuses(
        "^into: --output takes NAME=URI",
        "run",
        plan,
        "--output",
        "mysql://u:secret@h/d?a=b",
        status=2,
    )


def test_rejects_before_and_after_a_sort(folder):
    folder.write("a.csv", "a,b\n3,1\n2,\n1,1,1\n0,5\n")
    words = "a.csv", "o.npy", "--sort", "a", "--rejects", "bad.jsonl", "--append"
    folder.refuses("more than 1 bad row", *words, "--max-rejects", 1)
    assert folder.report(*words, "--dry-run")["rows_rejected"] == 2
    for count in [1, 2]:
        report = folder.report(*words)
        assert [report[f"rows_{each}"] for each in ["read", "written", "rejected"]] == [4, 2, 2]
        raws = [json.loads(line)["raw"] for line in folder.text("bad.jsonl").splitlines()]
        assert raws == ["1,1,1", '{"a":2,"b":null}'] * count


def test_a_query_of_another_table_follows_a_write(folder, engine):
    folder.into("a.csv", f"{engine}::other")
    query = rule("ReadSQLQueryRule", sql_engine=engine, sql_query="SELECT count(*) AS n FROM other")
    folder.into("run", save(folder, [READ, writes(f"{engine}::t"), query, WRITE]))
    assert folder.text("out.csv") == "n\n3\n"
