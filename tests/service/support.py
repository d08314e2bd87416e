"""What the service's tests share: seeded samples, each wire format, and checks on replies."""

import json
import socket as sockets
import sqlite3
import struct
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from http.client import parse_headers
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from websockets.exceptions import ConnectionClosed

from kafcore import Stream
from kafcore.stream.layout import COLUMNS

QKLMS = {"algorithm": "qklms", "params": {"sigma": 1.0, "radius": 0.3, "max_size": 64}}
FORMATS = "single", "columns", "array", "lines", "binary"
# Every way to send samples. A gateway's body is JSON, so it cannot hold lines or binary.
WAYS = [(transport, form) for transport in ("http", "packet", "socket") for form in FORMATS]
WAYS += [("gateway", form) for form in FORMATS[:3]]
BINARY = {"content-type": "application/octet-stream"}
LINES = {"content-type": "application/x-ndjson"}


def samples(count, inputs=2, seed=0):
    """Rows of inputs, each followed by its target."""
    random = np.random.default_rng(seed)
    u = random.normal(size=(count, inputs))
    return np.column_stack([u, np.sin(u.sum(axis=1)) + 0.1 * random.normal(size=count)])


def plain(values):
    """An array as JSON shows it."""
    return np.where(np.isnan(values), None, values).tolist()


def encode(form, rows, after=None, t=None):
    if form == "binary":
        rows = rows if t is None else np.column_stack([t, rows])
        return struct.pack("<qq", -1 if after is None else after, rows.shape[1]) + rows.tobytes()
    first = {} if after is None else {"after": after}
    if form == "columns":
        first |= {} if t is None else {"t": list(t)}
        return json.dumps({"u": plain(rows[:, :-1]), "d": plain(rows[:, -1])} | first)
    items = [{"u": row[:-1], "d": row[-1]} for row in plain(rows)]
    items[0] |= first
    for item, moment in zip(items, () if t is None else t, strict=False):
        item["t"] = moment
    return json.dumps(items) if form == "array" else "\n".join(map(json.dumps, items))


def decode(form, reply, names=("y", "e")):
    """A reply of any form as columns, or else the error body. `names` are a binary one's."""
    if isinstance(reply, bytes):
        step, count = struct.unpack_from("<qq", reply)
        table = np.frombuffer(reply, offset=16).reshape(-1, count)
        return {"step": step} | dict(zip(names, plain(table.T), strict=True))
    items = [json.loads(line) for line in reply.splitlines()]
    if form == "columns" or "error" in items[0]:
        return items[0]
    items = items[0] if form == "array" else items
    last = items[-1]["step"]
    assert [item["step"] for item in items] == list(range(last - len(items) + 1, last + 1))
    keys = {key for item in items for key in item}
    return {key: [item.get(key) for item in items] for key in keys} | {"step": last}


class Twin(Stream):
    """The stream that a session must equal."""

    def reply(self, rows, ids=None, t=None, form="binary"):
        """The columns of a reply. For most configs, those of every form are the same."""
        result = self.run(rows[:, :-1], rows[:, -1], ids=ids, t=t)
        reply = {"step": result.step}
        for name in self.columns:
            column, values = COLUMNS[name], getattr(result, name)
            if column.in_binary if form == "binary" else column.in_reply:
                values = values.tolist() if column.words else plain(values)
                if not column.is_rare or any(values):
                    reply[name] = values
        return reply


class Session:
    """A name on a server."""

    def __init__(self, server, name):
        self.server, self.name, self.path = server, name, f"/v1/sessions/{name}"

    def request(self, method, route="", json=None, **options):
        return self.server.http.request(method, self.path + route, json=json, **options)

    def call(self, method, route="", json=None, **options):
        response = self.request(method, route, json, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def create(self, config=QKLMS):
        assert self.request("PUT", json=config).status_code == 201
        return self

    def post(self, message):
        return self.call("POST", "/samples", message)

    def send(self, rows, after=None, way=("http", "binary"), t=None):
        transport, form = way
        body = encode(form, rows, after, t)
        if transport == "socket":
            with self.socket() as socket:
                socket.send(body)
                return self.decode(form, socket.recv(60))
        if transport == "gateway":
            reply = self.server.http.post("/v1/samples", content=f'{{"{self.name}": {body}}}')
            return decode(form, json.dumps(reply.json()[self.name]))
        headers = {"binary": BINARY, "lines": LINES}.get(form)
        if transport == "packet":
            with self.connection() as (link, read):
                link.sendall(self.packet(body, headers or {}))
                _, kind, content = read()
            return self.decode(
                form, content if kind == BINARY["content-type"] else content.decode()
            )
        reply = self.request("POST", "/samples", content=body, headers=headers)
        if names := reply.headers.get("kafserve-columns"):
            return decode(form, reply.content, names.split(","))
        return decode(form, reply.text)

    def decode(self, form, reply):
        names = self.call("GET")["binary_columns"] if isinstance(reply, bytes) else ()
        return decode(form, reply, names)

    def packet(self, body, headers=()):
        """A request in one piece, which takes the server's shortcut. httpx sends two."""
        body = body.encode() if isinstance(body, str) else body
        fields = {"host": "127.0.0.1", "content-length": len(body)} | dict(headers)
        head = "".join(f"{key}: {value}\r\n" for key, value in fields.items())
        return f"POST {self.path}/samples HTTP/1.1\r\n{head}\r\n".encode() + body

    @contextmanager
    def connection(self):
        """A TCP socket, and a function that reads a reply's status, content type and body."""

        def read():
            status, headers = int(file.readline().split()[1]), parse_headers(file)
            return status, headers["content-type"], file.read(int(headers["content-length"]))

        address = "127.0.0.1", self.server.port
        with sockets.create_connection(address, 60) as link, link.makefile("rb") as file:
            yield link, read

    def socket(self, route="stream", **options):
        return self.server.socket(self.name, route, **options)

    @property
    def step(self):
        return self.call("GET")["step"]

    def snapshot(self):
        return self.call("GET", "/snapshot")

    def history(self, **query):
        return self.call("GET", "/history", params=query)


def assert_refused(response, status, code, *words):
    """The response is the error body, and its message holds the words."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/json"
    assert_error(response.json(), code, *words)


def assert_error(body, code, *words):
    assert list(body) == ["error"], body
    assert body["error"]["code"] == code, body
    for word in words:
        assert word in body["error"]["message"]


def close_code(socket):
    """The code that the server closes with, when it sends nothing else first."""
    with pytest.raises(ConnectionClosed) as closed:
        socket.recv(60)
    return closed.value.rcvd.code


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return outcome


def metric(server, name, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    found = (sample for family in families for sample in family.samples)
    return sum(each.value for each in found if (each.name, each.labels) == (name, labels))


@contextmanager
def database(server):
    with closing(sqlite3.connect(Path(server.data, "kafserve.db"))) as db, db:
        yield db


def restart(server, cleanly=False):
    if cleanly:
        assert server.stop() == 0
    server.kill()
    assert "Traceback" not in server.log, server.log
    server.start(wait_until_ready=False)


def kafserve(server, *arguments):
    command = [sys.executable, "-m", "service", *map(str, arguments)]
    return subprocess.run(command, env=server.env, capture_output=True, text=True, timeout=120)
