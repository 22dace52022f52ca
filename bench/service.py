"""Times the daemon: large conversions beside the command, and small ones beside Polars.

scripts/bench service large|small [FOLDER]
"""

import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from daemon import AUTHORIZATION, BUILD, HOST, free_port, intod, processor_seconds, running
from shapes import readings

LAPS = 5
WRK_SECONDS = 4


def curl(url: str, upload: Path, *words: str) -> None:
    command = ["curl", "-sSf", "--noproxy", "*", "-H", AUTHORIZATION, "-H", "Expect:", "-X", "POST"]
    subprocess.run([*command, "-T", upload, "-o", os.devnull, *words, url], check=True)


def only_move_bytes(listener: socket.socket, expected: int, result: Path) -> None:
    """The least that any server must do: take in the upload, and send a file that is ready."""
    connection, _ = listener.accept()
    with connection, open(result, "rb") as file:
        room = bytearray(1 << 20)
        head = connection.recv(1 << 16)
        expected -= len(head.partition(b"\r\n\r\n")[2])
        while expected > 0:
            expected -= connection.recv_into(room)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % result.stat().st_size)
        connection.sendfile(file)


def loopback(source: Path, result: Path) -> None:
    with socket.create_server((HOST, 0)) as listener:
        server = threading.Thread(
            target=only_move_bytes, args=(listener, source.stat().st_size, result)
        )
        server.start()
        curl(f"http://{HOST}:{listener.getsockname()[1]}/a", source)
        server.join()


def seconds_of(work: Callable[[], object], daemon: int) -> tuple[float, float]:
    """By the clock, and of all processors' time, which other load on the machine changes less."""
    before = sum(os.times()[:4]) + processor_seconds(daemon)
    began = time.perf_counter()
    work()
    took = time.perf_counter() - began
    time.sleep(0.1)  # for the daemon to free its spool
    return took, sum(os.times()[:4]) + processor_seconds(daemon) - before


def large(folder: Path, url: str, daemon: int) -> None:
    table = readings(np.random.default_rng(1), 2_500_000)
    table.write_csv(folder / "a.csv")
    table.write_parquet(folder / "a.parquet")
    print("| Conversion | Time | Command | Loopback | HTTP | (HTTP - loopback) / command |")
    print("|---|---|---|---|---|---|")
    for kind, to in (("csv", "jsonl"), ("csv", "parquet"), ("parquet", "csv")):
        source, result = folder / f"a.{kind}", folder / f"result.{to}"
        ways: list[Callable[[], object]] = [
            partial(subprocess.run, [BUILD / "into", source, result], check=True),
            partial(loopback, source, result),
            partial(curl, f"{url}/v1/stream?from={kind}&to={to}", source),
        ]
        laps = []
        for _ in range(LAPS):
            result.unlink(missing_ok=True)
            laps.append([seconds_of(way, daemon) for way in ways])
        sizes = f"{source.stat().st_size / 1e6:.0f} MB of {kind} to {to}"
        for clock, (alone, moving, served) in zip(
            ("clock", "processor"), np.median(laps, axis=0).T, strict=True
        ):
            times = f"{alone:.3f} s | {moving:.3f} s | {served:.3f} s"
            print(f"| {sizes} | {clock} | {times} | {(served - moving) / alone:.2f} |")


def load(name: str, url: str, script: Path, server: int) -> None:
    command = ["wrk", "-t1", "-c16", "--latency", "-s", str(script), url]
    subprocess.run([*command, "-d1"], check=True, capture_output=True)
    before = processor_seconds(server)
    said = subprocess.check_output([*command, f"-d{WRK_SECONDS}"], text=True)
    if "Non-2xx" in said or "Socket errors" in said:
        raise RuntimeError(said)
    rate, median, p99 = (
        re.findall(rf"{word}\s+(\S+)", said)[-1] for word in ("Requests/sec:", " 50%", " 99%")
    )
    each = (processor_seconds(server) - before) / int(re.findall(r"(\d+) requests in", said)[0])
    print(f"| {name} | {float(rate):.0f} | {median} | {p99} | {each * 1e6:.0f} us |")


def small(folder: Path, url: str, daemon: int) -> None:
    readings(np.random.default_rng(1), 1000).write_csv(folder / "a.csv")
    script = folder / "post.lua"
    name, value = AUTHORIZATION.split(": ")
    script.write_text(
        f'wrk.method = "POST"\nwrk.headers["{name}"] = "{value}"\n'
        f'wrk.body = io.open("{folder}/a.csv"):read("*a")\n'
    )
    print(
        "| Server | Requests a second | Median | p99 | Processor time for one |"
        "\n|---|---|---|---|---|"
    )
    load("intod", f"{url}/v1/stream?from=csv&to=jsonl", script, daemon)
    for loop, parser in (("asyncio", "h11"), ("uvloop", "httptools")):
        port, log = free_port(), folder / f"{loop}.log"
        words = f"-m uvicorn polars_app:app --workers 2 --port {port} --loop {loop}"
        words += f" --http {parser} --lifespan off --no-access-log"
        with running(
            [sys.executable, *words.split(), f"--app-dir={Path(__file__).parent}"], log
        ) as peer:
            while log.read_text().count("Started server process") < 2:
                time.sleep(0.05)
            load(
                f"Polars, uvicorn with {loop} and {parser}",
                f"http://{HOST}:{port}/",
                script,
                peer.pid,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[2] if len(sys.argv) > 2 else None) as scratch:
        own = free_port()
        with running(intod(Path(scratch), own), Path(scratch) / "log") as started:
            measure = large if sys.argv[1] == "large" else small
            measure(Path(scratch), f"http://{HOST}:{own}", started.pid)
