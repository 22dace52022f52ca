"""`--engine spark` on a real cluster. Each application costs seconds, so there are few."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import INTO, SANITIZED, need
from servers import PASSWORD, program, wait_until
from spark_cluster import Cluster
from splits import numbers, table

QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xverify:none"


@pytest.fixture(scope="module")
def cluster():
    if SANITIZED:
        pytest.skip("the steps that Spark runs are tested under sanitizers without it")
    program("java")
    with Cluster(Path(need("pyspark").__file__).parent, QUICK_JAVA) as started:
        yield started


def script(folder, name, text):
    path = folder / folder.write(name, "#!/bin/sh\n" + text)
    path.chmod(0o755)
    return path


def test_a_failure_is_told_as_locally_and_leaves_nothing(folder, cluster):
    folder.into(folder.write("old.csv", numbers(1)), "out/")
    folder.write("a.csv", numbers(60) + "300,1,x\n")
    words = "a.csv", "out/", "--replace", "--type", "id=int8"
    spark = "--engine", "spark", "--master", "local[1]", "--split-size", 400
    done = folder.refuses("line 62", *words, *spark, env=cluster.variables)
    assert folder.call(*words).stderr.partition("To set such rows")[0] in done.stderr


def test_a_lost_worker_and_retries_leave_the_local_rows_and_no_password(folder, cluster, pg):
    folder.into(folder.write("a.csv", numbers(90)), pg / "t")
    folder.into("a.csv", "local/", "--partition-by", "day")
    # The first attempt at each part fails after its work is done. One of them then hangs instead.
    unreliable = script(
        folder,
        "unreliable",
        f"""echo "$@" >> {folder / "calls"}
        {INTO} "$@" || exit
        case "$*" in *" part "*) ;; *) exit 0;; esac
        for number; do :; done
        mkdir {folder / "tried"}$number || exit 0
        [ $number = 1 ] || exit 1
        echo $$ > {folder / "hangs.new"} && mv {folder / "hangs.new"} {folder / "hangs"}
        exec sleep 600""",
    )
    (folder / "events").mkdir()
    settings = ["enabled=true", "compress=false", f"dir={folder / 'events'}"]
    words = [f"--spark-conf=spark.eventLog.{each}" for each in settings]
    words += ["--engine", "spark", "--master", cluster.url, "--executor-program", unreliable]
    words += ["--partition-by", "day", "--split-by", "id", "--split-rows", 30, "--json"]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(folder.into, pg / "t", "out/", *words, env=cluster.variables)
        wait_until(lambda: (folder / "hangs").exists() or running.done(), "a part")
        assert (folder / "hangs").exists(), running.result().stderr
        members = {name: cluster.members(name) for name in ("first", "second")}
        cluster.kill(next(name for name in members if int(folder.text("hangs")) in members[name]))
        done = running.result()
    assert json.loads(done.stdout)["splits"] == 3
    assert table(folder, "out/") == table(folder, "local/")
    assert folder.text("calls").count(" part ") >= 6 and not list(folder.path.glob("_into-work*"))
    # The event log has all that the UI shows, the driver's command line too.
    events = "".join(each.read_text() for each in folder.path.glob("events/*/events*"))
    assert "spark_driver.py --work" in events and PASSWORD in pg / "t"
    shown = [events, cluster.logs(), done.stderr, done.stdout.decode(), folder.text("calls")]
    assert not any(PASSWORD in text for text in shown)


def test_spark_that_fails_or_is_interrupted_leaves_nothing(folder):
    folder.write("a.csv", numbers(60))
    words = "a.csv", "out/", "--engine", "spark", "--master", "local"
    variables = {**os.environ, "SPARK_HOME": str(folder.path)}
    script(folder, "bin/spark-submit", "echo No module named pyspark; exit 1")
    folder.refuses("Spark has failed: No module named pyspark", *words, env=variables)
    script(folder, "bin/spark-submit", "touch started; exec sleep 600")
    running = subprocess.Popen([INTO, *words], cwd=folder.path, env=variables)
    wait_until((folder / "started").exists, "spark-submit")
    running.terminate()
    assert running.wait() == -signal.SIGTERM
    assert sorted(each.name for each in folder.path.iterdir()) == ["a.csv", "bin", "started"]


def test_a_confined_job_is_refused(rooted, root):
    root.write("a.csv", numbers(3))
    options = {"engine": "spark", "master": "local"}
    asked = {"source": "a.csv", "target": "out/", "options": options}
    assert "confined" in rooted.ask("/v1/convert", asked, status=403)["detail"]
