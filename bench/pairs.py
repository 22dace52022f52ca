"""Times the command beside the fastest peer, from each source format to each target format."""

import argparse
import math
import statistics
from collections.abc import Iterator
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import NamedTuple

from chart import chart
from peers import Peers, Way
from places import EVERY_FORMAT, Places, Servers, into
from shapes import SHAPES
from timing import median_seconds, print_head, print_row, scratch_folder

COMMON_FORMATS = ["csv", "jsonl", "parquet", "arrow"]


class Race(NamedTuple):
    shape: str
    start: str
    end: str
    seconds: float
    peer: Way

    @property
    def ratio(self) -> float:
        return self.peer.seconds / self.seconds


def races(
    shape: str, sources: list[str], targets: list[str], scale: float, servers: Servers
) -> Iterator[Race]:
    with scratch_folder() as folder:
        places = Places(SHAPES[shape], scale, Path(folder), servers)
        peers = Peers(places)
        for start, end in product(sources, targets):
            if start not in (places.shape.only_sources or sources):
                continue
            try:
                convert = partial(into, places.source(start), places.uri("target", end))
                seconds = median_seconds(convert, partial(places.clear, end))
            except RuntimeError as refusal:
                print_row(shape, f"{start} to {end}", refusal, "", "")
                continue
            places.check(end)
            yield Race(shape, start, end, seconds, peers.fastest(start, end))


def print_race(race: Race) -> None:
    peer = f"{race.peer.seconds:.3f} ({', '.join(race.peer.tools)})", f"{race.ratio:.1f}x"
    cells = peer if race.peer.seconds < math.inf else ("none", "")
    print_row(race.shape, f"{race.start} to {race.end}", f"{race.seconds:.3f}", *cells)


def print_grid(done: list[Race]) -> None:
    ratios = {(race.start, race.end): race.ratio for race in done if race.ratio < math.inf}
    targets = dict.fromkeys(race.end for race in done)
    print_head("From, to", *targets)
    for start in dict.fromkeys(race.start for race in done):
        row = [ratios.get((start, end)) for end in targets]
        print_row(start, *(f"{ratio:.{int(ratio < 9.95)}f}" if ratio else "" for ratio in row))


def draw(done: list[Race], path: Path) -> None:
    bars = []
    for shape, group in groupby(done, lambda race: race.shape):
        ratios = [race.ratio for race in group if race.ratio < math.inf]
        spread = f"({min(ratios):.1f} to {max(ratios):.1f})"
        bars.append((SHAPES[shape].summary, statistics.geometric_mean(ratios), spread))
    path.write_text(
        chart("Speed over the fastest peer: the mean of all pairs, and their range", bars)
    )


def summary(done: list[Race]) -> str:
    ratios = [race.ratio for race in done if race.ratio < math.inf] or [math.nan]
    short = sum(ratio < 2 for ratio in ratios)
    mean = statistics.geometric_mean(ratios)
    return (
        f"{len(done)} jobs: geometric mean {mean:.1f}x, worst {min(ratios):.1f}x, {short} under 2x"
    )


def main() -> None:
    def names(text: str) -> list[str]:
        return EVERY_FORMAT if text == "all" else text.split(",")

    parser = argparse.ArgumentParser(description=__doc__)
    formats = f"with commas, or all: {', '.join(EVERY_FORMAT)} (default: the four most common)"
    parser.add_argument("shapes", nargs="*", help=f"{', '.join(SHAPES)} (default: all but stock)")
    parser.add_argument("--sources", type=names, default=COMMON_FORMATS, help=formats)
    parser.add_argument("--targets", type=names, default=COMMON_FORMATS, help="the same, and md")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of rows")
    parser.add_argument("--grid", action="store_true", help="end with one shape's ratios as a grid")
    parser.add_argument("--chart", type=Path, help="draw each shape's ratios into this SVG file")
    options = parser.parse_args()
    done = []
    print_head("Table", "Conversion", "into (s)", "Fastest peer (s)", "Ratio")
    with Servers() as servers:
        for shape in options.shapes or list(SHAPES)[1:]:
            for race in races(shape, options.sources, options.targets, options.scale, servers):
                print_race(race)
                done.append(race)
    if options.grid:
        print_grid(done)
    if options.chart:
        draw(done, options.chart)
    print(f"\n{summary(done)}")


if __name__ == "__main__":
    main()
