"""Documents for the tests of MongoDB and its dumps."""

import datetime
import random
import uuid

from harness import need

bson = need("bson")
json_util = need("bson.json_util")

UTC = datetime.UTC
CODEC = bson.CodecOptions(
    uuid_representation=4,
    tz_aware=True,
    tzinfo=UTC,
    datetime_conversion=bson.DatetimeConversion.DATETIME_AUTO,
)
WHEN = datetime.datetime(2024, 1, 2, 3, 4, 5, 678000, UTC)
OBJECT_ID = bson.ObjectId("0123456789abcdef01234567")
UUID = uuid.UUID("12345678-9abc-4def-8123-456789abcdef")

# A name, a value, the type that it is read as, and its plain JSON.
TYPED = [
    ("_id", OBJECT_ID, "objectid", str(OBJECT_ID)),
    ("small", -7, "int32", -7),
    ("large", bson.Int64(2**63 - 1), "int64", 2**63 - 1),
    ("real", 0.5, "float64", 0.5),
    ("money", bson.Decimal128("-12.50"), "decimal(38,2)", -12.5),
    ("flag", True, "bool", True),
    ("text", 'a"\0東京', "string", 'a"\0東京'),
    ("when", WHEN, "timestamp[ms,UTC]", "2024-01-02T03:04:05.678Z"),
    ("bytes", b"\0\xff", "binary", "AP8="),
    ("uuid", UUID, "uuid", str(UUID)),
    (
        "deep",
        {"a": [{"id": OBJECT_ID, "at": [WHEN]}]},
        "struct<a:list<struct<id:objectid,at:list<timestamp[ms,UTC]>>>>",
        {"a": [{"id": str(OBJECT_ID), "at": ["2024-01-02T03:04:05.678Z"]}]},
    ),
]
RARE = [
    bson.Regex("^a\\d", "im"),
    bson.Timestamp(4000000000, 7),
    bson.Code("f()"),
    bson.Code("g()", {"x": [1]}),
    bson.MinKey(),
    bson.MaxKey(),
    bson.Binary(b"old", 2),
    bson.Binary(b"own", 0x80),
    bson.Decimal128("NaN"),
    bson.Decimal128("-Infinity"),
    bson.DatetimeMS(-(2**62)),
    float("inf"),
    {},
    [],
]


def typed_document():
    return {name: value for name, value, _, _ in TYPED}


def dump(documents):
    return b"".join(bson.encode(each, codec_options=CODEC) for each in documents)


def load(data):
    return bson.decode_all(data, CODEC)


def random_decimal(rng):
    digits = rng.randrange(10 ** rng.randint(1, 34))
    return bson.Decimal128(
        f"{rng.choice('+-')}{digits}E{rng.choice([0, -2, -7, -35, 3, 6111, -6176])}"
    )


def random_value(rng, depth=0):
    makers = [
        lambda: None,
        lambda: rng.random() < 0.5,
        lambda: rng.randrange(-(2**31), 2**31),
        lambda: bson.Int64(rng.randrange(-(2**63), 2**63)),
        lambda: rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300),
        lambda: "".join(rng.choices('ab"\\\n\0é東🙂', k=rng.randrange(50))),
        lambda: rng.randbytes(rng.randrange(9)),
        lambda: bson.ObjectId(rng.randbytes(12)),
        lambda: bson.DatetimeMS(rng.randrange(-(10**15), 10**15)),
        lambda: random_decimal(rng),
        lambda: rng.choice(RARE),
    ]
    if depth < 3:
        makers.append(lambda: [random_value(rng, depth + 1) for _ in range(rng.randrange(12))])
        makers.append(
            lambda: {
                key: random_value(rng, depth + 1) for key in rng.sample("abcé", rng.randrange(4))
            }
        )
    return rng.choice(makers)()


def random_documents(seed, count):
    rng = random.Random(seed)
    return [{"_id": number, "any": random_value(rng)} for number in range(count)]
