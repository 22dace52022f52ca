"""All or nothing: existing targets, appending, and runs that end badly."""

import json
import os
import resource
import shlex
import signal
import stat
import subprocess
import time

import pytest
from harness import INTO

TARGETS = [
    "t.csv",
    "t.tsv",
    "t.json",
    "t.jsonl",
    "t.db::t",
    "t.parquet",
    "t.arrow",
    "t.h5::/t",
    "t.xlsx",
    "t.fwf",
    "t.npy",
    "t.bcolz",
    "t.dta",
    "t.xpt",
    "t.sav",
    "t.xml",
    "t.html",
]
WITHOUT_NULL = {"t.npy", "t.bcolz"}
OLD = [{"lo": 2, "hi": 8}]
MANY = "lo,hi\n" + "".join(f"1,{pow(7, i, 10**9 + 7)}\n" for i in range(200_000))


@pytest.fixture(params=TARGETS)
def target(request, folder):
    folder.into(folder.write("a.csv", "lo,hi\n2,8"), request.param)
    return request.param


def test_modes(folder, target):
    folder.write("b.csv", "hi,lo\n9,1\n")
    folder.refuses("exists.*--append.*--replace", "b.csv", target)
    assert folder.report("b.csv", target, "--if-exists", "skip")["status"] == "skipped"
    assert folder.rows(target) == OLD
    folder.into("b.csv", target, "--append")
    assert folder.rows(target) == [*OLD, {"lo": 1, "hi": 9}]
    lacking = [folder.write("c.jsonl", '{"lo":3}\n'), target, "--append"]
    if target in WITHOUT_NULL:
        folder.refuses("'hi'.*null", *lacking)
    else:
        folder.into(*lacking)
        assert folder.rows(target) == [*OLD, {"lo": 1, "hi": 9}, {"lo": 3, "hi": None}]
    folder.into("b.csv", target, "--replace")
    assert folder.rows(target) == [{"hi": 9, "lo": 1}]
    folder.into("drop", target)
    assert folder.call("head", target).returncode == 1


def test_a_target_can_be_its_own_source(folder, target):
    folder.into(target, target, "--append")
    folder.into(target, target, "--replace")
    assert folder.rows(target) == OLD * 2


@pytest.mark.parametrize("mode", ["--append", "--replace"])
def test_a_source_that_fails_late_changes_nothing(folder, target, mode):
    folder.refuses("line 200002", folder.write("bad.csv", MANY + '"oops\n'), target, mode)


@pytest.mark.parametrize("mode", ["--append", "--replace"])
def test_a_limit_on_file_size_changes_nothing(folder, target, mode):
    def limit():
        size = 50_000 if target == "t.bcolz" else 300_000  # which has a file for each chunk
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    folder.refuses(target, folder.write("big.csv", MANY), target, mode, preexec_fn=limit)


@pytest.mark.parametrize("name", TARGETS)
def test_a_full_disk_changes_nothing(folder, name):
    if not os.environ.get("CI") and subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    folder.write("a.csv", "lo,hi\n2,8")
    folder.write("big.csv", MANY)
    into = shlex.quote(str(INTO))
    script = f"""mkdir disk && mount -t tmpfs -o size=512k none disk && {into} a.csv disk/{name}
        {into} big.csv disk/{name} --append; {into} big.csv disk/new.{name}
        ls -A disk; {into} disk/{name} - --to csv"""
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=folder.path, capture_output=True, text=True
    )
    assert done.stdout.replace(".0", "") == f"{name.split('::')[0]}\nlo,hi\n2,8\n"
    assert done.stderr.count("No space left") + done.stderr.count("disk is full") == 2, done.stderr


def start_on_a_pipe(folder, target, mode):
    """Returns once the run has taken some of its input, and waits for more."""
    run = subprocess.Popen(
        [INTO, "-", target, mode, "--from", "csv"],
        cwd=folder.path,
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    run.stdin.write(MANY.encode())
    run.stdin.flush()
    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing_behind(folder, target, number):
    before = folder.snapshot()
    with start_on_a_pipe(folder, target, "--append") as run:
        run.send_signal(number)
        assert run.wait(60) == -number
    assert folder.snapshot() == before


def test_the_next_run_clears_what_a_killed_one_left(folder, target):
    names = set(os.listdir(folder.path))
    with start_on_a_pipe(folder, target, "--replace") as run:
        run.kill()
    folder.into("a.csv", target, "--append")
    assert folder.rows(target) == OLD * 2
    assert set(os.listdir(folder.path)) == names


def test_runs_on_one_target_take_turns(folder, target):
    with start_on_a_pipe(folder, target, "--append") as first:
        others = [
            subprocess.Popen([INTO, "a.csv", target, "--append"], cwd=folder.path) for _ in range(4)
        ]
        time.sleep(0.1)
    assert [run.wait(60) for run in [first, *others]] == [0] * 5
    assert len(folder.rows(target)) == 200_005


def test_a_replaced_file_keeps_its_permissions_and_its_links(folder):
    folder.write("real/t.csv", "old\n")
    (folder / "real/t.csv").chmod(0o640)
    (folder / "link.csv").symlink_to("real/t.csv")
    folder.into(folder.write("a.csv", "lo,hi\n2,8\n"), "link.csv", "--replace")
    assert (folder / "link.csv").is_symlink() and folder.text("real/t.csv") == "lo,hi\n2,8\n"
    assert stat.S_IMODE((folder / "real/t.csv").stat().st_mode) == 0o640
    folder.into("a.csv", "new.csv", umask=0o027)
    assert stat.S_IMODE((folder / "new.csv").stat().st_mode) == 0o640


def test_appending_follows_the_file(folder):
    folder.write("b.csv", "hi,lo\n9,a;b\n")
    folder.into("b.csv", folder.write("t.csv", "lo;hi\r\nx;8"), "--append")
    assert folder.text("t.csv") == 'lo;hi\r\nx;8\r\n"a;b";9\r\n'
    folder.refuses(
        "no column 'extra'", folder.write("c.csv", "hi,extra\n1,2\n"), "t.csv", "--append"
    )
    for old in ("[ ]", '[\n  {"lo": 1}\n]\n\n'):
        folder.into("b.csv", folder.write("t.json", old), "--append")
        assert json.loads(folder.text("t.json")) == [*json.loads(old), {"hi": 9, "lo": "a;b"}]
    folder.into("b.csv", folder.write("t.json", '{"lo":1}'), "--append")
    assert folder.text("t.json") == '{"lo":1}\n{"hi":9,"lo":"a;b"}\n'
    folder.refuses("cut short", "b.csv", folder.write("t.json", '[{"lo":1},'), "--append")
    folder.refuses(
        "larger document", "b.csv", folder.write("t.json", '{"rows":[{"lo":1}]}'), "--append"
    )


def test_targets_that_cannot_be_written(folder):
    folder.write("a.csv", "lo,hi\n2,8\n")
    folder.refuses("absent/t.csv: cannot open its folder", "a.csv", "absent/t.csv")
    folder.refuses("/dev/full: .*No space left", "a.csv", "/dev/full", "--to", "csv")
    folder.refuses("absent.csv: .*No such file", "absent.csv", "t.csv")
    folder.refuses("No such file", "drop", "absent.csv")
