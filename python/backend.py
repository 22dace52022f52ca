"""Builds the wheel with CMake and the standard library, so that pip needs to fetch nothing.

The setting `build-dir` names a build of this tree to use in the place of a new one.
"""

import base64
import hashlib
import io
import os
import re
import subprocess
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
ABOUT = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
VERSION = re.findall(r"project\(into VERSION (\S+)", (PROJECT / "CMakeLists.txt").read_text())[0]
STEM = f"{ABOUT['name']}-{VERSION}"


def _metadata() -> bytes:
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {ABOUT['name']}",
        f"Version: {VERSION}",
        f"Summary: {ABOUT['description']}",
        f"Requires-Python: {ABOUT['requires-python']}",
        "Description-Content-Type: text/markdown",
    ]
    for extra, needs in ABOUT["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {each}; extra == "{extra}"' for each in needs]
    return "\n".join([*lines, "", (PROJECT / ABOUT["readme"]).read_text()]).encode()


def _install(build: str | None, scratch: Path) -> Path:
    if not build:
        build = str(scratch / "build")
        subprocess.run(
            ["cmake", "-S", PROJECT, "-B", build, "-DCMAKE_INSTALL_LIBDIR=lib"], check=True
        )
        subprocess.run(["cmake", "--build", build, "--parallel", str(os.cpu_count())], check=True)
    subprocess.run(
        ["cmake", "--install", build, "--strip", "--prefix", scratch / "tree"], check=True
    )
    return scratch / "tree"


def _record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """The library finds its modules, and the programs theirs, as in an installed tree."""
    with tempfile.TemporaryDirectory() as scratch:
        tree = _install((config_settings or {}).get("build-dir"), Path(scratch))
        native = [tree / "lib/libinto.so.0", *tree.glob("lib/into/*.so"), *tree.glob("bin/*")]
        native.append(tree / "lib/into/spark_driver.py")
        files = {f"into/{path.relative_to(tree)}": path.read_bytes() for path in native}
        files |= {
            f"into/{path.name}": path.read_bytes()
            for path in tree.glob("lib/python3/dist-packages/into/*")
        }
    tag = "py3-none-" + sysconfig.get_platform().replace("-", "_")
    scripts = "".join(f"{name} = {function}\n" for name, function in ABOUT["scripts"].items())
    about = f"{STEM}.dist-info"
    files[f"{about}/METADATA"] = _metadata()
    files[f"{about}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: into\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    files[f"{about}/entry_points.txt"] = f"[console_scripts]\n{scripts}".encode()
    record = "".join(_record_line(*each) for each in files.items())
    files[f"{about}/RECORD"] = f"{record}{about}/RECORD,,\n".encode()
    with zipfile.ZipFile(Path(wheel_directory, f"{STEM}-{tag}.whl"), "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.startswith("into/bin/") else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return f"{STEM}-{tag}.whl"


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=PROJECT, text=True)
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        for name in listed.split("\0")[:-1]:
            archive.add(PROJECT / name, f"{STEM}/{name}")
        about = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        about.size = len(_metadata())
        archive.addfile(about, io.BytesIO(_metadata()))
    return f"{STEM}.tar.gz"
