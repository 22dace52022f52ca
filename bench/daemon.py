"""Starts intod for the scripts that measure it."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
HOST = "127.0.0.1"
TOKEN = "made-up"
AUTHORIZATION = f"Authorization: Bearer {TOKEN}"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def start(command: list[str], log: Path) -> subprocess.Popen[bytes]:
    """Returns once intod, or uvicorn, says that it listens."""
    with open(log, "ab") as file:
        before = file.tell()
        process = subprocess.Popen(command, stderr=file, env={**os.environ, "INTO_TOKEN": TOKEN})
    while process.poll() is None:
        if re.search(b"(listening|running) on", log.read_bytes()[before:]):
            return process
        time.sleep(0.01)
    raise RuntimeError(log.read_text()[-999:])


def intod(folder: Path, port: int) -> list[str]:
    (folder / "root").mkdir(exist_ok=True)
    places = [f"--root={folder}/root", f"--state={folder}/jobs", f"--spool={folder}"]
    return [str(BUILD / "intod"), f"--listen={HOST}:{port}", *places]


@contextmanager
def running(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    process = start(command, log)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def workers_of(process: int) -> list[int]:
    found: list[int] = []
    for path in Path(f"/proc/{process}/task").glob("*/children"):
        try:
            found += map(int, path.read_text().split())
        except OSError:  # the thread has ended
            continue
    return found


def processor_seconds(process: int) -> float:
    """Of a server and its workers, those that have ended included."""
    ticks = 0
    for each in [process, *workers_of(process)]:
        try:
            fields = Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()
        except OSError:
            if each == process:
                raise
            return processor_seconds(process)  # the worker's time has passed to the server
        ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
