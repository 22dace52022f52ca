"""CSV and TSV, against Python's csv module and against bad input."""

import csv
import io
import json
import random

import pytest

MANY = 100_000
TWO = [{"item": "tea", "n": 1}, {"item": "jam, red", "n": 2}]
EDGES = [[], ["--exclude-edge", "csv.scan"]]


@pytest.mark.parametrize("way", EDGES)
@pytest.mark.parametrize(
    "text",
    [
        'item,n\ntea,1\n"jam, red",2',
        '\ufeff"item","n"\r\n"tea","1"\r\n"jam, red","2"\r\n',
        'item,n\rtea,1\r"jam, red",2\r',
        '\n\nitem,n\n\ntea,1\r\n\r\n"jam, red",2\n\n',
        "item;n\ntea;1\njam, red;2\n",
        "item\tn\ntea\t1\njam, red\t2\n",
        "item|n\ntea|1\njam, red|2\n",
        "sep=:\r\nitem:n\r\ntea:1\r\njam, red:2\r\n",
    ],
)
def test_dialects_are_detected(folder, text, way):
    assert folder.rows(folder.write("a.csv", text), *way) == TWO


def test_a_dialect_can_be_given(folder):
    folder.write("a.dat", "Report\n\n'item' n\ntea 1\n'jam, red' 2\n")
    assert (
        folder.rows("csv://a.dat", "--delimiter", "space", "--quote", "'", "--skip-lines", "2")
        == TWO
    )
    folder.write("b.tsv", 'a\tb\n"x\t"y"\n')
    assert folder.rows("b.tsv", "--quote", "none") == [{"a": '"x', "b": '"y"'}]


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("a,b\nx,y\n", ["a", "b"], 1),
        ("a,b\n", ["a", "b"], 0),
        ("1,x\n2,y\n", ["column_1", "column_2"], 2),
        ("1,x\n", ["column_1", "column_2"], 1),
        ("x,2024-01-02,\ny,2024-01-03,5\n", ["column_1", "column_2", "column_3"], 2),
        ("country,2019,2020\nfr,1,2.5\n", ["country", "2019", "2020"], 1),
        ("0,1,2\n7,8,9\n", ["0", "1", "2"], 1),
        ('"5",b\n7,x\n', ["5", "b"], 1),
        ("v,v,v_2,\n1,2,3,4\n", ["v", "v_3", "v_2", "column_4"], 1),
        ("note\nplain\nleft;right\n", ["note"], 2),
        ('"a;b"\n"c;d"\n', ["a;b"], 1),
        ("", [], 0),
    ],
)
def test_the_header_is_detected(folder, text, names, count):
    report = folder.report("discover", folder.write("a.csv", text))
    assert ([column["name"] for column in report["schema"]], report["rows"]) == (names, count)


def test_the_header_can_be_given(folder):
    folder.write("a.csv", "1,2\n3,4\n")
    assert "--from-header" in folder.into("a.csv", "out.jsonl").stderr
    assert folder.rows("a.csv", "--header") == [{"1": 3, "2": 4}]
    assert len(folder.rows(folder.write("b.csv", "a,b\nc,d\n"), "--no-header")) == 2


@pytest.mark.parametrize("way", EDGES)
def test_null_and_the_empty_string_stay_apart(folder, way):
    for text in ['k,s,n\n1,,\n2,"",5\n', 's\n\n""\nx\n\n']:
        assert (
            folder.into(folder.write("a.csv", text), "-", "--to", "csv", *way).stdout.decode()
            == text
        )
    assert folder.rows(folder.write("a.csv", 's,n\n"",""\nx,1\n'), *way)[0] == {"s": "", "n": None}


@pytest.mark.parametrize("seed", range(6))
def test_python_reads_what_we_write_and_the_reverse(folder, seed):
    rng = random.Random(seed)
    parts = ["a", "word ", ",", ";", "\t", '"', "\n", "\r\n", "\r", "é", "😀", "\\", "x" * 70]
    rows = [[f"c{i}" for i in range(1 + seed)]]
    rows += [
        ["t" + "".join(rng.choices(parts, k=rng.randrange(8))) for _ in rows[0]]
        for _ in range(8000)
    ]
    text = io.StringIO()
    csv.writer(text, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])).writerows(rows)
    report = folder.report(folder.write("a.csv", text.getvalue()), "out.tsv", "--threads", "3")
    assert report["declined"] == []
    assert list(csv.reader(io.StringIO(folder.text("out.tsv"), newline=""), delimiter="\t")) == rows
    assert [list(row.values()) for row in folder.rows("out.tsv")] == rows[1:]


def test_writing_options(folder):
    folder.write("a.jsonl", '{"a":"x;y","b":1.5,"c":"2024-01-02T03:04:05"}\n')
    written = folder.into(
        "a.jsonl",
        "-",
        "--to",
        "csv",
        "--delimiter",
        ";",
        "--no-header",
        "--line-end",
        "crlf",
        "--type",
        "c=timestamp",
    )
    assert written.stdout == b'"x;y";1.5;2024-01-02 03:04:05\r\n'
    assert (
        folder.into("a.jsonl", "-", "--to", "csv", "--delimiter", ".", "--columns", "b,a").stdout
        == b'b.a\n"1.5".x;y\n'
    )
    folder.refuses(
        "row 1, column 'a'.*without quotes",
        "a.jsonl",
        "out.csv",
        "--delimiter",
        ";",
        "--quote",
        "none",
    )


@pytest.mark.parametrize("piped", [False, True])
def test_a_stray_quote_near_the_end_goes_to_libcsv(folder, piped):
    text = "part,n\n" + "".join(f'"bolt\n{i}",{i}\n' for i in range(MANY)) + '5" nail,-1\nnut,-2\n'
    source = ["-", "--from", "csv"] if piped else [folder.write("a.csv", text)]
    report = folder.report(*source, "out.jsonl", stdin=text if piped else "")
    assert report["declined"] == [
        {"edge": "csv.scan", "reason": f"line {2 * MANY + 2}: a stray quote"}
    ]
    assert report["route"][0]["edge"] == "csv.libcsv"
    wanted = [{"part": f"bolt\n{i}", "n": i} for i in range(MANY)]
    assert folder.rows("out.jsonl") == [
        *wanted,
        {"part": '5" nail', "n": -1},
        {"part": "nut", "n": -2},
    ]


@pytest.mark.parametrize("way", EDGES)
@pytest.mark.parametrize(
    ("ending", "says"),
    [
        (b"y,2,3\nz,4\n", "3 fields, but the header has 2\n  y,2,3"),
        (b"y\nz,4\n", "1 field, but the header has 2"),
        (b'"y,2\nz,4\n', "never closed"),
        (b'"Big" Tom,1\n"x",2\n', "not closed properly"),
        (b"caf\xe9,1\n", r"0xE9 is not UTF-8\n  caf\\xE9,1"),
    ],
)
def test_bad_input_names_its_line_and_leaves_the_target(folder, way, ending, says):
    folder.write("a.csv", b"a,b\n" + b'"x\ny",1\n' * MANY + ending + b"w,5\n" * MANY)
    folder.write("out.jsonl", '{"keep":1}\n')
    folder.refuses(f"a.csv, line {2 * MANY + 2}: .*{says}", "a.csv", "out.jsonl", "--replace", *way)
    assert not folder.call("a.csv", "-", "--to", "jsonl", *way).stdout


def test_utf_16_is_named(folder):
    folder.refuses("UTF-16", folder.write("a.csv", "a,b\n1,2\n".encode("utf-16")), "out.jsonl")


@pytest.mark.parametrize("way", EDGES)
def test_a_record_may_take_an_eighth_of_the_memory(folder, way):
    long = 'é"\n' * 600_000
    folder.write("a.csv", 'k,s\n1,x\n2,"' + long.replace('"', '""') + '"\n3,y\n')
    assert [row["s"] for row in folder.rows("a.csv", *way)] == ["x", long, "y"]
    folder.refuses(
        "line 3: this record does not end within 2 MiB.*--memory",
        "a.csv",
        "out.jsonl",
        "--memory",
        "16M",
        *way,
    )


def test_memory_stays_within_the_limit(folder):
    folder.write("long.csv", "k,s\n" + f"1,{'x' * 15_000_000}\n" * 12)
    names = ",".join(f"column number {i}" for i in range(5000))
    folder.write("wide.csv", names + "\n" + ("1" + "," * 4999 + "\n") * 1500)
    for source in ("long.csv", "wide.csv"):
        for threads in ("2", "16"):
            assert (
                folder.peak_mib(source, "/dev/null", "--to", "jsonl", "--threads", threads) <= 128
            )


def test_a_separator_within_a_quoted_name_of_several_lines(folder):
    text = 'a,"b\tb","c\n"" c","d""d","e""e",f\n1,1,1,1,1,1\n'
    names = ["a", "b\tb", 'c\n" c', 'd"d', 'e"e', "f"]
    assert folder.rows(folder.write("a.csv", text)) == [dict.fromkeys(names, 1)]


@pytest.mark.parametrize("simd", ["portable", "avx2", "avx512"])
def test_text_full_of_escapes_at_each_vector_level(folder, simd):
    rng = random.Random(simd)
    alphabets = ['"', '"a', "\"\\,\n\r\t\x01 'é" + "a" * 20, "\\/\x1f\x7f", "ab"]
    rows = [
        {
            "dense": "x" + "".join(rng.choices(rng.choice(alphabets), k=size)),
            "plain": "x" * size + "y",
        }
        for size in [*range(200)] * 5
    ]
    folder.write("a.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    folder.into("a.jsonl", "a.arrow")
    for source in ["a.jsonl", "a.arrow"]:
        folder.into(source, "b.csv", "--replace", "--simd", simd)
        with (folder / "b.csv").open(newline="") as written:
            assert list(csv.DictReader(written)) == rows
    for source in ["b.csv", "a.arrow"]:
        lines = folder.into(source, "-", "--to", "jsonl", "--simd", simd).stdout.splitlines()
        assert [json.loads(line) for line in lines] == rows
