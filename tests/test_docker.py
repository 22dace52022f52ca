"""The files of docker/, checked by their tools and against the daemon. No container runs."""

import json
import os
import re
import shutil
import subprocess

from conftest import NOBODY
from daemons import serving
from harness import BUILD, PROJECT, need
from servers import output_of, program

DOCKER = PROJECT / "docker"
DOCKERFILE = (DOCKER / "Dockerfile").read_text().replace("\\\n", "")
UNIT = (DOCKER / "intod.service").read_text()
SECRETS = {
    name: f"made-up-{name.lower()}"
    for name in ("INTO_TOKEN", "POSTGRES_PASSWORD", "MONGO_PASSWORD", "S3_SECRET")
}


def instruction(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.M)[-1]


def compose(**variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=DOCKER, env=variables, capture_output=True, text=True)


def test_every_variable_is_a_setting_of_the_daemon():
    flags = re.findall(r"^  --([\w-]+)", output_of([BUILD / "intod", "--help"]), re.M)
    known = {"INTO_" + flag.upper().replace("-", "_") for flag in flags} | {"INTO_TOKEN"}
    names = (
        "Dockerfile",
        "compose.yaml",
        "kubernetes.yaml",
        "intod.service",
        "../docs/deploying.md",
    )
    for name in names:
        used = set(re.findall(r"\bINTO_[A-Z_]+", (DOCKER / name).read_text()))
        assert used and used <= known, name


def test_the_image_copies_what_exists_and_is_not_root():
    for source in re.findall(r"^COPY ([^-]\S*)", DOCKERFILE, re.M):
        assert (PROJECT / source).exists()
    user = instruction("USER").split(":")[0]
    assert int(user) > 0 and f"useradd --uid {user} " in DOCKERFILE


def test_the_health_check_tells_a_daemon_from_none(folder):
    def check(port):
        variables = {"PATH": os.environ["PATH"], "INTO_LISTEN": f"0.0.0.0:{port}"}
        command = instruction("HEALTHCHECK").split(" CMD ")[1]
        return subprocess.run(command, shell=True, env=variables, capture_output=True).returncode

    program("curl")
    with serving(folder, INTO_TOKEN=SECRETS["INTO_TOKEN"]) as daemon:
        assert check(daemon.port) == 0
    assert check(NOBODY.getsockname()[1]) != 0


def test_runtime_packages_follow_from_what_is_linked(folder):
    program("dpkg-query")
    (folder / "stage").mkdir()
    command = [DOCKER / "runtime-packages", folder / "stage"]
    assert subprocess.run(command, capture_output=True).returncode == 1
    shutil.copy(BUILD / "intod", folder / "stage")
    for module in ("libinto-engine-*.so", "yaml.so"):
        shutil.copy(next((BUILD / "modules").glob(module)), folder / "stage")
    packages = output_of(command).split()
    assert {"libc6", "libmicrohttpd12", "libyaml-0-2"} <= set(packages)
    assert not [name for name in packages if name.endswith("-dev") or name == "libpq5"]


def test_compose_has_no_default_secrets():
    for name in SECRETS:
        done = compose(**{**SECRETS, name: ""})
        assert done.returncode and name in done.stderr


def test_the_daemon_starts_with_the_connections_of_compose(folder, root):
    done = compose(**SECRETS)
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    into = services.pop("into")
    assert [port["host_ip"] for port in into["ports"]] == ["127.0.0.1"]
    assert not any("ports" in store for store in services.values())
    variables = into["environment"]
    mounts = {volume["target"]: volume["source"] for volume in into["volumes"]}
    assert {variables["INTO_ROOT"], *json.loads(instruction("VOLUME"))} <= set(mounts)
    variables.update(
        INTO_ROOT=str(root.path), INTO_CONNECTIONS=mounts[variables["INTO_CONNECTIONS"]]
    )
    with serving(folder, **variables) as daemon:
        daemon.token = SECRETS["INTO_TOKEN"]
        access = daemon.get("/v1/access")
    assert access["connections"] == ["shop", "documents", "lake"]
    hosts = re.findall(r"[@/](\w+:\d+)", (DOCKER / "connections.json").read_text())
    assert access["hosts"] == hosts
    assert {host.split(":")[0] for host in hosts} == set(services) == set(into["depends_on"])


def test_the_daemon_answers_the_probes_of_kubernetes(folder):
    deployment, claim, service = need("yaml").safe_load_all(
        (DOCKER / "kubernetes.yaml").read_text()
    )
    template = deployment["spec"]["template"]
    pod, (container,) = template["spec"], template["spec"]["containers"]
    assert service["spec"]["selector"] == template["metadata"]["labels"]
    assert str(container["ports"][0]["containerPort"]) == instruction("EXPOSE")
    assert instruction("USER") == "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounts = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    assert set(json.loads(instruction("VOLUME"))) <= set(mounts)
    assert (
        mounts["/var/lib/into"]["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"]
    )
    variables = {each["name"]: each["value"] for each in container["env"]}
    secret = mounts[os.path.dirname(variables["INTO_TOKEN_FILE"])]["secret"]
    token = folder / folder.write("token", SECRETS["INTO_TOKEN"])
    token.chmod(secret["defaultMode"])
    with serving(folder, **{**variables, "INTO_TOKEN_FILE": str(token)}) as daemon:
        for probe in ("livenessProbe", "readinessProbe"):
            daemon.get(container[probe]["httpGet"]["path"])


def test_systemd_takes_the_unit_and_finds_it_hardened(folder):
    unit = folder / folder.write("intod.service", UNIT.replace("/usr/local/bin", str(BUILD)))
    analyze = program("systemd-analyze")
    # A directive that it does not know is only a warning.
    done = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and "intod" not in done.stderr, done.stderr
    output_of([analyze, "security", "--offline=yes", "--threshold=25", unit])
    assert not re.search("^(RestrictSUIDSGID|DynamicUser)=", UNIT, re.M), "they forbid openat2()"
