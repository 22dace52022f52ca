"""pandas' layouts of HDF5 against pandas, and the reader of pickles that they need."""

import collections
import datetime
import os
import pickle
import random
from decimal import Decimal

import pytest
from harness import corpus, need

h5py = need("h5py")
np = need("numpy")
pd = need("pandas")
pa = need("pyarrow")
need("tables")

pytestmark = pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
FORMS = pytest.mark.parametrize("form", ["table", "fixed"])
DAYS = pd.to_datetime(["2020-01-01 01:02:03", "1960-07-01 00:00:00", "2021-03-04 00:00:00"])


def read(folder, source, *words):
    return pa.ipc.open_file(folder.into(source, "-", "--to", "arrow", *words).stdout).read_all()


def expect(folder, source, frame):
    wanted = pa.Table.from_pandas(frame, preserve_index=False)
    found = read(folder, source)
    assert found.column_names == wanted.column_names
    assert found.to_pylist() == wanted.to_pylist()
    return found


def sample():
    gaps = DAYS.insert(1, pd.NaT)[:3]
    return pd.DataFrame(
        {
            "n": [1, 2, 2**60],
            "żółć": ["x", None, "東京"],
            "f": [0.5, np.nan, np.inf],
            "m": np.array([4, 5, 6], "u1"),
            "flag": [True, False, True],
            "k": [7, 8, 9],
            "local": gaps.as_unit("ms"),
            "cet": gaps.tz_localize("CET"),
            "utc": gaps.tz_localize("UTC"),
            "span": gaps - DAYS[0],
            "e": ["", "a", "b"],
        }
    )


@FORMS
def test_frames_are_read(folder, form):
    frame = sample()
    frame["offset"] = DAYS.tz_localize("+05:30")
    if form == "table":
        frame["kind"] = pd.Categorical(["u", None, "v"])
        frame["size"] = pd.Categorical([10, 20, 10])
    frame.to_hdf(
        folder / "a.h5", key="g/t", format=form, data_columns=["k", "cet", "kind"], complevel=1
    )
    types = expect(folder, "a.h5", frame).schema
    assert [types.field(name).type.tz for name in ("cet", "utc", "offset")] == [
        "CET",
        "UTC",
        "+05:30",
    ]
    expect(folder, "hdfstore://a.h5::/g/t", frame)


INDEXES = {
    "gaps": pd.Index([0, 1, 5]),
    "named": pd.RangeIndex(3, name="id"),
    "text": pd.Index(["a", "é", "c"]),
    "float": pd.Index([0.5, 1, 2]),
    "zoned": DAYS.tz_localize("Asia/Tokyo").rename("at"),
    "regular": pd.date_range("2020", periods=3),
    "dates": pd.Index(DAYS.date),
    "levels": pd.MultiIndex.from_arrays([[2, 1, 2], DAYS], names=["p", None]),
}


@FORMS
@pytest.mark.parametrize("name", INDEXES)
def test_an_index_becomes_columns(folder, form, name):
    frame = pd.DataFrame({"v": [1, 2, 3]}, INDEXES[name])
    frame.to_hdf(folder / "a.h5", key="frame", format=form)
    frame["v"].to_hdf(folder / "a.h5", key="series", format=form)
    expect(folder, "a.h5::frame", frame.reset_index())
    expect(folder, "a.h5::series", frame.reset_index())


@pytest.mark.parametrize("frequency", ["Y-MAR", "Q", "Q-JAN", "M", "W", "W-WED", "D", "h"])
def test_periods_are_their_starts(folder, frequency):
    index = pd.period_range("1969-12-30", periods=4, freq=frequency)
    for form in ("table", "fixed"):
        pd.Series(1, index).to_hdf(folder / "a.h5", key=form, format=form)
        found = read(folder, f"a.h5::{form}")["index"].to_pylist()
        assert list(pd.to_datetime(found)) == list(index.start_time)


@FORMS
def test_labels_encodings_and_the_index_option(folder, form):
    frame = pd.DataFrame(
        [[1, "é", 2]], columns=pd.MultiIndex.from_tuples([("a", "x"), ("a", "y"), ("b", "x")])
    )
    frame.to_hdf(folder / "a.h5", key="levels", format=form, encoding="latin-1")
    assert folder.rows("a.h5") == [{"a.x": 1, "a.y": "é", "b.x": 2}]
    pd.DataFrame([[1, 2]]).to_hdf(folder / "b.h5", key="t", format=form)
    assert folder.rows("b.h5", "--keep-index") == [{"index": 0, "0": 1, "1": 2}]
    pd.DataFrame({"v": [1]}, ["a"]).to_hdf(folder / "c.h5", key="t", format=form)
    assert folder.rows("c.h5", "--no-keep-index") == [{"v": 1}]


def test_an_empty_fixed_frame_keeps_its_columns(folder):
    sample()[:0].to_hdf(folder / "a.h5", key="t")
    found = expect(folder, "a.h5", sample()[:0])
    assert found["n"].type == pa.int64()
    folder.refuses("fixed format", "a.h5", "a.h5", "--append")


@pytest.mark.parametrize("path", corpus("hdf5/pandas/*[t0-9].h5"))
def test_public_files(folder, path):
    if path.name.startswith("period"):
        days = ["2015-01-01", "2015-01-02", "2015-01-05"]
        assert folder.rows(path) == [{"index": day, "0": i + 1} for i, day in enumerate(days)]
    else:
        row = {
            "A": pd.Timestamp("2013-01-02", tz="US/Eastern"),
            "B": pd.Timestamp("2013-06-03", tz="CET"),
        }
        assert read(folder, path).to_pylist() == [row] * 5


@pytest.mark.parametrize("codec", ["none", "gzip", "blosc"])
def test_pandas_reads_and_appends_to_what_is_written(folder, codec):
    frame = sample()
    frame.to_parquet(folder / "a.parquet")
    folder.into("a.parquet", "hdfstore://a.h5::t", "--compression", codec)
    found = pd.read_hdf(folder / "a.h5")
    times = {n: t for n, t in found.dtypes.items() if t.kind in "mM"}
    assert all("[ns" in str(each) for each in times.values())
    pd.testing.assert_frame_equal(found, frame.astype(times))
    found.set_axis([3, 4, 5]).to_hdf(folder / "a.h5", key="t", append=True)

    expect(folder, "a.h5", pd.concat([frame, frame]))


@pytest.mark.parametrize("far", ["9999-12-31", "1500-01-02 03:04:05.678"])
def test_a_time_past_the_range_of_nanoseconds_keeps_its_unit(folder, far):
    near = "2020" + far[4:]
    folder.write("near.csv", f"t,u\n{near},{near}\n")
    folder.write("far.csv", f"t,u\n{far},{near}\n")
    assert "version 3" not in folder.into("near.csv", "hdfstore://a.h5::t").stderr
    assert "version 3" in folder.into("far.csv", "a.h5", "--append").stderr
    assert "column 't'" in folder.into("*.csv", "hdfstore://b.h5::t").stderr
    for name in ["a.h5", "b.h5"]:
        assert set(pd.read_hdf(folder / name)["t"]) == {pd.Timestamp(near), pd.Timestamp(far)}
        assert set(pd.read_hdf(folder / name)["u"]) == {pd.Timestamp(near)}
        assert folder.types(name) == folder.types("far.csv")


def test_pandas_sees_nulls_and_dates(folder):
    folder.write("a.csv", "n,big,s,day\n1,9007199254740993,nan,2020-01-02\nNA,,,\n")
    assert "float64" in folder.into("a.csv", "hdfstore://a.h5::t").stderr
    found = pd.read_hdf(folder / "a.h5")
    assert found.iloc[0].tolist() == [1, "9007199254740993", "nan", pd.Timestamp("2020-01-02")]
    assert found.iloc[1].isna().all()
    folder.refuses("ends in a NUL", folder.write("b.jsonl", '{"s":"a\\u0000"}'), "hdfstore://b.h5")


@pytest.mark.parametrize("index", [[0, 1], [7, 3]])
def test_appending_widens_the_table_of_pandas(folder, index):
    frame = pd.DataFrame(
        {"s": ["a", None], "n": [1, 2], "m": [3, 4], "c": pd.Categorical(["u", "v"])}, index
    )
    frame.to_hdf(
        folder / "a.h5", key="t", format="table", data_columns=["s"], complib="blosc", complevel=2
    )
    folder.into(folder.write("b.csv", "s,n,m,c\nb,5,6,v\n"), "a.h5", "--append")
    folder.into(
        folder.write("c.csv", "s,n,m,c\nnan,,7,\nżubr europejski,8,9,u\n"), "a.h5", "--append"
    )
    wanted = {
        "s": ["a", None, "b", "nan", "żubr europejski"],
        "n": [1, 2, 5, None, 8],
        "m": [3.0, 4, 6, 7, 9],
        "c": pd.Categorical(["u", "v", "v", None, "u"]),
    }
    pd.testing.assert_frame_equal(
        pd.read_hdf(folder / "a.h5", "t"), pd.DataFrame(wanted, [*index, 2, 3, 4])
    )
    assert len(pd.read_hdf(folder / "a.h5", "t", where="s == 'b'")) == 1
    assert folder.types("a.h5")["m"] == "int64"
    folder.refuses(
        "'w' is none of the column's categories",
        folder.write("d.csv", "c\nw\n"),
        "a.h5",
        "--append",
    )


def with_pickle(folder, data, width=1):
    """A fixed frame of two rows, whose one block is these bytes."""
    if not (folder / "a.h5").exists():
        pd.DataFrame([[[0]] * width] * 2).to_hdf(folder / "a.h5", key="t")
    with h5py.File(folder / "a.h5", "r+") as file:
        file["t/block0_values"][0] = np.frombuffer(data, "u1")
    return "a.h5"


def pickled(values, protocol=2):
    array = np.empty((2, len(values)), object, order="F")
    for at, (first, second) in enumerate(values):
        array[0, at], array[1, at] = first, second
    return pickle.dumps(array, protocol)


NOON = datetime.datetime(2020, 1, 2, 12, 0, 0, 5)
OBJECTS = [
    (("a\\\n\0é東😀", np.nan), ("a\\\n\0é東😀", None)),
    ((b"\0\xff", b""), ("AP8=", "")),
    ((True, pd.NA), (True, None)),
    ((-(2**63), np.int16(-300)), (-(2**63), -300)),
    ((10**30, Decimal("-1.25")), (10**30, Decimal("-1.25"))),
    ((np.float32(0.5), 70000), (0.5, 70000)),
    ((NOON.date(), pd.NaT), ("2020-01-02", None)),
    ((NOON.time(), None), ("12:00:00.000005", None)),
    ((NOON, pd.Timestamp(1)), ("2020-01-02T12:00:00.000005", "1970-01-01T00:00:00.000000001")),
    (
        (datetime.datetime.fromisoformat("2020-01-02T12:00+02:00"), None),
        ("2020-01-02T10:00:00Z", None),
    ),
    ((datetime.timedelta(seconds=1), np.timedelta64(2, "s")), ("PT1S", "PT2S")),
    (([1, (None, {2})], collections.OrderedDict({1: "x"})), ([1, [None, [2]]], {"1": "x"})),
    ((1, "one"), (1, "one")),
]


@pytest.mark.parametrize("protocol", range(6))
def test_pickled_values_in_each_protocol(folder, protocol):
    with_pickle(folder, pickled([given for given, _ in OBJECTS], protocol), len(OBJECTS))
    found = zip(*(row.values() for row in folder.rows("a.h5")), strict=True)
    assert list(found) == [wanted for _, wanted in OBJECTS]


def test_pickles_run_no_code_and_are_bounded(folder):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(folder / "made"),)

    cycle, doubled = [], ["x" * 999]
    cycle.append(cycle)
    for _ in range(60):
        doubled = [doubled, doubled]
    for value, cause in [
        (Call(), "posix.mkdir' is not read"),
        (cycle, "nested"),
        (doubled, "expands"),
    ]:
        folder.refuses(cause, with_pickle(folder, pickled([(value, None)])), "b.csv")
    for data in (b"Nr\xff\xff\xff\x7f.", b"\x8e" + b"\xff" * 8, b"0.", b"h\5.", b"Pa\n.", b"]e."):
        folder.refuses("pickle cannot be read", with_pickle(folder, data), "b.csv")


def test_damaged_pickles_never_crash(folder):
    rng = random.Random(1)
    outcomes = set()
    for protocol in [0, 2, 5] * 10:
        data = bytearray(pickled([given for given, _ in OBJECTS], protocol))
        data[rng.randrange(len(data))] = rng.randrange(256)
        outcomes.add(
            folder.call(with_pickle(folder, data, len(OBJECTS)), "-", "--to", "csv").returncode
        )
    assert 1 in outcomes
