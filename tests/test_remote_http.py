"""Sources on web servers, good and bad."""

import base64
import gzip
import re
import ssl

import pytest
from daemons import serving
from servers import HOST, output_of, program
from test_s3 import SALES, noise

BIG = noise(8000).encode()


def serve(request, body, version='"1"', ranges=True, cut=None):
    headers = {"ETag": version} if version else {}
    asked = re.match(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
    if not asked or not ranges:
        return request.reply(200, body, headers, cut)
    if int(asked[1]) >= len(body):
        return request.reply(416)
    part = body[int(asked[1]) : int(asked[2] or len(body)) + 1]
    headers["Content-Range"] = f"bytes {asked[1]}-{int(asked[1]) + len(part) - 1}/{len(body)}"
    request.reply(206, part, headers, cut if cut and cut < len(part) else None)


def fetched(folder, url, *words):
    return folder.into(url, "-", "--to", "csv", *words).stdout


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("version", ['"1"', 'W/"1"', None])
def test_any_server_gives_the_rows(folder, web, ranges, version):
    folder.into(folder.write("a.csv", BIG), "a.parquet")
    files = {"/a.csv": BIG, "/a.csv.gz": gzip.compress(BIG, 1), "/small.csv": SALES.encode()}
    files |= {"/a.parquet": (folder / "a.parquet").read_bytes(), "/empty.jsonl": b""}
    url = web(lambda request: serve(request, files[request.path], version, ranges)).url
    for name in ["a.csv", "a.csv.gz", "a.parquet"]:
        assert fetched(folder, f"{url}/{name}") == BIG
    assert fetched(folder, f"{url}/small.csv") == SALES.encode()
    assert folder.rows(f"{url}/empty.jsonl") == []


def test_a_body_without_a_length(folder, web):
    def answer(request):
        request.close_connection = True
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        request.wfile.write(b"%x\r\n%s\r\n" % (len(BIG), BIG))
        request.wfile.write(b"0\r\n\r\n" if "whole" in request.path else b"")

    url = web(answer).url
    assert fetched(folder, f"{url}/whole?format=x", "--from", "csv") == BIG
    folder.refuses("sent less", f"{url}/cut.csv", "a.csv")


def test_a_broken_transfer_resumes(folder, web):
    server = web(lambda request: serve(request, BIG, cut=100_000))
    assert fetched(folder, f"{server.url}/a.csv") == BIG
    assert sum(server.sent) < 1.2 * len(BIG)
    cuts = [None, 400_000, 100_000]
    server = web(lambda request: serve(request, BIG, ranges=False, cut=cuts.pop()))
    assert fetched(folder, f"{server.url}/a.csv") == BIG


@pytest.mark.parametrize("ranges", [True, False])
def test_only_the_same_version_resumes(folder, web, ranges):
    server = web(lambda request: serve(request, BIG, f'"{len(server.seen)}"', ranges, 50_000))
    folder.refuses("changed while it was being read", f"{server.url}/a.csv", "a.csv")


def test_a_short_body_is_an_error(folder, web):
    end_of_row = BIG.index(b"\n", 5000) + 1
    url = web(lambda request: serve(request, BIG, None, False, end_of_row)).url
    folder.refuses("sent less.*cannot resume", f"{url}/a.csv", "a.csv")
    url = web(lambda request: serve(request, BIG, ranges=False, cut=end_of_row)).url
    folder.refuses("sent less", f"{url}/a.csv", "a.csv", "--retries", 1)


def test_statuses(folder, web):
    codes = [200, 429, 503]
    server = web(lambda request: request.reply(codes.pop() if codes else 404, SALES))
    assert fetched(folder, f"{server.url}/a.csv") == SALES.encode()
    folder.refuses("status 404", f"{server.url}/a.csv", "a.csv")
    folder.refuses("takes none", folder.write("b.csv", SALES), f"{server.url}/a.csv", status=2)


def test_a_transfer_that_stands_still_is_given_up(folder, web):
    url = web(lambda request: request.rfile.read(1)).url
    folder.refuses("too slow", f"{url}/a.csv", "a.csv", "--idle-timeout", 1, "--retries", 0)


def test_secrets_go_to_their_own_host_and_are_never_shown(folder, web):
    other = web(lambda request: serve(request, BIG) if "ok" in request.path else request.reply(403))
    home = web(
        lambda request: request.reply(302, "", {"Location": other.url + request.path + "&s=hush"})
    )
    start = home.url.replace("://", "://me:hush%2F@")
    header = ["--http-header", "X-Key: hush"]
    done = folder.into(f"{start}/ü ok.csv?token=hush#part", "a.csv", "--json", *header)
    assert (
        "hush" not in done.stdout.decode() + done.stderr and (folder / "a.csv").read_bytes() == BIG
    )
    _, path, headers = home.seen[0]
    assert path.upper() == "/%C3%BC%20OK.CSV?TOKEN=HUSH" and headers["X-Key"] == "hush"
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"me:hush/").decode()
    assert not any("X-Key" in each or "Authorization" in each for _, _, each in other.seen)
    for url, words in [
        (f"{start}/no.csv?sig=hush", header),
        (f"{start}/nameless?sig=hush", []),
        (f"{start}/no.csv?role=iam::1&sig=hush", []),
        (home.url.replace("://", "://localhost:hush/x@") + "/a.csv", []),
        (f"{start}/ok.csv", ["--http-header", "hush"]),
        (f"{start}/ok.csv", ["--http-header", "A: hush\r\nB: c"]),
    ]:
        done = folder.call(url, "b.csv", "--json", *words)
        assert done.returncode and "hush" not in done.stdout.decode() + done.stderr


def test_redirects_that_lead_nowhere(folder, web):
    url = web(lambda request: request.reply(307, "", {"Location": "/again.csv"})).url
    folder.refuses("more than 10 times", f"{url}/a.csv", "b.csv")
    local = (folder / folder.write("local.csv", SALES)).as_uri()
    url = web(lambda request: request.reply(302, "", {"Location": local})).url
    assert folder.call(f"{url}/a.csv", "b.csv").returncode and not (folder / "b.csv").exists()


def test_tls_is_verified(folder, web):
    words = f"req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}"
    output_of([program("openssl"), *words.split(), "-keyout", "key", "-out", "ca"], cwd=folder.path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "ca", folder / "key")
    url = web(lambda request: serve(request, BIG), tls).url
    folder.refuses("not trusted", f"{url}/a.csv", "a.csv")
    assert fetched(folder, f"{url}/a.csv", "--ca-file", "ca") == BIG
    folder.refuses(
        "not trusted", f"{url.replace(HOST, 'localhost')}/a.csv", "a.csv", "--ca-file", "ca"
    )
    plain = web(lambda request: serve(request, BIG))
    url = web(lambda request: request.reply(302, "", {"Location": f"{plain.url}/a.csv"}), tls).url
    folder.refuses("without TLS", f"{url}/a.csv", "a.csv", "--ca-file", "ca")
    assert not plain.seen


def test_the_daemon_reaches_only_allowed_hosts_and_uses_no_proxy(folder, root, web):
    other = web(lambda request: serve(request, BIG))
    onward = {"Location": f"{other.url}/a.csv"}
    home = web(
        lambda request: (
            request.reply(302, "", onward) if "away" in request.path else serve(request, BIG)
        )
    )
    words = ["--root", root.path, "--allow", f"{HOST}:{home.port}"]
    with serving(folder, *words, http_proxy=other.url, no_proxy="", NO_PROXY="") as daemon:
        for source in [f"{other.url}/a.csv", f"{home.url}/away.csv"]:
            daemon.ask("/v1/convert", {"source": source, "target": "a.csv"}, 403)
        daemon.ask("/v1/convert", {"source": f"{home.url}/a.csv", "target": "a.csv"})
    assert not other.seen and (root / "a.csv").read_bytes() == BIG


def test_a_second_scheme_shows_no_password(folder):
    done = folder.refuses("--from", "csv://https://ada:s3cret@127.0.0.1/a", "a.csv", status=2)
    assert "s3cret" not in done.stderr
