"""The installed library, as another project uses it."""

import gzip
import os

import pytest
from harness import BUILD, PROJECT, SANITIZED, output

pytestmark = pytest.mark.skipif(
    SANITIZED, reason="tests/unit/test_library.c runs under the sanitizers"
)
EXAMPLES = PROJECT / "examples/library"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and moved to another, so that no path can be built in."""
    folder = tmp_path_factory.mktemp("installed")
    output("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "second")


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    output("cmake", "-S", EXAMPLES, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", folder)
    return folder


def test_it_exports_what_the_header_declares_and_nothing_else(prefix):
    names = output("nm", "-D", "--defined-only", "-j", prefix / "lib/libinto.so").split()
    header = (prefix / "include/into.h").read_text()
    assert len(names) > 10
    assert all(name.startswith("into_") and f"{name}(" in header for name in names)


def test_a_program_built_with_pkg_config(prefix, folder):
    found = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = output("pkg-config", "--cflags", "--libs", "into", env=found).split()
    output(
        "cc",
        "-std=c99",
        "-Wall",
        "-Werror",
        EXAMPLES / "count_rows.c",
        *flags,
        "-o",
        folder / "count",
    )
    folder.into(folder.write("a.csv", "a,b\n1,x\n2,y\n"), "a.parquet")
    printed = output(
        folder / "count", folder / "a.parquet", env={"LD_LIBRARY_PATH": str(prefix / "lib")}
    )
    assert printed == "a: l\nb: u\n2 rows\n"


def test_a_module_from_outside(prefix, examples, folder):
    loaded = {"env": os.environ | {"INTO_MODULES": str(examples / "settings.so")}}
    folder.write("a.settings.gz", gzip.compress(b"port=80\n\nurl=http://x/?a=b\n"))
    rows = [{"key": "port", "value": "80"}, {"key": "url", "value": "http://x/?a=b"}]
    assert folder.rows("a.settings.gz", **loaded) == rows
    folder.into("a.settings.gz", "b.settings", "--to-sign", ":", "--sort", "key:desc", **loaded)
    assert folder.text("b.settings") == "url:http://x/?a=b\nport:80\n"
    assert b"--sign CHAR" in folder.into("--help", **loaded).stdout
    assert output(examples / "count_rows", folder / "a.*.gz", **loaded).endswith("2 rows\n")

    folder.refuses(
        "b.settings.*a line has no sign", folder.write("b.settings", "x\n"), "o.csv", **loaded
    )
    folder.refuses("two columns of text", folder.write("n.csv", "a\n1\n"), "o.settings", **loaded)
    folder.refuses("cannot append", "a.settings.gz", "b.settings", "--append", **loaded)
    folder.refuses("not UTF-8|UTF-8", folder.write("c.settings", b"a=\xff"), "o.csv", **loaded)
    folder.refuses(
        "none.so: it is no module", "formats", status=2, env={"INTO_MODULES": "./none.so"}
    )

    (prefix / "lib/into/outside").mkdir()
    (prefix / "lib/into/outside/settings.so").symlink_to(examples / "settings.so")
    assert "settings.read" in output(prefix / "bin/into", "graph")
    assert output(examples / "count_rows", folder / "a.settings.gz").endswith("2 rows\n")
