"""Checks the daemon under mixed load, and while it and its workers are killed.

Run it with any Python: python3 bench/soak.py mixed|kills [FOLDER]
It exits with an error at the first wrong answer.
"""

import asyncio
import gzip
import http.client
import json
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from daemon import AUTHORIZATION, HOST, TOKEN, free_port, intod, running, start, workers_of

REQUESTS = 100_000
CONNECTIONS = 200
JOBS = 300
JOB_ROWS = 20_000


class Case(NamedTuple):
    name: str
    head: str  # the request's first line and any headers of its own
    body: bytes
    status: int  # 0 if the client leaves before the answer
    wanted: bytes  # all of a result; a part of anything else
    is_result: bool = False


def draw_case(chance: random.Random, number: int) -> Case:
    """Each has numbers of its own, so that an answer to another request would show."""
    values = range(number * 1000, number * 1000 + chance.choice([1, 20, 300]))
    if number % 2000 == 0:
        values = range(number, number + 150_000)
    table = b"n,t\n" + b"".join(b"%d,k%d\n" % (n, n) for n in values)
    lines = b"".join(b'{"n":%d,"t":"k%d"}\n' % (n, n) for n in values)
    stream, plain = "POST /v1/stream?", "POST /v1/stream?from=csv&to=jsonl HTTP/1.1"
    part = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
    as_form = "to=jsonl HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=edge"
    cases = [
        lambda: Case("csv", plain, table, 200, lines, True),
        lambda: Case("jsonl", stream + "from=jsonl&to=csv HTTP/1.1", lines, 200, table, True),
        lambda: Case(
            "gzip", plain + "\r\nContent-Encoding: gzip", gzip.compress(table, 1), 200, lines, True
        ),
        lambda: Case(
            "form", stream + as_form, part + table + b"\r\n--edge--\r\n", 200, lines, True
        ),
        lambda: Case(
            "reroute", plain, b'a\n%d"\n' % number, 200, b'{"a":"%d\\""}\n' % number, True
        ),
        lambda: Case("parquet", stream + "from=csv&to=parquet HTTP/1.1", table, 200, b"PAR1"),
        lambda: Case("root", stream + "source=a.csv&to=csv HTTP/1.1", b"", 200, b"a\n1\n", True),
        lambda: Case(
            "discover",
            "POST /v1/discover?from=csv HTTP/1.1",
            table,
            200,
            b'"rows":%d,' % len(values),
        ),
        lambda: Case("bad row", plain, table + b"1,2,3\n", 422, b'"line":%d,' % (len(values) + 2)),
        lambda: Case(
            "bad parquet",
            stream + "from=parquet&to=csv HTTP/1.1",
            b"PAR1" + table + b"PAR1",
            422,
            b"bad-data",
        ),
        lambda: Case("bad option", stream + f"x{number}=1 HTTP/1.1", table, 400, b"--x%d" % number),
        lambda: Case("bad JSON", "POST /v1/convert HTTP/1.1", b'{"source":', 400, b"wrong-usage"),
        lambda: Case(
            "no file", stream + f"source={number}.csv&to=csv HTTP/1.1", b"", 404, b"%d.csv" % number
        ),
        lambda: Case("outside", stream + "source=../a.csv&to=csv HTTP/1.1", b"", 403, b"denied"),
        lambda: Case("no token", plain + "\r\nAuthorization: Bearer wrong", table, 401, b"token"),
        lambda: Case("leaves", plain, table, 0, b""),
    ]
    return chance.choices(cases, [4, 2, *[1] * (len(cases) - 3), 0.2])[0]()


def usage(process: int) -> tuple[float, float, int, int]:
    """MiB of the daemon and of its workers, and descriptors of each."""
    sizes, counts = [], []
    for each in [process, *workers_of(process)]:
        with suppress(OSError):
            sizes.append(int(Path(f"/proc/{each}/statm").read_text().split()[1]) / 256)
            counts.append(len(os.listdir(f"/proc/{each}/fd")))
    return sizes[0], sum(sizes[1:]), counts[0], sum(counts[1:])


async def call_in_turn(
    port: int, numbers: Any, seen: Counter[str], process: int, seed: int
) -> None:
    chance = random.Random(seed)
    reader, writer = await asyncio.open_connection(HOST, port)
    for number in numbers:
        if number % (REQUESTS // 10) == 0:
            print("| {} | {:.0f} | {:.0f} | {} | {} |".format(number, *usage(process)), flush=True)
        case = draw_case(chance, number)
        head = f"{case.head}\r\nHost: {HOST}\r\n{AUTHORIZATION}\r\n"
        head += f"Content-Length: {len(case.body)}\r\n\r\n"
        writer.write(head.encode() + case.body[: None if case.status else chance.choice([None, 5])])
        seen[case.name] += 1
        if not case.status:
            writer.close()
            reader, writer = await asyncio.open_connection(HOST, port)
            continue
        answer = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(answer.split(b"Content-Length: ")[1].split()[0]))
        if int(answer.split()[1]) != case.status or not (
            body == case.wanted if case.is_result else case.wanted in body
        ):
            sys.exit(f"a wrong answer to '{case.name}': {answer!r} {body[:500]!r}")
    writer.close()


async def mixed(folder: Path) -> None:
    port = free_port()
    seen: Counter[str] = Counter()
    numbers = iter(range(1, REQUESTS + 1))
    with running(intod(folder, port), folder / "log") as daemon:
        (folder / "root/a.csv").write_text("a\n1\n")
        print(
            "| Requests | Daemon (MiB) | Workers (MiB) | Its descriptors | Theirs |"
            "\n|---|---|---|---|---|"
        )
        await asyncio.gather(
            *(call_in_turn(port, numbers, seen, daemon.pid, seed) for seed in range(CONNECTIONS))
        )
        await asyncio.sleep(1)
        print("| idle | {:.0f} | {:.0f} | {} | {} |".format(*usage(daemon.pid)))
    print(f"\nAll {sum(seen.values())} were answered rightly, or left: {dict(seen)}")


def ask(port: int, method: str, path: str, body: bytes = b"", **headers: str) -> Any:
    with closing(http.client.HTTPConnection(HOST, port)) as connection:
        connection.request(method, path, body, {"Authorization": f"Bearer {TOKEN}", **headers})
        return json.load(connection.getresponse())


def rows_by_job(root: Path) -> Counter[int]:
    found = Counter(
        int(line.split(",")[0]) for line in (root / "a.csv").read_text().splitlines()[1:]
    )
    with closing(sqlite3.connect(root / "a.db")) as database:
        if database.execute("PRAGMA integrity_check").fetchall() != [("ok",)]:
            sys.exit("the database is damaged")
        return found + Counter(dict(database.execute("SELECT job, count(*) FROM t GROUP BY job")))


def kills(folder: Path) -> None:
    """Each job appends rows that bear its number, to a file or to a database."""
    port, chance = free_port(), random.Random(1)
    command = [*intod(folder, port), "--retry-delay=1", "--retries=100"]
    daemon = start(command, folder / "log")
    killed: Counter[str] = Counter()
    jobs = []
    try:
        for number in range(JOBS):
            path = f"/v1/jobs?from=csv&append&target={'a.db::t' if number % 2 else 'a.csv'}"
            body = b"job,row\n" + b"".join(b"%d,%d\n" % (number, row) for row in range(JOB_ROWS))
            jobs.append(ask(port, "POST", path, body)["id"])
            time.sleep(chance.uniform(0, 0.03))
            whom = chance.choice(["nobody", "workers", "daemon", "both"])
            killed[whom] += 1
            for worker in workers_of(daemon.pid) if whom in ("workers", "both") else []:
                with suppress(ProcessLookupError):
                    os.kill(worker, signal.SIGKILL)
            if whom in ("daemon", "both"):
                daemon.kill()
                daemon.wait()
                daemon = start(command, folder / "log")
        ends = [ask(port, "GET", f"/v1/jobs/{job}?wait=60") for job in jobs]
    finally:
        daemon.terminate()
        daemon.wait()
    rows = rows_by_job(folder / "root")
    for number, end in enumerate(ends):
        if rows[number] not in {"done": [JOB_ROWS], "unknown": [0, JOB_ROWS]}.get(
            end.get("state"), []
        ):
            sys.exit(f"job {number} has {rows[number]} rows: {end}")
    print(f"Killed: {dict(killed)}. Attempts: {sum(end['attempts'] for end in ends)}.")
    print(
        "Jobs by state and rows:",
        dict(Counter((end["state"], rows[n]) for n, end in enumerate(ends))),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[2] if len(sys.argv) > 2 else None) as scratch:
        if sys.argv[1] == "kills":
            kills(Path(scratch))
        else:
            asyncio.run(mixed(Path(scratch)))
