"""The rules that filter rows and set columns: etlrules' examples, and their refusals."""

import datetime as dt
import os
from decimal import Decimal

import pytest
from harness import need, parse_lines
from plans import arrow_result, arrow_words, columns_of, rule, save, through

pa = need("pyarrow")

PAIRS = {"A": [1, 5, 3], "B": [2, 3, 4]}
GREATER = "df['A'] > df['B']"
FRIDAY = dt.datetime(2023, 5, 5, 10)


def applied(folder, columns, *rules, **options):
    return arrow_result(folder, arrow_words(folder, columns, *rules), **options)


def test_filter(folder):
    kept = rule("FilterRule", condition_expression=GREATER, named_output_discarded=None)
    assert through(folder, PAIRS, kept) == {"A": [5], "B": [3]}
    others = rule("FilterRule", condition_expression=GREATER, discard_matching_rows=True)
    assert through(folder, PAIRS, others) == {"A": [1, 3], "B": [2, 4]}


@pytest.mark.parametrize("discards", [False, True])
def test_each_row_is_kept_or_discarded(folder, discards):
    parting = rule(
        "FilterRule",
        condition_expression="df['A'] > 2",
        discard_matching_rows=discards,
        named_input="all",
        named_output="kept",
        named_output_discarded="rest",
    )
    ends = "--input=all=csv://-", "--output=kept=kept.jsonl", "--output=rest=rest.jsonl"
    folder.into("run", save(folder, [parting]), *ends, stdin="A,B\n1,a\n5,b\n,c\n")
    got = [
        columns_of(parse_lines(folder.text(f"{name}.jsonl").encode()))["B"]
        for name in ("kept", "rest")
    ]
    assert got == [["b"], ["a", "c"]][:: -1 if discards else 1]


def test_if_then_else(folder):
    choose = {"condition_expression": GREATER, "output_column": "C"}
    texts = rule("IfThenElseRule", **choose, then_value="A is greater", else_value="B is greater")
    assert through(folder, PAIRS, texts) == PAIRS | {
        "C": ["B is greater", "A is greater", "B is greater"]
    }
    mixed = rule("IfThenElseRule", **choose, then_column="A", else_value=0.5, else_column=None)
    assert through(folder, {"A": [1, 5, None], "B": [2, 3, 4]}, mixed)["C"] == [0.5, 5, 0.5]


def test_add_new_column(folder):
    adding = {"output_column": "Sum", "column_expression": "df['A'] + df['B']"}
    columns = {"A": [1, 2, 3], "B": [2, 3, 4]}
    assert through(folder, columns, rule("AddNewColumnRule", **adding)) == columns | {
        "Sum": [3, 5, 7]
    }
    empty = pa.table(columns).slice(0, 0)
    assert (
        applied(folder, empty, rule("AddNewColumnRule", **adding, column_type="uint8"))["Sum"].type
        == pa.uint8()
    )
    over = rule("AddNewColumnRule", **adding | {"output_column": "A"}, strict=False)
    assert list(through(folder, columns, over).items()) == [("A", [3, 5, 7]), ("B", [2, 3, 4])]


def test_type_conversion(folder):
    cases = {
        "A": ("int64", ["1", " 007", None], [1, 7, None]),
        "B": ("string", [1, -2, None], ["1", "-2", None]),
        "C": (
            "datetime",
            ["2023-05-05 10:00:00", "2023-05-05", None],
            [FRIDAY, FRIDAY.replace(hour=0), None],
        ),
        "D": ("uint8", [1.0, 255.0, None], [1, 255, None]),
        "E": ("boolean", [0, 1, None], [False, True, None]),
        "F": (
            "timedelta",
            ["2 days 03:00:00", "-1 day, 23:00:00", "PT1S"],
            [dt.timedelta(2, 10800), dt.timedelta(hours=-1), dt.timedelta(0, 1)],
        ),
        "G": ("float32", [Decimal("0.5"), Decimal(2), None], [0.5, 2.0, None]),
        "H": ("datetime", [FRIDAY.replace(tzinfo=dt.UTC)] * 3, [FRIDAY.replace(tzinfo=dt.UTC)] * 3),
    }
    converting = rule("TypeConversionRule", mapper={name: case[0] for name, case in cases.items()})
    table = applied(folder, {name: case[1] for name, case in cases.items()}, converting)
    assert table.to_pydict() == {name: case[2] for name, case in cases.items()}
    assert [table[name].type for name in "DG"] == [pa.uint8(), pa.float32()]


@pytest.mark.parametrize("values", [["1", "x"], [1, 128], [1.0, 1.5], [Decimal(1), Decimal("1.5")]])
def test_a_value_that_does_not_convert(folder, values):
    strict = rule("TypeConversionRule", mapper={"A": "int8"})
    folder.refuses(
        f"row 2, column '?A.*'{values[1]}' does not fit the type int8",
        *arrow_words(folder, {"A": values}, strict),
    )
    lenient = rule("TypeConversionRule", mapper={"A": "int8"}, strict=False)
    assert applied(folder, {"A": values}, lenient)["A"].to_pylist() == [1, None]


def after(**span):
    return FRIDAY + dt.timedelta(**span)


START = r"start_([\d]*)_end"
EXAMPLES = [
    (
        "Replace",
        {"values": ["A", "b"], "new_values": ["new_A", "new_b"]},
        ["A", "b", "Ab"],
        ["new_A", "new_b", "Ab"],
    ),
    ("Replace", {"values": [1, 2], "new_values": [3, 4]}, [1, 2, 3], [3, 4, 3]),
    ("Replace", {"values": [1, 2, 2.5], "new_values": [2, None, 0]}, [1, 2], [2, None]),
    ("Replace", {"values": [0], "new_values": [0.5]}, [0, 1], [0.5, 1.0]),
    (
        "Replace",
        {"values": [r"(?P<n>\d)'", "-"], "new_values": [r"${n}-\1", "+"], "regex": True},
        ["a1'2'"],
        ["a1+12+2"],
    ),
    ("Abs", {}, [-1.5, 2.0], [1.5, 2.0]),
    ("Abs", {}, [Decimal("-1.50")], [Decimal("1.50")]),
    ("Round", {"scale": 2}, [1.456, 0.125, 1e300], [1.46, 0.12, 1e300]),
    ("Round", {"scale": 0}, [2.5, -3.5], [2.0, -4.0]),
    ("Round", {"scale": 1}, [Decimal("9.95"), Decimal("0.25")], [Decimal("10.0"), Decimal("0.2")]),
    ("StrLower", {}, ["AbC", "ÉA"], ["abc", "éa"]),
    ("StrUpper", {}, ["AbC", "maß"], ["ABC", "MASS"]),
    ("StrCapitalize", {}, ["aB cD", "éA", ""], ["Ab cd", "Éa", ""]),
    ("StrStrip", {"how": "both"}, [" a b\t\u00a0"], ["a b"]),
    ("StrStrip", {"how": "left", "characters": "é'"}, ["é'aé"], ["aé"]),
    ("StrStrip", {"how": "right", "characters": 0}, ["0100"], ["01"]),
    ("StrPad", {"width": 8, "fill_character": ".", "how": "right"}, ["ABCD"], ["ABCD...."]),
    ("StrPad", {"width": 3, "fill_character": "·"}, ["é", "long"], ["··é", "long"]),
    ("StrSplit", {"separator": ","}, ["a,b;c,d", ""], [["a", "b;c", "d"], [""]]),
    ("StrSplit", {"separator": ", ", "limit": 1}, ["a, b, c"], [["a", "b, c"]]),
    (
        "StrSplitRejoin",
        {"separator": ",", "new_separator": "|", "sort": "ascending"},
        ["b,d;a,c"],
        ["b|c|d;a"],
    ),
    ("StrSplitRejoin", {"separator": ";", "sort": "descending", "limit": 1}, ["a;c;b"], ["c;b,a"]),
    ("DateTimeAdd", {"unit_value": 2, "unit": "days"}, [FRIDAY], [after(days=2)]),
    ("DateTimeAdd", {"unit_value": 2, "unit": "hours"}, [FRIDAY], [after(hours=2)]),
    ("DateTimeAdd", {"unit_value": -1.5, "unit": "days"}, [FRIDAY], [after(days=-1.5)]),
    (
        "DateTimeAdd",
        {"unit_value": 1, "unit": "weekdays"},
        [FRIDAY, after(days=1)],
        [after(days=3)] * 2,
    ),
    (
        "DateTimeAdd",
        {"unit_value": 1, "unit": "years"},
        [dt.date(2024, 2, 29)],
        [dt.date(2025, 2, 28)],
    ),
    ("DateTimeSubstract", {"unit_value": 2, "unit": "days"}, [FRIDAY], [after(days=-2)]),
    ("DateTimeSubstract", {"unit_value": 2, "unit": "hours"}, [FRIDAY], [after(hours=-2)]),
    ("DateTimeExtractComponent", {"component": "year", "locale": None}, [FRIDAY], [2023]),
    ("DateTimeExtractComponent", {"component": "weekday"}, [FRIDAY], [4]),
    (
        "DateTimeExtractComponent",
        {"component": "day_name", "locale": "en_US.utf8"},
        [FRIDAY],
        ["Friday"],
    ),
    (
        "DateTimeExtractComponent",
        {"component": "month_name", "locale": "xx", "strict": False},
        [FRIDAY],
        ["May"],
    ),
    (
        "DateTimeRound",
        {"unit": "second"},
        [after(seconds=0.5), after(seconds=0.6)],
        [FRIDAY, after(seconds=1)],
    ),
    (
        "DateTimeRound",
        {"unit": "day"},
        [after(hours=2), after(hours=2, seconds=1)],
        [after(hours=-10), after(hours=14)],
    ),
    ("DateTimeRoundDown", {"unit": "second"}, [after(seconds=0.9)], [FRIDAY]),
    ("DateTimeRoundDown", {"unit": "day"}, [FRIDAY], [after(hours=-10)]),
    (
        "DateTimeRoundUp",
        {"unit": "second"},
        [FRIDAY, after(seconds=0.1)],
        [FRIDAY, after(seconds=1)],
    ),
    ("DateTimeRoundUp", {"unit": "day"}, [FRIDAY], [after(hours=14)]),
    ("DateTimeToStrFormat", {"format": "%Y-%m-%d"}, [after(days=14)], ["2023-05-19"]),
]


def test_rules_of_one_column(folder):
    length = 4
    columns, rules = {}, []
    for number, (kind, settings, given, _) in enumerate(EXAMPLES):
        columns[f"in`{number}"] = given + [None] * (length - len(given))
        for output in f"out{number}", None:
            rules.append(
                rule(f"{kind}Rule", input_column=f"in`{number}", output_column=output, **settings)
            )
    table = applied(folder, columns, *rules).to_pydict()
    assert list(table)[: len(columns)] == list(columns)
    for number, (kind, settings, _, wanted) in enumerate(EXAMPLES):
        padded = repr(wanted + [None] * (length - len(wanted)))
        assert repr(table[f"out{number}"]) == repr(table[f"in`{number}"]) == padded, (
            kind,
            settings,
        )


def test_extract(folder):
    one = rule("StrExtractRule", input_column="A", regular_expression=START)
    assert through(folder, {"A": ["start_1234_end", "x", None]}, one) == {"A": ["1234", None, None]}
    two = rule(
        "StrExtractRule",
        input_column="A",
        regular_expression=START + r"_([\d])",
        output_columns=["col_1", "col_2"],
        keep_original_value=True,
    )
    given = {"A": ["start_1234_end_9", "x"]}
    assert through(folder, given, two) == given | {"col_1": ["1234", "x"], "col_2": ["9", None]}


def test_times_with_another_column(folder):
    columns = {
        "A": [FRIDAY] * 2,
        "B": [after(days=-1, seconds=1), None],
        "n": [2, None],
        "span": [dt.timedelta(1)] * 2,
    }
    cases = [
        ("Diff", {"input_column2": "B", "unit": "days"}, [0, None]),
        ("Diff", {"input_column2": "B", "unit": "minutes"}, [59, None]),
        ("Diff", {"input_column2": "B", "unit": "total_seconds"}, [86399, None]),
        ("Diff", {"input_column2": "B", "unit": None}, [dt.timedelta(0, 86399), None]),
        ("Add", {"unit_value": "n", "unit": "months"}, [FRIDAY.replace(month=7), None]),
        ("Add", {"unit_value": "span", "unit": None}, [after(days=1)] * 2),
        ("Substract", {"unit_value": "span", "unit": "hours"}, [after(days=-1)] * 2),
        ("Substract", {"unit_value": "B", "unit": None}, [dt.timedelta(0, 86399), None]),
    ]
    rules = [
        rule(f"DateTime{kind}Rule", input_column="A", output_column=f"o{number}", **settings)
        for number, (kind, settings, _) in enumerate(cases)
    ]
    assert list(applied(folder, columns, *rules).to_pydict().values())[4:] == [
        case[2] for case in cases
    ]


def test_now(folder):
    rules = (
        rule("DateTimeUTCNowRule", output_column="utc"),
        rule("DateTimeLocalNowRule", output_column="local"),
    )
    before = dt.datetime.now(dt.UTC).replace(tzinfo=None)
    table = applied(folder, {"A": range(200_000)}, *rules, env=os.environ | {"TZ": "Asia/Kolkata"})
    later = dt.datetime.now(dt.UTC).replace(tzinfo=None)
    (utc,), (local,) = (table[name].unique().to_pylist() for name in ("utc", "local"))
    assert before <= utc <= local - dt.timedelta(hours=5.5) <= later


S = {"input_column": "S"}
T = {"input_column": "T"}
CHOICE = {"condition_expression": "N > 1", "output_column": "C"}


@pytest.mark.parametrize(
    ("kind", "settings", "pattern", "status"),
    [
        ("Filter", {"condition_expression": ""}, "ends at character 1", 2),
        ("Filter", {"condition_expression": "df['X'] > 1"}, "no such column as 'X'", 1),
        ("Filter", {"condition_expression": "N + 1"}, "true or false", 1),
        (
            "IfThenElse",
            CHOICE | {"then_value": 1, "then_column": "N", "else_value": 1},
            "one of 'then_value'",
            2,
        ),
        ("IfThenElse", CHOICE | {"then_value": 1}, "one of 'else_value'", 2),
        ("IfThenElse", CHOICE | {"then_value": 1, "else_column": "X"}, "no such column as 'X'", 1),
        ("AddNewColumn", {"output_column": "N", "column_expression": "1"}, "column 'N' already", 1),
        (
            "AddNewColumn",
            {"output_column": "C", "column_expression": "1", "column_type": "big"},
            "big",
            2,
        ),
        (
            "AddNewColumn",
            {"output_column": "C", "column_expression": "S", "column_type": "int8"},
            "does not fit",
            1,
        ),
        ("TypeConversion", {"mapper": {"X": "int8"}, "strict": False}, "no such column as 'X'", 1),
        ("TypeConversion", {"mapper": {"N": "big"}}, "big", 2),
        ("Replace", S | {"values": ["a"], "new_values": []}, "one length", 2),
        ("Replace", S | {"values": [1], "new_values": ["a"], "regex": True}, "must be text", 2),
        ("Replace", {"input_column": "N", "values": [1], "new_values": ["a"]}, "no one type", 1),
        ("Abs", {"input_column": "X", "strict": False}, "no such column as 'X'", 1),
        ("Abs", {"input_column": "N"}, "row 1, column '?N.*overflows int8", 1),
        ("Abs", S, "'abs' does not take string", 1),
        ("Round", {"input_column": "N", "scale": 1.5}, "whole number", 2),
        ("StrLower", S | {"output_column": "N"}, "column 'N' already", 1),
        ("StrPad", S | {"width": 3, "fill_character": "ab"}, "one character", 2),
        ("StrStrip", S | {"how": "middle"}, r"left\|right\|both", 2),
        ("StrSplit", S | {"separator": ""}, "cannot be empty", 2),
        ("StrExtract", S | {"regular_expression": "a"}, "needs a group", 2),
        ("StrExtract", S | {"regular_expression": "(a)(b)"}, "has 2 groups", 2),
        (
            "StrExtract",
            S | {"regular_expression": "(a)(b)", "output_columns": ["C", "C"], "strict": False},
            "'C' already",
            1,
        ),
        ("DateTimeAdd", T | {"unit_value": 1, "unit": None}, "needs 'unit'", 2),
        ("DateTimeAdd", T | {"unit_value": "N", "unit": None}, "does not take", 1),
        ("DateTimeAdd", T | {"unit_value": "X", "unit": "days"}, "no such column as 'X'", 1),
        ("DateTimeAdd", T | {"unit_value": 1.5, "unit": "months"}, "'1.5' does not fit", 1),
        (
            "DateTimeExtractComponent",
            T | {"component": "day_name", "locale": "xx"},
            "not installed",
            2,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(folder, kind, settings, pattern, status):
    columns = {"N": pa.array([-128], pa.int8()), "S": ["a"], "T": [FRIDAY]}
    folder.refuses(
        pattern, *arrow_words(folder, columns, rule(f"{kind}Rule", **settings)), status=status
    )


def test_text_keeps_its_spelling_between_text_formats(folder):
    folder.write("a.csv", 'n,price,note\n1,2.50,"a,""b"""\n2,1.10,\n3,0.10,c\n')
    folder.into(
        "a.csv", "b.csv", "--where", "n < 3", "--add", "u=note.upper()", "--add", "p=price * 2"
    )
    assert (
        folder.text("b.csv") == 'n,price,note,u,p\n1,2.50,"a,""b""","A,""B""",5.0\n2,1.10,,,2.2\n'
    )
