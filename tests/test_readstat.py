"""SAS, Stata and SPSS files, against their answers, pandas and pyreadstat."""

import csv
import datetime
import random
import warnings

import pytest
from harness import corpus, need

np = need("numpy")
pd = need("pandas")
pa = need("pyarrow")
pyreadstat = need("pyreadstat")

WRITTEN = {"dta": "dta", "sav": "sav", "xpt": "xport"}


def read(folder, path, *words):
    done = folder.into(path, "-", "--to", "arrows", *words)
    return pa.ipc.open_stream(done.stdout).read_all().to_pydict()


def plain(frame):
    return {n: [None if pd.isna(v) or v == "" else v for v in frame[n].tolist()] for n in frame}


def blank_as_null(table):
    return {name: [None if v == "" else v for v in values] for name, values in table.items()}


@pytest.mark.parametrize("path", corpus("sas/*/*.sas7bdat"))
def test_public_sas_files(folder, path):
    found = read(folder, path, "--no-dates")
    if "deleted" not in path.name:
        assert found == plain(pyreadstat.read_sas7bdat(path, disable_datetime_conversion=True)[0])
        return
    names, *rows = csv.reader(path.with_suffix(".csv").read_text("utf-8-sig").splitlines())
    for name, wanted in zip(names, zip(*rows, strict=True), strict=True):
        is_text = isinstance(found[name][0], str)
        assert found[name] == (
            [v or None for v in wanted] if is_text else pytest.approx([*map(float, wanted)])
        )


@pytest.mark.parametrize("path", corpus("sas/parso/date_formats.sas7bdat"))
def test_every_sas_format_of_a_date(folder, path):
    days = {str(values[0])[:10] for values in read(folder, path).values()}
    assert days == {"2017-03-14"}


@pytest.mark.parametrize("path", corpus("sas/pandas/test3.sas7bdat"))
def test_a_deleted_compressed_row(folder, path):
    data = bytearray(path.read_bytes())
    pointer = next(at for at in range(65536 + 24, 70000, 12) if data[at + 8] == 4)
    data[pointer + 8] = 5
    wanted = {name: values[1:] for name, values in read(folder, path).items()}
    assert read(folder, folder.write("a.sas7bdat", bytes(data))) == wanted


@pytest.mark.parametrize(
    "path",
    corpus("sas/*/*.xpt*")
    + corpus("spss/*/*.[spz][aos][vra]*")
    + corpus("sas/pyreadstat/*.sas7bdat"),
)
def test_public_files_with_their_dates(folder, path):
    kind = {".xpt": "xport", ".zsa": "sav", ".sas": "sas7bdat"}.get(
        path.suffix[:4], path.suffix[1:]
    )
    assert blank_as_null(read(folder, path)) == plain(getattr(pyreadstat, f"read_{kind}")(path)[0])


@pytest.mark.parametrize("path", corpus("stata/*/*.dta"))
def test_public_stata_files(folder, path):
    with warnings.catch_warnings(action="ignore"):
        wanted = plain(pd.read_stata(path, convert_categoricals=False))
    for name, values in read(folder, path).items():
        if "leap" in name or "big_c" in name:
            continue
        assert [pd.Timestamp(v) if isinstance(v, datetime.date) else v for v in values] == wanted[
            name
        ]


def sample(rows):
    rng = random.Random(rows)
    start = datetime.datetime(1900, 1, 1)
    makers = {
        "small": lambda: rng.randrange(-128, 128),
        "large": lambda: rng.randrange(-(2**53), 2**53),
        "real": lambda: rng.gauss(0, 1) * 10.0 ** rng.randrange(-70, 70),
        "day": lambda: (start + datetime.timedelta(rng.randrange(70000))).date(),
        "moment": lambda: start + datetime.timedelta(milliseconds=rng.randrange(6 * 10**12)),
        "clock": lambda: (start + datetime.timedelta(milliseconds=rng.randrange(10**9))).time(),
    }
    table = {
        n: [make() if rng.random() < 0.9 else None for _ in range(rows)]
        for n, make in makers.items()
    }
    return table | {"text": [" é東" * rng.randrange(1, 9) for _ in range(rows)]}


def save(folder, table):
    table = pa.table(table)
    with pa.ipc.new_file(folder / "a.arrow", table.schema) as writer:
        writer.write(table)
    return "a.arrow"


@pytest.mark.parametrize("ending", WRITTEN)
def test_others_read_what_is_written(folder, ending):
    table = sample(9000)
    folder.into(save(folder, table), f"a.{ending}")
    assert read(folder, f"a.{ending}") == table
    frames = [getattr(pyreadstat, f"read_{WRITTEN[ending]}")(folder / f"a.{ending}")[0]]
    if ending != "sav":
        frames.append(
            pd.read_stata(folder / "a.dta")
            if ending == "dta"
            else pd.read_sas(folder / "a.xpt", encoding="utf-8")
        )
    for found in map(plain, frames):
        assert [found[n] for n in ("large", "real", "text")] == [
            table[n] for n in ("large", "real", "text")
        ]
    assert plain(frames[0])["day"] == table["day"]
    # pyreadstat drops the fractions of SAS and SPSS.
    seconds = [frames[0]["moment"], pd.Series(table["moment"])]
    assert (seconds[0] - seconds[1]).abs().max() < pd.Timedelta("1ms" if ending == "dta" else "1s")


@pytest.mark.parametrize("ending", [*WRITTEN, "zsav", "por"])
def test_what_pyreadstat_writes_is_read(folder, ending):
    table = {name.upper(): sample(9000)[name] for name in ("small", "day")} | {"T": ["a b"] * 9000}
    write = getattr(pyreadstat, "write_" + (WRITTEN | {"zsav": "sav", "por": "por"})[ending])
    write(
        pd.DataFrame(table),
        folder / f"a.{ending}",
        **({"compress": True} if ending == "zsav" else {}),
    )
    assert read(folder, f"a.{ending}") == table


@pytest.mark.parametrize("version", [114, 117, 118, 119])
@pytest.mark.parametrize("order", "<>")
def test_what_pandas_writes_is_read(folder, version, order):
    table = {
        "n": [-5, 9],
        "f": [None, 0.5],
        "t": ["é ", "b"],
        "u": ["x" * (3000 if version == 117 else 3), "y"],
    }
    pd.DataFrame(table).to_stata(
        folder / "a.dta", write_index=False, version=version, byteorder=order
    )
    assert read(folder, "a.dta") == table


@pytest.mark.parametrize(
    ("ending", "size"), [("dta", 2045), ("xpt", 32767), ("sav", 2527), ("sav", 32751)]
)
def test_long_text_and_names(folder, ending, size):
    text = ("abcdefé" * (size // 8)) + "z" * (size % 8)
    folder.write("a.csv", f"a long name,1st,with\n{text},{text},1\n")
    assert "'a_long_name'" in folder.into("a.csv", f"a.{ending}").stderr
    folder.into("a.csv", f"a.{ending}", "--append")
    frame, about = getattr(pyreadstat, f"read_{WRITTEN[ending]}")(folder / f"a.{ending}")
    assert frame.values.tolist() == [[text, text, 1]] * 2
    assert about.column_labels[:2] == ["a long name", "1st"]


def test_labels_and_declared_missing_values(folder):
    frame = pd.DataFrame({"n": [1.0, 2, 99], "t": ["x", "", "?"]})
    pyreadstat.write_sav(
        frame,
        folder / "a.sav",
        variable_value_labels={"n": {1: "één"}},
        missing_ranges={"n": [99], "t": ["?"]},
    )
    assert read(folder, "a.sav") == {"n": [1, 2, None], "t": ["x", "", None]}
    assert read(folder, "a.sav", "--value-labels", "--user-missing") == {
        "n": ["één", "2", "99"],
        "t": ["x", "", "?"],
    }
    folder.refuses("appending to a file with", "a.sav", "a.sav", "--append")
    pd.DataFrame({"c": pd.Categorical(["b", None, "a"])}).to_stata(
        folder / "a.dta", write_index=False
    )
    assert read(folder, "a.dta", "--value-labels") == {"c": ["b", None, "a"]}


def test_the_last_value_may_widen_a_time(folder):
    frame = pd.DataFrame({"d": [0.0] * 50_000 + [0.5], "t": [0.0] * 50_000 + [90_000], "far": 1e60})
    pyreadstat.write_xport(
        frame, folder / "a.xpt", variable_format={"d": "DATE9.", "t": "TIME8.", "far": "DATE9."}
    )
    last = [values[-1] for values in read(folder, "a.xpt").values()]
    assert last == [datetime.datetime(1960, 1, 1, 12), datetime.timedelta(hours=25), 1e60]


@pytest.mark.parametrize(
    ("ending", "values", "cause"),
    [
        ("dta", [1, 2**53 + 1], "9007199254740993 exactly.*--type"),
        ("dta", [1, np.inf], "exactly"),
        ("dta", ["a", "x" * 2046], "2046 bytes"),
        ("xpt", [1, 1e80], "exactly"),
        ("xpt", ["a", "b "], "--trim-spaces"),
        ("sav", ["a", None], "--fill-nulls"),
        ("sav", ["a", "b\0c"], "NUL"),
    ],
)
def test_values_that_cannot_be_held(folder, ending, values, cause):
    folder.refuses(f"row 2.*'v'.*{cause}", save(folder, {"v": values}), f"a.{ending}")


def test_what_a_transport_file_would_lose(folder):
    folder.refuses("last row is blank", save(folder, {"v": ["a", None]}), "a.xpt")
    folder.into(save(folder, {"v": [1.0]}), "a.xpt")
    whole = (folder / "a.xpt").read_bytes()
    folder.refuses("several data sets", folder.write("b.xpt", whole + whole[240:]), "a.csv")


@pytest.mark.parametrize("ending", WRITTEN)
def test_damage_is_an_error(folder, ending):
    folder.into(save(folder, sample(20)), f"a.{ending}")
    whole = (folder / f"a.{ending}").read_bytes()
    rng = random.Random(ending)
    for size in range(1, len(whole) - 80, 160):
        folder.refuses(f"b.{ending}", folder.write(f"b.{ending}", whole[:size]), "b.csv")
    for at in rng.sample(range(len(whole)), 60):
        folder.call(
            "head", folder.write(f"b.{ending}", whole[:at] + rng.randbytes(1) + whole[at + 1 :])
        )


@pytest.mark.parametrize("ending", WRITTEN)
def test_zeros_and_no_rows(folder, ending):
    folder.into(save(folder, {"v": [0.0, -0.0, 2.0**-260, -(2.0**247)]}), f"a.{ending}")
    assert read(folder, f"a.{ending}") == {"v": [0, 0, 2.0**-260, -(2.0**247)]}
    folder.into(folder.write("a.csv", "v,w\n"), f"b.{ending}")
    assert read(folder, f"b.{ending}") == {"v": [], "w": []}
    folder.into(folder.write("a.csv", "v,w\na,b\n"), f"b.{ending}", "--append")
    assert read(folder, f"b.{ending}") == {"v": ["a"], "w": ["b"]}
