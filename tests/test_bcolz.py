"""bcolz no longer installs beside current Python, so Blosc itself is the independent side."""

import ctypes
import json
import pickle
import random

import pytest
from harness import corpus, need

np = need("numpy")
blosc = ctypes.CDLL("libblosc.so.1")
size_t = ctypes.c_size_t


def load(path):
    storage, sizes = (
        json.loads((path / "meta" / n).read_text("ascii")) for n in ("storage", "sizes")
    )
    data = b""
    for number in range(-(-sizes["shape"][0] // storage["chunklen"])):
        packed = (path / f"data/__{number}.blp").read_bytes()[16:]
        out = ctypes.create_string_buffer(int.from_bytes(packed[4:8], "little"))
        assert blosc.blosc_decompress_ctx(packed, out, size_t(len(out)), 1) == len(out)
        data += out.raw
    return (
        np.frombuffer(data, storage["dtype"])[: np.prod(sizes["shape"])]
        .reshape(sizes["shape"])
        .tolist()
    )


def load_table(path):
    return {
        n: load(path / n) for n in json.loads((path / "__rootdirs__").read_text("ascii"))["names"]
    }


def save(folder, name, array, chunk_rows):
    for number, start in enumerate(range(0, len(array), chunk_rows)):
        part = array[start : start + chunk_rows]
        data = pickle.dumps(part[0], 2) if array.dtype == object else part.tobytes()
        out = ctypes.create_string_buffer(len(data) + 16)
        size = blosc.blosc_compress_ctx(
            5, 1, size_t(4), size_t(len(data)), data, out, size_t(len(out)), b"zlib", size_t(0), 1
        )
        folder.write(f"{name}/data/__{number}.blp", b"blpk\1\0\0\0\1" + bytes(7) + out.raw[:size])
    folder.write(f"{name}/__attrs__", '{"kept": 1}')
    folder.write(f"{name}/meta/sizes", json.dumps({"shape": array.shape}))
    folder.write(
        f"{name}/meta/storage", json.dumps({"dtype": str(array.dtype), "chunklen": chunk_rows})
    )


def columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize("path", corpus("bcolz/*/*.bcolz"))
def test_public_tables(folder, path):
    assert columns(folder.rows(path)) == load_table(path)


def test_columns_with_chunks_of_their_own(folder):
    arrays = {
        "n": (np.arange(50, dtype="u2"), 7),
        "t": (np.array([f"é{i}" for i in range(50)]), 16),
        "m": (np.arange(100).reshape(50, 2), 64),
        "o": (np.array([None, "x"] * 25, "O"), 1),
    }
    for name, (array, chunk_rows) in arrays.items():
        save(folder, f"table/{name}", array, chunk_rows)
    folder.write("table/__rootdirs__", json.dumps({"names": list(arrays)}))
    assert columns(folder.rows("table")) == {
        name: each[0].tolist() for name, each in arrays.items()
    }
    folder.into("table/m", "table/m", "--append")
    assert load(folder / "table/m") == arrays["m"][0].tolist() * 2
    assert folder.text("table/m/__attrs__") == '{"kept": 1}'
    folder.refuses("length differs", "table", "a.csv")


@pytest.mark.parametrize("compression", ["none", "lz4", "blosclz", "zlib", "zstd"])
def test_writing_and_appending_longer_text(folder, compression):
    folder.write("a.csv", "né,if\n" + "".join(f"{i},x{i % 9}\n" for i in range(70_000)))
    assert "'if_2'" in folder.into("a.csv", "t.bcolz", "--compression", compression).stderr
    folder.into(folder.write("b.csv", "if,né\nlonger,-1\n"), "t.bcolz", "--append")
    wanted = {"né": [*range(70_000), -1], "if_2": [f"x{i % 9}" for i in range(70_000)] + ["longer"]}
    assert load_table(folder / "t.bcolz") == wanted


def test_a_carray_by_itself(folder):
    folder.into(folder.write("a.csv", "n\n1\n2\n"), "t.bcolz", "--plain")
    folder.into("a.csv", "t.bcolz", "--append")
    assert load(folder / "t.bcolz") == [1, 2, 1, 2] == columns(folder.rows("t.bcolz"))["column_1"]


def test_other_files_are_safe(folder):
    folder.into(folder.write("a.csv", "n\n1\n"), "t.bcolz")
    folder.write("t.bcolz/n/thesis.txt", "mine")
    folder.refuses("thesis.txt", "a.csv", "t.bcolz", "--replace")
    folder.refuses("thesis.txt", "drop", "t.bcolz")
    folder.write("t.bcolz/__rootdirs__", '{"names": ["../t.bcolz/n"]}')
    folder.refuses("cannot be a column's folder", "t.bcolz", "b.csv")


def test_damage_is_an_error(folder):
    save(folder, "t", np.arange(900), 900)
    whole = (folder / "t/data/__0.blp").read_bytes()
    rng = random.Random(1)
    for at in range(0, 48):
        folder.write("t/data/__0.blp", whole[: at * len(whole) // 48])
        folder.refuses("__0.blp", "t", "a.csv")
        folder.write("t/data/__0.blp", whole[:at] + rng.randbytes(1) + whole[at + 1 :])
        folder.call("head", "t")
