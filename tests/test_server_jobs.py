"""Jobs: their life, their order, and what becomes of them when something dies."""

import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest
from daemons import ORDERS, form, held, serving
from harness import BUILD, parse_lines
from servers import free_port, wait_until


@pytest.fixture
def daemon(folder, root):
    with serving(
        folder,
        "--root",
        root.path,
        "--state",
        folder / "jobs",
        "--retry-delay",
        10,
        "--max-jobs",
        2,
    ) as started:
        yield started


def appending(target, source="orders.csv"):
    return {"source": source, "target": target, "options": {"append": True}}


def await_running(daemon, job):
    wait_until(
        lambda: (
            "progress" in daemon.get(f"/v1/jobs/{job}")
            and daemon.metric('into_running{lane="jobs"}')
        ),
        "its start",
    )


def kill_workers(daemon):
    for worker in daemon.workers():
        os.kill(worker, signal.SIGKILL)


def kill_all(daemon):
    """As a power cut would: neither the daemon nor a worker sees the other go."""
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitpid(daemon.process.pid, os.WUNTRACED)
    kill_workers(daemon)
    daemon.kill()


def test_a_result_and_rejects_are_kept(bare):
    body, headers = form(("file", b"a,b\n1,2\n3\n", "a.csv"), ("to", b"jsonl"), ("rejects", b"-"))
    response = bare.send("/v1/jobs", body, **headers)
    job = bare.outcome(json.loads(response.body)["id"])
    assert (response.status, response.getheader("Location")) == (202, f"/v1/jobs/{job['id']}")
    assert (job["state"], job["report"]["rows_rejected"]) == ("done", 1)
    result = bare.send(job["result"], method="GET")
    assert (result.body, result.getheader("Content-Type")) == (
        b'{"a":1,"b":2}\n',
        "application/x-ndjson",
    )
    assert parse_lines(bare.send(job["rejects"], method="GET").body)[0]["raw"] == "3"
    assert bare.ask(f"/v1/jobs/{job['id']}", method="DELETE")["deleted"]
    bare.get(job["result"], status=404)
    wait_until(lambda: bare.metric("into_spool_bytes") == 0, "an empty spool")


def test_plans_and_files_of_rejects(daemon, root):
    plan = "rules: [{ReadRule: {uri: orders.csv}}, {WriteRule: {uri: '{context.to}'}}]"
    assert "result" not in daemon.outcome(
        daemon.submit({"plan": plan, "context": {"to": "a.json"}})
    )
    assert root.rows("a.json") == root.rows("orders.csv")
    job = daemon.outcome(daemon.submit({"plan": plan, "context": {"to": "csv://-"}}))
    assert daemon.send(job["result"], method="GET").body == ORDERS
    job = daemon.outcome(daemon.submit(b"a,b\n1\n", "?from=csv&target=b.csv&rejects=b.jsonl"))
    assert daemon.send(job["rejects"], method="GET").body == (root / "b.jsonl").read_bytes() != b""


def test_wrong_jobs(daemon):
    for body in ({}, {"source": "-"}, {"plan": 1}, {"source": "a.csv", "options": {"apend": True}}):
        daemon.ask("/v1/jobs", body, status=400)
    job = daemon.outcome(daemon.submit(appending("a.csv", "absent.csv")))
    assert (job["state"], job["attempts"], job["problem"]["status"]) == ("failed", 1, 404)
    daemon.get(f"/v1/jobs/{job['id']}/result", status=404)
    daemon.get("/v1/jobs/absent", status=404)
    for query in ("limit=0", "state=lost", "cursor=x"):
        daemon.get("/v1/jobs?" + query, status=400)


def test_order_paging_and_cancelling(daemon, root):
    with held(root, "a.csv"):
        jobs = [daemon.submit(b"n\n%d\n" % n, "?from=csv&target=a.csv&append") for n in range(7)]
        await_running(daemon, jobs[0])
        assert daemon.outcome(daemon.submit(appending("other.csv")))["state"] == "done"
        listed, query = [], ""
        while query is not None:
            page = daemon.get("/v1/jobs?state=queued&limit=2" + query)
            listed += [job["id"] for job in page["jobs"]]
            query = "&cursor=" + page["next_cursor"] if "next_cursor" in page else None
        assert listed == jobs[:0:-1]
        daemon.get(f"/v1/jobs/{jobs[0]}/result", status=409)
        assert daemon.ask(f"/v1/jobs/{jobs[3]}", method="DELETE")["state"] == "cancelled"
        daemon.ask(f"/v1/jobs/{jobs[0]}", method="DELETE", status=202)
        assert daemon.outcome(jobs[0])["state"] == "cancelled"
    daemon.outcome(jobs[-1])
    assert root.text("a.csv") == "n\n1\n2\n4\n5\n6\n"


def test_a_key_makes_one_job(daemon, root):
    key, path = {"Idempotency-Key": "once"}, "/v1/jobs?from=csv&target=a.csv&append"
    job = daemon.ask(path, ORDERS, status=202, **key)["id"]
    daemon.outcome(job)
    daemon.kill()
    daemon.start()
    assert daemon.ask(path, ORDERS, **key)["id"] == job
    daemon.ask(path, ORDERS.replace(b"1001", b"1009"), status=422, **key)
    daemon.ask(path + "&threads=1", ORDERS, status=422, **key)
    assert len(root.rows("a.csv")) == 4 and len(daemon.get("/v1/jobs")["jobs"]) == 1


def test_limits_and_expiry(folder, root):
    words = [
        "--root",
        root.path,
        "--state",
        folder / "jobs",
        "--max-jobs",
        1,
        "--max-queued-jobs",
        2,
        "--keep-jobs",
        1,
    ]
    with serving(folder, *words) as daemon:
        with held(root, "a.csv"):
            jobs = [daemon.submit(appending(name)) for name in ("a.csv", "b.csv")]
            await_running(daemon, jobs[0])
            assert daemon.send("/v1/jobs", appending("c.csv")).getheader("Retry-After") == "1"
            assert daemon.get(f"/v1/jobs/{jobs[1]}")["state"] == "queued"
        wait_until(lambda: not daemon.get("/v1/jobs")["jobs"], "the expiry")
        assert (root / "b.csv").exists() and not any(
            (folder / "jobs" / job).exists() for job in jobs
        )


def test_passing_faults_are_retried_and_passwords_are_not_stored(folder, root):
    port = free_port()
    words = [
        "--root",
        root.path,
        "--state",
        folder / "jobs",
        "--allow",
        f"127.0.0.1:{port}",
        "--retries",
        2,
        "--retry-delay",
        10,
    ]
    with serving(folder, *words) as daemon:
        with held(root, "a.csv"):
            job = daemon.submit(
                appending("a.csv", f"postgresql://ann:s3cret@127.0.0.1:{port}/a?password=s3cret::t")
            )
            await_running(daemon, job)
            daemon.kill()
            assert not any(data and b"s3cret" in data for data in folder.snapshot().values())
            daemon.start()
        found = daemon.outcome(job)
        assert (found["state"], found["attempts"], found["problem"]["status"]) == ("failed", 4, 500)
        assert "s3cret" not in json.dumps(found) + daemon.log_path.read_text()


@pytest.mark.parametrize("end", ["worker", "daemon", "both", "drain"])
def test_no_job_is_lost(folder, root, end):
    with serving(
        folder,
        "--root",
        root.path,
        "--state",
        folder / "jobs",
        "--retry-delay",
        10,
        "--drain-timeout",
        0,
    ) as daemon:
        with held(root, "a.csv"):
            jobs = [daemon.submit(ORDERS, "?from=csv&target=a.csv&append") for _ in range(2)]
            await_running(daemon, jobs[0])
            if end in ("worker", "both"):
                (kill_workers if end == "worker" else kill_all)(daemon)
            if end == "drain":
                daemon.process.terminate()
                assert daemon.process.wait(100) == 0
            if end != "worker":
                daemon.kill()
                daemon.start()
        assert [daemon.outcome(job)["state"] for job in jobs] == ["done", "done"]
    assert len(root.rows("a.csv")) == 8


@contextmanager
def stuck_in_commit(daemon, root, request):
    """A reader keeps SQLite from committing. Gives the job, once that has begun to."""
    root.into("orders.csv", "a.db::t", "--primary-key", "order_id")
    root.write("more.csv", "order_id\n7\n")
    with closing(sqlite3.connect(root / "a.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM t").fetchall()
        job = daemon.submit(request)
        wait_until(lambda: (daemon.folder / "jobs" / job / "journal").stat().st_size, "the commit")
        yield job


def test_a_commit_outlives_the_daemon(daemon, root):
    with stuck_in_commit(daemon, root, appending("a.db::t", "more.csv")) as job:
        daemon.kill()
        daemon.start()
    assert daemon.outcome(job)["report"]["rows_written"] == 1
    assert len(root.rows("a.db::t")) == 5


@pytest.mark.parametrize(
    ("mode", "meddles", "state", "count"),
    [("append", False, "done", 5), ("append", True, "unknown", 3), ("upsert", True, "done", 4)],
)
def test_a_commit_in_doubt_is_repeated_only_if_that_is_harmless(
    daemon, root, mode, meddles, state, count
):
    request = {"source": "more.csv", "target": "a.db::t", "options": {"if-exists": mode}}
    with stuck_in_commit(daemon, root, request) as job:
        kill_all(daemon)
    if meddles:
        with closing(sqlite3.connect(root / "a.db")) as other, other:
            other.execute("DELETE FROM t WHERE order_id = 1001")
    daemon.start()
    assert (daemon.outcome(job)["state"], len(root.rows("a.db::t"))) == (state, count)


@pytest.mark.parametrize(("added", "state"), [(2000, "done"), (2001, "unknown")])
def test_sqlite_shows_a_commit_by_its_last_row(daemon, root, added, state):
    """Lays out what a death just after the commit leaves behind, or else another writer."""
    request = appending("a.db::t", root.write("last.csv", "order_id\n2000\n"))
    with stuck_in_commit(daemon, root, request) as job:
        kill_all(daemon)
    with closing(sqlite3.connect(root / "a.db")) as other, other:
        other.execute("INSERT INTO t (order_id) VALUES (?)", [added])
    daemon.start()
    assert (daemon.outcome(job)["state"], len(root.rows("a.db::t"))) == (state, 5)


def test_a_commit_in_doubt_is_not_repeated_on_its_own_rows(daemon, root):
    options = {"query": "SELECT order_id + 1 AS order_id FROM t", "replace": True}
    request = {"source": "sqlite:///a.db", "target": "a.db::t", "options": options}
    with stuck_in_commit(daemon, root, request) as job:
        kill_all(daemon)
    with closing(sqlite3.connect(root / "a.db")) as other, other:
        other.execute("DELETE FROM t WHERE order_id = 1001")
    daemon.start()
    assert daemon.outcome(job)["state"] == "unknown"


@pytest.mark.parametrize("commits", [False, True])
def test_postgresql_tells_what_became_of_a_commit(folder, root, postgresql, commits):
    """A trigger holds the commit up. It then goes on without its client, or is ended."""
    database = postgresql.new_database()
    postgresql.sql(
        database,
        """
        CREATE TABLE t (n bigint); CREATE TABLE go ();
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            SET LOCAL client_connection_check_interval = 0;
            WHILE NOT EXISTS (SELECT FROM go) LOOP PERFORM pg_sleep(0.01); END LOOP;
            RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON t INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION hold()""",
    )
    holding = f"FROM pg_stat_activity WHERE datname = '{database}' AND wait_event = 'PgSleep'"
    with serving(
        folder, "--root", root.path, "--allow", f"127.0.0.1:{postgresql.port}", "--retry-delay", 10
    ) as daemon:
        job = daemon.submit(appending(postgresql.uri(database, "t"), root.write("n.csv", "n\n1\n")))
        wait_until(lambda: postgresql.sql(database, "SELECT 1 " + holding), "the commit")
        kill_workers(daemon)
        if not commits:
            wait_until(
                lambda: postgresql.sql(
                    database, "SELECT pg_terminate_backend(pid, 60000) " + holding
                ),
                "its end",
            )
        postgresql.sql(database, "INSERT INTO go DEFAULT VALUES")
        found = daemon.outcome(job)
    assert (found["state"], postgresql.sql(database, "SELECT count(*) FROM t")) == ("done", "1\n")
    assert commits or found["report"]["rows_written"] == 1


@pytest.mark.parametrize(
    ("found", "state", "count"),
    [("a.csv", "done", 4), ("staged", "done", 8), ("elsewhere", "unknown", 4)],
)
def test_a_file_shows_whether_it_was_committed(daemon, root, found, state, count):
    """Lays out what a death just after, or just before, the rename leaves behind."""
    with held(root, "a.csv"):
        job = daemon.submit(appending("a.csv"))
        await_running(daemon, job)
        kill_all(daemon)
    root.write("a.csv", ORDERS)
    file = (root / root.write(found, ORDERS)).stat()
    identity = (
        f"{file.st_ino} {file.st_size} {file.st_mtime_ns // 10**9}.{file.st_mtime_ns % 10**9}"
    )
    entry = {"staged": str(root / "staged"), "target": str(root / "a.csv"), "identity": identity}
    daemon.folder.write(f"jobs/{job}/journal", f"C{json.dumps(entry)}\n")
    daemon.start()
    assert (daemon.outcome(job)["state"], len(root.rows("a.csv"))) == (state, count)


def test_another_token_cannot_open_a_stored_request(daemon, root):
    with held(root, "a.csv"):
        job = daemon.submit(appending("a.csv"))
        daemon.kill()
        daemon.folder.write("state/into/token", "another\n")
        daemon.start()
        assert "--job-key-file" in daemon.outcome(job)["problem"]["hint"]


def test_the_store_is_one_daemons_and_has_a_version(daemon, folder):
    def refusal(name):
        command = [BUILD / "intod", "--listen", "127.0.0.1:0", "--state", folder / name]
        done = subprocess.run(command, env={}, capture_output=True, text=True, timeout=100)
        assert done.returncode == 1
        return done.stderr

    assert "another daemon" in refusal("jobs")
    (folder / "newer").mkdir()
    with (
        closing(sqlite3.connect(folder / "jobs/jobs.db")) as old,
        closing(sqlite3.connect(folder / "newer/jobs.db")) as new,
    ):
        old.backup(new)
        new.execute("PRAGMA user_version = 2")
    assert "format 2" in refusal("newer")
