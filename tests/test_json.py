"""JSON arrays and JSON Lines, against Python's json module and against bad input."""

import json
import random
from decimal import Decimal

import pytest
from harness import corpus

MANY = 50_000
TWO = [{"a": 1, "b": "x"}, {"a": 2, "b": None}]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "text",
    [
        '[{"a":1,"b":"x"},{"a":2}]',
        '\ufeff \n[\n  {\n    "a" : 1,\n    "b" : "x"\n  } ,\n  {"b":null, "\\u0061":2}\n]\n',
        '{"a":1,"b":"x"}\n{"a":2}',
        '{"a": 1, "b": "x"}\r\n\r\n{"a": 2}\r\n',
        '{\n "a": 1,\n "b": "x"\n}\n{\n "a": 2\n}\n',
        '{"a":1,"b":"x"}{"a":2}',
    ],
)
def test_the_layout_is_found(folder, name, text):
    assert folder.rows(folder.write(name, text)) == TWO


def test_records_under_a_key(folder):
    folder.write("one.json", json.dumps({"meta": {"n": [2]}, "data": {"a/b": TWO}, "next": "]"}))
    assert "under /data/a~1b" in folder.into("one.json", "out.csv").stderr
    assert folder.rows("one.json") == folder.rows("one.json::/data/a~1b") == TWO
    assert folder.rows("one.json::meta") == [{"n": [2]}]
    assert list(folder.rows("one.json::/")[0]) == ["meta", "data", "next"]
    folder.write("two.json", json.dumps({"customers": TWO, "orders": [{"n": 1}] * MANY}))
    folder.refuses("2 arrays of records.*/customers, /orders", "two.json", "x.csv")
    folder.refuses("no array or object.*/customers, /orders", "two.json::/items", "x.csv")
    assert folder.rows("two.json::/customers") == TWO
    assert folder.rows("two.json::/orders") == [{"n": 1}] * MANY
    # One line of JSON Lines is one record, whatever it holds.
    assert folder.rows(folder.write("a.jsonl", json.dumps({"id": 1, "items": TWO}))) == [
        {"id": 1, "items": TWO}
    ]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ('"7" "2024-01-02" "" "NA"', "string"),
        ("1 2.5 1E5", "float64"),
        ("18446744073709551617 1", "decimal(38,0)"),
        ("1e400 1", "json"),
        ('8 "eight" {"a":[1.10]} null true', "json"),
        ("[] [null] null [[1]]", "list<list<int64>>"),
        ('[1,"a"]', "list<json>"),
        ("{} {}", "json"),
        ('{"a":1,"a":2}', "json"),
        ('{"\\u0000":1}', "json"),
        ('{"":{"b c":null}} null', 'struct<"":struct<"b c":string>>'),
        ('"\\ud83d\\ude00\\u0000\\"\\\\\\/\\b\\f\\n\\r\\t"', "string"),
    ],
)
def test_values_keep_their_kinds(folder, values, kind):
    texts = values.replace("b c", "b\\u0020c").split()
    folder.write("a.jsonl", "".join(f'{{"v":{text}}}\n' for text in texts))
    assert folder.types("a.jsonl") == {"v": kind}
    assert folder.rows("a.jsonl") == [
        {"v": json.loads(text, parse_float=Decimal)} for text in texts
    ]


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        ("a.json", "[]", []),
        ("a.jsonl", "", []),
        ("a.json", "[1,2]", [{"value": 1}, {"value": 2}]),
        ("a.jsonl", "[1,2]\n[3]\n", [{"value": [1, 2]}, {"value": [3]}]),
        ("a.json", '[{"a":1},5]', [{"value": {"a": 1}}, {"value": 5}]),
        ("a.json", '[null,{"a":1},{}]', [{"a": None}, {"a": 1}, {"a": None}]),
        ("a.json", "[{},{}]", [{}, {}]),
    ],
)
def test_records_that_are_no_objects(folder, name, text, rows):
    assert folder.rows(folder.write(name, text)) == rows


@pytest.mark.parametrize(
    ("late", "first"),
    [
        ('{"p":{"w":1,"h":2},"tag":"z"}', {"p": {"w": 1, "h": None}, "tag": None}),
        ('{"p":{"w":"one"}}', {"p": {"w": 1}}),
        ('{"p":[1]}', {"p": {"w": 1}}),
        ("7", {"value": {"p": {"w": 1}}}),
    ],
)
def test_what_turns_up_late_counts(folder, late, first):
    report = folder.report(folder.write("a.jsonl", '{"p":{"w":1}}\n' * MANY + late), "out.json")
    rows = json.loads(folder.text("out.json"))
    assert (report["passes"], len(rows), rows[0]) == (2, MANY + 1, first)
    assert rows[-1] in (json.loads(late), {"value": 7})


def test_objects_keyed_by_data_stay_json(folder):
    rows = [{"by_id": {f"k{i}": i}} for i in range(MANY)]
    folder.write("a.jsonl", "\n".join(map(json.dumps, rows)))
    assert folder.types("a.jsonl") == {"by_id": "json"}
    assert folder.rows("a.jsonl") == rows


def test_sparse_records_stay_within_the_memory(folder):
    folder.write("a.jsonl", "".join(f'{{"key{i % 3000}":{i}}}\n' for i in range(12_000)))
    assert folder.peak_mib("a.jsonl", "out.csv") <= 128
    assert folder.text("out.csv").split("\n")[-2] == "," * 2999 + "11999"


def test_nested_values_in_a_flat_target(folder):
    folder.write(
        "a.jsonl", '{"u":{"id":1,"geo":{"x":1.50}},"t":["a,b"],"v":"s"}\n{"u":null,"t":[],"v":2}\n'
    )
    assert (
        folder.into("a.jsonl", "-", "--to", "csv").stdout
        == b'u,t,v\n"{""id"":1,""geo"":{""x"":1.50}}","[""a,b""]",s\n,[],2\n'
    )
    assert (
        folder.into("a.jsonl", "-", "--to", "csv", "--flatten").stdout
        == b'u.id,u.geo.x,t,v\n1,1.50,"[""a,b""]",s\n,,[],2\n'
    )
    folder.write("b.jsonl", '{"a.b":1,"a":{"b":2}}\n')
    assert folder.rows("b.jsonl", "--flatten") == [{"a.b": 1, "a.b_2": 2}]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ('{"n":', "cut short"),
        ('{"n":1,"s":"x', "not closed"),
        ('{"n":01}', "leading zero"),
        ('{"n":1.}', "not complete"),
        ('{"n":+1}', "a value should come"),
        ("// a remark", "no comments"),
        ('{"n":[1,]}', "comma may not end"),
        ('{"n":1,}', "a key in double quotes"),
        ("{'n':1}", "a key in double quotes"),
        ('{"n" 1}', "colon"),
        ('{"n":1,"b":True}', "a value should come"),
        ('{"n":1},', "not in \\[ \\]"),
        ('{"n":1,"n":2}', "comes twice"),
        ('{"s":"\\x"}', "no escape"),
        ('{"s":"\\ud83d"}', "surrogate"),
        ('{"s":"\t"}', "control character"),
        ('{"s":"caf\udce9"}', "0xE9 is not UTF-8"),
        ('{"n":' + "[" * 5000, "nest more than"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_bad_input_names_its_line(folder, line, says):
    good = '{"n":1,"s":"x","b":true}\n'
    for before in (1, MANY):
        folder.write(
            "a.jsonl", (good * before + line + "\n" + good).encode(errors="surrogateescape")
        )
        folder.refuses(f"a.jsonl, line {before + 1}: .*{says}", "a.jsonl", "out.csv")


@pytest.mark.parametrize(
    "text", ['[{"a":[1,2.5e3],"s":"é\\n"},\n{"a":null}]', '{"rows":[{"a":true},{"a":false}],"n":2}']
)
def test_a_document_cut_anywhere_is_an_error(folder, text):
    data = text.encode()
    for size in range(1, len(data)):
        folder.refuses(r"a.json, line \d", folder.write("a.json", data[:size]), "out.csv")


def test_damaged_records_are_taken_only_where_python_takes_them(folder):
    rng = random.Random(1)
    good = '{"n":-1.5e3,"s":"a\\u00e9","b":false,"l":[1,{"k":null}],"o":{"i":10}}'
    for _ in range(250):
        at = rng.randrange(1, len(good))
        line = (
            good[:at]
            + rng.choice(['"', "\\", ",", ":", "}", "]", "[", " ", "0", "e", ".", "-", "n", ""])
            + good[at + rng.randrange(2) :]
        )
        # The damage comes after the first piece, so the fast parser is the one to meet it.
        done = folder.call(
            folder.write("a.jsonl", f"{good}\n" * 2500 + line), "out.jsonl", "--replace"
        )
        try:
            wanted = json.loads(line, parse_float=Decimal)
        except ValueError:
            assert done.returncode == 1 and "line 2501" in done.stderr, line
            continue
        assert done.returncode == 0, line
        found = json.loads(folder.text("out.jsonl").rsplit("\n", 2)[1], parse_float=Decimal)
        assert without_nulls(found) == without_nulls(wanted), line


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize("path", corpus("json/jsontestsuite/y_*.json"))
def test_valid_documents_of_the_public_suite_are_read(folder, path):
    wanted = json.loads(path.read_bytes(), parse_float=Decimal)
    folder.write("a.jsonl", b'{"v":\n' + path.read_bytes() + b"}")
    assert without_nulls(folder.rows("a.jsonl")) == without_nulls([{"v": wanted}])


def test_objects_that_are_empty_at_first_become_a_struct(folder):
    folder.write("a.jsonl", '{"a": {}}\n' * 30000 + '{"a": {"x": 1}}\n')
    assert folder.types("a.jsonl") == {"a": "struct<x:int64>"}
    folder.write("in/1.jsonl", '{"a": {}}\n')
    folder.write("in/2.jsonl", '{"a": {"x": 1}, "b": 1}\n')
    folder.write("in/3.jsonl", '{"a": {"y": 2}}\n')
    assert folder.rows("in/")[2] == {"a": {"x": None, "y": 2}, "b": None}
