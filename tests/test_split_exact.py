"""However a source is cut, the splits give the rows and the schema of a local run."""

import gzip
import json
import random
import sqlite3

import pytest
from harness import need
from splits import agrees, numbers, prepare

# A column draws from the first list, and once in a while from the second.
CELLS = [
    (["1", "-20", "300"], ["007", "1.5", "NA", "", "99999999999999999999", "1e3", "x"]),
    (["1.5", "2.25"], ["99999999999999.99", "9007199254740993", "nan", "1,5", "1,234.5"]),
    (["1.234", "2.500"], ["1.234,5", "0.5", "7"]),
    (["1,234", "12"], ["1,5", "1,234.50"]),
    (["05/06/2022", "01/02/2021"], ["13/06/2022", "06/13/2022", "2022-01-02"]),
    (["2024-01-02"], ["2024-01-02 03:04:05", "2024-01-02T03:04:05.123456789", "soon"]),
    (["true", "FALSE"], ["null", "1"]),
    ([""], ["5", "é", "2024-01-02"]),
    (["a\nb", "x", '"', "1,2\n3,4\n", '\n"q",\n'], ["1;2\n" * 60, "\r\n"]),
]
VALUES = [1, 1.5, "007", None, True, [], [1], [{"k": 1}, {"k": 2.5}], {}, {"x": 1}, {"y": "},\n{"}]


def random_csv(draw):
    mark, end = draw.choice(",;\t"), draw.choice(["\n", "\r\n"])
    kinds = [CELLS[0], *draw.sample(CELLS, 4)]

    def cell(kind):
        text = draw.choice(kind[draw.random() < 0.04])
        return '"' + text.replace('"', '""') + '"' if set(text) & set(mark + '"\n') else text

    lines = [mark.join("abcde")] + [mark.join(map(cell, kinds)) for _ in range(draw.randrange(60))]
    if draw.random() < 0.3:
        lines.insert(draw.randint(1, len(lines)), draw.choice(["", mark * 4]))
        lines += [mark * 4] * draw.randrange(30)
    return draw.choice(["", "\ufeff"]) + end.join(lines) + draw.choice(["", end])


def random_json(draw):
    usual = {key: draw.choice(VALUES) for key in "abc"}
    rows = [
        {**usual, "n": i, **({draw.choice("abxy"): draw.choice(VALUES)} if i % 9 == 8 else {})}
        for i in range(draw.randrange(1, 40))
    ]
    return draw.choice(
        [
            "".join(json.dumps(row) + "\n" for row in rows),
            "".join(json.dumps(row, indent=1) + "\n" for row in rows),
            json.dumps(rows, indent=draw.choice([None, 2])),
            json.dumps({"data": rows, "next": None}),
        ]
    )


@pytest.mark.parametrize("seed", range(40))
def test_any_split_size_gives_the_local_table(folder, seed):
    draw = random.Random(seed)
    make, ending = (random_json, "json") if seed % 3 == 2 else (random_csv, "csv")
    texts = [make(draw) for _ in range(draw.choice([1, 1, 3]))]
    for index, text in enumerate(texts):
        folder.write(f"in/{index}.{ending}", text)
    size = max(sum(map(len, texts)) // draw.randint(2, 9), 1)
    agrees(folder, "in/" if texts[1:] else f"in/0.{ending}", cut=("--split-size", size))


@pytest.mark.parametrize(
    "first, last, wanted",
    [
        ("007", "1.5", "string"),
        ("1", "1.5", "float64"),
        ("9007199254740993", "0.5", "decimal(38,1)"),
        ("05/06/2022", "13/06/2022", "date"),
        ("06/13/2022", "13/06/2022", "string"),
        ("1.234", "2,5", "float64"),
        ("NA", "3", "int64"),
        ("", "true", "bool"),
    ],
)
def test_evidence_is_merged_rather_than_types(folder, first, last, wanted):
    folder.write("a.csv", "n;v\n" + f"1;{first}\n" * 20 + f"2;{last}\n" * 20)
    report = agrees(folder, "a.csv", cut=("--split-size", 100))
    assert report["splits"] > 1 and report["schema"][1]["type"] == wanted


@pytest.mark.parametrize(
    "text",
    [
        'a,b\n1,"x"\n2,"' + "3,4\n" * 40 + '"\n5,y\n',
        "a,b\n" + '1,5" disk\n2,"x\ny"\n' * 12,
        "a,b\r" + "1,x\r" * 50,
        "a,b\n" + '1,"x \\" y\nz"\n' * 15,
        "Sales\n\n# made today\na,b\n" + "1,2\n# it's \"odd\n" * 12,
        "1,2\n" * 50,
        "a\n" + "1\n\n" * 50,
        "a" * 100 + ",b\n",
    ],
    ids=["long", "stray", "cr", "escaped", "title", "headless", "single", "empty"],
)
def test_odd_csv(folder, text):
    assert agrees(folder, folder.write("a.csv", text), cut=("--split-size", 40))["splits"] > 2


def test_a_start_within_quotes_is_surveyed_again(folder):
    folder.write("a.csv", 'a,b\n1,"' + "3,4\n" * 80000 + '"\n' + "5,y\n" * 10)
    assert prepare(folder, "a.csv", "out/", "--split-size", "100K")[1]["surveyed_again"] > 0
    folder.into("clear", "work")
    assert agrees(folder, "a.csv", cut=("--split-size", "100K"))["rows_written"] == 11


def test_ordinary_quoted_line_breaks_need_no_second_survey(folder):
    folder.write("a.csv", "a,b\n" + '1,"x\n2,""y""\nz"\n' * 40000)
    assert prepare(folder, "a.csv", "out/", "--split-size", "99K")[1]["surveyed_again"] == 0
    folder.into("clear", "work")
    agrees(folder, "a.csv", cut=("--split-size", "300K"))


def test_what_cannot_be_cut_is_one_split_each(folder):
    folder.write("in/a.csv.gz", gzip.compress(numbers(200).encode()))
    folder.write("in/b.csv.gz", gzip.compress((numbers(200) + "0.5,1,x\n").encode()))
    report = agrees(folder, "in/")
    assert report["splits"] == 2 and report["schema"][0]["type"] == "float64"


def test_another_encoding(folder):
    folder.write("a.csv", (numbers(20) + "1,2,é\n").encode("utf-16"))
    assert agrees(folder, "a.csv", "--from-encoding", "utf-16")["splits"] == 1


def test_row_groups(folder):
    arrow, parquet = need("pyarrow"), need("pyarrow.parquet")
    rows = arrow.table({"n": range(1000), "l": [[{"s": str(i)}] for i in range(1000)]})
    parquet.write_table(rows, folder / "a.parquet", row_group_size=100)
    report = agrees(folder, "a.parquet", "--where", "n > 150", cut=("--split-size", "4K"))
    assert report["splits"] > 3 and len(list((folder / "split").iterdir())) > 2


@pytest.mark.parametrize("words", [(), ("--where", "k = 2"), ("--where", "k = 9", "--select", "a")])
def test_files_of_many_formats_and_partitions(folder, words):
    folder.write("in/k=1/a.csv", "a,b\n" + "1,\n" * 40)
    folder.write("in/k=2/b.jsonl", '{"a": 1.5, "c": [1]}\n' * 9)
    folder.write("in/k=3/a.xml", "<r><i><a>1</a><e>x</e></i><i><a>2</a><e>y</e><e>z</e></i></r>")
    (folder / "in/k=4.5").mkdir()
    folder.into(folder.write("c.csv", "b,d\n7,x\n"), "in/k=4.5/c.parquet")
    agrees(folder, "in/", "--filename-column", "file", *words)


def test_rules_that_work_row_by_row(folder):
    folder.write(
        "a.jsonl", "".join(f'{{"n": {i}, "l": [1, {i}]}}\n' for i in range(20)) + '{"z": 1}'
    )
    folder.write(
        "plan.yml",
        "rules:\n- ExplodeValuesRule: {input_column: l}\n- AbsRule: {input_column: z}\n",
    )
    words = [
        "--plan",
        "plan.yml",
        "--add",
        "m=n*2",
        "--rename",
        "n=id",
        "--where",
        "l!=3",
        "--type",
        "z=int8",
    ]
    assert agrees(folder, "a.jsonl", *words)["splits"] > 3


@pytest.mark.parametrize("words", [(), ("--where", "v is not null", "--select", "v,w")])
def test_key_ranges_of_sqlite(folder, words):
    with sqlite3.connect(folder / "a.db") as base:
        base.execute('create table t ("the ""key""" integer, v, w, d date)')
        rows = [(i * i - 50, i, i, "2024-01-02") for i in range(90)]
        rows += [(None, 0.5, None, None), (1, None, "x", "never"), (1, 2, 2.5, None)]
        base.executemany("insert into t values (?, ?, ?, ?)", rows)
    cut = "--split-by", 'the "key"', "--split-rows", 25
    assert agrees(folder, "a.db::t", *words, cut=cut, ordered=False)["splits"] == 4
