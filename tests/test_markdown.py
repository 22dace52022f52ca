"""Markdown tables, against a renderer of GitHub's tables."""

import json

from harness import need

markdown_it = need("markdown_it")
lxml_html = need("lxml.html")


def rendered(text):
    page = markdown_it.MarkdownIt().enable(["table", "strikethrough"]).render(text)
    rows = lxml_html.fromstring(page.replace("<br>", "\n")).iter("tr")
    return [[(cell.text or "") if not len(cell) else "markup" for cell in row] for row in rows]


def test_the_form(folder):
    folder.write("a.csv", "unit_id,name,at\n1,Ann,2024-01-02T03:04:05\n,Bo,\n")
    folder.into("a.csv", "a.md")
    assert folder.text("a.md") == (
        "| unit_id | name | at |\n| ---: | --- | --- |\n"
        "| 1 | Ann | 2024-01-02 03:04:05 |\n|  | Bo |  |\n"
    )
    folder.into("a.csv", "b.md", "--exclude-edge", "markdown.transcribe")
    assert folder.text("b.md") == folder.text("a.md")
    assert "markdown" in folder.call("a.md", "b.csv").stderr


def test_text_stays_text(folder):
    values = [
        "a|b",
        "\\|",
        "*a* _b_ a_b_c ~~c~~",
        "`x`",
        "[a](b) ![c](d)",
        "<b>&amp;",
        " a ",
        " ",
        "a\nb\t",
        "\\",
    ]
    folder.into(folder.write("a.json", json.dumps([{"|*n*": value} for value in values])), "a.md")
    assert rendered(folder.text("a.md")) == [[value] for value in ["|*n*", *values]]
    folder.refuses(
        r"row 1, column 's'.*U\+0000", folder.write("b.json", '[{"s":"\\u0000"}]'), "b.md"
    )


def test_appending_goes_into_the_last_table(folder):
    folder.write("a.csv", "b|c,a\nx,2\n")
    for ending in ("", "\n\nThe end.\n"):
        folder.write("t.md", "# T\n\n| a | b\\|c | d |\n|--|:-:|--|\n| 1 | y | z |" + ending)
        folder.into("a.csv", "t.md", "--append", "--from-delimiter", ",")
        assert rendered(folder.text("t.md"))[1:] == [["1", "y", "z"], ["2", "x", ""]]
        assert folder.text("t.md").endswith(ending)
    folder.refuses("no column 'e'", folder.write("e.csv", "e\n1\n"), "t.md", "--append")
    folder.refuses("no table", "e.csv", folder.write("t.md", "prose\n"), "--append")
