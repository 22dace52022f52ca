"""CSV to partitioned Parquet on two Spark workers: `into` beside Spark's own reader and writer.

scripts/bench cluster FILE.csv COLUMN [COPIES] [FOLDER]
The input is the file's rows, COPIES times over, and COLUMN is the partition key. A third run loses
a worker halfway through its parts. The rows of `into` must be those of a local run.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import pyspark

PROJECT = Path(__file__).resolve().parent.parent
INTO = PROJECT / "build/into"
sys.path.append(str(PROJECT / "tests"))
from spark_cluster import Cluster  # noqa: E402

SPARK_JOB = """
import sys
from pyspark.sql import SparkSession
source, target, key = sys.argv[1:]
rows = SparkSession.builder.getOrCreate().read.csv(source, header=True, inferSchema=True)
rows.write.partitionBy(key).parquet(target)
"""


def sample_ticks(cluster: Any, ticks: dict[int, int]) -> None:
    """A task's short-lived program counts through the Python process that waits for it."""
    for member in (each for name in cluster.processes for each in cluster.members(name)):
        with suppress(OSError):
            name, _, rest = Path(f"/proc/{member}/stat").read_text().rpartition(")")
            times = list(map(int, rest.split()[11:15]))
            if not name.endswith("(into"):
                ticks[member] = sum(times if "(python" in name else times[:2])


def measure(name: str, cluster: Any, words: list[Any], poll: Callable[[], None]) -> float:
    ticks: dict[int, int] = {}
    sample_ticks(cluster, ticks)
    ticks_before, start = sum(ticks.values()), time.monotonic()
    with open(cluster.path / "client.log", "w") as log:
        running = subprocess.Popen(list(map(str, words)), env=cluster.variables, stderr=log)
    while not (ended := os.wait4(running.pid, os.WNOHANG))[0]:
        time.sleep(0.2)
        sample_ticks(cluster, ticks)
        poll()
    seconds = time.monotonic() - start
    _, running.returncode, client = ended
    assert running.returncode == 0, (cluster.path / "client.log").read_text()
    used = (sum(ticks.values()) - ticks_before) / os.sysconf("SC_CLK_TCK")
    print(
        f"| {name} | {seconds:.1f} | {used + client.ru_utime + client.ru_stime:.1f} |", flush=True
    )
    return seconds


def digest(folder: Path) -> tuple[Any, ...]:
    """The number of rows, a checksum of them, and the schema."""
    rows = f"read_parquet('{folder}/*/*.parquet', hive_partitioning = true)"
    sums = duckdb.sql(f"select count(*), sum(hash(t)) from {rows} t").fetchall()[0]
    return *sums, duckdb.sql(f"describe from {rows}").fetchall()


def compare(source: Path, key: str, cluster: Any) -> None:
    folder = source.parent
    (folder / "job.py").write_text(SPARK_JOB)

    def into(name: str) -> list[Any]:
        words = [INTO, source, f"{folder / name}/", "--partition-by", key]
        return words + ["--engine", "spark", "--master", cluster.url] * (name != "local")

    def lose_worker() -> None:
        surveys, parts = (len(list(folder.glob(f"_into-*/*-{x}"))) for x in ("survey", "part"))
        if parts and 2 * parts >= surveys and "second" in cluster.processes:
            cluster.kill("second")

    print(f"{source.stat().st_size / 1e9:.2f} GB\n\n| Run | Seconds | CPU seconds |\n|---|---|---|")
    measure("into, without Spark", cluster, into("local"), lambda: None)
    ours = measure("into on Spark", cluster, into("whole"), lambda: None)
    job = [cluster.home / "bin/spark-submit", "--master", cluster.url, folder / "job.py"]
    theirs = measure("Spark alone", cluster, [*job, source, folder / "spark", key], lambda: None)
    measure("into on Spark, losing a worker", cluster, into("killed"), lose_worker)
    wanted = digest(folder / "local")
    assert "second" not in cluster.processes, "the input is too small to lose a worker halfway"
    assert digest(folder / "whole") == digest(folder / "killed") == wanted
    assert digest(folder / "spark")[0] == wanted[0]
    print(f"\n{theirs / ours:.1f} times as fast; the {wanted[0]} rows equal the local run's.")


def main(path: str, key: str, copies: str = "10", scratch: str | None = None) -> None:
    header, _, rows = Path(path).read_bytes().partition(b"\n")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        source = Path(folder, "input.csv").resolve()
        with open(source, "wb") as out:
            out.writelines([header + b"\n", *[rows] * int(copies)])
        with Cluster(Path(pyspark.__file__).parent, scratch=folder) as cluster:
            compare(source, key, cluster)


if __name__ == "__main__":
    main(*sys.argv[1:])
