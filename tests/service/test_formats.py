"""Every format on every transport gives what kafcore.Stream gives."""

import json
import socket

import numpy as np
import pytest

from tests.service.support import (
    BINARY,
    FORMATS,
    QKLMS,
    WAYS,
    Session,
    Twin,
    assert_error,
    decode,
    encode,
    samples,
)

CONFIGS = {
    "untuned": ({}, 3),
    "published": (QKLMS, 2),
    "series": ({"lags": [1, 2, 5], "coverage": 0.9}, 0),
    "inputs-and-lags": ({"algorithm": "qklms", "lags": 2, "coverage": 0.8}, 1),
}


@pytest.mark.parametrize("way", WAYS, ids="-".join)
@pytest.mark.parametrize("kind", CONFIGS)
def test_results_equal_the_librarys(session, kind, way):
    config, inputs = CONFIGS[kind]
    session.create(config)
    twin, rows = Twin(config), samples(60, inputs)
    rows[::7, 0] = rows[::5, -1] = np.nan
    for part in np.split(rows, 60 if way[1] == "single" else [1, 3, 40]):
        assert session.send(part, way=way) == twin.reply(part, form=way[1])
    assert session.snapshot() == twin.snapshot()
    assert session.call("GET")["metrics"] == twin.metrics


def test_the_first_reply(session):
    reply = session.create().request("POST", "/samples", {"u": [1, 2], "d": 3})
    assert reply.text == '{"step":1,"y":0.0,"e":3.0}'


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain"])
def test_other_content_types_are_json(session, content_type):
    headers = {"content-type": content_type}
    session.call("PUT", content=json.dumps(QKLMS), headers=headers)
    reply = session.call("POST", "/samples", content=' \n[{"u": 1, "d": 3}]', headers=headers)
    assert reply == [{"step": 1, "y": 0, "e": 3}]


def test_content_types_may_have_parameters(session):
    headers = {"content-type": "Application/X-NDJSON; charset=utf-8"}
    body = '{"u": [1], "d": 3}\r\n\r\n{"u": [1]}\r\n'
    reply = session.create().request("POST", "/samples", content=body, headers=headers)
    assert reply.headers["content-type"] == "application/x-ndjson"
    assert decode("lines", reply.text)["e"] == [3, None]


def test_a_chunked_body(session):
    rows = samples(100)
    body = encode("binary", rows)
    parts = (body[at : at + 7] for at in range(0, len(body), 7))
    reply = session.create().request("POST", "/samples", content=parts, headers=BINARY)
    assert decode("binary", reply.content) == Twin(QKLMS).reply(rows)


def test_a_client_that_offers_http2_is_served(session):
    """Java's client and `curl --http2` add these headers to a plain request."""
    headers = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    assert session.call("PUT", json=QKLMS, headers=headers)["config"]["algorithm"] == "qklms"
    assert session.call("POST", "/samples", {"u": [1], "d": 3}, headers=headers)["e"] == 3


def test_a_body_cut_short_is_not_applied(session):
    session.create()
    with socket.create_connection(("127.0.0.1", session.server.port)) as client:
        head = f"POST {session.path}/samples HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99"
        client.sendall(head.encode() + b'\r\n\r\n{"u": [1], "d": 3}')
        client.shutdown(socket.SHUT_WR)
        assert client.recv(1) == b""
    assert session.post({"u": [1]})["step"] == 1


@pytest.mark.parametrize("transport", ["http", "socket"])
@pytest.mark.parametrize("form", FORMATS[1:])
def test_long_messages(session, transport, form):
    rows = samples(15_000)
    rows[::11, 1] = np.nan
    assert session.create().send(rows, way=(transport, form)) == Twin(QKLMS).reply(rows)


def test_a_long_message_by_name(session):
    rows = samples(12_000)
    names = ["a],", "b},"]  # they look like the ends of rows, at which long messages are cut
    u = [dict(zip(names, row, strict=True)) for row in rows[:, :2].tolist()]
    assert session.create().post({"u": u, "d": rows[:, 2].tolist()}) == Twin(QKLMS).reply(rows)


@pytest.mark.parametrize(
    ("message", "reply"), [([], []), ({"u": [], "d": []}, {"step": 0, "y": [], "e": []})]
)
def test_an_empty_message_changes_nothing(session, message, reply):
    assert session.create().post(message) == reply
    assert session.snapshot() == Twin(QKLMS).snapshot()


def test_variance_is_in_json_replies_only(session):
    config, rows = {"algorithm": "krlst", "coverage": 0.9}, samples(30)
    twin = Twin(config)
    session.create(config)
    assert session.send(rows[:10], way=("http", "columns")) == twin.reply(rows[:10], form="columns")
    assert session.send(rows[10:20], way=("http", "array")) == twin.reply(rows[10:20], form="array")
    expected = twin.reply(rows[20:], form="columns")
    assert session.send(rows[20:]) | {"variance": expected["variance"]} == expected
    assert session.history(limit=10)["variance"] == expected["variance"]


def test_a_pipeline_of_mixed_formats_and_errors_is_answered_in_order(session):
    config = QKLMS | {"lags": 2, "coverage": 0.9}
    twin, random, expected = Twin(config), np.random.default_rng(0), []
    with session.create(config).socket(max_queue=None) as client:
        for number in range(3000):
            form = FORMATS[random.integers(5)]
            rows = samples(1 if form == "single" else random.integers(1, 5), seed=number)
            if number % 200 == 99:
                client.send(encode(form, rows[:, 1:].copy()))
                expected.append((form, "dimension_mismatch"))
            elif number % 200 == 150:
                client.send("{")
                expected.append((form, "unreadable"))
            else:
                client.send(encode(form, rows))
                expected.append((form, twin.reply(rows)))
        for form, reply in expected:
            got = decode(form, client.recv(60), ["y", "e", "lower", "upper", "outlier"])
            assert (got["error"]["code"] if "error" in got else got) == reply
    assert session.snapshot() == twin.snapshot()


def test_each_of_a_gateways_messages_stands_alone(server, name):
    good, bad = (Session(server, f"{name}.{number}").create() for number in range(2))
    sample = {"u": [1, 2], "d": 3}
    tick = {bad.name: {"u": "x"}, "nobody": sample, "no/name": sample, good.name: sample}
    replies = server.http.post("/v1/samples", json=tick).json()
    assert list(replies) == list(tick)
    assert replies[good.name] == {"step": 1, "y": 0, "e": 3}
    assert_error(replies[bad.name], "invalid_sample", "u")
    assert_error(replies["nobody"], "session_not_found", "nobody")
    assert_error(replies["no/name"], "invalid_name")
    assert (good.step, bad.step) == (1, 0)
