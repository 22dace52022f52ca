"""Writes plans as etlrules saves them, and runs them."""

import json

from harness import need

yaml = need("yaml")


def rule(kind, **settings):
    """With the members that etlrules saves for every rule."""
    return {kind: {"name": None, "description": None, "strict": True, **settings}}


def save(folder, rules, name="plan.yml", **members):
    plan = {"name": None, "description": None, "context": {}, "strict": None, "rules": rules}
    return folder.write(name, yaml.safe_dump(plan | members))


def table(folder, name, columns):
    """Writes a dictionary of columns as JSON Lines."""
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return folder.write(name, "".join(json.dumps(row) + "\n" for row in rows))


def columns_of(rows):
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}


def through(folder, columns, *rules, words=()):
    """The columns that come of putting these through a pipeline."""
    source = table(folder, "in.jsonl", columns)
    return columns_of(folder.rows(source, "--plan", save(folder, list(rules)), *words))


def arrow_words(folder, columns, *rules, **members):
    """The words that put typed columns through a pipeline, and write `out.arrow`."""
    pa = need("pyarrow")
    given = pa.table(columns)
    with pa.ipc.new_file(folder / "in.arrow", given.schema) as writer:
        writer.write_table(given)
    return "in.arrow", "out.arrow", "--replace", "--plan", save(folder, list(rules), **members)


def arrow_result(folder, words, **options):
    folder.into(*words, **options)
    return need("pyarrow").ipc.open_file(folder / "out.arrow").read_all()


def combined(folder, kind, left, right, **settings):
    """The words that run a rule with two inputs, and write `out.jsonl`."""
    names = {"named_input_left": "l", "named_input_right": "r", "named_output": "o"}
    plan = save(folder, [rule(kind, **names, **settings)])
    return "run", plan, f"--input=l={left}", f"--input=r={right}", "--output=o=out.jsonl"
