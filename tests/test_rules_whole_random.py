"""Random tables agree with Polars and pandas, whatever the budget and the threads."""

import os

import pytest
from harness import need
from plans import rule, save

np = need("numpy")
pl = need("polars")
need("pandas")
assert_frame_equal = need("polars.testing").assert_frame_equal

TIGHT = ("--memory=16M", "--threads=2")
ROOMY = ("--memory=1G", "--threads=3")
SEEDS = range(int(os.environ.get("INTO_SEEDS", 6)))
KEYS = ["int", "float", "text", "day", "flag", "small"]


def made_table(rng, count, spread):
    """Keys take about `spread` values, and in some tables one of them is half of the rows."""

    def draw(bound=spread):
        values = rng.integers(0, bound, count) * (rng.random(count) >= rng.choice([0, 0, 0.5]))
        missing = np.flatnonzero(rng.random(count) < rng.choice([0, 0.05]))
        return pl.Series(values - bound // 2).scatter(missing, None)

    return pl.select(
        int=draw() * 1001,
        float=draw() / 8,
        text=pl.concat_str(pl.lit("é" * rng.integers(0, 9)), draw()),
        day=draw(min(spread, 9999)).cast(pl.Date),
        flag=draw(2) == 0,
        small=draw(min(spread, 200)).cast(pl.Int8),
        noise=pl.Series(rng.normal(0, 1e6, count)) + draw(1),
        row=pl.Series(np.arange(count)),
    )


def drawn(seed):
    """Seeds take turns at sizes: those of 120,000 rows do not fit the tight budget."""
    rng = np.random.default_rng(seed)
    count, spread = [(120_000, 10**6), (120_000, 3000), (60_000, 4), (0, 5), (40, 9), (900, 50)][
        seed % 6
    ]
    keys = [str(key) for key in rng.permutation(KEYS)[: rng.integers(1, 4)]]
    return rng, made_table(rng, count, spread), keys


def result(folder, rows, *rules, words=TIGHT):
    rows.write_parquet(folder / "in.parquet", compression="uncompressed", row_group_size=20_000)
    folder.into(
        "in.parquet", "out.parquet", "--replace", "--plan", save(folder, list(rules)), *words
    )
    return pl.read_parquet(folder / "out.parquet")


def joined(folder, how, left, right, keys, words=TIGHT):
    for name, rows in [("l", left), ("r", right)]:
        rows.write_parquet(
            folder / f"{name}.parquet", compression="uncompressed", row_group_size=20_000
        )
    names = {"named_input_left": "l", "named_input_right": "r", "named_output": "o"}
    plan = save(folder, [rule(f"{how.title()}JoinRule", key_columns_left=keys, **names)])
    ends = "--input=l=l.parquet", "--input=r=r.parquet", "--output=o=out.parquet"
    folder.into("run", plan, *ends, "--replace", *words)
    return pl.read_parquet(folder / "out.parquet")


def joined_by_polars(how, left, right, keys):
    order = "right_left" if how == "right" else "left_right"
    settings = {"suffix": "_r", "nulls_equal": True, "coalesce": True, "maintain_order": order}
    rows = left.join(right, keys, "full" if how == "outer" else how, **settings)
    rows = rows.select(*left.columns, pl.exclude(left.columns))
    return rows.sort(keys, nulls_last=True, maintain_order=True) if how == "outer" else rows


@pytest.mark.parametrize("seed", SEEDS)
def test_sort(folder, seed):
    rng, rows, keys = drawn(seed)
    rows = rows.with_columns(nested=pl.struct(pl.concat_list("small", "int"), "text", "flag"))
    ascending = [bool(rng.integers(2)) for _ in keys]
    descending = [not each for each in ascending]
    wanted = rows.sort(keys, descending=descending, nulls_last=True, maintain_order=True)
    assert_frame_equal(
        result(folder, rows, rule("SortRule", sort_by=keys, ascending=ascending)), wanted
    )


@pytest.mark.parametrize("keys", [["row"], ["flag", "small"], ["text"]])
def test_sort_with_a_limit(folder, keys):
    rows = drawn(1)[1].head(50_000)
    wanted = rows.sort(keys, descending=True, nulls_last=True, maintain_order=True)
    for limit in (0, 7, 1500, 30_000):
        found = result(folder, rows, rule("SortRule", sort_by=keys, ascending=False, limit=limit))
        assert_frame_equal(found, wanted.head(limit))


@pytest.mark.parametrize("keep", ["first", "last", "none"])
@pytest.mark.parametrize("seed", SEEDS)
def test_dedupe(folder, seed, keep):
    _, rows, keys = drawn(seed)
    found = result(folder, rows, rule("DedupeRule", columns=keys, keep=keep))
    assert_frame_equal(found, rows.unique(keys, keep=keep, maintain_order=True))


FUNCTIONS = {
    "min": pl.Expr.min,
    "max": pl.Expr.max,
    "count": pl.Expr.len,
    "countNoNA": pl.Expr.count,
    "first": lambda values: values.drop_nulls().first(),
    "last": lambda values: values.drop_nulls().last(),
    "sum": pl.Expr.sum,
    "mean": pl.Expr.mean,
    "list": pl.Expr.drop_nulls,
}


@pytest.mark.parametrize("has_lists", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_aggregate(folder, seed, has_lists):
    rng, rows, keys = drawn(seed)
    asked = {
        name: [
            str(each)
            for each in rng.permutation(list(FUNCTIONS)[: 6 if name in ("text", "day") else 8])[:2]
        ]
        for name in sorted(rows.columns)
    }
    asked["small"] += ["list"] * has_lists
    wanted = rows.group_by(keys).agg(
        FUNCTIONS[function](pl.col(name)).alias(f"{name}_{function}")
        for name, functions in asked.items()
        for function in functions
    )
    found = result(folder, rows, rule("AggregateRule", group_by=keys, aggregations=asked))
    assert_frame_equal(found, wanted.sort(keys, nulls_last=True), check_dtypes=False, rel_tol=1e-9)


def test_the_keys_of_groups_come_back_to_the_bit(folder):
    texts = ["", "\0", "\1\2\0", "x" * 15 + "\0", "y" * 16, "é" * 40 + "\1", None]
    columns = {
        "text": pl.Series(texts),
        "bytes": pl.Series(texts).cast(pl.Binary),
        "large": pl.Series([0, 2**63, 2**64 - 1, None], dtype=pl.UInt64),
        "short": pl.Series([-(2**15), -1, 2**15 - 1, None], dtype=pl.Int16),
        "unsigned": pl.Series([0, 2**32 - 1, None], dtype=pl.UInt32),
        "moment": pl.Series([-1, 2**62, None]).cast(pl.Datetime("ns", "UTC")),
        "float": pl.Series([-1.5, None]),
    }
    rows = pl.DataFrame(
        {name: each.sample(3000, with_replacement=True, seed=1) for name, each in columns.items()}
    ).with_row_index("row")
    for keys in (list(columns), ["short", "float", "text"], ["bytes"]):
        wanted = rows.group_by(keys).agg(pl.len().alias("row")).sort(keys, nulls_last=True)
        counts = rule("AggregateRule", group_by=keys, aggregations={"row": "count"})
        assert_frame_equal(result(folder, rows, counts), wanted.cast({"row": pl.Int64}))


def test_float_sums_are_those_of_pandas_to_the_bit_at_any_budget(folder):
    rng = np.random.default_rng(1)
    # Groups grow in number, so that a tight budget moves them to the sorter half-way.
    keys = rng.integers(0, np.arange(1, 200_001) ** 2 // 400_000 + 1)
    rows = pl.DataFrame({"key": keys, "value": rng.normal(size=len(keys)) * 10.0 ** (keys % 9)})
    wanted = rows.to_pandas().groupby("key")["value"].agg(["sum", "mean"])
    grouping = rule("AggregateRule", group_by=["key"], aggregations={"value": ["sum", "mean"]})
    for words in (TIGHT, ROOMY, ["--threads=1"]):
        found = result(folder, rows, grouping, words=words)
        assert found["value_sum"].to_list() == wanted["sum"].to_list()
        assert found["value_mean"].to_list() == wanted["mean"].to_list()


@pytest.mark.parametrize("how", ["left", "inner", "right", "outer"])
@pytest.mark.parametrize("seed", SEEDS)
def test_join(folder, seed, how):
    rng, rows, keys = drawn(seed)
    rows = rows.head(50_000)
    # Few enough rows of each key on one side, so that the result stays small.
    other = rows.sample(fraction=0.7, shuffle=True, seed=seed)
    other = other.filter(pl.int_range(pl.len()).over(keys) < rng.choice([1, 3]))
    other = pl.concat([other, made_table(rng, 5, 10**6)]).select(*keys, "noise", "row")
    sides = (rows, other)[:: rng.choice([1, -1])]
    wanted = joined_by_polars(how, *sides, keys)
    for words in (TIGHT, ROOMY)[: 1 + (seed % 3 == 1)]:
        assert_frame_equal(joined(folder, how, *sides, keys, words), wanted)


@pytest.mark.parametrize("how", ["left", "right", "outer"])
@pytest.mark.parametrize(("left_count", "right_count"), [(3, 70_000), (500, 500)])
def test_one_key_may_have_any_number_of_matches(folder, how, left_count, right_count):
    def side(count, lone):
        keys = np.concatenate([np.zeros(count, int), np.full(30_000, lone), np.arange(3, 99)])
        return pl.DataFrame({"key": keys, "row": np.arange(len(keys))})

    sides = side(left_count, 1), side(right_count, 2)
    wanted = joined_by_polars(how, *sides, ["key"])
    for words in (TIGHT, ROOMY):
        assert_frame_equal(joined(folder, how, *sides, ["key"], words), wanted)


@pytest.mark.parametrize("dictionary_bytes", [2**10, 2**24])
def test_a_join_whose_table_takes_most_of_the_budget(folder, dictionary_bytes):
    """A large dictionary does not fit beside the table, and the join starts over by sorting."""
    keys = pl.Series(np.random.default_rng(1).permutation(240_000))
    pl.DataFrame({"key": keys // 2, "value": keys}).write_csv(folder / "r.csv")
    left = pl.DataFrame({"key": keys[:110_000]}).with_columns(
        text=pl.col("key").cast(str).str.zfill(100)
    )
    need("pyarrow.parquet").write_table(
        left.to_arrow(),
        folder / "l.parquet",
        dictionary_pagesize_limit=dictionary_bytes,
    )
    names = {"named_input_left": "l", "named_input_right": "r", "named_output": "o"}
    plan = save(folder, [rule("LeftJoinRule", key_columns_left=["key"], **names)])
    ends = "--input=l=l.parquet", "--input=r=r.csv", "--output=o=out.parquet"
    folder.into("run", plan, *ends, "--memory=24M", "--threads=1")
    wanted = joined_by_polars("left", left, pl.read_csv(folder / "r.csv"), ["key"])
    assert_frame_equal(pl.read_parquet(folder / "out.parquet"), wanted)


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_pivot(folder, seed):
    _, rows, _ = drawn(seed)
    rows = rows.drop_nulls("small")
    settings = {"index": ["int", "flag"], "columns": "small", "values": "row", "aggregation": "max"}
    wanted = rows.sort("small").pivot(
        "small", index=["int", "flag"], values="row", aggregate_function="max"
    )
    found = result(folder, rows, rule("PivotRule", **settings))
    assert_frame_equal(found, wanted.sort("int", "flag", nulls_last=True))


def test_long_rows_take_several_rounds_of_merging(folder):
    order = np.random.default_rng(1).permutation(150)
    folder.write("in.csv", "n,text\n" + "".join(f"{n},{f'{n:03}x' * 60_000}\n" for n in order))
    folder.into("in.csv", "out.csv", "--sort=n", *TIGHT)
    lines = folder.text("out.csv").splitlines()[1:]
    assert lines == [f"{n},{f'{n:03}x' * 60_000}" for n in range(150)]


def test_a_late_change_of_type_starts_each_operator_over(folder):
    count = 120_000
    folder.write("in.csv", "k,v\n" + "".join(f"{n // 2},1\n" for n in range(count)) + "0.5,1.5\n")
    rows = pl.read_csv(folder / "in.csv", infer_schema_length=None)
    sums = rule("AggregateRule", group_by=["k"], aggregations={"v": "sum"})
    for rules, wanted in [
        ([rule("SortRule", sort_by=["k"])], rows.sort("k")),
        ([rule("DedupeRule")], rows.unique(maintain_order=True)),
        ([sums], rows.group_by("k").sum().sort("k")),
    ]:
        folder.into("in.csv", "out.parquet", "--replace", "--plan", save(folder, rules), *TIGHT)
        assert_frame_equal(pl.read_parquet(folder / "out.parquet"), wanted)
    folder.write("other.csv", folder.text("in.csv"))
    names = {"named_input_left": "l", "named_input_right": "r", "named_output": "o"}
    plan = save(folder, [rule("InnerJoinRule", key_columns_left=["k"], **names)])
    ends = "--input=l=in.csv", "--input=r=other.csv", "--output=o=out.parquet"
    folder.into("run", plan, *ends, "--replace", *TIGHT)
    assert_frame_equal(
        pl.read_parquet(folder / "out.parquet"), joined_by_polars("inner", rows, rows, ["k"])
    )


def test_rows_past_the_budget_go_to_a_scratch_file_and_leave_nothing(folder):
    _, rows, _ = drawn(0)
    pl.concat([rows] * 4).write_csv(folder / "in.csv")
    words = "in.csv", "out.csv", "--sort=noise", "--dedupe=row"
    nowhere = {"env": os.environ | {"TMPDIR": str(folder / "scratch")}}
    folder.refuses("scratch file.*TMPDIR", *words, *TIGHT, **nowhere)
    folder.into(*words, *ROOMY, **nowhere)
    in_memory = folder.text("out.csv")
    (folder / "scratch").mkdir()
    folder.into(*words, *TIGHT, "--replace", **nowhere)
    assert folder.text("out.csv") == in_memory
    assert not list((folder / "scratch").iterdir())
    assert folder.peak_mib(*words, "--memory=24M", "--replace") < 24
