"""Binary records agree with Python's struct, byte for byte."""

import random
import struct

import pytest

CODES = [*"bBhHiIlLqQ?cefd", "5s", "4p", "3x", "2h", "0q"]


def value(rng, order, code):
    if code in "efd":
        return rng.randrange(-999, 999) / 4
    if code in "csp":
        return rng.choice([b"a"] if code == "c" else [b"", b"ab", "é".encode()])
    return struct.unpack(order + code, rng.randbytes(struct.calcsize(order + code)))[0]


@pytest.mark.parametrize("order", ["", "@", "=", "<", ">", "!"])
def test_random_layouts(folder, order):
    rng = random.Random(order)
    codes = rng.sample(CODES, len(CODES))
    layout = order + " ".join(codes)
    letters = [c[-1] for c in codes for _ in range({"3x": 0, "0q": 0, "2h": 2}.get(c, 1))]
    rows = [[value(rng, order, letter) for letter in letters] for _ in range(200)]
    packed = b"".join(struct.pack(layout, *row) for row in rows)
    found = folder.rows(folder.write("a.bin", packed), "--from", "records", "--struct", layout)
    texts = [[each.decode() if isinstance(each, bytes) else each for each in row] for row in rows]
    assert [list(row.values()) for row in found] == texts
    folder.into("records://a.bin", "a.jsonl", "--struct", layout)
    assert folder.into("a.jsonl", "-", "--to", "records", "--struct", layout).stdout == packed


def test_names_headers_and_encodings(folder):
    folder.write("a.bin", b"HEAD" + struct.pack(">h3s", 7, "Aé".encode("cp500")))
    words = [
        "--struct",
        ">h3s",
        "--fields",
        "n,t",
        "--skip-bytes",
        "4",
        "--from-encoding",
        "ibm500",
    ]
    assert folder.rows("records://a.bin", *words) == [{"n": 7, "t": "Aé"}]
    folder.into(folder.write("a.csv", "t,n\nx,7\n"), "records://b.bin", *words[:4])
    assert (folder / "b.bin").read_bytes() == b"\0\7x\0\0"


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        ("<b9sd", "row 2.*'n'.*300"),
        ("<h2sd", "row 2.*'t'.*3 bytes"),
        ("<h9se", "row 2.*'f'.*16 bits"),
        ("<h", "1 value, but the table has 3"),
    ],
)
def test_values_that_do_not_fit(folder, layout, cause):
    folder.write("a.csv", "n,t,f\n1,a,0.5\n300,abc,2049\n")
    folder.refuses(cause, "a.csv", "records://a.bin", "--struct", layout)


def test_wrong_layouts(folder):
    words = ["--from", "records", folder.write("a.bin", bytes(9)), "a.csv"]
    folder.refuses("need a layout", *words, status=2)
    folder.refuses("2 records of 4 bytes.*1 more", *words, "--struct", "<i")
    for layout in ["<iz", "<n", "3", "2 i", "x", "99999999999999999999s"]:
        folder.refuses("layout", *words, "--struct", layout, status=2)
