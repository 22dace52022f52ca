"""Times CSV on S3 to Parquet on S3, beside Polars and PyArrow, against a MinIO on loopback.

scripts/bench s3 [FILE.csv ...]
Without files it makes up two tables. The peers run in this process, so their start does not count.
The server shares the cores with each tool. Each cell has the seconds that passed, and in brackets
the processor time of the tool and of the server.
"""

import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.csv
import pyarrow.fs
import pyarrow.parquet
from shapes import readings, reviews
from timing import INTO, LAPS

USER, PASSWORD = "bench", "made-up-s3cret"


def start_server(folder: Path) -> subprocess.Popen[bytes]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=f"http://{address}",
        AWS_ACCESS_KEY_ID=USER,
        AWS_SECRET_ACCESS_KEY=PASSWORD,
        AWS_REGION="us-east-1",
        AWS_ALLOW_HTTP="true",
        AWS_EC2_METADATA_DISABLED="true",
        no_proxy="127.0.0.1",
        MINIO_ROOT_USER=USER,
        MINIO_ROOT_PASSWORD=PASSWORD,
        MINIO_UPDATE="off",
        MINIO_BROWSER="off",
        MINIO_CI_CD="on",
    )
    (folder / "bench").mkdir()
    server = subprocess.Popen(["minio", "server", folder, "--quiet", "--address", address])
    while server.poll() is None:
        try:
            urllib.request.urlopen(f"http://{address}/minio/health/cluster").close()
            break
        except OSError:
            time.sleep(0.1)
    return server


def arrow_store() -> pyarrow.fs.S3FileSystem:
    url = os.environ["AWS_ENDPOINT_URL"]
    return pyarrow.fs.S3FileSystem(
        access_key=USER, secret_key=PASSWORD, endpoint_override=url, region="us-east-1"
    )


def by_into(source: str, target: str) -> None:
    subprocess.run([INTO, f"s3://{source}", f"s3://{target}", "--replace", "--quiet"], check=True)


def by_polars(source: str, target: str) -> None:
    names = [
        "AWS_ENDPOINT_URL",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_REGION",
        "AWS_ALLOW_HTTP",
    ]
    settings = {name.lower(): os.environ[name] for name in names}
    rows = pl.scan_csv(f"s3://{source}", try_parse_dates=True, storage_options=settings)
    rows.sink_parquet(f"s3://{target}", compression="snappy", storage_options=settings)


def by_pyarrow(source: str, target: str) -> None:
    store = arrow_store()
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
    rows = pyarrow.csv.read_csv(store.open_input_stream(source), parse_options=parsing)
    pyarrow.parquet.write_table(rows, target, filesystem=store)


def read_clocks(server: subprocess.Popen[bytes]) -> tuple[float, float, float]:
    fields = Path(f"/proc/{server.pid}/stat").read_text().split()
    served = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    return time.perf_counter(), sum(os.times()[:4]), served


def measure(server: subprocess.Popen[bytes], file: Path) -> None:
    tools: dict[str, Callable[[str, str], None]] = {
        "into": by_into,
        "polars": by_polars,
        "pyarrow": by_pyarrow,
    }
    store, source = arrow_store(), f"bench/{file.name}"
    pyarrow.fs.copy_files(str(file), source, destination_filesystem=store)
    laps: dict[str, list[tuple[float, ...]]] = {name: [] for name in tools}
    for _ in range(LAPS):
        for name, tool in tools.items():
            before = read_clocks(server)
            tool(source, f"bench/{name}.parquet")
            laps[name].append(
                tuple(b - a for a, b in zip(before, read_clocks(server), strict=True))
            )
    counts = {
        pyarrow.parquet.read_metadata(f"bench/{name}.parquet", filesystem=store).num_rows
        for name in tools
    }
    assert len(counts) == 1, counts
    medians = {name: statistics.median_low(each) for name, each in laps.items()}
    command = [
        "time",
        "-f",
        "%M",
        str(INTO),
        f"s3://{source}",
        "s3://bench/into.parquet",
        "--replace",
    ]
    peak_kib = int(subprocess.run(command, check=True, capture_output=True).stderr.split()[-1])
    cells = [f"{wall:.2f} ({own:.2f} + {served:.2f})" for wall, own, served in medians.values()]
    ratio = min(medians["polars"], medians["pyarrow"])[0] / medians["into"][0]
    print(f"| {file.name} | {' | '.join(cells)} | {ratio:.1f}x | {peak_kib // 1024} MiB |")


def main(files: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for make in [] if files else [readings, reviews]:
            files.append(folder / f"{make.__name__}.csv")
            make(np.random.default_rng(1), 2_000_000).write_csv(files[-1])
        (folder / "store").mkdir()
        server = start_server(folder / "store")
        try:
            print("| CSV | into | Polars | PyArrow | Ahead | Memory |")
            print("|---|---|---|---|---|---|")
            for file in files:
                measure(server, file)
        finally:
            server.kill()
            server.wait()


if __name__ == "__main__":
    main([Path(each).resolve() for each in sys.argv[1:]])
