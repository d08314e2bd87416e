"""Without a key only this machine's programs get in; with one, only those who hold it."""

import base64
import json
import re
import shutil
import ssl
import stat
import subprocess

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.servers import Server
from tests.service.support import QKLMS, Session, assert_error, assert_refused, kafserve, restart

KEY, READ_KEY, PAGE = "the+full/key==", "the-reading-key", "https://plant.example"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def denial(session, route="stream", **options):
    with pytest.raises(InvalidStatus) as denied:
        session.socket(route, **options)
    return denied.value.response.status_code, json.loads(denied.value.response.body)["error"][
        "code"
    ]


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    settings = {"api_key": KEY, "read_key": READ_KEY, "allowed_origins": PAGE, "log_level": "debug"}
    with Server(tmp_path_factory.mktemp("locked"), **settings) as server:
        Session(server, "pump").create(QKLMS | {"lags": 1}).call("PUT", "/snapshots/pump")
        yield server
        assert KEY not in server.log
        assert READ_KEY not in server.log


def operations(server):
    """Each method and path with data, from the OpenAPI document, for the session `pump`."""
    for path, methods in server.http.get("/openapi.json").json()["paths"].items():
        if not path.startswith(("/health", "/ping")):
            yield from ((method, re.sub(r"\{.*?\}", "pump", path)) for method in methods)


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1", "[::1]:8000"])
def test_loopback_hosts_and_their_own_pages_need_no_key(server, host):
    for headers in {"host": host}, {"host": host, "origin": f"http://{host}"}:
        assert server.http.get("/v1/algorithms", headers=headers).is_success


@pytest.mark.parametrize(
    ("header", "value"),
    [
        *(("host", host) for host in ("a.example", "localhost.a.example", "a@localhost", "[", "")),
        *(("origin", page) for page in (PAGE, "null", "http://127.0.0.1:1", "")),
    ],
)
def test_foreign_hosts_and_origins_are_refused(server, header, value):
    for method, path in operations(server):
        response = server.http.request(method, path, headers={header: value})
        assert_refused(response, 403, f"foreign_{header}")
    assert server.http.get("/health/ready", headers={header: value}).is_success


@pytest.mark.parametrize("route", ["stream", "watch"])
def test_a_foreign_page_gets_no_socket(session, route):
    assert denial(session.create(), route, origin=PAGE) == (403, "foreign_origin")


@pytest.mark.parametrize("sent", ["", "Bearer", f"Bearer {KEY}x", f"Bearer {KEY[:-1]}", KEY])
def test_every_route_with_data_needs_the_key(locked, sent):
    headers = {"Authorization": sent}
    for method, path in operations(locked):
        response = locked.http.request(method, path, headers=headers)
        assert_refused(response, 401, "unauthorized")
        assert response.headers["www-authenticate"] == "Bearer"
    for route in "stream", "watch":
        assert denial(Session(locked, "pump"), route, additional_headers=headers)[0] == 401
    for path in "/health/live", "/health/ready", "/", "/docs":
        assert locked.http.get(path, headers=headers).is_success


def test_the_reading_key_only_reads(locked):
    for method, path in operations(locked):
        response = locked.http.request(method, path, headers=bearer(READ_KEY), content="{}")
        if method == "get" or path.endswith(("/predict", "/forecast")):
            assert response.status_code not in (401, 403), path
        else:
            assert_refused(response, 403, "read_only")
    pump = Session(locked, "pump")
    assert pump.request("POST", "/predict", {}, headers=bearer(READ_KEY)).status_code == 200
    device = locked.http.post("/v1/sources/plugs/predict", json={}, headers=bearer(READ_KEY))
    assert_refused(device, 403, "read_only")
    assert denial(pump, additional_headers=bearer(READ_KEY)) == (403, "read_only")
    with pump.socket("watch", additional_headers=bearer(READ_KEY)) as watcher:
        step = pump.post({"d": 1})["step"]
        assert json.loads(watcher.recv(60))["step"] == [step]


def test_a_browser_offers_the_key_as_a_subprotocol(locked, name):
    session, browser = Session(locked, name).create(), {"additional_headers": {}, "origin": PAGE}
    assert denial(session, subprotocols=["kafserve", "bearer.x"], **browser)[0] == 401
    with session.socket("watch", subprotocols=["kafserve", f"bearer.{READ_KEY}"], **browser):
        pass
    encoded = base64.urlsafe_b64encode(KEY.encode()).decode().rstrip("=")
    with session.socket(subprotocols=["kafserve", f"bearer64.{encoded}"], **browser) as socket:
        assert socket.subprotocol == "kafserve"
        socket.send('{"u": [1]}')
        assert json.loads(socket.recv(60))["step"] == 1


def test_the_key_as_influxdbs_clients_send_it(locked):
    for options in {"headers": {"Authorization": f"Token {KEY}"}}, {"auth": ("anybody", KEY)}:
        assert httpx.get(locked.url + "/v1/sessions", **options).is_success
    for key, status in (KEY, 204), (READ_KEY, 403), ("é", 401):
        assert httpx.post(locked.url + "/write", params={"p": key}).status_code == status
    assert httpx.get(locked.url + "/v1/sessions", params={"p": KEY}).status_code == 401


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"])
def test_what_a_proxy_forwards_needs_a_key(session, locked, header):
    headers, server = {header: "192.0.2.7"}, session.create().server
    for method, path in operations(server):
        assert_refused(server.http.request(method, path, headers=headers), 403, "forwarded")
    assert denial(session, additional_headers=headers) == (403, "forwarded")
    with session.connection() as (link, read):
        link.sendall(session.packet('{"u": [1]}', headers))
        assert read()[0] == 403
    assert server.http.get("/health/ready", headers=headers).is_success
    assert locked.http.get("/v1/sessions", headers=headers).is_success


def test_only_allowed_origins_get_cors_headers(locked):
    asked = {
        "access-control-request-method": "PATCH",
        "access-control-request-headers": "authorization",
    }
    for page, allowed in (PAGE, PAGE), ("https://other.example", None):
        url, origin = locked.url + "/v1/sessions/pump", {"origin": page}
        preflight = httpx.options(url, headers=asked | origin)
        assert preflight.is_success == bool(allowed)
        for response in (
            preflight,
            httpx.get(url, headers=origin),
            locked.http.get(url, headers=origin),
        ):
            assert response.headers.get("access-control-allow-origin") == allowed
    exposed = locked.http.get(url, headers={"origin": PAGE}).headers[
        "access-control-expose-headers"
    ]
    assert "kafserve-repeat" in exposed


def test_hosts_and_origins_can_be_allowed_without_a_key(start_server):
    server = start_server(
        allowed_hosts="Proxy.example",
        allow_forwarded=True,
        allowed_origins=f"http://a.example, {PAGE}/",
    )
    session, headers = Session(server, "pump"), {"host": "proxy.example:443", "origin": PAGE}
    assert server.http.get("/v1/sessions", headers={"x-forwarded-for": "192.0.2.7"}).is_success
    assert session.request("PUT", headers=headers).headers["access-control-allow-origin"] == PAGE
    with session.socket(origin=PAGE) as socket:
        socket.send("{")
        assert_error(json.loads(socket.recv(60)), "unreadable")
    assert denial(session, origin="https://a.example") == (403, "foreign_origin")


def test_beyond_loopback_the_service_makes_a_key_and_keeps_it(start_server):
    server = start_server(host="0.0.0.0")
    server.key = kafserve(server, "key").stdout.strip()
    assert len(server.key) >= 32
    assert_refused(server.http.get("/v1/sessions"), 401, "unauthorized")
    assert "kafserve key" in server.log
    assert server.key not in server.log
    for private in server.data, server.data / "key", server.data / "kafserve.db":
        assert not private.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
    restart(server)
    assert server.http.get("/v1/sessions", headers={"host": "plant.example"}).is_success


def test_tls(start_server, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
    ]
    command += ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    server = start_server(ssl_certfile=certificate, ssl_keyfile=key)
    trust = ssl.create_default_context(cafile=certificate)
    address = f"127.0.0.1:{server.port}/v1/sessions/pump"
    assert httpx.put(f"https://{address}", json=QKLMS, verify=trust, timeout=60).status_code == 201
    with connect(f"wss://{address}/stream", ssl=trust, max_queue=None) as socket:
        for _ in range(3000):
            socket.send('{"u": [1], "d": 2}')
        assert [json.loads(socket.recv(60))["step"] for _ in range(3000)] == list(range(1, 3001))
    with pytest.raises(httpx.TransportError):
        server.http.get("/health/live")
