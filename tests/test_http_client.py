"""`into --server` with files that the daemon does not have."""

import os
import pty
import re
import shlex
import signal
import subprocess

from daemons import ORDERS, held, serving
from harness import INTO, Folder
from servers import wait_until

PLAN = """rules:
- ReadRule: {uri: "{context.source}"}
- SortRule: {sort_by: [order_id], ascending: false}
- WriteRule: {uri: "{context.target}"}
"""
STEPS = """
orders.csv a.parquet
orders.csv a.parquet
orders.csv a.parquet --append
orders.csv a.parquet --if-exists skip
a.parquet a.jsonl.gz --limit 3
orders.csv a.jsonl.gz --replace
orders.csv orders.csv --replace --sort order_id:desc
orders.csv shop.db::one
a.parquet sqlite:///shop.db::two
shop.db::* copy/ --to csv
copy/*.csv ../all.csv --filename-column file
**/one.csv - --to jsonl
HERE/orders.csv HERE/set/ --to csv --partition-by order_id
a.jsonl.gz set/ --to csv --partition-by order_id --where order_id>1003 --replace
set - --to jsonl
- piped.tsv --from csv
bad.csv good.csv --rejects bad.jsonl --schema schema.json
bad.csv worse.csv
absent.csv new.csv
orders.csv absent/new.csv
orders.csv /dev/null --to csv
sql shop.db change.sql - --to csv
shop.db::one - --to csv
discover shop.db
describe orders.csv
head a.parquet -n 2
route a.parquet b.csv
piped.tsv moved.csv --delete-source
drop moved.csv
run plan.yml --context source=orders.csv --context target=sorted.csv \
--with orders.csv --with sorted.csv
run plan.yml --context source=orders.csv --context target=csv://- --with orders.csv
"""


def contents(folder):
    """Data sets name their files by chance, and a database's bytes tell how it came about."""
    found = [(path.relative_to(folder.path), data) for path, data in folder.snapshot().items()]
    return sorted(
        (str(path.parent if "set" in path.parts else path), data.replace(bytes(folder.path), b""))
        for path, data in found
        if data and path.suffix != ".db" and not path.name.startswith("_")
    )


def test_it_does_what_the_command_does(folder, bare):
    sides = [Folder(folder / name / "work") for name in ("alone", "served")]
    for side in sides:
        side.write("orders.csv", ORDERS)
        side.write("bad.csv", "a,b\n1,2\n3\n")
        side.write(
            "schema.json",
            '{"schema": [{"name": "a", "type": "int8"}, {"name": "b", "type": "string"}]}',
        )
        side.write(
            "change.sql", "DELETE FROM one WHERE order_id = 1001; SELECT count(*) AS n FROM one"
        )
        side.write("plan.yml", PLAN)
    for step in STEPS.strip().splitlines():
        outcomes = []
        for side, server in zip(sides, ("", bare.url), strict=True):
            words = shlex.split(step.replace("HERE", str(side.path)))
            done = side.call(*words, stdin=ORDERS, env={**bare.environment, "INTO_SERVER": server})
            outcomes.append(
                (done.returncode, done.stdout, done.stderr, contents(Folder(side.path.parent)))
            )
        assert outcomes[1] == outcomes[0], step
    assert bare.metric('into_conversions_total{outcome="done"}') >= 22
    wait_until(lambda: bare.metric("into_spool_bytes") == 0, "an empty spool")


def test_paths_are_the_daemons_where_they_can_be(folder, root, rooted):
    def into(*words):
        return here.into(*words, "--server", rooted.url, env=rooted.environment)

    here = Folder(folder / "here")
    here.write("orders.csv", "a\n1\n")
    here.write("mine.csv", "order_id\n2\n")
    here.write("ask.sql", "SELECT count(*) AS n FROM t")
    here.write("schema.json", '{"schema": [{"name": "a", "type": "string"}]}')
    into("orders.csv", "a.db::t")
    into("mine.csv", "b.csv")
    into("orders.csv", "c.csv", "--files", "here")
    assert sorted(os.listdir(root.path)) == ["a.db", "orders.csv"]
    assert (here.text("b.csv"), here.text("c.csv")) == ("order_id\n2\n", "a\n1\n")
    assert into("sql", "a.db", "ask.sql", "-", "--to", "csv").stdout == b"n\n4\n"
    root.write("theirs.csv", "a\n3\n")
    assert (
        into("theirs.csv", "-", "--to", "jsonl", "--schema", "schema.json").stdout == b'{"a":"3"}\n'
    )
    here.write("plan.yml", PLAN)
    into("run", "plan.yml", "--context", "source=orders.csv", "--context", "target=d.csv")
    assert len(root.rows("d.csv")) == 4
    there = ["--server", rooted.url]
    here.refuses(
        "cannot open", "mine.csv", "e.csv", "--files", "there", *there, env=rooted.environment
    )
    here.refuses("cannot delete", "drop", "mine.csv", *there, env=rooted.environment)
    words = [
        "run",
        "plan.yml",
        "--context",
        "source=mine.csv",
        "--context",
        "target=f.csv",
        "--with",
        "mine.csv",
    ]
    here.refuses("wrote f.csv.*--with", *words, *there, status=2, env=rooted.environment)
    here.write("g.db-wal", "")
    here.into("mine.csv", "h.db::t")
    (here / "h.db").rename(here / "g.db")
    here.refuses("in use", "mine.csv", "g.db::u", *there, env=rooted.environment)


def test_the_report_of_a_wide_plan_fits_its_header(rooted, root):
    names = ",".join(f"column_{i}" for i in range(8000))
    root.write("wide.csv", f"{names}\n{names}\n")
    plan = 'rules: [{ReadRule: {uri: wide.csv}}, {WriteRule: {uri: "csv://-"}}]'
    assert rooted.send("/v1/run", {"plan": plan}).body.decode() == root.text("wide.csv")


def test_hidden_files_of_a_source_stay_here(root, bare):
    for name in ("in/a.csv", "in/.env", "in/.git/b.csv"):
        root.write(name, ORDERS)
    for source in ("in/", "in/**/*.csv"):
        assert len(root.rows(source, "--server", bare.url, env=bare.environment)) == 4
    sent = [line["path"] for line in bare.log() if line.get("method") == "PUT"]
    assert {path.split("/", 4)[4] for path in sent} == {"in/", "in/a.csv"}


def test_a_file_that_changes_meanwhile_is_left_alone(root, bare):
    root.write("out.csv", ORDERS)
    command = [INTO, "orders.csv", "out.csv", "--append", "--server", bare.url]
    with held(root, "out.csv"):
        client = subprocess.Popen(
            command, cwd=root.path, stderr=subprocess.PIPE, text=True, env=bare.environment
        )
        wait_until(lambda: bare.metric("into_rows_written_total"), "the conversion")
        root.write("out.csv", "a\n1\n")
    assert "changed out.csv meanwhile" in client.communicate()[1]
    assert (client.returncode, root.text("out.csv")) == (1, "a\n1\n")


def test_progress_and_interruption(folder, root):
    root.into("orders.csv", "a.db::t")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    with serving(folder, "--root", root.path) as daemon:
        terminal, its_end = pty.openpty()
        command = [
            INTO,
            "a.db",
            "out.parquet",
            "--query",
            endless,
            "--type",
            "i=int64",
            "--threads",
            "1",
            "--server",
            daemon.url,
        ]
        with subprocess.Popen(
            command, cwd=folder.path, stderr=its_end, env=daemon.environment
        ) as client:
            os.close(its_end)
            try:
                shown = b""
                while not re.search(rb"[1-9]\d* rows", shown):
                    shown += os.read(terminal, 999)
            finally:
                client.send_signal(signal.SIGINT)
        os.close(terminal)
        assert client.returncode == -signal.SIGINT
        wait_until(lambda: sorted(os.listdir(root.path)) == ["a.db", "orders.csv"], "the undoing")
