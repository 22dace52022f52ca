"""Files and data sets in MinIO, which checks every signature."""

import io
import random
import sqlite3
import zipfile
from contextlib import closing

import pytest
from harness import need

SALES = "id,city,amount\n1,Oslo,1.5\n2,São Paulo,2.5\n3,a+b c,\n4,Oslo,4.5\n"
ODD_KEYS = ["a b.csv", "a+b.csv", "данные/表.csv", "100%25&x=<1>#?.csv", "a'b\"(c)~!.csv"]


def by_id(rows):
    return sorted(rows, key=lambda row: row["id"])


def noise(rows, seed=1):
    """CSV of about 100 bytes a row, which no compression halves."""
    chance = random.Random(seed)
    return "id,a,b\n" + "".join(
        f"{i},x{chance.randbytes(23).hex()},y{chance.randbytes(23).hex()}\n" for i in range(rows)
    )


@pytest.fixture
def sales(folder):
    return folder.rows(folder.write("sales.csv", SALES))


@pytest.mark.parametrize(
    "name", ["a.csv", "a.jsonl.gz", "a.parquet", "a.arrow", "a.csv.zip", "a.db::t"]
)
def test_formats_and_layers_go_there_and_back(folder, s3, sales, name):
    folder.into("sales.csv", s3 / name)
    assert folder.rows(s3 / name) == sales
    folder.refuses("exists already", "sales.csv", s3 / name)
    assert folder.report("sales.csv", s3 / name, "--if-exists", "skip")["status"] == "skipped"
    folder.into("sales.csv", s3 / name, "--append")
    folder.write("fetched-" + name.split("::")[0], s3.get(name.split("::")[0]))
    assert folder.rows("fetched-" + name) == sales * 2
    folder.into("sales.csv", s3 / name, "--replace")
    assert folder.rows(s3 / name) == sales


def test_a_container_keeps_its_other_items(folder, s3, sales):
    for item in ["a.db::one", "a.db::two"]:
        folder.into("sales.csv", s3 / item)
    assert len(folder.report("discover", s3 / "a.db")["items"]) == 2
    folder.into("drop", s3 / "a.db::one")
    assert folder.rows(s3 / "a.db") == sales
    for item in ["a.zip::one.csv", "a.zip::two.csv"]:
        folder.into("sales.csv", s3 / item, "--replace")
    assert zipfile.ZipFile(io.BytesIO(s3.get("a.zip"))).namelist() == ["one.csv", "two.csv"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.h5"])
def test_sheets_and_groups_are_kept_too(folder, s3, sales, name):
    for item, last in [("one", 1), ("two", 2)]:
        folder.into("sales.csv", s3 / f"{name}::{item}", "--filter", f"id <= {last}")
    folder.refuses("exists already", "sales.csv", s3 / f"{name}::two")
    assert folder.rows(s3 / f"{name}::two") == sales[:2]
    if name == "a.h5":
        folder.into("drop", s3 / "a.h5::two")
        folder.refuses("two", s3 / "a.h5::two", "b.csv")
    assert folder.rows(s3 / f"{name}::one") == sales[:1]


def test_the_route_shows_the_way_there_and_back(folder, s3):
    route = folder.report("route", s3 / "a.csv.gz", s3 / "b.parquet")["route"]
    assert [route[0]["edge"], route[1]["edge"], route[-1]["edge"]] == [
        "s3.read",
        "gzip.read",
        "s3.write",
    ]
    folder.refuses("s3.read is excluded", s3 / "a.csv", "b.csv", "--exclude-edge", "s3.read")


def test_odd_keys(folder, s3, sales):
    for key in ODD_KEYS:
        folder.into("sales.csv", s3 / f"d/{key}")
    assert s3.names() == sorted(f"d/{key}" for key in ODD_KEYS)
    for key in ODD_KEYS:
        assert folder.rows(s3 / f"d/{key}") == sales
    files = {row["file"] for row in folder.rows(s3 / "d", "--filename-column", "file")}
    assert files == {s3 / f"d/{key}" for key in ODD_KEYS}
    folder.into(s3 / "d/", s3 / "e/", "--as-is")
    folder.into("drop", s3 / "d/")
    assert s3.names() == sorted(f"e/{key}" for key in ODD_KEYS)


def test_2500_objects_under_one_prefix(folder, s3):
    for i in range(2500):
        folder.write(f"up/{i:04} +ü.csv", f"id\n{i}\n")
    folder.into("up/", s3 / "many/", "--as-is")
    assert folder.rows(s3 / "many/*.csv") == [{"id": i} for i in range(2500)]
    assert "deleted 2500 files" in folder.into("drop", s3 / "many/").stderr
    assert s3.names() == []


@pytest.mark.parametrize(
    "pattern",
    [
        "",
        "*.csv",
        "**/*.csv",
        "a?.csv",
        "*/",
        "x*/*.csv",
        "k=*",
        "**",
        "[ab]1.csv",
        "a[1].csv",
        "x/**/d*",
    ],
)
def test_patterns_match_as_they_do_locally(folder, s3, pattern):
    names = (
        "a1.csv a[1].csv b1.csv .h.csv _SUCCESS x/c.csv x/y/d.csv x/_t/e.csv k=1/f.csv n.unknown"
    )
    for name in names.split():
        folder.write(f"d/{name}", "" if name == "_SUCCESS" else f"name\n{name}\n")
        s3.put(f"d/{name}", (folder / "d" / name).read_bytes())
    assert folder.rows(s3 / f"d/{pattern}") == folder.rows(f"d/{pattern}")


def test_an_object_of_several_parts_and_its_copy(folder, s3):
    text = noise(120_000)
    folder.into(folder.write("big.csv", text), s3 / "big.csv")
    assert s3.objects()["big.csv"].endswith('-3"')
    assert folder.into(s3 / "big.csv", "-", "--to", "csv").stdout == text.encode()
    report = folder.report(s3 / "big.csv", s3 / "a +ü.csv", "--part-size", "5M")
    assert [step["edge"] for step in report["route"]] == ["s3.copy"]
    assert s3.get("a +ü.csv") == text.encode()
    folder.into(s3 / "big.csv", s3 / "semicolons.csv", "--to-delimiter", ";")
    assert s3.get("semicolons.csv") == text.replace(",", ";").encode()
    before = s3.snapshot()
    folder.refuses(
        "line 120002", folder.write("bad.csv", text + "1,2,3,4\n"), s3 / "big.csv", "--replace"
    )
    assert s3.snapshot() == before
    assert folder.peak_mib(s3 / "big.csv", s3 / "b.jsonl", "--memory", "32M") < 48


def test_parquet_fetches_only_what_it_needs(folder, s3, web):
    arrow, parquet = need("pyarrow"), need("pyarrow.parquet")
    chance = random.Random(2)
    columns = {name: [chance.randbytes(60) for _ in range(20_000)] for name in "abcd"}
    parquet.write_table(arrow.table({"id": range(20_000), **columns}), folder / "t.parquet", 5000)
    size = (folder / "t.parquet").stat().st_size
    source = s3.put("t.parquet", (folder / "t.parquet").read_bytes())
    proxy = web(lambda request: request.reply(*request.forward(s3.server.port)))
    for words, share in [(["--columns", "b"], 0.3), (["--filter", "id >= 15000"], 0.3), ([], 1.05)]:
        proxy.sent.clear()
        assert folder.rows(source, "--endpoint", proxy.url, *words) == folder.rows(
            "t.parquet", *words
        )
        assert sum(proxy.sent) < share * size


def test_a_partitioned_data_set(folder, s3, sales):
    target = s3 / "sales/"
    folder.into("sales.csv", target, "--partition-by", "city")
    assert "sales/city=a%2Bb%20c/part-00000.parquet" in s3.names()
    assert by_id(folder.rows(target)) == sales
    folder.refuses("exists already", "sales.csv", target)
    folder.into("sales.csv", target, "--append")
    assert [row["id"] for row in folder.rows(target, "--filter", "city = 'Oslo'")] == [1, 4, 1, 4]
    folder.into(target, target, "--replace", "--partition-by", "id", "--filter", "id = 2")
    assert folder.rows(target) == [sales[1]] * 2
    assert [key for key in s3.names() if "_into" not in key] == ["sales/id=2/part-00002.parquet"]
    s3.put("sales/notes.txt", b"mine")
    folder.refuses("notes.txt, which does not look like", "sales.csv", target, "--replace")


def test_a_data_set_without_rows_gives_way(folder, s3, sales):
    for mode in ["--replace", "--replace"]:
        folder.into("sales.csv", s3 / "d/", "--partition-by", "city", "--filter", "id > 9", mode)
    assert folder.types(s3 / "d/") == folder.types("sales.csv")
    folder.into("sales.csv", s3 / "d/", "--append")
    assert by_id(folder.rows(s3 / "d/")) == sales
    assert "d/no-rows.parquet" not in s3.names()


def test_files_of_limited_size(folder, s3):
    folder.into(
        folder.write("a.csv", noise(5000)), s3 / "d/", "--max-file-size", "200K", "--to", "csv"
    )
    assert len(s3.names()) > 2 and all(len(s3.get(key)) <= 200 * 1024 for key in s3.names())
    assert folder.rows(s3 / "d/") == folder.rows("a.csv")
    assert s3.snapshot()[1] == []


def test_a_dry_run_writes_nothing(folder, s3, sales):
    for target in ["a.csv", "d/", "a.db::t"]:
        assert folder.report("sales.csv", s3 / target, "--dry-run")["rows_written"] == 4
    assert s3.snapshot() == ({}, [])


def test_a_folder_goes_up_and_down_as_it_is(folder, s3):
    files = {"a.csv": b"x;y\r\n1;2", "sub/photo.jpg": b"\xff\x00", "_SUCCESS": b""}
    for name, content in {**files, ".env": b"secret"}.items():
        folder.write(f"up/{name}", content)
    folder.into("up/", s3 / "backup/", "--as-is")
    folder.into("up/", s3 / "backup/", "--as-is", "--replace")
    assert {key: s3.get(key) for key in s3.names()} == {f"backup/{k}": v for k, v in files.items()}
    folder.refuses("has .* already", "up/", s3 / "backup/", "--as-is", "--append")
    folder.into(s3 / "backup/", "down/", "--as-is")
    assert {name: (folder / "down" / name).read_bytes() for name in files} == files
    folder.into("up/*.csv", s3 / "tables/", "--as-is")
    assert s3.names()[-1:] == ["tables/a.csv"] and len(s3.names()) == 4
    folder.refuses("nothing else", "up/", s3 / "x/", "--as-is", "--columns", "x", status=2)


def test_drop_by_prefix_and_suffix(folder, s3):
    for key in [
        "r/a.csv",
        "r/a.csv.metadata",
        "r/x/b.csv.metadata",
        "r/b.txt",
        "r2/c.csv",
        "z.csv",
    ]:
        s3.put(key, b"x")
    folder.into("drop", s3 / "r/", "--suffix", ".csv.metadata")
    folder.into("drop", s3 / "r/*.txt")
    assert s3.names() == ["r/a.csv", "r2/c.csv", "z.csv"]
    folder.refuses("names no folder", "drop", s3 / "", status=2)
    folder.refuses("no file matches", "drop", s3 / "q/")
    folder.refuses("NoSuchKey", "drop", s3 / "q.csv")
    folder.into("drop", s3 / "r/")
    folder.into("drop", s3 / "z.csv")
    assert s3.names() == ["r2/c.csv"]


def test_the_source_is_deleted_only_after_the_commit(folder, s3, sales):
    for key in ["in/a.csv", "in/b.csv", "in/keep.unknown"]:
        s3.put(key, SALES)
    for words in [["--dry-run"], ["--type", "city=int64"], ["--filter", "id = 1"]]:
        folder.call(s3 / "in/", s3 / "out/", "--delete-source", *words)
    folder.refuses(
        "the target", s3 / "in/a.csv", s3 / "in/a.csv", "--replace", "--delete-source", status=2
    )
    assert len(s3.names()) == 3
    folder.into(s3 / "in/", s3 / "out/", "--delete-source")
    assert s3.names() == ["in/keep.unknown", "out/part-00000.parquet"]
    folder.into("sales.csv", "local/", "--delete-source")
    folder.into("local/", "local/", "--replace", "--delete-source")
    assert folder.rows("local/") == sales and not (folder / "sales.csv").exists()


def test_what_is_missing_is_named(folder, s3, sales):
    folder.refuses("a.csv: NoSuchKey.*end it in a slash", s3 / "a.csv", "b.csv")
    folder.refuses("NoSuchBucket", "s3://no-such-bucket/d/", "b.csv")
    folder.refuses("NoSuchBucket", "sales.csv", "s3://no-such-bucket/a.csv")
    assert folder.rows(s3.put("empty.jsonl", b"")) == []


def test_a_plan_commits_its_targets_together(folder, s3, sales):
    s3.put("in.csv", SALES)
    plan = f"""
rules:
  - ReadRule: {{uri: "{s3 / "in.csv"}"}}
  - WriteRule: {{uri: "{s3 / "a.parquet"}"}}
  - WriteRule: {{uri: "{s3 / "d/"}"}}
"""
    folder.into("run", folder.write("plan.yml", plan))
    assert folder.rows(s3 / "a.parquet") == folder.rows(s3 / "d/") == sales


def test_a_whole_database_goes_there_and_back(folder, s3, sales):
    for table in ["one", "two"]:
        folder.into("sales.csv", f"shop.db::{table}", "--primary-key", "id")
    folder.into("shop.db::*", s3 / "dump/")
    assert s3.names() == ["dump/_tables.json", "dump/one.parquet", "dump/two.parquet"]
    folder.into(s3 / "dump/::*", s3 / "shop.db")
    folder.into(s3 / "shop.db::*", "back.db")
    assert (
        folder.report("discover", "back.db")["items"]
        == folder.report("discover", "shop.db")["items"]
    )
    assert folder.rows("back.db::two") == sales


def test_changes_in_a_database_s_log_are_sent_too(folder, s3, sales):
    with closing(sqlite3.connect(folder / "a.db")) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE old (a)")
    s3.put("a.db", (folder / "a.db").read_bytes())
    folder.into("sales.csv", s3 / "a.db::t")
    folder.into("sql", s3 / "a.db", folder.write("a.sql", "DELETE FROM t WHERE id > 1"))
    folder.into(s3 / "a.db::t", "b.db::more")
    folder.into("b.db::*", s3 / "a.db")
    assert folder.rows(s3 / "a.db::more") == sales[:1]


@pytest.mark.parametrize("count", [3, 200])
def test_parquet_larger_than_memory_is_fetched_once_in_few_requests(folder, s3, web, count):
    arrow, parquet = need("pyarrow"), need("pyarrow.parquet")
    values = need("numpy").random.default_rng(3).integers(0, 2**62, (count, 1_500_000 // count))
    table = arrow.table({f"c{i}": each for i, each in enumerate(values)})
    parquet.write_table(
        table,
        folder / "t.parquet",
        len(table) // 3,
        use_dictionary=False,
        data_page_size=4096,
        write_batch_size=256,
    )
    source = s3.put("t.parquet", (folder / "t.parquet").read_bytes())
    proxy = web(lambda request: request.reply(*request.forward(s3.server.port)))
    folder.into(source, "t.arrow", "--endpoint", proxy.url, "--memory", "24M")
    assert need("pyarrow.ipc").open_file(folder / "t.arrow").read_all().equals(table)
    assert sum(proxy.sent) < 1.1 * (folder / "t.parquet").stat().st_size and len(proxy.seen) < 60
