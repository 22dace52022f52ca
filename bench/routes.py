"""Measures each edge's cost, and races the chosen route of a pair against its other routes."""

import json
import resource
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from daemon import processor_seconds
from places import EVERY_FORMAT, Places, Servers, into
from shapes import SHAPES
from timing import print_head, print_row, scratch_folder

ROWS = 1_000_000
SLOW_SECONDS = 1
LAPS = 5
# A run gives only the sum of a route's costs, so the others are reckoned from these two.
ANCHORS = ("arrows.read", "fields.gather")


class Run(NamedTuple):
    seconds: float
    nanoseconds: float  # of the processor for each value, a server's share included
    costs: dict[str, float]  # as the route's edges declare them


def spent_seconds(servers: Servers) -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    served = sum(processor_seconds(each.process.pid) for each in servers.started.values())
    return children.ru_utime + children.ru_stime + served


def run_once(places: Places, start: str, end: str, excluded: list[str]) -> Run:
    words = places.source(start), places.uri("target", end)
    places.clear(end)
    before = spent_seconds(places.servers)
    report = json.loads(into(*words, "--json", *(f"--exclude-edge={e}" for e in excluded)))
    spent = spent_seconds(places.servers) - before
    costs = {step["edge"]: step["cost"] for step in report["route"]}
    return Run(report["seconds"], spent * 1e9 / places.frame.height / places.frame.width, costs)


def best_run(places: Places, start: str, end: str, excluded: list[str]) -> Run:
    runs = [run_once(places, start, end, excluded)]
    while len(runs) < LAPS and runs[0].seconds < SLOW_SECONDS:
        runs.append(run_once(places, start, end, excluded))
    return min(runs, key=lambda run: run.seconds)


def runs_of(places: Places, start: str, end: str) -> Iterator[Run]:
    """The chosen route, and then each that is taken when one of its edges is excluded."""
    yield (chosen := best_run(places, start, end, []))
    for edge in chosen.costs:
        try:
            yield best_run(places, start, end, [edge])
        except RuntimeError:  # no route is left
            continue


def print_costs(runs: list[Run]) -> None:
    declared = {edge: cost for run in runs for edge, cost in run.costs.items()}
    measured = {edge: declared[edge] for edge in ANCHORS if edge in declared}
    for _ in declared:
        # Cheap routes first, so that no small cost is the difference of two large ones.
        for run in sorted(runs, key=lambda run: run.nanoseconds):
            if len(unknown := run.costs.keys() - measured.keys()) == 1:
                known = sum(measured.get(edge, 0) for edge in run.costs)
                measured[unknown.pop()] = run.nanoseconds - known
                break
    print_head("Edge", "Declared (ns)", "Measured (ns)")
    for edge in sorted(measured):
        print_row(edge, declared[edge], f"{measured[edge]:.1f}")


def main(kinds: list[str]) -> None:
    shape = SHAPES["stock"]
    pairs = [("arrows", "arrows")]
    for kind in kinds:
        pairs += [(kind, "arrows"), ("arrows", kind), ("csv", kind), (kind, kind)]
    everything = []
    print_head("Conversion", "Chosen route", "Seconds", "Next route", "Seconds")
    with Servers() as servers, scratch_folder() as folder:
        places = Places(shape, ROWS / shape.row_count, Path(folder), servers)
        for start, end in dict.fromkeys(pairs):
            chosen, *others = runs = list(runs_of(places, start, end))
            places.clear(end)
            everything += runs
            if others:
                both = chosen, min(others, key=lambda run: run.seconds)
                cells = [cell for run in both for cell in (", ".join(run.costs), run.seconds)]
                print_row(f"{start} to {end}", *cells)
    print_costs(everything)


if __name__ == "__main__":
    main(sys.argv[1:] or EVERY_FORMAT)
