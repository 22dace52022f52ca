"""The OpenAPI document, against the table of options and against real requests and replies."""

import json
import re

from daemons import ORDERS
from harness import PROJECT, need

jsonschema = need("jsonschema")
openapi_spec_validator = need("openapi_spec_validator")


def closed(schema):
    """Callers should expect further members, but a test should find any that is not described."""
    if isinstance(schema, dict):
        more = (
            {"additionalProperties": False}
            if schema.get("type") == "object" and "properties" in schema
            else {}
        )
        return {**more, **{name: closed(value) for name, value in schema.items()}}
    return schema


class Checker:
    def __init__(self, daemon):
        self.daemon, self.seen = daemon, set()
        self.document = daemon.get("/openapi.json", Authorization="")
        self.components = closed(self.document["components"])

    def validate(self, value, schema):
        jsonschema.Draft202012Validator({**schema, "components": self.components}).validate(value)

    def call(self, method, pattern, body=b"", status=200, query="", **names):
        operation = self.document["paths"][pattern][method.lower()]
        self.seen.add((method, pattern))
        if isinstance(body, dict):
            self.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
        response = self.daemon.send(
            pattern.format(**names) + query, body, method, **{"X-Request-Id": "mine"}
        )
        assert response.status == status, response.body
        described = (
            operation["responses"][str(status)]
            if status < 400
            else self.components["responses"]["Problem"]
        )
        media_type = response.getheader("Content-Type").split(";")[0]
        if report := response.getheader("Into-Report"):
            assert "Into-Report" in described["headers"]
            self.validate(json.loads(report), {"$ref": "#/components/schemas/Report"})
        if report or not media_type.endswith(("/json", "+json")):
            assert {media_type, "*/*"} & set(described["content"])
            return None
        self.validate(json.loads(response.body), described["content"][media_type]["schema"])
        return json.loads(response.body)


def test_it_is_valid_and_has_every_option(bare, folder):
    document = bare.get("/openapi.json")
    openapi_spec_validator.validate(document)
    named = set(document["components"]["schemas"]["Options"]["properties"])
    own = set(re.findall(r'\{"([\w-]+)",\s+OPTION_', (PROJECT / "cli/arguments.c").read_text()))
    own.add("manual")
    listed = set(re.findall(r"^  --([\w-]+)", folder.into("--help").stdout.decode(), re.M)) - own
    assert {name for name in named if not re.match("(from|to)-", name)} == listed
    assert {"from-delimiter", "to-delimiter", "to-compression"} <= named


def test_every_operation_answers_as_described(rooted, root):
    check = Checker(rooted)
    options = {
        "append": True,
        "type": ["zip=string"],
        "threads": 1,
        "memory": "64M",
        "from-delimiter": ",",
    }
    request = {"source": "orders.csv", "target": "a.db::t", "options": options}
    plan = {"plan": "rules: [{ReadRule: {uri: orders.csv}}, {WriteRule: {uri: '{context.to}'}}]"}
    root.write("a.sql", "SELECT 1 AS one")
    check.call("POST", "/v1/convert", request)
    check.call("POST", "/v1/convert", {"source": "a.db::*", "target": "copy/"})
    check.call("POST", "/v1/route", request)
    check.call("POST", "/v1/stream", b'a\n5"\n', query="?from=csv&to=json")
    check.call("POST", "/v1/stream", b"a\n1,2\n", 422, "?from=csv&to=json")
    check.call("POST", "/v1/discover", {"source": "a.db"})
    described = check.call("POST", "/v1/describe", b"a\n9007199254740993\n", query="?from=csv")
    assert "9007199254740993" in json.dumps(described)
    check.call("POST", "/v1/sql", {"source": "a.db", "script": "a.sql", "target": "b.csv"})
    check.call("POST", "/v1/run", {**plan, "context": {"to": "c.csv"}})
    check.call("POST", "/v1/drop", {"target": "b.csv"})
    check.call("GET", "/v1/requests/{id}", id="mine")
    check.call("POST", "/v1/jobs", {**plan, "context": {"to": "d.csv"}}, 202)
    failing = check.call("POST", "/v1/jobs", {"source": "absent.csv", "target": "e.csv"}, 202)["id"]
    job = check.call("POST", "/v1/jobs", ORDERS, 202, "?from=csv&to=csv&rejects=-")["id"]
    for each in (failing, job):
        check.call("GET", "/v1/jobs/{id}", query="?wait=60", id=each)
    check.call("GET", "/v1/jobs", query="?limit=2")
    check.call("GET", "/v1/jobs/{id}/result", id=job)
    check.call("GET", "/v1/jobs/{id}/rejects", id=job)
    check.call("DELETE", "/v1/jobs/{id}", id=job)
    own = check.call("POST", "/v1/workspaces", status=201)["id"]
    check.call("PUT", "/v1/workspaces/{id}/{path}", ORDERS, id=own, path="a.csv")
    check.call("GET", "/v1/workspaces/{id}/{path}", id=own, path="a.csv")
    check.call("GET", "/v1/workspaces/{id}", id=own)
    check.call("DELETE", "/v1/workspaces/{id}", id=own)
    check.call("GET", "/v1/access", query="?path=a.db")
    for path in ("/v1/formats", "/v1/graph", "/healthz", "/readyz", "/metrics", "/openapi.json"):
        check.call("GET", path)
    paths = check.document["paths"]
    assert check.seen == {(method.upper(), path) for path in paths for method in paths[path]}
    served = re.findall(r'\{"([A-Z]+)", "(/v1[^"]*)"', (PROJECT / "server/service.c").read_text())
    assert served and set(served) <= check.seen
