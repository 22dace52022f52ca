"""The Python package, on the built library."""

import collections
import dataclasses
import datetime as dt
import enum
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import uuid
import warnings
import zoneinfo
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from harness import BUILD, PROJECT, SANITIZED, need

if SANITIZED:
    pytest.skip("Python cannot load a library with sanitizers", allow_module_level=True)

os.environ["INTO_LIBRARY"] = str(BUILD / "libinto.so")
sys.path.insert(0, str(PROJECT / "python"))
package = need("into")
into, chunks = package.into, package.chunks
np, pd, pa, pl = map(need, ["numpy", "pandas", "pyarrow", "polars"])

ACCOUNTS = [(1, "Alice", 100), (2, "Bob", 200), (3, "Charlie", 300)]
NAMES = ["id", "name", "balance"]


@pytest.fixture(autouse=True)
def accounts(folder, monkeypatch):
    monkeypatch.chdir(folder.path)
    folder.write("accounts.csv", "id,name,balance\n1,Alice,100\n2,Bob,200\n3,Charlie,300\n")


@pytest.fixture
def df():
    return pd.DataFrame(ACCOUNTS, columns=NAMES)


def alone(code, **options):
    """Runs the code in a Python of its own."""
    env = os.environ | {"PYTHONPATH": str(PROJECT / "python")}
    return subprocess.Popen(
        [sys.executable, "-c", code], env=env, text=True, stdout=subprocess.PIPE, **options
    )


class TestTutorial:
    def test_objects(self, df):
        assert into(list, df) == into(list, "accounts.csv") == ACCOUNTS
        existing = [0]
        assert into(existing, df) is existing
        assert existing == [0, *ACCOUNTS]
        array = into(np.ndarray, [1, 2, 3])
        assert (array.tolist(), array.dtype) == ([1, 2, 3], np.int64)

    def test_files(self, folder, df):
        into("myfile.json", df)
        into("accounts.json", "accounts.csv")
        assert (
            json.loads(folder.text("myfile.json"))
            == json.loads(folder.text("accounts.json"))
            == df.to_dict("records")
        )
        assert into(pd.DataFrame, "accounts.json").equals(df)
        for number in range(3):
            into(f"myfiles.{number}.csv", df)
        rows = into(Iterator, "myfiles.*.csv")
        assert next(rows) == ACCOUNTS[0]
        assert list(rows) == (ACCOUNTS * 3)[1:]

    def test_postgresql(self, folder, df, pg):
        into(pg / "tablename", df)
        for number in range(2):
            into(f"myfile.{number}.csv", "accounts.csv")
        into(pg / "tablename", "myfile.*.csv", if_exists="append")
        into(pg / "tablename", ACCOUNTS, append=True)
        into("myfile.json", pg / "tablename")
        assert json.loads(folder.text("myfile.json")) == df.to_dict("records") * 4
        assert package.drop(pg / "tablename")["status"] == "dropped"
        assert pg.tables() == []

    def test_mongodb(self, df, mongodb):
        uri = mongodb.uri(mongodb.new_database(), "collection")
        package.odo(df, uri)
        assert into(pd.DataFrame, uri)[NAMES].equals(df)


Account = collections.namedtuple("Account", NAMES)
Reordered = collections.namedtuple("Reordered", NAMES[::-1])
Record = dataclasses.make_dataclass("Record", NAMES)


def from_sqlite():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    database.execute("CREATE TABLE t (id, name, balance)")
    database.executemany("INSERT INTO t VALUES (?, ?, ?)", ACCOUNTS)
    yield from database.execute("SELECT * FROM t")
    database.close()


SOURCES = {
    "dicts": lambda df: df.to_dict("records"),
    "columns": lambda df: df.to_dict("list"),
    "named tuples": lambda df: tuple(map(Account._make, ACCOUNTS)),
    "data classes": lambda df: (Record(*row) for row in ACCOUNTS),
    "a cursor": lambda df: from_sqlite(),
    "a frame with an index": lambda df: df.set_index("id"),
    "a shuffled frame": lambda df: df.set_axis([7, 3, 5]),
    "categories": lambda df: df.astype({"name": "category"}),
    "frames": lambda df: iter([df[:1], df[1:].astype({"id": "int8"})]),
    "chunks": lambda df: into(chunks(pd.DataFrame), "accounts.csv", chunksize=2),
    "polars": lambda df: pl.DataFrame(ACCOUNTS, NAMES, orient="row"),
    "pyarrow": lambda df: pa.Table.from_pandas(df),
    "a reader": lambda df: pa.Table.from_pandas(df).to_reader(1),
    "numpy": lambda df: np.array(ACCOUNTS, [("id", "i8"), ("name", "U7"), ("balance", "i4")]),
}
TARGETS = {
    list: lambda made: made,
    tuple: list,
    set: sorted,
    Iterator: list,
    np.ndarray: lambda made: made.tolist(),
    pd.DataFrame: lambda made: list(made[NAMES].itertuples(index=False, name=None)),
    pl.DataFrame: lambda made: made[NAMES].rows(),
    pa.Table: lambda made: [tuple(row.values()) for row in made.select(NAMES).to_pylist()],
    chunks(pa.Table): lambda made: [
        tuple(row.values()) for part in [*made, *made][1:] for row in part.to_pylist()
    ],
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_into_every_target(folder, df, source):
    for target, rows_of in TARGETS.items():
        assert rows_of(into(target, SOURCES[source](df))) == ACCOUNTS, target
    assert into(folder / "o.csv", SOURCES[source](df))["rows_written"] == 3
    assert folder.text("o.csv") == folder.text("accounts.csv")


def test_single_values_stay_single():
    for source in [
        [3, 1],
        (3, 1),
        iter([3, 1]),
        np.array([3, 1]),
        pd.Series([3, 1]),
        pl.Series([3, 1]),
        pa.array([3, 1]),
    ]:
        assert into(list, source) == [3, 1]
    assert into({0}, {3, 1}) == {0, 1, 3}
    assert into(list, []) == []
    assert into(list, [(1,)]) == [(1,)]
    assert into(list, ACCOUNTS, names=NAMES, row_type="dict", where="id > 2", select=["name"]) == [
        {"name": "Charlie"}
    ]


VALUES = {
    "bool": [True, False],
    "int64": [-(2**63), 2**63 - 1, 2**31, -1],
    "decimal(38,0)": [2**64, -(10**37)],
    "decimal(38,3)": [Decimal("1.005"), Decimal("-99999999999999999999.100")],
    "float64": [0.1, -1e308, float("inf")],
    "string": ["", "é\0\U0001f600", "007"],
    "binary": [b"", b"\xff\0"],
    "date": [dt.date.min, dt.date.max, dt.date(1969, 12, 31)],
    "time[us]": [dt.time.min, dt.time.max],
    "timestamp[us]": [dt.datetime.min, dt.datetime.max, dt.datetime(1969, 12, 31, 23, 59, 59, 1)],
    "timestamp[us,UTC]": [
        dt.datetime(2024, month, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")) for month in (1, 7)
    ],
    "duration[us]": [dt.timedelta(-5, 3, 1), dt.timedelta(99999)],
    "list<list<int64>>": [[], [[1, None], None]],
    "struct<a:date,b:list<string>>": [
        {"a": dt.date(2024, 1, 2), "b": ["x"]},
        {"a": None, "b": None},
    ],
    "json": [1, "1", [0.5, {"a": None}], Decimal("0.1234567890123456789012")],
}


@pytest.mark.parametrize("seed", range(3))
def test_values_keep_their_types(seed):
    rng = random.Random(seed)
    count = [30, 3000, 300][seed]
    columns = {
        name: [*values, *rng.choices([*values, None], k=count - len(values))]
        for name, values in VALUES.items()
    }
    assert [each["type"] for each in package.discover(columns)["schema"]] == list(VALUES)
    into("a.parquet", columns)
    rows = list(zip(*columns.values(), strict=True))
    assert into(list, "a.parquet") == into(list, into(pa.Table, columns)) == rows
    plain = [name for name in VALUES if name != "json"]
    assert into(pa.Table, "a.parquet").select(plain).to_pydict() == {
        name: columns[name] for name in plain
    }


def arrow_arrays(rng, count):
    numbers = [rng.choice([None, 0, 1, 100]) for _ in range(count)]
    texts = [rng.choice([None, "", "short", "a text that no view holds"]) for _ in range(count)]
    lists = [rng.choice([None, [], [1, None, 3]]) for _ in range(count)]
    mask = pa.array([rng.random() < 0.2 for _ in range(count)])
    for kind in [
        pa.uint8(),
        pa.int64(),
        pa.float32(),
        pa.decimal128(9, 2),
        pa.date32(),
        pa.time32("s"),
        pa.timestamp("ns", "Asia/Tokyo"),
        pa.duration("ms"),
    ]:
        yield pa.array(numbers, kind)
    for kind in [
        pa.string(),
        pa.large_binary(),
        pa.string_view(),
        pa.dictionary(pa.int8(), pa.string()),
    ]:
        yield pa.array(texts, kind)
    for kind in [pa.list_, pa.large_list, pa.list_view]:
        yield pa.array(lists, kind(pa.int16()))
    yield from [
        pa.nulls(count),
        pa.array([each and each > 1 if each else None for each in numbers], pa.bool_()),
    ]
    yield pa.array([[each, 2] if each else None for each in numbers], pa.list_(pa.int8(), 2))
    yield pa.array([b"ab" if each else None for each in numbers], pa.binary(2))
    yield pa.array([[("k", each)] for each in texts], pa.map_(pa.string(), pa.string()))
    yield need("pyarrow.compute").run_end_encode(pa.array(sorted(texts, key=str), pa.string()))
    yield pa.StructArray.from_arrays(
        [pa.array([0, *numbers])[1:], pa.array(texts).dictionary_encode()], ["a", "b"], mask=mask
    )


@pytest.mark.parametrize("seed", range(4))
def test_slices_of_any_arrow_array(seed):
    rng = random.Random(seed)
    whole = pa.table({str(i): array for i, array in enumerate(arrow_arrays(rng, 3000))})
    parts = [whole.slice(rng.randrange(2000), rng.randrange(1000)) for _ in range(4)]
    table = pa.concat_tables([*parts, pa.table(list(arrow_arrays(rng, 9)), whole.column_names)])
    back = into(pa.Table, table)
    back.validate(full=True)
    assert back.to_pylist() == table.to_pylist()
    assert back.schema.types[:9] == table.schema.types[:9]


def test_a_frame_keeps_integers_exact(folder):
    folder.write("a.csv", f"big,flag,full\n{2**62 + 1},true,1\n,,2\n")
    frame = into(pd.DataFrame, "a.csv")
    assert list(map(str, frame.dtypes)) == ["Int64", "boolean", "int64"]
    assert into(list, frame) == [(2**62 + 1, True, 1), (None, None, 2)]
    mixed = pd.DataFrame(
        {"a": [dt.date(2024, 1, 2), dt.datetime(2024, 1, 2, 3)], "b": [2**70, None]}
    )
    assert into(list, mixed) == [("2024-01-02", 2**70), ("2024-01-02T03:00:00", None)]


@pytest.mark.filterwarnings("ignore:column .b. stays text")
def test_chunks_have_one_schema(folder):
    folder.write("a.csv", "a,b\n" + "1,1\n" * 250_000 + ",x\n")
    parts = into(chunks(pd.DataFrame), "a.csv", chunksize=100_000)
    assert next(iter(parts)).shape == (100_000, 2)
    assert [len(part) for part in parts] == [100_000, 100_000, 50_001]
    assert len({str(part.dtypes) for part in parts}) == 1
    folder.write("a.csv", "a,b\n")
    with pytest.raises(package.DataError, match="changed"):
        list(parts)
    assert [list(part.columns) for part in into(chunks(pd.DataFrame), "a.csv")] == [["a", "b"]]


@pytest.mark.parametrize(
    ("target", "source", "options", "kind", "why"),
    [
        ("accounts.csv", [(1,)], {}, FileExistsError, "exists already"),
        (list, "none.csv", {}, FileNotFoundError, "none.csv"),
        (Iterator, "none.csv", {}, package.NotFoundError, "none.csv"),
        (pa.Table, "accounts.csv", {"typ": "a"}, package.UsageError, "nearest is --type"),
        (
            pd.DataFrame,
            "accounts.csv",
            {"type": {"name": "int8"}},
            package.DoesNotFitError,
            "line 2",
        ),
        ("o.csv", [(1, 2), (1,)], {}, package.DataError, "in memory, row 2: it has 1 value"),
        ("o.csv", [{"a": 1}, 2], {}, package.DataError, "first row is a dict"),
        ("o.csv", [{"a": range(3)}], {}, package.DataError, "column 'a'.*builtins.range"),
        (list, pa.table({"t": pa.array([1], "timestamp[ns]")}), {}, ValueError, "nanoseconds"),
        (
            "o.csv",
            pa.table({"u": pa.array([None], pa.month_day_nano_interval())}),
            {},
            ValueError,
            "intervals",
        ),
        ("o.csv", ["a\ud800"], {}, package.DataError, "surrogate"),
        (
            "o.csv",
            [Account(1, "a", 2), Reordered(2, "b", 3)],
            {},
            package.DataError,
            "row 2: its fields",
        ),
        ("o.csv\0x", [1], {}, ValueError, "NUL"),
        (dict, [1], {}, TypeError, "no type of a target"),
        (pd.DataFrame(), [1], {}, TypeError, "cannot be added to"),
        (list, 3, {}, TypeError, "no source"),
    ],
)
def test_errors(folder, target, source, options, kind, why):
    before = folder.snapshot()
    with pytest.raises(kind, match=why):
        into(target, source, **options)
    assert folder.snapshot() == before


def test_a_late_failure_adds_nothing(folder):
    def rows():
        yield from ((i,) for i in range(100_000))
        raise KeyError("late")

    with pytest.raises(KeyError):
        into("o.csv", rows())
    kept = [0]
    late = pa.table({"t": pa.array([0] * 500_000 + [1], "timestamp[ns]")})
    with pytest.raises(package.DoesNotFitError, match="row 500001"):
        into(kept, late)
    with pytest.raises(package.DoesNotFitError, match="row 500001"):
        list(into(chunks(pa.Table), late, type={"t": "timestamp[s]"}))
    with pytest.raises(ZeroDivisionError):
        into("o.csv", late, progress=lambda rows, fraction: 1 / 0)
    assert (kept, os.listdir()) == ([0], ["accounts.csv"])


def test_notes_are_warnings_at_the_call(folder):
    folder.write("a.csv", "a\n1\nNA\n")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert into(list, "a.csv") == [(1,), (None,)]
    assert [(each.category, each.filename) for each in caught] == [(package.Note, __file__)]


def test_the_other_calls(folder):
    assert package.discover(folder / "accounts.csv")["rows"] == 3
    assert package.route("accounts.csv", "o.parquet")["route"][-1]["to"] == "parquet"
    plan = folder.write("plan.yml", "rules: [HeadRule: {n: 1, named_input: a, named_output: b}]")
    package.run(plan, input={"a": "accounts.csv"}, output={"b": "o.dat.csv"})
    assert into(list, "o.dat.csv", from_="csv") == ACCOUNTS[:1]
    assert folder.into("--version").stdout.decode() == f"into {package.version()}\n"


def test_a_daemon_does_the_work(folder, df, root, rooted):
    there = {"server": rooted.url, "token": rooted.token}
    into("kept.parquet", df, **there)
    into("kept.parquet", [dict(zip(NAMES, ACCOUNTS[0], strict=True))], append=True, **there)
    assert (root / "kept.parquet").exists()
    assert into(list, "kept.parquet", limit=9, select=NAMES, **there) == [*ACCOUNTS, ACCOUNTS[0]]
    assert into(pd.DataFrame, folder / "accounts.csv", **there).equals(df)
    assert list(into(list, "kept.parquet", row_type="dict", **there)[0]) == NAMES
    assert package.discover("kept.parquet", **there)["rows"] == 4
    with pytest.raises(package.TargetExistsError):
        into("kept.parquet", df, **there)
    with pytest.raises(package.DeniedError):
        package.drop("kept.parquet", **there | {"token": "wrong"})


def test_other_threads_run_while_it_waits(folder):
    os.mkfifo("slow.csv")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(into, pa.Table, "slow.csv")
        with open("slow.csv", "w") as pipe:
            assert list(pool.map(lambda _: into(list, "accounts.csv"), range(8))) == [ACCOUNTS] * 8
            pipe.write("a\n1\n")
        assert waiting.result().to_pylist() == [{"a": 1}]


def test_an_iterator_that_is_dropped_ends_its_conversion(folder):
    folder.write("a.csv", "a\n" + "1\n" * 1_000_000)
    before = set(threading.enumerate())
    assert next(into(Iterator, "a.csv")) == (1,)
    for each in set(threading.enumerate()) - before:
        each.join(60)
        assert not each.is_alive()


def test_ctrl_c(folder):
    os.mkfifo("slow.csv")
    code = """if True:
        from into import into
        try:
            into("o.parquet", "slow.csv")
        except KeyboardInterrupt:
            print("stopped")
    """
    with (
        alone(code, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child,
        open("slow.csv", "w"),
    ):
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=60)[0] == "stopped\n"
    assert sorted(os.listdir()) == ["accounts.csv", "slow.csv"]


def test_it_needs_no_other_package():
    code = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["numpy", "pandas", "pyarrow", "polars"]))
        from into import into
        into("o.parquet", [{"a": 1}, {"a": 2}])
        print(into(list, "o.parquet"))
    """
    with alone(code) as child:
        assert child.communicate(timeout=60)[0] == "[(1,), (2,)]\n"


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("next(rows)", ""),
        ("with pool(1): print(sum(1 for _ in rows))", "1000000\n"),
        ("with pool(1): del rows", ""),
        ("os.fork() or sys.exit(); os.wait(); print(sum(1 for _ in rows))", "1000000\n"),
        (
            "if not os.fork():\n try: [*rows]\n except RuntimeError: print(0)\nelse: os.wait()",
            "0\n",
        ),
    ],
)
def test_an_iterator_meets_the_exit_and_forks(folder, code, printed):
    folder.write("a.csv", "a\n" + "1\n" * 1_000_000)
    start = """import collections.abc, into, multiprocessing, os, sys
pool = multiprocessing.get_context("fork").Pool
rows = into.into(collections.abc.Iterator, "a.csv")
"""
    with alone(start + code) as child:
        try:
            assert (child.communicate(timeout=60)[0], child.returncode) == (printed, 0)
        finally:
            child.kill()


def test_what_is_masked_is_null():
    assert into(list, np.ma.array([1, 2], mask=[0, 1])) == [1, None]
    assert into(list, np.ma.array([[1, 2]], mask=[[1, 0]])) == [(None, 2)]
    records = np.ma.array([("a", 2.5)], mask=[(0, 1)], dtype=[("s", "U1"), ("f", "f8")])
    assert into(list, records, row_type="dict") == [{"s": "a", "f": None}]


def objects(*values):
    return pd.Series(values, dtype=object)


def test_a_frame_of_awkward_columns():
    day, hour = dt.date(2020, 1, 1), dt.datetime(2020, 1, 1, 5)
    frame = pd.DataFrame(
        {
            "mixed": objects(1, "a"),
            "gap": np.array([0.5, np.nan], "f4"),
            "month": pd.PeriodIndex(["2020-01", None], freq="M"),
            "sparse": pd.arrays.SparseArray([1, 0]),
            "fine": objects(pd.Timestamp(1), None),
            "times": objects([day, hour], None),
            "zones": objects(hour, hour.replace(tzinfo=dt.UTC)),
            "nested": objects({"a": np.array([1, 2])}, None),
        }
    )
    table = into(pa.Table, frame)
    assert (table["gap"].type, table["fine"][0].value) == (pa.float32(), 1)
    assert into(list, table.drop_columns("fine")) == [
        (
            1,
            0.5,
            "2020-01",
            1,
            ["2020-01-01", "2020-01-01T05:00:00"],
            "2020-01-01T05:00:00",
            {"a": [1, 2]},
        ),
        ("a", None, None, 0, None, "2020-01-01T05:00:00Z", None),
    ]
    assert into(list, frame["mixed"]) == [1, "a"]
    with pytest.raises(package.DataError, match="column 'column_1'"):
        into(list, objects(dt.time(5, tzinfo=dt.UTC)))


@pytest.mark.filterwarnings("ignore:.*repeated name")
def test_awkward_names_of_a_frame(df):
    def names(frame):
        return into(pa.Table, frame).column_names

    assert names(df.groupby("name").agg({"id": ["sum", "max"]})) == ["name", "id_sum", "id_max"]
    assert names(df[["id", "id"]]) == ["id", "id_2"]
    assert names(df.set_index("id", drop=False)) == ["id", "id_2", "name", "balance"]
    assert (
        into(list, (row for _, row in df.iterrows()), select=df.columns, limit=np.int64(9))
        == ACCOUNTS
    )


def test_json_and_uuids_come_into_a_frame():
    rows = [{"v": 1, "l": [1, "a"], "n": 1}, {"v": {"a": "b"}, "l": None, "n": None}]
    for frame in [
        into(pd.DataFrame, rows),
        pd.concat(into(chunks(pd.DataFrame), rows, chunksize=1)),
    ]:
        assert (frame.to_dict("records"), list(frame.index)) == (rows, [0, 1])
    ids = pd.DataFrame({"id": [uuid.UUID(int=5)]})
    assert into(pd.DataFrame, ids).equals(ids)


def test_values_that_stand_for_plain_ones(folder):
    colour = enum.Enum("Colour", {"RED": "red"})
    row = (colour.RED, uuid.UUID(int=0), folder.path, np.str_("a"), collections.OrderedDict(a=1))
    assert into(list, [row]) == [("red", str(row[1]), str(folder.path), "a", {"a": 1})]
    assert into(list, {1.5: np.array(["a"]), 2: pa.array([1])}, row_type="dict") == [
        {"1.5": "a", "2": 1}
    ]
    assert (
        into(list, pa.array([{"x": 1, "y": 2}]))
        == into(list, pl.Series([{"x": 1, "y": 2}]))
        == [(1, 2)]
    )
    with pytest.raises(package.UsageError, match="dry run"):
        into(list, [1], dry_run=True)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz", "a.xlsx", "a.parquet", "a.db::t"])
def test_tuples_take_the_names_of_what_they_are_appended_to(df, name):
    into(name, df)
    into(name, ACCOUNTS, append=True)
    assert into(list, name) == ACCOUNTS * 2
    into("new" + name, ACCOUNTS, append=True)
    assert into(list, "new" + name) == ACCOUNTS
