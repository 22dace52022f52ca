"""HDF5 against h5py and PyTables."""

import datetime
import json
import os
import random

import pytest
from harness import corpus, need

h5py = need("h5py")
np = need("numpy")
pa = need("pyarrow")
tables = need("tables")

LAYOUTS = [["t.h5::/t"], ["t.h5::/t", "--layout", "columns"], ["hdfstore://t.h5::/t"]]


def read(folder, source, *words):
    done = folder.into(source, "-", "--to", "arrow", *words)
    return pa.ipc.open_file(done.stdout).read_all()


def put(folder, **datasets):
    with h5py.File(folder / "a.h5", "w") as file:
        for name, data in datasets.items():
            file.create_dataset(name, **(data if isinstance(data, dict) else {"data": data}))
    return "a.h5"


def plain(value):
    """What h5py or PyTables read, as Arrow's Python values."""
    if isinstance(value, np.ndarray):
        return [plain(each) for each in value]
    if isinstance(value, np.void):
        return {name: plain(value[name]) for name in value.dtype.names}
    if isinstance(value, bytes):
        return value.decode()
    return float(value) if isinstance(value, np.floating) else value.item()


def expect(found, data):
    if data.dtype.names:
        assert found.to_pylist() == plain(data)
    else:
        rows = [list(row.values()) for row in found.to_pylist()]
        assert rows == plain(data if data.ndim > 1 else data[:, None])


@pytest.mark.parametrize("path", corpus("hdf5/pytables/*.h5") + corpus("hdf5/pandas/pyt*.h5"))
def test_public_files_read_as_in_pytables(folder, path):
    with tables.open_file(path) as file, h5py.File(path) as other:
        leaves = list(file.walk_nodes("/", "Leaf"))
        assert leaves
        for leaf in leaves:
            found = read(folder, f"{path}::{leaf._v_pathname}")
            if path.name == "times-nested-be.h5":
                seconds = [
                    np.array(c.cast("int64")) / (1 if c.type.unit == "s" else 1e6)
                    for c in found.flatten().columns
                ]
                data = leaf.read()
                wanted = [data["nested"]["t64"], data["t32"]] if data.dtype.names else [data]
                assert np.allclose(seconds, wanted, rtol=0, atol=1e-6)
            elif not leaf.shape[0]:
                assert not found.num_rows
            elif path.name.startswith(("blosc", "out_of")):
                expect(found, leaf.read())
            else:
                expect(found, other[leaf._v_pathname.replace("quadprecision", "float64")][()])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"chunks": (700, 7)},
        {"chunks": (999, 3), "compression": "gzip", "shuffle": True},
        {"chunks": (4000, 2), "compression": "lzf"},
        {"chunks": (50, 9), "maxshape": (None, 20)},
        {"compression": "lzf", "fletcher32": True},
        {"compression": "szip"},
    ],
    ids=str,
)
def test_arrays_in_each_storage(folder, settings):
    data = np.random.default_rng(1).integers(0, 999, (20_000, 7)).astype(">i4")
    found = read(folder, put(folder, m={"data": data, **settings}))
    assert found.column_names[:2] == ["column_1", "column_2"]
    assert np.array_equal(np.array(found.columns).T, data)


@pytest.mark.parametrize("codec", ["zlib", "blosc", "blosc:lz4", "blosc:zstd"])
@pytest.mark.parametrize("checksum", [False, True])
def test_pytables_tables_are_read_and_appended_to(folder, codec, checksum):
    data = np.array([(i, i / 4, i % 2, b"%03d" % (i % 999)) for i in range(9000)], "i4,f4,?,S3")
    with tables.open_file(folder / "a.h5", "w") as file:
        filters = tables.Filters(3, codec, fletcher32=checksum)
        file.create_table("/", "t", data, "Title", filters).cols.f0.create_index()
    assert read(folder, "a.h5").column("f3").to_pylist() == plain(data["f3"])
    assert "indexes" in folder.into("a.h5", "a.h5", "--append").stderr
    folder.into(folder.write("b.csv", "f3,f0,f1,f2\nlonger,-1,0.5,true\n"), "a.h5", "--append")
    with tables.open_file(folder / "a.h5") as file:
        table = file.root.t
        assert (table.title, table.filters.fletcher32) == ("Title", checksum)
        assert table.filters.complib.startswith(codec)
        assert table[:].tolist() == data.tolist() * 2 + [(-1, 0.5, True, b"longer")]
        assert len(table.read_where("f0 == 7")) == 2


def test_types_are_read_and_appended_to(folder):
    kinds = {
        "half": ("f2", 1.5),
        "big": (">u2", 513),
        "flag": ("?", True),
        "colour": (h5py.enum_dtype({"red": -3, "green": 70}, "i2"), 70),
        "text": (h5py.string_dtype(), "żubr"),
        "ragged": (h5py.vlen_dtype("i4"), np.array([1, 2, 3], "i4")),
        "grid": (("i1", (2, 2)), [[1, 2], [3, 4]]),
        "inner": ([("x", "f8"), ("s", "S4")], (0.25, b"ab")),
        "when": (h5py.opaque_dtype("M8[ms]"), np.datetime64("2020-01-02T03:04:05.678")),
        "bytes": ("V2", b"\0\1"),
    }
    data = np.array([tuple(v for _, v in kinds.values())], [(k, t) for k, (t, _) in kinds.items()])
    row = {
        "half": 1.5,
        "big": 513,
        "flag": True,
        "colour": "green",
        "text": "żubr",
        "ragged": [1, 2, 3],
        "grid": [[1, 2], [3, 4]],
        "inner": {"x": 0.25, "s": "ab"},
        "when": "2020-01-02T03:04:05.678",
        "bytes": "AAE=",
    }
    assert folder.rows(put(folder, t=data)) == [row]
    folder.into("a.h5", "a.h5", "--append")
    folder.into(folder.write("b.jsonl", '{"big":1}'), "a.h5", "--append")
    assert folder.rows("a.h5") == [row, row, dict.fromkeys(row) | {"big": 1}]
    with h5py.File(folder / "a.h5") as file:
        assert file["t"][1]["colour"] == 70 and file["t"][1]["ragged"].tolist() == [1, 2, 3]
    folder.refuses("'blue' is none", folder.write("c.csv", "colour\nblue\n"), "a.h5", "--append")
    folder.refuses("grid.*size 2", folder.write("d.jsonl", '{"grid":[]}'), "a.h5", "--append")


def test_shapes_and_unwritten_chunks(folder):
    sparse = {"shape": (5,), "dtype": "i2", "chunks": (2,), "fillvalue": 9}
    put(folder, one=7, cube=np.arange(4).reshape(1, 2, 2), sparse=sparse, none=np.zeros((0, 2)))
    assert folder.rows("a.h5::one") == [{"one": 7}]
    assert folder.rows("a.h5::cube") == [{"column_1": [0, 1], "column_2": [2, 3]}]
    assert folder.rows("a.h5::sparse") == [{"sparse": 9}] * 5
    assert folder.types("a.h5::none") == {"column_1": "float64", "column_2": "float64"}


def test_items_are_found_or_listed(folder):
    put(folder, **{"g/x": [1, 2], "g/y": [b"a", b"b"]})
    assert (
        folder.rows("a.h5") == folder.rows("a.h5::/g/") == [{"x": 1, "y": "a"}, {"x": 2, "y": "b"}]
    )
    folder.into(folder.write("b.csv", "y\nlonger\n"), "a.h5::g", "--append")
    assert folder.rows("a.h5")[2] == {"x": None, "y": "longer"}
    put(folder, x=[1, 2], y=[3])
    folder.refuses("not one table; it has /x, /y", "a.h5", "b.jsonl", status=2)
    folder.refuses("no such item; it has /x, /y", "a.h5::/z/z", "b.jsonl")
    folder.refuses("not an HDF5 file", folder.write("b.h5", "a,b\n"), "b.jsonl")


def test_what_cannot_be_read_exactly_says_so(folder):
    put(folder, s=["é".encode("latin1")], f=np.array([1], np.longdouble) / 3)
    folder.refuses("row 1.*--from-encoding", "a.h5::s", "b.csv")
    assert folder.rows("a.h5::s", "--from-encoding", "latin1") == [{"s": "é"}]
    assert folder.rows("a.h5::s", "--type", "s=binary") == [{"s": "6Q=="}]
    folder.refuses("extended precision", "a.h5::f", "b.csv")
    assert read(folder, "a.h5::f", "--type", "f=float64")["f"].to_pylist() == [1 / 3]
    with tables.open_file(folder / "b.h5", "w") as file:
        file.create_carray("/", "c", obj=np.arange(9), filters=tables.Filters(1, "bzip2"))
    folder.refuses("filter 'bzip2'", "b.h5", "b.csv")
    put(folder, r={"shape": (1,), "dtype": h5py.ref_dtype})
    folder.refuses("references", "a.h5", "b.csv")


def test_no_other_file_is_opened(folder):
    """Opening the named pipe would block."""
    other = str(folder / "other")
    layout = h5py.VirtualLayout((2,), "i4")
    layout[:] = h5py.VirtualSource(other, "x", (2,))
    with h5py.File(folder / "a.h5", "w") as file:
        file["link"] = h5py.ExternalLink(other, "/")
        file["soft"] = h5py.SoftLink("/link/x")
        file.create_dataset("stored", (2,), "i4", external=[(other, 0, 8)])
        file.create_virtual_dataset("virtual", layout)
    os.mkfifo(other)
    folder.write("b.csv", "x\n1\n")
    causes = {
        "link/x": "external link",
        "soft": "external link",
        "stored": "external storage",
        "virtual": "virtual dataset",
    }
    for item, cause in causes.items():
        folder.refuses(cause, f"a.h5::{item}", "c.csv")
        folder.refuses(cause, "b.csv", f"a.h5::{item}", "--append")


def every_type():
    day = datetime.datetime(1969, 7, 20, 20, 17, 40)
    columns = {
        "a/b": pa.array([1, -2], "int8"),
        "index": pa.array([2**64 - 1, 0], "uint64"),
        "small": [5, 6],
        "f": pa.array([float("inf"), 0.5], "float32"),
        "d": [float("nan"), -0.0],
        "flag": [True, False],
        "small.null": ["nan", ""],
        "żółć\n\\": ["a\0b", "東京"],
        "bytes": [b"\0\xff\0", b""],
        "decimal": pa.array([1, -2], pa.decimal128(9, 2)),
        "date": [day.date()] * 2,
        "time": [day.time()] * 2,
        "local": pa.array([day] * 2, pa.timestamp("ms")),
        "zoned": pa.array([day] * 2, pa.timestamp("s", "Asia/Tokyo")),
        "span": pa.array([1, -1], pa.duration("ns")),
        "list": [[1, None], []],
        "struct": [{"x": "é"}, {"x": None}],
        "nothing": [None, None],
    }
    return pa.table(columns).take([0, 1, None])


@pytest.mark.parametrize("target", LAYOUTS, ids=" ".join)
def test_every_type_and_its_null_comes_back(folder, target):
    table = every_type()
    for name, rows in {"whole.arrow": table[:2], "gaps.arrow": table}.items():
        with pa.ipc.new_file(folder / name, table.schema) as file:
            file.write_table(rows)
    folder.into("gaps.arrow", *target)
    assert folder.types("t.h5") == folder.types("gaps.arrow")
    assert str(read(folder, "t.h5").to_pylist()) == str(table.to_pylist())
    folder.into("whole.arrow", *target, "--replace")
    folder.into("gaps.arrow", *target, "--append")
    assert str(read(folder, "t.h5").to_pylist()) == str(table[:2].to_pylist() + table.to_pylist())


@pytest.mark.parametrize("codec", ["none", "gzip", "blosc", "blosc:zstd"])
def test_pytables_reads_what_is_written_with_a_late_null(folder, codec):
    rows = "".join(f"{i},{i / 2}\n" for i in range(60_000))
    folder.into(folder.write("a.csv", f"n,x\n{rows},NA\n"), "a.h5::/g/t", "--compression", codec)
    with tables.open_file(folder / "a.h5") as file:
        data = file.root.g.t.read()
        assert str(file.root.g.t.filters.complib).startswith(
            {"none": "None", "gzip": "zlib"}.get(codec, codec)
        )
    assert np.array_equal(data["x"], [*np.arange(60_000) / 2, np.nan], equal_nan=True)
    assert np.array_equal(data["n"][:-1], np.arange(60_000))
    assert np.flatnonzero(data["n.null"]).tolist() == [60_000]


def test_h5py_reads_each_layout(folder):
    folder.write("a.csv", "y,x\n1,0.5\n,1.5\n")
    folder.into("a.csv", "a.h5::columns", "--layout", "columns", "--compression", "gzip")
    folder.into("a.csv", "a.h5::array", "--layout", "array")
    folder.into("a.csv", "a.h5::array", "--append")
    folder.into("a.h5::columns/x", "a.h5::one", "--layout", "array")
    with h5py.File(folder / "a.h5") as file:
        assert list(file["columns"]) == ["y", "x", "y.null"]
        assert file["columns/x"][:].tolist() == file["one"][:].tolist() == [0.5, 1.5]
        assert np.array_equal(file["array"], [[1, 0.5], [np.nan, 1.5]] * 2, equal_nan=True)
    assert folder.rows("a.h5::array") == folder.rows("a.csv") * 2
    folder.refuses(
        "cannot hold both", folder.write("b.csv", "a,b\n1,x\n"), "b.h5", "--layout", "array"
    )


def test_text_of_any_length(folder):
    texts = ["é"] * 3000 + ["long " * 1_000_000] * 3
    for ending in ("", "\0"):
        rows = [{"s": text + ending} for text in texts]
        folder.into(folder.write("a.json", json.dumps(rows)), "a.h5", "--replace")
        assert (folder / "a.h5").stat().st_size < 16_000_000
        assert folder.rows("a.h5") == rows
        with h5py.File(folder / "a.h5") as file:
            assert bytes(file["data"][-1]["s"]).decode() == rows[-1]["s"]


def test_other_items_stay(folder):
    put(folder, keep=[1, 2])
    folder.write("a.csv", "n\n3\n")
    folder.refuses("exists", "a.csv", "a.h5")
    folder.into("a.csv", "a.h5::/new")
    folder.refuses("exists", "a.csv", "a.h5::/new")
    folder.refuses("not a group", "a.csv", "a.h5::/keep/new", status=2)
    folder.refuses("line 3", folder.write("bad.csv", 'n\n1\n"'), "a.h5::/new", "--replace")
    folder.into("a.csv", "hdfstore://a.h5::/new", "--replace")
    folder.into("drop", "a.h5::/new")
    with h5py.File(folder / "a.h5") as file:
        assert {name: each[:].tolist() for name, each in file.items()} == {"keep": [1, 2]}


def test_pipes_and_compressed_files(folder):
    made = folder.into("-", "-", "--from", "csv", "--to", "hdf5", stdin="n\n1\n").stdout
    assert folder.rows("-", "--from", "hdf5", stdin=made) == [{"n": 1}]
    for item in "ab":
        folder.into(folder.write("a.h5", made), f"b.h5.gz::{item}")
    assert folder.rows("b.h5.gz::a") == folder.rows("b.h5.gz::b") == [{"n": 1}]


def test_damage_is_reported(folder):
    data = np.random.default_rng(1).integers(0, 99, 5000)
    put(folder, x={"data": data, "chunks": (5000,), "compression": "gzip"})
    with h5py.File(folder / "a.h5") as file:
        chunk = file["x"].id.get_chunk_info(0)
    whole = (folder / "a.h5").read_bytes()
    for size in random.Random(1).sample(range(len(whole)), 6):
        folder.refuses("cut short|not an HDF5|damaged", folder.write("b.h5", whole[:size]), "b.csv")
    at = chunk.byte_offset + chunk.size // 2
    folder.refuses(
        "chunk is damaged", folder.write("b.h5", whole[:at] + bytes(9) + whole[at + 9 :]), "b.csv"
    )


def damaged(folder, mark, offset, patch):
    """a.h5 with other bytes, so far after the last place that has the mark."""
    whole = (folder / "a.h5").read_bytes()
    at = whole.rindex(mark) + offset
    return folder.write("b.h5", whole[:at] + patch + whole[at + len(patch) :])


@pytest.mark.parametrize(
    "offset, patch",
    [
        (8, b"\xff" * 5),
        (16, b"\0"),
        (16, b"\x09"),
        (24, b"\x07"),
        (24, b"\xff" * 4),
        (40, bytes(16)),
    ],
)
def test_a_damaged_heap_is_refused(folder, offset, patch):
    put(folder, x=np.array(["one", "three"], dtype=h5py.string_dtype()))
    folder.refuses("heap .* is damaged", damaged(folder, b"GCOL", offset, patch), "b.csv")


def test_a_file_that_crashes_the_library_is_refused(folder):
    whole = bytearray((folder / put(folder, x=np.arange(3))).read_bytes())
    # The tree of the root's names gets a second level, and becomes its own child.
    at = whole.index(b"TREE")
    whole[at + 5], whole[at + 32 : at + 40] = 1, at.to_bytes(8, "little")
    item = folder.write("b.h5", bytes(whole)) + "::/x"
    rows = folder.write("a.csv", "x\n1\n")
    for words in [
        (item, "b.csv"),
        (rows, item, "--append"),
        (rows, item, "--replace"),
        ("drop", item),
    ]:
        folder.refuses("damaged: libhdf5 crashes", *words)


def test_attributes_that_cannot_be_read_are_told_of(folder):
    with h5py.File(folder / put(folder, x=np.arange(3)), "r+") as file:
        file["x"].attrs["unit"] = 1
    assert "attributes" in folder.into(damaged(folder, b"unit\0", -8, b"\x77"), "b.csv").stderr


@pytest.mark.parametrize("address_bytes", [4, 8])
def test_values_of_varying_length_are_found_in_their_heaps(folder, address_bytes):
    text, numbers = h5py.string_dtype(), h5py.vlen_dtype(">i2")
    data = np.zeros(900, [("a", text), ("n", "i1"), ("b", numbers), ("c", text, (2,))])
    for i in range(len(data)):
        data[i] = (
            "é" * (i if i != 5 else 200_000),
            i % 9,
            np.arange(i % 4, dtype=">i2"),
            ["", str(i)],
        )
    settings = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    settings.set_userblock(512)
    settings.set_sizes(address_bytes, address_bytes)
    with h5py.File(h5py.h5f.create(bytes(folder / "a.h5"), fcpl=settings)) as file:
        file["x"] = data
    assert folder.rows("a.h5::/x") == [
        {"a": a, "n": n, "b": list(b), "c": list(c)} for a, n, b, c in data
    ]


def test_too_many_fields_name_the_way_out(folder):
    names = [f"a rather long name, number {i}" for i in range(1400)]
    folder.write("a.json", json.dumps([dict.fromkeys(names, 1)]))
    folder.refuses("--layout columns", "a.json", "a.h5")
    for target in LAYOUTS[1:]:
        folder.into("a.json", *target, "--replace")
        assert folder.rows("t.h5") == folder.rows("a.json")
