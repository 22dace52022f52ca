"""Compression layers against the usual tools."""

import gzip
import random
import shutil
import struct
import subprocess
import zlib

import pytest
from harness import need

TOOLS = {"gz": "gzip", "zst": "zstd", "lz4": "lz4", "bz2": "bzip2", "xz": "xz"}
each_layer = pytest.mark.parametrize("ending", TOOLS)


def tool(ending, data, *words):
    if not shutil.which(TOOLS[ending]):
        pytest.skip(f"needs {TOOLS[ending]}")
    command = [TOOLS[ending], "-c", *words]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def pack(ending, data):
    return tool(ending, data, "-1")


def unpack(ending, data):
    return tool(ending, data, "-d")


def csv_bytes(rows, seed=0):
    rng = random.Random(seed)
    lines = (f"{i},w{rng.getrandbits(rng.choice([4, 60])):x},{'pad' * 9}\n" for i in range(rows))
    return ("n,word,pad\n" + "".join(lines)).encode()


SMALL = csv_bytes(3)
LARGE = csv_bytes(40000)


def read(folder, name, *words):
    return folder.into(name, "-", "--to", "csv", *words).stdout


@each_layer
def test_both_ways(folder, ending):
    name = folder.write(f"a.csv.{ending}", pack(ending, LARGE))
    # This little memory makes for many blocks.
    words = ("--memory", "16M", "--compression-level", "1")
    folder.into(name, f"b.csv.{ending}", *words)
    folder.into(name, f"c.csv.{ending}", *words, "--threads", "1")
    written = (folder / f"b.csv.{ending}").read_bytes()
    assert unpack(ending, written) == LARGE
    assert written == (folder / f"c.csv.{ending}").read_bytes()
    assert read(folder, f"b.csv.{ending}") == LARGE


@each_layer
def test_pipes_and_empty_output(folder, ending):
    words = ("-", "-", "--from", "csv", "--from-compression", TOOLS[ending])
    words += ("--compression", ending)
    piped = folder.into(*words, "--to", "csv", stdin=pack(ending, SMALL)).stdout
    assert unpack(ending, piped) == SMALL
    piped = folder.into(*words, "--to", "jsonl", stdin=pack(ending, b"a\n")).stdout
    assert piped
    assert unpack(ending, piped) == b""


@each_layer
def test_several_members(folder, ending):
    parts = [LARGE[:5], b"", LARGE[5:300_001], LARGE[300_001:]]
    between = {"xz": bytes(8), "gz": b"", "bz2": b""}.get(ending, b"\x5a\x2a\x4d\x18\2\0\0\0hi")
    data = b"".join(pack(ending, part) + between for part in parts)
    assert read(folder, folder.write(f"a.csv.{ending}", data)) == LARGE


@each_layer
def test_a_cut_file_is_an_error(folder, ending):
    first = pack(ending, SMALL)
    data = first + pack(ending, b"7,x,y\n")
    for size in range(len(data)):
        if size != len(first):
            folder.refuses("cut short", folder.write(f"a.csv.{ending}", data[:size]), "b.csv")


@each_layer
def test_junk_is_an_error(folder, ending):
    name = f"a.csv.{ending}"
    data = pack(ending, SMALL)
    folder.write(name, data + b"junk")
    folder.refuses(f"ends at offset {len(data)}, but other bytes follow", name, "b.csv")
    folder.refuses(f"does not start as {TOOLS[ending]}", folder.write(name, SMALL), "b.csv")
    assert read(folder, name, "--from-compression", "none") == SMALL


@each_layer
def test_damage_to_our_own_files_is_noticed(folder, ending):
    name, plain = f"a.csv.{ending}", csv_bytes(300)
    folder.into(folder.write("a.csv", plain), name)
    data = (folder / name).read_bytes()
    rng = random.Random(1)
    for at in rng.sample(range(len(data)), 40):
        folder.write(name, data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        done = folder.call(name, "-", "--to", "csv")
        assert done.returncode == 1 or done.stdout == plain


@each_layer
def test_append(folder, ending):
    folder.write("a.csv", SMALL)
    for old, wanted in [(SMALL, SMALL + SMALL.partition(b"\n")[2]), (b"", SMALL)]:
        name = folder.write(f"b.csv.{ending}", pack(ending, old))
        folder.into("a.csv", name, "--append")
        assert unpack(ending, (folder / name).read_bytes()) == wanted


@each_layer
def test_levels(folder, ending):
    folder.write("a.csv", LARGE[: LARGE.index(b"\n", 300_000) + 1])
    sizes = set()
    for level in ("1", "9"):
        folder.into("a.csv", f"{level}.csv.{ending}", "--compression-level", level)
        sizes.add((folder / f"{level}.csv.{ending}").stat().st_size)
        assert read(folder, f"{level}.csv.{ending}") == (folder / "a.csv").read_bytes()
    assert len(sizes) == 2
    words = ("a.csv", f"b.csv.{ending}", "--compression-level", "23")
    folder.refuses("levels of .* are 1 to", *words, status=2)


@pytest.mark.parametrize("level", [1, 4, 12])
def test_gzip_is_one_member(folder, level):
    """The sizes make blocks end at different bits of a byte."""
    rng = random.Random(level)
    for size in [*range(1, 40, 3), 700_000]:
        lines = (b"w%d\n" % rng.getrandbits(rng.choice([1, 30])) for _ in range(99))
        plain = b"x\n" + b"".join(lines)
        plain += b"z" + rng.randbytes(size).hex().encode() + b"\n"
        words = ("-", "-", "--from", "csv", "--to", "csv.gz", "--compression-level", level)
        reader = zlib.decompressobj(31)
        assert reader.decompress(folder.into(*words, stdin=plain).stdout) == plain
        assert reader.eof
        assert not reader.unused_data


def test_gzip_of_noise(folder):
    """What does not shrink goes into stored blocks."""
    pa = need("pyarrow")
    table = pa.table({"x": [random.Random(0).randbytes(1_200_000)]})
    with pa.ipc.new_stream(folder / "a.arrows", table.schema) as writer:
        writer.write_table(table)
    folder.into("a.arrows", "b.arrows.gz")
    plain = zlib.decompress((folder / "b.arrows.gz").read_bytes(), 31)
    assert pa.ipc.open_stream(plain).read_all() == table


def test_gzip_headers_with_every_field(folder):
    def member(data, name_size):
        head = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\xff\xff" + bytes(65535)
        head += b"n" * name_size + b"\0" + b"c" * 50_000 + b"\0"
        return head + struct.pack("<H", zlib.crc32(head) & 0xFFFF) + gzip.compress(data)[10:]

    data = b"".join(member(line, 9000 * i) for i, line in enumerate(SMALL.splitlines(True)))
    assert gzip.decompress(data) == SMALL
    assert read(folder, folder.write("a.csv.gz", data + bytes(700))) == SMALL


def test_a_late_change_of_type_starts_over(folder):
    plain = LARGE + b"late,x,y\n"
    name = folder.write("a.csv.gz", pack("gz", plain))
    folder.into(name, "b.jsonl")
    assert folder.text("b.jsonl").startswith('{"n":"0",')
    assert folder.text("b.jsonl").count("\n") == 40001


def test_records_longer_than_the_window(folder):
    plain = b"a,b\n" + b"".join(b'%d,"%s"\n' % (i, b"x\n" * 700_000 * (i % 3)) for i in range(1, 9))
    assert read(folder, folder.write("a.csv.zst", pack("zst", plain))) == plain


def test_layers_within_layers(folder):
    folder.into(folder.write("a.csv", LARGE), "b.csv.gz.zst")
    assert unpack("gz", unpack("zst", (folder / "b.csv.gz.zst").read_bytes())) == LARGE
    assert read(folder, "b.csv.gz.zst") == LARGE


@pytest.mark.parametrize(
    ("ending", "option"), [("zst", "--long=26"), ("xz", "--lzma2=preset=0,dict=64MiB")]
)
def test_a_large_window_counts_against_the_memory(folder, ending, option):
    name = folder.write(f"a.csv.{ending}", tool(ending, SMALL, option))
    folder.refuses("needs more memory.*--memory", name, "b.csv", "--memory", "32M")
    assert read(folder, name) == SMALL


def test_memory_does_not_grow_with_the_data(folder):
    rows = gzip.compress(LARGE.partition(b"\n")[2], 1)
    folder.write("a.csv.gz", gzip.compress(b"n,word,pad\n") + rows * 30)
    assert folder.peak_mib("a.csv.gz", "b.csv.zst", "--memory", "24M") < 24


@pytest.mark.parametrize("ending", ["gz", "zst"])
def test_what_is_unpacked_ahead_is_in_order_and_fails_in_its_place(folder, ending):
    plain = LARGE + LARGE.partition(b"\n")[2] * 4
    packed = pack(ending, plain)
    assert read(folder, folder.write(f"a.csv.{ending}", packed), "--threads=3") == plain
    cut = folder.write(f"cut.csv.{ending}", packed[:-100])
    folder.refuses("cut short", cut, "b.csv", "--threads=3")
    folder.write(f"late.csv.{ending}", pack(ending, plain + b"0.5,w,pad\n"))
    assert folder.types(f"late.csv.{ending}", "--threads=3")["n"] == "float64"
