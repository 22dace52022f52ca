"""`into describe` and DescribeRule."""

import json
from decimal import Decimal

import pytest
from daemons import serving
from harness import need
from plans import rule, save, through

np = need("numpy")
pa = need("pyarrow")
pq = need("pyarrow.parquet")


def described(folder, values, *words):
    pq.write_table(pa.table({"v": values}), folder / "in.parquet")
    done = folder.into("describe", "in.parquet", "--json", *words)
    return json.loads(done.stdout, parse_float=Decimal)["columns"][0]


def test_the_incomes_of_the_practical(folder):
    report = folder.report(
        "describe", folder.write("in.csv", "id,income\n1,40\n2,57\n3,37\n4,69\n5,\n")
    )
    assert (report["format"], report["rows"]) == ("csv", 5)
    assert report["columns"][1] == {
        "column": "income",
        "type": "int64",
        "count": 4,
        "nulls": 1,
        "nans": 0,
        "distinct": 4,
        "mean": 50.75,
        "std": pytest.approx(np.std([40, 57, 37, 69], ddof=1), rel=1e-15),
        "min": 37,
        "25%": 39.25,
        "50%": 48.5,
        "75%": 60,
        "max": 69,
        "top": 37,
        "top_count": 1,
        "histogram": [2, 0, 0, 0, 0, 0, 1, 0, 0, 1],
        "edges": [37, 41, 44, 47, 51, 54, 57, 61, 64, 67, 69],
    }


@pytest.mark.parametrize("shape", ["wide", "few", "offset"])
def test_statistics_are_those_of_numpy_at_any_budget(folder, shape):
    rng = np.random.default_rng(1)
    values = {
        "wide": rng.lognormal(0, 3, 200_000),
        "few": rng.poisson(3, 200_000) / 7,
        "offset": 1e12 + rng.normal(size=200_000).round(2),
    }[shape]
    found = described(folder, values, "--memory=16M")
    assert found == described(folder, values, "--memory=1G", "--threads=1")
    distinct, counts = np.unique(values, return_counts=True)
    assert (found["distinct"], found["top_count"]) == (len(distinct), counts.max())
    exact = [float(found[name]) for name in ("min", "max", "top")]
    assert exact == [values.min(), values.max(), distinct[counts.argmax()]]
    wanted = [values.mean(), *np.quantile(values, [0.25, 0.5, 0.75])]
    near = [float(found[name]) for name in ("mean", "25%", "50%", "75%")]
    assert near == pytest.approx(wanted, rel=1e-14)
    assert float(found["std"]) == pytest.approx((values - values.min()).std(ddof=1), rel=1e-12)
    assert found["histogram"] == list(np.histogram(values, np.array(found["edges"], float))[0])


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ([2**63 - 1, 1 - 2**63, 2**53 + 1], {"max": 2**63 - 1, "50%": 2**53 + 1}),
        ([0.1 + 0.2], {"min": Decimal("0.30000000000000004"), "std": None, "histogram": [1]}),
        ([-1e300, 1e300, 3.0], {"mean": 1}),
        ([1, 3, 3], {"histogram": [1, 0, 2], "top": 3, "top_count": 2}),
        (
            [float("nan"), None, float("inf"), -0.0, 0.0],
            {"count": 3, "nulls": 1, "nans": 1, "distinct": 2, "max": "Infinity", "std": None},
        ),
        (
            [Decimal("1.10"), Decimal("99999999999999999.99")],
            {"max": Decimal("99999999999999999.99")},
        ),
        ([Decimal("1.10"), Decimal("1.20")], {"mean": Decimal("1.15"), "50%": Decimal("1.15")}),
        (pa.array([0, 1000], "timestamp[ms]"), {"50%": "1970-01-01T00:00:00.5", "std": None}),
        (pa.array([0, 4], pa.date32()), {"mean": "1970-01-03", "histogram": [1, 0, 0, 0, 1]}),
        (["b", "", 'a"1', "b"], {"min": "", "top": "b", "distinct": 3, "mean": None, "50%": None}),
        ([True, False, True], {"min": False, "top": True, "histogram": []}),
        ([[2], [1, 5], [2]], {"min": [1, 5], "top": [2]}),
        (pa.nulls(2), {"count": 0, "nulls": 2, "min": None}),
        (pa.array([], pa.int64()), {"count": 0, "mean": None, "edges": None}),
    ],
)
def test_values_of_each_type_are_told_exactly(folder, values, wanted):
    found = described(folder, values)
    assert {name: found[name] for name in wanted} == wanted


def test_the_text_for_people(folder):
    rows = 'n,note\n1,"\x1b[2J"\n3,"\x1b[2J"\n3,\n'
    shown = folder.into("describe", "-", "--from=csv", stdin=rows).stdout.decode()
    assert shown.startswith(
        "csv, 2 columns, 3 rows\n\nn  int64\n  values     3, 2 distinct; 0 null\n"
    )
    assert "  mean       2.333333333\n" in shown
    assert "  commonest  3 (2 times)\n  histogram  ▄ █\n" in shown
    assert "2, 1 distinct; 1 null" in shown
    assert "\x1b" not in shown


def test_the_daemon_gives_the_same_digits(folder):
    source = folder.write("in.csv", "n\n9007199254740993\n1\n")
    wanted = folder.report("describe", source)["columns"]
    assert wanted[0]["max"] == 2**53 + 1
    with serving(folder) as daemon:
        assert (
            daemon.ask("/v1/describe?from=csv", folder.text(source).encode())["columns"] == wanted
        )
        assert folder.report("describe", source, "--server", daemon.url)["columns"] == wanted


def test_options_choose_what_is_described(folder):
    source = folder.write("in.csv", "a,b\n1,x\n2,y\n2,z\n")
    report = folder.report("describe", source, "--dedupe=a", "--select=b")
    assert [(each["column"], each["max"]) for each in report["columns"]] == [("b", "y")]
    folder.refuses("missing.csv", "describe", "missing.csv")


def test_the_rule_takes_columns_percentiles_and_bins(folder):
    settings = {"columns": ["b"], "percentiles": [1, 0.005, 0], "bins": 2}
    found = through(folder, {"a": range(201), "b": range(201)}, rule("DescribeRule", **settings))
    assert list(found.items())[8:13] == [
        ("min", [0]),
        ("0%", [0]),
        ("0.5%", [1]),
        ("100%", [200]),
        ("max", [200]),
    ]
    assert (found["column"], found["histogram"]) == (["b"], [[101, 100]])
    for wrong in ({"percentiles": [50]}, {"bins": -1}):
        plan = save(folder, [rule("DescribeRule", **wrong)])
        folder.refuses(
            f"'{next(iter(wrong))}' takes", "in.jsonl", "out.csv", "--plan", plan, status=2
        )
