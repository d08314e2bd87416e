"""A real Mosquitto, a device that publishes to it, and ways to see what sources made."""

import getpass
import os
import queue
import shutil
import socket
import subprocess
import time
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.cluster.fixtures import require
from tests.servers import free_port

START = 1_780_000_200
PASSWORD = "se:cr@t/"
QUICK = {"algorithm": "lms", "lags": 1}


def sessions(http, source):
    listed = http.get("/v1/sessions", params={"search": f"{source}.", "limit": 10_000}).json()
    return {
        session["name"].removeprefix(f"{source}."): session["step"]
        for session in listed["sessions"]
    }


def history(http, session, column="d"):
    reply = http.get(f"/v1/sessions/{session}/history?after=0&limit=10000")
    return reply.json().get(column)


def eventually(look, expected, seconds=120):
    deadline = time.monotonic() + seconds
    while (seen := look()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert seen == expected


class Broker:
    """Mosquitto on a free loopback port. It wants a password, and keeps its state when stopped."""

    def __init__(self, folder, extra=""):
        self._program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        require(self._program, "Mosquitto")
        folder.mkdir()
        self.port, self._config, self._clients = free_port(), folder / "mosquitto.conf", []
        self.url = f"mqtt://plant:se:cr%40t%2F@127.0.0.1:{self.port}"
        passwords = folder / "passwords"
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "plant", PASSWORD], check=True)
        self._config.write_text(
            f"user {getpass.getuser()}\npassword_file {passwords}\nmax_queued_messages 0\n"
            f"persistence true\npersistence_location {folder}/\nset_tcp_nodelay true\n"
            f"listener {self.port} 127.0.0.1\n{extra}"
        )

    def start(self):
        self._process = subprocess.Popen(
            [self._program, "-c", self._config], stderr=subprocess.DEVNULL
        )
        eventually(self._is_listening, True, 30)
        return self

    def _is_listening(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def stop(self):
        while self._clients:
            client = self._clients.pop()
            client.disconnect()
            client.loop_stop()
        self._process.terminate()
        self._process.wait()

    def client(self):
        client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set("plant", PASSWORD)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self._clients.append(client)
        return client

    def publish(self, *messages, retain=False):
        """Pairs of a topic and a payload. Returns once the broker has them."""
        client = self.client()
        for sent in [client.publish(*message, qos=1, retain=retain) for message in messages]:
            sent.wait_for_publish(60)

    def listen(self, topic):
        """A queue of what is published from now on."""
        client, heard = self.client(), queue.Queue()
        client.on_subscribe = lambda *_: heard.put(None)
        client.on_message = lambda _, __, message: heard.put((message.topic, message.payload))
        client.subscribe(topic)
        heard.get(timeout=30)
        return heard

    __enter__ = start

    def __exit__(self, *_):
        self.stop()
