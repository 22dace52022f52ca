"""A proxy before MinIO spoils requests. The rows come right, or nothing changes."""

import random
import signal
import subprocess
import threading

import pytest
from harness import INTO
from test_s3 import SALES, by_id, noise

ERROR = "<Error><Code>{}</Code><Message>made up</Message></Error>"
BIG = noise(56_000)


def spoil(request, fault, port):
    if fault in (500, 503, 200):
        return request.reply(fault, ERROR.format("SlowDown" if fault == 503 else "InternalError"))
    if fault == "denied":
        return request.reply(403, ERROR.format("AccessDenied"))
    code, body, headers = request.forward(port) if fault != "unheard" else (0, b"", {})
    if fault in ("unheard", "unanswered") or (fault == "cut" and not body):
        request.close_connection = True
    else:
        request.reply(code, body, headers, cut=len(body) // 2 if fault == "cut" else None)


@pytest.fixture
def proxy(s3, web, monkeypatch):
    """Puts in a proxy that asks `choose(request)` for each one's fault."""

    def start(choose):
        server = web(lambda request: spoil(request, choose(request), s3.server.port))
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        return server

    return start


def completes(request):
    return request.command == "POST" and "uploadId" in request.path


@pytest.mark.parametrize("fault", [500, 503, 200, "cut", "unheard", "unanswered"])
def test_each_request_fails_once(folder, s3, proxy, fault):
    seen = set()

    def choose(request):
        key = request.command, request.path, request.headers.get("Range", "").split("-")[-1]
        # An upload whose name never arrives cannot be aborted by anybody.
        is_spared = key in seen or ("uploads" in request.path and fault in ("cut", "unanswered"))
        seen.add(key)
        return None if is_spared else fault

    s3.put("in/big.csv", BIG)
    unfinished = s3.snapshot()[1]
    proxy(choose)
    folder.into(s3 / "in/", s3 / "out.csv")
    folder.into(s3 / "out.csv", s3 / "copy.csv")
    assert s3.get("copy.csv") == BIG.encode()
    folder.into(folder.write("sales.csv", SALES), s3 / "d/", "--partition-by", "city")
    assert by_id(folder.rows(s3 / "d/")) == folder.rows("sales.csv")
    assert s3.snapshot()[1] == unfinished


@pytest.mark.parametrize("fault", [500, 200, "denied"])
@pytest.mark.parametrize("step", ["range", "part", "completion"])
def test_a_lasting_fault_publishes_nothing(folder, s3, proxy, step, fault):
    hits = {
        "range": lambda request: request.headers.get("Range", "").endswith(f"-{len(BIG) - 1}"),
        "part": lambda request: "partNumber=2" in request.path,
        "completion": completes,
    }[step]
    s3.put("in.csv", BIG)
    s3.put("out.tsv", "old\n")
    before = s3.snapshot()
    proxy(lambda request: fault if hits(request) else None)
    words = [s3 / "in.csv", s3 / "out.tsv", "--replace", "--from-retries", 1, "--to-retries", 1]
    folder.refuses("made up|other bytes", *words)
    assert s3.snapshot() == before


@pytest.mark.parametrize("mode", ["--append", "--replace"])
def test_a_data_set_whose_commit_fails_is_taken_back(folder, s3, proxy, mode):
    folder.into(folder.write("sales.csv", SALES), s3 / "d/", "--partition-by", "id")
    before = s3.snapshot()
    proxy(
        lambda request: "denied" if request.command == "PUT" and "id%3D3" in request.path else None
    )
    folder.refuses("AccessDenied", "sales.csv", s3 / "d/", "--partition-by", "id", mode)
    assert s3.snapshot() == before


def test_a_data_set_that_is_half_committed_is_not_read(folder, s3, proxy):
    folder.into(folder.write("sales.csv", SALES), s3 / "d/")
    server = proxy(lambda request: "denied" if request.command == "DELETE" else None)
    folder.refuses("marked as unfinished", "sales.csv", s3 / "d/", "--replace")
    server.answer = lambda request: spoil(request, None, s3.server.port)
    folder.refuses("died while it did", s3 / "d/", "out.csv")
    folder.refuses("died while it did", "sales.csv", s3 / "d/", "--append")
    folder.into("sales.csv", s3 / "d/", "--replace")
    assert folder.rows(s3 / "d/") == folder.rows("sales.csv")


@pytest.mark.parametrize("text", [SALES, BIG], ids=["one request", "parts"])
@pytest.mark.parametrize("appends", [False, True])
def test_another_writer_is_not_overwritten(folder, s3, proxy, text, appends):
    def choose(request):
        if completes(request) or (request.command == "PUT" and "?" not in request.path):
            s3.put("a.csv", "theirs\n")

    if appends:
        s3.put("a.csv", text[: text.index("\n") + 1])
    proxy(choose)
    folder.refuses(
        "another writer", folder.write("a.csv", text), s3 / "a.csv", *["--append"] * appends
    )
    assert s3.get("a.csv") == b"theirs\n"


def test_an_append_that_is_overtaken_spares_the_others_files(folder, s3, proxy):
    def choose(request):
        if request.command == "PUT" and "committing" in request.path:
            folder.into("sales.csv", s3 / "d/", "--append", "--endpoint", s3.server.url)
        return 500 if request.command == "PUT" and "/part-" in request.path else None

    folder.into(folder.write("sales.csv", SALES), s3 / "d/")
    proxy(choose)
    done = folder.call("sales.csv", s3 / "d/", "--append", "--retries", 0)
    assert folder.rows(s3 / "d/") == folder.rows("sales.csv") * 2
    assert done.returncode == 1 and "another writer" in done.stderr


def test_who_may_only_write_can_replace(folder, s3, proxy):
    proxy(lambda request: "denied" if request.command != "PUT" else None)
    folder.refuses("AccessDenied", folder.write("a.csv", SALES), s3 / "a.csv")
    folder.into("a.csv", s3 / "a.csv", "--replace")
    assert s3.get("a.csv") == SALES.encode()


def test_two_versions_are_never_mixed(folder, s3, proxy):
    def choose(request):
        if request.headers.get("Range", "").startswith("bytes=65536-"):
            s3.put("a.csv", BIG.replace("x", "z"))

    s3.put("a.csv", BIG)
    proxy(choose)
    folder.refuses("changed while it was being read", s3 / "a.csv", "a.parquet")


def test_a_source_that_has_changed_is_not_deleted(folder, s3, proxy):
    s3.put("a.csv", SALES)
    proxy(lambda request: request.command == "PUT" and not s3.put("a.csv", "new\n") or None)
    assert "has changed" in folder.into(s3 / "a.csv", s3 / "a.json", "--delete-source").stderr
    assert s3.get("a.csv") == b"new\n"


def test_an_interrupted_upload_is_aborted(folder, s3, proxy):
    reached, signalled = threading.Event(), threading.Event()

    def choose(request):
        if "partNumber=1" in request.path:
            reached.set()
            signalled.wait(60)
            return 503

    before = s3.snapshot()
    proxy(choose)
    with subprocess.Popen([INTO, folder / folder.write("a.csv", BIG), s3 / "a.csv"]) as run:
        assert reached.wait(60)
        run.send_signal(signal.SIGINT)
        signalled.set()
    assert run.returncode != 0
    assert s3.snapshot() == before


@pytest.mark.parametrize("seed", range(4))
def test_random_faults_give_all_or_nothing(folder, s3, proxy, seed):
    chance = random.Random(seed)
    faults = [500, 503, 200, "cut", "unheard", "unanswered"] + [None] * 18
    for i in range(6):
        s3.put(f"in/{i}.csv", f"id,k\n{i},{i % 3}\n")
    proxy(
        lambda request: (
            chance.choice(faults)
            if request.command != "DELETE" and "delete" not in request.path
            else None
        )
    )
    done = folder.call(s3 / "in/", s3 / "out/", "--partition-by", "k", "--to-retries", seed)
    proxy(lambda request: None)
    if done.returncode == 0:
        assert by_id(folder.rows(s3 / "out/")) == folder.rows(s3 / "in/")
    else:
        folder.refuses("no file to read|died while it did", s3 / "out/", "out.csv")


def test_a_copy_that_is_refused_goes_through_here(folder, s3, proxy):
    s3.put("a.csv", SALES)
    proxy(lambda request: "denied" if "x-amz-copy-source" in request.headers else None)
    report = folder.report(s3 / "a.csv", s3 / "b.csv")
    assert report["declined"][0]["edge"] == "s3.copy" and s3.get("b.csv") == SALES.encode()


def test_a_listed_key_cannot_lead_out_of_the_target(folder, s3, web):
    def answer(request):
        entry = "<Contents><Key>d/a//b</Key><Size>0</Size><ETag>x</ETag></Contents>"
        entry += entry.replace("a//b", "../b")
        request.reply(200, f"<ListBucketResult>{entry}</ListBucketResult>")

    folder.refuses(
        "can have this name", s3 / "d/", "down/", "--as-is", "--endpoint", web(answer).url
    )
