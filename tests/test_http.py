"""The daemon, through a plain HTTP client and through `into --server`."""

import json
import os
import socket
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from daemons import ORDERS, serving
from servers import wait_until


def test_an_upload_comes_back_converted(bare, root):
    response = bare.send(
        "/v1/stream?from=csv&to=jsonl&type=order_id%3Dstring", iter([ORDERS[:99], ORDERS[99:]])
    )
    assert (
        response.body
        == root.into("orders.csv", "-", "--to", "jsonl", "--type", "order_id=string").stdout
    )
    assert response.getheader("Content-Type") == "application/x-ndjson"
    assert json.loads(response.getheader("Into-Report"))["rows_written"] == 4
    assert (
        bare.ask("/v1/discover?from=csv", ORDERS)["schema"]
        == root.report("discover", "orders.csv")["schema"]
    )
    assert bare.ask("/healthz", method="GET") == {"status": "ok"}


def test_the_report_fits_a_header(bare):
    def report(names):
        body = (
            f"{','.join(names)}\n{','.join('1' for _ in names)}\n{','.join('NA' for _ in names)}\n"
        )
        return json.loads(
            bare.send("/v1/stream?from=csv&to=csv", body.encode()).getheader("Into-Report")
        )

    assert [column["name"] for column in report(["é😀", "b"])["schema"]] == ["é😀", "b"]
    wide = report([f"c{i}" for i in range(2000)])
    assert "schema" not in wide and "1997 more" in wide["notes"][0]


def test_a_late_failure_or_miss_never_shows_in_the_result(bare):
    many = b"a,b\n" + b"1,x\n" * 500_000
    problem = bare.ask("/v1/stream?from=csv&to=jsonl", many + b"1,2,3\n", status=422)
    assert (problem["line"], problem["excerpt"], problem["type"]) == (
        500_002,
        "1,2,3",
        "urn:into:problem:bad-data",
    )
    assert (
        bare.send("/v1/stream?from=csv&to=jsonl", many + b'K,5"\n').body
        == b'{"a":"1","b":"x"}\n' * 500_000 + b'{"a":"K","b":"5\\""}\n'
    )


def test_wrong_requests(bare):
    assert "--delimiter" in bare.ask("/v1/stream?from=csv&to=jsonl&delimeter=x", status=400)["hint"]
    assert "--from" in bare.ask("/v1/stream?to=jsonl", status=400)["hint"]
    assert "at most" in bare.ask("/v1/stream?from=csv&to=csv&memory=9G", status=400)["detail"]
    for body in (
        b"",
        b"[]",
        b'{"source":"a.csv"} x',
        {"source": 1},
        {"source": "a.csv", "target": "b.csv", "append": True},
        {"source": "-", "target": "csv://-"},
    ):
        bare.ask("/v1/convert", body, status=400)
    bare.ask("/v1/nothing", status=404)
    bare.ask("/v1/convert", method="GET", status=405)
    bare.ask("/v1/convert", status=415, **{"Content-Type": "multipart/form-data; boundary=x"})
    bare.ask("/v1/stream?from=csv&to=csv", status=415, **{"Content-Encoding": "br"})
    bare.ask("/v1/stream?from=csv&to=csv", status=413, **{"Content-Length": str(9 << 20)})
    bare.ask("/v1/stream?from=csv&to=csv", iter([b"a\n" * (5 << 20)]), status=413)


def test_without_a_root_there_are_no_files(bare, root):
    for source in (str(root / "orders.csv"), "orders.csv", "a.db::t"):
        assert (
            "no access to files"
            in bare.ask("/v1/discover", {"source": source}, status=403)["detail"]
        )
    bare.ask(f"/v1/stream?from=csv&target={root / 'new.csv'}", ORDERS, status=403)
    bare.ask(f"/v1/stream?from=csv&to=csv&schema={root / 'orders.csv'}", ORDERS, status=403)


def test_pages_of_other_sites_are_refused(bare):
    bare.ask("/v1/discover?from=csv", ORDERS, status=403, Origin="https://example.com")
    bare.ask("/v1/discover?from=csv", ORDERS, status=403, Host="127.0.0.1.example.com")
    assert bare.ask("/v1/discover?from=csv", ORDERS, Origin=bare.url)["rows"] == 4


def test_a_root_needs_the_token(folder, rooted):
    assert stat.S_IMODE((folder / "state/into/token").stat().st_mode) == 0o600
    for wrong in (
        "",
        "Bearer ",
        f"Bearer {rooted.token[:-1]}",
        f"Bearer {rooted.token}0",
        f"Basic {rooted.token}",
    ):
        rooted.ask("/v1/discover", {"source": "orders.csv"}, status=401, Authorization=wrong)
    assert rooted.ask("/healthz", method="GET", Authorization="") == {"status": "ok"}


def test_a_given_token_is_the_one(folder):
    with serving(folder, "--token-file", folder / folder.write("token", "made-up\n")) as daemon:
        daemon.ask("/v1/discover?from=csv", ORDERS, status=401)
        words = ["discover", "-", "--from", "csv", "--server", daemon.url]
        folder.refuses("needs its token", *words, stdin=ORDERS, env=daemon.environment)
        assert folder.report(*words, "--token-file", "token", stdin=ORDERS)["rows"] == 4
        assert (
            folder.report(
                *words, stdin=ORDERS, env={**daemon.environment, "INTO_TOKEN": "made-up"}
            )["rows"]
            == 4
        )


def test_files_beneath_the_root(rooted, root):
    request = {
        "source": "orders.csv",
        "target": "shop.db::orders",
        "options": {"type": ["zip=int32"], "threads": 1},
    }
    assert rooted.ask("/v1/route", request)["route"][0]["edge"] == "csv.scan"
    assert rooted.ask("/v1/convert", request)["rows_written"] == 4
    rooted.ask("/v1/convert", request, status=409)
    assert (
        rooted.ask("/v1/stream?from=csv&target=shop.db::orders&append", b"order_id\n5\n")[
            "rows_written"
        ]
        == 1
    )
    with closing(sqlite3.connect(root / "shop.db")) as database:
        assert database.execute("select count(*), min(zip) from orders").fetchall() == [(5, 1067)]
    assert rooted.send("/v1/stream?source=orders.csv&to=csv").body == ORDERS
    rooted.ask("/v1/discover", {"source": "absent.csv"}, status=404)
    rooted.ask("/v1/drop", {"target": "orders.csv"})
    assert not (root / "orders.csv").exists()


def test_nothing_outside_the_root_is_reached(folder, rooted, root):
    folder.write("outside/private.csv", "a\n1\n")
    folder.into("outside/private.csv", "outside/private.db::t")
    root.into("orders.csv", "shop.db::t")
    (root / "folder").symlink_to(folder / "outside")
    (root / "up.csv").symlink_to("../outside/private.csv")
    (root / "up.db").symlink_to("../outside/private.db")
    (root / "new.csv").symlink_to("../outside/new.csv")
    before = folder.snapshot()
    for uri in (
        "../outside/private.csv",
        str(folder / "outside/private.csv"),
        "folder/private.csv",
        "up.csv",
        "up.db::t",
        "new.csv",
        "sqlite:///../outside/private.db::t",
    ):
        rooted.ask("/v1/discover", {"source": uri}, status=403)
        rooted.ask(
            "/v1/convert",
            {"source": "orders.csv", "target": uri, "options": {"replace": True}},
            status=403,
        )
        rooted.ask("/v1/drop", {"target": uri}, status=403)
    for query in (
        f"attach '{folder / 'outside/private.db'}' as other",
        f"vacuum into '{folder / 'outside/copy.db'}'",
    ):
        assert rooted.send(
            "/v1/discover", {"source": "shop.db", "options": {"query": query}}
        ).status in (400, 403)
    assert folder.snapshot() == before


def test_requests_at_once_get_their_own_answers(bare):
    def convert(number):
        return bare.send("/v1/stream?from=csv&to=jsonl", b"n\n" + b"%d\n" % number * 40_000).body

    with ThreadPoolExecutor(12) as pool:
        for number, body in enumerate(pool.map(convert, range(48))):
            assert body == b'{"n":%d}\n' % number * 40_000


def test_an_upload_that_breaks_off_writes_nothing(rooted, root):
    with socket.create_connection(("127.0.0.1", rooted.port)) as connection:
        head = "POST /v1/stream?from=csv&target=new.csv HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Authorization: Bearer {rooted.token}\r\nContent-Length: 9999\r\n\r\n"
        connection.sendall(head.encode() + ORDERS)
    wait_until(lambda: any(line.get("status") == 499 for line in rooted.log()), "its end")
    assert os.listdir(root.path) == ["orders.csv"]


@pytest.mark.parametrize(
    ("words", "stdin"),
    [
        ("orders.csv - --to jsonl", b""),
        ("- - --from csv --to json --from-delimiter ;", b"a;b\n1;x\nNA;y\n"),
        ("- - --from csv --to json", b"a,b\n1,2\n3\n"),
        ("- orders.csv --from csv", ORDERS),
        ("- orders.csv --from csv --if-exists skip", ORDERS),
        ("discover orders.csv", b""),
        ("discover - --from csv --json", ORDERS),
        ("head orders.csv -n 2", b""),
        ("route orders.csv a.db::t", b""),
        ("orders.csv a.csv --delimiter ;", b""),
        ("formats", b""),
    ],
)
def test_the_client_prints_what_the_command_prints(rooted, root, folder, words, stdin):
    here = root.call(*words.split(), stdin=stdin)
    there = folder.call(
        *words.split(), stdin=stdin, env={**rooted.environment, "INTO_SERVER": rooted.url}
    )
    assert (there.returncode, there.stdout, there.stderr) == (
        here.returncode,
        here.stdout,
        here.stderr,
    )


def test_the_client_converts_beneath_the_root(rooted, root, folder):
    folder.into("orders.csv", "out.json", "--server", rooted.url, env=rooted.environment)
    assert root.rows("out.json") == root.rows("orders.csv")


def test_the_client_says_when_there_is_no_daemon(folder):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        folder.refuses(
            "Start intod", "formats", "--server", f"http://127.0.0.1:{unused.getsockname()[1]}"
        )
