"""The steps of a split conversion: one commit, retries, failures, and what is refused."""

import json
import os
import sqlite3
import subprocess

import pytest
from harness import INTO
from servers import PASSWORD
from splits import agrees, convert, numbers, prepare, stage, table

CUT = "--split-size", 200


@pytest.mark.parametrize(
    "words", [("--partition-by", "day"), ("--to", "csv.gz"), ("--max-file-size", "1K")]
)
def test_data_sets(folder, words):
    report = agrees(folder, folder.write("a.csv", numbers(60)), *words, cut=CUT)
    assert (report["splits"], report["rows_read"], report["status"]) == (4, 60, "done")


def test_no_rows_still_give_the_columns(folder):
    folder.write("a.csv", numbers(60))
    agrees(folder, "a.csv", "--where", "id < 0", "--partition-by", "day", cut=CUT)


def test_append_follows_the_data_set(folder):
    folder.write("old.csv", "text,id,day\n007,1.5,2\n")
    folder.write("a.csv", numbers(60).replace("row ", "1.0"))
    for target in "local/", "split/":
        folder.into("old.csv", target, "--partition-by", "day")
    agrees(folder, "a.csv", "--append", cut=CUT)


def test_an_existing_target(folder):
    folder.write("a.csv", numbers(60))
    folder.into(folder.write("old.csv", numbers(1)), "out/")
    folder.refuses("exists", "split", "a.csv", "out/", "work")
    assert convert(folder, "a.csv", "out/", "--if-exists", "skip")["status"] == "skipped"
    stage(folder, "a.csv", "out/", "--replace", *CUT)
    assert len(folder.rows("out/")) == 1
    folder.into("commit", "work")
    assert folder.rows("out/") == folder.rows("a.csv")


def test_repeated_and_simultaneous_attempts_leave_no_duplicates(folder):
    count = stage(folder, folder.write("a.csv", numbers(60)), "out/", "--partition-by", "day", *CUT)
    words = [[INTO, "part", "work", str(i % count)] for i in range(2 * count)]
    assert not any([each.wait() for each in [subprocess.Popen(x, cwd=folder.path) for x in words]])
    folder.into("commit", "work")
    assert folder.rows("out/", "--sort", "id") == folder.rows("a.csv")
    folder.refuses("`into commit` and `into clear` delete it", "part", "work", 0)


def test_a_commit_that_died_before_clearing_is_not_made_twice(folder):
    folder.into(folder.write("a.csv", numbers(60)), "out/")
    stage(folder, "a.csv", "out/", "--append", *CUT)
    subprocess.run(["cp", "-a", "work", "again"], cwd=folder.path, check=True)
    folder.into("commit", "work")
    assert folder.report("commit", "again")["status"] == "skipped"
    assert len(folder.rows("out/")) == 120 and not (folder / "again").exists()


def test_steps_out_of_order_and_clearing(folder):
    folder.write("a.csv", numbers(60))
    folder.write("work/slurm-1.out", "mine")
    before = folder.snapshot()
    folder.into("split", "a.csv", "out/", "work", *CUT)
    folder.refuses("has a manifest already", "split", "a.csv", "out/", "work")
    folder.refuses("split 0 has no finished survey", "merge", "work")
    folder.refuses("Run `into merge` first", "part", "work", 0)
    folder.refuses("no split '4'; the manifest has 4", "survey", "work", 4, status=2)
    folder.refuses("--where has no use", "survey", "work", 0, "--where", "id > 1", status=2)
    folder.into("clear", "work")
    prepare(folder, "a.csv", "out/", *CUT)
    folder.into("part", "work", 0)
    folder.refuses("split 1 has no finished part", "commit", "work")
    folder.into("clear", "work")
    assert folder.snapshot() == before


def test_faults_have_their_true_lines(folder):
    folder.write("a.csv", numbers(20000) + '1,2,"x\ny"\n' + "1,2\n" + "1,2,3\n")
    count = int(folder.into("split", "a.csv", "out/", "work", "--split-size", "99K").stdout)
    for number in range(count):
        folder.into("survey", "work", number)
    folder.refuses("a.csv, line 20004: 2 fields", "merge", "work")
    folder.write("b.csv", numbers(60) + f"{2**62},1,x\n")
    count, _ = prepare(folder, "b.csv", "out/", "--add", "n=id*4", *CUT, work="other")
    done = folder.refuses("b.csv, line 62", "part", "other", count - 1)
    assert "--rejects" not in done.stderr


def test_a_source_that_changes(folder):
    folder.write("in/a.csv", numbers(60))
    stage(folder, "in/", "out/", *CUT)
    folder.write("in/b.csv", numbers(1))
    folder.refuses("in/: it has changed since it was split", "commit", "work")
    (folder / "in/b.csv").unlink()
    folder.write("in/a.csv", numbers(60).replace("row", "ROW"))
    os.utime(folder / "in/a.csv", (1, 1))
    for words in ("survey", "work", 1), ("part", "work", 1), ("commit", "work"):
        done = folder.call(*words)
        assert done.returncode == 1 and "has changed since it was split" in done.stderr
    assert not (folder / "out").exists()


def test_a_target_that_changes(folder):
    stage(folder, folder.write("a.csv", numbers(60)), "out/", "--append", *CUT)
    folder.into("a.csv", "out/", "--partition-by", "day")
    folder.refuses("other columns or partitions", "commit", "work")


def test_a_table_that_changes(folder):
    folder.into(folder.write("a.csv", numbers(60)), "a.db::t")
    prepare(folder, "a.db::t", "out/", "--split-by", "id", "--split-rows", 30)
    with sqlite3.connect(folder / "a.db") as base:
        base.execute("update t set text = 'new' where id = 59")
    folder.into("part", "work", 0)
    assert "has changed since it was split" in folder.call("part", "work", 1).stderr
    folder.refuses("split 1 has no finished part", "commit", "work")
    with sqlite3.connect(folder / "a.db") as base:
        base.execute("delete from t where id = 0")
    for words in ("survey", 0), ("survey", 1), ("merge",), ("part", 1):
        folder.into(words[0], "work", *words[1:])
    folder.refuses("split 0 has changed since it was converted", "commit", "work")
    folder.into("part", "work", 0)
    folder.into("commit", "work")
    assert folder.rows("out/") == folder.rows("a.db::t")


@pytest.mark.parametrize(
    "words, pattern",
    [
        ("--sort id", "--sort: SortRule cannot run on splits"),
        ("--dedupe id", "DedupeRule"),
        ("--limit 3", "--limit: HeadRule"),
        ("--sample 3", "SampleRule"),
        ("--plan numbers.yml", "AddRowNumbersRule"),
        ("--plan now.yml", "DateTimeUTCNowRule .* another time"),
        ("--plan join.yml --input other=a.csv", "InnerJoinRule"),
        ("--schema unique.json", "unique"),
        ("--rejects bad.csv", "--rejects cannot"),
        ("--delete-source", "--delete-source cannot"),
        ("--split-by id", "for a database"),
        ("--split-size 0", "above 0"),
    ],
)
def test_what_is_refused(folder, words, pattern):
    folder.write("a.csv", numbers(3))
    folder.write("numbers.yml", "rules:\n- AddRowNumbersRule: {output_column: n}\n")
    folder.write("now.yml", "rules:\n- DateTimeUTCNowRule: {output_column: n}\n")
    join = "{named_input_left: null, named_input_right: other, key_columns_left: [id]}"
    folder.write("join.yml", f"rules:\n- InnerJoinRule: {join}\n")
    fields = [{"name": name, "constraints": {"unique": True}} for name in ("id", "day", "text")]
    folder.write("unique.json", json.dumps({"fields": fields}))
    folder.refuses(pattern, "split", "a.csv", "out/", "work", *words.split(), status=2)


def test_ends_that_are_refused(folder):
    folder.write("a.csv", numbers(3))
    folder.refuses("data set", "split", "a.csv", "out.parquet", "work", status=2)
    folder.refuses("only once", "split", "-", "out/", "work", "--from", "csv", status=2)
    (folder / "out").mkdir()
    folder.refuses("outside of the target", "split", "a.csv", "out/", "out/work", status=2)
    folder.refuses("for a conversion with --engine", "a.csv", "out/", "--master", "x", status=2)
    folder.refuses("needs --master", "a.csv", "out/", "--engine", "spark", status=2)
    words = "a.csv", "out/", "--engine", "spark", "--master", "local"
    folder.refuses("cannot run .*spark-submit", *words, env={"SPARK_HOME": str(folder.path)})


def test_the_manifest_has_a_version_and_the_plan(folder):
    folder.write("a.csv", numbers(60))
    folder.write("plan.yml", "rules:\n- ProjectRule: {columns: [id]}\n")
    folder.write(
        "schema.json", '[{"name": "id", "type": "int16"}, {"name": "day"}, {"name": "text"}]'
    )
    count, _ = prepare(folder, "a.csv", "out/", "--plan=plan.yml", "--schema=schema.json", *CUT)
    name = "work/into-manifest.jsonl"
    text = folder.text(name)
    for damaged, pattern in [
        (text.replace('"version":1', '"version":2'), "format version 2"),
        (text.replace('"program":"', '"program":"9'), "split by into 9"),
        (text[: text.rindex("{")].rsplit("\n", 1)[0], "cut short"),
        ("", "no manifest"),
    ]:
        folder.write(name, damaged)
        folder.refuses(pattern, "part", "work", 0)
    folder.write(name, text)
    elsewhere = subprocess.run([INTO, "part", folder / "work", "0"], cwd="/", capture_output=True)
    assert b"relative to" in elsewhere.stderr
    for name in "plan.yml", "schema.json":
        (folder / name).unlink()
    for number in range(count):
        folder.into("part", "work", number)
    folder.into("commit", "work")
    assert folder.types("out/") == {"id": "int16"}


def test_s3(folder, s3):
    source, target, work = s3.put("in/a b.csv", numbers(60).encode()), s3 / "out/", s3 / "work"
    folder.into(source, "local/", "--partition-by", "day")
    convert(folder, source, target, "--partition-by", "day", *CUT, work=work)
    assert table(folder, target) == table(folder, "local/")
    before = s3.snapshot()
    stage(folder, s3 / "in/", target, "--replace", *CUT, work=work)
    s3.put("in/a b.csv", numbers(61).encode())
    folder.refuses("changed", "part", work, 1)
    folder.refuses("changed", "commit", work)
    folder.into("clear", work)
    s3.put("in/a b.csv", numbers(60).encode())
    assert s3.snapshot() == before
    stage(folder, s3 / "in/", target, "--append", *CUT, work=work)
    folder.into("part", work, 1)
    folder.into("commit", work)
    assert len(folder.rows(target)) == 120
    convert(folder, source, target, "--replace", *CUT, work=work)
    assert folder.rows(target) == folder.rows(source)
    assert all(key.startswith(("in/", "out/part-")) for key in s3.objects())


def test_secrets_stay_out_of_the_manifest(folder, s3):
    keys = "--access-key-id", os.environ["AWS_ACCESS_KEY_ID"], "--secret-access-key", PASSWORD
    folder.into("split", s3.put("a.csv", numbers(3).encode()), "out/", "work", *keys)
    assert PASSWORD not in folder.text("work/into-manifest.jsonl")
    folder.into("merge", "work")
    folder.refuses("leaves out 'access-key-id'", "part", "work", 0, status=2)
    folder.into("part", "work", 0, *keys)


def test_key_ranges_of_postgresql(folder, pg):
    source = pg.uri + "::t"
    folder.into(folder.write("a.csv", numbers(60)), source)
    assert PASSWORD in source
    secrets = {**os.environ, "INTO_SECRETS": json.dumps({"source": source})}
    words = "--split-by", "id", "--split-rows", 20, "--add", "n=id*2"
    assert stage(folder, source, "out/", *words, env=secrets) == 3
    assert not any(PASSWORD.encode() in (data or b"") for data in folder.snapshot().values())
    folder.refuses("leaves out 'source'", "part", "work", 0, status=2)
    folder.into("commit", "work", env=secrets)
    assert folder.rows("out/") == folder.rows("a.csv", "--add", "n=id*2")


@pytest.mark.parametrize("store", ["mysql", "mongodb"])
def test_key_ranges_of_other_servers(folder, request, monkeypatch, store):
    server = request.getfixturevalue(store)
    source = server.uri(server.new_database(), "t")
    rows = [{"id": i, "v": i / 2, "w": None, "s": {"a": [i]}} for i in range(40)]
    rows.append({"id": 40, "v": None, "w": "late", "s": {"a": [], "b": True}})
    folder.into(folder.write("a.json", json.dumps(rows)), source)
    monkeypatch.setenv("INTO_SECRETS", json.dumps({"source": source}))
    assert agrees(folder, source, cut=("--split-by", "id", "--split-rows", 21))["splits"] == 2


def test_a_file_on_a_web_server_is_one_split(folder, web):
    server = web(lambda request: request.reply(200, numbers(60)))
    assert agrees(folder, f"{server.url}/a.csv")["splits"] == 1
