"""Requests that arrive in one piece skip the parser and ASGI, and must behave no differently."""

import json
import time

import pytest

from tests.service.support import QKLMS, Session, Twin, decode, encode, restart, samples


@pytest.mark.parametrize("durable", [True, False])
def test_pipelined_requests_are_answered_in_order(session, durable):
    config = QKLMS | {"durable": durable}
    rows, twin = samples(300), Twin(config)
    session.create(config)
    with session.connection() as (link, read):
        for burst in rows.reshape(-1, 10, 3):
            for number, row in enumerate(burst):
                link.sendall(session.packet(encode("single", row[None])))
                if number == 4:
                    link.sendall(session.packet('{"u": [1]}'))
                time.sleep(0.0001)
            replies = [read() for _ in range(11)]
            assert replies.pop(5)[0] == 422
            for row, (_, _, body) in zip(burst, replies, strict=True):
                assert decode("single", body.decode()) == twin.reply(row[None])


def test_a_body_that_looks_like_a_request_is_only_a_body(session):
    session.create().send(samples(1))
    inner = session.packet('{"u": [1, 2], "d": 3}')
    with session.connection() as (link, read):
        link.sendall(session.packet(inner)[: -len(inner)])
        time.sleep(0.1)
        link.sendall(inner)
        assert read()[0] == 400
    assert session.step == 1


def test_a_client_that_asks_to_close_is_closed(session):
    session.create().send(samples(1))
    with session.connection() as (link, read):
        link.sendall(session.packet('{"u": [1, 2], "d": 3}', {"connection": "close"}))
        assert (read()[0], link.recv(1)) == (200, b"")


@pytest.mark.parametrize("header", [{"host": "example.org"}, {"origin": "https://example.org"}])
def test_foreign_pages_are_refused(session, header):
    session.create().send(samples(1))
    with session.connection() as (link, read):
        link.sendall(session.packet('{"u": [1, 2], "d": 3}', header))
        assert read()[0] == 403
    assert session.step == 1


def test_each_request_needs_the_key_and_answered_ones_survive_a_kill(start_server):
    session = Session(start_server(api_key="secret", read_key="reader"), "pump").create()
    session.send(samples(1))
    with session.connection() as (link, read):
        for key, status in ("secret", 200), ("wrong", 401), ("reader", 403), ("secret", 200):
            link.sendall(session.packet('{"u": [1, 2]}', {"authorization": f"Bearer {key}"}))
            assert read()[0] == status
    restart(session.server)
    assert session.step == 3


def test_a_socket_that_is_answered_at_once_equals_the_twin(session):
    config = QKLMS | {"durable": False}
    twin = Twin(config)
    with session.create(config).socket() as socket:
        for number, row in enumerate(samples(60)):
            form = ("single", "columns", "binary")[number % 3]
            socket.send(encode(form, row[None], after=number))
            assert decode(form, socket.recv(60)) == twin.reply(row[None])
        socket.send('{"u": [1]}')
        assert json.loads(socket.recv(60))["error"]["code"] == "dimension_mismatch"
    assert session.history()["step"] == list(range(1, 61))
