"""The .deb, the wheel, the man pages and the completions."""

import os
import re

import pytest
from harness import BUILD, PROJECT, SANITIZED, output

pytestmark = pytest.mark.skipif(SANITIZED, reason="packages are made of the plain build")
MANUALS = BUILD / "manuals"
ORDERS = PROJECT / "examples/orders.csv"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    output(PROJECT / "scripts/package", folder, env=os.environ | {"INTO_BUILD": str(BUILD)})
    return folder


def check_conversions(folder, program, python, **variables):
    code = "from into import into; import sys; into(sys.argv[2], sys.argv[1])"
    options = {"cwd": folder.path, "env": variables}
    for name in ["a.parquet", "a.db::t"]:
        output(program, ORDERS, name, **options)
        output(python, "-c", code, ORDERS, f"python-{name}", **options)
        assert folder.rows(name) == folder.rows(f"python-{name}") == folder.rows(ORDERS)


def test_the_debian_package(packages, folder):
    (package,) = packages.glob("into_0.1.0_*.deb")
    output("dpkg-deb", "--extract", package, folder / "tree")
    usr = folder / "tree/usr"
    found = {
        "PYTHONPATH": str(usr / "lib/python3/dist-packages"),
        "LD_LIBRARY_PATH": str(usr / "lib"),
    }
    check_conversions(folder, usr / "bin/into", "/usr/bin/python3", **found)
    depends = set(
        re.findall(r"(?:^|, )([\w.+-]+)", output("dpkg-deb", "--field", package, "Depends"))
    )
    assert {
        "libcjson1",
        "libmicrohttpd12",
        "libpq5",
        "libsqlite3-0",
        "libxml2",
        "tzdata",
    } <= depends
    assert not any("into" in name or name.endswith("-dev") for name in depends)
    assert (usr / "share/man/man1/intod.1").exists()


def test_the_wheel(packages, folder):
    output("/usr/bin/python3", "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv/bin/python"
    output(
        "/usr/bin/python3",
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-index",
        *packages.glob("libinto-0.1.0-*.whl"),
    )
    check_conversions(folder, folder / "venv/bin/into", python)


@pytest.mark.parametrize("program", ["into", "intod"])
def test_a_man_page_has_every_option(program):
    output("mandoc", "-T", "lint", "-W", "warning", MANUALS / f"{program}.1")
    page = re.sub(".\b", "", output("mandoc", "-T", "ascii", MANUALS / f"{program}.1"))
    listed = re.findall(r"^  (--\S+)", output(BUILD / program, "--help"), re.M)
    assert len(listed) > 20
    assert re.findall(r"^ {7}(--\S+)", page.partition("\nOPTIONS")[2], re.M) == listed


def in_bash(line):
    script = f"""source {MANUALS}/into; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _into into "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        printf '%s\\n' "${{COMPREPLY[@]}}" """
    return output("bash", "-c", script).split()


def in_fish(line):
    printed = output(
        "fish", "--no-config", "-c", f"source {MANUALS}/into.fish; complete -C '{line}'"
    )
    return [each.split("\t")[0] for each in printed.splitlines()]


def in_zsh(line):
    """Completion needs a terminal, so this types into a shell of its own."""
    script = f"""zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'fpath=({MANUALS} $fpath); autoload compinit; compinit -u -D'
        zpty -w shell 'into() {{ print -r "GOT:${{@[-1]}}:END" }}'
        zpty -w shell '{line}\t'
        zpty -r shell text '*GOT:[-a-z]*:END*'; print -r -- $text"""
    return re.findall(r"GOT:([-a-z]+)=?:END", output("zsh", "-f", "-c", script, timeout=60))


@pytest.mark.parametrize("complete", [in_bash, in_fish, in_zsh])
def test_completions(complete, folder, monkeypatch):
    monkeypatch.chdir(folder.path)
    monkeypatch.setenv("HOME", str(folder.path))
    assert complete("into disc") == ["discover"]
    assert complete("into a b --from-delimi") == ["--from-delimiter"]
    assert complete("into a b --if-exists ups") == ["upsert"]
    assert complete("into a b --to parqu") == ["parquet"]
