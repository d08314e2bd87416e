"""No client can fill the memory, keep a connection for ever, or keep a session busy in vain."""

import contextlib
import json
import re
import resource
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from websockets.frames import Opcode

from tests.servers import Server
from tests.service.frames import BareSocket, frame
from tests.service.support import (
    BINARY,
    QKLMS,
    Session,
    Twin,
    assert_error,
    encode,
    eventually,
    metric,
    samples,
)

MIB = 2**20
HEAD = b"POST /v1/samples HTTP/1.1\r\nhost: localhost\r\n"
ENDLESS = {"algorithm": "qklms", "params": {"sigma": 1, "radius": 0, "max_size": 100_000}}


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), 60)


def memory(server, kind):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(re.search(rf"{kind}:\s+(\d+)", status)[1])


def read_to_end(link):
    """All that the server sends until it closes or resets the connection."""
    received = b""
    with contextlib.suppress(ConnectionError):
        while data := link.recv(2**16):
            received += data
    return received


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("strict"), client_timeout=2) as server:
        yield server
        assert "Traceback" not in server.log, server.log


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    """A server whose memory may grow by 200 MiB. Each test sends it twice that or more."""
    if sys.platform != "linux":
        pytest.skip("needs Linux to cap another process's memory")
    with Server(tmp_path_factory.mktemp("capped"), max_buffered=16 * MIB) as server:
        Session(server, "warm").create().send(samples(50_000))
        before = memory(server, "VmHWM")
        cap = memory(server, "VmData") + 450 * MIB  # this counts threads' untouched stacks too
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield server
        assert memory(server, "VmHWM") < before + 200 * MIB
        assert "Traceback" not in server.log, server.log


@pytest.mark.parametrize(
    "start",
    [
        pytest.param(HEAD + b"x: ", id="one header"),
        pytest.param(HEAD + b"x: y\r\n" * 200, id="many headers"),
        pytest.param(b"GET /", id="path"),
        pytest.param(HEAD + b"transfer-encoding: chunked\r\n\r\n1\r\n{\r\n0\r\nx: ", id="trailer"),
    ],
)
def test_an_endless_head_is_cut_off(server, start):
    with connect(server) as link, pytest.raises(ConnectionError):
        link.sendall(start + b"x" * 100 * MIB)
    with connect(server) as link:
        link.sendall(start + b"x" * (0 if b"y\r\n" in start else 90_000))
        assert read_to_end(link).startswith(b"HTTP/1.1 431")


def test_a_deep_pipeline_of_requests_is_answered_whole(session):
    session.create()
    with session.connection() as (link, read), ThreadPoolExecutor(1) as pool:
        pool.submit(link.sendall, session.packet('{"u": [1], "d": 2}') * 600)
        assert [json.loads(read()[2])["step"] for _ in range(600)] == list(range(1, 601))


def test_clients_that_stall_are_dropped_and_quiet_sockets_are_not(strict):
    pump = Session(strict, "pump").create()
    batch = encode("binary", samples(500_000))
    with contextlib.ExitStack() as stack:
        quiet, half, deaf = (stack.enter_context(BareSocket(pump)) for _ in range(3))
        half.send(frame("x" * 1000)[:500])
        deaf.send(frame(batch, Opcode.BINARY))
        links = [stack.enter_context(connect(strict)) for _ in range(5)]
        starts = b"", HEAD, HEAD + b"content-length: 9\r\n\r\n{", pump.packet('{"u": [1, 2]}')
        for link, start in zip(links, [*starts, pump.packet(batch, BINARY)], strict=True):
            link.sendall(start)
        assert [read_to_end(link)[:12] for link in links[:4]] == [b""] * 3 + [b"HTTP/1.1 200"]
        eventually(lambda: metric(strict, "kafserve_open_sockets") == 1 and pump.step > 10**6)
        time.sleep(4)
        assert len(read_to_end(links[4])) < 500_000 * 16
        quiet.send(frame('{"u": [1, 2]}'))
        assert quiet.reply()["step"] == 10**6 + 2


def test_a_slow_but_steady_client_is_served(strict):
    slow, body = Session(strict, "slow").create(), encode("binary", samples(5000))
    with slow.connection() as (link, read):
        for part in np.array_split(np.frombuffer(slow.packet(body, BINARY), np.uint8), 20):
            link.sendall(part)
            time.sleep(0.25)
        assert read()[0] == 200


def test_connections_past_the_limit_are_refused(start_server):
    server = start_server(max_connections=2)
    with connect(server), connect(server), connect(server) as surplus:
        assert_error(json.loads(read_to_end(surplus).partition(b"\r\n\r\n")[2]), "overloaded")
    eventually(lambda: server.http.get("/health/live").is_success)


def half_a_body(session):
    link = connect(session.server)
    with contextlib.suppress(ConnectionError):
        link.sendall(HEAD + b"content-length: 16000000\r\n\r\n" + bytes(8 * MIB))
    return link


def half_a_frame(session):
    client = BareSocket(session)
    with contextlib.suppress(ConnectionError):
        client.send(b"\x82\xff" + (16 * MIB).to_bytes(8) + bytes(8 * MIB))
    return client


def unread_replies(session):
    client = BareSocket(session)
    with contextlib.suppress(ConnectionError):
        client.send(frame('{"d": [%s1]}' % ("1,2," * 70_000)))  # 0.3 MB, for 8 MB of reply
    return client


@pytest.mark.parametrize("hog", [half_a_body, half_a_frame, unread_replies])
def test_a_crowd_of_hogs_neither_fills_the_memory_nor_locks_others_out(capped, name, hog):
    tiny = {"algorithm": "qklms", "params": {"sigma": 1, "step_size": 1e-7}, "lags": 1}
    target, sensor = Session(capped, name).create(tiny), Session(capped, name + "b").create()
    with contextlib.ExitStack() as stack:
        for number in range(64):
            stack.enter_context(hog(target))
            assert sensor.send(samples(1))["step"] == number + 1
        # Those that hold the room are soon dropped, so a large message gets through again.
        eventually(lambda: "error" not in sensor.send(samples(50_000)))
    eventually(lambda: metric(capped, "kafserve_open_sockets") == 0)


def test_messages_that_are_over_leave_nothing_behind(capped, name):
    session, wide = Session(capped, name).create(), samples(1000, 1000)
    faulty = wide.copy()
    faulty[-1, 0] = np.inf
    for _ in range(16):
        for way in ("http", "binary"), ("socket", "binary"):
            assert "y" in session.send(wide[:500], way=way)
            assert_error(session.send(faulty, way=way), "invalid_sample")
        with half_a_frame(session), half_a_body(session):
            pass
        session.call("DELETE")
        session.create()


@pytest.fixture
def busy(session):
    """A session, and a batch that would keep it busy for many minutes."""
    session.create(ENDLESS).send(samples(1, 1))
    return session, samples(1_000_000, 1)


def until_computing(session):
    """A retry needs the session's lock, so it goes unanswered once a batch holds that."""

    def is_unanswered():
        with session.connection() as (link, read):
            link.sendall(session.packet(encode("single", samples(1, 1), 0)))
            link.settimeout(1)
            with contextlib.suppress(TimeoutError):
                return not read()
        return True

    eventually(is_unanswered)


@pytest.mark.parametrize("transport", ["http", "socket"])
def test_long_work_is_undone_when_its_client_leaves(busy, transport):
    session, rows = busy
    before, body = session.snapshot(), encode("binary", rows)
    if transport == "http":
        with session.connection() as (link, _):
            link.sendall(session.packet(body, BINARY))
            until_computing(session)
    else:
        with BareSocket(session) as client:
            client.send(frame(body, Opcode.BINARY), frame('{"u": [1], "d": 2}'))
            until_computing(session)
    assert session.snapshot() == before


@pytest.mark.parametrize(
    "end", [("DELETE", ""), ("POST", "/snapshots/a/restore"), ("PUT", "/snapshot?replace=true")]
)
def test_long_work_gives_way_to_the_end_of_its_session(busy, end):
    session, rows = busy
    session.call("PUT", "/snapshots/a")
    with ThreadPoolExecutor(1) as pool:
        batch = pool.submit(session.send, rows)
        until_computing(session)
        session.call(*end, json=Twin(QKLMS).snapshot())
        assert_error(batch.result(), "session_replaced")
    if end[0] != "DELETE":
        assert session.call("GET", "/snapshots/before-restore")["step"] == 1
