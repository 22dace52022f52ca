"""Times the same conversions through the command, HTTP, the C library and Python."""

import ctypes
import http.client
import json
import os
import statistics
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from daemon import HOST, TOKEN, free_port, intod, running
from peers import Peers
from places import Places, Servers, into, python_package
from shapes import SHAPES
from timing import INTO, median_seconds, print_head, print_row, scratch_folder

PAIRS = [("csv", "jsonl"), ("csv", "parquet"), ("parquet", "csv")]
FEW_ROWS = 1000

Interface = Callable[[Path, Path], object]


def by_http(connection: http.client.HTTPConnection, source: Path, target: Path) -> None:
    request = json.dumps({"source": source.name, "target": target.name})
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    connection.request("POST", "/v1/convert", request.encode(), headers)
    if json.load(connection.getresponse())["status"] != "done":
        sys.exit(f"the daemon did not convert {source.name}")


def by_library(library: ctypes.CDLL, source: Path, target: Path) -> None:
    request = json.dumps({"source": str(source), "target": str(target)})
    answer = ctypes.c_char_p()
    if not library.into_call(b"convert", request.encode(), None, ctypes.byref(answer)):
        sys.exit(os.fsdecode(answer.value or b""))
    library.into_free(answer)


def interfaces(port: int) -> dict[str, Interface]:
    library = ctypes.CDLL(str(INTO.with_name("libinto.so")))
    library.into_call.restype = ctypes.c_bool
    package = python_package()
    return {
        "Command": into,
        "HTTP": partial(by_http, http.client.HTTPConnection(HOST, port)),
        "Library": partial(by_library, library),
        "Python": lambda source, target: package.into(target, source),
    }


def race(places: Places, ways: dict[str, Interface], start: str, end: str) -> list[str]:
    source, target = Path(places.source(start)), places.path("target", end)
    times = []
    for way in ways.values():
        # The median of several medians, since some of these take a millisecond.
        laps = partial(median_seconds, partial(way, source, target), partial(places.clear, end))
        times.append(statistics.median(laps() for _ in range(3)))
        places.check(end)
    peer = min(Peers(places).fastest(start, end) for _ in range(2))
    ours = [f"{each * 1000:.1f} ({peer.seconds / each:.1f}x)" for each in times]
    return [*ours, f"{peer.seconds * 1000:.1f} ({', '.join(peer.tools)})"]


def main() -> None:
    names = "Command (ms)", "HTTP", "Library", "Python", "Fastest peer"
    print_head("Table", "Conversion", *names)
    for name, is_small in product(["readings", "reviews"], [False, True]):
        shape, port = SHAPES[name], free_port()
        with (
            scratch_folder() as folder,
            running(intod(Path(folder), port), Path(folder) / "log"),
        ):
            scale = FEW_ROWS / shape.row_count if is_small else 1
            places = Places(shape, scale, Path(folder) / "root", Servers())
            for start, end in PAIRS:
                cells = race(places, interfaces(port), start, end)
                print_row(f"{name}, {len(places.frame):,} rows", f"{start} to {end}", *cells)


if __name__ == "__main__":
    main()
