"""The rules that move, drop and repeat rows and columns."""

import random
from collections import Counter

import pytest
from harness import need
from plans import columns_of, combined, rule, save, table, through

pl = need("polars")

ABC = {"A": [1, 2], "B": ["x", "y"], "C": [None, True]}
LEFT = {"A": ["a", "b", "c"], "B": [1, 2, 3]}


@pytest.mark.parametrize(
    ("given", "kind", "settings", "expected"),
    [
        (ABC, "ProjectRule", {"columns": ["C", "A"]}, {"C": [None, True], "A": [1, 2]}),
        (ABC, "ProjectRule", {"columns": ["C", "A"], "exclude": True}, {"B": ["x", "y"]}),
        (ABC, "ProjectRule", {"columns": ["Z", "A"], "strict": False}, {"A": [1, 2]}),
        (LEFT, "RenameRule", {"mapper": {"A": "B", "B": "A"}}, {"B": LEFT["A"], "A": LEFT["B"]}),
        (LEFT, "RenameRule", {"mapper": {"Z": "Y"}, "strict": False}, LEFT),
        (LEFT, "AddRowNumbersRule", {"output_column": "N"}, LEFT | {"N": [0, 1, 2]}),
        (
            LEFT,
            "AddRowNumbersRule",
            {"output_column": "A", "start": 10, "step": -5, "strict": False},
            LEFT | {"A": [10, 5, 0]},
        ),
        (
            {"A": [[1, 2, 3], [4, 5], [6]]},
            "ExplodeValuesRule",
            {"input_column": "A"},
            {"A": [1, 2, 3, 4, 5, 6]},
        ),
        (
            {"A": [[], None, [1, None]], "B": [1, 2, 3]},
            "ExplodeValuesRule",
            {"input_column": "A", "column_type": "string"},
            {"A": [None, None, "1", None], "B": [1, 2, 3, 3]},
        ),
        (LEFT, "ExplodeValuesRule", {"input_column": "B"}, LEFT),
        (
            {"A": list("aba"), "B": [1, None, None]},
            "ForwardFillRule",
            {"columns": ["B"]},
            {"A": list("aba"), "B": [1, 1, 1]},
        ),
        (
            {"A": list("aba"), "B": [1, None, None]},
            "ForwardFillRule",
            {"columns": ["B"], "group_by": ["A"]},
            {"A": list("aba"), "B": [1, None, 1]},
        ),
        (
            {"A": list("aba"), "B": [None, 2, None]},
            "BackFillRule",
            {"columns": ["B"]},
            {"A": list("aba"), "B": [2, 2, None]},
        ),
        (
            {"A": list("aba"), "B": [None, 2, None]},
            "BackFillRule",
            {"columns": ["B"], "group_by": ["A"]},
            {"A": list("aba"), "B": [None, 2, None]},
        ),
        ({"a": [{"b": 1, "c": {"d": 2}}]}, "FlattenRule", {}, {"a.b": [1], "a.c.d": [2]}),
        ({"a": list(range(9))}, "HeadRule", {}, {"a": [0, 1, 2, 3, 4]}),
        ({"a": list(range(9))}, "TailRule", {"n": 2}, {"a": [7, 8]}),
        (LEFT, "TailRule", {}, LEFT),
        (LEFT, "HeadRule", {"n": 0}, {}),
        (LEFT, "SampleRule", {"n": 7}, LEFT),
    ],
)
def test_examples(folder, given, kind, settings, expected):
    assert list(through(folder, given, rule(kind, **settings)).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("kind", "settings", "why"),
    [
        ("ProjectRule", {"columns": ["Z"], "exclude": True}, "no column 'Z'"),
        ("RenameRule", {"mapper": {"Z": "Y"}}, "no column 'Z'"),
        ("AddRowNumbersRule", {"output_column": "A"}, "a column 'A' already"),
        ("AddRowNumbersRule", {"output_column": "N", "start": 2**63 - 2}, "line 3.*past the range"),
        ("ExplodeValuesRule", {"input_column": "Z"}, "no column 'Z'"),
        ("ForwardFillRule", {"columns": ["Z"]}, "no column 'Z'"),
        ("BackFillRule", {"columns": ["A"], "group_by": ["Z"]}, "no column 'Z'"),
        ("BackFillRule", {"columns": ["A"], "sort_by": ["Z"]}, "no column 'Z'"),
    ],
)
def test_errors(folder, kind, settings, why):
    plan = save(folder, [rule(kind, **settings)])
    folder.refuses(why, table(folder, "in.jsonl", LEFT), "o.csv", "--plan", plan)


@pytest.mark.parametrize(
    ("kind", "right", "settings", "expected"),
    [
        (
            "HConcatRule",
            {"C": list("def"), "D": [4, 5, 6]},
            {},
            LEFT | {"C": list("def"), "D": [4, 5, 6]},
        ),
        ("HConcatRule", {"C": [1]}, {"strict": False}, LEFT | {"C": [1, None, None]}),
        ("HConcatRule", {"C": [1]}, {}, "the right table has 1 rows"),
        ("HConcatRule", {"B": [4, 5, 6]}, {}, "both tables have a column 'B'"),
        (
            "VConcatRule",
            {"B": [4, 5, 6], "A": list("def")},
            {},
            {"A": list("abcdef"), "B": [1, 2, 3, 4, 5, 6]},
        ),
        ("VConcatRule", {"B": [0.5], "C": [1]}, {"subset_columns": ["B"]}, {"B": [1, 2, 3, 0.5]}),
        (
            "VConcatRule",
            {"C": [1]},
            {"strict": False},
            {"A": [*"abc", None], "B": [1, 2, 3, None], "C": [None, None, None, 1]},
        ),
        ("VConcatRule", {"B": [4]}, {}, "only the left table has the column 'A'"),
        ("VConcatRule", {"B": [4]}, {"subset_columns": ["A"], "strict": False}, "no column 'A'"),
        ("VConcatRule", {"A": [4], "B": [4]}, {}, "column 'A'.*no type holds both"),
    ],
)
def test_concatenation(folder, kind, right, settings, expected):
    sides = table(folder, "l.jsonl", LEFT), table(folder, "r.jsonl", right)
    words = combined(folder, kind, *sides, **settings)
    if isinstance(expected, str):
        folder.refuses(expected, *words)
    else:
        folder.into(*words)
        assert columns_of(folder.rows("out.jsonl")) == expected


def test_concatenating_long_tables_of_which_one_needs_another_route(folder):
    count = 120_000
    folder.write("l.csv", "a\n" + "".join(f"{i}\n" for i in range(count)))
    folder.write(
        "r.csv", "b,c\n" + "".join(f"{i},some text\n" for i in range(count - 1)) + '1,5" disk\n'
    )
    folder.into(*combined(folder, "HConcatRule", "l.csv", "r.csv"))
    both = pl.read_ndjson(folder / "out.jsonl")
    assert both["a"].to_list() == list(range(count))
    assert both["b"].to_list() == [*range(count - 1), 1]
    folder.into(*combined(folder, "VConcatRule", "r.csv", "l.csv", strict=False), "--replace")
    both = pl.read_ndjson(folder / "out.jsonl", infer_schema_length=None)
    assert (both["a"].to_list(), both["c"][count - 1]) == (
        [None] * count + list(range(count)),
        '5" disk',
    )


def test_exploding_beside_long_text_stays_within_the_budget(folder):
    source = table(
        folder, "in.jsonl", {"text": ["x" * 100_000] * 3, "items": [list(range(400))] * 3}
    )
    plan = save(folder, [rule("ExplodeValuesRule", input_column="items")])
    assert (
        folder.report(source, "o.arrow", "--plan", plan, "--memory", "24M", "--dry-run")[
            "rows_written"
        ]
        == 1200
    )


def random_frame(rng, count):
    def values(choices, gaps):
        return [None if rng.random() < gaps else rng.choice(choices) for _ in range(count)]

    columns = {
        "g": values(range(rng.choice([3, 5000])), 0.05),
        "s": values(["", "a", "é" * 40], rng.choice([0.3, 0.9999])),
        "f": values([0.5, -2.0], 0.5),
        "l": values([[], [1], [2, None, 3]], 0.2),
    }
    return pl.DataFrame(
        columns, schema={"g": pl.Int64, "s": pl.String, "f": pl.Float64, "l": pl.List(pl.Int64)}
    )


def random_rule(rng, frame, number):
    """A rule, and what Polars makes of the frame by the same words."""
    kind = rng.choice(
        [
            "HeadRule",
            "TailRule",
            "AddRowNumbersRule",
            "ExplodeValuesRule",
            "ForwardFillRule",
            "BackFillRule",
        ]
    )
    if kind in ("HeadRule", "TailRule"):
        n = rng.randrange(len(frame) // 2, len(frame) + 2)
        return rule(kind, n=n), frame.head(n) if kind == "HeadRule" else frame.tail(n)
    if kind == "AddRowNumbersRule":
        numbers = pl.int_range(pl.len()).alias(f"n{number}") * 3 + 1
        return rule(kind, output_column=f"n{number}", start=1, step=3), frame.with_columns(numbers)
    if kind == "ExplodeValuesRule":
        is_list = frame["l"].dtype != pl.Int64
        padded = (
            pl.when(pl.col("l").list.len() > 0)
            .then("l")
            .otherwise(pl.lit([None], pl.List(pl.Int64)))
        )
        exploded = frame.with_columns(padded).explode("l", empty_as_null=True) if is_list else frame
        return rule(kind, input_column="l"), exploded
    groups, order = rng.choice([None, ["g"]]), rng.choice([None, ["f"]])
    filled = pl.col("s", "f").fill_null(
        strategy="forward" if kind == "ForwardFillRule" else "backward"
    )
    frame = (
        frame.sort(order, descending=True, nulls_last=True, maintain_order=True) if order else frame
    )
    settings = {
        "columns": ["s", "f"],
        "group_by": groups,
        "sort_by": order,
        "sort_ascending": False,
    }
    return rule(kind, **settings), frame.with_columns(filled.over(groups) if groups else filled)


@pytest.mark.parametrize("seed", range(12))
def test_random_plans_agree_with_polars(folder, seed):
    rng = random.Random(seed)
    frame = random_frame(rng, [0, 1, 40, 50_000][seed % 4])
    frame.write_parquet(folder / "in.parquet", row_group_size=7000)
    rules = []
    for number in range(4):
        added, frame = random_rule(rng, frame, number)
        rules.append(added)
    folder.into(
        "in.parquet", "o.arrow", "--plan", save(folder, rules), "--memory", "24M", "--threads", 3
    )
    assert pl.read_ipc(folder / "o.arrow").equals(frame), rules


class TestSamples:
    COUNT = 100_000

    @pytest.fixture(autouse=True)
    def source(self, folder):
        rows = (f"{i},{'rare' if i % 100 == 7 else 'usual'}\n" for i in range(self.COUNT))
        folder.write("in.csv", "n,kind\n" + "".join(rows))

    def numbers(self, folder, *words, source="in.csv"):
        return [row["n"] for row in folder.rows(source, *words)]

    @pytest.mark.parametrize(("amount", "slack"), [("2000", 0), ("0.02", 200), ("2%", 200)])
    def test_they_are_even_and_depend_only_on_the_seed(self, folder, amount, slack):
        drawn = self.numbers(folder, "--sample", amount)
        assert abs(len(drawn) - 2000) <= slack
        assert drawn == sorted(set(drawn))
        assert all(
            140 < count < 260 for count in Counter(n * 10 // self.COUNT for n in drawn).values()
        )
        folder.into("in.csv", "in.parquet")
        assert drawn == self.numbers(
            folder, "--sample", amount, "--threads", 1, source="in.parquet"
        )
        assert len(set(drawn) & set(self.numbers(folder, "--sample", amount, "--seed", 1))) < 100

    @pytest.mark.parametrize("stratify", [None, ["kind"]])
    def test_a_split_gives_each_row_once(self, folder, stratify):
        names = {"named_input": "all", "named_output": "train", "named_output_test": "test"}
        plan = save(folder, [rule("TrainTestSplitRule", test_size=0.3, stratify=stratify, **names)])
        folder.into(
            "run",
            plan,
            "--input=all=csv://-",
            "--output=train=a.csv",
            "--output=test=b.csv",
            stdin=folder.text("in.csv"),
        )
        train, test = pl.read_csv(folder / "a.csv"), pl.read_csv(folder / "b.csv")
        assert len(test) == 30_000
        assert sorted([*train["n"], *test["n"]]) == list(range(self.COUNT))
        assert abs((test["kind"] == "rare").sum() - 300) <= (0 if stratify else 70)
