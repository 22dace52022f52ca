"""Plain lines, and logs that a pattern takes apart."""

import random
import re

import pytest

PATTERN = (
    r'^(?<host>\S+) \[(?<at>[^]]+)\] "(GET|POST) (?<path>\S*)" (?<status>\d+)(?: (?<bytes>\S+))?$'
)
LOG = """\
10.0.0.1 [10/Oct/2000:13:55:36 -0700] "GET /é" 200 2326

Traceback (most recent call last):
10.0.0.2 [11/Oct/2000:00:00:00 +0000] "POST " 404 -
10.0.0.3 [11/Oct/2000:00:00:01 +0000] "GET /" 500
"""


def lines(folder, *words, **options):
    return [row["line"] for row in folder.rows(*words, **options)]


def test_lines_are_text_as_they_stand(folder):
    folder.write("a.log", '\ufeff1\r\n\n 2 \r"a,b"\nNA')
    assert lines(folder, "a.log") == ["1", "", " 2 ", '"a,b"', "NA"]
    assert lines(folder, "a.log", "--skip-lines=3") == ['"a,b"', "NA"]
    assert lines(folder, "-", "--from=lines", stdin="1\n2\n") == ["1", "2"]
    assert lines(folder, "-", "--from=lines", "--type=line=int8", stdin="1\n2\n") == [1, 2]
    assert folder.types(folder.write("b.log", "")) == {"line": "string"}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_many_lines_go_both_ways(folder, ending):
    rng = random.Random(4)
    texts = ["".join(rng.choices('a é\t"', k=rng.randrange(4))) for _ in range(150_000)]
    folder.into(folder.write("a.log", "".join(each + ending for each in texts)), "lines://b.txt")
    assert folder.text("b.txt") == "".join(each + "\n" for each in texts)


def test_writing_refuses_what_a_line_cannot_hold(folder):
    folder.refuses("one column.*has 2", folder.write("a.csv", "a,b\n1,2\n"), "t.log")
    folder.write("a.jsonl", '{"a":"x"}\n{"a":"y\\nz"}\n{"a":null}\n')
    folder.refuses("column 'a'.*line end", "a.jsonl", "t.log")
    folder.into(
        "a.jsonl",
        folder.write("t.log", "é\r\nold".encode("latin-1")),
        "--append",
        "--rejects=r.jsonl",
        "--to-encoding=latin1",
    )
    assert (folder / "t.log").read_bytes() == b"\xe9\r\nold\r\nx\r\n"
    assert "cannot be null" in folder.rows("r.jsonl")[1]["reason"]


def test_named_groups_become_typed_columns(folder):
    words = [f"--pattern={PATTERN}", "--null=bytes=-", "--from-date-format=at=%d/%b/%Y:%H:%M:%S %z"]
    folder.refuses(
        "line 3: .*does not match.*Traceback.*--rejects",
        folder.write("a.log", LOG),
        "t.csv",
        *words,
    )
    assert [list(row.values()) for row in folder.rows("a.log", *words, "--rejects=r.jsonl")] == [
        ["10.0.0.1", "2000-10-10T20:55:36Z", "/é", 200, 2326],
        ["10.0.0.2", "2000-10-11T00:00:00Z", None, 404, None],
        ["10.0.0.3", "2000-10-11T00:00:01Z", "/", 500, None],
    ]
    assert [(each["line"], each["raw"][:9]) for each in folder.rows("r.jsonl")] == [
        (3, "Traceback")
    ]


def test_a_long_log_matches_python(folder):
    rng = random.Random(5)
    texts = [rng.choice([f"n={i}", f"{i} is n", f"n={i}", "noise"]) for i in range(60_000)] + [
        "n=0.5"
    ]
    folder.write("logs/a.log", "\n".join(texts[:50_000]))
    folder.write("logs/b.log", "\n".join(texts[50_000:]))
    words = [r"--pattern=(?J)n=(?<n>.+)|(?<n>\d+) is", "--rejects=r.jsonl"]
    wanted = [float(found[0]) for each in texts if (found := re.search(r"[\d.]+", each))]
    assert [row["n"] for row in folder.rows("logs/*.log", *words)] == wanted
    numbers = [i % 50_000 + 1 for i, each in enumerate(texts) if each == "noise"]
    assert [each["line"] for each in folder.rows("r.jsonl")] == numbers


def test_bad_patterns_and_bad_bytes(folder):
    folder.write("a.log", b"ok\ncaf\xe9\n")
    folder.refuses("no regular expression", "a.log", "t.csv", "--pattern=(", status=2)
    folder.refuses("no named group", "a.log", "t.csv", "--pattern=(.)", status=2)
    folder.refuses("line 2.*not UTF-8", "a.log", "t.csv")
    assert lines(folder, "a.log", "--rejects=r.jsonl") == ["ok"]
    assert lines(folder, "a.log", "--from-encoding=latin1") == ["ok", "café"]
    assert folder.rows("a.log", "--from-encoding=latin1", r"--pattern=(?<a>\S)$")[1] == {"a": "é"}
    folder.refuses("UTF-16", folder.write("b.log", "ok".encode("utf-16-le")), "t.csv")
    folder.refuses(
        "line 1.*gave up",
        folder.write("c.log", "a" * 60 + "b!"),
        "t.csv",
        "--pattern=^(?<a>a|aa)+b$",
    )
