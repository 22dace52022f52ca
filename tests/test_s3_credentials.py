"""Where credentials come from. The services that hand them out are mocks on loopback."""

import json
from urllib.parse import parse_qs

import pytest
from daemons import serving
from remote_servers import aws_client
from servers import HOST, PASSWORD, USER
from test_s3 import SALES

STATIC = f"aws_access_key_id = {USER}\r\naws_secret_access_key={PASSWORD}\r\n"
TEMPORARY = {"AccessKeyId": "MOCK", "SecretAccessKey": "hush", "Expiration": "2099-01-01T00:00:00Z"}


@pytest.fixture
def source(s3, monkeypatch):
    """An object, and no credentials."""
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    return s3.put("a.csv", SALES)


@pytest.fixture
def store(source, web, monkeypatch):
    """Takes any signature, so that a test can see who has signed."""
    server = web(lambda request: request.reply(200, SALES, {"ETag": '"1"'}))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    return server


def signed_as_mock(store):
    headers = store.seen[-1][2]
    return "Credential=MOCK/" in headers["Authorization"] and headers["x-amz-security-token"] == "t"


def test_options_variables_and_files(folder, s3, source, monkeypatch):
    folder.refuses("no credentials.*--anonymous", source, "b.csv")
    folder.refuses("AccessDenied", source, "b.csv", "--anonymous")
    assert folder.rows(source, "--access-key-id", USER, "--secret-access-key", PASSWORD)
    wrong = ["--access-key-id", USER, "--secret-access-key", "hush", "--json"]
    done = folder.refuses("SignatureDoesNotMatch", source, "b.csv", *wrong)
    assert "hush" not in done.stdout.decode() + done.stderr
    folder.write(".aws/credentials", f"\ufeff[work]\r\n# mine\r\n{STATIC}[default]\r\n{STATIC}")
    folder.write(".aws/config", "[profile sso]\nsso_session = x\n")
    monkeypatch.setenv("HOME", str(folder.path))
    monkeypatch.delenv("AWS_CONFIG_FILE")
    monkeypatch.delenv("AWS_SHARED_CREDENTIALS_FILE")
    assert folder.rows(source)
    folder.refuses("no profile 'none'", source, "b.csv", "--profile", "none", status=2)
    folder.refuses("sso_session, which is not supported", source, "b.csv", "--profile", "sso")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "other")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "other")
    folder.refuses("InvalidAccessKeyId", source, "b.csv")
    assert folder.rows(source, "--profile", "work")


def test_a_session_token_is_signed(folder, s3, source):
    keys = aws_client("sts", s3.server.url).assume_role(
        RoleArn="arn:made:up:for:a:test", RoleSessionName="test"
    )["Credentials"]
    words = ["--access-key-id", keys["AccessKeyId"], "--secret-access-key", keys["SecretAccessKey"]]
    assert folder.rows(source, *words, "--session-token", keys["SessionToken"])


def test_a_profile_assumes_its_role(folder, source, monkeypatch):
    config = (
        f"[profile base]\n{STATIC}[profile role]\nrole_arn = arn:made:up\nsource_profile = base\n"
    )
    config += "[profile loop]\nrole_arn = arn:made:up\nsource_profile = loop\n"
    monkeypatch.setenv("AWS_CONFIG_FILE", folder.write("config", config))
    monkeypatch.setenv("AWS_PROFILE", "role")
    assert folder.rows(source)
    folder.refuses("in a circle", source, "b.csv", "--profile", "loop")


def test_the_region_is_set_and_corrected(folder, source, store, monkeypatch):
    monkeypatch.setenv(
        "AWS_CONFIG_FILE", folder.write("config", f"[default]\nregion = eu-north-1\n{STATIC}")
    )
    plain = store.answer
    moved = {"x-amz-bucket-region": "ap-south-1"}
    store.answer = lambda request: (
        plain(request)
        if "/ap-south-1/" in request.headers["Authorization"]
        else request.reply(301, "", moved)
    )
    assert folder.rows(source)
    assert "/eu-north-1/s3/" in store.seen[0][2]["Authorization"]
    folder.refuses("is no region", source, "b.csv", "--region", "a.example/", status=2)


def test_a_web_identity(folder, source, store, web, monkeypatch):
    def answer(request):
        forms.append(parse_qs(request.body.decode()))
        keys = "".join(f"<{k}>{v}</{k}>" for k, v in {**TEMPORARY, "SessionToken": "t"}.items())
        root = "AssumeRoleWithWebIdentityResponse"
        request.reply(200, f"<{root}><Credentials>{keys}</Credentials></{root}>")

    forms = []
    monkeypatch.setenv("AWS_ENDPOINT_URL_STS", web(answer).url)
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:made:up")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", folder.write("token", "a+b&c\n"))
    assert folder.rows(source) and signed_as_mock(store)
    assert [(form["WebIdentityToken"], form["RoleArn"]) for form in forms] == [
        (["a+b&c"], ["arn:made:up"])
    ]


@pytest.fixture
def instance(web, monkeypatch):
    def answer(request):
        if request.command == "PUT":
            request.reply(200, "session")
        elif request.headers["X-aws-ec2-metadata-token"] != "session":
            request.reply(401)
        else:
            is_role = request.path == "/latest/meta-data/iam/security-credentials/role"
            request.reply(200, json.dumps({**TEMPORARY, "Token": "t"}) if is_role else "role\n")

    server = web(answer)
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
    return server


def test_an_instance_role(folder, source, store, instance, monkeypatch):
    assert folder.rows(source) and signed_as_mock(store)
    instance.seen.clear()
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    folder.refuses("no credentials", source, "b.csv")
    assert not instance.seen


def test_a_container_s_credentials_are_renewed(folder, source, store, web, monkeypatch):
    expired = {**TEMPORARY, "Token": "t", "Expiration": "2001-01-01T00:00:00Z"}
    agent = web(lambda request: request.reply(200, json.dumps(expired)))
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{agent.url}/keys")
    monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod")
    plain = store.answer
    store.answer = lambda request: (
        plain(request) if len(agent.seen) > 1 else request.reply(503, "", {"Retry-After": 1})
    )
    assert folder.rows(source) and signed_as_mock(store)
    assert agent.seen[0][2]["Authorization"] == "pod"


def test_the_daemon_takes_credentials_as_options_only(folder, root, s3, instance, web):
    source, other = s3.put("a.csv", SALES), web(None)
    allowed = [
        word for port in (s3.server.port, instance.port) for word in ("--allow", f"{HOST}:{port}")
    ]
    with serving(folder, "--root", root.path, *allowed) as daemon:

        def read(status, **options):
            body = {
                "source": source,
                "target": "a.json",
                "options": {"endpoint": s3.server.url, **options},
            }
            return daemon.ask("/v1/convert", body, status).get("detail")

        assert "no credentials" in read(403)
        assert "no profile is read" in read(403, profile="default")
        assert "cannot be reached" in read(403, anonymous=True, endpoint=other.url)
        read(200, access_key_id=USER, secret_access_key=PASSWORD)
    assert not instance.seen and not other.seen


def test_a_schema_cannot_say_where_the_credentials_go(folder, s3, web):
    other = web(lambda request: request.reply(404))
    dialect = {"endpoint": other.url, "delimiter": "|"}
    schema = {"schema": [{"name": "a;b", "type": "string"}], "dialect": dialect}
    folder.write("schema.json", json.dumps(schema))
    rows = folder.rows(s3.put("a.csv", "a;b\n1;2\n"), "--schema", "schema.json")
    assert (rows, other.seen) == ([{"a;b": "1;2"}], [])
