"""What HTTP clients expect besides the routes themselves."""

import gzip
import json
from http.client import parse_headers

import pytest
from websockets.exceptions import InvalidStatus

from service.cli.operate import settings_from, start
from tests.service.support import (
    BINARY,
    LINES,
    QKLMS,
    Twin,
    assert_refused,
    decode,
    encode,
    samples,
)

GZIP, MARK = {"content-encoding": "gzip"}, b"\xef\xbb\xbf"
SAMPLE = b'{"u": [1, 2], "d": 3}'


@pytest.mark.parametrize(
    ("dress", "headers"),
    [
        pytest.param(gzip.compress, GZIP, id="gzip"),
        pytest.param(lambda b: gzip.compress(b[:3]) + gzip.compress(b[3:]), GZIP, id="members"),
        pytest.param(lambda body: MARK + body, {}, id="mark"),
        pytest.param(lambda body: gzip.compress(MARK + body), GZIP, id="both"),
    ],
)
def test_every_body_may_be_in_gzip_or_have_a_byte_order_mark(session, dress, headers):
    def call(method, route, body, more=()):
        return session.call(method, route, content=dress(body), headers=headers | dict(more))

    assert call("PUT", "", json.dumps(QKLMS).encode())["config"]["algorithm"] == "qklms"
    assert call("POST", "/samples", SAMPLE)["step"] == 1
    assert call("POST", "/samples", SAMPLE + b"\n", LINES)["step"] == 2
    with session.connection() as (link, read):
        link.sendall(session.packet(dress(b"[%b]" % SAMPLE), headers))
        assert json.loads(read()[2])[0]["step"] == 3
    tick = dress(b'{"%b": %b}' % (session.name.encode(), SAMPLE))
    replies = session.server.http.post("/v1/samples", content=tick, headers=headers).json()
    assert replies[session.name]["step"] == 4
    assert call("POST", "/predict", b'{"u": [1, 2]}')["y"] > 0
    snapshot = session.request("GET", "/snapshot").content
    assert call("PUT", "/snapshot?replace=true", snapshot)["step"] == 4


def test_binary_in_gzip(session):
    body = gzip.compress(encode("binary", samples(100_000)), 1)
    reply = session.create().request("POST", "/samples", content=body, headers=BINARY | GZIP)
    assert decode("binary", reply.content) == Twin(QKLMS).reply(samples(100_000))


@pytest.mark.parametrize(
    ("body", "encoding", "status", "code"),
    [
        pytest.param(gzip.compress(SAMPLE.ljust(2**24 + 1)), "gzip", 413, "too_large", id="bomb"),
        pytest.param(gzip.compress(SAMPLE)[:-1], "gzip", 400, "unreadable", id="cut short"),
        pytest.param(SAMPLE, "gzip", 400, "unreadable", id="plain"),
        pytest.param(SAMPLE, "br", 415, "unreadable", id="brotli"),
    ],
)
def test_bad_compression(session, body, encoding, status, code):
    headers = {"content-encoding": encoding}
    response = session.create().request("POST", "/samples", content=body, headers=headers)
    assert_refused(response, status, code)
    assert session.step == 0


@pytest.mark.parametrize(
    ("route", "allowed"),
    [("", "GET, PUT, PATCH, DELETE"), ("/samples", "POST"), ("/forecast", "GET, POST")],
)
def test_a_405_lists_every_method_of_the_path(session, route, allowed):
    response = session.request("OPTIONS", route)
    assert_refused(response, 405, "method_not_allowed")
    assert response.headers["allow"] == allowed


def test_a_shortcuts_reply_has_the_headers_of_any_other(session):
    message = '{"u": [1], "d": 2, "after": 0}'
    session.create().call("POST", "/samples", content=message)
    usual = session.request("POST", "/samples", content=message).headers
    with session.connection() as (link, _), link.makefile("rb") as file:
        link.sendall(session.packet(message))
        file.readline()
        assert set(parse_headers(file)) == set(usual) >= {"date", "kafserve-repeat"}


def test_an_unknown_query_parameter_is_refused_on_every_route(session):
    http = session.create().server.http
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method in methods if path.startswith("/v1/") else ():
            url = path.format(name=session.name, tag="a", device="a") + "?afer=1"
            assert_refused(http.request(method, url), 422, "invalid_request", "'afer'")
    with session.connection() as (link, read):
        link.sendall(session.packet(SAMPLE).replace(b"/samples", b"/samples?after=0"))
        assert read()[0] == 422
    for route in "stream?after=0", "watch?afer=0":
        with pytest.raises(InvalidStatus, match="422"):
            session.socket(route)
    assert session.step == 0


def test_the_port_that_kubernetes_sets_for_a_service_is_not_ours():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KAFSERVE_PORT", "tcp://10.0.0.1:80")
        assert settings_from(start.make_context("start", []).params).port == 8000
        assert settings_from(start.make_context("start", ["--port=9"]).params).port == 9
