"""Athena and Glue, as moto plays them. It runs no SQL, so each result is queued beforehand."""

import http.client
import json
import logging
import signal
import subprocess
from decimal import Decimal

import pytest
from daemons import serving
from harness import INTO, need
from remote_servers import KEYS, aws_client
from servers import HOST, wait_until
from splits import numbers, stage
from test_s3 import SALES

COLUMNS = [
    ("id", "bigint", "int64", "9223372036854775807", 9223372036854775807),
    ("small", "tinyint", "int8", "-128", -128),
    ("ok", "boolean", "bool", "true", True),
    ("ratio", "double", "float64", "1.0E-10", Decimal("1e-10")),
    ("single", "float", "float32", "0.1", Decimal("0.1")),
    ("price", "decimal", "decimal(9,2)", "12.50", Decimal("12.50")),
    ("name", "varchar", "string", "", ""),
    ("day", "date", "date", "2024-02-29", "2024-02-29"),
    ("at", "timestamp", "timestamp[us]", "2024-01-02 03:04:05.678", "2024-01-02T03:04:05.678"),
    ("raw", "varbinary", "binary", "68 69 00", "aGkA"),
    ("doc", "json", "json", '{"a": [1]}', {"a": [1]}),
    ("tags", "array", "string", "[a, b]", "[a, b]"),
]


@pytest.fixture(scope="module")
def moto():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = need("moto.server").ThreadedMotoServer(HOST, 0, verbose=False)
    server.start()
    yield f"http://{HOST}:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name, value in KEYS.items():
        monkeypatch.setenv(name, value)


def row_of(values):
    return {"Data": [{} if value is None else {"VarCharValue": value} for value in values]}


def queue(url, rows):
    info = [
        {"Name": name, "Type": kind, "Precision": 9 if kind == "decimal" else 3, "Scale": 2}
        for name, kind, *_ in COLUMNS
    ]
    result = {
        "rows": [row_of(each[0] for each in COLUMNS), *map(row_of, rows)],
        "column_info": info,
    }
    asking = http.client.HTTPConnection(url.removeprefix("http://"))
    asking.request(
        "POST",
        "/moto-api/static/athena/query-results",
        json.dumps({"results": [result]}),
        {"Content-Type": "application/json"},
    )
    assert asking.getresponse().status == 201


def test_a_query_comes_with_its_types(folder, moto):
    queue(moto, [[each[3] for each in COLUMNS], [None] * len(COLUMNS)])
    words = ["--endpoint", moto, "--output-location", "s3://results/"]
    done = folder.into("athena://shop", "a.arrow", "--query", "select 1", *words)
    assert "'tags' is read as text" in done.stderr
    assert folder.types("a.arrow") == {each[0]: each[2] for each in COLUMNS}
    assert folder.rows("a.arrow") == [
        {each[0]: each[4] for each in COLUMNS},
        dict.fromkeys(each[0] for each in COLUMNS),
    ]
    queue(moto, [["many", *[None] * (len(COLUMNS) - 1)]])
    folder.refuses("row 1, column 'id'", 'athena://shop::a"b', "b.csv", *words)
    athena = aws_client("athena", moto)
    latest = athena.list_query_executions()["QueryExecutionIds"][-1]
    asked = athena.get_query_execution(QueryExecutionId=latest)["QueryExecution"]
    assert (asked["Query"], asked["QueryExecutionContext"]["Database"]) == (
        'SELECT * FROM "a""b"',
        "shop",
    )


@pytest.fixture
def athena(web, monkeypatch):
    """What moto cannot play: a query that takes its time or fails, and several pages."""

    def answer(request):
        operation, asked = request.headers["X-Amz-Target"].split(".")[1], json.loads(request.body)
        server.calls.append((operation, asked))
        if len(server.calls) == 1:
            return request.reply(400, json.dumps({"__type": "ThrottlingException"}))
        reply = {"QueryExecutionId": "q1"}
        if operation == "GetQueryExecution":
            state = server.states.pop(0) if len(server.states) > 1 else server.states[0]
            reply = {
                "QueryExecution": {
                    "Status": {"State": state, "StateChangeReason": "no such column"}
                }
            }
        if operation == "GetQueryResults":
            page = int(asked.get("NextToken", 0))
            info = {"ColumnInfo": [{"Name": "n", "Type": "varchar"}]}
            rows = [row_of([value]) for value in server.pages[page]]
            reply = {"ResultSet": {"Rows": rows, "ResultSetMetadata": info}}
            reply |= {"NextToken": str(page + 1)} if page + 1 < len(server.pages) else {}
        request.reply(200, json.dumps(reply))

    server = web(answer)
    server.calls, server.states = [], ["RUNNING"]
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    return server


def test_it_waits_and_reads_every_page(folder, athena):
    athena.states, athena.pages = (
        ["QUEUED", "RUNNING", "SUCCEEDED"],
        [["n", "n", "a"], [], ["n", "\\u0000"]],
    )
    assert [row["n"] for row in folder.rows("athena://shop::t")] == ["n", "a", "n", "\\u0000"]
    starts = [asked for operation, asked in athena.calls if operation == "StartQueryExecution"]
    assert (
        len(starts) == 2 and starts[0] == starts[1] and len(starts[0]["ClientRequestToken"]) == 32
    )
    athena.pages = [["n", "a\0b"]]
    folder.refuses(r"U\+0000", "athena://shop::t", "a.csv")


def test_a_failed_query_says_why(folder, athena):
    athena.states = ["FAILED"]
    folder.refuses("FAILED: no such column", "athena://shop::t", "a.csv")
    folder.refuses("either a table", "athena://shop", "a.csv", status=2)


def test_a_query_in_the_daemon_only_reads(folder, athena):
    athena.states, athena.pages = ["SUCCEEDED"], [["n", "a"]]
    options = {"endpoint": athena.url, "access-key-id": "made", "secret-access-key": "up"}
    folder.write("names.json", json.dumps({"a": {"uri": "athena://shop", "options": options}}))
    words = ["--allow", f"{HOST}:{athena.port}", "--connections", folder / "names.json"]
    with serving(folder, *words, INTO_READ_TOKEN="reader") as daemon:
        daemon.token = "reader"

        def ask(query, status):
            daemon.ask("/v1/discover", {"source": "@a", "options": {"query": query}}, status)

        for query in ("DROP TABLE t", "/* select */ DELETE FROM t", "-- \rDROP TABLE t --\nSELECT"):
            ask(query, 403)
        assert not athena.calls
        ask("-- all\n/* of it */ (Select 1)", 200)


def test_a_query_that_is_given_up_is_stopped(folder, athena):
    folder.refuses("longer than --query-timeout", "athena://shop::t", "a.csv", "--query-timeout", 0)
    assert athena.calls[-1] == ("StopQueryExecution", {"QueryExecutionId": "q1"})
    athena.calls.clear()
    with subprocess.Popen([INTO, "athena://shop::t", "-", "--to", "csv"]) as run:
        wait_until(lambda: len(athena.calls) > 2, "the query")
        run.send_signal(signal.SIGINT)
    assert athena.calls[-1][0] == "StopQueryExecution"


def test_a_data_set_becomes_a_glue_table(folder, s3, moto):
    glue = aws_client("glue", moto)
    words = ["--glue-table", "Shop.Sales", "--glue-endpoint", moto]

    def partitions():
        found = glue.get_partitions(DatabaseName="shop", TableName="sales")["Partitions"]
        return {each["Values"][0]: each["StorageDescriptor"]["Location"] for each in found}

    folder.into(folder.write("sales.csv", SALES), s3 / "sales/", "--partition-by", "city", *words)
    table = glue.get_table(DatabaseName="shop", Name="sales")["Table"]
    storage = table["StorageDescriptor"]
    assert storage["Columns"] == [
        {"Name": "id", "Type": "bigint"},
        {"Name": "amount", "Type": "double"},
    ]
    assert table["PartitionKeys"] == [{"Name": "city", "Type": "string"}]
    assert storage["Location"] == s3 / "sales/" and "Parquet" in storage["InputFormat"]
    assert partitions()["a+b c"] == s3 / "sales/city=a%2Bb%20c/" and len(partitions()) == 3
    more = "id,city,amount\n" + "".join(f"{i},c{i},1.5\n" for i in range(110))
    folder.into(folder.write("more.csv", more), s3 / "sales/", "--append", *words)
    assert len(partitions()) == 113
    folder.into(
        "sales.csv",
        s3 / "sales/",
        "--replace",
        "--partition-by",
        "city",
        "--filter",
        "id = 1",
        *words,
    )
    assert list(partitions()) == ["Oslo"]
    before = s3.snapshot()
    folder.refuses("has the table shop.sales already", "sales.csv", s3 / "other/", *words)
    folder.refuses(
        "column 'id': Glue has no type for uint64",
        "sales.csv",
        s3 / "other/",
        "--type",
        "id=uint64",
        *words,
    )
    folder.refuses("end the target in a slash", "sales.csv", s3 / "a.csv", *words, status=2)
    assert s3.snapshot() == before


@pytest.mark.parametrize(
    "parts, types",
    [
        ("parquet", ["array<bigint>", "struct<b:string>"]),
        ("jsonl.gz", ["array<bigint>", "struct<b:string>"]),
        ("csv", ["string", "string"]),
    ],
)
def test_glue_s_types_follow_the_format(folder, s3, moto, parts, types):
    name = parts.split(".")[0]
    words = ["--to", parts, "--glue-table", f"kinds.{name}", "--glue-endpoint", moto]
    folder.into(folder.write("a.jsonl", '{"List": [1], "s": {"B": "x"}}\n'), s3 / "d/", *words)
    table = aws_client("glue", moto).get_table(DatabaseName="kinds", Name=name)["Table"]
    assert [each["Type"] for each in table["StorageDescriptor"]["Columns"]] == types


def test_only_the_commit_of_splits_registers_them(folder, s3, moto):
    glue = aws_client("glue", moto)
    glue.create_database(DatabaseInput={"Name": "cut"})
    words = "--glue-table", "cut.t", "--glue-endpoint", moto, "--partition-by", "day"
    source = folder.write("a.csv", numbers(60))
    stage(folder, source, s3 / "t/", *words, "--split-size", 400, work=s3 / "work")
    assert not glue.get_tables(DatabaseName="cut")["TableList"]
    folder.into("commit", s3 / "work")
    found = glue.get_partitions(DatabaseName="cut", TableName="t")["Partitions"]
    assert {each["StorageDescriptor"]["Location"] for each in found} == {
        s3 / f"t/day={day}/" for day in range(3)
    }
