"""--filter on any source, and what Parquet skips because of it and of --columns."""

import datetime
import math
import random
import struct
import uuid
from decimal import Decimal

import pytest
from harness import need
from parquet_files import (
    BYTE_ARRAY,
    DOUBLE,
    REQUIRED,
    UTF8,
    arrays,
    chunk,
    int32s,
    leaf,
    parquet_file,
)

pa = need("pyarrow")
pq = need("pyarrow.parquet")

PEOPLE = """id,age,name,score,born,ok,two words
0,3,x,2.5,2024-01-01,true,a
1,4,y,0.1,2024-01-02,false,b
2,,it's,,2024-01-03,,
3,40,,-7.0,,true,a
"""


def ids(folder, source, condition, *words):
    return [
        row["id"] for row in folder.rows(source, "--filter", condition, "--columns", "id", *words)
    ]


@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        ("age = 4", [1]),
        ("age==4.0", [1]),
        ("age != 4", [0, 3]),
        ("age <> 4.5", [0, 1, 3]),
        ("age < 3.5", [0]),
        ("age <= 4", [0, 1]),
        ("age > 3.999", [1, 3]),
        ("age >= 4e1", [3]),
        ("age < 1e999", [0, 1, 3]),
        ("age > -1e-999", [0, 1, 3]),
        ("score = 0.1", [1]),
        ("score <= -7", [3]),
        ("name in ('y', 'it''s')", [1, 2]),
        ("name NOT IN ('y')", [0, 2]),
        ("name >= 'x'", [0, 1]),
        ("age in (3, null)", [0]),
        ("age not in (3, null)", []),
        ("age is null", [2]),
        ("name is not null", [0, 1, 2]),
        ("not age > 3", [0]),
        ("not (age = 3 or name = 'q')", [1]),
        ("not (age = 3 and name = 'x')", [1, 2, 3]),
        ("id = 0 or id = 1 and age = 40", [0]),
        ("(id = 0 or id = 3) and age = 40", [3]),
        ("born > '2024-01-01'", [1, 2]),
        ("born < '2024-01-02 00:00:01'", [0, 1]),
        ("ok = true", [0, 3]),
        ("ok != TRUE", [1]),
        ("\"two words\" = 'a' and `id` > 0", [3]),
    ],
)
def test_conditions(folder, condition, wanted):
    assert ids(folder, folder.write("a.csv", PEOPLE), condition) == wanted


@pytest.mark.parametrize(
    ("condition", "pattern", "status"),
    [
        ("", "ends at character 1, where the name of a column", 2),
        ("age >", "ends at character 6", 2),
        ("age ~ 3", "an operator or its end at character 5", 2),
        ("name = x", "character 8: there is no such column.*single quotes", 1),
        ("born > 2024-01-01", "single quotes at character 8", 2),
        ("name = 'é", "character 10, where a closing quote", 2),
        ("(age = 3", "'\\)' should follow", 2),
        ("age = 3 age", "at character 9", 2),
        ("age in (1 2)", "',' or '\\)' at character 11", 2),
        ("age = null", "is null", 2),
        ("(" * 500, "fewer parentheses", 2),
        ("agee = 3", "no such column.*Did you mean 'age'", 1),
        ("age = '3'", "cannot compare int64 with '3'", 1),
        ("name = 3", "cannot compare string with 3", 1),
        ("born = 'May'", "cannot compare date with 'May'", 1),
    ],
)
def test_mistakes(folder, condition, pattern, status):
    folder.refuses(
        pattern, folder.write("a.csv", PEOPLE), "b.csv", "--filter", condition, status=status
    )


def test_several_filters_must_all_match(folder):
    assert ids(folder, folder.write("a.csv", PEOPLE), "id = 0 or id = 1", "--filter", "id > 0") == [
        1
    ]


def test_a_column_whose_type_shows_late(folder):
    folder.write("a.csv", "id,n\n" + "0,\n" * 900_000 + "1,5\n")
    folder.into("a.csv", "b.csv", "--filter", "n > 3")
    assert folder.text("b.csv") == "id,n\n1,5\n"


def test_members_of_structs(folder):
    folder.write("a.jsonl", '{"id":0,"u":{"a":{"b":1}},"u.c":5}\n{"id":1,"u":{"c":5}}\n{"id":2}\n')
    assert ids(folder, "a.jsonl", "u.a.b = 1") == [0]
    assert ids(folder, "a.jsonl", "u.c = 5") == [0]
    assert ids(folder, "a.jsonl", "u.a.b is null and u is not null") == [1]


NOON = datetime.datetime(2024, 1, 2, 12)
KEY = "0a000000-0000-0000-0000-0000000000ff"


@pytest.mark.parametrize(
    ("kind", "values", "condition", "wanted"),
    [
        (pa.int64(), [2**53, 2**53 + 1], "v > 9007199254740992.5", [1]),
        (
            pa.int64(),
            [-(2**63), 2**63 - 1],
            "v < 9223372036854775808 and v > -9223372036854775808",
            [1],
        ),
        (pa.uint64(), [1, 2**64 - 1], "v > 9223372036854775808", [1]),
        (pa.uint32(), [1, 2**32 - 1], "v > -1 and v != 4294967295", [0]),
        (pa.float64(), [2.0**53, 2.0**54], "v < 9007199254740993", [0]),
        (pa.float64(), [-0.0, 5e-324, math.inf], "v = 0 or v > 1e999", [0, 2]),
        (pa.float64(), [1, math.nan, None], "v != 1", [1]),
        (pa.float64(), [1, math.nan, -math.nan], "v > 0 or v <= 0", [0]),
        (pa.float32(), [0.1, 0.2], "v = 0.1", [0]),
        (pa.decimal128(38, 2), [Decimal("-1.01"), Decimal("-1.00")], "v > -1.005", [1]),
        (pa.decimal128(38, 0), [10**38 - 1, 10**38 - 2], f"v = {10**38 - 1}", [0]),
        (pa.timestamp("ms"), [NOON, NOON.replace(day=3)], "v < '2024-01-02T12:00:00.0001'", [0]),
        (pa.timestamp("ns"), [NOON], "v < '9999-12-31'", [0]),
        (pa.timestamp("us", "UTC"), [NOON], "v = '2024-01-02 12:00:00'", [0]),
        (pa.timestamp("us", "Asia/Kolkata"), [NOON], "v = '2024-01-02T17:30:00+05:30'", [0]),
        (pa.time32("ms"), [1000, 2000], "v >= '00:00:01.5'", [1]),
        (pa.duration("s"), [60, 120], "v > 'PT90S'", [1]),
        (pa.string(), ["z", "é", ""], "v > 'z' or v = ''", [1, 2]),
        (pa.binary(), [b"\xff", b"a"], "v = '/w=='", [0]),
        (pa.uuid(), [uuid.UUID(KEY).bytes, bytes(16)], f"v = '{KEY.upper()}'", [0]),
        (pa.null(), [None], "v = 1 or v != 'x'", []),
        (pa.list_(pa.int8()), [[None], None], "v is null", [1]),
    ],
)
def test_exact_comparison(folder, kind, values, condition, wanted):
    table = pa.table({"id": range(len(values)), "v": pa.array(values, kind)})
    for size in (1, 9):
        pq.write_table(table, folder / "a.parquet", row_group_size=size)
        assert ids(folder, "a.parquet", condition) == wanted


def test_a_time_without_offset_is_ambiguous_in_a_zone(folder):
    pq.write_table(
        pa.table({"v": pa.array([NOON], pa.timestamp("us", "Asia/Kolkata"))}), folder / "a.parquet"
    )
    folder.refuses("Give the time an offset", "a.parquet", "a.csv", "--filter", "v > '2024-01-02'")


POOLS = {
    "i": (pa.int16(), range(-4, 5), ["-5", "-1", "0", "0.5", "2", "4"]),
    "f": (pa.float64(), [-1.5, -0.0, 0.25, 3], ["-1.5", "0", "0.25", "7"]),
    "d": (pa.decimal128(20, 1), [Decimal(n) / 2 for n in range(-3, 4)], ["-1", "0.5", "0.25"]),
    "s": (pa.string(), ["", "a", "ab", "é"], ["''", "'a'", "'aa'", "'é'"]),
    "b": (pa.bool_(), [False, True], ["false", "true"]),
}


def random_condition(rng, depth):
    if depth and rng.random() < 0.7:
        parts = [random_condition(rng, depth - 1) for _ in range(2)]
        return rng.choice(["", "not "]) + "(" + rng.choice([" and ", " or "]).join(parts) + ")"
    name = rng.choice(list(POOLS))
    sign = rng.choice(["=", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not"])
    values = POOLS[name][2]
    if sign.endswith("in"):
        return f"{name} {sign} ({', '.join(rng.choices([*values, 'null'], k=rng.randint(1, 4)))})"
    return f"{name} {sign} {'null' if sign.startswith('is') else rng.choice(values)}"


def test_random_conditions_agree_with_duckdb(folder):
    rng = random.Random(3)
    columns = {
        name: pa.array(rng.choices([*pool, None], k=200), kind)
        for name, (kind, pool, _) in POOLS.items()
    }
    table = pa.table({"id": range(200), **columns})
    pq.write_table(table, folder / "a.parquet", row_group_size=2)
    connection = need("duckdb").connect(config={"threads": 1})
    connection.register("given", table)
    connection.execute("create table rows as from given")
    for _ in range(150):
        condition = random_condition(rng, 2)
        wanted = connection.execute(f"select id from rows where {condition} order by id").fetchall()
        assert ids(folder, "a.parquet", condition) == [row[0] for row in wanted], condition


def spoil(path, keeps):
    """Wipes every column chunk but those to keep, so that reading any other one fails."""
    metadata = pq.read_metadata(path)
    data = bytearray(path.read_bytes())
    for number in range(metadata.num_row_groups):
        for index in range(metadata.num_columns):
            stored = metadata.row_group(number).column(index)
            if not keeps(number, stored.path_in_schema):
                data[stored.data_page_offset : stored.data_page_offset + 8] = bytes(8)
    path.write_bytes(data)


@pytest.mark.parametrize(
    "condition",
    [
        "id >= 10 and id < 20",
        "id in (-1, 15, 99)",
        "not (id < 10 or id > 19)",
        "s = 'k15'",
        "s > 'k09' and s < 'k2'",
        "f > 9.5 and f <= 19",
        "u.d = 15",
        "hole is null",
        "hole is not null and part != 0 and part not in (2)",
        "t = '1970-01-01 00:00:00.015'",
    ],
)
def test_row_groups_and_columns_are_skipped(folder, condition):
    rows = [
        {
            "id": n,
            "s": f"k{n:02}",
            "f": float(n),
            "u": {"d": Decimal(n)},
            "part": n // 10,
            "other": [n],
            "t": datetime.datetime(1970, 1, 1, microsecond=1000 * n),
            "hole": None if n == 12 else 1,
        }
        for n in range(30)
    ]
    pq.write_table(
        pa.Table.from_pylist(rows), folder / "a.parquet", row_group_size=10, use_dictionary=False
    )
    folder.into("a.parquet", "a.arrow")
    spoil(folder / "a.parquet", lambda number, name: number == 1 and not name.startswith("other"))
    assert ids(folder, "a.parquet", condition) == ids(folder, "a.arrow", condition) != []
    folder.refuses("page header", "a.parquet", "a.csv", "--filter", condition)
    folder.refuses("page header", "a.parquet", "a.csv", "--columns", "id")


def test_statistics_of_a_retyped_column_are_not_used(folder):
    pq.write_table(pa.table({"id": [0, 1], "v": ["9", "10"]}), folder / "a.parquet")
    assert ids(folder, "a.parquet", "v > 9", "--type", "v=int64") == [1]
    pq.write_table(pa.table({"id": [0, 1], "v": [0.1, 0.30000000001]}), folder / "a.parquet")
    assert ids(folder, "a.parquet", "v > 0.30000001 or v = 0.3", "--type", "v=float32") == [1]


@pytest.mark.parametrize(
    ("column", "values", "statistics", "condition"),
    [
        (
            leaf("v", REQUIRED, BYTE_ARRAY, UTF8),
            arrays(b"a", "é".encode()),
            {1: b"a", 2: "é".encode()},
            "v > 'b'",
        ),
        (
            leaf("v", REQUIRED, converted=13),
            int32s(1, -1),
            {1: int32s(1), 2: int32s(-1)},
            "v = 4294967295",
        ),
        (
            leaf("v", REQUIRED, DOUBLE),
            struct.pack("<2d", 1, 9),
            {5: struct.pack("<d", 1), 6: struct.pack("<d", math.nan)},
            "v > 5",
        ),
        (leaf("v", REQUIRED), int32s(1, 9), {5: b"\x01", 6: b""}, "v > 5"),
    ],
)
def test_misleading_statistics_are_not_used(folder, column, values, statistics, condition):
    chunks = [chunk(int32s(0, 1)), chunk(values, count=2, statistics=statistics)]
    folder.write("a.parquet", parquet_file([leaf("id", REQUIRED), column], chunks, 2))
    assert ids(folder, "a.parquet", condition) == [1]
