"""Sorting, dedupe, joins, aggregation, pivot and fill, on small tables."""

import datetime
from decimal import Decimal

import pytest
from harness import need
from plans import columns_of, combined, rule, save, table, through

pa = need("pyarrow")
pq = need("pyarrow.parquet")

NAN, INF = float("nan"), float("inf")

# The two tables of the practical.
CUSTOMERS = {
    "cust_id": [1, 2, 3, 4, 5],
    "name": ["Asha", "Biju", "Chitra", "Devan", "Esha"],
    "city": ["Vizag", "Kochi", "Kolkata", "Madurai", "Bhopal"],
    "income": [40, 57, 37, 69, None],
}
ORDERS = {
    "order_id": [101, 102, 103, 104, 105, 106, 107],
    "cust_id": [1, 2, 3, 4, 1, 1, 9],
    "amount": [1240.5, 99.0, 15750.75, 310.25, 480.0, 75.25, 55.0],
    "month": ["Jan", "Jan", "Jan", "Feb", "Feb", "Feb", "Feb"],
}


def typed(folder, name, columns):
    pq.write_table(pa.table(columns), folder / name)
    return name


def through_typed(folder, columns, *rules):
    source = typed(folder, "in.parquet", columns)
    folder.into(source, "out.parquet", "--replace", "--plan", save(folder, list(rules)))
    return pq.read_table(folder / "out.parquet")


def refuses(folder, pattern, columns, *rules, status=1):
    source = typed(folder, "in.parquet", columns)
    folder.refuses(pattern, source, "out.csv", "--plan", save(folder, list(rules)), status=status)


def join_words(folder, kind, left, right, **settings):
    left, right = (
        side if isinstance(side, str) else typed(folder, name, side)
        for side, name in [(left, "l.parquet"), (right, "r.parquet")]
    )
    return *combined(folder, f"{kind}JoinRule", left, right, **settings), "--replace"


def joined(folder, kind, left, right, on=("A",), **settings):
    words = join_words(folder, kind, left, right, key_columns_left=list(on), **settings)
    folder.into(*words, "--non-finite=string")
    return columns_of(folder.rows("out.jsonl")) if folder.text("out.jsonl") else {}


def test_later_columns_order_the_ties_of_earlier_ones(folder):
    rows = {"A": [2, 1, 2, 1, None], "B": ["a", "b", "c", "b", "z"], "n": [0, 1, 2, 3, 4]}
    order = rule("SortRule", sort_by=["A", "B"], ascending=[True, False])
    assert through(folder, rows, order)["n"] == [1, 3, 2, 0, 4]
    order = rule("SortRule", sort_by="A", ascending=False)
    assert through(folder, rows, order)["n"] == [0, 2, 1, 3, 4]
    order = rule("SortRule", sort_by="A", na_position="first")
    assert through(folder, rows, order)["n"] == [4, 1, 3, 0, 2]


RISING = [
    pa.array([False, True]),
    pa.array([-128, -1, 0, 127], pa.int8()),
    pa.array([-(2**63), -1, 0, 255, 256, 2**63 - 1]),
    pa.array([0, 2**63 - 1, 2**63, 2**64 - 1], pa.uint64()),
    pa.array([-INF, -1.5, 0, 1e-40, 3], pa.float32()),
    pa.array([-INF, -1e300, -5e-324, 0, 1, 1 + 2**-52, INF]),
    pa.array([Decimal(each) for each in ("-1e30", "-0.01", "0", "1e20")], pa.decimal128(38, 2)),
    pa.array([datetime.date(1, 1, 1), datetime.date(1970, 1, 1), datetime.date(2024, 2, 29)]),
    pa.array(["", "\0", "\0\0", "\1", "A", "a", "a\0", "a" * 40, "a" * 40 + "b", "ab", "é", "𝄞"]),
    pa.array(["", "a", "a" * 15, "a" * 16, "a" * 17, "b"]),
    pa.array([b"", b"\0", b"\0\xff", b"\1", b"\xff", b"\xff\xff"]),
    pa.array([[], [1], [1, 1], [1, 2], [1, None], [2]]),
    pa.array([{"a": "", "b": True}, {"a": "x", "b": False}, {"a": "x", "b": None}]),
]


@pytest.mark.parametrize("values", RISING, ids=lambda values: str(values.type))
def test_every_type_sorts_both_ways_with_nulls_last(folder, values):
    rising = values.to_pylist()
    mixed = pa.array([None, *rising[1::2], *rising[::2]] * 9, values.type)
    for ascending in (True, False):
        order = rule("SortRule", sort_by=["A"], ascending=ascending)
        found = through_typed(folder, {"A": mixed}, order)["A"].to_pylist()
        assert found == [each for each in [*rising[:: ascending or -1], None] for _ in range(9)]


def test_zeros_are_one_key_and_so_are_nans(folder):
    rows = {"A": [NAN, -0.0, None, 0.0, -NAN, 1.0, None], "n": range(7)}
    order = rule("SortRule", sort_by=["A"], ascending=False)
    found = through_typed(folder, rows, order)
    assert found["n"].to_pylist() == [5, 1, 3, 0, 4, 2, 6]
    assert str(found["A"].to_pylist()[1:3]) == "[-0.0, 0.0]"
    found = through_typed(folder, rows, rule("DedupeRule", columns=["A"]))
    assert found["n"].to_pylist() == [0, 1, 2, 5]


@pytest.mark.parametrize(
    ("keep", "kept"), [("first", [0, 1, 3]), ("last", [1, 2, 4]), ("none", [1])]
)
def test_dedupe_keeps_the_order_of_the_rows(folder, keep, kept):
    rows = {"A": [7, 7, 7, None, None], "B": ["a", "b", "a", "a", "a"], "n": range(5)}
    assert through(folder, rows, rule("DedupeRule", columns=["A", "B"], keep=keep))["n"] == kept


def test_dedupe_without_columns_compares_whole_rows(folder):
    rows = {"A": ["ab", "a", "ab"], "B": ["c", "bc", "c"]}
    rules = rule("DedupeRule"), rule("ProjectRule", columns=["B"])
    assert through(folder, rows, *rules) == {"B": ["c", "bc"]}


@pytest.mark.parametrize(
    ("kind", "result"),
    [
        ("Inner", {"A": [1], "B": ["a"], "C": ["c"]}),
        ("Left", {"A": [1, 2], "B": ["a", "b"], "C": ["c", None]}),
        ("Right", {"A": [1, 3], "B": ["a", None], "C": ["c", "d"]}),
        ("Outer", {"A": [1, 2, 3], "B": ["a", "b", None], "C": ["c", None, "d"]}),
    ],
)
def test_the_four_joins(folder, kind, result):
    found = joined(folder, kind, {"A": [1, 2], "B": ["a", "b"]}, {"A": [1, 3], "C": ["c", "d"]})
    assert list(found.items()) == list(result.items())


@pytest.mark.parametrize(
    ("kind", "counts"), [("Inner", (6, 0, 0)), ("Left", (7, 1, 0)), ("Outer", (8, 1, 1))]
)
def test_orders_meet_their_customers(folder, kind, counts):
    found = joined(folder, kind, ORDERS, CUSTOMERS, ["cust_id"])
    assert (len(found["name"]), found["name"].count(None), found["order_id"].count(None)) == counts


def test_names_that_both_sides_have_get_suffixes(folder):
    both = {"A": [1], "B": [1], "C": [2]}
    assert list(joined(folder, "Left", both, both)) == ["A", "B", "C", "B_r", "C_r"]
    found = joined(folder, "Inner", both, both, key_columns_right=["B"], suffixes=["_x", "_y"])
    assert list(found) == ["A_x", "B_x", "C_x", "A_y", "B_y", "C_y"]
    words = join_words(folder, "Left", both, both, key_columns_left=["A"], suffixes=[None, None])
    folder.refuses("column 'B' already.*suffixes", *words)


def test_a_later_rule_can_pick_a_column_with_a_suffix(folder):
    source = table(folder, "in.jsonl", {"A": [1], "B": [2], "C": [3]})
    inputs = {"named_input_left": "t", "named_input_right": "t", "named_output": "j"}
    rules = [
        rule("InnerJoinRule", key_columns_left=["A"], **inputs),
        rule("ProjectRule", columns=["C_r"], named_input="j", named_output="o"),
    ]
    folder.into("run", save(folder, rules), f"--input=t={source}", "--output=o=out.csv")
    assert folder.text("out.csv") == "C_r\n3\n"


def decimals(scale, *texts):
    return pa.array([Decimal(text) for text in texts], pa.decimal128(38, scale))


@pytest.mark.parametrize(
    ("left", "right", "matches"),
    [
        (pa.array([1, -2, None], pa.int8()), [-2.0, 1.5, None], [None, 0, 2]),
        ([2**53, 2**53 + 1, 2**63 - 1], [2.0**53, 2.0**63], [0, None, None]),
        ([-1, 2**62 + 1], pa.array([2**64 - 1, 2**62 + 1], pa.uint64()), [None, 1]),
        ([3, 2**60 + 1, 0], decimals(2, "3.00", 2**60 + 1, "0.01"), [0, 1, None]),
        ([0.1, -19.99, NAN], decimals(25, "-19.99", "0.1", "0.1" + "0" * 20 + "1"), [1, 0, None]),
        (decimals(20, "0." + "3" * 20, "0." + "3" * 19), decimals(30, "0." + "3" * 20), [0, None]),
        (
            pa.array([-1500, 2000], "timestamp[ms]"),
            pa.array([-15 * 10**8], "timestamp[ns]"),
            [0, None],
        ),
        (pa.array([1, 2], pa.date32()), pa.array([86400_000, 1], "timestamp[ms]"), [0, None]),
        (pa.array([[1], [2]], pa.list_(pa.int8())), [[2.0], [1.0, 2.0]], [None, 0]),
    ],
)
def test_keys_of_different_types_meet_by_value(folder, left, right, matches):
    assert joined(folder, "Left", {"A": left}, {"A": right, "n": range(len(right))})["n"] == matches


def test_an_outer_join_widens_its_key_but_changes_no_value(folder):
    left = {"A": pa.array([3, 1], pa.int8())}
    assert joined(folder, "Outer", left, {"A": [1000, 3]})["A"] == [1, 3, 1000]
    assert joined(folder, "Outer", left, {"A": [2.5, 3]})["A"] == [1, 2.5, 3]
    words = join_words(folder, "Outer", {"A": [2**53 + 1]}, {"A": [0.5]}, key_columns_left=["A"])
    folder.refuses("9007199254740993.*TypeConversionRule", *words)


@pytest.mark.parametrize("kind", ["Left", "Right", "Outer"])
def test_text_does_not_meet_numbers_unless_it_is_all_null(folder, kind):
    numbers = folder.write("numbers.csv", "A,B\n1,x\n")
    words = join_words(folder, kind, numbers, {"A": ["1"]}, key_columns_left=["A"])
    folder.refuses("int64 on the left, and cannot meet string", *words)
    empty = folder.write("empty.csv", "A,C\n")
    sides = (empty, numbers) if kind == "Right" else (numbers, empty)
    assert joined(folder, kind, *sides) == {"A": [1], "B": ["x"], "C": [None]}


GROUPS = {"G": ["b", None, "a", "b", "b", "c"], "V": [None, 5, 2, 7, 3, None]}


@pytest.mark.parametrize(
    ("function", "result"),
    [
        ("min", [2, 3, None, 5]),
        ("max", [2, 7, None, 5]),
        ("mean", [2, 5, None, 5]),
        ("count", [1, 3, 1, 1]),
        ("countNoNA", [1, 2, 0, 1]),
        ("sum", [2, 10, 0, 5]),
        ("first", [2, 7, None, 5]),
        ("last", [2, 3, None, 5]),
        ("list", [[2], [7, 3], [], [5]]),
        ("tuple", [[2], [7, 3], [], [5]]),
        ("csv", ["2", "7,3", "", "5"]),
    ],
)
def test_each_aggregation(folder, function, result):
    found = through(
        folder, GROUPS, rule("AggregateRule", group_by=["G"], aggregations={"V": function})
    )
    assert found == {"G": ["a", "b", "c", None], "V": result}


def test_aggregation_expressions_and_types(folder):
    grouping = rule(
        "AggregateRule",
        group_by=["G"],
        aggregations={"W": "sum"},
        aggregation_expressions={"V": "';'.join(str(v) for v in values if not isnull(v))"},
        aggregation_types={"W": "string"},
    )
    found = through(folder, GROUPS | {"W": [1] * 6, "dropped": [0] * 6}, grouping)
    assert list(found) == ["G", "W", "V"]
    assert (found["V"], found["W"]) == (["2", "7;3", "", "5"], ["1", "3", "1", "1"])


def test_sums_by_group_as_in_pandas_streaming(folder):
    grouping = rule("AggregateRule", group_by=["A"], aggregations={"B": "sum"})
    assert through(folder, {"A": [3, 4, 3], "B": [5, 6, 7]}, grouping) == {
        "A": [3, 4],
        "B": [12, 6],
    }


def test_what_each_customer_spent(folder):
    found = through_typed(
        folder,
        {**ORDERS, "name": ["Asha", "Biju", "Chitra", "Devan", "Asha", "Asha", None]},
        rule("HeadRule", n=6),
        rule("AggregateRule", group_by=["name"], aggregations={"amount": ["count", "sum", "mean"]}),
        rule("SortRule", sort_by=["amount_sum"], ascending=False),
    )
    assert found.to_pydict() == {
        "name": ["Chitra", "Asha", "Devan", "Biju"],
        "amount_count": [1, 3, 1, 1],
        "amount_sum": [15750.75, 1795.75, 310.25, 99],
        "amount_mean": [15750.75, 1795.75 / 3, 310.25, 99],
    }


@pytest.mark.parametrize(
    ("values", "function", "result"),
    [
        ([2**63 - 1, 2**63 - 1, 1 - 2**63], "sum", 2**63 - 1),
        ([2**63 - 1, 2**63 - 1], "mean", 2.0**63),
        (pa.array([100, 100], pa.int8()), "sum", 200),
        (pa.array([2**63, 1], pa.uint64()), "sum", 2**63 + 1),
        ([True, None, True], "sum", 2),
        ([0.1] * 10, "sum", 1.0),
        ([INF, 1.0, 1.0], "sum", INF),
        ([NAN, 1.0, 2.0], "mean", 1.5),
        ([NAN, 1.0, NAN], "last", 1.0),
        (pa.array([NAN, -1, -2], pa.float32()), "max", -1.0),
        (decimals(2, "99999999999999999.99", "0.02"), "sum", Decimal("100000000000000000.01")),
        (decimals(2, "0.10", "0.15"), "mean", 0.125),
        (decimals(2, "0.10", "-0.15"), "min", Decimal("-0.15")),
        (pa.array([0, 1], pa.date32()), "mean", datetime.datetime(1970, 1, 1, 12)),
        (pa.array([1000, 2000], "duration[ms]"), "sum", datetime.timedelta(seconds=3)),
        (["b", "ab", "a", None], "min", "a"),
        ([None, [1], [2], None], "last", [2]),
        (pa.array([None, None], pa.string()), "mean", None),
        (pa.nulls(2), "countNoNA", 0),
    ],
)
def test_aggregations_of_other_types(folder, values, function, result):
    grouping = rule("AggregateRule", group_by=[], aggregations={"V": function})
    [found] = through_typed(folder, {"V": values}, grouping)["V"].to_pylist()
    assert (found, type(found)) == (result, type(result))


@pytest.mark.parametrize(
    ("values", "function", "pattern"),
    [
        ([2**63 - 1, 1], "sum", "'V'.*does not fit int64"),
        (decimals(0, "9" * 38, 1), "sum", "does not fit decimal"),
        (decimals(0, "9" * 38, "9" * 38), "sum", "does not fit 38 digits"),
        (["1", "2"], "sum", "string has no sum.*TypeConversionRule"),
        ([[1]], "max", "has no max"),
    ],
)
def test_aggregations_that_have_no_result(folder, values, function, pattern):
    refuses(
        folder,
        pattern,
        {"V": values},
        rule("AggregateRule", group_by=[], aggregations={"V": function}),
    )


def test_a_rule_that_is_not_strict_skips_missing_aggregations(folder):
    settings = {
        "aggregations": {"X": "sum", "V": "count"},
        "aggregation_types": {"X": "int8", "Y": "int8"},
    }
    found = through(folder, GROUPS, rule("AggregateRule", group_by=["G"], strict=False, **settings))
    assert found == {"G": ["a", "b", "c", None], "V": [1, 3, 1, 1]}


BY_G = {"group_by": ["G"], "aggregations": {"V": "sum"}}


@pytest.mark.parametrize(
    ("kind", "settings", "status", "pattern"),
    [
        ("Sort", {"sort_by": ["X"], "strict": False}, 1, "no column 'X'"),
        ("Sort", {"sort_by": ["G"], "ascending": [True, True]}, 2, "'ascending' takes"),
        ("Dedupe", {"columns": ["X"], "strict": False}, 1, "no column 'X'"),
        ("Dedupe", {"columns": ["G"], "keep": "all"}, 2, r"first\|last\|none"),
        ("Aggregate", {"group_by": ["G"]}, 2, "needs 'aggregations' or"),
        ("Aggregate", BY_G | {"group_by": ["X"], "strict": False}, 1, "no column 'X'"),
        ("Aggregate", BY_G | {"aggregations": {"X": "sum"}}, 1, "no column 'X'"),
        ("Aggregate", BY_G | {"aggregations": {"V": "total"}}, 2, "'total' is no aggregation"),
        ("Aggregate", BY_G | {"aggregations": {"G": "min"}}, 2, "'G' is in more than one"),
        ("Aggregate", BY_G | {"aggregation_expressions": {"V": "1"}}, 2, "'V' is in more than one"),
        ("Aggregate", {"group_by": ["G"], "aggregation_expressions": {"V": "len("}}, 2, "len"),
        ("Aggregate", BY_G | {"aggregation_types": {"X": "int8"}}, 2, "neither grouped nor"),
        ("Aggregate", BY_G | {"aggregation_types": {"V": "int9"}}, 2, "int9"),
        ("Pivot", {"index": ["G"], "columns": "G", "values": "V"}, 2, "different columns"),
        ("Pivot", {"columns": "G", "values": "V"}, 1, "several rows.*'b'.*'aggregation'"),
        ("Fill", {}, 2, "either 'value' or 'method'"),
        ("Fill", {"columns": ["V"], "value": "none"}, 1, "'V'.*'none'"),
        ("Fill", {"columns": ["G"], "method": "mean"}, 1, "'G' holds no numbers"),
        ("Fill", {"value": {"X": 1}}, 1, "no column 'X'"),
    ],
)
def test_mistakes_in_a_rule(folder, kind, settings, status, pattern):
    refuses(folder, pattern, GROUPS, rule(f"{kind}Rule", **settings), status=status)


@pytest.mark.parametrize(
    ("settings", "status", "pattern"),
    [
        ({"key_columns_left": []}, 2, "names no column"),
        ({"key_columns_left": ["G"], "key_columns_right": ["G", "V"]}, 2, "as many columns"),
        ({"key_columns_left": ["G"], "suffixes": ["_x"]}, 2, "list of two"),
        (
            {"key_columns_left": ["X"], "key_columns_right": ["G"]},
            1,
            "left input has no column 'X'",
        ),
        (
            {"key_columns_left": ["G"], "key_columns_right": ["X"]},
            1,
            "right input has no column 'X'",
        ),
    ],
)
def test_mistakes_in_a_join(folder, settings, status, pattern):
    folder.refuses(pattern, *join_words(folder, "Inner", GROUPS, GROUPS, **settings), status=status)


def test_months_by_city(folder):
    rows = joined(folder, "Inner", ORDERS, CUSTOMERS, ["cust_id"])
    rows["amount"] = [float(each) for each in rows["amount"]]
    sums = rule("AggregateRule", group_by=["month", "city"], aggregations={"amount": "sum"})
    assert through(folder, rows, sums) == {
        "month": ["Feb", "Feb", "Jan", "Jan", "Jan"],
        "city": ["Madurai", "Vizag", "Kochi", "Kolkata", "Vizag"],
        "amount": [310.25, 555.25, 99, 15750.75, 1240.5],
    }
    settings = {"index": ["month"], "columns": "city", "values": "amount"}
    wide = through(folder, rows, rule("PivotRule", aggregation="sum", fill_value=0, **settings))
    assert list(wide.items()) == [
        ("month", ["Feb", "Jan"]),
        ("Kochi", [0, 99]),
        ("Kolkata", [0, 15750.75]),
        ("Madurai", [310.25, 0]),
        ("Vizag", [555.25, 1240.5]),
    ]


def test_pivoted_names_do_not_clash(folder):
    rows = {"k": [1, 1, 2], "name": ["k", None, "z"], "v": ["a", "b", "c"]}
    found = through(folder, rows, rule("PivotRule", index="k", columns="name", values="v"))
    assert found == {"k": [1, 2], "k_2": ["a", None], "z": [None, "c"], "null": ["b", None]}


@pytest.mark.parametrize(("method", "filled"), [("median", 48.5), ("mean", 50.75)])
def test_a_missing_income_is_filled_and_the_report_says_so(folder, method, filled):
    plan = save(folder, [rule("FillRule", columns=["income"], method=method)])
    report = folder.report(table(folder, "in.jsonl", CUSTOMERS), "out.jsonl", "--plan", plan)
    assert columns_of(folder.rows("out.jsonl"))["income"] == [40, 57, 37, 69, filled]
    assert report["notes"] == [f"gaps in 'income' are filled with its {method}, {filled}"]


def test_a_statistic_keeps_decimals_and_times(folder):
    days = pa.array([0, 2, 10, None], pa.date32())
    rows = {"d": pa.array([*decimals(1, 1, 1, 2), None]), "t": days, "f": [1, NAN, 3, None]}
    found = through_typed(folder, rows, rule("FillRule", columns=list(rows), method="mean"))
    assert found.to_pylist()[3] == {"d": Decimal("1.3"), "t": datetime.date(1970, 1, 5), "f": 2}
    assert found["f"].to_pylist() == [1, 2, 3, 2]


@pytest.mark.parametrize("method", ["mean", "median"])
def test_a_statistic_has_more_digits_than_a_float(folder, method):
    amounts = [Decimal("9999999999999999.99"), Decimal("9999999999999999.95"), None]
    found = through_typed(folder, {"d": pa.array(amounts)}, rule("FillRule", method=method))
    assert found["d"].to_pylist()[2] == Decimal("9999999999999999.97")


def test_a_constant_fills_the_columns_that_can_hold_it(folder):
    rows = {"n": [None, 1, None], "s": [None, "a", None], "t": pa.array([None] * 3, pa.date32())}
    found = through_typed(folder, rows, rule("FillRule", value=0))
    assert found.to_pydict() == {"n": [0, 1, 0], "s": ["0", "a", "0"], "t": [None] * 3}
    found = through_typed(folder, rows, rule("FillRule", value={"n": 0.5, "t": "2024-01-02"}))
    assert found.to_pylist()[0] == {"n": 0.5, "s": None, "t": datetime.date(2024, 1, 2)}
    assert found["n"].to_pylist() == [0.5, 1, 0.5]


def test_an_empty_column_of_text_takes_the_type_of_its_filling(folder):
    plan = save(folder, [rule("FillRule", value=0)])
    assert folder.rows(folder.write("in.csv", "a,b\n1,\n"), "--plan", plan) == [{"a": 1, "b": 0}]


def test_columns_that_an_aggregation_leaves_out_change_nothing(folder):
    plan = save(folder, [rule("AggregateRule", group_by=["k"], aggregations={"v": "max"})])
    quoted = folder.write("quoted.csv", 'a,k,b,v\n"x""y","p""q",1,2\n"""",r,"z""",3\n')
    assert columns_of(folder.rows(quoted, "--plan", plan)) == {"k": ['p"q', "r"], "v": [2, 3]}
    # A decimal comma anywhere in the file puts 1.234 in doubt.
    late = folder.write("late.csv", "k,v,other\n" + "a,1.234,5\n" * 30_000 + 'a,1.234,"5,5"\n')
    assert folder.types(late)["v"] == "string"
    assert folder.rows(late, "--plan", plan) == [{"k": "a", "v": "1.234"}]
