"""Real database servers on loopback, each with a scratch folder and a made-up password.

The fixtures `postgresql`, `mysql` and `mongodb` start theirs once. A test that kills a server calls
`start()` afterwards, or has one of its own: `with PostgreSQL() as server`.
"""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

HOST = "127.0.0.1"
USER = "tester"
PASSWORD = "made-up-s3cret"
PATIENCE_SECONDS = 120


def program(name):
    """Finds a server's program. Without it the test is skipped, but never in CI."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [*map(str, versions), os.environ["PATH"], "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(folders))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
    return found


def memory_folder():
    """Servers sync and delete many files, which takes most of their tests' time on a disk."""
    roomy = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 3 * 2**30
    return "/dev/shm" if roomy else None


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def output_of(command, **options):
    done = subprocess.run(command, capture_output=True, timeout=PATIENCE_SECONDS, **options)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout.decode()


class Server:
    """`settings` are further words for the server's command line."""

    login = f"{USER}:{PASSWORD}@"
    stop_signal = signal.SIGKILL

    def __init__(self, *settings):
        self.settings = settings
        self.process = None
        self.numbers = itertools.count(1)
        self.account = {}

    def __enter__(self):
        self.path = Path(tempfile.mkdtemp(prefix=f"into-{self.scheme}-", dir=memory_folder()))
        try:
            self.port = free_port()
            self.install()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.path, ignore_errors=True)

    def start(self):
        """Also after `kill()`, with the data and the port that it had."""
        if self.process:
            return
        with open(self.path / "log", "ab") as log:
            self.process = subprocess.Popen(
                [*self.command(), *self.settings],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.path,
                **self.account,
            )
        wait_until(lambda: self.process.poll() is not None or self.ready(), self.scheme)
        assert self.process.poll() is None, (self.path / "log").read_text(errors="replace")

    def kill(self):
        """Ends it at once, as a crash would."""
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(PATIENCE_SECONDS)
            self.process = None

    def uri(self, database, item=None):
        place = f"{self.scheme}://{self.login}{HOST}:{self.port}/{database}"
        return f"{place}::{item}" if item else place

    def new_database(self):
        """The name of an empty database."""
        name = f"test{next(self.numbers)}"
        self.create(name)
        return name


class SqlServer(Server):
    def sql(self, database, statements):
        """What the store's own client prints: a line for each row, with tabs between values."""
        return output_of(self.client(database), input=statements.encode())

    def create(self, name):
        self.sql(self.first_database, f"CREATE DATABASE {name}")

    def ready(self):
        asked = subprocess.run(self.client(self.first_database), input=b"", capture_output=True)
        return asked.returncode == 0


class PostgreSQL(SqlServer):
    scheme = "postgresql"
    first_database = "postgres"
    stop_signal = signal.SIGQUIT  # as abrupt as SIGKILL, but it takes the backends along

    def install(self):
        if os.getuid() == 0:  # which the server refuses to be
            nobody = pwd.getpwnam("nobody")
            self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.path, nobody.pw_uid, nobody.pw_gid)
        (self.path / "password").write_text(PASSWORD)
        (self.path / "password").chmod(0o644)
        words = f"-D data -U {USER} --pwfile password -A md5 -E UTF8 --locale C --no-sync"
        output_of([program("initdb"), *words.split()], cwd=self.path, **self.account)

    def command(self):
        words = f"-D data -h {HOST} -p {self.port} -c unix_socket_directories= -c fsync=off"
        return [program("postgres"), *words.split()]

    def client(self, database):
        uri = self.uri(database) + "?client_encoding=UTF8"
        return [program("psql"), "-XqAt", "-F\t", "-vON_ERROR_STOP=1", uri]


class MySQL(SqlServer):
    scheme = "mysql"
    first_database = "mysql"

    def common(self):
        as_root = ["--user=root"] if os.getuid() == 0 else []
        return [
            "--no-defaults",
            f"--datadir={self.path}/data",
            # A server that starts deletes all temporary tables there, also another server's.
            f"--tmpdir={self.path}",
            "--innodb-log-file-size=16M",
            *as_root,
        ]

    def install(self):
        output_of(
            [program("mariadb-install-db"), *self.common(), "--skip-test-db", "--skip-name-resolve"]
        )
        account = f"{USER}@'{HOST}'"
        (self.path / "init.sql").write_text(
            f"CREATE USER IF NOT EXISTS {account} IDENTIFIED BY '{PASSWORD}';\n"
            f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
        )

    def command(self):
        words = f"--bind-address={HOST} --port={self.port} --skip-name-resolve"
        files = [f"--socket={self.path}/socket", f"--init-file={self.path}/init.sql"]
        return [program("mariadbd"), *self.common(), *words.split(), *files]

    def client(self, database):
        words = f"--no-defaults --protocol=tcp -h{HOST} -P{self.port} -u{USER} -p{PASSWORD} -BN"
        return [program("mariadb"), *words.split(), "--default-character-set=utf8mb4", database]


class MongoDB(Server):
    """Standalone, and without accounts."""

    scheme = "mongodb"
    login = ""

    def install(self):
        (self.path / "data").mkdir()

    def command(self):
        words = f"--dbpath data --bind_ip {HOST} --port {self.port} --nounixsocket"
        return [program("mongod"), *words.split(), "--wiredTigerCacheSizeGB=0.25"]

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def create(self, name):
        """A database is there as soon as it has a collection."""

    def tool(self, name, database, *words, stdin=b""):
        """What mongoexport, mongoimport or the like prints."""
        return output_of([program(name), f"--uri={self.uri(database)}", *words], input=stdin)


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with MySQL() as server:
        yield server


@pytest.fixture(scope="session")
def mongodb():
    with MongoDB() as server:
        yield server
