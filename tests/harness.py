"""Runs the built programs as a user would. INTO_BUILD names the build folder."""

import importlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from decimal import Decimal
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("INTO_BUILD", PROJECT / "build")).resolve()
INTO = BUILD / "into"
SANITIZED = "INTO_SANITIZE:STRING=\n" not in (BUILD / "CMakeCache.txt").read_text()
# GCC 12's leak checker guesses where a loaded library's thread-local data lies, and now and then
# crashes on a wrong guess.
os.environ["ASAN_OPTIONS"] = "intercept_tls_get_addr=0:" + os.environ.get("ASAN_OPTIONS", "")


def need(module):
    """Imports a tool that Debian lacks. Without it the suite is skipped, but never in CI."""
    if os.environ.get("CI"):
        return importlib.import_module(module)
    reason = f"needs {module}: install micromamba, and scripts/test fetches it"
    return pytest.importorskip(module, reason=reason)


def corpus(pattern):
    """Public test files, as parameters. They lie outside the project, so they may be absent."""
    root = Path(os.environ.get("INTO_CORPUS", PROJECT.parent / "shared/corpus"))
    absent = pytest.mark.skip(reason="no public test files: name their folder in INTO_CORPUS")
    found = [pytest.param(path, id=path.name) for path in sorted(root.glob(pattern))]
    return found or [pytest.param(None, marks=absent)]


def output(*words, **options):
    """What another program prints. It must succeed."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def parse_lines(data):
    """JSON Lines, with fractions kept exact."""
    return [json.loads(line, parse_float=Decimal) for line in data.split(b"\n") if line]


class Folder:
    """A scratch folder in which a test writes files and calls the command."""

    def __init__(self, path):
        self.path = Path(path)

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, content):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def text(self, name):
        return (self / name).read_bytes().decode()

    def snapshot(self):
        return {path: path.is_file() and path.read_bytes() for path in self.path.rglob("*")}

    def call(self, *words, stdin=b"", **options):
        """Runs the command. It may fail, but not crash."""
        done = subprocess.run(
            [INTO, *map(str, words)],
            cwd=self.path,
            input=stdin if isinstance(stdin, bytes) else stdin.encode(),
            capture_output=True,
            timeout=120,
            **options,
        )
        done.stderr = done.stderr.decode()
        assert done.returncode in (0, 1, 2), done.stderr
        assert not re.search("Sanitizer|runtime error", done.stderr), done.stderr
        return done

    def into(self, *words, **options):
        done = self.call(*words, **options)
        assert done.returncode == 0, done.stderr
        return done

    def report(self, *words, **options):
        return json.loads(self.into(*words, "--json", **options).stdout)

    def rows(self, source, *words, **options):
        return parse_lines(self.into(source, "-", "--to", "jsonl", *words, **options).stdout)

    def types(self, source, *words):
        fields = self.report("discover", source, *words)["schema"]
        return {field["name"]: field["type"] for field in fields}

    def refuses(self, pattern, *words, status=1, **options):
        """The call fails, says why, and leaves every file as it was."""
        before = self.snapshot()
        done = self.call(*words, **options)
        assert done.returncode == status, done.stderr
        assert re.search(pattern, done.stderr, re.S), done.stderr
        assert self.snapshot() == before
        return done

    def peak_mib(self, *words):
        """The most memory that a call held. A sanitizer's own would swamp it."""
        if SANITIZED:
            pytest.skip("memory is measured without sanitizers")
        with tempfile.NamedTemporaryFile("r") as peak:
            command = [shutil.which("time"), "-f", "%M", "-o", peak.name, INTO, *map(str, words)]
            subprocess.run(command, cwd=self.path, check=True, stdout=subprocess.DEVNULL)
            return int(peak.read()) / 1024
