"""HTML, against pandas."""

import csv
import html
import io
import json
import random

import pytest
from harness import corpus, need

pd = need("pandas")
need("html5lib")


def read(folder, text, item="", *words):
    return folder.rows(folder.write("a.html", text) + item, *words)


TABLES = {
    "open cells": (
        "<TABLE><tr><th>p<th>q<th>r<tr><td colspan=2>a &amp; b<td>7<tr><td><b>c<td>d",
        [{"p": "a & b", "q": "a & b", "r": 7}, {"p": "c", "q": "d", "r": None}],
    ),
    "row spans": (
        "<table><tr><th>a<th>b<th>c<tr><td rowspan=2>1<td>2<td rowspan=0>3<tr><tr><td>4<td>5"
        "<tbody><tr><td colspan=x>6</table>",
        [
            dict(zip("abc", row, strict=True))
            for row in [(1, 2, 3), (1, None, 3), (4, 5, 3), (6, None, None)]
        ],
    ),
    "title and two rows of names": (
        "<table><tr><th colspan=99>Sales<tr><th rowspan=2>id<th colspan=2>size<tr><th>w<th>h"
        "<tr><td>1<td>2<td>3</table>",
        [{"id": 1, "size w": 2, "size h": 3}],
    ),
    "footer first": (
        "<table><thead><tr><td>a<tfoot><tr><td>9<tbody><tr><td>1</table>",
        [{"a": 1}, {"a": 9}],
    ),
    "names in plain cells": ("<table><tr><td>a<td>a<tr><td>1<td>2", [{"a": 1, "a_2": 2}]),
    "no names": ("<table><tr><td>5<tr><td>7", [{"column_1": 5}, {"column_1": 7}]),
    "text": (
        "<table><tr><th>a<th>b<th>c<th>d<tr><td>\n x \n <i>y</i>z <br>\n w<br><td>&nbsp;"
        "<td><p>1<p>2<script>3</script><!-- 4 --><td><pre> k\n  l</pre></table>",
        [{"a": "x yz\nw", "b": None, "c": "1\n2", "d": " k\n  l"}],
    ),
    "spellings": (
        "<table><tr><th>n<th>d<th>z<tr><td>1,234.5<td>May 31, 2013<td>007</table>",
        [{"n": 1234.5, "d": "2013-05-31", "z": "007"}],
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(folder, name):
    assert read(folder, TABLES[name][0]) == TABLES[name][1]


def test_a_table_is_chosen_by_number_or_id(folder):
    folder.write(
        "a.html",
        "<table><tr><th>a<tr><td>x<table id=inner><tr><th>b<tr><td>2</table></table>"
        "<!-- <table> --><table id=7><tr><th>c<tr><td>3</table>",
    )
    folder.refuses(r"3 tables: 1, 2 \(#inner\), 3 \(#7\)", "a.html", "a.csv", status=2)
    assert folder.rows("a.html::1") == [{"a": "x\nb\n2"}]
    assert folder.rows("a.html::2") == folder.rows("a.html::#inner") == [{"b": 2}]
    assert folder.rows("a.html::3") == folder.rows("a.html::#7") == [{"c": 3}]
    for item in ("0", "4", "#absent"):
        folder.refuses(f"no table '{item}'", "a.html::" + item, "a.csv")
    folder.refuses("no <table>", folder.write("b.html", "<p>none"), "a.csv")


def test_what_is_hidden_and_the_header_can_be_asked_for(folder):
    text = "<table><tr><th>a<tr hidden><td>1<tr><td><i style='x:y; DISPLAY : none'>0</i>2</table>"
    assert read(folder, text) == [{"a": 2}]
    assert "--hidden" in folder.into("a.html", "a.csv").stderr
    assert folder.rows("a.html", "--hidden") == [{"a": "1"}, {"a": "02"}]
    assert folder.rows("a.html", "--no-from-header") == [{"column_1": "a"}, {"column_1": "2"}]


def test_a_long_page_is_cut_only_between_rows(folder):
    """Wherever the stretches end, it is not in a comment, a script, a span or an inner table."""
    rng = random.Random(1)
    extras = ["", "<!--<tr><td>x-->", "<script>'<tr>'</script>", "<a title='<tr>'></a>"]
    parts = ["<table><tr><td>before</table><table id=t><tr><th>k<th>n<th>s"]
    for i in range(1500):
        extra = rng.choice(extras) * rng.randrange(9)
        inner = "<table><tr><td></td></tr><tr><td></td></tr></table>" * rng.randrange(2)
        parts.append(f"<tr><td rowspan=2>{i}<td>{2 * i}{extra}<td>é{inner}<tr><td>{2 * i + 1}<td>b")
    text = "".join(parts) + "</table><table id=last><tr><th>z<tr><td>1</table>"
    rows = read(folder, text, "::#t")
    assert rows == [{"k": i // 2, "n": i, "s": "éb"[i % 2]} for i in range(3000)]
    assert folder.rows(f"a.html::{text.count('<table')}") == [{"z": 1}]


def test_limits_are_named(folder):
    spans = f"<table><tr><td>a<td colspan=1000 rowspan=0>{'x' * 1000}" + "<tr>" * 1000
    folder.refuses(
        "more than 16 MiB.*--memory", folder.write("a.html", spans), "a.csv", "--memory=32M"
    )
    folder.write("a.html", "<p>x</p>" * 200_000)
    folder.refuses("does not fit in 32 MiB.*--memory", "a.html", "a.csv", "--memory=32M")
    assert read(folder, "<table><tr><th>a<tr><td>" + "<span>" * 3000 + "1") == [{"a": 1}]


def test_a_table_may_be_larger_than_memory(folder):
    """The last row widens it and changes a type, and the foot comes first."""
    text = "x" * 300
    start = "<table><tfoot><tr><td>0<td>foot</tfoot><tr><th>a<th>b"
    pairs = "".join(f"<tr><td>{i}<td rowspan=2>{text}<tr><td>{i}" for i in range(50_000))
    folder.write("a.html", start + pairs + "<tr><td>last<td><td>7")
    assert folder.peak_mib("a.html", "a.csv", "--memory=24M") < 24
    rows = "".join(f"{i},{text},\n" * 2 for i in range(50_000))
    assert folder.text("a.csv") == f"a,b,column_3\n{rows}last,,7\n0,foot,\n"


PLAIN_TEXTS = [
    "a",
    " b  c ",
    "\r\n",
    "\r",
    "\t",
    "\x0c",
    "é\x01\x0b\x7f\x85�\uffff",
    "&amp;&lt;&#13;",
    "&gt;&quot;&#39;&#x27;",
    "&nbsp;",
    "d > e",
    "<br>",
    "<BR />",
    "<img alt='<td>'>",
]
PLAIN_MARKS = [
    "a href=/x?y&amp;z",
    "b",
    "i hidden",
    "div",
    "em",
    "span style='white-space:pre'",
    "code",
    "div",
    "strong",
    "span",
    'SUP class="" /',
]
PLAIN_CELLS = ["td", "td", "TH", "td colspan=2", "td rowspan='2' x", 'td STYLE="display:none"']
ODDITIES = [
    "",
    "&copy;",
    "&amp",
    "<b>",
    "</i>",
    "<a><a>",
    "</td>x",
    "</th>",
    "<p>",
    "<i hidden = >",
    "<i x x hidden>y</i>",
    "<",
    "</br>",
    "</tbody>",
    "<b><div></b></div>",
    "<table><tr><td>y</table>",
]


def plain_content(rng, depth=0):
    parts = rng.choices(PLAIN_TEXTS, k=rng.randrange(4))
    if depth < len(PLAIN_MARKS) and rng.random() < 0.5:
        mark = PLAIN_MARKS[depth := rng.randrange(depth, len(PLAIN_MARKS))]
        parts.append(f"<{mark}>{plain_content(rng, depth + 1)}</{mark.split()[0]}>")
    return "".join(rng.sample(parts, len(parts)))


@pytest.mark.parametrize("odd", ODDITIES)
def test_plain_rows_are_read_as_gumbo_reads_them(folder, odd):
    """A comment leaves the rows around it to gumbo."""
    rng = random.Random(odd)
    rows = []
    for i in range(1500):
        row = f"<tr class=r>\r\n<td>{odd * (i == 700)}{i}"
        for tag in rng.choices(PLAIN_CELLS, k=3):
            row += f"<{tag}>{plain_content(rng)}" + rng.choice(["", f"</{tag[:2]}>\n"])
        rows.append(row + rng.choice(["", "</tr> ", "</tr></tbody><tbody>"]))
    plain, with_comments = (
        read(folder, "<table><tbody>" + between.join(rows), "::1", "--no-from-header")
        for between in ("", "<!---->")
    )
    assert len(plain) >= len(rows)
    assert plain == with_comments


def test_tag_soup_never_crashes(folder):
    rng = random.Random(2)
    tags = ["table", "tr", "td", "th", "tbody", "caption", "select", "svg"]
    tags += ["math", "mi", "desc", "template", "b", "a", "frameset", "html"]
    folder.write("a.html", "<table><svg><select><desc><select><tr>")
    folder.refuses("gumbo cannot mend", "a.html", "a.csv")
    for _ in range(60):
        soup = (rng.choice(["<%s>", "<%s>x", "</%s>"]) % rng.choice(tags) for _ in range(60))
        done = folder.call(
            folder.write("a.html", "<table>" + "".join(soup)) + "::1", "-", "--to=csv"
        )
        assert not done.returncode or "gumbo" in done.stderr


@pytest.mark.parametrize("encoding", ["latin1", "utf-16", "utf-16le"])
def test_other_encodings_are_named(folder, encoding):
    folder.write("a.html", "<table><tr><th>a<tr><td>é</table>".encode(encoding))
    folder.refuses("--from-encoding", "a.html", "a.csv")
    assert folder.rows("a.html", "--from-encoding", encoding) == [{"a": "é"}]


def test_text_stays_text(folder):
    values = [
        "<script>a</script>&amp;",
        "",
        None,
        " a  b\t",
        "x\r\ny\n",
        "\xa0",
        "\x01\x85\ufffd\uffff",
    ]
    rows = [{"</th><b>": value} for value in values]
    folder.into(folder.write("a.json", json.dumps(rows)), 'a.html::#"x')
    assert "<script" not in folder.text("a.html") and "<b>" not in folder.text("a.html")
    assert folder.rows('a.html::#"x') == rows
    folder.refuses(
        r"row 1, column 's'.*U\+0000", folder.write("b.json", '[{"s":"\\u0000"}]'), "b.html"
    )


def test_pandas_both_ways(folder):
    frame = pd.DataFrame({"n": [1, 2], "x <y>": [0.5, None], "s": ["a & <b>", "ü"]})
    frame.to_html(folder / "a.html", index=False, na_rep="")
    folder.into("a.html", "b.html")
    pd.testing.assert_frame_equal(pd.read_html(folder / "b.html")[0], frame)
    assert folder.into("a.html", "-", "--to=html", "--fragment").stdout.startswith(b"<table>")


def test_appending_keeps_the_page(folder):
    before, after = "<h1>T</h1><table id=t><tr><th>a<th>b<tr><td>1<td>2", "</table><table></table>"
    folder.write("a.csv", "b\n3\n")
    folder.into("a.csv", folder.write("t.html", before + after) + "::#t", "--append")
    assert folder.rows("t.html::#t") == [{"a": 1, "b": 2}, {"a": None, "b": 3}]
    assert folder.text("t.html").startswith(before) and folder.text("t.html").endswith(after)
    folder.refuses("no column 'c'", folder.write("c.csv", "c\n1\n"), "t.html::1", "--append")
    folder.refuses("no </table>", "a.csv", folder.write("t.html", before), "--append")


def test_six_records_in_five_formats_are_one_table(folder):
    names = ["id", "name", "town", "rent", "since"]
    records = [
        (1, "Okafor, Ngozi", "Enugu", 410.5, "2021-03-01"),
        (2, "Lindqvist & Son", "Umeå", 980.25, "2019-11-15"),
        (3, 'Tom "Red" Hale', "Leeds", None, "2022-07-30"),
        (4, "Mei <Lin>", "台南", 655.75, "2020-01-09"),
        (5, "D'Souza", "Panaji", 300.5, "2023-05-21"),
        (6, "Ana Paz", "Quito", 512.25, "2018-08-02"),
    ]
    rows = [dict(zip(names, record, strict=True)) for record in records]
    cells = [["" if value is None else str(value) for value in row] for row in [names, *records]]
    escaped = [[html.escape(value) for value in row] for row in cells]
    folder.write("a.txt", "".join("|".join(row) + "\n" for row in cells))
    with open(folder / "a.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(cells)
    folder.write("a.json", json.dumps({"tenants": rows}))
    record = (
        '<tenant id="{}"><name>{}</name><town>{}</town><rent>{}</rent><since>{}</since></tenant>'
    )
    folder.write(
        "a.xml", f"<tenants>{''.join(record.format(*row) for row in escaped[1:])}</tenants>"
    )
    folder.write("a.html", "<table>" + "".join("<tr><td>" + "<td>".join(row) for row in escaped))
    types = dict(zip(names, ["int64", "string", "string", "float64", "date"], strict=True))
    for source in (
        ["csv://a.txt"],
        ["a.csv"],
        ["a.json", "--type=since=date"],
        ["a.xml"],
        ["a.html"],
    ):
        assert folder.rows(*source) == rows
        assert folder.types(*source) == types


@pytest.mark.parametrize("path", corpus("html/*/*.html"))
def test_public_files_read_as_pandas_reads_them(folder, path):
    encoding = next((name for name in ("utf-32", "latin1") if name in path.name), "utf-8")
    page = need("html5lib").parse(path.read_text(encoding), "lxml", namespaceHTMLElements=False)
    for number, table in enumerate(page.iter("table"), 1):
        source = [f"{path}::{number}", "--from-encoding", encoding]
        names = list(folder.types(*source))
        rows = folder.rows(*source, *(f"--type={name}=string" for name in names))
        if table.find(".//table") is not None:
            # pandas takes an inner table's rows for the outer one's.
            assert (
                " ".join([*names, *(row[names[0]] for row in rows)]).split()
                == "".join(table.itertext()).split()
            )
            continue
        markup = need("lxml.etree").tostring(table, method="html", encoding="unicode")
        as_text = dict.fromkeys(range(len(names)), str)
        frame = pd.read_html(
            io.StringIO(markup), converters=as_text, keep_default_na=False, thousands=None
        )[0]
        ours = [[(value or "").split() for value in row.values()] for row in rows]
        assert ours == [[value.split() for value in row] for row in frame.values.tolist()]
        for name, theirs in zip(names, frame.columns, strict=True):
            assert name.split() == str(theirs).split() or name.startswith("column_")
