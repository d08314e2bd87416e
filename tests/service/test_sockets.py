"""The life of `/stream` and `/watch` sockets."""

import json
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import InvalidStatus
from websockets.frames import Opcode

from tests.service.frames import BareSocket, frame
from tests.service.support import (
    QKLMS,
    Session,
    assert_error,
    close_code,
    encode,
    eventually,
    metric,
    samples,
)

REPLACEMENTS = {
    "delete": lambda session: session.call("DELETE"),
    "create again": lambda session: (session.call("DELETE"), session.create()),
    "replace": lambda session: session.call(
        "PUT", "/snapshot?replace=true", session.call("GET", "/snapshots/new")
    ),
    "roll back": lambda session: session.call("POST", "/snapshots/new/restore"),
}


@pytest.mark.parametrize(
    ("route", "status", "code"),
    [
        ("stream", 404, "session_not_found"),
        ("watch", 404, "session_not_found"),
        ("samples", 404, "not_found"),
        ("watch?after=-1", 422, "invalid_request"),
    ],
)
def test_a_denial_has_the_error_body(session, route, status, code):
    with pytest.raises(InvalidStatus) as denial:
        session.socket(route)
    assert denial.value.response.status_code == status
    assert_error(json.loads(denial.value.response.body), code)


@pytest.mark.parametrize("route", ["stream", "watch"])
@pytest.mark.parametrize("how", REPLACEMENTS)
def test_an_idle_socket_is_closed_when_its_session_is_replaced(session, how, route):
    session.create().call("PUT", "/snapshots/new")
    with session.socket(route) as client:
        REPLACEMENTS[how](session)
        assert_error(json.loads(client.recv(60)), "session_replaced")
        assert close_code(client) == 4409


@pytest.mark.parametrize("durable", [True, False])
@pytest.mark.parametrize("how", REPLACEMENTS)
def test_no_sample_of_a_busy_socket_reaches_the_replacement(session, how, durable):
    session.create(QKLMS | {"durable": durable}).call("PUT", "/snapshots/new")
    with BareSocket(session) as client, ThreadPoolExecutor() as pool:
        closing = pool.submit(client.until_closed)

        def stream():
            while not closing.done():
                client.send(frame('{"u": [1, 2], "d": 3}') * 200)

        streaming = pool.submit(stream)
        eventually(lambda: session.step > 1000)
        REPLACEMENTS[how](session)
        (*replies, error), code = closing.result()
        streaming.result()
    assert code == 4409
    assert_error(json.loads(error), "session_replaced")
    assert [json.loads(reply)["step"] for reply in replies] == list(range(1, len(replies) + 1))
    assert session.request("GET").json().get("step") == (None if how == "delete" else 0)
    if how in ("replace", "roll back"):
        assert session.call("GET", "/snapshots/before-restore")["step"] == len(replies)


def test_a_change_or_a_kept_snapshot_leaves_sockets_open(session):
    with session.create().socket() as client:
        session.call("PATCH", json={"learning": False})
        session.call("PUT", "/snapshots/now")
        client.send('{"u": [1], "d": 2}')
        assert json.loads(client.recv(60)) == {"step": 1, "y": 0, "e": 2}


@pytest.mark.parametrize("durable", [True, False])
def test_watchers_see_what_history_holds(session, durable):
    session.create({"lags": 2, "coverage": 0.9, "durable": durable}).send(samples(5, 0))
    with session.socket("watch") as live, session.socket("watch?after=2") as catching_up:
        assert json.loads(catching_up.recv(60)) == session.history(after=2) | {"skipped": 0}
        live.send('{"d": 1}')  # an onlooker cannot teach
        session.post({"d": [1, None], "t": [10, 11]})
        for watcher in live, catching_up:
            assert json.loads(watcher.recv(60)) == session.history(after=5) | {"skipped": 0}
    assert session.step == 7


def test_a_slow_watcher_skips_ahead_and_is_told(session):
    with session.create().socket("watch") as watcher:
        for _ in range(5):
            session.send(samples(5000))
        seen = skipped = 0
        while seen < 25_000:
            news = json.loads(watcher.recv(60))
            assert news["step"] == list(range(seen + news["skipped"] + 1, news["step"][-1] + 1))
            seen, skipped = news["step"][-1], skipped + news["skipped"]
    assert skipped > 0


@pytest.mark.parametrize("route", ["stream", "watch"])
def test_a_vanished_client_frees_its_socket(server, session, route):
    eventually(lambda: metric(server, "kafserve_open_sockets") == 0)
    with BareSocket(session.create(), route) as client:
        assert metric(server, "kafserve_open_sockets") == 1
        client.tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    eventually(lambda: metric(server, "kafserve_open_sockets") == 0)


@pytest.mark.parametrize(
    "message",
    [
        pytest.param(frame(encode("binary", samples(2000)), Opcode.BINARY), id="batches"),
        pytest.param(frame(encode("binary", samples(400_000)), Opcode.BINARY), id="huge batches"),
        pytest.param(frame('{"u": [1, 2], "d": 3}') * 1000, id="samples"),
        pytest.param(frame("x" * 125, Opcode.PING) * 1000, id="pings"),
    ],
)
def test_a_client_that_never_reads_is_held_back(server, session, message):
    other = Session(server, session.name + ".other").create()
    with BareSocket(session.create()) as client:
        client.send_until_held_back(message, most=2**26)
        assert other.send(samples(1))["step"] == 1
        session.call("DELETE")
    eventually(lambda: metric(server, "kafserve_open_sockets") == 0)


def test_a_client_that_was_held_back_gets_every_reply(session):
    message = frame(encode("binary", samples(2000)), Opcode.BINARY)
    with BareSocket(session.create()) as client:
        count = client.send_until_held_back(message, most=2**26) // len(message)
        steps = [int.from_bytes(client.receive().data[:8], "little") for _ in range(count)]
    assert steps == list(range(2000, 2000 * count + 1, 2000))
