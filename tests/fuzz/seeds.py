"""seeds.py INTO FOLDER makes a folder of first inputs for each fuzz target.

Files come from our own writers. Each input starts with two bytes, which choose the options and the
writer: see targets.c. Small public files join them if INTO_CORPUS names a folder of those.
"""

import datetime
import decimal
import itertools
import json
import os
import pickle
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

FLAT = (
    "a,f,d,s,ok,day,t,z\n"
    '1,1.5,99999999999999999.99,"é, ""x""",true,2024-02-29,2024-01-02 13:45:00.5,'
    "2024-01-02T13:45:00Z\n"
    "-70000,2e-9,0.01,plain,false,1969-12-31,1970-01-01 00:00:00,1999-12-31T23:00:00+05:30\n"
)
SPARSE = FLAT + ",,,,,,,\n" + "".join(f"{i * i},{i}.25,1,s{i % 2},true,,,\n" for i in range(12))
NESTED = (
    '{"a":4,"b":{"k":"2024-01-02T03:04:05"},"l":[[1],[],null],"m":[{"x":"\\u00e9\\n"}],"j":1}\n'
    '{"a":null,"b":null,"l":[[2.5,null]],"m":[],"j":["\\ud83d\\ude00",{}]}\n{}\n'
)
TYPED = "--type a=uint8 --type b=map<string,timestamp[ns]>"
UNTIDY = [
    (0, b'Report\r\n\r\n# note\r\na;b\r\n"1.234,5";31.12.2024\r\n"x\r\ny";NA\r\n'),
    (0, b'\xef\xbb\xbfsep=|\na|b|\n5" disk|$1,000.50|\n007|12%|\n'),
    (3, b'1,"a\\"b",PT90S,13:45:00\r2,c,P1D,01:02:03.5\r'),
    (4, "a\tb\n1\t東\n".encode("utf-16")),
    (5, b'a;b\n1,5;05/06/2022\n"x\\"y";1/2/2023 4:05 PM\n'),
    (6, b'a,b\n1,"[""2024-01-02""]"\n300,x\n1,2,3\n'),
    (7, b"t , n\nunit,x\n02/Jan/2024 03:04:05.678 +0100 , 1\n"),
]
EXPRESSIONS = r"""
    round(f * 2, 1) + i // 3 - abs(d) % 7 ** 2
    (i >> 2 & 0xFF | 1_000) if b and not isnull(f) else -2.5e6
    f'{i:05d}-{s}' + format(f, '.2f') + str(l) + s * 2
    s.strip().lower().replace('a', 'it''s').zfill(9)[1:3].center(7, '*')
    df['s'].str.extract(r'(\w+)', group=1) + replace(s, '(a)', '\1$1', regex=True)
    ';'.join(sorted([str(v * 2) for v in l if v > 0], reverse=True)) + s.split(',')[-1]
    sum(l) + mean(l) + median(l) + std(l) + nunique(w) + o.a + len(`s`)
    tz_convert(z, 'Europe/Paris').strftime('%a %d %B %Y %H:%M %z %j %U')
    add_time(floor(t, 'hour'), 3, 'months') - timedelta(days=1) - datetime(2024, 1, 2)
    tz_localize(t, 'America/New_York').year + day.weekday + to_timedelta(i, 'hours').days
    coalesce(nullif(i, 0), clip(int(f), 1, 9), astype(s, 'decimal(9,2)'), max(1, 2))
""".strip().split("\n")
CONDITIONS = [
    "0 < i <= 9 or s in ('x', '') and \"f\" <> 1e30 or d is not null",
    "t > '2024-01-02' and z < '2024-01-02T13:45:00+05:30' and contains(s, 'a.*')",
]
URIS = [
    "-",
    "csv://-",
    "a.tsv.gz",
    "jsonlines://a.json",
    "a.json::/x/0",
    "a.zip::b.csv",
    "logs/2024-*.csv",
    "dataset/",
    "a.h5::/group/table",
    "hdfstore://a.h5::/df",
    "a.xlsx::Sheet1",
    "a.html::#id",
    "a.db::*",
    "file:///a%20b.csv",
    "sqlite:////absolute.db::t",
    "postgresql+psycopg2://u:p%40@db.invalid:5432/d?sslmode=require::s.t",
    "mysql://u@[2001:db8::1]:3306/d::t",
    "mongodb://a.invalid,b.invalid/d?replicaSet=r::c",
    "s3://bucket/key.csv",
    "https://u:p@web.invalid/a.csv?x=1#y",
    "ssh://u@host.invalid:path/a.csv",
    "@shop::orders",
    "@lake/2024/../a.csv",
]
RULES = """
    FilterRule: {condition_expression: "i >= context.least"}
    AddNewColumnRule: {output_column: n, column_expression: "f * 2", column_type: string}
    SortRule: {sort_by: [s, l], ascending: [true, false], na_position: first}
    DedupeRule: {columns: [b], keep: last}
    AggregateRule: {group_by: [b], aggregations: {d: [sum, mean], s: max}}
    PivotRule: {index: i, columns: b, values: f, aggregation: sum, fill_value: 0}
    RulesBlock: {rules: [RenameRule: {mapper: {i: n}}, ProjectRule: {columns: [n]}, TailRule: {}]}
    ExplodeValuesRule: {input_column: l}
    ForwardFillRule: {columns: [f], sort_by: [i], group_by: [b]}
    FillRule: {columns: [f], method: mean}
    SampleRule: {n: 2, seed: 1, stratify: [b]}
    AddRowNumbersRule: {output_column: n, start: 5, step: -1}
    ReplaceRule: {input_column: s, values: ['a(.)'], new_values: [x], regex: true}
    StrPadRule: {input_column: s, width: 9, fill_character: '*', how: left}
    TypeConversionRule: {mapper: {t: datetime, s: int8}, strict: false}
    DescribeRule: {}
""".strip().split("\n")
CHECK = """ProjectRule: {columns: [i]}
- CheckRule: {schema: {fields: [{name: i, type: integer, constraints: {maximum: 9}}]}}"""
PIPELINE = """context: {least: 0, out: csv}
rules:
- ReadRule: {uri: "jsonl://-"}
- %s
- WriteRule: {uri: "{context.out}://-"}
"""
GRAPH = """rules:
- ReadRule: {uri: "jsonl://-", named_output: &name a}
- OuterJoinRule: {named_input_left: *name, named_input_right: a, key_columns_left: [i],
                  key_columns_right: [i], named_output: j}
- WriteRule: {named_input: j, uri: "csv://-"}
"""
OBJECTS = [
    [None, True, 2**70, -1.5, "é", (1, {"k": [2]}), {3}],
    [b"\xff", b""],
    [decimal.Decimal("1.25"), decimal.Decimal("-1E+3")],
    [datetime.datetime(2024, 1, 2, 3, 4, 5, 6, datetime.timezone(datetime.timedelta(hours=1)))],
    [datetime.date(2024, 2, 29), datetime.time(1, 2, 3), datetime.timedelta(1, 2, 3)],
]
PUBLIC = {"parquet": "*.parquet", "arrow": "*.arrow*", "npy": "*.npy", "xlsx": "*.xlsx"}


def object_array(values, protocol):
    """What numpy.save() makes of Python objects."""
    header = b"{'descr':'|O','fortran_order':False,'shape':(%d,)}\n" % len(values)
    start = b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header
    array = b"cnumpy.core.multiarray\n_reconstruct\n)R(K\1K%c\x85" % len(values)
    dtype = b"cnumpy\ndtype\nVO8\n\x89\x88\x87R(K\3V|\nNNNK\0K\0K?tb\x89"
    return start + array + dtype + pickle.dumps(values, protocol)[:-1] + b"tb."


def copy_inputs():
    """A column of each wire_kind, in their order, alone and in arrays of one and two dimensions."""
    numeric = struct.pack(">6h", 2, 0, 0x4000, 2, 12, 5000)
    values = [b"other", b"\1", *(bytes(size) for size in (2, 4, 8, 4, 8)), numeric]
    values += [bytes(size) for size in (4, 8, 8, 8, 16)]
    values += ["é".encode(), b"\xff", bytes(range(16)), b'{"a": [1, "\\n"]}', b"\1[1.5, null]"]

    def sized(value):
        return struct.pack(">i", len(value)) + value

    for kind, value in enumerate(values):
        items = sized(value) + b"\xff" * 4
        flat = struct.pack(">5i", 1, 1, 0, 2, 1) + items
        square = struct.pack(">7i", 2, 1, 0, 2, 1, 2, 1) + items * 2
        rows = [b"\0\3" + sized(value) + sized(flat) + sized(square), b"\0\3" + b"\xff" * 12]
        kinds = bytes([3, kind, kind + len(values), kind + 2 * len(values)])
        yield kinds + b"".join(struct.pack(">H", len(row)) + row for row in rows)


class Writer:
    def __init__(self, into, scratch):
        self.into, self.scratch, self.count = into, Path(scratch), itertools.count()

    def path(self, text, ending, options=""):
        target = self.scratch / f"{next(self.count)}.{ending}"
        source = "jsonl://-" if text.startswith("{") else "csv://-"
        command = [self.into, source, target, "--quiet", *options.split()]
        subprocess.run(command, input=text.encode(), check=True)
        return target

    def __call__(self, *what):
        return self.path(*what).read_bytes()

    def bcolz(self, text, options=""):
        top = self.path(text, "bcolz", options)
        within = ["meta/sizes", "meta/storage", "data/__0.blp"]
        names = ["__rootdirs__", *(f"{column}/{name}" for column in "ab" for name in within)]
        return b"\n--part--\n".join((top / name).read_bytes() for name in names)


def inputs(write):
    """For each target, pairs of the options' number and the input."""
    tables = [(SPARSE, ""), (NESTED, ""), (NESTED, TYPED)]
    packings = ["none", "none --no-dictionary", "none --int96 --row-group-size 5", "snappy", "lz4"]
    plain = "--compression none"
    yield "csv", [(0, SPARSE.encode()), (1, write(SPARSE, "tsv")), (2, FLAT.encode()), *UNTIDY]
    yield (
        "json",
        [(0, write(NESTED, "json")), (0, write(FLAT, "json"))]
        + [(number, NESTED.encode()) for number in (1, 2, 3)],
    )
    yield (
        "parquet",
        [(0, write(text, "parquet", f"{plain} {more}")) for text, more in tables]
        + [
            (number, write(SPARSE, "parquet", f"--compression {how} --select a,s,t"))
            for number, how in enumerate(packings)
        ],
    )
    yield (
        "arrow",
        [(1, write(text, "arrows", more)) for text, more in tables]
        + [(0, write(FLAT, "arrow", f"--compression {how}")) for how in ("none", "lz4", "zstd")],
    )
    yield (
        "pickle",
        [(0, object_array(values, protocol)) for values in OBJECTS for protocol in (0, 2, 5)],
    )
    yield (
        "npy",
        [
            (0, write(FLAT, "npy")),
            (0, write("a,b\n1,2\n3,4\n", "npy", "--plain")),
            (0, write('{"a":{"b":1.5,"c":"x"}}', "npy")),
        ],
    )
    yield (
        "bcolz",
        [
            (0, write.bcolz("a,b\n1,é\n2,xyz\n", plain)),
            (0, write.bcolz("a,b\n" + "1.5,2024-01-02\n" * 40)),
        ],
    )
    yield "copy", [(0, each) for each in copy_inputs()]
    yield "uri", [(0, uri.encode()) for uri in URIS]
    yield (
        "expression",
        [
            *((0, f"n={each.strip()}".encode()) for each in EXPRESSIONS),
            *((1, each.encode()) for each in CONDITIONS),
            (2, b"o=struct<a:decimal(9,2)>"),
        ],
    )
    as_json = {"rules": [{"ReadRule": {"uri": "jsonl://-"}}, {"WriteRule": {"uri": "csv://-"}}]}
    plans = [*(PIPELINE % rule.strip() for rule in [*RULES, CHECK]), GRAPH, json.dumps(as_json)]
    yield "plan", [(0, plan.encode()) for plan in plans]
    yield "xlsx", [(0, write(FLAT, "xlsx", "--select a,f,s,ok,day,t"))]
    rows = [
        "<td>1<td>a b",
        "<td class='x'>2</td><td>&amp;&#233;</td></tr>\n",
        "<th><br>é<td><b>3</b>",
    ]
    yield "html", [(0, f"<tr>{row}".encode() * 3) for row in rows]
    yield "zip", [(0, write(SPARSE, "csv.zip")), (1, write(SPARSE, "csv.gz"))]
    yield "fixed", [(0, write(SPARSE, "fwf")), (1, b"one\r\ntwo\rthree\n")]
    yield "bson", [(number, write(text, "bson")) for number in (0, 1) for text in (FLAT, NESTED)]
    layouts = {"<i3sf?": (1, b"abc", 1.5, True), "@bq5pe2H": (1, 2, b"x", 0.5, 3, 4)}
    yield (
        "records",
        [
            (0, f"{layout}\n".encode() + struct.pack(layout, *row) * 2)
            for layout, row in layouts.items()
        ],
    )


def public_inputs(target):
    if target not in PUBLIC or "INTO_CORPUS" not in os.environ:
        return []
    found = sorted(Path(os.environ["INTO_CORPUS"]).rglob(PUBLIC[target]))
    return [(0, path.read_bytes()) for path in found if path.stat().st_size < 8000]


def make(into, top, with_public=False):
    with tempfile.TemporaryDirectory() as scratch:
        for target, found in inputs(Writer(into, scratch)):
            (top / target).mkdir(parents=True, exist_ok=True)
            found += public_inputs(target) if with_public else []
            for number, (options, data) in enumerate(found):
                (top / target / f"seed-{number}").write_bytes(bytes([options, number % 4]) + data)


if __name__ == "__main__":
    make(sys.argv[1], Path(sys.argv[2]), with_public=True)
