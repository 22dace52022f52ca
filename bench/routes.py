"""Measures each edge's cost, and races the chosen route of a pair against its other routes."""

import json
import math
import resource
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from daemon import processor_seconds
from places import EVERY_FORMAT, Places, Servers, into
from shapes import SHAPES
from timing import print_head, print_row, scratch_folder

TABLES = ("stock", "readings")
ROWS = 500_000
SLOW_SECONDS = 0.5
LAPS = 5
# A run gives only the sum of a route's costs, so the others are reckoned from these.
ANCHORS = ("arrows.read", "fields.gather", "bson.read-raw")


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


def costs_of(runs: list[Run]) -> dict[str, float]:
    measured = {edge: run.costs[edge] for run in runs for edge in ANCHORS if edge in run.costs}
    for _ in runs:
        # Cheap routes first, so that no small cost is the difference of two large ones.
        for run in sorted(runs, key=lambda run: run.nanoseconds):
            if len(unknown := run.costs.keys() - measured.keys()) == 1:
                known = sum(measured.get(edge, 0) for edge in run.costs)
                measured[unknown.pop()] = run.nanoseconds - known
                break
    return measured


def race(name: str, kinds: list[str], servers: Servers) -> Iterator[Run]:
    pairs = [("arrows", "arrows")]
    for kind in kinds:
        pairs += [(kind, "arrows"), ("arrows", kind), ("csv", kind), (kind, kind)]
    pairs += [("bson", "mongodb"), ("mongodb", "bson")] if "mongodb" in kinds else []
    with scratch_folder() as folder:
        places = Places(SHAPES[name], ROWS / SHAPES[name].row_count, Path(folder), servers)
        for start, end in dict.fromkeys(pairs):
            chosen, *others = runs_of(places, start, end)
            places.clear(end)
            yield from [chosen, *others]
            if others:
                both = chosen, min(others, key=lambda run: run.seconds)
                cells = [f"{run.seconds:.3f} ({', '.join(run.costs)})" for run in both]
                print_row(name, f"{start} to {end}", *cells)


def main(kinds: list[str]) -> None:
    print_head("Table", "Conversion", "The chosen route (s)", "The fastest other (s)")
    with Servers() as servers:
        runs = [list(race(name, kinds, servers)) for name in TABLES]
    declared = {edge: cost for run in runs[0] for edge, cost in run.costs.items()}
    measured = list(map(costs_of, runs))
    print_head("Edge", "Declared (ns)", *TABLES)
    for edge in sorted(declared):
        print_row(edge, declared[edge], *(f"{each.get(edge, math.nan):.1f}" for each in measured))


if __name__ == "__main__":
    main(sys.argv[1:] or EVERY_FORMAT)
