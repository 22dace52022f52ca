"""Times the Python package beside Polars, PyArrow and pandas, and prints a Markdown table.

scripts/bench objects [FILE.csv ...]
Without files it makes up two tables. It starts a PostgreSQL of its own, as the tests do.
"""

import importlib
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sized
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
from peers import polars_sink
from places import python_package
from shapes import readings, reviews
from timing import LAPS

into = python_package().into
FEW_ROWS = 200_000


def race(job: str, tools: dict[str, Callable[[], object]], row_count: int) -> None:
    """Freeing a result does not count."""
    laps: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(LAPS):
        for name, tool in tools.items():
            began = time.perf_counter()
            made = tool()
            laps[name].append(time.perf_counter() - began)
            if isinstance(made, Sized) and len(made) != row_count:
                sys.exit(f"{name} gave {len(made)} rows in {job}")
            del made
    times = {name: statistics.median(each) for name, each in laps.items()}
    ours = times.pop("into")
    best = min(times, key=lambda name: times[name])
    print(
        f"| {job} | {ours:.4f} | {times[best]:.4f} ({best}) | {times[best] / ours:.1f}x |",
        flush=True,
    )


def reading(source: Path) -> pd.DataFrame:
    count = pl.scan_csv(source).select(pl.len()).collect().item()
    lines = pyarrow.csv.ParseOptions(newlines_in_values=True)
    tables: dict[str, Callable[[], object]] = {
        "Polars": lambda: pl.read_csv(source),
        "PyArrow": lambda: pyarrow.csv.read_csv(source, parse_options=lines),
        "into": lambda: into(pa.Table, source),
    }
    race(f"{source.stem}: CSV to a PyArrow table", tables, count)
    frames: dict[str, Callable[[], object]] = {
        "engine c": lambda: pd.read_csv(source),
        "into": lambda: into(pd.DataFrame, source),
    }
    try:
        pd.read_csv(source, engine="pyarrow")
        frames["engine pyarrow"] = lambda: pd.read_csv(source, engine="pyarrow")
    except pd.errors.ParserError:
        print(f"pandas' engine pyarrow cannot read {source.name}", file=sys.stderr)
    race(f"{source.stem}: CSV to a pandas frame", frames, count)
    return into(pd.DataFrame, source, limit=FEW_ROWS)


def loading(name: str, frame: pd.DataFrame, uri: str) -> None:
    table = pa.table(frame)
    lists: dict[str, Callable[[], object]] = {
        "Polars": lambda: pl.DataFrame(table).rows(),
        "into": lambda: into(list, table),
    }
    race(f"{name}: {len(frame):,} rows to a list", lists, len(frame))
    engine = uri.replace("postgresql:", "postgresql+psycopg:")
    loaders: dict[str, Callable[[], object]] = {
        "to_sql": lambda: frame.to_sql("theirs", engine, if_exists="replace", index=False),
        "into": lambda: into(f"{uri}::ours", frame, replace=True)["rows_written"],
    }
    race(f"{name}: {len(frame):,} rows of a frame to PostgreSQL", loaders, len(frame))
    if Counter(into(list, f"{uri}::ours")) != Counter(into(list, frame)):
        sys.exit(f"into changed values of {name}")


def main(folder: Path, sources: list[Path]) -> None:
    for make, count in [] if sources else [(readings, 2_000_000), (reviews, 1_000_000)]:
        sources.append(folder / f"{make.__name__}.csv")
        polars_sink(make(np.random.default_rng(1), count).lazy(), sources[-1], "%F %T")
    print("| Job | into (s) | Fastest peer (s) | Ratio |\n|---|---|---|---|")
    with importlib.import_module("servers").PostgreSQL() as server:
        for source in sources:
            loading(source.stem, reading(source), server.uri(server.new_database()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm") as path:
        main(Path(path), [Path(name) for name in sys.argv[1:]])
