"""The language of expressions: what each part means, and what is refused."""

import datetime as dt
import random
import sys
import unicodedata
import zoneinfo
from decimal import Decimal

import pytest
from harness import need
from plans import arrow_result, arrow_words, rule

pa = need("pyarrow")

NOON = dt.datetime(2024, 1, 31, 12, 30, 45, 500000)
ROW = {
    "i": pa.array([7], pa.int8()),
    "big": pa.array([2**63 - 1]),
    "u": pa.array([2**64 - 1], pa.uint64()),
    "f": [2.5],
    "single": pa.array([0.5], pa.float32()),
    "nan": [float("nan")],
    "d": pa.array([Decimal("10.25")], pa.decimal128(9, 2)),
    "s": [" Ab,é "],
    "ok": [True],
    "none": pa.array([None], pa.int64()),
    "t": [NOON],
    "day": [NOON.date()],
    "z": pa.array([NOON], pa.timestamp("ms", "Europe/Oslo")),
    "span": [dt.timedelta(hours=-1, microseconds=5)],
    "values": [[3, None, 1, 3]],
    "user": [{"name": "x", "tags": ["p", "q"]}],
    "two words": [1],
}
CONTEXT = {"n": 2, "word": "w", "on": True, "nothing": None, "column": "i"}


def adding(folder, expressions, columns):
    rules = [
        rule("AddNewColumnRule", output_column=f"out{number}", column_expression=text)
        for number, text in enumerate(expressions)
    ]
    return arrow_words(folder, columns, *rules, context=CONTEXT)


def evaluate(folder, expressions, columns=ROW):
    table = arrow_result(folder, adding(folder, expressions, columns))
    return [table[f"out{number}"].to_pylist() for number in range(len(expressions))]


MEANINGS = {
    "names": {
        "df['two words'] + df[\"i\"] + df.i + i + `two words`": 23,
        "context.n * 2 + context['n'] + df[context.column]": 13,
        "context.word + user.name + user['tags'][-1] + df['user'].name": "wxqx",
        "context.on and context.nothing is None": True,
    },
    "literals": {
        "0x10 + 0o10 + 0b10 + 1_000 + .5 + 1e1": 1036.5,
        r"""'a\t\x41\u00e9\101\d' r'\n' "'" '''x'y'''""": "a\tAéA\\d\\n'x'y",
        "f'{i:03d}|{f:.2f}|{{{s.strip()}}}|{t:%Y}|{ok}'": "007|2.50|{Ab,é}|2024|True",
        "[i, f, None]": [7.0, 2.5, None],
        "-9223372036854775808": -(2**63),
    },
    "numbers": {
        "i * i * i": 343,
        "-2 ** 2 + 2 ** -1": -3.5,
        "(-i // 2, -i % 2, i % -2, i << 2, -i >> 1, ~i, i ^ 1)": [-4, 1, -1, 28, -4, -8, 6],
        "(-f // 2, -f % 2, single + 1, i / 2)": [-2.0, 1.5, 1.5, 3.5],
        "big / 3": (2**63 - 1) / 3,
        "u + 1": Decimal(2**64),
        "d * 1.1": Decimal("11.275"),
        "d + 0.001 - i": Decimal("3.251"),
        "d % 3": Decimal("1.25"),
        "d / 2": 5.125,
        "round(d, 1)": Decimal("10.2"),
        "round(1250, -2)": 1200,
        "[round(f), round(3.5), floor(-f), math.ceil(d), int(-f), int('12')]": [
            2,
            4,
            -3,
            11,
            -2,
            12,
        ],
        "[abs(-f), sqrt(4), log10(100), log(8, 2), float('1.5')]": [2.5, 2.0, 2.0, 3.0, 1.5],
        "[min(i, 3, 5), max(i, 3), i.clip(upper=5), sign(-d), ok + ok]": [3, 7, 5, -1, 2],
    },
    "comparisons": {
        "[1 < i <= 7, i.between(8, 9), d > i, d == 10.25, f < d]": [True, False, True, True, True],
        "[big < float(big), u > big, nan == nan, nan != nan]": [True, True, False, True],
        "[day < t, t > '2024-01-31', z == '2024-01-31T13:30:45.5+01:00']": [True] * 3,
        "['b,' in s, i not in (1, 2), i in [f, 7], 1 in values]": [True] * 4,
    },
    "nulls": {
        "[none + 1, min(none, 1), max(1, none), nullif(i, 7)]": [None] * 4,
        "[none > 1 or True, none > 1 and False, not none > 1]": [True, False, None],
        "[none in (1,), i in (1, None), none.isin([1])]": [None, None, False],
        "[isnull(nan), nan is None, none.notna()]": [True, False, False],
        "[coalesce(none, None, i), none.fillna(1), none or 2, i and 3]": [7, 1, 2, 3],
        "'yes' if none > 1 else 'no'": "no",
        "i and ok": True,
    },
    "strings": {
        "[s.strip(), s.lstrip(' A'), s.str.upper(), s.title()]": [
            "Ab,é",
            "b,é ",
            " AB,É ",
            " Ab,É ",
        ],
        "[s[1], s[-2], s[1:3], s[-2:], s[:0], s[9]]": ["A", "é", "Ab", "é ", "", None],
        "[len(s), s.find(' '), s[1:].find(' '), s.count(' '), s.find('z')]": [6, 0, 4, 2, -1],
        "['7'.zfill(len(s)), '-7'.zfill(len(s))]": ["000007", "-00007"],
        "f'{d + 0.025:.2f} {big:.1f} {u:d} {-i:04d} {-d:8.3f}'": (
            f"{Decimal('10.275'):.2f} {2**63 - 1}.0 {2**64 - 1} -007  -10.250"
        ),
        "format(d - 7.575, '.2f')": "2.68",
        "['-7'.zfill(4), 'é'.center(4, '·'), 'ab' * 2]": ["-007", "·é··", "abab"],
        "['aXa'.replace('a', 'bb'), 'aé'.replace('', '-'), 'aa'.replace('a', '', 1)]": [
            "bbXbb",
            "-a-é-",
            "a",
        ],
        "s.split(',') if s.startswith((' ', 'x')) else None": [" Ab", "é "],
        "' a\\u2003b  c '.split(maxsplit=1)": ["a", "b  c "],
        "[s.str.contains('B.É', case=False), s.contains('.', regex=False)]": [True, False],
        r"[s.match(r' \w+,\w'), s.fullmatch('.A'), '٣'.isdigit()]": [True, False, True],
        r"s.str.replace(r'(?P<a>\w)(,)', r'\2\g<a>$1$x', regex=True)": " A,bb$xé ",
        "'abc'.replace('x*', '-', regex=True)": "-a-b-c-",
        "[str(f), str(d), str(t), i.astype(str)]": ["2.5", "10.25", "2024-01-31 12:30:45.5", "7"],
        "str(user)": '{"name":"x","tags":["p","q"]}',
    },
    "times": {
        "[t.year, t.dt.quarter, day.day, t.weekday(), z.hour, t.microsecond]": [
            2024,
            1,
            31,
            2,
            13,
            500000,
        ],
        "t + timedelta(days=1, minutes=0.5) - span": NOON + dt.timedelta(1, 3630, -5),
        "day + timedelta(hours=1)": dt.datetime(2024, 1, 31, 1),
        "t - day": NOON - dt.datetime(2024, 1, 31),
        "[span.days, span.seconds, span.microseconds]": [-1, 82800, 5],
        "[span.total_seconds(), timedelta(1) / timedelta(hours=16)]": [-3599.999995, 1.5],
        "abs(span * 2)": dt.timedelta(hours=2, microseconds=-10),
        "[add_time(day, 1, 'months'), t.date(), date(2024, 2, i)]": [
            dt.date(2024, 2, 29),
            NOON.date(),
            dt.date(2024, 2, 7),
        ],
        "t > datetime(2024, 1, 31, 12)": True,
        "z.strftime('%H:%M %Z %z')": "13:30 CET +0100",
        "z.tz_convert('Asia/Kolkata').tz_localize(None).floor('h')": dt.datetime(2024, 1, 31, 18),
        "t.tz_localize('-02:00') - z": dt.timedelta(hours=2),
    },
    "lists": {
        "[sum(values), len(values), values.count(), min(values), values.max()]": [7, 4, 3, 1, 3],
        "[values[0], values.iloc[-2], values[1], values[9], values.nunique()]": [
            3,
            1,
            None,
            None,
            2,
        ],
        "[mean(values), median(values)]": [7 / 3, 3.0],
        "round(values.std(), 6)": 1.154701,
        "';'.join(str(v) for v in values if not isnull(v))": "3;1;3",
        "int(sum(v**2 for v in values if not isnull(v)))": 19,
        "[v * i - min(values) for v in values]": [20, None, 6, 20],
        "[sum(v * w for w in values) for v in values if v if v < 3]": [7],
        "sorted(set(values), reverse=True)": [3, 1, None],
        "list(reversed(values))[1:]": [1, None, 3],
        "[any(v > 2 for v in values), all(v > 2 for v in values)]": [True, False],
        "[3 in [v, i] for v in values[:1]]": [True],
    },
}


@pytest.mark.parametrize("group", MEANINGS)
def test_meanings(folder, group):
    cases = MEANINGS[group]
    for (text, wanted), got in zip(cases.items(), evaluate(folder, cases), strict=True):
        assert repr(got) == repr([wanted]), text
    empty = pa.table(ROW).slice(0, 0)
    assert evaluate(folder, cases, empty) == [[]] * len(cases)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("df['i'", "ends at character 7, where ']'"),
        ("i = 1", "'==' at character 3"),
        ("for v in values: print(v)", "character 5"),
        ("lambda: 1", "character 7"),
        ("é + __import__('os')", "character 5: there is no function '__import__'"),
        ("s.format_map(i)", "character 3: there is no function"),
        ("df[i]", "a name in quotes at character 4"),
        ("i + context.absent", "character 5: the context has no 'absent'"),
        ("1 if ok", "'else' should follow"),
        ("values[::2]", "character 9"),
        ("1x", "a number at character 1"),
        (r"'\ud800'", "the code of a character"),
        ("f'{i'", "'}' at character 5"),
        ("i == None", "is null"),
        ("-" * 500 + "i", "fewer parentheses"),
        ("i" + " + i" * 500, "fewer operators"),
        ("i" + ".abs()" * 500, "fewer operators"),
        ("(0 < " * 40 + "i" + " < 1) + 0" * 40, "too many parts"),
        ("s.contains('(')", "character 3: the pattern is no regular expression"),
        ("t.strftime('%Q')", "no directive at '%Q'"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_expression_is_refused(folder, text, pattern):
    folder.refuses(pattern, *adding(folder, [text], ROW), status=2)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("1 + df['spam']", "character 5: there is no such column as 'spam'.*Did you mean 'span'"),
        ("i + s", r"character 3: '\+' does not take int8 and string"),
        ("ok & i", "does not take bool and int8"),
        ("s.__class__", "no such column"),
        ("s. ", "no such column as 's.'"),
        ("df['s'].__class__", "string has no '__class__'"),
        ("round(f, places=1)", "places=int64"),
        ("i if ok else s", "no one type holds both int8 and string"),
        ("t < z", "cannot compare.*tz_localize"),
        ("','.join(values)", r"str\(v\)"),
        ("t.tz_localize('../../etc/passwd')", "time zone .* is unknown"),
        ("big + 1", "row 1, column '?out0.*character 5: the result overflows int64"),
        ("-big - 2", "overflows int64"),
        ("big * 2", "overflows int64"),
        ("i ** 23", "overflows int64"),
        ("i << 62", "overflows int64"),
        ("(-big - 1) // -1", "overflows int64"),
        ("abs(-big - 1)", "overflows int64"),
        ("u * u", r"overflows decimal\(38,0\)"),
        ("f * 1e308", "overflows float64"),
        ("sum([big, i])", "overflows int64"),
        ("t + timedelta(days=big)", "overflows"),
        ("add_time(t, 10 ** 9, 'years')", "overflows"),
        ("int(nan)", "NaN is no integer"),
        ("i % 0", "division by zero"),
        ("f / 0", "division by zero"),
        ("i ** -i", "no negative power"),
        ("sqrt(-f)", "not a real number"),
        ("int(s)", "'Ab,é' does not fit the type int64"),
        ("date(2023, 2, 29)", "no such date"),
        ("s * big", "more memory"),
    ],
)
def test_what_does_not_suit_the_data_is_refused(folder, text, pattern):
    folder.refuses(pattern, *adding(folder, [text], ROW))


def test_only_the_branch_that_is_taken_can_fail(folder):
    columns = {"a": [6, 6, 6, None], "b": [0, 2, None, 0], "l": [[0], [0, 3], None, [0]]}
    assert evaluate(
        folder,
        [
            "a // b if b != 0 else -1",
            "b != 0 and a / b > 1",
            "(b == 0) | (a % b == 0)",
            "coalesce(a, b, 1 // 0)",
            "[6 // v for v in l if v != 0]",
            "[v // b for v in l] if b else None",
            "[a // b if v else 0 for v in l]",
        ],
        columns,
    ) == [
        [-1, 3, -1, -1],
        [False, True, None, False],
        [True, True, None, True],
        [6, 6, 6, 0],
        [[], [2], None, []],
        [None, [0, 1], None, None],
        [[0], [0, 3], None, [0]],
    ]


def test_a_failure_names_the_line_far_into_the_input(folder):
    folder.write("a.csv", "n,k\n" + "1,0\n1,1\n" * 100_000 + f"{2**62},1\n")
    words = "a.csv", "b.csv", "--where", "k = 1"
    folder.refuses("line 200002, column '?twice.*overflows", *words, "--add", "twice=n * 2")
    folder.refuses("line 200002, column '?n.*overflows", *words, "--where", "n * 2 > 0")


def test_rows_that_fail_can_be_set_aside(folder):
    folder.write("a.csv", "a,b\n4,2\n4,0\n1,2\n")
    report = folder.report("a.csv", "b.csv", "--where", "a / b > 1", "--rejects", "bad.jsonl")
    assert (folder.text("b.csv"), report["rows_rejected"]) == ("a,b\n4,2\n", 1)
    assert "division by zero" in folder.text("bad.jsonl")


@pytest.mark.parametrize("body", ["", "1,,,\n"])
def test_a_column_of_text_without_values_suits_any_type(folder, body):
    folder.write("a.csv", "id,n,s,t\n" + body)
    formulas = "a=n * 2 + 1", "b=s.lower()", "c=t.year", "d=0 if n > 1 else n"
    words = [word for formula in formulas for word in ("--add", formula)]
    assert folder.rows("a.csv", *words) == [{"id": 1} | dict.fromkeys("nstabcd")] * len(body[:1])
    assert folder.rows("a.csv", "--where", "n > 3 or n in (1, 2) or n < len(s)") == []
    for text in [
        "(t - n).days",
        "f'{n:.2f} {t:%Y}'",
        "t.tz_convert('Europe/Oslo').tz_localize(None).hour",
        "t - datetime(2024, 1, 2).tz_localize('UTC')",
    ]:
        assert folder.rows("a.csv", "--add", f"e={text}", "--select=e") == [{"e": None}] * len(
            body[:1]
        )


@pytest.mark.parametrize("text", ["s or 'x'", "replace(s, [None], ['x'])", "[s, 'x'][1]"])
def test_a_column_without_values_is_text_once_text_fills_it(folder, text):
    folder.write("a.csv", "id,s\n1,\n")
    words = "a.csv", "--add", f"o={text}"
    assert folder.rows(*words) == [{"id": 1, "s": None, "o": "x"}]
    folder.refuses("does not take string and string", *words, "b.csv", "--add", "p=o - o")


def test_quotes_on_the_command_line(folder):
    folder.write("a.csv", "first,last name\nAda,O'Neil\\\n")
    words = "--add", 'all=first + " " + `last name`', "--where", "\"last name\" = 'O''Neil\\'"
    assert folder.rows("a.csv", *words, "--where", 'first == "Ada"')[0]["all"] == "Ada O'Neil\\"
    folder.refuses("may be text or a column", "a.csv", "b.csv", "--where", 'first = "last name"')
    folder.refuses("true or false, but is string", "a.csv", "b.csv", "--where", "first")


def test_columns_of_a_formula_are_read_from_parquet(folder):
    need("pyarrow.parquet").write_table(pa.table(ROW), folder / "a.parquet")
    words = "--where", "len(user.name) + t.day > i * 2", "--select", "f"
    assert folder.rows("a.parquet", *words) == [{"f": 2.5}]


def test_floats_are_formatted_as_by_python(folder):
    rng = random.Random(1)
    values = [round(rng.uniform(-9, 9), 3) * 10.0 ** rng.randint(-2, 14) for _ in range(3000)]
    specs = [".0f", ".2f", "f", "09.1f", ".25f"]
    found = evaluate(folder, [f"format(x, '{spec}')" for spec in specs], {"x": values})
    assert found == [[format(value, spec) for value in values] for spec in specs]


@pytest.mark.parametrize("kind", [int, float, str])
def test_lists_are_sorted_as_by_python(folder, kind):
    rng = random.Random(1)
    pool = [None, *(kind(rng.randint(-(9**size), 9**size)) for size in list(range(15)) * 9)]
    lists = [rng.choices(pool, k=count) for count in (0, 1, 9, 40, 3000)]
    found = evaluate(folder, ["sorted(x)", "sorted(x, reverse=True)", "set(x)"], {"x": lists})
    for items, rising, falling, distinct in zip(lists, *found, strict=True):
        values, nulls = sorted(v for v in items if v is not None), [None] * items.count(None)
        assert (rising, falling) == (values + nulls, values[::-1] + nulls)
        assert distinct == list(dict.fromkeys(items))


def test_letter_case_agrees_with_python(folder):
    known = [
        chr(code)
        for code in range(sys.maxunicode)
        if unicodedata.ucd_3_2_0.category(chr(code)) in ("Lu", "Ll", "Lt")
    ]
    words = [*known, "ΟΔΟΣ ΟΔΟΣ.Α Σ", "straße ǆx", "they're bill's", "ẞ", "ÀB"]
    ways = "lower", "upper", "capitalize", "title"
    for way, got in zip(
        ways, evaluate(folder, [f"s.{way}()" for way in ways], {"s": words}), strict=True
    ):
        assert [(a, b) for a, b in zip(words, got, strict=True) if getattr(a, way)() != b] == [], (
            way
        )


@pytest.mark.parametrize(
    "name", ["Europe/Dublin", "America/Nuuk", "Australia/Lord_Howe", "Asia/Kathmandu", "Etc/GMT+3"]
)
def test_zones_agree_with_python(folder, name):
    zone = zoneinfo.ZoneInfo(name)
    seconds = [*range(-3 * 10**9, 5 * 10**9, 10**7 + 7), *range(2840140800, 2871676800, 5400)]
    moments = [dt.datetime.fromtimestamp(each, zone) for each in seconds]
    form = "%Y-%m-%d %H:%M:%S %z %Z"
    columns = {"t": pa.array(seconds, pa.timestamp("s", name))}
    shown, found = evaluate(
        folder,
        [f"t.strftime('{form}')", f"t.tz_localize(None).tz_localize('{name}').strftime('%s')"],
        columns,
    )
    assert shown == [each.strftime(form) for each in moments]
    assert found == [str(int(each.replace(fold=0).timestamp())) for each in moments]
