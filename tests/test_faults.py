"""All or nothing, whichever allocation, read or write fails, and whenever the run is killed.

faults.c brings the faults about from outside. A seeded sample of them is tried. With
INTO_FAULTS=all it is every one; a number is the most to try of each kind for a target and mode.
INTO_SEED draws another sample, and -s prints the counts.
"""

import json
import os
import random
import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest
from harness import INTO, PROJECT, SANITIZED, need, output
from servers import HOST, wait_until

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer's allocator cannot be wrapped")

WIDTH = os.environ.get("INTO_FAULTS")
SEED = os.environ.get("INTO_SEED", "")
KINDS = ["allocation", "read", "write", "full", "kill"]
PATIENCE_SECONDS = 40
MODES = {"new": [], "replace": ["--replace"], "append": ["--append"]}
OLD = "n,part,x\n1,a,0.5\n2,b,1.5\n"
NEW = "n,part,x\n3,b,2.5\n4,c,3.5\n"


class Files:
    """Targets in the folder `out`. The first is written by the command, several by a plan."""

    is_remote = False

    def __init__(self, folder, *names, words=(), neighbour=None, modes=MODES):
        self.folder, self.words, self.neighbour, self.modes = folder, words, neighbour, modes
        self.uris = [f"out/{name}" for name in names]
        self.watched = self.uris + [f"out/{neighbour}"] * bool(neighbour)
        self.seen = {}

    def command(self, source, mode):
        if len(self.uris) == 1:
            return [source, *self.uris, *self.words, *self.modes[mode]]
        how = {"named_input": "t", "if_exists": "fail" if mode == "new" else mode}
        rules = [{"ReadRule": {"uri": source, "named_output": "t"}}]
        rules += [{"WriteRule": {"uri": uri, **how}} for uri in self.uris]
        return ["run", self.folder.write(f"{source}.{mode}.json", json.dumps({"rules": rules}))]

    def reset(self, mode):
        out, kept = self.folder / "out", self.folder / f"before-{mode}"
        shutil.rmtree(out, ignore_errors=True)
        if kept.exists():
            shutil.copytree(kept, out)
            return
        out.mkdir()
        if self.neighbour:
            self.folder.into("old.csv", self.watched[-1])
        if mode != "new":
            self.folder.into(*self.command("old.csv", "new"))
        shutil.copytree(out, kept)

    def read(self, uri):
        """The rows, in any order, or else why there are none."""
        done = self.folder.call(uri, "-", "--to", "jsonl")
        lines = re.sub(rb'"_id":"\w+",', b"", done.stdout).splitlines()
        return done.stderr if done.returncode else sorted(lines)

    def contents(self):
        """The same bytes are not read twice."""
        paths = sorted((self.folder / "out").rglob("*"))
        key = tuple((path, path.is_file() and path.read_bytes()) for path in paths)
        if key not in self.seen:
            self.seen[key] = [self.read(uri) for uri in self.watched]
        return self.seen[key]

    def names(self):
        return set(os.listdir(self.folder / "out"))


class Remote(Files):
    """One target on a server. `names` lists all that the server holds beside it."""

    is_remote = True

    def __init__(self, folder, uri, names):
        super().__init__(folder)
        self.uris, self.names = [uri], names

    def reset(self, mode):
        if mode == "new":
            self.folder.call("drop", *self.uris)
        else:
            self.folder.into(*self.command("old.csv", "replace"))

    def contents(self):
        return [self.read(*self.uris)]


def in_database(folder, server, listing, is_busy):
    name = server.new_database()

    def names():
        """The server may still be at work on the last words of a run."""
        wait_until(lambda: not is_busy(name), "the run's connections to end")
        return set(listing(name))

    return Remote(folder, server.uri(name, "t"), names)


def in_sql(folder, server, tables, others):
    def ask(query):
        return lambda name: server.sql(name, query).split()

    return in_database(folder, server, ask(tables), ask(others))


def in_postgresql(folder, request):
    tables = "SELECT relname FROM pg_class WHERE oid >= 16384 AND relname !~ '^pg_toast'"
    others = (
        "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
        " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
    )
    return in_sql(folder, request.getfixturevalue("postgresql"), tables, others)


def in_mysql(folder, request):
    others = (
        "SELECT id FROM information_schema.processlist"
        " WHERE db = database() AND id <> connection_id()"
    )
    return in_sql(folder, request.getfixturevalue("mysql"), "SHOW TABLES", others)


def in_mongodb(folder, request):
    server = request.getfixturevalue("mongodb")
    client = need("pymongo").MongoClient(HOST, server.port, directConnection=True)
    request.addfinalizer(client.close)
    runs = [
        {"$currentOp": {"idleConnections": True}},
        {"$match": {"appName": {"$regex": "^into "}}},
    ]
    return in_database(
        folder,
        server,
        lambda name: client[name].list_collection_names(),
        lambda _: list(client.admin.aggregate(runs)),
    )


def in_s3(folder, request):
    bucket = request.getfixturevalue("s3")
    return Remote(folder, bucket / "t.csv", lambda: set(bucket.names()))


def over_sftp(folder, request):
    server = request.getfixturevalue("sshd")
    folder.write("home/.ssh/known_hosts", server.known_as("host"))
    for ending in ["", ".pub"]:
        shutil.copy(server.path / f"user{ending}", folder / f"home/.ssh/id_ed25519{ending}")
    request.getfixturevalue("monkeypatch").setenv("HOME", str(folder / "home"))
    (far := folder / "far").mkdir()
    return Remote(folder, f"{server.start_of_uri}{far}/t.csv", lambda: set(os.listdir(far)))


def files(*names, **settings):
    return lambda folder, _: Files(folder, *names, **settings)


TARGETS = {
    "csv": files("t.csv"),
    "parquet": files("t.parquet"),
    "gzip": files("t.jsonl.gz", words=["--where", "n != 4", "--rename", "x=y"]),
    "hdf5": files("t.h5::/t", neighbour="t.h5::/other"),
    "xlsx": files("t.xlsx::t", neighbour="t.xlsx::other"),
    "zip": files("t.zip::t.csv", neighbour="t.zip::other.csv", modes=MODES | {"new": ["--append"]}),
    "dataset": files("t/", words=["--partition-by", "part"]),
    "bcolz": files("t.bcolz"),
    "sqlite": files("t.db::t"),
    "plan": files("t.csv", "t.arrow", "t.db::a", "t.db::b"),
    "postgresql": in_postgresql,
    "mysql": in_mysql,
    "mongodb": in_mongodb,
    "s3": in_s3,
    "sftp": over_sftp,
}


@pytest.fixture(scope="session")
def preload(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "faults.so"
    output("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", path, PROJECT / "tests/faults.c")
    return str(path)


@pytest.fixture(params=TARGETS)
def target(request, folder):
    folder.write("old.csv", OLD)
    folder.write("new.csv", NEW)
    return TARGETS[request.param](folder, request)


class Trial:
    """Runs one command again and again, each time on the old target."""

    def __init__(self, target, mode, preload):
        self.target, self.mode, self.preload = target, mode, preload
        self.words = target.command("new.csv", mode)
        target.reset(mode)
        self.old, self.old_names = target.contents(), target.names()
        target.folder.into(*self.words)
        self.new, self.new_names = target.contents(), target.names()
        assert self.new != self.old and all(isinstance(rows, list) for rows in self.new)
        target.reset(mode)

    def run(self, kind, number):
        fault = {"LD_PRELOAD": self.preload, "FAULT_KIND": kind, "FAULT_AT": str(number)}
        return subprocess.run(
            [INTO, *self.words],
            cwd=self.target.folder.path,
            env=os.environ | fault,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
        )

    def count(self, kind):
        done = self.run(kind, 0)
        assert done.returncode == 0, done.stderr
        self.target.reset(self.mode)
        return int(re.search(r"counted (\d+)", done.stderr)[1])

    def leftovers(self):
        return self.target.names() - self.old_names - self.new_names

    def judge(self, kind, done):
        """What is wrong with the way that a run has ended, if anything."""
        target, status = self.target, done.returncode
        left, found = self.leftovers(), target.contents()
        self.is_untouched = not left and found == self.old and status in (1, 2)
        if status not in ((0, -signal.SIGKILL) if kind == "kill" else (0, 1, 2)):
            return f"ended with {status}"
        if any(rows not in pair for rows, *pair in zip(found, self.old, self.new, strict=True)):
            return f"neither old nor new: {found}"
        if status == 0 and found != self.new:
            return "succeeded without the new rows"
        if status > 0 and "into: " not in done.stderr:
            return "failed without a word"
        # A lost connection can neither tell of a commit nor clean up.
        is_cut_off = status < 0 or (target.is_remote and kind in ("read", "write"))
        # SFTP gives its connection up if there is no room for an answer.
        is_cut_off |= target.uris[0].startswith("ssh:") and "connection is lost" in done.stderr
        if status and found != self.old and not is_cut_off and "in place" not in done.stderr:
            return "failed, but changed the target"
        # SQLite's journal has to stay for as long as the disk does not let it be played back.
        needed = {"t.db-journal"} if kind == "full" else set()
        if left - needed and status and not is_cut_off:
            return f"left {left}"
        if left:
            again = target.folder.call(*target.command("new.csv", "replace"))
            if again.returncode or self.leftovers():
                return f"the next run left {self.leftovers()} {again.stderr}"
        return None

    def attempt(self, kind, number):
        try:
            done = self.run(kind, number)
        except subprocess.TimeoutExpired:
            self.target.reset(self.mode)
            return None, f"{kind}: it hung"
        wrong = self.judge(kind, done)
        if not self.is_untouched:
            self.target.reset(self.mode)
        said = re.sub(r"counted \d+\n", "", done.stderr)
        return done.returncode, wrong and f"{kind}: {wrong}; it said {said!r}"


def chosen(count, rng):
    most = count if WIDTH == "all" else int(WIDTH or 1)
    return sorted(rng.sample(range(1, count + 1), min(most, count)))


@pytest.mark.parametrize("mode", MODES)
def test_a_fault_leaves_the_old_target_or_the_new(target, mode, preload, request):
    rng = random.Random(request.node.name + SEED)
    trial = Trial(target, mode, preload)
    kinds = KINDS if WIDTH or not target.is_remote else [rng.choice(KINDS[:3]), "kill"]
    tried, stopped, wrongs = Counter(), Counter(), {}
    for kind in kinds:
        for number in chosen(trial.count(kind), rng):
            status, wrong = trial.attempt(kind, number)
            tried[kind] += 1
            stopped[kind] += status != 0
            if wrong:
                wrongs.setdefault(wrong, []).append(number)
    print(f"\n{request.node.callspec.id}: tried {dict(tried)}, stopped {dict(stopped)}")
    for wrong, numbers in wrongs.items():
        print(f"  at {numbers[:6]} of {wrong}")
    assert not wrongs
    assert tried["kill"] and (target.is_remote or stopped["kill"])


def test_runs_at_the_same_time_lose_no_rows(target):
    """They take turns, or those that are overtaken fail."""
    target.reset("append")
    before = target.contents()
    command = [INTO, *target.command("new.csv", "append")]
    runs = [subprocess.Popen(command, cwd=target.folder.path) for _ in range(4)]
    statuses = [run.wait(PATIENCE_SECONDS) for run in runs]
    assert set(statuses) <= ({0, 1} if "://" in target.uris[0] else {0})
    together = target.contents()
    target.reset("append")
    assert target.contents() == before
    for _ in range(statuses.count(0)):
        target.folder.into(*command[1:])
    assert together == target.contents()
