"""The manual's pages, their examples, and a scratch world in which those can be run."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from daemons import serving
from harness import BUILD, PROJECT

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```\n", re.M | re.S)

# What a source holds, by the start of its name. Any other has all the columns that examples use.
TABLE = """\
id,placed,day,year,city,customer,item,quantity,count,price,amount,net,status,trip_id,fare,distance,payment
1,2024-01-25 09:15:00,2024-01-02,2024,Oslo,1,tea,2,2,620.25,1240.5,10.5,paid,7,52.5,21,cash
2,2024-02-03 17:40:12,2024-01-03,2023,Kochi,2,jam,1,1,9.25,9.25,3.25,new,8,8.25,3,card
"""
TABLES = {
    "customers": "id,income\n1,37\n2,69\n3,\n4,40\n5,57\n",
    "events": "id,user,value\n" + '1,"{""id"":5}",150\n',
    "matrix": "a,b\n1,2\n3,4\n",
    "sensors": "id,name,count,value\n1,boiler,3,0.5\n",
    "visits": "id,city\n1,Oslo\n",
}
# Files that are no table of ours.
FILES = {
    "report.sql": "SELECT * FROM orders WHERE day = :day;",
    "export.json": (PROJECT / "examples/export.json").read_text(),
    "codes.csv": "zip;city\n01067;Dresden\n",
    "analyse.py": "import sys\nassert sys.stdin.buffer.read(4) == b'\\xff' * 4\n",
    "plan.yml": "rules:\n- ReadRule: {uri: orders.csv}\n- WriteRule: {uri: out/orders.parquet}\n",
}
LOG = '10.0.0.1 - - [25/Jan/2024:09:15:00 +0100] "GET / HTTP/1.1" 304 -\n'

# `ssh HOST COMMAND` in a pipe only stands for another program.
PRELUDE = 'ssh() { mkdir far && cd far && sh -c "$2"; }\n'
PROGRAMS = {"into", "intod", "curl", "cat", "python3", "ssh"}
LOCAL_SCHEMES = {"s3", "sqlite", "records", "hdfstore", "csv", "jsonlines", "lines", "fixed"}


@dataclass
class Example:
    page: str
    language: str
    text: str

    def __str__(self):
        return f"{self.page}: {self.text.splitlines()[0][:48]}"


def examples_of(page):
    for indent, language, text in FENCE.findall(page.read_text()):
        text = re.sub(f"(?m)^{indent}", "", text)
        is_shell = not language and text.startswith("into ")
        yield Example(str(page.relative_to(PROJECT)), "sh" if is_shell else language, text)


def commands_of(script):
    return [line for line in re.split(r"(?<!\\)\n", script) if line.strip() and line[0] != "#"]


def pipeline_of(command):
    """The words of each program in the command."""
    words = shlex.shlex(command.replace("\\\n", " "), punctuation_chars="|&;", posix=True)
    words.whitespace_split = True
    programs = [[]]
    for word in words:
        if word in ("|", "&", "&&", "||", ";") and not programs[-1][-1].startswith("--"):
            programs.append([])
        else:
            programs[-1].append(word)
    return [each for each in programs if each]


class World:
    """A folder, and the tests' servers under the names that an example gives them."""

    def __init__(self, folder, request, ending):
        self.folder, self.fixture, self.ending = folder, request.getfixturevalue, ending
        self.places = {}
        self.variables = {
            "PATH": os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.defpath]),
            "HOME": str(folder.path),
            "TOKEN": "made-up",
            "PYTHONPATH": str(PROJECT / "python"),
            "INTO_LIBRARY": str(BUILD / "libinto.so"),
        }
        folder.write(".curlrc", "fail-with-body\nsilent\nshow-error\n")

    def database(self, scheme, host, name):
        server = self.fixture(scheme)
        made = server.new_database()
        if scheme == "postgresql":
            server.sql(made, "CREATE SCHEMA sales")
        return server.uri(made)

    def bucket(self, name):
        return f"s3://{self.fixture('s3').server.new_database()}/"

    def site(self):
        def answer(request):
            ending = request.path.split(".", 1)[1]
            request.reply(
                200, self.folder.into("-", "-", "--from=csv", "--to", ending, stdin=TABLE).stdout
            )

        return self.fixture("web")(answer).url

    def login(self):
        server = self.fixture("sshd")
        self.folder.write(".ssh/known_hosts", server.known_as("host"))
        shutil.copy(server.path / "user", self.folder / ".ssh/id_ed25519")
        (self.folder / "far/in").mkdir(parents=True)
        return f"{server.start_of_uri}{self.folder / 'far'}/"

    def start_daemon(self, *words, **variables):
        started = self.ending.enter_context(serving(self.folder, *words, **variables))
        self.variables["URL"] = started.url
        if started.token:
            self.variables["TOKEN"] = self.variables["INTO_TOKEN"] = started.token
            (self.folder / ".local").mkdir()
            (self.folder / ".local/state").symlink_to(self.folder / "state")

    def need_daemon(self, script):
        """One that the example takes for granted, with a root if it names a connection."""
        if "intod" in script or not re.search(r"\$URL|:8642", script):
            return
        if '"@' not in script:
            return self.start_daemon()
        self.folder.write("connections.json", json.dumps({"shop": "sqlite:///shop.db"}))
        self.start_daemon("--root", self.root(), "--connections", self.folder / "connections.json")

    def root(self):
        self.folder.write("root/orders.csv", TABLE)
        return str(self.folder / "root")

    def localise(self, text):
        """Puts ours in the place of each host. An example that names any other is not run."""
        for pattern, make in [
            (r"(postgresql|mysql|mongodb)://(?:[^/@\s]*@)?([^/\s]+)/(\w+)", self.database),
            (r"s3://([\w.-]+)/", self.bucket),
            (r"https?://example\.(?:com|org)", self.site),
            (r"ssh://\w+@[\w.]+:", self.login),
            (r"http://127\.0\.0\.1:8642", lambda: self.variables["URL"]),
            (r"/srv/data", self.root),
        ]:

            def place(found, make=make):
                key = make.__name__, found.groups()
                return self.places.get(key) or self.places.setdefault(key, make(*found.groups()))

            text = re.sub(pattern, place, text)
        for scheme, host in re.findall(r"(\w+)://([^/\s'\"]*)", text):
            is_ours = any(f"{scheme}://{host}" in each for each in self.places.values())
            assert is_ours or scheme in LOCAL_SCHEMES, f"no server stands for {scheme}://{host}"
        return text

    def supply(self, uri, *words):
        """Makes the source unless it is there, and gives what is to be dropped afterwards."""
        if uri.split("::")[0] in FILES:
            self.folder.write(uri.split("::")[0], FILES[uri.split("::")[0]])
        if uri.split("::")[0] in FILES or uri == "-" or uri.startswith("http"):
            return []
        uri = re.sub(r"(?<=/)::\*$", "", uri).replace("::*", "::orders").replace("*", "1")
        if re.fullmatch(r"\w+\.db|(postgresql|mysql|mongodb)://[^/]*/\w+", uri):
            uri += "::orders"
        if "://" not in uri:
            (self.folder / uri.split("::")[0]).parent.mkdir(parents=True, exist_ok=True)
        name = re.split(r"[/:]", uri)[-1]
        table = next((TABLES[each] for each in TABLES if name.startswith(each)), TABLE)
        words += ("--type=user=struct<id:int64>",) * name.startswith("events")
        seed = (LOG, "--from=lines") if ".log" in name else (table, "--from=csv")
        made = self.folder.report("-", uri, "--if-exists=skip", seed[1], *words, stdin=seed[0])
        return [uri] * (made["status"] == "done")

    def supply_for(self, words):
        if words[0] != "into":
            named = re.findall(r"(?:^cat |@|-T )(\w+\.[\w.]+)|(\w+\.py)", " ".join(words))
            return [uri for each in named for uri in self.supply("".join(each))]
        words = words[3:] if words[1] == "--server" else words[1:]
        if words[0] == "run":
            (self.folder / "out").mkdir()
            return self.supply(words[1]) + self.supply("orders.csv")
        if words[0] == "sql":
            return self.supply(words[1]) + self.supply(words[2])
        if "--suffix" in words:
            return self.supply(words[1] + "a" + words[-1], "--to=csv")
        if "upsert" in words:
            self.supply(words[1], "--primary-key=id")
        layout = words[words.index("--struct") :][:2] if words[0].startswith("records:") else []
        return self.supply(words[words[0] in ("discover", "describe", "head", "drop")], *layout)

    def run(self, *words):
        environment = {name: value for name, value in os.environ.items() if name[:5] != "INTO_"}
        done = subprocess.run(
            words,
            cwd=self.folder.path,
            env=environment | self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
        )
        printed = done.stdout.decode(errors="replace")
        assert done.returncode == 0, f"{words[-1]}\n{printed}{done.stderr.decode()}"
        return printed

    def run_command(self, command):
        command = self.localise(command)
        programs = pipeline_of(command)
        assert {words[0] for words in programs} <= PROGRAMS, f"list it in NOT_RUN: {command}"
        if programs[0][0] == "intod":
            assert "--listen" not in programs[0], f"list it in NOT_RUN: {command}"
            return self.start_daemon(*programs[0][1:])
        supplied = [uri for words in programs for uri in self.supply_for(words)]
        printed = self.run("bash", "-euo", "pipefail", "-c", PRELUDE + command)
        # A later command may make a file of that name.
        for uri in supplied:
            self.folder.call("drop", uri)
        if "/v1/jobs" in command:
            job = json.loads(printed)
            self.variables["ID"] = job["id"]
            assert "wait=" not in command or job["state"] == "done", printed
        return printed

    def run_script(self, script):
        self.need_daemon(script)
        return [self.run_command(each) for each in commands_of(script)]
