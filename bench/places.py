"""Where one shape's table stands in each format, and where results go."""

import importlib
import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.ipc
import pyarrow.parquet
from shapes import ROWS_OF_A_PART, Shape, table_of
from timing import INTO

sys.path += [str(INTO.parent.parent / name) for name in ("python", "tests")]

SERVERS = {"postgresql": "PostgreSQL", "mysql": "MySQL", "mongodb": "MongoDB"}
PREFIXES = {"hdfstore": "hdfstore://"}
ITEMS = {"hdfstore": "/t", "h5": "/t", "sqlite": "t"}
# The formats that are both read and written, by their extensions.
EVERY_FORMAT = [
    *("csv", "tsv", "csv.gz", "csv.zst", "json", "jsonl", "xml", "html", "fwf", "xlsx"),
    *("parquet", "arrow", "arrows", "bson", "h5", "hdfstore", "npy", "bcolz", "dta", "sav", "xpt"),
    *("sqlite", *SERVERS),
]


def into(*words: object) -> str:
    command = [str(word) for word in (INTO, *words, "--quiet")]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().partition("\n")[0])
    return done.stdout


def python_package() -> Any:
    os.environ["INTO_LIBRARY"] = str(INTO.with_name("libinto.so"))
    return importlib.import_module("into")


def write_arrow(table: Any, file: Any) -> None:
    with pyarrow.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table, 1 << 16)


class Servers(ExitStack):
    """Each starts when it is first asked for."""

    def __init__(self) -> None:
        super().__init__()
        self.started: dict[str, Any] = {}

    def of(self, kind: str) -> Any:
        if kind not in self.started:
            server = getattr(importlib.import_module("servers"), SERVERS[kind])()
            self.started[kind] = self.enter_context(server)
            server.create("bench")
        return self.started[kind]


class Places:
    def __init__(self, shape: Shape, scale: float, folder: Path, servers: Servers) -> None:
        self.shape, self.folder, self.servers = shape, folder, servers
        self.frame = table_of(shape, scale)
        self.table = self.frame.to_arrow()
        self.saved: set[str] = set()
        self.truth = folder / "truth.arrow"
        write_arrow(self.table, str(self.truth))
        columns = json.loads(into("discover", self.truth, "--json"))["schema"]
        self.types = [f"--type={column['name']}={column['type']}" for column in columns]

    @cached_property
    def pandas(self) -> Any:
        return self.frame.to_pandas()

    def path(self, name: str, kind: str) -> Path:
        if name == "source" and self.shape.is_split and kind in self.shape.only_sources:
            return self.folder / f"parts-{kind}/*.{kind}"
        return self.folder / f"{name}.{kind}"

    def uri(self, name: str, kind: str) -> str:
        if kind in SERVERS:
            return str(self.servers.of(kind).uri("bench", name))
        item = f"::{ITEMS[kind]}" if kind in ITEMS else ""
        return f"{PREFIXES.get(kind, '')}{self.path(name, kind)}{item}"

    def source(self, kind: str) -> str:
        """Other tools write the formats that they mostly write for users; into writes the rest."""
        if kind in self.saved:
            return self.uri("source", kind)
        path = self.path("source", kind)
        if "*" in path.name:
            path.parent.mkdir()
            for number, part in enumerate(self.frame.iter_slices(ROWS_OF_A_PART)):
                path.with_stem(f"{number:06}").write_bytes(self.file_of(part, kind))
        elif kind in ("csv", "jsonl", "json", "parquet", "arrow") and self.can_hold(kind):
            path.write_bytes(self.file_of(self.frame, kind))
        else:
            into(self.truth, self.uri("source", kind), "--replace")
        self.saved.add(kind)
        return self.uri("source", kind)

    def can_hold(self, kind: str) -> bool:
        return kind != "csv" or not any(each.is_nested() for each in self.frame.dtypes)

    def file_of(self, frame: pl.DataFrame, kind: str) -> bytes:
        file = io.BytesIO()
        if kind == "parquet":
            pyarrow.parquet.write_table(frame.to_arrow(), file)
        elif kind == "arrow":
            write_arrow(frame.to_arrow(), file)
        elif kind == "csv":
            frame.write_csv(file, datetime_format="%F %T", **(self.shape.csv_style or {}))
        else:
            (frame.write_json if kind == "json" else frame.write_ndjson)(file)
        # Polars prints whole floats with a point, which would give the change away.
        return file.getvalue().replace(b".0,", b",") if self.shape.changes_late else file.getvalue()

    def clear(self, kind: str) -> None:
        path = self.path("target", kind)
        if kind in SERVERS:
            into(self.truth, self.uri("target", kind), "--limit=0", "--replace")
            into("drop", self.uri("target", kind))
        elif path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def check(self, kind: str) -> None:
        """Reads the target back with the table's types, and compares every value."""
        back = self.folder / "back.arrow"
        into(self.uri("target", kind), back, "--replace", *self.types)
        found = (
            pl.read_ipc(back, memory_map=False)
            .select(pl.nth(range(-self.frame.width, 0)))
            .cast(self.frame.schema)
        )
        wanted = self.frame
        if kind in SERVERS or self.saved & set(SERVERS):  # which need not keep the rows' order
            found, wanted = (each[each.hash_rows().arg_sort()] for each in (found, wanted))
        back.unlink()
        if not found.equals(wanted):
            sys.exit(f"into changed values on the way to {kind}")
