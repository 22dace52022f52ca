"""Reads and writes each format at one size and at ten times that, and compares time and memory."""

import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from places import EVERY_FORMAT, Places, Servers, into
from shapes import SHAPES
from timing import INTO, median_seconds, peak_mib, print_head, print_row, scratch_folder

ROWS = 500_000
ROWS_OF_A_SHEET = 100_000  # ten times more would not fit one
OTHER_END = "arrows"


class Use(NamedTuple):
    seconds: float
    mib: float


def use_of(places: Places, start: str, end: str) -> Use:
    words = places.source(start), places.uri("target", end)
    seconds = median_seconds(partial(into, *words), partial(places.clear, end))
    places.clear(end)
    return Use(seconds, peak_mib(INTO, *words, "--quiet"))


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
