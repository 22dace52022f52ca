"""Random tables survive pairs of formats by every route, except as formats.py declares.

Each format meets itself and a few others. INTO_PAIRS=all tries every pair, and INTO_SEED draws
other tables and pairs.
"""

import itertools
import json
import os
import random
import re

import pytest
from formats import FORMATS, LONG, table_for_docs
from harness import PROJECT, SANITIZED
from random_tables import random_table, table_with
from traits import SHAPES, TRAITS

SEED = os.environ.get("INTO_SEED", "")
IS_WIDE = os.environ.get("INTO_PAIRS") == "all"
ROW_COUNT = 100
MANY_ROWS = 600
NUMBERS = itertools.count()


def pairs():
    if IS_WIDE:
        return list(itertools.product(FORMATS, repeat=2))
    names = list(FORMATS)
    steps = [0, *random.Random(SEED).sample(range(1, len(names)), 1 if SANITIZED else 2)]
    return [(name, names[i - step]) for step in steps for i, name in enumerate(names)]


@pytest.fixture
def rng(request):
    return random.Random(request.node.name + SEED)


@pytest.fixture(scope="module")
def databases():
    return {}


@pytest.fixture
def new_uri(request, databases):
    """Gives a target in a format that does not exist yet."""

    def new(name):
        item = f"t{next(NUMBERS)}"
        if FORMATS[name].uri:
            return FORMATS[name].uri.format(item)
        server = request.getfixturevalue(name)
        if name not in databases:
            databases[name] = server.new_database()
        return server.uri(databases[name], item)

    return new


def routes(folder, words, new_target):
    """Converts by the cheapest route, and without each of its edges. Gives each target."""
    target = new_target()
    route = folder.report(*words, target)["route"]
    yield target
    for edge in route:
        other = [*words, target := new_target(), "--exclude-edge", edge["edge"]]
        done = folder.call(*other, "--json")
        if done.returncode == 0:
            assert edge not in json.loads(done.stdout)["route"]
            yield target
        else:
            assert "no route" in done.stderr.lower(), done.stderr


def expect(folder, table, uri, *words):
    assert table.difference(folder, uri, *table.pins(folder, uri), *words) is None


@pytest.mark.parametrize(("first", "second"), pairs())
def test_a_random_table_survives_a_pair_by_each_route(folder, rng, new_uri, first, second):
    table = random_table(rng, FORMATS[first].held & FORMATS[second].held, ROW_COUNT)
    folder.into(*table.source(folder), source := new_uri(first))
    for target in routes(folder, [source, *table.pins(folder, source)], lambda: new_uri(second)):
        expect(folder, table, target)


@pytest.mark.parametrize(("first", "second"), [p for p in pairs() if FORMATS[p[0]].guesses])
def test_text_survives_without_any_type_being_named(folder, rng, new_uri, first, second):
    held = FORMATS[first].held & FORMATS[second].held
    table = random_table(rng, held, ROW_COUNT, only_guessed=True)
    folder.into(*table.source(folder), source := new_uri(first))
    assert table.difference(folder, source) is None
    if FORMATS[second].guesses:
        for target in routes(folder, [source], lambda: new_uri(second)):
            assert table.difference(folder, target) is None


@pytest.mark.parametrize("name", FORMATS)
def test_all_that_is_held_survives_appending_threads_and_vector_levels(folder, rng, new_uri, name):
    held = FORMATS[name].held - {LONG, *FORMATS[name].notes_in_append}
    table = random_table(rng, held, MANY_ROWS // 2, whole=True)
    folder.into(*table.source(folder), uri := new_uri(name))
    folder.into(*table.source(folder), uri, "--append")
    table.repeat()
    pins = table.pins(folder, uri)
    for threads, simd in [("1", "portable"), ("3", "avx2"), ("8", "avx512")]:
        assert table.difference(folder, uri, *pins, "--threads", threads, "--simd", simd) is None


def fate(folder, table, uri):
    done = folder.call(*table.source(folder), uri, "--json")
    if done.returncode:
        assert done.returncode == 1 and re.search("column '|'v", done.stderr), done.stderr
        assert folder.call("head", uri).returncode == 1
        return "refused"
    found = folder.call("discover", uri, "--json")
    if not (difference := table.difference(folder, uri, *table.pins(folder, uri))):
        return "held"
    notes = [*json.loads(done.stdout)["notes"], *json.loads(found.stdout)["notes"]]
    return "noted" if [note for note in notes if "widths" not in note] else difference


@pytest.mark.parametrize("name", FORMATS)
def test_what_a_format_cannot_hold_is_refused_or_noted(folder, rng, new_uri, name):
    about = FORMATS[name]
    declared = dict.fromkeys(TRAITS if IS_WIDE else SHAPES, "held")
    declared |= dict.fromkeys(about.refuses, "refused") | dict.fromkeys(about.notes, "noted")
    found = {trait: fate(folder, table_with(rng, trait), new_uri(name)) for trait in declared}
    assert found == declared


def test_the_docs_have_the_table():
    assert table_for_docs() in (PROJECT / "docs/exactness.md").read_text()
