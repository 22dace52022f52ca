"""Kinds of awkward values, each with its type and a maker of random ones as JSON."""

import base64
import datetime
import json
import struct
import uuid
from collections.abc import Callable
from typing import NamedTuple

WORDS = [
    "a",
    "NA",
    ",",
    ";",
    '"',
    "'",
    "\\",
    "\\N",
    "é",
    "東京",
    "😀",
    "=1",
    "<&>",
    "x y",
    "_x000D_",
]
SPACES = [" ", "\t", "\n", "\r", "\r\n"]


class Trait(NamedTuple):
    type: str
    make: Callable
    edges: tuple = ()  # values that every column begins with
    null: str = "null number"  # what a null in such a column counts as
    is_guessed: bool = False  # whether text gives the same values when no type is named


def words(rng, parts=WORDS):
    return "".join(rng.choices(parts, k=rng.randint(1, 4)))


def text(make, *edges, type="string", null="null text", is_guessed=True):
    quoted = tuple(map(json.dumps, edges))
    return Trait(type, lambda rng: json.dumps(make(rng)), quoted, null, is_guessed)


def integer(type, low, high, is_guessed=True):
    def make(rng):
        return str(rng.randint(low, high) >> rng.randrange(high.bit_length()))

    return Trait(type, make, (str(low), str(high)), is_guessed=is_guessed)


def decimal(digits, scale):
    def make(rng):
        return f"{rng.randrange(1 - 10**digits, 10**digits)}e-{scale}"

    return Trait(
        f"decimal({digits},{scale})", make, (f"{10**digits - 1}e-{scale}",), is_guessed=True
    )


def any_double(rng):
    value = struct.unpack("d", rng.randbytes(8))[0]
    return repr(value) if abs(value) < float("inf") else "0.5"


def fraction(rng, digits):
    return f".{rng.randrange(10**digits):0{digits}}".rstrip("0").rstrip(".")


def day(rng, first=1971, last=2037):
    days = (datetime.date(first, 1, 1).toordinal(), datetime.date(last, 12, 31).toordinal())
    return datetime.date.fromordinal(rng.randint(*days)).isoformat()


def clock(rng, digits):
    hour, minute, second = map(rng.randrange, (24, 60, 60))
    return f"{hour:02}:{minute:02}:{second:02}{fraction(rng, digits)}"


def moment(type, make, *edges):
    return text(make, *edges, type=type, null="null time")


def timestamp(unit, digits, *edges, zone="", years=()):
    def make(rng):
        return f"{day(rng, *years)}T{clock(rng, digits)}{'Z' * bool(zone)}"

    return moment(f"timestamp[{unit}{zone and ','}{zone}]", make, *edges)


def duration(most_seconds):
    def make(rng):
        return f"{rng.choice(['', '-'])}PT{rng.randint(1, most_seconds)}{fraction(rng, 6)}S"

    return text(
        make, f"PT{most_seconds}.000001S", type="duration[us]", null="null time", is_guessed=False
    )


def binary(make, *edges):
    encoded = [base64.b64encode(each).decode() for each in edges]
    return text(
        lambda rng: base64.b64encode(make(rng)).decode(), *encoded, type="binary", is_guessed=False
    )


def or_null(make):
    return lambda rng: "null" if rng.random() < 0.15 else make(rng)


def list_of(item):
    def make(rng):
        return f"[{','.join(or_null(item.make)(rng) for _ in range(rng.randrange(4)))}]"

    return Trait(f"list<{item.type}>", make, ("[]", "[null]"), "null text")


def object_of(makers, rng):
    return "{" + ",".join(f'"{name}":{or_null(make)(rng)}' for name, make in makers) + "}"


def struct_of(*members):
    makers = [(f"m{i}", each.make) for i, each in enumerate(members)]
    types = ",".join(f"m{i}:{each.type}" for i, each in enumerate(members))
    return Trait(f"struct<{types}>", lambda rng: object_of(makers, rng), (), "null text")


def map_of(value):
    def make(rng):
        return object_of([(key, value.make) for key in rng.sample("abcd", rng.randrange(4))], rng)

    return Trait(f"map<string,{value.type}>", make, ("{}",), "null text")


def any_json(rng):
    return rng.choice(['{"a":[1,"b",null]}', "[]", "{}", "true", "1.5", "[[1],{}]"])


INT32 = integer("int32", -(2**31), 2**31 - 1)
TEXT = text(words, "a")
VALUES = {
    "bool": Trait("bool", lambda rng: rng.choice(["true", "false"])),
    "int8": integer("int8", -128, 127),
    "uint16": integer("uint16", 0, 2**16 - 1),
    "int32": INT32,
    "int64 past 2^53": integer("int64", -(2**63), 2**63 - 1),
    "uint64 past 2^63": integer("uint64", 0, 2**64 - 1),
    "float32": Trait("float32", lambda rng: f"{rng.gauss(0, 99):.5g}", ("0.1",)),
    "float64": Trait(
        "float64", lambda rng: repr(rng.gauss(0, 99)), ("0.30000000000000004",), is_guessed=True
    ),
    "extreme float64": Trait(
        "float64", any_double, ("5e-324", "-1.7976931348623157e308"), is_guessed=True
    ),
    "-0.0": Trait("float64", lambda rng: "1.5", ("-0.0",), is_guessed=True),
    "NaN": Trait("float64", lambda rng: "1.5", ("NaN",), is_guessed=True),
    "infinity": Trait("float64", lambda rng: "1.5", ("Infinity", "-Infinity"), is_guessed=True),
    "decimal": decimal(9, 2),
    "decimal of 38 digits": decimal(38, 4),
    "text": TEXT,
    "text like a number": text(lambda rng: f"0{rng.randrange(10**4)}", "007"),
    "empty text": text(words, "a", ""),
    "line ends in text": text(lambda rng: f"a{words(rng, WORDS + SPACES)}z", "a\r\n\tz"),
    "spaces around text": text(lambda rng: f" {words(rng)} ", " a ", " "),
    "control characters": text(lambda rng: f"a{chr(rng.randint(14, 31))}z", "a\x01z"),
    "NUL in text": text(lambda rng: words(rng, [*WORDS, "\0"]), "a\0z", "a\0"),
    "text of 40,000 characters": text(words, "long text." * 4000),
    "binary": binary(lambda rng: rng.randbytes(rng.randrange(9)) + b"\xff", b"\0\xff"),
    "binary that ends in NUL": binary(lambda rng: rng.randbytes(rng.randint(1, 9)), b"a\0"),
    "uuid": text(lambda rng: str(uuid.UUID(bytes=rng.randbytes(16))), type="uuid"),
    "date": moment("date", day),
    "date in any year": moment("date", lambda rng: day(rng, 1, 9999), "0001-01-01", "9999-12-31"),
    "time": text(lambda rng: clock(rng, 6), "00:00:00", "23:59:59.999999", type="time[us]"),
    "timestamp": timestamp("ms", 3),
    "timestamp with a zone": timestamp("ms", 3, zone="UTC"),
    "microseconds in any year": timestamp("us", 6, "9999-12-31T23:59:59.999999", years=(1, 9999)),
    "nanoseconds": timestamp("ns", 9, "2024-02-29T00:00:00.000000001"),
    "duration": duration(10**6),
    "duration of years": duration(10**9),
    "json": Trait("json", any_json, ("[1]",), "null text"),
    "string in json": Trait("json", any_json, ('"a"', '"1"', '"[]"'), "null text"),
    "list": list_of(INT32),
    "struct": struct_of(INT32, TEXT),
    "map": map_of(INT32),
}
NULLS = {"null number": "int32", "null text": "text", "null time": "timestamp with a zone"}
# What is awkward about a table as a whole.
SHAPES = ["any column name", "emoji in a column name", "last row all null", "no rows"]
TRAITS = [*VALUES, *NULLS, *SHAPES]
