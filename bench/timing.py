"""What the benchmarks share: the program, and how a race is timed."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

INTO = Path(__file__).resolve().parent.parent / "build/into"
LAPS = 3

Work = Callable[[], object]


def seconds_of(work: Work) -> float:
    """Freeing the result does not count."""
    began = time.perf_counter()
    result = work()
    took = time.perf_counter() - began
    del result
    return took


def median_seconds(work: Work, prepare: Work, hopeless_seconds: float = 1) -> float:
    """One lap is enough for work that takes longer than `hopeless_seconds`."""
    laps: list[float] = []
    while len(laps) < LAPS and not (laps and laps[0] > hopeless_seconds):
        prepare()
        laps.append(seconds_of(work))
    return statistics.median(laps)


def peak_mib(*command: object) -> float:
    """Through time(1), since a child of this process would count our memory as its own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        subprocess.run(["time", "-f%M", "-o", peak.name, *map(str, command)], check=True)
        return int(peak.read()) / 1024


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(dir="/dev/shm", prefix="into-bench-")


def print_head(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|", flush=True)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
