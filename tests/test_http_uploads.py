"""The ways in which data comes to the daemon, and formats are named."""

import gzip
import json
import random
import socket
from contextlib import closing

import pytest
from daemons import ORDERS, form, serving
from harness import SANITIZED
from servers import wait_until


@pytest.fixture
def lines(root):
    return root.into("orders.csv", "-", "--to", "jsonl").stdout


def test_headers_stand_for_formats(bare, lines):
    def convert(accept, body=ORDERS, query="", **headers):
        return bare.send(
            "/v1/stream" + query,
            body,
            Accept=accept,
            **{"Content-Type": "text/csv; charset=utf-8", **headers},
        )

    assert convert("application/x-ndjson").body == lines
    assert convert("text/csv;q=0.5, image/png, application/jsonl;q=0.8, */*").body == lines
    assert convert("text/csv", query="?to=jsonl").body == lines
    assert convert("application/jsonl", lines, "?from=jsonl").body == lines
    assert convert("application/jsonl", lines, "?filename=A.JSONL").body == lines
    assert convert("text/csv", gzip.compress(ORDERS), **{"Content-Encoding": "gzip"}).body == ORDERS
    assert (
        convert("text/csv", gzip.compress(ORDERS)[:-9], **{"Content-Encoding": "gzip"}).status
        == 422
    )
    assert (convert("image/png").status, convert("*/*").status) == (406, 400)
    assert bare.ask("/v1/discover", ORDERS, **{"Content-Type": "text/csv"})["rows"] == 4
    asked = json.dumps({"options": {"from": "csv", "to": "jsonl"}})
    assert bare.send("/v1/stream", ORDERS, **{"Into-Request": asked}).body == lines


def test_no_bytes_of_an_earlier_request_show(bare):
    path = "/v1/stream?from=csv&to=csv"
    for query, body, result in [
        ("", b"a\n1\n", b"a\n1\n"),
        ("&dry-run", ORDERS, b""),
        ("&to-header=false", b"a\n", b""),
    ]:
        assert bare.send(path, ORDERS).body == ORDERS
        wait_until(lambda: bare.metric("into_spool_bytes") == 0, "the files' return")
        assert bare.send(path + query, body).body == result


def test_forms(bare, lines):
    def send(*parts, cut=0):
        body, headers = form(*parts)
        return bare.send("/v1/stream", body[: len(body) - cut], **headers)

    assert send(("file", gzip.compress(ORDERS), "o.csv.gz"), ("to", b"jsonl")).body == lines
    answer = send(
        ("to", b"csv"),
        ("from-header", b"false"),
        ("flatten", b""),
        ("data", b"1,2\n", "a.csv"),
        ("to-header", b"false"),
    )
    assert answer.body == b"1,2\n"
    assert send(("to", b"csv"), ("a", ORDERS, "a.csv"), ("b", ORDERS, "b.csv")).status == 400
    assert send(("to", b"csv"), ("file", ORDERS, "a.csv"), cut=12).status == 400


def test_a_form_arrives_whole_however_it_is_cut(bare):
    chance = random.Random(7)
    cells = [b"-", b"--edg", b"\r\n-", b"\r\n--edg", b"\r", b"x" * 900]
    data = b"a\n" + b"".join(b'"k%s"\n' % b"".join(chance.choices(cells, k=5)) for _ in range(2000))
    body, headers = form(("to", b"jsonl"), ("file", data, "a.csv"))
    wanted = bare.send("/v1/stream?from=csv&to=jsonl", data).body
    for _ in range(5):
        cuts = sorted(
            {0, len(body), *chance.sample(range(len(body)), 300), *chance.sample(range(200), 20)}
        )
        pieces = [body[a:b] for a, b in zip(cuts, cuts[1:], strict=False)]
        assert bare.send("/v1/stream", iter(pieces), **headers).body == wanted


def test_size_costs_no_memory(folder):
    with serving(folder) as daemon:
        piece = b"1234567,abcdefghijklmnopqrstuvw\n" * 32768
        response = daemon.send("/v1/stream?from=csv&to=jsonl", iter([b"a,b\n", *[piece] * 48]))
        assert response.body == b'{"a":1234567,"b":"abcdefghijklmnopqrstuvw"}\n' * 32768 * 48
        with open(f"/proc/{daemon.process.pid}/status") as status:
            peak_kib = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        assert SANITIZED or peak_kib < 24 << 10
        wait_until(lambda: daemon.metric("into_spool_bytes") == 0, "an empty spool")


@pytest.mark.parametrize("meanwhile", ["nothing", "another", "leaving"])
def test_a_large_upload_is_converted_as_it_arrives(folder, meanwhile):
    body, path = b"a,b\n" + b"1234567,abcdefg\n" * 400_000 + b"x,y\n", "/v1/stream?from=csv&to=csv"
    with serving(folder, "--max-running", 1) as daemon, closing(daemon.connect()) as connection:
        connection.request(
            "POST", path, body[:-9999], {"Content-Length": str(len(body)), "X-Request-Id": "mine"}
        )
        wait_until(
            lambda: json.loads(daemon.send("/v1/requests/mine", method="GET").body).get("rows"),
            "rows",
        )
        if meanwhile == "another":
            assert daemon.send(path, body).body == body
        if meanwhile == "leaving":
            connection.close()
        else:
            connection.send(body[-9999:])
            assert connection.getresponse().read() == body
        wait_until(
            lambda: (
                not daemon.metric("into_spool_bytes") + daemon.metric('into_running{lane="large"}')
            ),
            "its end",
        )


def test_a_small_upload_may_have_a_large_result(bare):
    data = b"a\n" + b"x" * 999 + b"\n"
    response = bare.send(
        "/v1/stream?from=csv.gz&to=csv", gzip.compress(data + data[2:] * 60_000, 9)
    )
    assert response.body == data + data[2:] * 60_000


def test_the_spool_has_a_limit(folder):
    with serving(folder, "--max-spool", "1M") as daemon:
        path = "/v1/stream?from=csv&to=jsonl"
        many = b"a_long_name_of_a_column\n" + b"1\n" * 100_000
        for body in (many * 6, iter([many] * 6), many):
            assert daemon.ask(path, body, status=507)["type"].endswith("spool-full")
        wait_until(lambda: daemon.metric("into_spool_bytes") == 0, "an empty spool")
        assert daemon.send(path, ORDERS).status == 200


def test_what_a_sort_spills_counts_too(folder, root):
    root.into("orders.csv", "a.db::t")
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
    options = {"query": endless + "SELECT hex(randomblob(500)) AS t FROM n", "type": "t=string"}
    request = {
        "source": "a.db",
        "target": "a.csv",
        "options": {**options, "sort": "t", "memory": "32M"},
    }
    with serving(folder, "--root", root.path, "--max-spool", "1M", "--time-limit", 60) as daemon:
        assert daemon.ask("/v1/convert", request, status=507)["type"].endswith("spool-full")
        assert daemon.metric("into_spool_bytes") == 0


def test_slow_clients_are_cut_off(folder):
    head = (
        b"POST /v1/stream?from=csv&to=csv HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999\r\n"
    )
    with serving(folder, "--idle-timeout", "1") as daemon:
        connections = [socket.create_connection(("127.0.0.1", daemon.port)) for _ in range(2)]
        connections[0].sendall(head + b"X-Slow: ")
        connections[1].sendall(head + b"\r\n")

        def all_are_cut():
            for each in list(connections):
                try:
                    each.sendall(b"a")
                except OSError:
                    each.close()
                    connections.remove(each)
            return not connections

        wait_until(all_are_cut, "the cut")


def test_a_workspace_takes_the_place_of_the_root(bare, root):
    root.into("orders.csv", "shop.db::orders")
    place = "/v1/workspaces/" + (own := bare.ask("/v1/workspaces", status=201)["id"])
    inside = {"Into-Workspace": own}
    bare.ask(place + "/in/shop.db", (root / "shop.db").read_bytes(), method="PUT")
    bare.ask("/v1/convert", {"source": "in/shop.db::orders", "target": "../../a.csv"}, **inside)
    assert {file["path"]: file["changed"] for file in bare.get(place)["files"]} == {
        "in/shop.db": False,
        "a.csv": True,
    }
    assert bare.send(place + "/a.csv", method="GET").body == root.into("shop.db", "csv://-").stdout
    bare.ask("/v1/discover", {"source": str(root / "orders.csv")}, status=404, **inside)
    for path in ("/../a.csv", "/in/%2e%2e/%2e%2e/a.csv", "//a.csv"):
        bare.ask(place + path, ORDERS, method="PUT", status=400)
    bare.get(place + "/..", status=403)
    bare.get(place + "/in", status=400)
    bare.ask(place, method="DELETE")
    bare.ask("/v1/discover", {"source": "a.csv"}, status=404, **inside)
    wait_until(lambda: bare.metric("into_spool_bytes") == 0, "an empty spool")
