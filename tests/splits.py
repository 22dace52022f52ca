"""Drives the steps of a split conversion, as a scheduler would."""

import json


def prepare(folder, source, target, *words, work="work", **options):
    """Splits, surveys and merges. Gives the number of splits, and the merge's report."""
    count = int(folder.into("split", source, target, work, *words, **options).stdout)
    for number in reversed(range(count)):
        folder.into("survey", work, number, **options)
    return count, folder.report("merge", work, **options)


def stage(folder, source, target, *words, work="work", **options):
    count, _ = prepare(folder, source, target, *words, work=work, **options)
    for number in reversed(range(count)):
        folder.into("part", work, number, **options)
    return count


def convert(folder, source, target, *words, work="work", **options):
    stage(folder, source, target, *words, work=work, **options)
    return folder.report("commit", work, **options)


def table(folder, uri):
    """The schema and the rows, in order."""
    return folder.report("discover", uri)["schema"], folder.rows(uri, "--non-finite", "string")


def agrees(folder, source, *words, cut=("--split-size", 64), ordered=True):
    """Splits give the table that a local run gives. Returns the commit's report."""
    local = folder.report(source, "local/", *words)
    report = convert(folder, source, "split/", *words, *cut)
    assert report["schema"] == local["schema"]
    assert report["rows_written"] == local["rows_written"]
    (schema, rows), (wanted_schema, wanted) = table(folder, "split/"), table(folder, "local/")
    if not ordered:
        rows, wanted = (sorted(json.dumps(row, default=str) for row in x) for x in (rows, wanted))
    assert (schema, rows) == (wanted_schema, wanted)
    assert not (folder / "work").exists()
    return report


def numbers(count, start=0):
    return "id,day,text\n" + "".join(f"{i},{i % 3},row {i}\n" for i in range(start, start + count))
