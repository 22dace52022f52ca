"""Reading workbooks, against openpyxl and parts made by hand."""

import datetime
import random
import re
from decimal import Decimal

import pytest
from harness import corpus, need
from xlsx_files import (
    LINKS,
    MAIN,
    STRICT_LINKS,
    STRICT_MAIN,
    for_openpyxl,
    inline,
    one_column,
    pack,
    parts,
)

openpyxl = need("openpyxl")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TABLE = [["id", "name", "price"], [1, "a", 2.5], [2, "b", 4]]
ROWS = [{"id": 1, "name": "a", "price": 2.5}, {"id": 2, "name": "b", "price": 4}]


def save(folder, *sheets, change=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save(folder / "a.xlsx")
    return "a.xlsx"


def values(folder, content, *words):
    return [row["a"] for row in folder.rows(folder.write("a.xlsx", content), *words)]


def notes(folder, *words):
    return folder.into(*words[:1], "-", "--to", "csv", *words[1:]).stderr


@pytest.mark.parametrize("epoch", [datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)])
@pytest.mark.parametrize("iso", [False, True])
def test_each_kind_of_cell_gets_its_type(folder, epoch, iso):
    cells = {
        "int64": (-7, -7),
        "float64": (0.1, Decimal("0.1")),
        "bool": (True, True),
        "string": ("123", "123"),
        "date": (datetime.date(2024, 2, 29), "2024-02-29"),
        "timestamp[us]": (
            datetime.datetime(1999, 12, 31, 23, 59, 59, 5000),
            "1999-12-31T23:59:59.005",
        ),
        "time[us]": (datetime.time(13, 45), "13:45:00"),
        "duration[us]": (datetime.timedelta(days=2, seconds=1), "PT172801S"),
    }

    def change(book):
        book.epoch, book.iso_dates = epoch, iso

    save(folder, [list(cells), [given for given, _ in cells.values()]], change=change)
    assert folder.types("a.xlsx") == {name: name for name in cells}
    assert folder.rows("a.xlsx") == [{name: wanted for name, (_, wanted) in cells.items()}]


@pytest.mark.parametrize(
    ("shown", "stored", "wanted"),
    [
        (14, "45292", "2024-01-01"),
        (14, "45292.5", "2024-01-01T12:00:00"),
        (22, "45292", "2024-01-01T00:00:00"),
        (31, "45292", "2024-01-01"),
        (14, "59", "1900-02-28"),
        (14, "60", 60),
        (14, "61", "1900-03-01"),
        (14, "2958466", 2958466),
        (14, "-1", -1),
        (21, "0.99999999999", "1900-01-01T00:00:00"),
        (45, "0.0010416666666666667", "00:01:30"),
        ("[$-409]mmmm\\ yyyy;@", "45292", "2024-01-01"),
        ("[Red][mm]:ss", "-0.5", "-PT43200S"),
        ("0.0 &quot;days&quot;", "3", 3),
        ("[Magenta]#,##0\\d", "3", 3),
        ("General", "24.709999999999997", Decimal("24.709999999999997")),
        ("0.00E+00", "1.0000000000000001E-1", Decimal("0.1")),
        ("0%", " 3.0 ", 3),
        (0, "9007199254740993", 9007199254740993),
    ],
)
def test_the_format_says_what_a_number_is(folder, shown, stored, wanted):
    assert values(folder, one_column(f'<c s="1"><v>{stored}</v></c>', formats=[shown])) == [wanted]


def test_strings_in_every_form(folder):
    shared = {
        "<r><rPr><b/></rPr><t>bo</t></r><r><t xml:space='preserve'>ld </t></r>": "bold ",
        "<t>課</t><rPh><t>カ</t></rPh>": "課",
        "<t>a_x000D_\r\nb_x005F_x0041__xD83D__xDE00_</t>": "a\r\nb_x0041_😀",
        "<t>&lt;&#233;&#x1F600;<!-- <t> --><![CDATA[&<]]></t>": "<é😀&<",
        "<t/>": "",
    }
    cells = [f"<c t = 's'><v>{i}</v></c>" for i in range(len(shared))]
    cells += [f'<c r="A1" t="inlineStr"><is>{each}</is></c>' for each in shared]
    cells += ['<c t="str"><f>A1&amp;"&gt;"</f><v>cached</v></c>']
    assert values(folder, one_column(*cells, strings=shared)) == [*shared.values()] * 2 + ["cached"]


def test_prefixes_strict_names_and_indentation(folder):
    members = parts(
        f'<row>{inline("a")}</row><row r="2"><c r="A2" s="1"><v>1</v></c></row>', formats=[14]
    )
    for name in ("xl/sheet.xml", "xl/styles.xml", "xl/workbook.xml"):
        text = re.sub(r"<(/?)", r"<\1x:", members[name]).replace("xmlns=", "xmlns:x=")
        members[name] = '\ufeff<?xml version="1.0"?>\n' + text.replace("><", ">\n <")
    strict = {
        name: text.replace(MAIN, STRICT_MAIN)
        .replace(LINKS, STRICT_LINKS)
        .replace('"sheet.xml', '"../XL/./Sheet.xml')
        for name, text in members.items()
    }
    assert values(folder, pack(members)) == values(folder, pack(strict)) == ["1900-01-01"]


def test_sheets_by_name_or_number_and_the_first_that_shows_data(folder):
    def change(book):
        book["S1"].sheet_state = "hidden"
        book.active = 2

    save(folder, [["secret"], [1]], [], TABLE, [["other"], [2]], change=change)
    assert folder.rows("a.xlsx") == ROWS
    assert re.search(r"only the sheet 'S3'.*'S1' \(hidden\), 'S2', 'S4'", notes(folder, "a.xlsx"))
    assert folder.rows("a.xlsx::s1") == [{"secret": 1}]
    assert folder.rows("a.xlsx::4") == [{"other": 2}]
    folder.refuses("no sheet 'S5'.*'S4'", "a.xlsx::S5", "t.csv")


@pytest.mark.parametrize(
    "above",
    [
        [["Report"]],
        [["Report"], []],
        [[], []],
        [["By", "Ann"], ["On", datetime.date(2024, 1, 2)], []],
        [[None, "Goods"]],
    ],
)
@pytest.mark.parametrize("indent", [0, 2])
def test_what_stands_above_the_header(folder, above, indent):
    save(folder, [*above, *([None] * indent + row for row in TABLE)])
    assert folder.rows("a.xlsx") == ROWS
    assert str(folder.report("discover", "a.xlsx")["dialect"]["skip-lines"]) == str(len(above))


def test_headers(folder):
    save(folder, TABLE[1:])
    assert folder.rows("a.xlsx")[0] == {"column_1": 1, "column_2": "a", "column_3": 2.5}
    assert list(folder.types("a.xlsx", "--header")) == ["1", "a", "2.5"]
    save(folder, [[None, " n ", "n", 2024], [1, 2, 3, 4]])
    assert list(folder.types("a.xlsx")) == ["column_1", "n", "n_2", "2024"]
    save(folder, [["x", "y", "z"], TABLE[0], ["", "", "EUR"], *TABLE[1:], ["Total", None, 6.5]])
    assert "looks like totals" in notes(folder, "a.xlsx")
    assert folder.rows("a.xlsx", "--skip-lines=1", "--skip-rows=1", "--range=1:5") == ROWS
    assert folder.rows("a.xlsx", "--range=C2:C4", "--skip-rows=1") == [{"price": 2.5}]
    folder.refuses("no range", "a.xlsx", "t.csv", "--range=C2:A1", status=2)


def test_gaps_and_empty_rows(folder):
    rows = f'<row>{inline("a")}{inline("b")}</row><row r="3"><c r="B3"><v>1</v></c></row>'
    rows += (
        '<row><c r="A4"/></row><row r="90000"><c><v>2</v></c></row><row r="90002"><c s="0"/></row>'
    )
    folder.write("a.xlsx", pack(parts(rows)))
    first, last, empty = {"a": None, "b": 1}, {"a": 2, "b": None}, {"a": None, "b": None}
    assert folder.rows("a.xlsx") == [first, empty, last]
    assert folder.rows("a.xlsx", "--empty-rows=drop") == [first, last]
    kept = folder.rows("a.xlsx", "--empty-rows=keep")
    assert kept == [empty, first, *[empty] * 89996, last, empty, empty]
    assert values(folder, one_column("<c><v>1</v></c>", "", "<c><v>3</v></c>", "")) == [1, None, 3]


def test_late_cells_decide_types_and_add_columns(folder):
    cells = [f"<c><v>{i}</v></c>" for i in range(40_000)]
    folder.write("a.xlsx", one_column(*cells, '<c><v>0.5</v></c><c r="AB1"><v>1</v></c>'))
    assert folder.types("a.xlsx") == {"a": "float64", "column_AB": "int64"}
    rows = folder.rows("a.xlsx")
    assert rows[-2:] == [{"a": 39999, "column_AB": None}, {"a": 0.5, "column_AB": 1}]


def test_mixed_columns_and_text_cells(folder):
    table = [
        ["stored", "mixed", "marks", "text"],
        [1, 1, 1.234, "1"],
        ["2", "x", "1,5", "2"],
        ["NA", True, 1, "3"],
    ]
    save(folder, table)
    assert folder.types("a.xlsx") == {
        "stored": "int64",
        "mixed": "string",
        "marks": "string",
        "text": "string",
    }
    assert [row["mixed"] for row in folder.rows("a.xlsx")] == ["1", "x", "true"]
    assert re.search(
        "'mixed', since .* several kinds.*'text', since", notes(folder, "a.xlsx"), re.S
    )
    assert folder.types("a.xlsx", "--text-cells=infer")["text"] == "int64"
    assert len(folder.rows("a.xlsx", "--type=mixed=int64", "--rejects=r.jsonl")) == 1
    assert [each["line"] for each in folder.rows("r.jsonl")] == [3, 4]


def test_numbers_are_dates_if_the_user_says_so(folder):
    save(folder, [["serial", "digits", "price"], [45292, 20240101, "$2.50"]])
    words = ["--type=serial=date", "--type=digits=date", "--from-date-format=digits=%Y%m%d"]
    assert folder.rows("a.xlsx", *words) == [
        {"serial": "2024-01-01", "digits": "2024-01-01", "price": "$2.50"}
    ]
    assert "'price', since numbers there have a currency" in notes(folder, "a.xlsx")


def test_errors_and_formulas(folder):
    book = one_column(
        "<c><f>1+1</f><v>2</v></c>",
        '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>',
        "<c><f>A2</f><v/></c>",
        "<c><v>3</v></c>",
    )
    assert values(folder, book) == ["2", "#DIV/0!", None, "3"]
    assert values(folder, book, "--error-cells=null") == [2, None, None, 3]
    assert re.search(
        r"1 formula \(A4\) without.*1 error cell \(A3\)", notes(folder, "a.xlsx"), re.S
    )


def test_merged_cells(folder):
    table = [["a", "b", "c"], ["x", 1, None], [None, 2, 3], ["y", 4, 5]]
    save(
        folder,
        table,
        change=lambda book: [book["S1"].merge_cells(each) for each in ("B2:C2", "A2:A3")],
    )
    assert [list(row.values()) for row in folder.rows("a.xlsx")] == table[1:]
    assert "2 merged ranges" in notes(folder, "a.xlsx")
    filled = folder.rows("a.xlsx", "--merged-cells=fill")
    assert [list(row.values()) for row in filled] == [["x", 1, 1], ["x", 2, 3], ["y", 4, 5]]


def test_more_shared_strings_than_memory(folder):
    texts = [f"{i} " + "filler " * (i % 300) for i in range(40_000)]
    order = random.Random(1).choices(range(len(texts)), k=3000)
    book = one_column(
        *(f'<c t="s"><v>{i}</v></c>' for i in order), strings=(f"<t>{each}</t>" for each in texts)
    )
    assert values(folder, book, "--memory=32M") == [texts[i] for i in order]
    assert folder.peak_mib("a.xlsx", "t.csv", "--memory=32M") < 32


def test_pipes_layers_and_many_files(folder):
    content = (folder / save(folder, TABLE)).read_bytes()
    assert folder.rows("-", "--from=xlsx", stdin=content) == ROWS
    assert folder.rows(folder.write("a.xlsx.zip", pack({"b.xlsx": content}))) == ROWS
    folder.write("b.xlsx", content)
    save(folder, [["price", "id"], [1, "x"]])
    assert [row["id"] for row in folder.rows("*.xlsx")] == ["x", "1", "2"]


COMPOUND = b"\xd0\xcf\x11\xe0".ljust(512, b"\0")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (COMPOUND + "Workbook".encode("utf-16-le"), "old .xls format"),
        (COMPOUND + "EncryptedPackage".encode("utf-16-le"), "encrypted workbooks"),
        (pack({"xl/workbook.bin": ""}), "binary .xlsb"),
        (pack({"content.xml": ""}), "OpenDocument"),
        (pack({"a.csv": ""}), "zip archive, but no workbook"),
        (b"a,b\n", "--from csv"),
        (b"", "empty"),
        (one_column()[:-9], "cut short"),
        (one_column('<c t="s"><v>0</v></c>'), "A2 .* not in the table of strings"),
        (one_column("<c><v>x</v></c>"), "A2 has 'x', which is no number"),
        (one_column('<c r="XFE2"><v>1</v></c>'), "no column"),
        (one_column(inline("&secret;")), "starts no reference"),
        (one_column(inline("&#xD800;")), "row 2 is not UTF-8"),
        (pack(parts('<row r="2"/><row r="1"/>')), "row 1 follows row 2"),
        (pack(parts('<row r="999999999"/>')), "beyond the end"),
        (pack(parts("") | {"xl/sheet.xml": "<!DOCTYPE a [ ]><a/>"}), "document type"),
        (pack(parts("") | {"xl/sheet.xml": "<a/>".encode("utf-16")}), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(folder, content, message):
    folder.refuses(message, folder.write("a.xls", content), "t.csv")


def test_damaged_parts_never_crash(folder):
    rng = random.Random(2)
    row = '<row r="2"><c r="A2" s="1"><v>1.5</v></c><c r="B2" t="s"><v>0</v></c></row>'
    merged = '<mergeCells><mergeCell ref="A2:A3"/></mergeCells>'
    sound = parts(f"<row>{inline('a')}</row>{row}", ["<t>&amp;</t>"], ["[h]"], after=merged)
    folder.write("b.csv", "a\n1\n")
    for _ in range(40):
        name = rng.choice([*sound, "xl/sheet.xml", "xl/sheet.xml"])
        at = rng.randrange(len(sound[name]))
        changed = sound[name][:at] + rng.choice("<>\"'/&9: ") + sound[name][at + 1 :]
        folder.call(
            folder.write("a.xlsx", pack(sound | {name: changed})),
            "-",
            "--to=csv",
            "--merged-cells=fill",
        )
        folder.call("b.csv", "a.xlsx", "--append")
        cut = pack(
            sound | {"xl/sheet.xml": sound["xl/sheet.xml"][: at % len(sound["xl/sheet.xml"])]}
        )
        folder.refuses("cut short", folder.write("a.xlsx", cut), "t.csv")


def is_same(ours, theirs):
    if isinstance(theirs, datetime.datetime):
        return datetime.datetime.fromisoformat(ours) == theirs
    if isinstance(theirs, datetime.time):
        return datetime.time.fromisoformat(ours) == theirs
    if isinstance(theirs, datetime.timedelta):
        return float(ours.strip("PTS")) == theirs.total_seconds()
    if isinstance(theirs, bool):
        return ours == str(theirs).lower()
    if isinstance(theirs, int | float):
        return float(ours) == theirs
    # openpyxl leaves escapes as they are, and has an error for a date that is too large.
    return ours == theirs.replace("_x000D_", "\r") or (theirs, ours) == ("#VALUE!", "1e+20")


@pytest.mark.parametrize("path", corpus("xlsx/*/*.xlsx"))
def test_public_workbooks_match_openpyxl(folder, path):
    sheets = openpyxl.load_workbook(for_openpyxl(path), data_only=True).worksheets
    assert sheets
    for sheet in sheets:
        source = f"{path}::{sheet.title}"
        folder.rows(source)
        words = ["--no-from-header", "--empty-rows=keep"]
        pins = [f"--type={name}=string" for name in folder.types(source, *words)]
        ours = [
            [each for each in row.values() if each] for row in folder.rows(source, *words, *pins)
        ]
        theirs = [[each for each in row if each not in (None, "")] for row in sheet.values]
        for mine, wanted in zip(filter(None, ours), filter(None, theirs), strict=True):
            assert len(mine) == len(wanted) and all(map(is_same, mine, wanted)), (mine, wanted)
