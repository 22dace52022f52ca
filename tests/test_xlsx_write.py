"""Writing workbooks and changing them, checked by openpyxl."""

import datetime
import json
import random
import re
import struct

import pytest
from harness import corpus, need
from xlsx_files import for_openpyxl, inline, one_column, pack, parts, unpack

openpyxl = need("openpyxl")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def cells(folder, sheet=None, **options):
    book = openpyxl.load_workbook(for_openpyxl(folder / "t.xlsx"), **options)
    return [list(row) for row in (book[sheet] if sheet else book.worksheets[0]).values]


def write_values(folder, values, *words):
    lines = "".join(json.dumps({"a": each}) + "\n" for each in values)
    done = folder.into(folder.write("a.jsonl", lines), "t.xlsx", "--replace", *words)
    return [row[0] for row in cells(folder)[1:]], done.stderr


@pytest.mark.parametrize(
    ("kind", "given", "wanted", "is_noted"),
    [
        ("int64", 2**53, 2**53, False),
        ("int64", -(2**53) - 1, "-9007199254740993", True),
        ("uint64", 2**64 - 1, str(2**64 - 1), True),
        ("float32", 0.1, 0.1, False),
        ("float64", 0.1 + 0.2, 0.30000000000000004, False),
        ("float64", float("inf"), "Infinity", True),
        ("decimal(38,4)", "12.5", 12.5, False),
        ("decimal(38,2)", "99999999999999.99", "99999999999999.99", True),
        ("bool", False, False, False),
        ("date", "2024-02-29", datetime.datetime(2024, 2, 29), False),
        ("date", "1900-02-28", "1900-02-28", True),
        (
            "timestamp[ns]",
            "2200-01-02T03:04:05.678",
            datetime.datetime(2200, 1, 2, 3, 4, 5, 678000),
            False,
        ),
        ("time[s]", "23:59:59", datetime.time(23, 59, 59), False),
        ("time[us]", "00:00:00.000001", "00:00:00.000001", True),
        ("duration[ms]", "PT90000.5S", datetime.timedelta(seconds=90000.5), False),
        ("duration[s]", "-PT5S", "-PT5S", True),
        ("string", "007", "007", False),
    ],
)
def test_values_become_cells_or_else_text(folder, kind, given, wanted, is_noted):
    found, notes = write_values(folder, [given], f"--type=a={kind}")
    assert found == [wanted] and type(found[0]) is type(wanted)
    assert ("those cells are text" in notes) == is_noted
    pinned = [f"--type=a={kind}", "--non-finite=string"]
    assert folder.rows("t.xlsx", *pinned) == folder.rows("a.jsonl", *pinned)


def test_doubles_keep_every_bit(folder):
    rng = random.Random(3)
    values = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(2000)]
    values = [each for each in values if abs(each) < float("inf")] + [9.5e15, 1e16, -0.0]
    values += [2.0**power for power in range(-1074, 1024)]
    assert write_values(folder, values)[0] == values
    assert [float(row["a"]).hex() for row in folder.rows("t.xlsx")] == [
        each.hex() for each in values
    ]


@pytest.mark.parametrize("mended", [[], [""]])
def test_text_stays_text(folder, mended):
    plain = [
        "=1+1",
        "@SUM(A1)",
        "12",
        "true",
        " a\n\tb ",
        "<r><t>x</t></r>",
        '&amp;"',
        "😀" * 16383,
    ]
    escaped = ["_x0041_", "_xD800_1", "_x0041\r", "\0\x01\r\n", "\ufffe\uffff"]
    assert write_values(folder, plain + escaped + mended)[0][: len(plain)] == plain
    assert {
        each.data_type for each in openpyxl.load_workbook(folder / "t.xlsx").active["A"][:9]
    } == {"s"}
    assert [row["a"] for row in folder.rows("t.xlsx")] == plain + escaped + mended


def test_nulls_nested_values_and_no_rows(folder):
    assert write_values(folder, [None, [1], None, [], None])[0] == [None, "[1]", None, "[]", None]
    assert len(folder.rows("t.xlsx", "--empty-rows=keep")) == 5
    folder.into(folder.write("a.csv", "a,b\n"), "t.xlsx", "--replace")
    assert cells(folder) == [["a", "b"]]
    folder.into("a.csv", "t.xlsx", "--replace", "--no-to-header")
    assert cells(folder) == []
    folder.write("t.xlsx", folder.into(folder.write("a.csv", "a\n1\n"), "-", "--to=xlsx").stdout)
    assert cells(folder) == [["a"], [1]]


def test_limits(folder):
    folder.write("a.csv", "a\nx\n" + "😀" * 16384 + "\n")
    folder.refuses("column 'a'.*32,767", "a.csv", "t.xlsx")
    assert folder.report("a.csv", "t.xlsx", "--rejects=r.jsonl")["rows_rejected"] == 1
    folder.write("wide.jsonl", json.dumps({f"c{i}": i for i in range(16385)}))
    folder.refuses("16,384 columns", "wide.jsonl", "u.xlsx")
    for name in ("a/b", "x" * 32, "'a"):
        folder.refuses("no name for a sheet", "a.csv", f"u.xlsx::{name}", status=2)
    folder.refuses(".xls format", "a.csv", "u.xls", status=2)
    folder.write("t.xlsx", pack(parts(f'<row r="1048575">{inline("a")}</row>')))
    folder.into(folder.write("a.csv", "a\n1\n"), "t.xlsx", "--append")
    folder.refuses("1,048,576 rows", "a.csv", "t.xlsx", "--append")


@pytest.fixture
def report(folder):
    """A workbook with a title, an indented table, a formula and a second sheet."""
    book = openpyxl.Workbook()
    book.epoch = datetime.datetime(1904, 1, 1)
    book.active.title = "Data"
    for row in [["Sales"], [], [None, "n", "day"], [None, 1, datetime.date(2020, 1, 2)]]:
        book.active.append(row)
    book.active["B9"].number_format = "0.00"
    book.create_sheet("Sums").append(["=SUM(Data!B:B)"])
    book.save(folder / "t.xlsx")
    folder.write("a.csv", "day,n\n2024-03-04,0.30000000000000004\n")
    return unpack(folder / "t.xlsx")


ADDED = [datetime.datetime(2024, 3, 4), 0.30000000000000004]


def test_appending_keeps_the_rest(folder, report):
    folder.refuses("2 sheets.*'Data', 'Sums'", "a.csv", "t.xlsx", "--append", status=2)
    folder.into("a.csv", "t.xlsx::data", "--append")
    styles = unpack(folder / "t.xlsx")["xl/styles.xml"]
    folder.into("a.csv", "t.xlsx::Data", "--append")
    after = unpack(folder / "t.xlsx")
    assert after["xl/styles.xml"] == styles and set(after) == set(report)
    assert after["xl/worksheets/sheet2.xml"] == report["xl/worksheets/sheet2.xml"]
    assert cells(folder, read_only=True)[4:] == [[None, *reversed(ADDED)]] * 2
    assert cells(folder)[0][0] == "Sales" and len(folder.rows("t.xlsx")) == 3
    folder.refuses("no column 'x'", folder.write("b.csv", "x\n1\n"), "t.xlsx::Data", "--append")


def test_adding_and_replacing_a_sheet(folder, report):
    folder.into("a.csv", 't.xlsx::R&D <"é">')
    assert cells(folder, 'R&D <"é">') == [["day", "n"], ADDED]
    folder.refuses("exists", "a.csv", 't.xlsx::r&d <"É">')
    folder.refuses("3 sheets", "a.csv", "t.xlsx", "--replace", status=2)
    folder.into("a.csv", "t.xlsx::Data", "--replace")
    book = openpyxl.load_workbook(folder / "t.xlsx")
    assert book.sheetnames == ["Data", "Sums", 'R&D <"é">'] and book.calculation.fullCalcOnLoad
    assert not book.worksheets[2].sheet_view.tabSelected
    assert cells(folder) == [["day", "n"], ADDED] and cells(folder, "Sums") == [["=SUM(Data!B:B)"]]


def test_appending_to_odd_sheets(folder):
    folder.write("a.csv", "a\n2024-03-04\n")
    empty = parts("")
    empty["xl/sheet.xml"] = empty["xl/sheet.xml"].replace("<sheetData></sheetData>", "<sheetData/>")
    empty["xl/styles.xml"] = empty["xl/styles.xml"].replace("<numFmts></numFmts>", "<numFmts/>")
    prefixed = {
        name: re.sub(r"<(/?)", r"<\1x:", text).replace("xmlns=", "xmlns:x=")
        for name, text in parts(f"<row>{inline('a')}</row>").items()
    }
    unstyled = parts(f"<row>{inline('a')}</row>")
    del unstyled["xl/styles.xml"]
    for members in (empty, prefixed, unstyled):
        folder.into("a.csv", folder.write("t.xlsx", pack(members)), "--append")
        assert cells(folder) == [["a"], ADDED[:1]]
    folder.write("t.xlsx", pack(parts("<row><c><v>1</v></c></row>")))
    folder.refuses("no header", "a.csv", "t.xlsx", "--append")
    folder.into("a.csv", "t.xlsx", "--append", "--no-to-header")
    assert cells(folder) == [[1], ADDED[:1]]
    folder.write("t.xlsx", one_column(after='<mergeCells><mergeCell ref="A2:B3"/></mergeCells>'))
    folder.refuses("merged cells at A2", "a.csv", "t.xlsx", "--append")


@pytest.mark.parametrize("path", corpus("xlsx/calamine/*.xlsx"))
def test_public_workbooks_take_a_sheet_and_lose_none(folder, path):
    folder.write("t.xlsx", path.read_bytes())
    folder.write("a.csv", "day,n\n2024-03-04,0.30000000000000004\n")
    folder.into("a.csv", "t.xlsx::Added")
    assert cells(folder, "Added") == [["day", "n"], ADDED]
    before, after = unpack(path), unpack(folder / "t.xlsx")
    changed = {name for name in before if before[name] != after[name]}
    assert all(re.search(r"(workbook|styles|Types\])\.xml", name) for name in changed)
    first = openpyxl.load_workbook(for_openpyxl(path)).worksheets[0].title
    folder.into("a.csv", f"t.xlsx::{first}", "--replace")
    assert cells(folder, first) == [["day", "n"], ADDED]
    assert not any(
        b"calcChain" in name.encode() + text for name, text in unpack(folder / "t.xlsx").items()
    )
