"""Starts intod on a free port of loopback, and talks to it."""

import fcntl
import http.client
import json
import os
import re
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from harness import BUILD, PROJECT, Folder
from servers import PATIENCE_SECONDS, wait_until

ORDERS = (PROJECT / "examples/orders.csv").read_bytes()


class Daemon:
    """`variables` are added to an environment that has no settings of into's."""

    def __init__(self, folder, *words, **variables):
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("INTO_")},
            "XDG_STATE_HOME": str(folder / "state"),
        }
        self.folder, self.words, self.variables = folder, words, variables
        self.log_path = Path(tempfile.mkstemp(prefix="intod-log-")[1])
        self.token = self.process = None

    def start(self):
        """Also after `kill()`."""
        (self.folder / "spool").mkdir(exist_ok=True)
        before = self.log_path.stat().st_size
        command = [BUILD / "intod", "--listen", "127.0.0.1:0", "--spool", self.folder / "spool"]
        with open(self.log_path, "ab") as log:
            self.process = subprocess.Popen(
                [*command, *map(str, self.words)],
                stderr=log,
                env={**self.environment, **self.variables},
            )

        def address():
            return re.search(rb"listening on (\w+://.*:(\d+))", self.log_path.read_bytes()[before:])

        wait_until(lambda: address() or self.process.poll() is not None, "the daemon")
        assert address(), self.log_path.read_text()
        self.url, self.port = address()[1].decode(), int(address()[2])
        if (self.folder / "state/into/token").exists():
            self.token = self.folder.text("state/into/token").strip()

    def kill(self):
        self.process.kill()
        self.process.wait(PATIENCE_SECONDS)

    def log(self):
        return [json.loads(line) for line in self.log_path.read_text().split("\n")[:-1]]

    def workers(self):
        found = []
        for path in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            try:
                found += map(int, path.read_text().split())
            except OSError:  # the thread has ended
                continue
        return found

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)

    def begin(self, path, body=b"", method="POST", **headers):
        """Sends a request, and gives its connection."""
        if self.token:
            headers.setdefault("Authorization", f"Bearer {self.token}")
        connection = self.connect()
        connection.request(
            method, path, json.dumps(body) if isinstance(body, dict) else body, headers
        )
        return connection

    def send(self, path, body=b"", method="POST", **headers):
        """Gives the response, with its bytes in `body`."""
        return finish(self.begin(path, body, method, **headers))

    def ask(self, path, body=b"", status=200, **headers):
        response = self.send(path, body, **headers)
        assert response.status == status, response.body[:999]
        assert response.getheader("Content-Type") == (
            "application/json" if status < 400 else "application/problem+json"
        )
        return json.loads(response.body)

    def get(self, path, status=200, **headers):
        return self.ask(path, status=status, method="GET", **headers)

    def metric(self, name):
        """The value of a sample, such as `into_running{lane="large"}`."""
        lines = self.send("/metrics", method="GET").body.decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name + " "))

    def submit(self, body, query="", **headers):
        return self.ask("/v1/jobs" + query, body, status=202, **headers)["id"]

    def outcome(self, job):
        """The job, once it is finished."""
        found = self.get(f"/v1/jobs/{job}?wait=60")
        assert "finished" in found, found
        return found


def finish(connection):
    with closing(connection):
        response = connection.getresponse()
        response.body = response.read()
        return response


@contextmanager
def serving(folder, *words, **variables):
    daemon = Daemon(folder, *words, **variables)
    try:
        daemon.start()
        yield daemon
    finally:
        daemon.process.terminate()
        daemon.process.wait(PATIENCE_SECONDS)
        log = daemon.log_path.read_text()
        daemon.log_path.unlink()
    assert daemon.process.returncode == 0 and not re.search("Sanitizer|runtime error", log), log


@pytest.fixture
def bare(folder):
    with serving(folder, "--max-upload", "8M") as daemon:
        yield daemon


@pytest.fixture
def root(folder):
    folder.write("root/orders.csv", ORDERS)
    return Folder(folder / "root")


@pytest.fixture
def rooted(folder, root):
    with serving(folder, "--root", root.path) as daemon:
        yield daemon


@contextmanager
def held(folder, name):
    """Holds a target's lock, so that a conversion to it waits for as long as the test wants."""
    with open(folder / f".{name}.into-tmp", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def form(*parts):
    """The body and the headers of a form. A part is its name, its value and perhaps a file name."""
    body = b""
    for name, value, *file in parts:
        body += f'--edge\r\nContent-Disposition: form-data; name="{name}"'.encode()
        body += (f'; filename="{file[0]}"' if file else "").encode() + b"\r\n\r\n" + value + b"\r\n"
    return body + b"--edge--\r\n", {"Content-Type": "multipart/form-data; boundary=edge"}
