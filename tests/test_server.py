"""The daemon as a service: workers, queues, limits, tokens, TLS, metrics, logs and its end."""

import os
import signal
import socket
import ssl
import subprocess
import urllib.request
from contextlib import closing

import pytest
from daemons import ORDERS, finish, held, serving
from harness import BUILD
from servers import output_of, program, wait_until

SMALL = "/v1/stream?from=csv&to=csv"


def to(target):
    return {"source": "orders.csv", "target": target}


def await_count(daemon, name, count):
    wait_until(lambda: daemon.metric(name) == count, f"{name} to be {count}")


def test_a_crash_fails_one_request(rooted, root):
    with held(root, "a.csv"):
        waiting = rooted.begin("/v1/convert", to("a.csv"))
        await_count(rooted, 'into_running{lane="large"}', 1)
        for worker in rooted.workers():  # the idle ones too
            os.kill(worker, signal.SIGKILL)
        response = finish(waiting)
    assert response.status == 500 and b"worker-crashed" in response.body
    assert rooted.send(SMALL, ORDERS).body == ORDERS
    assert rooted.ask("/v1/convert", to("a.csv"))["rows_written"] == 4
    assert rooted.metric("into_worker_crashes_total") == 1


def test_small_requests_pass_large_ones_and_a_full_queue_refuses(folder, root):
    large = b"a\n" + b"1\n" * (1 << 20)
    with serving(folder, "--root", root.path, "--max-running", 1, "--max-waiting", 1) as daemon:
        with held(root, "a.csv"), held(root, "b.csv"):
            first = daemon.begin("/v1/convert", to("a.csv"))
            await_count(daemon, 'into_running{lane="large"}', 1)
            second = daemon.begin("/v1/convert", to("b.csv"))
            await_count(daemon, 'into_waiting{lane="large"}', 1)
            for body in (large, iter([large])):
                refused = daemon.send(SMALL, body)
                assert (refused.status, refused.getheader("Retry-After")) == (429, "1")
            assert daemon.send(SMALL, ORDERS).body == ORDERS
        assert (finish(first).status, finish(second).status) == (200, 200)
    assert root.rows("b.csv") == root.rows("orders.csv")


def test_a_client_that_leaves_cancels_its_work(folder, root):
    with (
        serving(folder, "--root", root.path, "--max-running", 1) as daemon,
        held(root, "a.csv"),
        closing(daemon.begin("/v1/convert", to("a.csv"), **{"X-Request-Id": "mine"})),
    ):
        await_count(daemon, 'into_running{lane="large"}', 1)
        assert daemon.get("/v1/requests/mine") == {"running": True, "rows": 0, "fraction": 0}
        with closing(daemon.begin("/v1/drop", {"target": "orders.csv"})):
            await_count(daemon, 'into_waiting{lane="large"}', 1)
        await_count(daemon, 'into_waiting{lane="large"}', 0)
        with held(root, "b.csv"):
            daemon.begin("/v1/convert", to("b.csv")).close()
            await_count(daemon, 'into_conversions_total{outcome="failed"}', 2)
    assert not (root / "b.csv").exists() and (root / "orders.csv").exists()


def test_time_has_a_limit(folder, root):
    with serving(folder, "--root", root.path, INTO_TIME_LIMIT="1") as daemon, held(root, "a.csv"):
        assert daemon.ask("/v1/convert", to("a.csv"), status=504)["type"].endswith("time-limit")
    assert not (root / "a.csv").exists()


def test_workers_have_no_environment(folder):
    with serving(folder, INTO_TOKEN="made-up", PGPASSWORD="made-up") as daemon:
        for worker in daemon.workers():
            with open(f"/proc/{worker}/environ", "rb") as variables:
                assert b"made-up" not in variables.read()
        assert daemon.workers()


@pytest.mark.parametrize(("seconds", "status"), [(100, 200), (0, 503)])
def test_it_drains(folder, root, seconds, status):
    with serving(folder, "--root", root.path, "--drain-timeout", seconds) as daemon:
        assert daemon.get("/readyz", Authorization="") == {"status": "ready"}
        with held(root, "a.csv"):
            waiting = daemon.begin("/v1/convert", to("a.csv"))
            await_count(daemon, 'into_running{lane="large"}', 1)
            daemon.process.terminate()
            if seconds:
                await_count(daemon, "into_draining", 1)
                daemon.get("/readyz", status=503)
                daemon.get("/healthz")
                daemon.ask(SMALL, ORDERS, status=503)
            else:
                assert finish(waiting).status == status
        assert not seconds or finish(waiting).status == status
        daemon.process.wait(100)
    assert (root / "a.csv").exists() == (status == 200)
    assert not os.listdir(folder / "spool")


def test_a_reader_changes_nothing(folder, root):
    root.into("orders.csv", "a.db::t")
    root.write("plan.yml", "rules: [{WriteRule: {uri: new.csv}}]")
    with serving(folder, "--root", root.path, INTO_READ_TOKEN="reader") as daemon:
        job = daemon.submit({"source": "orders.csv", "options": {"to": "csv"}})
        daemon.outcome(job)
        daemon.token = "reader"
        before = root.snapshot()
        assert daemon.send("/v1/stream?source=orders.csv&to=csv").body == ORDERS
        assert daemon.send(f"/v1/jobs/{job}/result", method="GET").body == ORDERS
        assert daemon.get("/v1/access")["writes"] is False
        for path, body in [
            ("/v1/convert", to("new.csv")),
            ("/v1/jobs", to("new.csv")),
            ("/v1/drop", {"target": "orders.csv"}),
            ("/v1/run", {"plan": "rules: []"}),
            ("/v1/sql?source=a.db", b"DROP TABLE t"),
            ("/v1/stream?from=csv&target=new.csv", ORDERS),
            ("/v1/stream?from=csv&to=csv&rejects=new.jsonl", ORDERS),
            ("/v1/stream?from=csv&to=csv&plan=plan.yml", ORDERS),
        ]:
            assert "only read" in daemon.ask(path, body, status=403)["detail"]
        daemon.ask(f"/v1/jobs/{job}", method="DELETE", status=403)
        assert root.snapshot() == before
        folder.write("mine.csv", ORDERS)
        folder.into(
            "mine.csv",
            "mine.json",
            "--server",
            daemon.url,
            env={**daemon.environment, "INTO_TOKEN": "reader"},
        )
        assert len(folder.rows("mine.json")) == 4


def test_scripts_keep_to_the_root(folder, rooted, root):
    root.into("orders.csv", "a.db::t")
    before = folder.snapshot()
    for statement in (
        "ATTACH '%s/b.db' AS b",
        "VACUUM INTO '%s/b.db'",
        "PRAGMA temp_store_directory = '%s'",
    ):
        assert (
            400
            <= rooted.send("/v1/sql?source=a.db", (statement % folder.path).encode()).status
            < 500
        )
    rooted.ask("/v1/sql", {"source": "a.db", "script": "../state/into/token"}, status=403)
    for option in ("rejects=../b.jsonl", "schema=../state/into/token", "plan=../state/into/token"):
        rooted.ask(f"{SMALL}&{option}", ORDERS, status=403)
    assert folder.snapshot() == before
    assert rooted.ask("/v1/sql?source=a.db", b"DELETE FROM t")["rows_changed"] == 4


def test_other_sites_are_refused_even_without_an_origin(bare):
    bare.get("/v1/jobs", status=403, **{"Sec-Fetch-Site": "cross-site"})
    bare.get("/v1/jobs", status=403, Origin="null")
    assert bare.get("/v1/jobs", **{"Sec-Fetch-Site": "same-origin"}) == {"jobs": []}


def test_tls(folder, root):
    words = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
    )
    output_of(
        [
            program("openssl"),
            *words.split(),
            "-subj",
            "/CN=test",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ],
        cwd=folder.path,
    )
    with serving(
        folder, "--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem"
    ) as daemon:
        trust = ssl.create_default_context(cafile=folder / "cert.pem")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        )
        assert opener.open(daemon.url + SMALL, ORDERS).read() == ORDERS
        words = ["orders.csv", "a.csv", "--server", daemon.url]
        root.refuses("--server-ca", *words, env=daemon.environment)
        root.into(*words, "--server-ca", folder / "cert.pem", env=daemon.environment)
        assert root.rows("a.csv") == root.rows("orders.csv")


def test_connections_have_a_limit(folder):
    with serving(folder, "--max-connections", 1) as daemon, closing(daemon.connect()) as first:
        first.request("GET", "/healthz")
        assert first.getresponse().read()
        with socket.create_connection(("127.0.0.1", daemon.port)) as second:
            assert second.recv(1) == b""


def test_metrics_and_logs(bare):
    assert (
        bare.send(SMALL, b'a\n5"\n6\n', **{"X-Request-Id": "mine-1"}).getheader("X-Request-Id")
        == "mine-1"
    )
    problem = bare.ask(
        "/v1/stream?to=csv&source=mysql://ann:s3cret@127.0.0.1:1/a::b",
        status=403,
        **{"X-Request-Id": "no good"},
    )
    wait_until(lambda: sum(line["event"] == "request" for line in bare.log()) == 2, "the log")
    logged = {line.get("request_id"): line for line in bare.log()}
    assert (logged["mine-1"]["status"], logged["mine-1"]["rows_written"]) == (200, 2)
    assert logged[problem["request_id"]]["type"] == problem["type"]
    assert "s3cret" not in bare.log_path.read_text()
    stream = 'method="POST",path="/v1/stream"'
    for name, value in {
        f'into_http_requests_total{{{stream},status="403"}}': 1,
        f'into_http_request_duration_seconds_bucket{{{stream},le="+Inf"}}': 2,
        'into_edge_declines_total{edge="csv.scan"}': 1,
        'into_edge_runs_total{edge="csv.scan"}': 0,
        'into_edge_rows_total{edge="csv.libcsv"}': 2,
        "into_reroutes_total": 1,
    }.items():
        assert bare.metric(name) == value, name


@pytest.mark.parametrize(
    ("words", "variables", "message"),
    [
        ("--max-jobs 0", {}, "at least 1"),
        ("", {"INTO_MAX_JOBS": "many"}, "INTO_MAX_JOBS"),
        ("--allow http://a", {}, "--allow takes"),
        ("--tls-cert names.json", {}, "go together"),
        ("--root . --connections names.json", {}, "beneath the root"),
        ("--root . --spool .", {"INTO_TOKEN": "a", "INTO_READ_TOKEN": "b"}, "beneath the root"),
        ("--connections names.json", {}, "variable ABSENT"),
        ("", {"INTO_TOKEN": "a", "INTO_READ_TOKEN": "a"}, "must differ"),
    ],
)
def test_wrong_settings(folder, words, variables, message):
    folder.write("names.json", '{"a": "${ABSENT}"}')
    command = [BUILD / "intod", "--listen", "127.0.0.1:0", *words.split()]
    done = subprocess.run(
        command, cwd=folder.path, env=variables, capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 2 and message in done.stderr, done.stderr
