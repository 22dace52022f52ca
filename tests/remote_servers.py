"""MinIO, OpenSSH and a web server that does as it is told, all on loopback with made-up secrets."""

import getpass
import http.client
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import need
from servers import HOST, PASSWORD, USER, Server, output_of, program

KEYS = {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": PASSWORD}


def aws_client(service, url):
    keys = {name.lower(): value for name, value in KEYS.items()}
    return need("boto3").client(service, "us-east-1", endpoint_url=url, **keys)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class MinIO(Server):
    scheme = "s3"

    def install(self):
        self.url = f"http://{HOST}:{self.port}"
        settings = {"ROOT_USER": USER, "ROOT_PASSWORD": PASSWORD, "UPDATE": "off", "BROWSER": "off"}
        self.account = {"env": {"HOME": str(self.path), "PATH": os.environ["PATH"], "CI": "on"}}
        self.account["env"].update({f"MINIO_{name}": value for name, value in settings.items()})
        self.client = aws_client("s3", self.url)

    def command(self):
        return [program("minio"), "server", "data", "--quiet", "--address", f"{HOST}:{self.port}"]

    def ready(self):
        if not listens(self.port):
            return False
        asking = http.client.HTTPConnection(HOST, self.port)
        asking.request("GET", "/minio/health/cluster")
        with asking.getresponse() as answer:
            return answer.status == 200

    def create(self, name):
        self.client.create_bucket(Bucket=name)


class Bucket:
    def __init__(self, server):
        self.server = server
        self.client = server.client
        self.name = server.new_database()

    def __truediv__(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return self / key

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def objects(self):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return {each["Key"]: each["ETag"] for page in pages for each in page.get("Contents", [])}

    def names(self):
        return sorted(self.objects())

    def snapshot(self):
        """Every object's version, and the uploads that are neither completed nor aborted."""
        # MinIO lists uploads only by their whole keys, so its folder is asked instead.
        unfinished = self.server.path.glob("data/.minio.sys/multipart/*/*/xl.meta")
        return self.objects(), sorted(unfinished)


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers))
        self.server.answer(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def reply(self, code, body=b"", headers=(), cut=None):
        """With `cut`, the connection ends after so many bytes of the body."""
        body = body if isinstance(body, bytes) else body.encode()
        self.send_response_only(code)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.close_connection = cut is not None
        if self.command != "HEAD":
            self.server.sent.append(len(body[:cut]))
            self.wfile.write(body[:cut])

    def forward(self, port):
        """What the server at that port answers, as arguments for `reply`."""
        onward = http.client.HTTPConnection(HOST, port)
        onward.request(self.command, self.path, self.body, dict(self.headers))
        with onward.getresponse() as answer:
            headers = {name.title(): value for name, value in answer.getheaders()}
            headers.pop("Transfer-Encoding", None)
            result = answer.status, answer.read(), headers
        onward.close()
        return result

    def log_message(self, *_):
        pass


class Web(ThreadingHTTPServer):
    """Calls `answer(request)`, and keeps what it has `seen` and how much it has `sent`."""

    request_queue_size = 64

    def __init__(self, answer, tls=None):
        super().__init__((HOST, 0), Request)
        self.answer, self.seen, self.sent = answer, [], []
        self.port = self.server_address[1]
        self.url = f"http{'s' if tls else ''}://{HOST}:{self.port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up when they have seen enough."""


class OpenSSH(Server):
    scheme = "ssh"

    def install(self):
        for name, kind in [("host", "ed25519"), ("user", "ed25519"), ("stranger", "ed25519")]:
            output_of([program("ssh-keygen"), "-qN", "", "-t", kind, "-f", self.path / name])
        output_of([program("ssh-keygen"), "-qN", "", "-trsa", "-b2048", "-f", self.path / "rsa"])
        keys = [(self.path / f"{name}.pub").read_text() for name in ("user", "rsa")]
        (self.path / "authorized").write_text("".join(keys))
        (self.path / "known").write_text(self.known_as("host"))
        (self.path / "home").mkdir()
        if os.getuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self.start_of_uri = f"ssh://{getpass.getuser()}@{HOST}:{self.port}"

    def known_as(self, key):
        return f"[{HOST}]:{self.port} {(self.path / f'{key}.pub').read_text()}"

    def command(self):
        settings = [
            f"ListenAddress {HOST}:{self.port}",
            f"HostKey {self.path}/host",
            f"AuthorizedKeysFile {self.path}/authorized",
            f"Subsystem sftp internal-sftp -d {self.path}/home",
            *("PidFile none", "StrictModes no", "PasswordAuthentication no", "UsePAM no"),
        ]
        return [program("sshd"), "-Def", os.devnull, *(f"-o{each}" for each in settings)]

    def ready(self):
        return listens(self.port)


@pytest.fixture(scope="session")
def minio():
    with MinIO() as server:
        yield server


@pytest.fixture
def s3(minio, monkeypatch):
    """An empty bucket, and the variables that lead to it."""
    for name, value in {**KEYS, "AWS_ENDPOINT_URL": minio.url}.items():
        monkeypatch.setenv(name, value)
    return Bucket(minio)


@pytest.fixture(scope="session")
def sshd():
    with OpenSSH() as server:
        yield server


@pytest.fixture
def web():
    """Starts web servers, and stops them after the test."""
    started = []

    def start(answer, tls=None):
        started.append(Web(answer, tls))
        return started[-1]

    yield start
    for server in started:
        server.shutdown()
        server.server_close()
