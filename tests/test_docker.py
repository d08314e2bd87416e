"""What can be checked of the Docker files without a Docker engine."""

import contextlib
import getpass
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from paho.mqtt import MQTTException, publish

from kafcore.compiled.cache import cache_folder
from service.api.access import required_key
from service.errors import StartError
from service.settings import Settings
from tests.cluster.fixtures import require
from tests.servers import ROOT, Server, free_port
from tests.service.support import eventually

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
IMAGE = dict(re.findall(r"^([A-Z]+) (.*)", DOCKERFILE.rpartition("\nFROM")[2], re.MULTILINE))
ENV = dict(pair.split("=") for pair in IMAGE["ENV"].split())
COMPOSE = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]
REPLICAS = [name for name in SERVICES if name.startswith("replica")]

# A private network, a root that is read-only but for the volumes, and a user with no privileges.
UNSHARE = ["unshare", "--user", "--map-root-user", "--mount", "--net"]
CONFINE = """
ip link set lo up
for volume in "$KAFSERVE_DATA" "$KAFCORE_CACHE"; do mount --bind "$volume" "$volume"; done
mount -o remount,bind,ro /
exec unshare --user --map-user="$USER_ID" --map-group="$USER_ID" "$@"
"""
VISIT = """
health() { python -c "$HEALTH_CHECK" 2>/dev/null; }
call() { curl -s -H "Authorization: Bearer $key" "127.0.0.1:8000/v1/sessions/pump$@"; echo; }
test ! -w / && test ! -e "$HOME" && ! health || exit 1
for start in first second; do
    "$@" &
    trap "kill $! 2>/dev/null" EXIT
    until health; do kill -0 $!; sleep 0.2; done
    call
    key=$(kafserve key)
    call "" -X PUT -d '{}' >/dev/null
    call /samples -d '{"u": [1], "d": 2}'
    kill $!
    wait $!
    trap - EXIT
done
"""


def test_the_images_command_runs_unprivileged_on_a_read_only_root(tmp_path):
    tools = all(map(shutil.which, ["unshare", "ip", "curl"]))
    is_allowed = tools and not subprocess.run([*UNSHARE, "true"], capture_output=True).returncode
    require(is_allowed, "Linux user namespaces, iproute2 and curl")
    assert json.loads(IMAGE["VOLUME"]) == [ENV["KAFSERVE_DATA"], ENV["KAFCORE_CACHE"]]
    python, flag, health_check = json.loads(IMAGE["HEALTHCHECK"].partition("CMD")[2])
    assert (python, flag) == ("python", "-c")
    user = IMAGE["USER"].partition(":")[0]
    assert int(user) > 0
    environment = ENV | {
        "PATH": f"{Path(sys.executable).parent}:/usr/bin:/usr/sbin:/bin:/sbin",
        "PYTHONPATH": ROOT,
        "HOME": "/nonexistent",
        "KAFSERVE_DATA": tmp_path,
        "KAFCORE_CACHE": cache_folder().parent,
        "USER_ID": user,
        "HEALTH_CHECK": health_check,
    }
    command = json.loads(IMAGE["ENTRYPOINT"]) + json.loads(IMAGE["CMD"])
    scripts = ["sh", "-ec", CONFINE, "confine", "sh", "-ec", VISIT, "visit"]
    run = subprocess.run(
        [*UNSHARE, *scripts, *command], env=environment, cwd="/", capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    keyless, first, restarted, second = map(json.loads, run.stdout.splitlines())
    assert keyless["error"]["code"] == "unauthorized"
    assert (first["step"], restarted["step"], second["step"]) == (1, 1, 2)
    assert "WARNING" not in run.stderr
    assert (tmp_path / "key").read_text().strip() not in run.stderr


@pytest.mark.parametrize("has_tls", [False, True])
def test_the_health_check_follows_the_service(tmp_path, has_tls):
    _, *check = json.loads(IMAGE["HEALTHCHECK"].partition("CMD")[2])
    tls = {}
    if has_tls:
        require(shutil.which("openssl"), "openssl")
        tls = {"ssl_certfile": tmp_path / "cert.pem", "ssl_keyfile": tmp_path / "key.pem"}
        make = (
            "openssl req -x509 -newkey ed25519 -nodes -subj /CN=plant -out cert.pem -keyout key.pem"
        )
        subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)

    def is_healthy():
        environment = server.env | {"KAFSERVE_PORT": str(server.port)}
        return not subprocess.run([sys.executable, *check], env=environment).returncode

    with Server(tmp_path, **tls) as server:
        assert is_healthy()
        assert "WARNING" not in server.log
    assert not is_healthy()


def test_the_build_context_holds_what_the_wheel_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {*packages, project["project"]["readme"], "pyproject.toml", "requirements.txt"}
    assert set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)) == needed
    assert "psycopg-binary==" in (ROOT / "requirements.txt").read_text()


def test_compose_up_is_enough_and_publishes_only_on_loopback():
    assert [name for name, service in SERVICES.items() if "profiles" not in service] == ["kafserve"]
    ports = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert ports == {
        "kafserve": ["127.0.0.1:8000:8000"],
        "proxy": ["127.0.0.1:8080:8080"],
        "mosquitto": ["127.0.0.1:1883:1883"],
    }
    # No variable is demanded, and no secret has a default.
    assert set(re.findall(r"\$\{\w+(:-\}|:\+|)", COMPOSE)) == {":-}", ":+"}


def test_every_variable_is_a_setting():
    used = set(re.findall(r"KAFSERVE_(\w+)", DOCKERFILE + COMPOSE))
    assert used <= {name.upper() for name in Settings.model_fields}


def test_the_proxy_runs_the_tested_configuration_before_every_replica():
    proxy = SERVICES["proxy"]
    assert proxy["volumes"] == ["./deploy:/deploy:ro"]
    assert "/deploy/nginx.conf" in proxy["entrypoint"]
    assert "\nlisten 8080;" in (ROOT / "deploy/listen.conf").read_text()
    listed = re.findall(r"^server (\w+):8000 ", (ROOT / "deploy/replicas.conf").read_text(), re.M)
    assert listed == REPLICAS == list(proxy["depends_on"])


def test_the_broker_starts_only_with_a_password_and_demands_it(tmp_path):
    path = f"{os.environ['PATH']}:/usr/sbin"
    require(shutil.which("mosquitto", path=path), "Mosquitto")
    port, folder = free_port(), f"{tmp_path}/"
    config = (ROOT / "deploy/mosquitto.conf").read_text().replace("1883", f"{port} 127.0.0.1")
    config = re.sub("/tmp/|/mosquitto/data/", folder, config) + f"user {getpass.getuser()}\n"
    (tmp_path / "mosquitto.conf").write_text(config)
    *shell, script = SERVICES["mosquitto"]["entrypoint"]
    command = [*shell, re.sub("/tmp/|/deploy/", folder, script.replace("$$", "$"))]
    assert subprocess.run(command, env={"PATH": path, "MQTT_PASSWORD": ""}).returncode == 1

    def is_let_in(**login):
        with contextlib.suppress(OSError, MQTTException):
            publish.single("a", "1", qos=1, hostname="127.0.0.1", port=port, **login)
            return True
        return False

    with subprocess.Popen(command, env={"PATH": path, "MQTT_PASSWORD": "f00d"}) as broker:
        try:
            eventually(lambda: is_let_in(auth={"username": "kafserve", "password": "f00d"}))
            assert not is_let_in()
        finally:
            broker.terminate()


def test_a_replica_without_a_key_refuses_to_start():
    database = SERVICES["replica1"]["environment"]["KAFSERVE_DATABASE"]
    with pytest.raises(StartError, match="KAFSERVE_API_KEY"):
        required_key(Settings(host=ENV["KAFSERVE_HOST"], database=database, api_key=""))
