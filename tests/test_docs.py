"""The manual is true: its examples run as written, its links lead somewhere, its options exist.

A source that an example names is made on the spot (see pages.py). An example that needs more goes
into SHOWN, or with its reason into NOT_RUN.
"""

import json
import re
import sys
from contextlib import ExitStack
from functools import cache

import pytest
from harness import BUILD, PROJECT, SANITIZED, need, output
from pages import FENCE, PAGES, World, examples_of

pytestmark = pytest.mark.skipif(SANITIZED, reason="it tests the pages, not the code")

# By their page and a piece of their text.
NOT_RUN = {
    ("README.md", "scripts/setup"): "it installs packages, and runs this test",
    ("docs/athena.md", "athena://"): "it needs AWS",
    ("docs/cluster.md", "--master yarn"): "it needs a Spark cluster",
    ("docs/cluster.md", "sbatch"): "it needs Slurm",
    ("docs/cluster.md", "kind: Job"): "it needs Kubernetes",
    ("docs/cluster.md", "@task"): "it needs Airflow",
    ("docs/cluster.md", "export INTO_SECRETS"): "it only sets a variable for a cluster",
    ("docs/deploying.md", "docker "): "it needs Docker",
    ("docs/deploying.md", "kubectl"): "it needs Kubernetes",
    ("docs/deploying.md", "systemctl"): "it installs a service",
    ("docs/service.md", "--listen 0.0.0.0"): "it listens beyond loopback, and reads /etc",
}
# Those of other programs, where a page has them without the program's name.
FOREIGN_OPTIONS = {"additional-python-modules", "read-only"}


def shown_reject(world, text):
    world.folder.write("orders.csv", "name,quantity\nx,1\ny,2,3\n")
    world.run_script(next(examples_of(PROJECT / "docs/rejects.md")).text)
    assert world.folder.text("bad.jsonl") == text


def shown_checks(world, text):
    world.folder.write("a.csv", "id,income,status\n1,5,new\n1,5,new\n2,-1,paid\n3,5,lost\n")
    words = ["--schema", world.folder.write("schema.json", text), "--rejects", "bad.jsonl"]
    assert world.folder.report("a.csv", "a.jsonl", *words)["rows_rejected"] == 3


def shown_connections(world, text):
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), "made-up")
    text = re.sub(r"\w+\.internal", "127.0.0.1", text)
    path = world.folder / world.folder.write("connections.json", text)
    world.start_daemon("--connections", path, **variables)


def shown_as(format, row):
    def compare(world, text):
        written = world.folder.into("-", "-", "--from=jsonl", "--to", format, stdin=json.dumps(row))
        assert written.stdout.decode() == text

    return compare


def shown_format(world, text):
    start = '#include "converters/rows/rows.h"\n#include "graph/stage.h"\n'
    start += "extern const option_spec read_options[];\nextern const reader_ops fixed_reader;\n"
    source = world.folder.write("format.c", start + text)
    world.run("cc", "-fsyntax-only", "-D_GNU_SOURCE", "-Werror", f"-I{PROJECT}", source)


# Output, and files that are no program.
SHOWN = {
    ("docs/rejects.md", '"reason"'): shown_reject,
    ("docs/rejects.md", '"constraints"'): shown_checks,
    ("docs/service.md", '"shop": "postgresql'): shown_connections,
    ("docs/formats/xml.md", "<?xml"): shown_as("xml", {"id": 1, "unit price": 2.5, "note": None}),
    ("docs/formats/markdown.md", "| id |"): shown_as("markdown", {"id": 1, "name": "a|b"}),
    ("docs/adding-a-format.md", "fixed_converter"): shown_format,
}


def run_session(world, text):
    """Commands after a `$`, each with all that it prints."""
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
        assert world.run_command(command) == shown


def run_python(world, text):
    need("pandas")
    text = world.localise(text)
    for source in re.findall(r'into\([^"]*, "([^"]+)"', text):
        world.supply(source)
    world.run(sys.executable, "-c", text)


def run_c(world, text):
    world.supply(re.search(r'"(.*?)"', text)[1])
    program = f"#include <into.h>\n#include <stdio.h>\nint main(void) {{\n{text}}}\n"
    linking = [f"-I{PROJECT}/lib", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-linto"]
    world.run("cc", "-Wall", "-Werror", world.folder.write("main.c", program), *linking)
    assert world.run("sh", "-c", "./a.out 2>&1") == ""


def run_plan(world, text):
    """A bare list of rules gets a source and a target from the command."""
    plan = world.folder.write(
        "example.yml", world.localise(text if "rules:" in text else f"rules:\n{text}")
    )
    sources = re.findall(r'ReadRule: \{uri: "?([^",}]+)', world.folder.text(plan))
    for source in sources or ["orders.csv"]:
        world.supply(source)
    context = [
        f"--context={name}=2" for name in re.findall(r"context\.(\w+)", text) * (not sources)
    ]
    world.folder.into(
        *["run", plan] if sources else ["orders.csv", "a.csv", "--plan", plan], *context
    )


RUNNERS = {"sh": World.run_script, "python": run_python, "c": run_c, "yaml": run_plan}
EXAMPLES = [each for page in PAGES for each in examples_of(page)]


def keys_for(example, table):
    return [key for key in table if key[0] == example.page and key[1] in example.text]


@pytest.fixture
def world(folder, request):
    with ExitStack() as ending:
        yield World(folder, request, ending)


@pytest.mark.parametrize(
    "example", [each for each in EXAMPLES if not keys_for(each, NOT_RUN)], ids=str
)
def test_an_example_runs(world, example):
    if keys := keys_for(example, SHOWN):
        runner = SHOWN[keys[0]]
    else:
        runner = run_session if example.text.startswith("$ ") else RUNNERS.get(example.language)
    assert runner, "add the example to SHOWN or to NOT_RUN"
    runner(world, example.text)


def test_the_examples_of_the_help_run(world):
    shown = re.search(r"Examples:\n(.*?)\n\n", help_of("into"), re.S)[1]
    world.run_script(re.sub(r"(?m)^ +", "", shown))


def test_the_lists_name_only_examples_that_are_there():
    used = {key for each in EXAMPLES for key in keys_for(each, NOT_RUN | SHOWN)}
    assert used == set(NOT_RUN | SHOWN)


@cache
def help_of(program):
    return output(BUILD / program, "--help")


@cache
def options_of(program):
    """With the prefixes that each may have, as the completions list them."""
    names = re.findall(r"names\+=' --(.*)'", output(BUILD / program, "--manual", "bash"))
    names += ["from-compression", "to-compression"] * (program == "into")
    return {*names, *(f"no-{each}" for each in names)}


def snippets_of(page):
    """Each command of an example, and each piece of code within the text."""
    for example in examples_of(page):
        text = re.sub(r'", "|, |"', " ", example.text) if example.language != "sh" else example.text
        yield from re.findall(r"(?m)(?:^|[|$('\[] ?)(intod? (?:\\\n|[^|\n])*)", text)
    yield from re.findall(r"`([^`]+)`", FENCE.sub("", page.read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_options_and_commands_exist(page):
    commands = set(re.findall(r"(?m)^  into ([a-z]+) ", help_of("into").split("Examples:")[0]))
    unknown = []
    for snippet in snippets_of(page):
        first, second, *_ = [*snippet.split(), "", ""]
        programs = ["into", "intod"] if first.startswith("--") else {first} & {"into", "intod"}
        for name in re.findall(r"(?<![\w-])--([a-z][a-z0-9-]*[a-z0-9])(?![\w-])", snippet):
            if (
                programs
                and name not in FOREIGN_OPTIONS
                and not any(name in options_of(each) for each in programs)
            ):
                unknown.append(f"--{name} in `{snippet}`")
        if first == "into" and re.fullmatch("[a-z]+", second) and second not in commands:
            unknown.append(f"`{snippet}`")
    assert not unknown


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links_of(page):
    text = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / target).resolve() if target else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (target, anchor)


def test_each_page_is_linked_from_another():
    linked = {target for page in PAGES for target, _ in links_of(page) if target != page}
    assert not set(PAGES[1:]) - linked
