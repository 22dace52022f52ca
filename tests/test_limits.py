"""docs/limits.md, under caps on memory and processor time: up to a limit it works, and past it
there is a refusal that names it."""

import gzip
import io
import json
import resource
import struct
import zipfile

import pytest
import xlsx_files
from harness import SANITIZED, need

numpy = need("numpy")
h5py = need("h5py")
pa = need("pyarrow")
feather = need("pyarrow.feather")
pq = need("pyarrow.parquet")

MIB = 2**20
RECORD_BYTES = 2 * MIB  # an eighth of the least --memory


def capped(memory_mib):
    """The last words and the options of a call. A sanitizer maps terabytes, so it has no cap."""

    def cap():
        seconds = 100 if SANITIZED else 10
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if not SANITIZED:
            # Stacks and libraries count here with all that they reserve.
            resource.setrlimit(resource.RLIMIT_DATA, ((memory_mib + 64) * MIB,) * 2)

    return ("--threads", 2, "--memory", f"{memory_mib}M"), {"preexec_fn": cap}


def reads(folder, source, *words, memory_mib=128):
    limits, options = capped(memory_mib)
    return folder.rows(source, *words, *limits, **options)


def refuses(folder, pattern, source, *words, memory_mib=128, status=1):
    limits, options = capped(memory_mib)
    folder.refuses(pattern, source, "out.jsonl", *words, *limits, status=status, **options)


def by_library(ending, table):
    out = io.BytesIO()
    if ending == "parquet":
        pq.write_table(table, out, compression="zstd", store_schema=False)
    else:
        feather.write_feather(table, out, compression="zstd")
    return out.getvalue()


def by_numpy(ending, array):
    out = io.BytesIO()
    if ending == "npy":
        numpy.save(out, array)
    else:
        with h5py.File(out, "w") as file:
            file.create_dataset("t", data=array, compression="gzip")
    return out.getvalue()


def document(body):
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def with_value(ending, size):
    """A file whose one value is so many x."""
    text = "x" * size
    if ending == "arrow":
        return by_library(ending, pa.table({"a": [text]}))
    if ending in ("npy", "h5"):
        return by_numpy(ending, numpy.array([(text,)], [("a", f"S{size}")]))
    if ending == "xlsx":
        return xlsx_files.one_column(xlsx_files.inline(text))
    return {
        "csv": 'a\n"%s"\n',
        "jsonl": '{"a":"%s"}\n',
        "json": '[{"a":"%s"}]',
        "log": "%s\n",
        "xml": "<t><r><a>%s</a></r></t>",
    }[ending] % text


@pytest.mark.parametrize(
    "ending", ["csv", "jsonl", "json", "log", "xml", "xlsx", "arrow", "npy", "h5"]
)
def test_one_record(folder, ending):
    size = RECORD_BYTES // (2 if ending == "xlsx" else 1) - 1000
    folder.write(f"a.{ending}", with_value(ending, size))
    assert [list(row.values()) for row in reads(folder, f"a.{ending}", memory_mib=16)] == [
        ["x" * size]
    ]
    folder.write(f"a.{ending}", with_value(ending, RECORD_BYTES + 200_000))
    refuses(folder, "--memory", f"a.{ending}", memory_mib=16)


def without_rows(schema):
    """As Parquet. PyArrow takes seconds to write a row of so many columns."""
    out = io.BytesIO()
    pq.ParquetWriter(out, schema, store_schema=False).close()
    return out.getvalue()


def with_columns(ending, count):
    names = [f"c{i}" for i in range(count)]
    if ending == "parquet":
        return without_rows(pa.schema([(name, pa.int8()) for name in names]))
    if ending == "arrows":
        return pa.schema([(name, pa.int8()) for name in names]).serialize().to_pybytes()
    if ending in ("npy", "h5"):
        return by_numpy(ending, numpy.ones((1, count), "i1"))
    if ending == "bson":
        return document(b"".join(b"\x10%s\0\1\0\0\0" % name.encode() for name in names))
    if ending == "jsonl":
        return json.dumps(dict.fromkeys(names, 1))
    if ending == "xml":
        return "<t><r>" + "".join(f"<{name}>1</{name}>" for name in names) + "</r></t>"
    if ending == "html":
        return "<table><tr><th>" + "<th>".join(names) + "<tr>" + "<td>1" * count
    mark = {"csv": ",", "fwf": "  "}[ending]
    return mark.join(names) + "\n" + mark.join("1".rjust(len(name)) for name in names) + "\n"


@pytest.mark.skipif(SANITIZED, reason="it tries memory and time, which sanitizers swamp")
@pytest.mark.parametrize(
    "ending", ["csv", "fwf", "jsonl", "bson", "xml", "html", "parquet", "arrows", "npy", "h5"]
)
def test_columns(folder, ending):
    folder.write(f"a.{ending}", with_columns(ending, 100_000))
    limits, options = capped(512)
    written = folder.into(f"a.{ending}", "csv://-", *limits, **options).stdout
    assert written.split(b"\n")[0].count(b",") == 100_000 - 1
    folder.write(f"a.{ending}", with_columns(ending, 100_001))
    refuses(folder, "100000", f"a.{ending}", memory_mib=512)


def with_depth(ending, depth):
    """A column of structs within structs, so many deep, around a 1."""
    if ending == "parquet":
        array = pa.array([1])
        for _ in range(depth):
            array = pa.StructArray.from_arrays([array], ["a"])
        return by_library(ending, pa.table({"a": array}))
    if ending in ("npy", "h5"):
        layout = "i1"
        for _ in range(depth + 1):
            layout = [("a", layout)]
        return by_numpy(ending, numpy.ones(1, layout))
    if ending == "bson":
        made = document(b"\x10a\0\1\0\0\0")
        for _ in range(depth):
            made = document(b"\3a\0" + made)
        return made
    if ending == "xml":
        return (
            "<t>" + ("<r>" + "<a>" * (depth + 1) + "1" + "</a>" * (depth + 1) + "</r>") * 2 + "</t>"
        )
    return '{"a":' * (depth + 1) + "1" + "}" * (depth + 1)


@pytest.mark.parametrize(
    ("ending", "most"),
    {"jsonl": 1098, "bson": 200, "xml": 46, "parquet": 99, "npy": 97, "h5": 67}.items(),
)
def test_nesting(folder, ending, most):
    limits, options = capped(128)
    source = folder.write(f"a.{ending}", with_depth(ending, most))
    written = folder.into(source, "jsonl://-", *limits, **options).stdout
    assert written.startswith(with_depth("jsonl", most).encode())
    folder.write(source, with_depth(ending, most + 1))
    refuses(folder, "nest|deep", source)


def test_nesting_in_arrow(folder):
    """PyArrow writes no rows of such a depth, but it does write their schema."""
    kind = pa.int8()
    for _ in range(100):
        kind = pa.struct({"a": kind})
    folder.write("a.arrows", pa.schema({"a": kind}).serialize().to_pybytes())
    assert reads(folder, "a.arrows") == []
    folder.write("a.arrows", pa.schema({"a": pa.struct({"a": kind})}).serialize().to_pybytes())
    refuses(folder, "100", "a.arrows")


@pytest.mark.parametrize(("ending", "opening"), [("json", "["), ("jsonl", '{"a":'), ("xml", "<a>")])
def test_endless_nesting(folder, ending, opening):
    refuses(folder, "nest", folder.write(f"a.{ending}", opening * 1_000_000))


def test_keys_of_a_nested_object(folder):
    for count, kind in (1000, "struct<"), (1001, "json"):
        row = {"a": {f"k{i}": i for i in range(count)}}
        assert reads(folder, folder.write("a.jsonl", json.dumps(row))) == [row]
        assert folder.types("a.jsonl")["a"].startswith(kind)


def test_digits_of_a_number(folder):
    number = "0." + "0" * 3998
    assert folder.types(folder.write("a.csv", f"a\n{number}\n")) == {"a": "float64"}
    assert reads(folder, folder.write("a.csv", f"a\n{number}0\n")) == [{"a": f"{number}0"}]


def attributes(count):
    return " ".join(f'a{i}="1"' for i in range(count))


def test_xml_attributes(folder):
    [row] = reads(folder, folder.write("a.xml", f"<t><r {attributes(10_000)}/></t>"))
    assert len(row) == 10_000
    for count in 10_001, 700_000:
        folder.write("a.xml", f"<t><r {attributes(count)}/></t>")
        refuses(folder, "line 1: a tag has more than 10000 attributes", "a.xml")


def test_xml_entities(folder):
    def page(count):
        return f'<!DOCTYPE t [<!ENTITY e "{"x" * 1000}">]><t>{"<r><a>&e;</a></r>" * count}</t>'

    assert len(reads(folder, folder.write("a.xml", page(4000)))) == 4000
    refuses(folder, "20 times", folder.write("a.xml", page(40_000)))


def test_html_that_is_slow_to_parse(folder):
    start = "<table><tr><th>a<tr><td>"
    folder.write("a.html", start + "<div>" * 1000 + f"<b {attributes(1000)}>1")
    assert reads(folder, "a.html") == [{"a": 1}]
    refuses(folder, "too long to parse", folder.write("a.html", start + "<div>" * 1_000_000))


LINE = b"x" * (MIB // 8 - 1) + b"\n"


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", data)
    return packed.getvalue()


def packed_lines(ending, mib):
    """Members follow each other, so one is packed and then repeated."""
    if ending == "zst":
        return pa.compress(LINE * 8, "zstd", asbytes=True) * mib
    inner = gzip.compress(LINE * 8) * mib
    return {"gz": bytes, "gz.gz": gzip.compress, "gz.zip": zipped}[ending](inner)


@pytest.mark.parametrize("ending", ["zst", "gz.gz", "gz.zip"])
def test_expansion(folder, ending):
    source = folder.write(f"a.log.{ending}", packed_lines(ending, 128))
    assert reads(folder, source, "--where", "line = ''", memory_mib=16) == []
    folder.write(source, packed_lines(ending, 1000))
    refuses(folder, "2000 times its size.*--memory", source, "--where", "line = ''", memory_mib=16)


def test_deflate_alone_stays_within_the_expansion(folder):
    source = folder.write("a.log.gz", packed_lines("gz", 140))
    assert reads(folder, source, "--where", "line = ''", memory_mib=16) == []


def test_expansion_into_a_scratch_file(folder):
    source = folder.write("a.parquet.zst", packed_lines("zst", 1000))
    refuses(folder, "2000 times its size", source, memory_mib=16)


def test_a_chunk_of_bcolz_that_claims_too_much(folder):
    folder.into(folder.write("a.csv", "a\n" + "1\n" * 99), "a.bcolz")
    assert len(reads(folder, "a.bcolz")) == 99
    chunk = bytearray((folder / "a.bcolz/a/data/__0.blp").read_bytes())
    struct.pack_into("<BII", chunk, 19, 7, 70 * MIB, 70 * MIB)  # sizes of an item, all, a block
    folder.write("a.bcolz/a/data/__0.blp", bytes(chunk))
    refuses(folder, "unpacks to 73400320 bytes.*--memory", "a.bcolz")


def test_a_block_that_unpacks_past_the_memory(folder):
    folder.write("a.parquet", by_library("parquet", pa.table({"a": ["x" * 30 * MIB]})))
    folder.write("a.arrow", by_library("arrow", pa.table({"a": ["x" * 30 * MIB]})))
    folder.write("a.xlsx", xlsx_files.one_column(xlsx_files.inline("x" * 30 * MIB)))
    with h5py.File(folder / "a.h5", "w") as file:
        zeros = numpy.zeros(30 * MIB, "i1")
        file.create_dataset("t", data=zeros, chunks=zeros.shape, compression="lzf")
    for name in "a.parquet", "a.arrow", "a.xlsx", "a.h5":
        refuses(folder, "--memory", name, memory_mib=16)


@pytest.mark.parametrize(
    ("make", "most"),
    [(lambda n: "(" * n + "a" + ")" * n, 100), (lambda n: "a" + " * 1" * n, 249)],
    ids=["parentheses", "operators"],
)
def test_expressions(folder, make, most):
    source = folder.write("a.csv", "a\n7\n")
    assert reads(folder, source, "--add", f"b={make(most)}") == [{"a": 7, "b": 7}]
    for count in most + 2, 20_000:
        refuses(folder, "fewer", source, "--add", f"b={make(count)}", status=2)


def padded(size):
    return "rules: [HeadRule: {}]\n#".ljust(size, "x")


def renamings(count):
    return "rules:\n" + "- RenameRule: {mapper: {}}\n" * count


def context_values(count):
    return "rules: [HeadRule: {}]\ncontext:\n" + "".join(f" k{i}: 1\n" for i in range(count))


def blocks(depth):
    """A block is three levels."""
    return "rules: " + "[RulesBlock: {rules: " * depth + "[HeadRule: {}]" + "}]" * depth


@pytest.mark.parametrize(
    ("make", "within", "past", "pattern"),
    [
        (padded, 8 * MIB, 8 * MIB + 1, "8 MiB"),
        (renamings, 1990, 2001, "2000 rules"),
        (context_values, 499_000, 500_001, "500000 values"),
        (blocks, 32, 33, "deeper than 100"),
    ],
)
def test_plans(folder, make, within, past, pattern):
    source = folder.write("a.csv", "a\n7\n")
    folder.write("p.yml", make(within))
    assert reads(folder, source, "--plan", "p.yml", memory_mib=256) == [{"a": 7}]
    refuses(folder, pattern, source, "--plan", folder.write("p.yml", make(past)), memory_mib=256)


def test_aliases_in_a_plan_count_as_spelt_out(folder):
    lines = [f" v{i + 1}: &v{i + 1} [*v{i}, *v{i}]\n" for i in range(60)]
    folder.write("p.yml", "context:\n v0: &v0 1\n" + "".join(lines))
    refuses(folder, "500000 values", folder.write("a.csv", "a\n7\n"), "--plan", "p.yml")
