"""Times rules beside DuckDB and Polars, file to file, and prints a Markdown table.

scripts/bench rules [PATTERN] [FOLDER]
The peers run in this process, with all the memory that they like. Except for a sort they may give
their rows in any order, while `into` keeps to 128 MiB and to the order that its rules promise.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
from peers import polars_scan, polars_sink
from polars.testing import assert_frame_equal
from shapes import reviews
from timing import INTO, LAPS

Tables = dict[str, pl.LazyFrame]


def sales(rng: np.random.Generator, count: int) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "id": np.arange(count),
            "day": np.datetime64("2020-01-01") + rng.integers(0, 1500, count),
            "customer": rng.integers(0, count // 2, count),
            "product": rng.integers(0, 50_000, count),
            "region": rng.choice(["north", "south", "east", "west", "overseas"], count),
            "quantity": rng.integers(1, 50, count),
            "price": rng.gamma(2, 20, count).round(2),
            "discount": rng.choice([0, 0.05, 0.1, 0.25], count),
        }
    )


def named(rng: np.random.Generator, key: str, count: int) -> pl.DataFrame:
    """A table to join to, with one row for each key."""
    return pl.select(
        pl.Series(key, rng.permutation(count)),
        name=pl.concat_str(pl.lit(key), pl.Series(rng.integers(0, 10**9, count))),
        rating=pl.Series(rng.random(count).round(3)),
    )


TABLES: dict[str, Callable[[np.random.Generator], pl.DataFrame]] = {
    "sales": lambda rng: sales(rng, 2_000_000),
    "reviews": lambda rng: reviews(rng, 1_000_000),
    "products": lambda rng: named(rng, "product", 50_000),
    "customers": lambda rng: named(rng, "customer", 1_000_000),
}


@dataclass
class Job:
    """The same work for each tool. A plan's rules go from the first table to the target."""

    name: str
    tables: list[str]
    rules: list[dict[str, Any]]
    sql: str
    polars: Callable[[Tables], pl.LazyFrame]
    is_ordered: bool = False


def grouping(name: str, table: str, key: str, **functions: str) -> Job:
    listed = ", ".join(f"{how}({column}) as {column}" for column, how in functions.items())
    return Job(
        name,
        [table],
        [{"AggregateRule": {"group_by": [key], "aggregations": functions}}],
        f"select {key}, {listed} from {table} group by {key}",
        lambda tables: (
            tables[table].group_by(key).agg(getattr(pl, how)(of) for of, how in functions.items())
        ),
    )


def joining(name: str, right: str, key: str) -> Job:
    inputs = {"named_input_left": "sales", "named_input_right": right, "named_output": "joined"}
    return Job(
        name,
        ["sales", right],
        [{"LeftJoinRule": {**inputs, "key_columns_left": [key]}}],
        f"from sales left join {right} using ({key})",
        lambda tables: tables["sales"].join(tables[right], on=key, how="left"),
    )


def sorting(name: str, table: str, key: str) -> Job:
    return Job(
        name,
        [table],
        [{"SortRule": {"sort_by": [key]}}],
        f"from {table} order by {key}",
        lambda tables: tables[table].sort(key, maintain_order=True),
        is_ordered=True,
    )


def deduping(name: str, table: str, key: str) -> Job:
    return Job(
        name,
        [table],
        [{"DedupeRule": {"columns": [key]}}],
        f"select distinct on ({key}) * from {table}",
        lambda tables: tables[table].unique(key, keep="first"),
    )


def filtering(name: str, condition: str) -> Job:
    formula = "quantity * price * (1 - discount)"
    return Job(
        name,
        ["sales"],
        [
            {"FilterRule": {"condition_expression": condition}},
            {"AddNewColumnRule": {"output_column": "total", "column_expression": formula}},
        ],
        f"select *, {formula} as total from sales where {condition}",
        lambda tables: (
            tables["sales"].filter(pl.sql_expr(condition)).with_columns(total=pl.sql_expr(formula))
        ),
    )


JOBS = [
    filtering("filter to 60% and add a column", "quantity > 20"),
    filtering("filter to 8% and add a column", "region == 'north' and price > 40"),
    grouping("group by, 5 groups", "sales", "region", quantity="sum", price="mean", id="count"),
    grouping("group by, 50,000 groups", "sales", "product", quantity="sum", price="mean"),
    grouping("group by, 865,000 groups", "sales", "customer", quantity="sum", price="mean"),
    grouping("group by text, 632,000 groups", "reviews", "author", stars="mean", product="max"),
    joining("join to 50,000 rows", "products", "product"),
    joining("join to 1,000,000 rows", "customers", "customer"),
    sorting("sort by a number", "sales", "price"),
    sorting("sort by text", "reviews", "author"),
    deduping("dedupe to 50,000 rows", "sales", "product"),
    deduping("dedupe to 865,000 rows", "sales", "customer"),
]


def by_into(job: Job, sources: dict[str, Path], target: Path) -> None:
    first, *others = job.tables
    plan = target.with_name("plan.json")
    plan.write_text(json.dumps({"rules": job.rules}))
    inputs = [f"--input={name}={path}" for name, path in sources.items()]
    words = ["run", str(plan), *inputs, f"--output=joined={target}"]
    subprocess.run(
        [
            str(INTO),
            *(words if others else [str(sources[first]), str(target), "--plan", str(plan)]),
        ],
        check=True,
    )


def by_duckdb(job: Job, sources: dict[str, Path], target: Path) -> None:
    tables = ", ".join(f"{name} as (from '{path}')" for name, path in sources.items())
    with duckdb.connect() as connection:
        connection.execute(f"copy (with {tables} {job.sql}) to '{target}'")


def by_polars(job: Job, sources: dict[str, Path], target: Path) -> None:
    polars_sink(job.polars({name: polars_scan(path) for name, path in sources.items()}), target)


def race(job: Job, sources: dict[str, Path], folder: Path, kind: str) -> str:
    tools = {"DuckDB": by_duckdb, "Polars": by_polars, "into": by_into}
    laps: dict[str, list[float]] = {name: [] for name in tools}
    for name in [*tools] * LAPS:
        target = folder / f"{name}.{kind}"
        target.unlink(missing_ok=True)
        began = time.perf_counter()
        tools[name](job, sources, target)
        laps[name].append(time.perf_counter() - began)
    results = [polars_scan(folder / f"{name}.{kind}").collect() for name in ("into", "Polars")]
    if not job.is_ordered:
        results = [each.sort(each.columns[0]) for each in results]
    assert_frame_equal(results[0], results[1], check_dtypes=False)
    duck, polar, ours = (statistics.median(times) for times in laps.values())
    return f"{ours:.3f} | {duck:.3f} | {polar:.3f} | {min(duck, polar) / ours:.1f}x"


def main(pattern: str, folder: Path) -> None:
    print("| Job | Files | into (s) | DuckDB (s) | Polars (s) | Ratio |\n" + "|---" * 6 + "|")
    for job in JOBS:
        for kind in ("csv", "parquet"):
            if not re.search(pattern, f"{job.name} {kind}"):
                continue
            sources = {name: folder / f"{name}.{kind}" for name in job.tables}
            for name, path in sources.items():
                if not path.exists():
                    polars_sink(TABLES[name](np.random.default_rng(1)).lazy(), path)
            print(f"| {job.name} | {kind} | {race(job, sources, folder, kind)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[2] if len(sys.argv) > 2 else "/dev/shm") as path:
        main(sys.argv[1] if len(sys.argv) > 1 else "", Path(path))
