"""Seeded random expressions against Python, in which a null spreads as it does in SQL."""

import operator
import random

import pytest
from harness import need
from test_expression import evaluate

pa = need("pyarrow")

POOLS = {
    int: {"a": (pa.int64(), range(-9, 10)), "b": (pa.int16(), [-300, -1, 0, 2, 7])},
    float: {"x": (pa.float64(), [-2.5, 0.0, 0.1, 3.0, 1e6]), "y": (pa.float32(), [-0.5, 0.0, 8.0])},
    str: {"s": (pa.string(), ["", "a", " Ab ", "é,ß", "long enough, twice"])},
    bool: {"p": (pa.bool_(), [False, True])},
}
LITERALS = {
    int: [-3, 0, 1, 5],
    float: [-1.5, 0.25, 3.0],
    str: ["", "a", "é", ","],
    bool: [True, False],
}
SIGNS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge"}


def strict(function):
    return lambda *values: None if None in values else function(*values)


def guarded(function):
    return lambda a, b: strict(function)(a, b) if b else None


def decided_by(value):
    return lambda a, b: value if value in (a, b) else None if None in (a, b) else not value


def forms_of(kind):
    """Each has its text, the kinds of its parts and its meaning."""
    forms = [
        ("({1} if {0} else {2})", [bool, kind, kind], lambda c, a, b: a if c else b),
        ("coalesce({0}, {1})", [kind, kind], lambda a, b: b if a is None else a),
    ]
    if kind in (int, float):
        forms += [
            (f"({{0}} {sign} {{1}})", [kind, other], strict(getattr(operator, name)))
            for sign, name in (("+", "add"), ("-", "sub"), ("*", "mul"))
            for other in (int, kind)
        ]
        forms += [
            (
                f"({{0}} {sign} {{1}} if {{1}} else None)",
                [kind, kind],
                guarded(getattr(operator, name)),
            )
            for sign, name in (("//", "floordiv"), ("%", "mod"))
        ]
        forms += [("abs(-{0})", [kind], strict(abs)), ("max({0}, {1})", [kind, kind], strict(max))]
    return (
        forms
        + {
            int: [
                ("({0} & {1} | ~{1})", [int, int], strict(lambda a, b: a & b | ~b)),
                ("({0} or {1})", [int, int], lambda a, b: a or b),
                ("len({0})", [str], strict(len)),
                ("{0}.find({1})", [str, str], strict(str.find)),
                ("{0}.count({1})", [str, str], strict(str.count)),
                ("round({0} % 99.0)", [float], strict(lambda a: round(a % 99.0))),
            ],
            float: [
                ("({0} / {1} if {1} else None)", [kinds, int], guarded(operator.truediv))
                for kinds in (int, float)
            ],
            str: [
                ("({0} + {1})", [str, str], strict(operator.add)),
                ("{0}[{1}:{2}]", [str, int, int], lambda a, start, end: a and a[start:end]),
                (
                    "{0}[{1}]",
                    [str, int],
                    strict(lambda a, at: a[at] if -len(a) <= at < len(a) else None),
                ),
                ("{0}.strip({1})", [str, str], strict(str.strip)),
                ("{0}.replace({1}, {2})", [str, str, str], strict(str.replace)),
                ("{0}.upper()", [str], strict(str.upper)),
                ("{0}.center({1} % 9, '*')", [str, int], strict(lambda a, b: a.center(b % 9, "*"))),
                (
                    "'|'.join(sorted({0}.split()))",
                    [str],
                    strict(lambda a: "|".join(sorted(a.split()))),
                ),
                ("str({0})", [int], strict(str)),
            ],
            bool: [
                *[
                    (f"({{0}} {sign} {{1}})", kinds, strict(getattr(operator, name)))
                    for sign, name in SIGNS.items()
                    for kinds in ([int, int], [float, int], [str, str])
                ],
                *[
                    (f"({{0}} {sign} {{1}})", [bool, bool], decided_by(sign in "|or"))
                    for sign in ("and", "or", "&", "|")
                ],
                ("(not {0})", [bool], strict(operator.not_)),
                ("({0} is None)", [float], lambda a: a is None),
                (
                    "({0} in ('a', 'long enough, twice'))",
                    [str],
                    strict(lambda a: a in ("a", "long enough, twice")),
                ),
                ("({0} in {1})", [str, str], strict(lambda a, b: a in b)),
            ],
        }[kind]
    )


def random_expression(rng, kind, depth, columns, count):
    """Its text, and its values."""
    if depth and rng.random() < 0.9:
        text, kinds, meaning = rng.choice(forms_of(kind))
        parts = [random_expression(rng, each, depth - 1, columns, count) for each in kinds]
        texts, values = zip(*parts, strict=True)
        return text.format(*texts), list(map(meaning, *values))
    if rng.random() < 0.3:
        value = rng.choice(LITERALS[kind])
        return f"({value!r})", [value] * count
    name = rng.choice(list(POOLS[kind]))
    # Arithmetic is in float64, but a choice between a float32 and a literal would be a float32.
    return "float(y)" if name == "y" else f"df['{name}']", columns[name]


@pytest.mark.parametrize(
    ("seed", "count", "null_share"),
    [(1, 200, 0.2), (2, 129, 0), (3, 64, 0.9), (4, 0, 0), (5, 1, 0.3)],
)
def test_random_expressions_agree_with_python(folder, seed, count, null_share):
    rng = random.Random(seed)
    pools = {name: pool for group in POOLS.values() for name, pool in group.items()}
    columns = {
        name: [None if rng.random() < null_share else rng.choice(pool) for _ in range(count)]
        for name, (_, pool) in pools.items()
    }
    table = {name: pa.array(columns[name], kind) for name, (kind, _) in pools.items()}
    cases = [random_expression(rng, rng.choice(list(POOLS)), 3, columns, count) for _ in range(120)]
    cases = [
        (text, values)
        for text, values in cases
        if all(type(v) is not int or abs(v) < 2**53 for v in values)
    ]
    for (text, wanted), got in zip(
        cases, evaluate(folder, [text for text, _ in cases], table), strict=True
    ):
        assert got == wanted, text
