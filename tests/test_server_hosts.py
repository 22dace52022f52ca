"""Which servers a daemon reaches, and with whose credentials. All are this suite's own."""

import json
import select
import socket
from contextlib import contextmanager

import pytest
from daemons import ORDERS, serving
from harness import need
from servers import HOST, PASSWORD, USER, MongoDB, wait_until


@contextmanager
def untouched_port():
    """A port of ours that is not allowed, and that nobody may connect to."""
    with socket.create_server((HOST, 0)) as listener:
        yield listener.getsockname()[1]
        assert not select.select([listener], [], [], 0)[0]


def discover(daemon, uri, status, **options):
    return daemon.ask("/v1/discover", {"source": uri, "options": options}, status=status)


@pytest.mark.parametrize("kind", ["postgresql", "mysql", "mongodb"])
def test_allowed_hosts_and_named_connections(request, folder, kind):
    server = request.getfixturevalue(kind)
    database = server.new_database()
    uri = server.uri(database)
    names = {"shop": {"uri": uri.replace(PASSWORD, "${SECRET}"), "options": {"lock-timeout": 9}}}
    words = [
        "--allow",
        f"{HOST}:{server.port}",
        "--connections",
        folder / folder.write("names.json", json.dumps(names)),
    ]
    with serving(folder, *words, SECRET=PASSWORD) as daemon, untouched_port() as other:
        report = daemon.ask("/v1/stream?from=csv&target=@shop::t", ORDERS)
        assert (report["target"], report["rows_written"]) == ("@shop::t", 4)
        assert (
            discover(daemon, uri + "::t", 200)["schema"]
            == discover(daemon, "@shop::t", 200)["schema"]
        )
        job = daemon.outcome(daemon.submit({"source": "@shop::t", "target": "@shop::u"}))
        assert job["report"]["rows_written"] == 4
        assert daemon.get("/v1/access")["connections"] == ["shop"]
        assert PASSWORD not in json.dumps(job) + daemon.log_path.read_text()

        here = f"{HOST}:{server.port}"
        for hosts in (
            f"{HOST}:{other}",
            f"{here},{HOST}:{other}",
            f"localhost:{server.port}",
            str(folder.path).replace("/", "%2F") + "%2Fa.sock",
        ):
            assert "--allow" in discover(daemon, uri.replace(here, hosts) + "::t", 403)["hint"]
        file = folder / "names.json"
        for parameter in {
            "postgresql": [
                f"port={other}",
                f"host={folder.path}",
                f"hostaddr={HOST}",
                f"passfile={file}",
                f"sslkey={file}",
                "service=a",
            ],
            "mysql": [
                f"socket={folder / 'a.sock'}",
                f"read_default_file={file}",
                f"ssl_key={file}",
            ],
            "mongodb": [
                f"tlsCertificateKeyFile={file}",
                f"tlsCAFile={file}",
                "authMechanism=GSSAPI",
            ],
        }[kind]:
            discover(daemon, f"{uri}?{parameter}::t", 403)
        for rest in (f"?port={other}::t", "/other::t", f"@{HOST}:{other}/a::t"):
            assert daemon.send("/v1/discover", {"source": "@shop" + rest}).status in (400, 404)
        discover(daemon, "@shop::t", 403, **{"lock-timeout": 1})
        discover(daemon, "@absent::t", 404)


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_the_daemons_credentials_are_not_the_callers(request, folder, kind):
    server = request.getfixturevalue(kind)
    uri = server.uri(server.new_database()).replace(":" + PASSWORD, "")
    (folder / folder.write(".pgpass", f"*:*:*:{USER}:{PASSWORD}\n")).chmod(0o600)
    folder.write(".my.cnf", f"[client]\npassword={PASSWORD}\n")
    secrets = {
        "HOME": str(folder.path),
        "PGPASSWORD": PASSWORD,
        "MYSQL_PWD": PASSWORD,
        "PGUSER": USER,
    }
    with serving(folder, INTO_ALLOW=f"a.test,{HOST}:{server.port}", **secrets) as daemon:
        folder.into("discover", uri, env={**daemon.environment, **secrets})
        assert "--allow" not in discover(daemon, uri, 403).get("hint", "")
        assert "its user" in discover(daemon, uri.replace(USER + "@", ""), 403)["detail"]


def test_a_replica_set_cannot_name_other_hosts(folder):
    pymongo = need("pymongo")
    with (
        MongoDB("--replSet", "set") as server,
        pymongo.MongoClient(HOST, server.port, directConnection=True) as client,
    ):
        client.admin.command(
            "replSetInitiate",
            {"_id": "set", "members": [{"_id": 0, "host": f"localhost:{server.port}"}]},
        )
        wait_until(lambda: client.admin.command("hello")["isWritablePrimary"], "a primary")
        uri = server.uri("a") + "?replicaSet=set"
        with serving(folder, "--allow", f"{HOST}:{server.port}") as daemon:
            assert "--allow" in discover(daemon, uri, 403)["hint"]
        with serving(folder, "--allow", f"{HOST}:{server.port},localhost:{server.port}") as daemon:
            assert discover(daemon, uri, 200)["items"] == []


def test_a_connection_to_a_folder_holds(folder, root):
    root.write("public/a.csv", "a;b\n1;2\n")
    folder.write(
        "names.json", json.dumps({"in": {"uri": "public/", "options": {"delimiter": ";"}}})
    )
    with serving(folder, "--root", root.path, "--connections", folder / "names.json") as daemon:
        assert discover(daemon, "@in/a.csv", 200)["source"] == "@in/a.csv"
        for uri in ("@in/../orders.csv", "@in/%2e%2E/orders.csv", "@in/..?a.csv", "@in/..;/a.csv"):
            discover(daemon, uri, 403)
        discover(daemon, "@in", 400)


def test_a_connection_keeps_its_keys_and_its_prefix(folder, s3):
    s3.put("private.csv", "a\n1\n")
    options = {"endpoint": s3.server.url, "access-key-id": USER, "secret-access-key": "${SECRET}"}
    folder.write("names.json", json.dumps({"lake": {"uri": s3 / "in/", "options": options}}))
    words = ["--allow", f"{HOST}:{s3.server.port}", "--connections", folder / "names.json"]
    with serving(folder, *words, SECRET=PASSWORD) as daemon:
        answers = [
            daemon.ask("/v1/stream?from=csv&target=@lake/a.parquet", ORDERS),
            daemon.ask("/v1/convert", {"source": "@lake/*.parquet", "target": "@lake/set/"}),
            daemon.outcome(daemon.submit({"source": "@lake/set/", "target": "@lake/b.csv"})),
            discover(daemon, "@lake/absent.csv", 404),
            discover(daemon, "@lake/../private.csv", 403),
            discover(daemon, "@lake/a.parquet", 403, endpoint=s3.server.url),
            discover(daemon, s3 / "private.csv", 403, endpoint=s3.server.url),
        ]
        # Whoever may list an object, but not read it, cannot have the connection copy it.
        listing = {"Effect": "Allow", "Principal": "*", "Action": "s3:ListBucket"}
        policy = {
            "Version": "2012-10-17",
            "Statement": [{**listing, "Resource": f"arn:aws:s3:::{s3.name}"}],
        }
        s3.client.put_bucket_policy(Bucket=s3.name, Policy=json.dumps(policy))
        own = {"as-is": True, "from-endpoint": s3.server.url, "from-anonymous": True}
        daemon.ask("/v1/convert", {"source": s3 / "p*", "target": "@lake/c/", "options": own}, 403)
    assert s3.get("in/b.csv").count(b"\n") == ORDERS.count(b"\n")
    assert PASSWORD not in json.dumps(answers) and s3.name not in json.dumps(answers[:-1])
