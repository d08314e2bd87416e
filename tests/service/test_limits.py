"""Each limit is a setting, and a refusal names it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from websockets.exceptions import InvalidStatus

from tests.servers import Server
from tests.service.support import (
    QKLMS,
    WAYS,
    Session,
    Twin,
    assert_error,
    assert_refused,
    eventually,
    metric,
    samples,
)

LIMITS = {
    "max_body": 4096,
    "max_rows": 5,
    "max_gateway_sessions": 2,
    "max_forecast": 3,
    "max_inputs": 4,
    "max_size": 500,
    "max_features": 50,
    "max_model": 50_000,
    "max_name_length": 10,
    "max_sessions": 6,
    "max_snapshots": 2,
    "max_sockets": 3,
}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("limited"), **LIMITS) as server:
        yield server
        assert "Traceback" not in server.log, server.log


@pytest.fixture
def pump(limited):
    yield Session(limited, "pump")
    for view in limited.http.get("/v1/sessions").json()["sessions"]:
        Session(limited, view["name"]).call("DELETE")


def assert_over(response, setting, status=422):
    assert_refused(response, status, "limit_exceeded", f"{LIMITS[setting]} ({setting})")


def test_body_and_frame_size(pump):
    full = '{"u": [1]}'.ljust(4096)
    assert pump.create().call("POST", "/samples", content=full)["step"] == 1
    for method, route in ("POST", "/samples"), ("POST", "/predict"), ("PATCH", ""), ("PUT", ""):
        for content in full + " ", iter([full.encode(), b" "]):
            assert_refused(pump.request(method, route, content=content), 413, "too_large", "4096")
    with pump.socket() as client:
        client.send(full + " ")
        client.send(full)
        assert_error(json.loads(client.recv(60)), "too_large", "4096")
        assert json.loads(client.recv(60))["step"] == 2


@pytest.mark.parametrize("start", ["POST /v1/samples", "PUT /v1/sessions/pump/snapshot"])
def test_a_huge_body_is_refused_before_it_is_sent(server, start):
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
        head = f"{start} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {2**40}\r\n\r\n"
        client.sendall(head.encode())
        assert client.recv(12) == b"HTTP/1.1 413"


def test_rows(pump):
    pump.create()
    for way in WAYS:
        if way[1] != "single":
            assert_error(pump.send(samples(6), way=way), "limit_exceeded", "max_rows")
    assert_over(pump.request("POST", "/predict", {"u": [[1, 2]] * 6}), "max_rows", 413)
    assert pump.send(samples(5))["step"] == 5


def test_gateway_sessions(pump):
    tick = {name: {"u": [1]} for name in (pump.create().name, "b", "c")}
    assert_over(pump.server.http.post("/v1/samples", json=tick), "max_gateway_sessions", 413)
    assert pump.step == 0


def test_forecast_steps(pump):
    assert len(pump.create(QKLMS | {"lags": 1}).call("GET", "/forecast?steps=3")["y"]) == 3
    assert_over(pump.request("GET", "/forecast?steps=4"), "max_forecast")


@pytest.mark.parametrize(
    ("config", "setting"),
    [
        (QKLMS | {"inputs": 5}, "max_inputs"),
        (QKLMS | {"inputs": ["a", "b"], "lags": 3}, "max_inputs"),
        ({"algorithm": "qklms", "params": {"max_size": 501}}, "max_size"),
        ({"algorithm": "klms_rfn", "params": {"features": 51}}, "max_features"),
        ({"algorithm": "krls", "params": {"max_size": 500}}, "max_model"),
    ],
)
def test_configs_and_snapshots(pump, config, setting):
    assert_over(pump.request("PUT", json=config), setting)
    assert_over(pump.request("PUT", "/snapshot", Twin(config).snapshot()), setting)
    assert pump.request("GET").status_code == 404


def test_inputs_of_the_first_sample(pump):
    pump.create(QKLMS | {"lags": 1})
    for route in "/samples", "/predict":
        assert_over(pump.request("POST", route, {"u": [1, 2, 3, 4]}), "max_inputs")
    assert pump.post({"u": [1, 2, 3]})["step"] == 1


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (None, {"u": [{str(number): 1} for number in range(100_000)]}),
        (None, {"u": [[1] * 100_000] + [None] * 100_000}),
        (1000, {"u": [{}] * 1_000_000}),
        (1000, {"id": [1] * 1_000_000}),
    ],
)
def test_absent_inputs_cannot_fill_the_memory(session, inputs, message):
    response = session.create(QKLMS | {"inputs": inputs}).request("POST", "/samples", message)
    assert_refused(response, 422, "invalid_sample", "send fewer at once")


def test_name_length(pump):
    Session(pump.server, "x" * 10).create()
    assert_over(Session(pump.server, "x" * 11).request("PUT", json=QKLMS), "max_name_length")
    assert_over(pump.create().request("PUT", "/snapshots/" + "x" * 11), "max_name_length")


def test_sessions_fill_up_exactly_even_all_at_once(pump):
    sessions = [Session(pump.server, f"s{number}") for number in range(30)]
    with ThreadPoolExecutor(30) as pool:
        responses = list(pool.map(lambda each: each.request("PUT", json=QKLMS), sessions))
    created = [s for s, response in zip(sessions, responses, strict=True) if response.is_success]
    assert len(created) == 6
    assert_over(pump.request("PUT", "/snapshot", created[0].snapshot()), "max_sessions")
    created[0].call("PUT", json=QKLMS)
    created[0].call("PUT", "/snapshot?replace=true", created[1].snapshot())
    created[0].call("DELETE")
    pump.create()


def test_kept_snapshots(pump):
    pump.create()
    for tag in "aba":
        pump.call("PUT", f"/snapshots/{tag}")
    assert_over(pump.request("PUT", "/snapshots/c"), "max_snapshots")
    pump.call("POST", "/snapshots/a/restore")
    pump.call("DELETE", "/snapshots/b")
    assert pump.request("PUT", "/snapshots/c").status_code == 201


def test_sockets(pump):
    pump.create()
    for _ in range(2):
        eventually(lambda: metric(pump.server, "kafserve_open_sockets") == 0)
        with ExitStack() as sockets:
            for route in "stream", "watch", "stream":
                sockets.enter_context(pump.socket(route))
            with pytest.raises(InvalidStatus) as denial:
                pump.socket()
        assert denial.value.response.status_code == 503
        assert_error(json.loads(denial.value.response.body), "limit_exceeded", "max_sockets")
