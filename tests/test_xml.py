"""XML, against lxml and pandas."""

import json
import random
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from harness import corpus, need

etree = need("lxml.etree")
pd = need("pandas")


def read(folder, text, item="", *words):
    return folder.rows(folder.write("a.xml", text) + item, *words)


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


SHAPES = {
    "attributes and repeats": (
        '<t><r id="5"><c>1</c><c>2</c></r><r id="6"><c>3</c></r><r id="7"/></t>',
        [{"id": 5, "c": [1, 2]}, {"id": 6, "c": [3]}, {"id": 7, "c": None}],
    ),
    "repeats apart": ("<t><r><c>1</c><d>x</d><c>2</c></r></t>", [{"c": [1, 2], "d": "x"}]),
    "nesting": (
        "<t><r><a><b>1</b></a></r><r><a>\n</a></r><r><a><c>x</c></a></r></t>",
        [{"a": {"b": 1, "c": None}}, {"a": None}, {"a": {"b": None, "c": "x"}}],
    ),
    "text beside attributes": (
        '<t><r><p>4</p></r><r><p unit="kg">5</p></r></t>',
        [{"p": {"unit": None, "value": 4}}, {"p": {"unit": "kg", "value": 5}}],
    ),
    "a member named value": (
        '<t><r><p value="a">b</p></r></t>',
        [{"p": {"value": "a", "value_2": "b"}}],
    ),
    "text of the record": (
        '<t><city code="01">Oslo</city><city code="02"/></t>',
        [{"code": "01", "city": "Oslo"}, {"code": "02", "city": None}],
    ),
    "plain repeats": ("<t><n>1</n><n>2</n></t>", [{"n": 1}, {"n": 2}]),
    "one record": ("<note><to>A</to><n>1</n></note>", [{"to": "A", "n": 1}]),
    "no record": ("<data>\n</data>", []),
    "null and empty": (
        '<t xmlns:s="http://www.w3.org/2001/XMLSchema-instance"><r a=""><b/><c s:nil="true"/>'
        '<d xml:space="preserve"/></r></t>',
        [{"a": "", "b": None, "c": None, "d": ""}],
    ),
    "white space": (
        "<t><r><a> x </a><b>\n  7\n  </b><c>\n <![CDATA[ <y>\r\nz ]]>\n</c><d>e\n</d></r></t>",
        [{"a": " x ", "b": 7, "c": " <y>\nz ", "d": "e\n"}],
    ),
    "entities": (
        '<!DOCTYPE t [<!ENTITY co "A &#38;amp; B">]><t><r a="&co;&amp;&#10;"><b>&co;<!-- c -->'
        "&#233;</b></r><r><b>&co;</b></r></t>",
        [{"a": "A & B&\n", "b": "A & Bé"}, {"a": None, "b": "A & B"}],
    ),
    "namespaces": (
        '<d:t xmlns:d="urn:d" xmlns="urn:e"><d:r d:k="1"><v>2</v></d:r></d:t>',
        [{"k": 1, "v": 2}],
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes(folder, name):
    text, rows = SHAPES[name]
    assert read(folder, text) == rows
    folder.into("a.xml", "b.xml")
    assert folder.rows("b.xml") == rows


def test_records_are_found_or_named(folder):
    feed = (
        "<rss><channel><title>T</title><item><n>1</n></item><item><n>2</n></item></channel></rss>"
    )
    notes = folder.into(folder.write("a.xml", feed), "a.csv").stderr
    assert "/rss/channel/item" in notes and "outside the records, in /rss/channel/title" in notes
    for item in ("", "::item", "::channel/item", "::/rss/*/item", "::.//item"):
        assert folder.rows("a.xml" + item) == [{"n": 1}, {"n": 2}]
    assert folder.rows("a.xml::channel") == [{"title": "T", "item": [{"n": 1}, {"n": 2}]}]
    folder.refuses("no element '/item'.*/rss/channel/item", "a.xml::/item", "b.csv")


@pytest.mark.parametrize("count", [2, 40_000])
def test_records_of_two_kinds_are_not_guessed_at(folder, count):
    folder.write("a.xml", "<db>" + '<a k="1"/>' * count + '<b k="2"/><b k="3"/></db>')
    folder.refuses("/db/a, /db/b.*FILE::a", "a.xml", "a.csv", status=2)
    assert folder.rows("a.xml::b") == [{"k": 2}, {"k": 3}]
    folder.write("a.xml", "<db><g>" + '<a k="1"/>' * count + "</g><g/></db>")
    done = folder.call("a.xml", "-", "--to", "jsonl")
    assert done.stdout.count(b"\n") == 2 if count == 2 else "could be /db/g/a" in done.stderr


def test_changes_are_told(folder):
    folder.write(
        "a.xml",
        '<t xmlns:m="urn:m"><r><s>a</s><m:s>b</m:s><p>x <b>1</b>y</p><q><n>NA</n><n>1</n></q></r>'
        "<r/></t>",
    )
    notes = folder.into("a.xml", "a.jsonl").stderr
    assert all(part in notes for part in ("--namespaces prefix", "is joined", "'q.n'"))
    assert folder.rows("a.xml", "--namespaces", "prefix")[0] == {
        "s": "a",
        "m:s": "b",
        "p": {"b": 1, "value": "x y"},
        "q": {"n": [None, 1]},
    }


def test_long_values_cross_the_parsers_steps(folder):
    value = "".join(random.Random(3).choices(["é", "😀", "\n", "]", "x", " "], k=60_000))
    spelt = "x" + value.replace("\n", "\r\n")
    text = f'<t><r a="{spelt}"><b>{spelt}</b><c><![CDATA[{spelt}]]></c></r></t>'
    record = etree.fromstring(text)[0]
    assert read(folder, text) == [{"a": record.get("a"), "b": "x" + value, "c": "x" + value}]


def test_what_turns_up_late_takes_one_more_pass(folder):
    late = '<r><a>x</a><b>1</b><b>2.5</b><c u="m">3</c><d><e>1</e></d></r>'
    rows = read(folder, "<t>" + "<r><a>1.50</a><b>1</b><c>2</c></r>" * 30_000 + late + "</t>")
    assert len(rows) == 30_001
    assert rows[0] == {"a": "1.50", "b": [1], "c": {"u": None, "value": 2}, "d": None}
    assert rows[-1] == {"a": "x", "b": [1, 2.5], "c": {"u": "m", "value": 3}, "d": {"e": 1}}


def test_types_can_be_named_and_bad_rows_set_aside(folder):
    text = "<t><r><a>01</a><b>1</b><b>2</b><s><k>3</k></s></r><r><a>2</a><b>x</b></r></t>"
    pins = ["--type=a=list<int8>", "--type=b=list<int8>", "--type=s.k=string"]
    rows = read(folder, text, "", *pins, "--rejects", "bad.jsonl")
    assert rows == [{"a": [1], "b": [1, 2], "s": {"k": "3"}}]
    assert json.loads(folder.text("bad.jsonl"))["row"] == 2
    folder.refuses("row 2, column 'b'", "a.xml", "a.csv", *pins)


def test_many_files_make_one_table(folder):
    folder.write("1.xml", "<t><r><a>1</a></r></t>")
    folder.write("2.xml", "<t><r><a>x</a><b>2</b></r></t>")
    assert folder.rows("*.xml") == [{"a": "1", "b": None}, {"a": "x", "b": 2}]


@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1", "windows-1252"])
def test_encodings(folder, encoding):
    body = "<t>" + "<r><a>é</a></r>" * 20_000 + "</t>"
    rows = [{"a": "é"}] * 20_000
    assert (
        read(folder, f'<?xml version="1.0" encoding="{encoding}"?>{body}'.encode(encoding)) == rows
    )
    wrong = f'<?xml version="1.0" encoding="utf-8"?>{body}'.encode(encoding)
    assert read(folder, wrong, "", "--from-encoding", encoding) == rows
    folder.write("a.csv", "a\né\n")
    folder.into("a.csv", "b.xml", "--to-encoding", encoding)
    folder.refuses("--to-encoding", "a.csv", "b.xml", "--append")
    folder.into("a.csv", "b.xml", "--to-encoding", encoding, "--append")
    assert etree.parse(folder / "b.xml").xpath("//a/text()") == ["é", "é"]


LAUGHS = "".join(f'<!ENTITY e{i} "{f"&e{i - 1};" * 10}">' for i in range(1, 12))
REFUSED = {
    "external entity": '<!DOCTYPE t [<!ENTITY x SYSTEM "other.txt">]><t><r><a>&x;</a></r></t>',
    "&y; is not declared": '<!DOCTYPE t SYSTEM "other.dtd"><t><r a="&y;"/></t>',
    "&y; is not": '<!DOCTYPE t [<!ENTITY % p SYSTEM "other.dtd"> %p;]><t><r>&y;</r></t>',
    "entit": f'<!DOCTYPE t [<!ENTITY e0 "ha">{LAUGHS}]><t><r><a>&e11;</a></r></t>',
    "times larger": f'<!DOCTYPE t [<!ENTITY e "{"x" * 50_000}">]><t>{"<r>&e;</r>" * 5000}</t>',
    "line 3.*mismatch": "<t>\n<r><a>1</a></r>\n<r><a>1</r></t>",
    "ends before": "<t><r><a>1</a></r>",
    "no element": "",
    "Extra content": "<t><r a='1'/></t><t/>",
    "--from-encoding": b"<t><r><a>\xe9t\xe9 chaud</a></r></t>",
    "deeper than 100": "<a>" * 5000,
    "nests deeper": "<t>" + "<a>" * 60 + "</a>" * 60 + "</t>",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(folder, cause):
    folder.write("other.txt", "other")
    folder.write("other.dtd", '<!ENTITY y "other">')
    done = folder.refuses(cause, folder.write("a.xml", REFUSED[cause]), "a.csv")
    assert done.stderr.startswith("into: a.xml")


def test_a_document_cut_anywhere_is_refused(folder):
    text = '<t><r a="1"><b><![CDATA[x]]></b></r><r/></t>'
    for size in range(1, len(text)):
        folder.refuses("not well-formed", folder.write("a.xml", text[:size]), "a.csv")


def test_memory_stays_bounded(folder):
    folder.write("a.xml", "<t>" + f"<r><a>{'x' * 500}</a></r>" * 80_000 + "</t>")
    assert folder.peak_mib("a.xml", "b.xml") < 30
    folder.refuses("record takes more.*FILE::ELEMENT", "a.xml::/t", "a.csv")


def test_any_name_comes_back(folder):
    rng = random.Random(1)
    parts = ["_x", "0041", "_", " ", ":", "1", "é", "😀", "<", "xml", "ns", ".", "\x01", "a"]
    names = {"".join(rng.choices(parts, k=rng.randrange(5))) for _ in range(600)} | {"_x_", "xmlns"}
    rows = [dict.fromkeys(sorted(names), 1)]
    folder.write("a.jsonl", as_lines(rows))
    for words in ([], [f"--attribute={name}" for name in names]):
        folder.into("a.jsonl", "a.xml", "--replace", *words)
        ElementTree.parse(folder / "a.xml")
        assert folder.rows("a.xml") == rows


def test_lists_that_repeats_cannot_show(folder):
    values = [None, [], [None], [[]], [[1]], [[1, None], None, []]]
    for rows in ([{"a": each, "s": [{"k": "x"}, {"k": ""}]} for each in values], [{"a": [[1]]}]):
        folder.into(folder.write("a.jsonl", as_lines(rows)), "a.xml", "--replace")
        assert folder.rows("a.xml") == rows


def test_pandas_both_ways(folder):
    frame = pd.DataFrame({"n": [1, 2], "x": [0.5, None], "s": ["<b>&]]>", 'q"\nü']})
    rows = [{"n": 1, "x": Decimal("0.5"), "s": "<b>&]]>"}, {"n": 2, "x": None, "s": 'q"\nü'}]
    for options in (
        {},
        {"attr_cols": ["n", "x", "s"]},
        {"namespaces": {"d": "urn:d"}, "prefix": "d"},
    ):
        frame.to_xml(folder / "a.xml", index=False, **options)
        assert folder.rows("a.xml") == rows
    for words in ([], ["--attribute", "n", "--attribute", "s", "--root-element", "shop"]):
        folder.into("a.xml", "b.xml::sale", "--replace", *words)
        pd.testing.assert_frame_equal(pd.read_xml(folder / "b.xml")[list(frame)], frame)
    assert etree.parse(folder / "b.xml").xpath("/shop/sale/@n") == ["1", "2"]
    folder.refuses("no column", "a.xml", "c.xml", "--attribute", "absent", status=2)
    folder.refuses("cannot be the name", "a.xml", "c.xml::a b", status=2)


@pytest.mark.parametrize("character", ["\0", "\x1b", "\uffff"])
def test_characters_that_xml_lacks(folder, character):
    folder.write("a.jsonl", as_lines([{"s": "ok"}, {"s": "a" + character}]))
    folder.refuses(rf"row 2, column 's'.*U\+{ord(character):04X}", "a.jsonl", "a.xml")
    folder.into("a.jsonl", "a.xml", "--rejects", "bad.jsonl")
    assert folder.rows("a.xml") == [{"s": "ok"}]


def test_appending_follows_the_document(folder):
    folder.write("a.csv", "k\n2\n")
    old = '<p:t xmlns:p="urn:p"><p:sale><p:k>1</p:k></p:sale></p:t>\n<!-- </end> -->'
    folder.into("a.csv", folder.write("t.xml", old), "--append")
    assert [each.text for each in etree.parse(folder / "t.xml").iter("{urn:p}k")] == ["1", "2"]
    assert folder.text("t.xml").endswith("<!-- </end> -->")
    folder.into("a.csv", folder.write("t.xml", "\ufeff<t />"), "--append")
    assert folder.rows("t.xml") == [{"k": 2}]
    folder.write("t.xml", "<t><u><r k='1'/><r k='1'/></u></t>")
    folder.refuses("not the children of its root", "a.csv", "t.xml", "--append")


def texts_of(value, name):
    if isinstance(value, dict):
        return [
            text
            for key, each in value.items()
            for text in texts_of(each, name if key == "value" else key)
        ]
    if isinstance(value, list):
        return [text for each in value for text in texts_of(each, name)]
    return [] if value is None else [(name, comparable(str(value)))]


def comparable(text):
    try:
        return str(Decimal(text).normalize())
    except ArithmeticError:
        return " ".join(text.split())


@pytest.mark.parametrize("path", corpus("xml/*/*.xml"))
def test_public_files_have_the_values_that_lxml_finds(folder, path):
    tree = etree.parse(path)
    steps = folder.report("discover", path)["dialect"]["path"].split("/")[1:]
    records = tree.xpath("".join(f"/*[local-name()='{step}']" for step in steps))
    rows = folder.rows(path)
    assert len(rows) == len(records) > 0
    for row, record in zip(rows, records, strict=True):
        wanted = []
        for each in record.iter(etree.Element):
            own = "".join(text for text in each.xpath("text()") if text.strip())
            wanted += [(each.tag, own)] * bool(own)
            wanted += [pair for pair in each.items() if "XMLSchema-instance" not in pair[0]]
        wanted = [(etree.QName(name).localname, comparable(text)) for name, text in wanted]
        assert sorted(texts_of(row, None)) == sorted(wanted)
