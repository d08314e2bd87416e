"""Streams that alarm, and a webhook's receiver."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from websockets.sync.client import connect

from tests.service.support import Session

WATCHED = {"algorithm": "nlms", "lags": 1, "alarm": True}


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count).tolist()


def stuck(server, name, config=WATCHED):
    """A session whose only alarm, `stuck`, is active."""
    session = Session(server, name).create(config)
    session.post({"d": noise(300) + [0.25] * 60})
    return session


def listed(server, **query):
    reply = server.http.get("/v1/alarms", params=query)
    assert reply.is_success, reply.text
    return reply.json()["alarms"]


def states(server, name):
    """Each of a session's alarms: its kind, and whether it is active."""
    return [(each["kind"], each["ended"] is None) for each in listed(server, session=name)]


def watching(server, query=""):
    url = f"ws://127.0.0.1:{server.port}/v1/alarms/watch{query}"
    return connect(url, additional_headers=server.headers)


def all_events(server):
    latest, events = server.http.get("/v1/alarms").json()["event"], []
    with watching(server, "?after=0") as socket:
        while not events or events[-1]["event"] < latest:
            events.append(json.loads(socket.recv(60)))
    return events


class Receiver(ThreadingHTTPServer):
    """Answers with `status`, once `may_answer` is set. `taken` has the bodies that got a 2xx."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/hook/s3cret"
        self.status, self.tried, self.taken, self.may_answer = 200, [], [], threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        """A sender that is killed leaves a broken connection."""

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status = self.server.status
        self.server.tried.append(body)
        if status < 300:
            self.server.taken.append(body)
        self.server.may_answer.wait(60)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
