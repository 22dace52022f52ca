"""Columns of fixed width."""

import pytest
from harness import need

TABLE = """\
id  full name    born        score
 1  Zoë Adams    1990-01-02   2.5
22  Bo           2001-11-12
 3  東京 Lee       1985-07-30  10
"""
ROWS = [
    {"id": 1, "full name": "Zoë Adams", "born": "1990-01-02", "score": 2.5},
    {"id": 22, "full name": "Bo", "born": "2001-11-12", "score": None},
    {"id": 3, "full name": "東京 Lee", "born": "1985-07-30", "score": 10},
]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n") + "\x1a",
        TABLE.replace("\n", "  \n\n"),
        "People of the club, by number\n" + TABLE,
        "People\nas of today\n\n" + TABLE,
        TABLE.replace("score\n", "score\n--  -----------  ----------  -----\n"),
        TABLE.replace("score\n", "score\n" + "=" * 34 + "\n"),
    ],
)
@pytest.mark.parametrize("words", [[], ["--widths=4,13,12,*"]])
def test_a_table_as_people_lay_it_out(folder, text, words):
    assert folder.rows(folder.write("a.fwf", text), *words) == ROWS


def test_every_line_decides_the_widths(folder):
    folder.write("a.fwf", "a          b\n" + "x          1\n" * 50_000 + "a longer 100\n")
    assert folder.report("discover", "a.fwf")["dialect"]["widths"] == "9,*"
    assert folder.rows("a.fwf")[-1] == {"a": "a longer", "b": 100}
    folder.refuses(
        "text in the gap.*--widths",
        folder.write("b.fwf", TABLE + "this footer runs across the gaps\n"),
        "t.csv",
    )
    folder.refuses("line 2.*tab.*tsv", folder.write("c.fwf", "a b\n1\t2\n"), "t.csv")


def test_named_widths(folder):
    folder.write("a.dat", "007éx  12\n010ab-345\n011cd   6!\n")
    words = ["--from=fixed", "--widths=code:3,name:2,-1,n:3"]
    folder.refuses("line 3.*after the 9 characters", "a.dat", "t.csv", *words)
    rows = folder.rows("a.dat", *words, "--rejects=r.jsonl")
    assert rows == [{"code": "007", "name": "éx", "n": 12}, {"code": "010", "name": "ab", "n": 345}]
    folder.into(
        "a.dat",
        "t.fwf",
        "--from=fixed",
        "--from-widths=code:3,name:2,-1,n:3",
        "--rejects=r2.jsonl",
        "--to-widths=n:4,-1,code:3,more:1,name:3",
    )
    assert folder.text("t.fwf") == "  12 007 éx \n 345 010 ab \n"
    for widths in ("", "0", "3,x", "*,3", "a:1,2", "a:1,a:2", "-2", "99999999999"):
        folder.refuses("widths", "fixed://a.dat", "t.csv", f"--widths={widths}", status=2)


def test_pandas_reads_ours_and_we_read_its(folder):
    pandas = need("pandas")
    frame = pandas.DataFrame({"n": [1, -300], "unit price": [0.5, 12.25], "word": ["a", "longer"]})
    folder.into(folder.write("a.csv", frame.to_csv(index=False)), "t.fwf")
    assert (
        folder.text("t.fwf")
        == "   n  unit price  word  \n   1         0.5  a     \n-300       12.25  longer\n"
    )
    assert pandas.read_fwf(folder / "t.fwf", widths=[6, 12, 6]).equals(frame)
    assert folder.rows(folder.write("b.fwf", frame.to_string(index=False))) == frame.to_dict(
        "records"
    )


def test_writing_cuts_and_drops_nothing(folder):
    folder.write("a.csv", "a,b\nx,1\n,\nlonger,2\n")
    folder.refuses("column 'a'.*6 characters.*3 wide", "a.csv", "t.fwf", "--widths=3,3")
    folder.refuses("1 widths.*2 columns", "a.csv", "t.fwf", "--widths=9")
    folder.refuses("space at an end", folder.write("b.jsonl", '{"a":"x "}'), "t.fwf")
    assert "empty strings" in folder.into(folder.write("c.jsonl", '{"a":""}'), "u.fwf").stderr
    folder.into("a.csv", "t.fwf")
    assert folder.rows("t.fwf") == folder.rows("a.csv", "--empty-rows=keep")
    folder.refuses("8 characters", folder.write("d.csv", "b,a\n1,abcdefgh\n"), "t.fwf", "--append")
