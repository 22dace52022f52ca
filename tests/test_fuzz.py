"""A short run of each fuzz target, the same each time, with a driver in libFuzzer's place.
scripts/fuzz makes the long ones."""

import subprocess

import pytest
from fuzz import seeds
from harness import BUILD, INTO

TARGETS = [
    "csv",
    "json",
    "parquet",
    "arrow",
    "pickle",
    "npy",
    "bcolz",
    "copy",
    "uri",
    "expression",
    "plan",
    "xlsx",
    "html",
    "zip",
    "fixed",
    "bson",
    "records",
]
CHANGES = 2000
FEWER_CHANGES = {"html": 200}  # each of whose inputs lies within a long page


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    top = tmp_path_factory.mktemp("seeds")
    seeds.make(INTO, top)
    assert sorted(path.name for path in top.iterdir()) == sorted(TARGETS)
    return top


@pytest.mark.parametrize("target", TARGETS)
def test_changed_inputs(folder, inputs, target):
    files = sorted((inputs / target).iterdir())
    command = [
        BUILD / "fuzz",
        f"--target={target}",
        str(FEWER_CHANGES.get(target, CHANGES)),
        *files,
    ]
    done = subprocess.run(command, cwd=folder.path, capture_output=True, timeout=600)
    assert done.returncode == 0, (done.stderr.decode(), (folder / "last-input").read_bytes())
    # A seed that is refused would leave most of its parser untried. Of URIs, only `csv://-` is
    # within the reach of a confined call.
    assert int(done.stdout) == (1 if target == "uri" else len(files))
