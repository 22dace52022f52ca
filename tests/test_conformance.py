"""Random tables survive every pair of formats, by every route. A new format adds a row here."""

import datetime
import itertools
import json
import random
import re
import struct
from decimal import Decimal

import pytest

# Each format's URI, and whether it keeps nested values nested.
FORMATS = {
    "csv": ("{}.csv", False),
    "tsv": ("{}.tsv", False),
    "json": ("{}.json", True),
    "jsonl": ("{}.jsonl", True),
    "sqlite": ("{}.db::t", True),
    "parquet": ("{}.parquet", True),
    "arrow": ("{}.arrow", True),
    "gzip": ("{}.jsonl.gz", True),
    "xlsx": ("{}.xlsx", False),
    "fixed": ("{}.fwf", False),
    "files": ("{}/", True),
    "hdf5": ("{}.h5", True),
    "hdfstore": ("hdfstore://{}.h5::/t", True),
    "xml": ("{}.xml", True),
    "html": ("{}.html", False),
}
# Formats whose text cannot hold U+0000. Their own suites test the refusal.
WITHOUT_NUL = {"hdfstore", "xml", "html"}
PARTS = [
    "a",
    "NA",
    " ",
    ",",
    ";",
    "\t",
    '"',
    "'",
    "\n",
    "\r",
    "\\",
    "\0",
    "é",
    "東京",
    "😀",
    "=1",
    "long " * 9,
]


def text(rng):
    return "".join(rng.choices(PARTS, k=rng.randrange(5)))


class Double(Decimal):
    """Compares exactly, and prints as programs print a double."""

    def __str__(self):
        return repr(float(self))


def double(rng):
    value = struct.unpack("d", rng.randbytes(8))[0]
    value = (
        value if abs(value) < float("inf") and rng.random() < 0.5 else round(rng.gauss(0, 99), 2)
    )
    return Double(repr(value))


def moment(rng):
    when = datetime.datetime(1, 1, 1) + datetime.timedelta(microseconds=rng.randrange(315 * 10**15))
    return when.isoformat(timespec="microseconds").rstrip("0").rstrip(".")


FLAT = {
    "integer": lambda rng: rng.randrange(-(2**63), 2**63) >> rng.randrange(64),
    "long": lambda rng: rng.randrange(-(10**37), 10**37),
    "double": double,
    "decimal": lambda rng: Decimal(f"{rng.randrange(-(10**25), 10**25)}e-4"),
    "bool": lambda rng: rng.random() < 0.5,
    "text": text,
    "code": lambda rng: f"0{rng.randrange(10**4)}",
    "date": lambda rng: moment(rng)[:10],
    "timestamp": moment,
    "zoned": lambda rng: moment(rng) + "Z",
    "time": lambda rng: moment(rng)[11:],
}


def maybe(make):
    return lambda rng: None if rng.random() < 0.15 else make(rng)


def nested(rng, depth):
    """A maker of values of one random type."""
    shape = rng.choice(["list", "struct", "flat"] if depth else ["flat"])
    if shape == "flat":
        return maybe(rng.choice(list(FLAT.values())))
    members = {f"m{i}": nested(rng, depth - 1) for i in range(rng.randint(1, 3))}
    if shape == "list":
        return maybe(lambda rng: [members["m0"](rng) for _ in range(rng.randrange(4))])
    return maybe(lambda rng: {name: make(rng) for name, make in members.items()})


def without_nul(value):
    if isinstance(value, dict):
        return {name: without_nul(each) for name, each in value.items()}
    if isinstance(value, list):
        return [without_nul(each) for each in value]
    return value.replace("\0", "") if isinstance(value, str) else value


def fit_for_padding(rows):
    """Columns of fixed width hold no line ends, no spaces at the ends and no empty strings."""

    def fit(text):
        return text if text[:1].isdigit() else re.sub(r"[\s\0]", "_", text) + "."

    return [
        {
            name.split(" ")[0]: fit(each) if isinstance(each, str) else each
            for name, each in row.items()
        }
        for row in rows
    ]


def table(seed, with_nested):
    """The seed has the names of the formats that the table is for."""
    rng = random.Random(seed)
    makers = {f"{name} {text(rng)}".replace("\0", ""): maybe(make) for name, make in FLAT.items()}
    makers |= {f"nested{i}": nested(rng, 3) for i in range(4 * with_nested)}
    names = rng.sample(list(makers), len(makers))
    rows = [{name: makers[name](rng) for name in names} for _ in range(1500)]
    rows = fit_for_padding(rows) if "fixed" in seed.split() else rows
    return without_nul(rows) if WITHOUT_NUL & set(seed.split()) else rows


def as_json(value):
    if isinstance(value, dict):
        return (
            "{"
            + ",".join(f"{json.dumps(name)}:{as_json(each)}" for name, each in value.items())
            + "}"
        )
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def put(folder, rows, uri):
    """Times are only strings in JSON, so their types are named."""
    kinds = {"date": "date", "timestamp": "timestamp", "zoned": "timestamp[us,UTC]", "time": "time"}
    pins = [
        f"--type={name}={kinds[name.split(' ')[0]]}"
        for name in rows[0]
        if name.split(" ")[0] in kinds
    ]
    folder.into(folder.write("truth.jsonl", "\n".join(map(as_json, rows))), uri, *pins)


def expect(folder, uri, rows, *words):
    found = folder.rows(uri, *words)
    assert len(found) == len(rows)
    for ours, wanted in zip(found, rows, strict=True):
        assert list(ours.items()) == list(wanted.items())


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FORMATS, repeat=2)))
def test_a_random_table_survives_each_pair_by_each_route(folder, first, second):
    (source, nests), (target, nests_too) = FORMATS[first], FORMATS[second]
    source = source.format("source")
    rows = table(f"{first} {second}", nests and nests_too)
    put(folder, rows, source)
    route = folder.report(source, target.format("target"))["route"]
    expect(folder, target.format("target"), rows)
    for number, edge in enumerate(route):
        other = [source, target.format(f"other{number}"), "--exclude-edge", edge["edge"]]
        if folder.call("route", *other).returncode == 0:
            assert edge not in folder.report(*other)["route"]
            expect(folder, other[1], rows)


@pytest.mark.parametrize("name", FORMATS)
def test_threads_and_vector_levels_change_no_value(folder, name):
    uri, nests = FORMATS[name]
    rows = table(name, nests)
    put(folder, rows, uri.format("source"))
    for threads, simd in [("1", "portable"), ("3", "avx2"), ("8", "avx512")]:
        expect(folder, uri.format("source"), rows, "--threads", threads, "--simd", simd)


@pytest.mark.parametrize("name", FORMATS)
def test_appending_gives_both_halves(folder, name):
    uri, nests = FORMATS[name]
    rows = table(f"{name} twice", nests)
    put(folder, rows, uri.format("both"))
    folder.into("truth.jsonl", uri.format("both"), "--append")
    assert len(found := folder.rows(uri.format("both"))) == 2 * len(rows)
    assert found[: len(rows)] == found[len(rows) :] == rows


# Formats that lack some types, names or nulls: each one's URI, options and kinds of values.
NARROW = {
    "npy": ("t.npy", [], "integer double bool text date timestamp"),
    "bcolz": ("t.bcolz", [], "integer double bool text date timestamp"),
    "records": (
        "records://t.bin",
        ["--struct=>qd?200s", "--fields=integer,double,bool,text"],
        "integer double bool text",
    ),
    "dta": ("t.dta", [], "count price text date time"),
    "xpt": ("t.xpt", [], "count price text date time"),
    "sav": ("t.sav", [], "count price text date time"),
}


@pytest.mark.parametrize("name", NARROW)
def test_a_narrow_format_keeps_what_it_holds(folder, name):
    uri, words, kinds = NARROW[name]
    rng = random.Random(name)
    makers = FLAT | {
        "text": lambda rng: text(rng).replace("\0", "") + ".",
        "count": maybe(lambda rng: rng.randrange(-(2**53), 2**53) >> rng.randrange(54)),
        "price": maybe(lambda rng: Double(repr(round(rng.gauss(0, 99), 2)))),
    }
    rows = [{kind: makers[kind](rng) for kind in kinds.split()} for _ in range(1500)]
    put(folder, rows, "source.arrow")
    folder.into("source.arrow", uri, *words)
    for threads in ("1", "8"):
        expect(folder, uri, rows, *words, "--threads", threads)
    for other, _ in map(FORMATS.get, ["csv", "jsonl", "parquet", "sqlite"]):
        folder.into(uri, other.format("other"), *words)
        folder.into(other.format("other"), uri, *words, "--append")
        expect(folder, uri, rows := rows * 2, *words)
