"""Has Spark run `into survey` and `into part` for each split, with `into merge` between them.

`into --engine spark` submits this, after it has split the source and before it commits.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
from functools import partial

from pyspark import SparkContext, TaskContext

PROBLEM_MARK = "into-problem: "
# These go to the tasks within their closure, which neither Spark's UI nor its logs show.
FORWARDED = [
    "INTO_SECRETS",
    "PGPASSWORD",
    "MYSQL_PWD",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
]
PR_SET_PDEATHSIG = 1


def end_with_parent() -> None:
    """Spark ends a task by killing its Python process."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def run_step(job: argparse.Namespace, program: str, *words: str) -> str | None:
    """Gives the problem document, as one line, if the step fails."""
    done = subprocess.run(
        [program, "--json", "--server=", *job.option, *words],
        env={**os.environ, **job.variables},
        cwd=job.directory if os.path.isdir(job.directory) else None,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        preexec_fn=end_with_parent,
    )
    if done.returncode == 0:
        return None
    try:
        return json.dumps(json.loads(done.stdout))
    except ValueError:
        said = done.stderr.decode(errors="replace").strip()
        return json.dumps({"detail": f"{program} ended with status {done.returncode}: {said}"})


def run_task(job: argparse.Namespace, step: str, number: int) -> None:
    program = job.executor_program or shutil.which(job.program) or "into"
    context = TaskContext.get()
    threads = f"--threads={context.cpus() if context else 1}"
    own = [] if any(word.startswith("--threads=") for word in job.option) else [threads]
    if shutil.which(program):
        problem = run_step(job, program, *own, "--", step, job.work, str(number))
    else:
        hint = "Install it there, and name it with --executor-program."
        problem = json.dumps({"detail": f"an executor has no program {program}", "hint": hint})
    if problem:
        raise RuntimeError(PROBLEM_MARK + problem)


def run_stage(spark: SparkContext, job: argparse.Namespace, step: str) -> str | None:
    spark.setJobDescription(f"into {step}")
    try:
        spark.parallelize(range(job.splits), job.splits).foreach(partial(run_task, job, step))
    except Exception as failure:
        _, mark, rest = str(failure).partition("RuntimeError: " + PROBLEM_MARK)
        lines = str(failure).strip().splitlines()
        return rest.splitlines()[0] if mark else json.dumps({"detail": " ".join(lines[:2])})
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", required=True)
    parser.add_argument("--splits", type=int, required=True)
    parser.add_argument("--surveys", action="store_true")
    parser.add_argument("--program", default="into")
    parser.add_argument("--executor-program")
    parser.add_argument("--option", action="append", default=[])
    job = parser.parse_args()
    job.directory = os.getcwd()
    job.variables = {name: os.environ[name] for name in FORWARDED if name in os.environ}
    with SparkContext() as spark:
        problem = (
            (run_stage(spark, job, "survey") if job.surveys else None)
            or run_step(job, job.program, "--", "merge", job.work)
            or run_stage(spark, job, "part")
        )
    if problem:
        print(PROBLEM_MARK + problem)
    return 1 if problem else 0


if __name__ == "__main__":
    sys.exit(main())
