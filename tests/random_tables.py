"""Tables made of traits, and the check that one has arrived unchanged."""

import json
from decimal import Decimal

from traits import NULLS, SPACES, VALUES, WORDS, list_of, map_of, or_null, struct_of, words


def exactly(digits):
    """Equal for 1.50 and 1.5, but not for 0 and -0."""
    return Decimal(digits), digits.startswith("-")


def parse(lines):
    return json.loads(
        f"[{','.join(lines)}]", parse_float=exactly, parse_int=exactly, parse_constant=str
    )


class Table:
    """`columns` has a trait for each name. Those of the `held` kinds of nulls get some."""

    def __init__(self, rng, columns, held, row_count, ends_in_nulls=False):
        self.types = {"id": "int32"} | {name: trait.type for name, trait in columns.items()}
        cells = [[f'"id":{row}' for row in range(row_count)]]
        for name, trait in columns.items():
            has_nulls = trait.null in held
            make = or_null(trait.make) if has_nulls else trait.make
            values = [*trait.edges, trait.make(rng), *["null"] * has_nulls]
            values += [make(rng) for _ in range(row_count - len(values))]
            key = json.dumps(name)
            cells.append([f"{key}:{value}" for value in values[:row_count]])
        self.lines = ["{" + ",".join(row) + "}" for row in zip(*cells, strict=True)]
        if ends_in_nulls:
            self.lines.append(json.dumps(dict.fromkeys(self.types)))
        self.rows = parse(self.lines)

    def repeat(self):
        self.lines *= 2
        self.rows *= 2

    def source(self, folder):
        """The words that read it from JSON Lines."""
        schema = [{"name": name, "type": kind} for name, kind in self.types.items()]
        folder.write("truth.jsonl", "".join(line + "\n" for line in self.lines))
        return "truth.jsonl", "--schema", folder.write("truth.schema.json", json.dumps(schema))

    def pins(self, folder, uri, *options):
        """The words that name those types which the format has not kept."""
        found = folder.types(uri, *options)
        lost = [name for name, kind in self.types.items() if found.get(name, kind) != kind]
        return [f"--type={name}={self.types[name]}" for name in lost]

    def difference(self, folder, uri, *options):
        """The first way in which the table at the URI is another, if there is one."""
        done = folder.call(uri, "-", "--to=jsonl", "--non-finite=string", *options)
        if done.returncode:
            return done.stderr
        found = parse(done.stdout.decode().split("\n")[:-1])
        if len(found) != len(self.lines):
            return f"{len(found)} rows, not {len(self.lines)}"
        rows = self.rows
        if str(uri).startswith("postgresql:"):  # which puts a row wherever there is room
            found, rows = (
                sorted(each, key=lambda row: row["id"] or (0,)) for each in (found, rows)
            )
        for ours, wanted in zip(found, rows, strict=True):
            for added in ("_id", "v_id"):  # by MongoDB, and as stricter formats spell it
                ours.pop(added, None)
            if list(ours) != list(wanted):
                return f"the columns {list(ours)}, not {list(wanted)}"
            if ours != wanted:
                name = next(name for name in wanted if ours[name] != wanted[name])
                return f"{name!r} of {self.types[name]} has {ours[name]!r}, not {wanted[name]!r}"
        return None


def table_with(rng, trait):
    """A small table in which nothing else is awkward."""
    if trait in VALUES:
        return Table(rng, {"v": VALUES[trait]}, (), 20)
    if trait in NULLS:
        return Table(rng, {"v": VALUES[NULLS[trait]]}, [trait], 20)
    name = {"any column name": "v ,\"é'\n.<1", "emoji in a column name": "v😀"}.get(trait, "v")
    row_count = 0 if trait == "no rows" else 20
    return Table(rng, {name: VALUES["int32"]}, (), row_count, trait == "last row all null")


def nested(rng, leaves, shapes, depth):
    if not depth or rng.random() < 0.3:
        return rng.choice(leaves)
    members = [nested(rng, leaves, shapes, depth - 1) for _ in range(rng.randint(1, 3))]
    shape = rng.choice(shapes)
    if shape == "struct":
        return struct_of(*members)
    return (list_of if shape == "list" else map_of)(members[0])


def random_table(rng, held, row_count, only_guessed=False, whole=False):
    """A random schema of some traits that are `held`, or the `whole` of them."""
    traits = {
        name: trait
        for name, trait in VALUES.items()
        if name in held and (trait.is_guessed or not only_guessed)
    }
    chosen = rng.sample(list(traits.values()), len(traits) // (1 if whole else 2))
    if shapes := [shape for shape in ("list", "struct", "map") if shape in traits]:
        chosen += [nested(rng, list(traits.values()), shapes, 3) for _ in range(3)]
    is_free = "any column name" in held
    parts = [each for each in WORDS + SPACES if each != "😀" or "emoji in a column name" in held]
    names = [f"c{i}{words(rng, parts) * is_free}z" for i in range(len(chosen))]
    return Table(rng, dict(zip(names, chosen, strict=True)), held, row_count)
