"""The fastest way in which other tools get a table from one format to another.

A way is one step or several. DuckDB and Polars go from file to file; a library reads into memory,
or writes from there; a database's own tools load and export one text format. Each step is timed
once for a table. The peers run in this process and are given the table in the form that they like,
so neither Python's start nor passing data between libraries counts against them.
"""

import glob
import math
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import bson
import duckdb
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
from places import SERVERS, Places, into, write_arrow
from pyarrow import csv, ipc, json, parquet
from timing import Work, median_seconds

MEMORY = "memory"
# Where a way out of a format starts, and a way into it ends.
NEXT_TO = {"sqlite": "csv", "postgresql": "csv", "mysql": "csv", "mongodb": "jsonl"}
CLIENTS = {"sqlite": "sqlite3", "postgresql": "psql", "mysql": "mariadb", "mongodb": "mongo tools"}
SEPARATORS = {"csv": ",", "tsv": "\t", "csv.gz": ",", "csv.zst": ","}
DUCKDB_FORMATS = {
    **{kind: f"csv, delimiter '{mark}'" for kind, mark in SEPARATORS.items()},
    "json": "json, array true",
    "jsonl": "json",
    "parquet": "parquet",
}
POLARS_SOURCES = (*SEPARATORS, "jsonl", "parquet", "arrow")
POLARS_TARGETS = ("csv", "tsv", "jsonl", "parquet", "arrow")


def by_duckdb(source: Path, target: Path, whole: bool = False) -> None:
    start, end = (path.name.partition(".")[2] for path in (source, target))
    reader = "read_" + DUCKDB_FORMATS[start].partition(",")[0]
    with duckdb.connect() as connection:
        rows = f"{reader}('{source}'{', sample_size=-1' if whole else ''})"
        connection.execute(f"copy (from {rows}) to '{target}' (format {DUCKDB_FORMATS[end]})")


def polars_scan(source: Path, typed: bool = False, whole: bool = False) -> pl.LazyFrame:
    kind, sample = source.name.partition(".")[2], None if whole else 100
    if kind in SEPARATORS:
        mark = SEPARATORS[kind]
        return pl.scan_csv(
            source, separator=mark, try_parse_dates=typed, infer_schema_length=sample
        )
    if kind == "jsonl":
        return pl.scan_ndjson(source, infer_schema_length=sample)
    return pl.scan_ipc(source) if kind == "arrow" else pl.scan_parquet(source)


def polars_sink(table: pl.LazyFrame, target: Path, times: str | None = None) -> None:
    kind = target.suffix[1:]
    if kind in SEPARATORS:
        table.sink_csv(target, separator=SEPARATORS[kind], datetime_format=times)
    elif kind == "parquet":
        table.sink_parquet(target, compression="snappy")
    elif kind == "arrow":
        table.sink_ipc(target, compression="uncompressed")
    else:
        table.sink_ndjson(target)


def read_csv(path: str) -> Any:
    mark = "\t" if path.endswith("tsv") else ","
    return csv.read_csv(path, parse_options=csv.ParseOptions(mark, newlines_in_values=True))


def write_csv(places: Places, path: str) -> None:
    with pa.output_stream(path) as stream:
        mark = "\t" if path.endswith("tsv") else ","
        csv.write_csv(places.table, stream, csv.WriteOptions(delimiter=mark))


def records_of(places: Places, text: str) -> Any:
    """NumPy's text has a fixed width: `text` is its kind, S or U."""
    widths = {
        column.name: f"{text}{column.str.len_bytes().max()!s}"
        for column in places.frame.select(pl.col(pl.String))
    }
    return places.pandas.to_records(index=False, column_dtypes=widths)


def read_h5(path: str) -> Any:
    with h5py.File(path) as file:
        return file["t"][:]


def write_h5(places: Places, path: str) -> None:
    with h5py.File(path, "w") as file:
        file["t"] = records_of(places, "S")


READERS: dict[str, dict[str, Callable[[str], Any]]] = {
    **{kind: {"PyArrow": read_csv} for kind in SEPARATORS},
    "json": {"Polars": pl.read_json},
    "jsonl": {"PyArrow": json.read_json},
    "xml": {"pandas": pd.read_xml},
    "html": {"pandas": pd.read_html},
    "fwf": {"pandas": pd.read_fwf},
    "xlsx": {"Polars": pl.read_excel, "pandas": pd.read_excel},
    "parquet": {"PyArrow": parquet.read_table},
    "arrow": {"PyArrow": lambda path: ipc.open_file(pa.OSFile(path)).read_all()},
    "arrows": {"Polars": pl.read_ipc_stream},
    "bson": {"PyMongo": lambda path: pl.DataFrame(bson.decode_all(Path(path).read_bytes()))},
    "h5": {"h5py": lambda path: pd.DataFrame(read_h5(path))},
    "hdfstore": {"pandas": pd.read_hdf},
    "npy": {"NumPy": lambda path: pl.from_numpy(np.load(path))},
    "dta": {"pandas": pd.read_stata, "pyreadstat": pyreadstat.read_dta},
    "sav": {"pyreadstat": pyreadstat.read_sav},
    "xpt": {"pyreadstat": pyreadstat.read_xport},
}
WRITERS: dict[str, dict[str, Callable[[Places, str], object]]] = {
    **{kind: {"PyArrow": write_csv} for kind in SEPARATORS},
    "json": {"Polars": lambda at, path: at.frame.write_json(path)},
    "xml": {"pandas": lambda at, path: at.pandas.to_xml(path, index=False)},
    "html": {"pandas": lambda at, path: at.pandas.to_html(path, index=False)},
    "fwf": {"pandas": lambda at, path: at.pandas.to_string(path, index=False)},
    "md": {"pandas": lambda at, path: at.pandas.to_markdown(path, index=False)},
    "xlsx": {"pandas": lambda at, path: at.pandas.to_excel(path, index=False)},
    "parquet": {"PyArrow": lambda at, path: parquet.write_table(at.table, path)},
    "arrow": {"PyArrow": lambda at, path: write_arrow(at.table, path)},
    "arrows": {"Polars": lambda at, path: at.frame.write_ipc_stream(path)},
    "bson": {
        "PyMongo": lambda at, path: Path(path).write_bytes(
            b"".join(map(bson.encode, at.frame.to_dicts()))
        )
    },
    "h5": {"h5py": write_h5},
    "hdfstore": {
        "pandas": lambda at, path: at.pandas.to_hdf(path, key="t", format="table", index=False)
    },
    "npy": {"NumPy": lambda at, path: np.save(path, records_of(at, "U"))},
    "dta": {"pandas": lambda at, path: at.pandas.to_stata(path, write_index=False, version=118)},
    "sav": {"pyreadstat": lambda at, path: pyreadstat.write_sav(at.pandas, path)},
    "xpt": {"pyreadstat": lambda at, path: pyreadstat.write_xport(at.pandas, path)},
}


def run(command: list[Any], output: Path | None = None) -> None:
    with open(output or "/dev/null", "wb") as file:
        subprocess.run(command, stdout=file, stderr=subprocess.DEVNULL, check=True)


class Way(NamedTuple):
    seconds: float
    tools: tuple[str, ...]

    def then(self, other: "Way") -> "Way":
        return Way(self.seconds + other.seconds, tuple(dict.fromkeys(self.tools + other.tools)))


NO_WAY = Way(math.inf, ())


class Peers:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.measured: dict[tuple[str, str], Way] = {}

    def fastest(self, start: str, end: str) -> Way:
        ways = [self.step(start, end)]
        after, before = NEXT_TO.get(start, MEMORY), NEXT_TO.get(end, MEMORY)
        if start != MEMORY and after != end:
            ways.append(self.step(start, after).then(self.fastest(after, end)))
        if end != MEMORY and before != start:
            ways.append(self.fastest(start, before).then(self.step(before, end)))
        return min(ways)

    def step(self, start: str, end: str) -> Way:
        if (start, end) not in self.measured:
            best = NO_WAY
            for tool, work in self.tools(start, end).items():
                if start != MEMORY:
                    self.places.source(start)
                try:
                    hopeless = min(1, 3 * best.seconds)
                    took = median_seconds(work, partial(self.prepare, end), hopeless)
                except Exception:  # each library has its own, for a table that it cannot take
                    continue
                best = min(best, Way(took, (tool,)))
            self.measured[start, end] = best
        return self.measured[start, end]

    def prepare(self, end: str) -> None:
        """The loaders of SQL stores are given their table."""
        self.places.clear(end)
        if NEXT_TO.get(end) == "csv":
            into(self.places.truth, self.places.uri("target", end), "--limit=0")

    def tools(self, start: str, end: str) -> dict[str, Work]:
        places, whole = self.places, self.places.shape.changes_late
        source, target = places.path("source", start), places.path("target", end)
        has_times = any(each.is_temporal() for each in places.frame.dtypes)
        found: dict[str, Work] = {}
        if NEXT_TO.get(start) == end:
            found[CLIENTS[start]] = partial(run, self.exporter(start), target)
        if NEXT_TO.get(end) == start and "*" not in source.name:
            found[CLIENTS[end]] = partial(run, self.loader(end, source))
        if start in POLARS_SOURCES and end in POLARS_TARGETS:
            typed = has_times and end in ("parquet", "arrow")
            found["Polars"] = lambda: polars_sink(polars_scan(source, typed, whole), target)
        if start in DUCKDB_FORMATS and end in DUCKDB_FORMATS:
            found["DuckDB"] = partial(by_duckdb, source, target, whole)
        if end == MEMORY:
            if start in POLARS_SOURCES:
                found["Polars"] = lambda: polars_scan(source, has_times, whole).collect()
            for tool, read in READERS.get(start, {}).items():
                found.setdefault(tool, partial(self.read_each, read, source))
        if start == MEMORY:
            if end in POLARS_TARGETS:
                found["Polars"] = partial(polars_sink, places.frame.lazy(), target)
            for tool, write in WRITERS.get(end, {}).items():
                found[tool] = partial(write, places, str(target))
        return found

    @staticmethod
    def read_each(read: Callable[[str], Any], pattern: Path) -> list[Any]:
        return [read(path) for path in glob.glob(str(pattern))]

    def client(self, kind: str, name: str) -> list[Any]:
        if kind not in SERVERS:
            return ["sqlite3", "-csv", "-header", self.places.path(name, kind)]
        server = self.places.servers.of(kind)
        if kind == "mongodb":
            return [f"--uri={server.uri('bench')}", "--quiet", "-c", name]
        return list(server.client("bench"))

    def exporter(self, kind: str) -> list[Any]:
        client = self.client(kind, "source")
        return {
            "sqlite": [*client, "select * from t"],
            "postgresql": [*client, "-c", "copy source to stdout (format csv, header)"],
            "mysql": [*client, "--quick", "-e", "select * from source"],
            "mongodb": ["mongoexport", *client],
        }[kind]

    def loader(self, kind: str, source: Path) -> list[Any]:
        client = self.client(kind, "target")
        load = f"""load data local infile '{source}' into table target character set utf8mb4
            fields terminated by ',' optionally enclosed by '"' escaped by '' ignore 1 lines"""
        return {
            "sqlite": [*client, f".import --csv --skip 1 {source} t"],
            "postgresql": [*client, "-c", rf"\copy target from '{source}' (format csv, header)"],
            "mysql": [*client, "--local-infile", "-e", load],
            "mongodb": ["mongoimport", *client, "-j2", "--file", source],
        }[kind]
