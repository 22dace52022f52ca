"""Reads and writes each format at one size and at ten times that, and compares time and memory."""

import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from places import EVERY_FORMAT, Places, Servers, into
from shapes import SHAPES
from timing import INTO, peak_mib, print_head, print_row, scratch_folder, seconds_of

ROWS = 500_000
ROWS_OF_A_SHEET = 100_000  # ten times more would not fit one
OTHER_END = "arrows"
LAPS = 5
ENOUGH_SECONDS = 3


class Use(NamedTuple):
    seconds: float
    mib: float


def use_of(places: Places, start: str, end: str) -> Use:
    words = places.source(start), places.uri("target", end)
    places.clear(end)
    peak = peak_mib(INTO, *words, "--quiet")
    # The fastest lap counts, since a virtual machine's first use of a page can cost ten times more.
    laps: list[float] = []
    while len(laps) < LAPS and sum(laps) < ENOUGH_SECONDS:
        places.clear(end)
        laps.append(seconds_of(partial(into, *words)))
    return Use(min(laps), peak)


def uses_of(kind: str, row_count: int, servers: Servers) -> list[Use]:
    shape = SHAPES["stock"]
    with scratch_folder() as folder:
        places = Places(shape, row_count / shape.row_count, Path(folder), servers)
        return [use_of(places, kind, OTHER_END), use_of(places, OTHER_END, kind)]


def main(kinds: list[str]) -> None:
    print_head("Format", "Reading: time grows", "Peak (MiB)", "Writing: time grows", "Peak (MiB)")
    with Servers() as servers:
        for kind in kinds:
            rows = ROWS_OF_A_SHEET if kind == "xlsx" else ROWS
            usual, large = (uses_of(kind, count, servers) for count in (rows, 10 * rows))
            cells = []
            for few, many in zip(usual, large, strict=True):
                cells += [f"{many.seconds / few.seconds:.1f}x", f"{few.mib:.0f} to {many.mib:.0f}"]
            print_row(kind, *cells)


if __name__ == "__main__":
    main(sys.argv[1:] or EVERY_FORMAT)
