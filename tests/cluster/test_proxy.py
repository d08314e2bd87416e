"""deploy/nginx.conf, in real nginx."""

import contextlib
import json
import shutil
import socketserver
import ssl
import subprocess
import threading

import httpx
import pytest
from websockets.sync.client import connect

from kafcore import Stream
from tests.alarms.parts import noise
from tests.cluster.fixtures import require
from tests.cluster.parts import KEY, NGINX, Nginx
from tests.servers import free_port
from tests.service.support import metric

SAMPLE = {"u": [1, 2], "d": 3}


def socket_to(url, name, route, **options):
    url = f"ws{url.removeprefix('http')}/v1/sessions/{name}/{route}"
    return connect(url, subprotocols=["kafserve", f"bearer.{KEY}"], **options)


def samples_on_each(cluster):
    return [metric(replica, "kafserve_samples_total") for replica in cluster.replicas]


def test_sessions_spread_and_each_keeps_to_one_replica(cluster, proxy, front, name):
    before = samples_on_each(cluster)
    conflicts = [metric(replica, "kafserve_conflicts_total") for replica in cluster.replicas]
    for i in range(50):
        path = f"/v1/sessions/{name}:{i}"
        front.put(path, json={}).raise_for_status()
        front.post(
            f"{path}/samples?columns=named".replace(":", "%3A"), json=SAMPLE
        ).raise_for_status()
        with socket_to(proxy.url, f"{name}:{i}", "stream") as socket:
            socket.send(json.dumps(SAMPLE))
            assert json.loads(socket.recv(60))["step"] == 2
        assert front.post(f"{path}/samples", json=SAMPLE).json()["step"] == 3
    assert all(now > then for now, then in zip(samples_on_each(cluster), before, strict=True))
    assert [
        metric(replica, "kafserve_conflicts_total") for replica in cluster.replicas
    ] == conflicts


def test_a_gateway_keeps_to_one_replica(cluster, front, name):
    names = [f"{name}-{i}" for i in range(12)]
    for member in names:
        front.put(f"/v1/sessions/{member}", json={}).raise_for_status()
    before = samples_on_each(cluster)
    for step in range(1, 6):
        replies = front.post("/v1/samples?gateway=hall", json=dict.fromkeys(names, SAMPLE)).json()
        assert [replies[member]["step"] for member in names] == [step] * 12
    added = [now - then for now, then in zip(samples_on_each(cluster), before, strict=True)]
    assert sorted(added) == [0, 0, 60]


def test_what_the_dashboard_uses(proxy, front, name):
    assert "<script" in httpx.get(proxy.url).text
    assert httpx.get(f"{proxy.url}/v1/sessions").status_code == 401
    front.put(f"/v1/sessions/{name}", json={}).raise_for_status()
    with socket_to(proxy.url, name, "watch", origin=proxy.url) as socket:
        front.post("/v1/samples", json={name: SAMPLE}).raise_for_status()
        assert json.loads(socket.recv(60))["d"] == [3]
    assert front.get(f"/v1/sessions?search={name}").json()["sessions"][0]["step"] == 1


def test_bodies_may_be_as_large_as_the_service_takes(front, name):
    path, limit = f"/v1/sessions/{name}", 2**24
    snapshot = json.dumps(Stream().snapshot()).ljust(limit + 1)
    stranger = {"Authorization": "Bearer wrong"}
    assert front.put(f"{path}/snapshot", content=snapshot, headers=stranger).status_code == 401
    assert front.put(f"{path}/snapshot", content=snapshot).status_code == 201
    assert front.post(f"{path}/samples", content=json.dumps(SAMPLE).ljust(limit)).is_success
    refusal = front.post(f"{path}/samples", content=json.dumps(SAMPLE).ljust(limit + 1))
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (413, "too_large")


def test_without_a_key_a_service_behind_the_proxy_refuses_unless_told(start_server):
    require(NGINX, "nginx")
    with Nginx([start_server().port]) as proxy:
        assert httpx.get(f"{proxy.url}/v1/sessions").json()["error"]["code"] == "forwarded"
    with Nginx([start_server(allow_forwarded=True).port]) as proxy:
        url = f"{proxy.url}/v1/sessions"
        assert httpx.get(url, headers={"Origin": proxy.url}).status_code == 200
        assert httpx.get(url, headers={"Host": "other.example"}).status_code == 403


def test_tls_ends_at_the_proxy(cluster, tmp_path, name):
    require(NGINX and shutil.which("openssl"), "nginx and openssl")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), *names], cwd=tmp_path, capture_output=True)
    listen = "listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;"
    proxy = Nginx(cluster.ports, listen)
    for file in "cert.pem", "key.pem":
        shutil.copyfile(tmp_path / file, proxy.folder / file)
    trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    cluster.replicas[0].http.put(f"/v1/sessions/{name}", json={}).raise_for_status()
    with proxy, socket_to(proxy.url.replace("http", "https"), name, "stream", ssl=trust) as socket:
        socket.send(json.dumps(SAMPLE))
        assert json.loads(socket.recv(60))["step"] == 1


@contextlib.contextmanager
def dying_replicas(count):
    """Servers that take a request and hang up. Yields their ports, and what they took."""
    require(NGINX, "nginx")
    taken, ports = [], []
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            server = socketserver.TCPServer(
                ("127.0.0.1", 0), lambda link, *_: taken.append(link.recv(2**16))
            )
            stack.enter_context(server)
            threading.Thread(target=server.serve_forever, args=(0.02,)).start()
            stack.callback(server.shutdown)
            ports.append(server.server_address[1])
        yield ports, taken


@pytest.mark.parametrize(
    ("method", "route"),
    [("POST", "/samples"), ("PUT", "/snapshot"), ("PUT", ""), ("PATCH", ""), ("DELETE", "")],
)
def test_a_request_that_may_have_been_applied_is_never_sent_again(method, route):
    with dying_replicas(3) as (ports, taken), Nginx(ports) as proxy:
        reply = httpx.request(method, f"{proxy.url}/v1/sessions/a.gif{route}")
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "replica_unavailable")
    assert reply.headers["content-type"] == "application/json"
    assert len(taken) == 1


def test_a_request_that_never_left_goes_whole_to_another_replica(cluster, name):
    require(NGINX, "nginx")
    body, headers = json.dumps({"lags": 3}).ljust(500_000), cluster.replicas[0].headers
    with Nginx([free_port(), cluster.ports[0]]) as proxy:
        for i in range(25):
            reply = httpx.put(f"{proxy.url}/v1/sessions/{name}-{i}", content=body, headers=headers)
            assert (reply.status_code, reply.json()["config"]["lags"]) == (201, 3)
        assert "Connection refused" in proxy.log


def test_devices_keep_to_one_replica_and_alarms_pass(cluster, proxy, front):
    config = {"config": {"algorithm": "nlms", "lags": 1, "alarm": True}}
    front.put("/v1/sources/plant", json=config).raise_for_status()
    conflicts = [metric(replica, "kafserve_conflicts_total") for replica in cluster.replicas]
    url, key = proxy.url.replace("http", "ws") + "/v1/alarms/watch", cluster.replicas[0].headers
    with connect(url, additional_headers=key) as socket:
        for value in range(3):
            for device in range(8):
                assert front.post(f"/v1/sources/plant/d{device}", json={"w": value}).is_success
            for path in "/write?db=a", "/api/v2/write?bucket=b":
                line = f"plant,id={path[-1]} w={value}"
                assert front.post(path, content=line).status_code == 204
        readings = [{"w": value} for value in noise(300) + [0.25] * 60]
        front.post("/v1/sources/plant/pump", json=readings).raise_for_status()
        assert json.loads(socket.recv(60))["session"] == "plant.pump.w"
    assert front.get("/ping").status_code == 204
    assert front.get("/v1/sources/plant").json()["sessions"] == 11
    assert [metric(one, "kafserve_conflicts_total") for one in cluster.replicas] == conflicts
