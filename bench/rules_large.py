"""Sorts and joins a CSV file of 5 GB with --memory 256M, checks the results, and prints the peaks.

scripts/bench rules_large [FOLDER]
The folder and TMPDIR need 40 GB between them.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import INTO

from rules import TABLES, joining

COPIES = 50


def measure(name: str, folder: Path, *words: str) -> pl.LazyFrame:
    figures = f"{name}: %e s, %U s user, %S s system, a peak of %M KiB"
    command = ["time", "-f", figures, str(INTO), *words, "--memory=256M", "--replace"]
    subprocess.run(command, cwd=folder, check=True)
    return pl.scan_csv(folder / "out.csv")


def column(table: pl.LazyFrame, name: str) -> pl.Series:
    return table.select(name).collect(engine="streaming").to_series()


def main(folder: Path) -> None:
    sales, customers = (TABLES[name](np.random.default_rng(1)) for name in ("sales", "customers"))
    customers.write_csv(folder / "customers.csv")
    header, _, body = sales.write_csv().encode().partition(b"\n")
    with (folder / "sales.csv").open("wb") as file:
        file.writelines([header + b"\n", *[body] * COPIES])
    print(f"{(folder / 'sales.csv').stat().st_size / 1e9:.2f} GB", flush=True)

    found = measure("sort", folder, "sales.csv", "out.csv", "--sort=price")
    groups = sales.sort("price", maintain_order=True).partition_by("price")
    wanted = np.concatenate([np.tile(group["id"], COPIES) for group in groups])
    if not np.array_equal(column(found, "id"), wanted):
        sys.exit("the rows are not in their stable order")

    job = joining("join", "customers", "customer")
    (folder / "plan.json").write_text(json.dumps({"rules": job.rules}))
    inputs = (f"--input={name}={name}.csv" for name in job.tables)
    found = measure("join", folder, "run", "plan.json", *inputs, "--output=joined=out.csv")
    ratings = sales.join(customers, "customer", "left", maintain_order="left")["rating"]
    if not np.array_equal(column(found, "rating"), np.tile(ratings, COPIES)):
        sys.exit("the rows did not meet their matches")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if len(sys.argv) > 1 else "/tmp") as path:
        main(Path(path))
