"""Files on a real OpenSSH server."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from daemons import serving
from harness import INTO
from servers import HOST, output_of, program, wait_until
from test_s3 import SALES, by_id, noise


@pytest.fixture
def there(folder, sshd, monkeypatch):
    """The URI of the folder `far/`, for a user whose ~/.ssh has the keys."""
    folder.write("home/.ssh/known_hosts", sshd.known_as("host"))
    for ending in ["", ".pub"]:
        shutil.copy(sshd.path / f"user{ending}", folder / f"home/.ssh/id_ed25519{ending}")
    monkeypatch.setenv("HOME", str(folder / "home"))
    (folder / "far").mkdir()
    folder.write("sales.csv", SALES)
    return f"{sshd.start_of_uri}{folder / 'far'}/"


def test_both_ways_with_a_staged_rename(folder, there):
    text = noise(30_000)
    folder.into(folder.write("big.csv", text), there + "a b+ü.csv")
    assert folder.text("far/a b+ü.csv") == text
    folder.into(there + "a b+ü.csv", there + "a.parquet")
    assert folder.into(there + "a.parquet", "-", "--to", "csv").stdout == text.encode()
    folder.refuses("exists already", "sales.csv", there + "a.parquet")
    folder.refuses(
        "line 30002", folder.write("bad.csv", text + "1,2,3,4\n"), there + "a b+ü.csv", "--replace"
    )
    folder.refuses("No such file", there + "none.csv", "out.csv")
    folder.refuses("folder must be there", "sales.csv", there + "none/a.csv")
    folder.into("drop", there + "a.parquet")
    assert os.listdir(folder / "far") == ["a b+ü.csv"]


def test_a_replaced_file_keeps_its_permissions_and_its_links(folder, there):
    (folder / folder.write("far/real.csv", SALES)).chmod(0o640)
    (folder / "far/link.csv").symlink_to("real.csv")
    folder.into("sales.csv", there + "link.csv", "--append")
    assert folder.rows("far/real.csv") == folder.rows("sales.csv") * 2
    assert (folder / "far/real.csv").stat().st_mode & 0o777 == 0o640


def test_a_database_whose_log_holds_rows_is_refused(folder, there, monkeypatch):
    folder.into("sales.csv", "far/a.db::t")
    with closing(sqlite3.connect(folder / "far/a.db")) as other:
        other.executescript("PRAGMA journal_mode = WAL; INSERT INTO t SELECT * FROM t")
        for words in ([there + "a.db::t", "out.csv"], ["sales.csv", there + "a.db::u"]):
            assert "in use" in folder.call(*words).stderr
    # The copy of a killed run goes with the next one.
    folder.write("scratch/.into-copy-1/copy", "")
    os.utime(folder / "scratch/.into-copy-1", (0, 0))
    monkeypatch.setenv("TMPDIR", str(folder / "scratch"))
    assert folder.rows(there + "a.db::t") == folder.rows("sales.csv") * 2
    assert not os.listdir(folder / "scratch")


def test_data_sets_and_patterns(folder, there):
    sales = folder.rows("sales.csv")
    folder.refuses("line 6", folder.write("bad.csv", SALES + "1,2,3,4\n"), there + "d/")
    folder.into("sales.csv", there + "d/", "--partition-by", "city")
    assert by_id(folder.rows("far/d/")) == by_id(folder.rows(there + "d")) == sales
    assert len(folder.rows(there + "d/city=O*/*.parquet")) == 2
    folder.into("sales.csv", there + "d/", "--partition-by", "id", "--replace")
    assert not list((folder / "far/d").glob("city=*")) and folder.rows(there + "d/") == sales
    folder.write("far/d/notes.txt", "mine")
    folder.refuses("notes.txt", "drop", there + "d/")
    folder.into("drop", there + "d/", "--suffix", ".txt")
    folder.into("drop", there + "d/")
    assert os.listdir(folder / "far") == []


def test_a_path_after_a_colon_starts_at_home_and_a_host_may_be_configured(folder, there, sshd):
    folder.write("home/.ssh/config", f"Host localhost\n HostName {HOST}\n")
    folder.into("sales.csv", f"{sshd.start_of_uri}:relative.csv")
    assert (sshd.path / "home/relative.csv").read_text() == SALES
    assert folder.rows(f"ssh://localhost:{sshd.port}:relative.csv") == folder.rows("sales.csv")


def test_host_keys_are_checked(folder, there, sshd):
    folder.write("home/.ssh/known_hosts", "")
    folder.refuses("key, SHA256:.* is not known", "sales.csv", there + "a.csv")
    folder.write("home/.ssh/known_hosts", sshd.known_as("stranger"))
    folder.refuses("not the one that is trusted", "sales.csv", there + "a.csv")
    folder.into("sales.csv", there + "a.csv", "--known-hosts", sshd.path / "known")
    prints = [
        output_of([program("ssh-keygen"), "-lf", sshd.path / key]).split()[1]
        for key in ("host", "user")
    ]
    folder.into("sales.csv", there + "b.csv", "--host-key", prints[0])
    folder.refuses("not the one", "sales.csv", there + "c.csv", "--host-key", prints[1])


def test_keys_and_passwords(folder, there, sshd):
    shutil.copy(sshd.path / "rsa", folder / "locked")
    output_of([program("ssh-keygen"), "-qp", "-a1", "-N", "made up", "-f", folder / "locked"])
    folder.refuses("right --passphrase", "sales.csv", there + "a.csv", "--identity", "locked")
    folder.into("sales.csv", there + "a.csv", "--identity", "locked", "--passphrase", "made up")
    folder.refuses(
        "not let this user in", "sales.csv", there + "b.csv", "--identity", sshd.path / "stranger"
    )
    assert (
        "hush"
        not in folder.refuses("not let", "sales.csv", there.replace("@", ":hush@") + "b.csv").stderr
    )


def test_a_file_that_is_made_meanwhile_stays(folder, there):
    command = [INTO, "-", there + "a.csv", "--from", "csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        wait_until(lambda: os.listdir(folder / "far"), "the staged file")
        folder.write("far/a.csv", "theirs\n")
        assert "another writer" in run.communicate(SALES)[1]
    assert os.listdir(folder / "far") == ["a.csv"] and folder.text("far/a.csv") == "theirs\n"


def test_the_daemon_uses_no_keys_of_its_own(folder, there, sshd, root):
    for name in ["user", "known"]:
        shutil.copy(sshd.path / name, root / name)
    with serving(folder, "--root", root.path, "--allow", f"{HOST}:{sshd.port}") as daemon:

        def send(status, **options):
            body = {"source": "orders.csv", "target": there + "a.db::t", "options": options}
            return daemon.ask("/v1/convert", body, status).get("detail")

        assert "not known" in send(403, identity="user")
        assert "not let this user in" in send(403, known_hosts="known")
        assert send(403, known_hosts="known", identity=str(sshd.path / "user"))
        send(200, known_hosts="known", identity="user")
    assert folder.rows("far/a.db") and not list(root.path.glob(".into*"))
