"""Made-up tables for the benchmarks. Each shape stresses something else."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

Random = np.random.Generator


def phrases(rng: Random, count: int, words: list[str], length: int) -> pl.Expr:
    choice = pl.Series(words)
    picks = [choice.gather(rng.integers(0, len(words), count)) for _ in range(length)]
    return pl.concat_str(picks, separator=" ")


def made_up_words(rng: Random, count: int) -> list[str]:
    letters = list("eeeettaaooiinnsshrdlcumwfgypbvk")
    return ["".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(count)]


def readings(rng: Random, count: int) -> pl.DataFrame:
    seconds = (1_600_000_000 + np.arange(count) * 3).astype("datetime64[s]")
    return pl.DataFrame(
        {
            "id": np.arange(count),
            "at": seconds.astype("datetime64[us]"),
            "station": rng.integers(100, 900, count),
            "celsius": rng.normal(12, 9, count).round(1),
            "pressure": rng.normal(1013, 12, count).round(2),
            "drift": rng.normal(0, 1, count),
            "state": rng.choice(["ok", "warming", "fault"], count),
            "checked": rng.random(count) < 0.5,
        }
    )


def reviews(rng: Random, count: int) -> pl.DataFrame:
    text = 'good slow works well, cheap "really" größer 很好 broke and fits after a week of use'
    return pl.select(
        product=pl.Series(rng.integers(10**8, 10**9, count)),
        stars=pl.Series(rng.integers(1, 6, count)),
        author=pl.concat_str(pl.lit("reader"), pl.Series(rng.integers(0, 10**6, count))),
        text=phrases(rng, count, text.split(), 12),
    )


def stock(rng: Random, count: int) -> pl.DataFrame:
    """Only what every format can hold."""
    return pl.select(
        id=pl.Series(np.arange(count)),
        code=pl.concat_str(pl.lit("K"), pl.Series(rng.integers(0, 10**7, count))),
        title=phrases(rng, count, made_up_words(rng, 2000), 3),
        depot=pl.Series(rng.choice(["Oslo", "Porto", "Leeds", "Graz", "Lyon"], count)),
        amount=pl.Series(rng.integers(0, 5000, count)),
        price=pl.Series(rng.gamma(2, 40, count).round(2)),
        weight=pl.Series(rng.gamma(2, 2, count).round(3)),
    )


def essays(rng: Random, count: int) -> pl.DataFrame:
    awkward = ['"so"', "C:\\temp\\new", "end.\n", "a\tb", "one,", "naïve", "日本語", "😀", "<b>&"]
    sentences = pl.select(phrases(rng, 50_000, made_up_words(rng, 3000) + awkward * 100, 20))
    return pl.select(
        id=pl.Series(np.arange(count)),
        body=phrases(rng, count, sentences.to_series().to_list(), 25),
    )


def sparse(rng: Random, count: int) -> pl.DataFrame:
    words = pl.Series(made_up_words(rng, 500))
    kinds = [
        pl.Series(rng.integers(0, 10**5, count)),
        pl.Series(rng.normal(0, 50, count).round(2)),
        words.gather(rng.integers(0, len(words), count)),
    ]
    rare = {
        f"q{number}": pl.when(pl.Series(rng.random(count) < 0.03)).then(kinds[number % 3])
        for number in range(100)
    }
    return pl.DataFrame({"id": np.arange(count)}).with_columns(**rare)


def short(rng: Random, count: int) -> pl.DataFrame:
    grades = pl.Series(list("ABCDE")).gather(rng.integers(0, 5, count))
    return pl.DataFrame({"n": rng.integers(0, 100, count), "g": grades})


def wide(rng: Random, count: int) -> pl.DataFrame:
    def column(number: int) -> Any:
        return rng.normal(0, 9, count).round(3) if number % 2 else rng.integers(0, 1000, count)

    return pl.DataFrame({f"c{number}": column(number) for number in range(5000)})


def nested(rng: Random, count: int) -> pl.DataFrame:
    words = pa.array(made_up_words(rng, 500))

    def level(depth: int, length: int) -> Any:
        if depth == 10:
            return pa.array(rng.normal(0, 9, length).round(2))
        if depth % 4 == 1:
            offsets = np.append(0, rng.integers(0, 3, length).cumsum())
            return pa.ListArray.from_arrays(offsets, level(depth + 1, offsets[-1]))
        number, tag = rng.integers(0, 999, length), words.take(rng.integers(0, 500, length))
        members = [pa.array(number), tag, level(depth + 1, length)]
        return pa.StructArray.from_arrays(members, ["n", "tag", "child"])

    return pl.DataFrame({"id": np.arange(count), "tree": level(0, count)})


class Shape(NamedTuple):
    make: Callable[[Random, int], pl.DataFrame]
    row_count: int
    summary: str
    only_sources: tuple[str, ...] = ()  # where the shape is a way of saving the table
    csv_style: dict[str, Any] | None = None  # arguments of Polars' write_csv
    is_split: bool = False  # into files of ROWS_OF_A_PART
    changes_late: bool = False


ROWS_OF_A_PART = 20
SHAPES = {
    "stock": Shape(stock, 300_000, "7 columns of numbers and short text"),
    "readings": Shape(readings, 2_000_000, "numbers and times"),
    "reviews": Shape(reviews, 1_000_000, "short text with quotes"),
    "essays": Shape(essays, 30_000, "3 KB of text, full of escapes"),
    "sparse": Shape(sparse, 200_000, "101 columns, 97% empty"),
    "short": Shape(short, 10_000_000, "a small number and a letter"),
    "wide": Shape(wide, 3_000, "5,000 columns of numbers"),
    "nested": Shape(nested, 100_000, "structs and lists, 10 deep"),
    "quoted": Shape(stock, 1_500_000, "every field quoted", ("csv",), {"quote_style": "always"}),
    "crlf": Shape(stock, 1_500_000, "lines end in CRLF", ("csv",), {"line_terminator": "\r\n"}),
    "tiny": Shape(stock, 200_000, "10,000 files", ("csv", "jsonl", "parquet"), is_split=True),
    "late": Shape(
        stock,
        1_500_000,
        "a type changes in the last row",
        ("csv", "jsonl"),
        None,
        False,
        True,
    ),
}


def table_of(shape: Shape, scale: float = 1) -> pl.DataFrame:
    table = shape.make(np.random.default_rng(1), max(2, round(shape.row_count * scale)))
    if shape.changes_late:
        is_last = pl.col("id") == pl.len() - 1
        table = table.with_columns(amount=pl.when(is_last).then(4.5).otherwise("amount"))
    return table.rechunk()
