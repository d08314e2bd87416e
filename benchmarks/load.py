"""A load generator on bare sockets with ready-made bytes, so that the server is the limit."""

import re
import selectors
import socket
import struct
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import orjson

_content_length = re.compile(rb"content-length: (\d+)", re.IGNORECASE).search


class Run(NamedTuple):
    per_second: float  # replies
    p50: float  # milliseconds
    p99: float
    worst: float

    @classmethod
    def of(cls, replies: int, seconds: float, latencies: list[float]) -> "Run":
        return cls(replies / seconds, *(1000 * np.percentile(latencies, [50, 99, 100])))


def samples(count: int, inputs: int = 5, seed: int = 0) -> np.ndarray:
    """Rows of inputs and a target, at full precision."""
    random = np.random.default_rng(seed)
    u = random.normal(size=(count, inputs))
    return np.column_stack([u, np.sin(u[:, 0]) + u[:, -1] / 2 + 0.1 * random.normal(size=count)])


def as_json(rows: np.ndarray) -> bytes:
    """One sample from a flat row, or columns from a table."""
    return orjson.dumps({"u": rows[..., :-1].tolist(), "d": rows[..., -1].tolist()})


def as_binary(rows: np.ndarray) -> bytes:
    return struct.pack("<qq", -1, rows.shape[1]) + rows.tobytes()


def request(path: str, body: bytes, content_type: str = "application/json") -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {content_type}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def frame(payload: bytes, binary: bool = False) -> bytes:
    """A client's frame. Its mask is zero, which the server must still apply."""
    kind, size = 0x82 if binary else 0x81, len(payload)
    if size < 126:
        head = struct.pack("!BB", kind, 0x80 | size)
    else:
        head = struct.pack(*(("!BBH", kind, 0xFE) if size < 2**16 else ("!BBQ", kind, 0xFF)), size)
    return head + bytes(4) + payload


def connect(port: int) -> socket.socket:
    link = socket.create_connection(("127.0.0.1", port), timeout=60)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


def open_websocket(port: int, path: str) -> socket.socket:
    link = connect(port)
    link.sendall(
        f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n".encode()
    )
    reply = link.recv(4096)
    assert reply.startswith(b"HTTP/1.1 101"), reply
    return link


def post(port: int, requests: Sequence[Sequence[bytes]], seconds: float) -> Run:
    """One connection for each list of requests, which it sends in turn, one at a time."""
    latencies: list[float] = []
    clock = time.perf_counter
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        links = [stack.enter_context(connect(port)) for _ in requests]
        started = clock()
        for link, own in zip(links, requests, strict=True):
            link.settimeout(None)
            turns = cycle(own)
            selector.register(link, selectors.EVENT_READ, [turns, clock(), 0])
            link.sendall(next(turns))
        while selector.get_map():
            ready = selector.select(120)
            assert ready, "the server does not answer"
            for key, _ in ready:
                link, state = key.fileobj, key.data
                data = link.recv(2**18 if state[2] else 2**14)
                assert data, "the server closed a connection"
                if not state[2]:
                    assert data.startswith(b"HTTP/1.1 200") and b'"error"' not in data, data[:400]
                    state[2] = data.index(b"\r\n\r\n") + 4 + int(_content_length(data)[1])
                state[2] -= len(data)
                if not state[2]:
                    now = clock()
                    latencies.append(now - state[1])
                    if now - started < seconds:
                        state[1] = now
                        link.sendall(next(state[0]))
                    else:
                        selector.unregister(link)
        return Run.of(len(latencies), clock() - started, latencies)


def stream(port: int, path: str, frames: Sequence[bytes], window: int, seconds: float) -> Run:
    """One WebSocket with up to `window` frames unanswered."""
    clock, turns = time.perf_counter, cycle(frames)
    latencies: list[float] = []
    marks: deque[tuple[int, float]] = deque()  # frames sent so far, and when
    sent = answered = 0
    unsent, unread = memoryview(b""), b""
    with open_websocket(port, path) as link, selectors.DefaultSelector() as selector:
        link.settimeout(None)
        selector.register(link, selectors.EVENT_READ | selectors.EVENT_WRITE)
        started = clock()
        while (is_running := clock() - started < seconds) or answered < sent:
            if is_running and not unsent and (room := window - sent + answered):
                unsent, sent = memoryview(b"".join(islice(turns, room))), sent + room
                marks.append((sent, clock()))
            if unsent:
                try:  # noqa: SIM105 (suppress would slow each turn)
                    unsent = unsent[link.send(unsent, socket.MSG_DONTWAIT) :]
                except BlockingIOError:
                    pass
                if unsent and not selector.select(120)[0][1] & selectors.EVENT_READ:
                    continue
            data = link.recv(2**12 if window == 1 else 2**18)
            assert data and b'{"error"' not in data[:256], data[:400]
            count, unread = _count_frames(unread + data)
            answered += count
            while marks and marks[0][0] <= answered:
                latencies.append(clock() - marks.popleft()[1])
        return Run.of(answered, clock() - started, latencies)


def _count_frames(data: bytes) -> tuple[int, bytes]:
    count = at = 0
    while at + 2 <= len(data):
        size, start = data[at + 1], at + 2
        if size >= 126:
            start += 2 if size == 126 else 8
            size = int.from_bytes(data[at + 2 : start])
        if start + size > len(data):
            break
        count += data[at] & 0x08 == 0  # pings are not replies
        at = start + size
    return count, data[at:]
