"""NumPy reads what into writes, and the reverse. Arrow files carry the exact types."""

import datetime
import io
import random
from decimal import Decimal

import pytest
from harness import need

np = need("numpy")
pa = need("pyarrow")

NUMBERS = [
    order + code
    for order in "<>"
    for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
]


def read(folder, array, *words):
    np.save(folder / "a.npy", array)
    done = folder.into("a.npy", "-", "--to", "arrows", *words)
    return pa.ipc.open_stream(done.stdout).read_all()


def test_every_number_in_both_orders_is_read_and_appended(folder):
    kind = np.dtype([(code, code) for code in NUMBERS], align=True)
    array = np.frombuffer(random.Random(1).randbytes(kind.itemsize * 9000), kind)
    table = read(folder, array)
    folder.into("a.npy", "a.npy", "--append")
    both = np.load(folder / "a.npy")
    for code in NUMBERS:
        np.testing.assert_array_equal(table[code].to_numpy(), array[code])
        np.testing.assert_array_equal(both[code], np.tile(array[code], 2))
        assert both.dtype.fields[code] == kind.fields[code]


@pytest.mark.parametrize(
    "unit", ["Y", "M", "W", "D", "3D", "h", "m", "s", "ms", "10ms", "us", "ns"]
)
def test_times_in_every_unit(folder, unit):
    array = np.array([-201, 0, 77, "NaT"], f">M8[{unit}]")
    found = read(folder, array)["column_1"].to_numpy()
    np.testing.assert_array_equal(found.astype("M8[ns]"), array.astype("M8[ns]"))


def test_text_nesting_and_odd_names(folder):
    kind = [
        ("é'\\\n東", ">U3"),
        ("s", "S9"),
        ("n", [("b", "?"), ("v", "V2")]),
        ("m", "i2", (2, 1)),
        ("c", "c8"),
    ]
    array = np.array([("a\0😀", "é".encode(), (True, b"\0\0"), [[1], [2]], 1 + 2j)], kind)
    row = {
        "é'\\\n東": "a\0😀",
        "s": "é",
        "n": {"b": True, "v": b"\0\0"},
        "m": [[1], [2]],
        "c": {"real": 1, "imag": 2},
    }
    assert read(folder, array).to_pylist() == [row]
    folder.into("a.npy", "b.npy")
    assert read(folder, np.load(folder / "b.npy")).to_pylist() == [row]
    np.save(folder / "a.npy", array)
    folder.into("b.npy", "a.npy", "--append")
    np.testing.assert_array_equal(np.load(folder / "a.npy"), np.tile(array, 2))


def test_bytes_that_are_not_utf8(folder):
    array = np.array([b"a", b"caf\xe9"])
    assert read(folder, array, "--encoding", "latin1")[0].to_pylist() == ["a", "café"]
    assert read(folder, array, "--type", "column_1=binary")[0].to_pylist() == array.tolist()
    folder.refuses("row 2.*column_1.*not valid UTF-8.*--from-encoding", "a.npy", "b.csv")


@pytest.mark.parametrize("shape", [(), (0,), (5,), (0, 2), (40000, 3), (2, 3, 4)])
def test_plain_arrays(folder, shape):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    rows = array.tolist() if len(shape) > 1 else array.reshape(-1, 1).tolist()
    for each in [np.asfortranarray(array), array][len(shape) > 2 :]:
        assert [list(row.values()) for row in read(folder, each).to_pylist()] == rows
    folder.into("a.npy", "b.npy", "--plain")
    np.testing.assert_array_equal(np.load(folder / "b.npy"), np.atleast_1d(array), strict=True)


def test_python_objects(folder):
    rows = [("a", 1, "2020-01-02"), (None, 2, "NaT")]
    array = np.array(rows, [("o", "O"), ("i", "i4"), ("t", "M8[ns]")])
    assert read(folder, array).to_pydict() == {
        "o": ["a", None],
        "i": [1, 2],
        "t": [datetime.datetime(2020, 1, 2), None],
    }
    mixed = np.array([[Decimal("1.5"), "x"], [None, 2]], "O")
    assert read(folder, mixed).to_pydict() == {
        "column_1": [Decimal("1.5"), None],
        "column_2": ['"x"', "2"],
    }
    np.save(folder / "a.npy", np.array([random.Random()], "O"))
    folder.refuses("Random", "a.npy", "b.csv")


def test_the_longest_text_may_come_last_or_be_appended(folder):
    lines = "".join(f"{i},x{i % 7}\n" for i in range(300_000))
    folder.write("a.csv", f"n,t\n{lines}7,東京都庁\n")
    piped = folder.into("a.csv", "-", "--to", "npy", "--memory", "32M").stdout
    array = np.load(io.BytesIO(piped))
    assert array.dtype == [("n", "<i8"), ("t", "<U4")]
    assert array.tolist() == [(i, f"x{i % 7}") for i in range(300_000)] + [(7, "東京都庁")]
    folder.into(folder.write("b.csv", "t,n\nlonger,8\n"), folder.write("a.npy", piped), "--append")
    assert np.load(folder / "a.npy").tolist() == [*array.tolist(), (8, "longer")]
    folder.into("b.csv", "p.npy", "--plain", "--type", "n=string")
    assert np.load(folder / "p.npy").tolist() == [["longer", "8"]]


def test_what_numpy_cannot_hold(folder):
    folder.write("a.csv", "i,f,t\n1,1.5,a\n2,,\n,2.5,b\n")
    folder.refuses("row 3.*'i'.*null.*--type", "a.csv", "a.npy")
    folder.refuses(
        "row 2.*'f'.*null.*--fill-nulls", "a.csv", "a.npy", "--type", "i=float64", "--columns", "f"
    )
    folder.into("a.csv", "a.npy", "--fill-nulls", "--rejects", "bad.jsonl")
    assert str(np.load(folder / "a.npy").tolist()) == "[(1, 1.5, 'a'), (2, nan, '')]"
    folder.refuses("'f'.*plain array", "a.csv", "b.npy", "--plain")
    folder.refuses("ends with a NUL", folder.write("b.jsonl", '{"t":"a\\u0000"}'), "b.npy")
    done = folder.into(folder.write("c.csv", "d\n99999999999999.99\n"), "c.npy")
    assert "as text" in done.stderr and np.load(folder / "c.npy").tolist() == [
        ("99999999999999.99",)
    ]


def test_missing_features_are_named(folder):
    for array, name in [
        (np.zeros(1, "g"), "long double"),
        (np.zeros((2, 2, 2), order="F"), "Fortran"),
    ]:
        np.save(folder / "a.npy", array)
        folder.refuses(name, "a.npy", "b.csv")


def test_damage_is_an_error(folder):
    np.save(folder / "a.npy", np.zeros(3, [("a", "U2", (2,)), ("b", [("c", "M8[D]")])]))
    whole = (folder / "a.npy").read_bytes()
    rng = random.Random(2)
    for size in range(1, len(whole), 13):
        folder.refuses("cut short|does not start", folder.write("b.npy", whole[:size]), "b.csv")
    for _ in range(100):
        at = rng.randrange(len(whole))
        damaged = whole[:at] + bytes([rng.choice(b"09[(',\\\xff")]) + whole[at + 1 :]
        folder.call("head", folder.write("b.npy", damaged))
