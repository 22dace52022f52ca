"""What each format cannot hold. This is the one declaration: test_conformance.py holds every format
to it, and `python tests/formats.py` prints the table of docs/exactness.md. The traits are those of
traits.py. One that a format does not list comes back exactly."""

from typing import NamedTuple

from traits import TRAITS


class Format(NamedTuple):
    title: str
    uri: str = ""  # with a place for a name; a store on a server has none
    refuses: tuple = ()  # the run fails, and names the column
    notes: tuple = ()  # the values change, and a note says so
    notes_in_append: tuple = ()
    guesses: bool = False  # it is text, and its types are found from the values

    @property
    def held(self):
        return set(TRAITS) - {*self.refuses, *self.notes}


NOT_FINITE = ("NaN", "infinity")
NUL = "NUL in text"
QUOTES = "string in json"
LAST_ROW = "last row all null"
LONG = "text of 40,000 characters"
NAMES = "any column name"
EMOJI = "emoji in a column name"
FINE_TIMES = ("microseconds in any year", "nanoseconds")
NUMPY = (NUL, "binary that ends in NUL", "null number", "null text", LAST_ROW)
STATISTICS = (
    *("int64 past 2^53", "uint64 past 2^63", "extreme float64", "infinity"),
    *("decimal of 38 digits", NUL, LONG, *FINE_TIMES),
)
STATISTICS_NOTES = ("NaN", "binary", "binary that ends in NUL", QUOTES, NAMES, EMOJI)
BSON = ("decimal of 38 digits", *FINE_TIMES)
BSON_NOTES = ("date", "date in any year", "timestamp", "map")

FORMATS = {
    "parquet": Format("Parquet", "{}.parquet"),
    "arrow": Format("Arrow file", "{}.arrow"),
    "arrows": Format("Arrow stream", "{}.arrows"),
    "hdf5": Format("HDF5", "{}.h5"),
    "sqlite": Format("SQLite", "{}.db::t", notes_in_append=("-0.0",)),
    "files": Format("A data set of Parquet files", "{}/"),
    "csv": Format("CSV", "{}.csv", (), (QUOTES, LAST_ROW), guesses=True),
    "tsv": Format("TSV", "{}.tsv", (), (QUOTES, LAST_ROW), guesses=True),
    "zip": Format("CSV in a zip archive", "{}.csv.zip", (), (QUOTES, LAST_ROW), guesses=True),
    "json": Format("JSON", "{}.json", NOT_FINITE, guesses=True),
    "jsonl": Format("JSON Lines", "{}.jsonl", NOT_FINITE, guesses=True),
    "gzip": Format("JSON Lines in gzip", "{}.jsonl.gz", NOT_FINITE, guesses=True),
    "xml": Format("XML", "{}.xml", ("control characters", NUL), (QUOTES,), guesses=True),
    "html": Format("HTML", "{}.html", (NUL,), (QUOTES,), guesses=True),
    "fixed": Format(
        "Fixed widths",
        "{}.fwf",
        ("line ends in text", "spaces around text", NAMES),
        ("empty text", QUOTES),
        guesses=True,
    ),
    "xlsx": Format("Excel", "{}.xlsx", (LONG,), (QUOTES, LAST_ROW), guesses=True),
    "hdfstore": Format("HDF5 for pandas", "hdfstore://{}.h5::/t", (NUL,)),
    "npy": Format("NumPy", "{}.npy", (*NUMPY, "struct"), (QUOTES,)),
    "bcolz": Format("bcolz", "{}.bcolz", NUMPY, (QUOTES, NAMES, EMOJI)),
    "dta": Format("Stata", "{}.dta", STATISTICS, (*STATISTICS_NOTES, "empty text")),
    "xpt": Format(
        "SAS transport",
        "{}.xpt",
        (*STATISTICS, "spaces around text"),
        (*STATISTICS_NOTES, "-0.0", "empty text"),
    ),
    "sav": Format(
        "SPSS",
        "{}.sav",
        (*STATISTICS, "spaces around text", "null text"),
        (*STATISTICS_NOTES, "-0.0"),
    ),
    "bson": Format("BSON", "{}.bson", BSON, BSON_NOTES),
    "mongodb": Format("MongoDB", "", BSON, BSON_NOTES),
    "postgresql": Format("PostgreSQL", "", (NUL, "nanoseconds")),
    "mysql": Format(
        "MySQL", "", (*NOT_FINITE, "nanoseconds", "duration of years", EMOJI), ("-0.0",)
    ),
}


def table_for_docs():
    titles = {}
    for each in FORMATS.values():
        lists = [sorted(traits, key=TRAITS.index) for traits in (each.refuses, each.notes)]
        lists[1] += [f"{trait} in an append" for trait in each.notes_in_append]
        titles.setdefault(" | ".join(map("; ".join, lists)), []).append(each.title)
    rows = [f"| {', '.join(alike)} | {limits} |\n" for limits, alike in titles.items()]
    return "| Format | Refused | Changed, with a note |\n|---|---|---|\n" + "".join(rows)


if __name__ == "__main__":
    print(table_for_docs(), end="")
