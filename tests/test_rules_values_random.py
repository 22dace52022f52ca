"""Seeded random rules against pandas."""

import random

import pytest
from harness import need
from plans import rule
from test_rules_values import applied

pa = need("pyarrow")
pd = need("pandas")

STEPS = {
    "day": "D",
    "hour": "h",
    "minute": "min",
    "second": "s",
    "millisecond": "ms",
    "microsecond": "us",
}
FORMAT = "%a %d %b %y, %I:%M:%S.%f %p, day %j of week %V %%"


def random_table(rng, count):
    def column(make, kind):
        return pa.array([None if rng.random() < 0.2 else make() for _ in range(count)], kind)

    def moment():
        return rng.randrange(-(10**18), 2 * 10**18) | 1

    return pa.table(
        {
            "f": column(lambda: round(rng.uniform(-99, 99), rng.randrange(5)), pa.float64()),
            "s": column(lambda: "".join(rng.choices("aB é,ß1\t", k=rng.randrange(9))), pa.string()),
            "t": column(moment, pa.timestamp("ns")),
            "u": column(moment, pa.timestamp("ns")),
            "z": column(moment, pa.timestamp("ns", "America/St_Johns")),
        }
    )


def text_rules(rng, s):
    width = rng.randrange(9)
    yield "StrLower", {}, s.str.lower()
    yield "StrUpper", {}, s.str.upper()
    yield "StrCapitalize", {}, s.str.capitalize()
    yield "StrStrip", {}, s.str.strip()
    yield "StrStrip", {"how": "right", "characters": "é a"}, s.str.rstrip("é a")
    yield "StrPad", {"width": width, "fill_character": "é"}, s.str.pad(width, fillchar="é")
    yield "StrSplit", {"separator": ",", "limit": 1}, s.str.split(",", n=1)
    yield (
        "Replace",
        {"values": ["", "a"], "new_values": ["a", "b"]},
        s.replace(["", "a"], ["a", "b"]),
    )
    yield (
        "Replace",
        {"values": [r"(\w)\s"], "new_values": [r"\1\1"], "regex": True},
        s.str.replace(r"(\w)\s", r"\1\1", regex=True),
    )


def time_rules(rng, t, u):
    count = rng.randint(-30, 30)
    for unit, step in STEPS.items():
        yield "DateTimeRound", {"unit": unit}, t.dt.round(step)
        yield "DateTimeRoundDown", {"unit": unit}, t.dt.floor(step)
        yield "DateTimeRoundUp", {"unit": unit}, t.dt.ceil(step)
    for unit in "years", "months", "weeks", "days", "minutes", "microseconds":
        yield "DateTimeAdd", {"unit_value": count, "unit": unit}, t + pd.DateOffset(**{unit: count})
    for days in -7, -1, 0, 1, 5, count:
        yield (
            "DateTimeSubstract",
            {"unit_value": days, "unit": "weekdays"},
            t + pd.offsets.BDay(-days),
        )
    for unit, values in (t - u).dt.components.items():
        yield "DateTimeDiff", {"input_column2": "u", "unit": unit}, values


def part_rules(t):
    for part in (
        "year",
        "month",
        "day",
        "hour",
        "minute",
        "second",
        "microsecond",
        "nanosecond",
        "weekday",
    ):
        yield "DateTimeExtractComponent", {"component": part}, getattr(t.dt, part)
    for part in "day_name", "month_name":
        yield "DateTimeExtractComponent", {"component": part}, getattr(t.dt, part)()
    yield "DateTimeToStrFormat", {"format": FORMAT}, t.dt.strftime(FORMAT)


def values_of(series):
    return [value if isinstance(value, list) or not pd.isna(value) else None for value in series]


@pytest.mark.parametrize(("seed", "count"), [(1, 300), (2, 70), (3, 0)])
def test_random_rules_agree_with_pandas(folder, seed, count):
    rng = random.Random(seed)
    table = random_table(rng, count)
    frame = table.to_pandas()
    by_column = {
        "f": [
            ("Abs", {}, frame.f.abs()),
            *(("Round", {"scale": n}, frame.f.round(n)) for n in range(-1, 4)),
        ],
        "s": text_rules(rng, frame.s.astype(object)),
        "t": [*time_rules(rng, frame.t, frame.u), *part_rules(frame.t)],
        "z": part_rules(frame.z),
    }
    cases = [(name, *case) for name, cases in by_column.items() for case in cases]
    rules = [
        rule(f"{kind}Rule", input_column=name, output_column=f"o{number}", **settings)
        for number, (name, kind, settings, _) in enumerate(cases)
    ]
    result = applied(folder, table, *rules)
    for number, (name, kind, settings, wanted) in enumerate(cases):
        assert result[f"o{number}"].to_pylist() == values_of(wanted), (name, kind, settings)


def test_days_follow_the_clock_across_a_change_of_offset(folder):
    moments = pd.Series(pd.date_range("2024-03-30 03:00", periods=20, freq="h", tz="Europe/Oslo"))
    adding = {"input_column": "z", "unit_value": 1, "unit": "days", "output_column": "next"}
    flooring = {"input_column": "next", "unit": "day", "output_column": "start"}
    rules = rule("DateTimeAddRule", **adding), rule("DateTimeRoundDownRule", **flooring)
    result = applied(folder, {"z": moments}, *rules).to_pandas()
    assert list(result["next"]) == list(moments + pd.DateOffset(days=1))
    assert list(result["start"]) == list(result["next"].dt.floor("D"))
