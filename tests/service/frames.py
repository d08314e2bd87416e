"""A WebSocket client that sends whatever bytes it is told to, and reads only when asked."""

import json
import socket

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri


def frame(payload, opcode=Opcode.TEXT, fin=True, mask=True):
    data = payload.encode() if isinstance(payload, str) else payload
    return Frame(opcode, data, fin).serialize(mask=mask)


def numbered(count):
    """Frames of one sample each, whose targets count from 0."""
    return [frame(f'{{"u": [1, 2], "d": {number}}}') for number in range(count)]


class BareSocket:
    def __init__(self, session, route="stream"):
        port = session.server.port
        uri = parse_uri(f"ws://127.0.0.1:{port}{session.path}/{route}")
        self._protocol, self._events = ClientProtocol(uri, max_size=None), []
        self.tcp = socket.create_connection(("127.0.0.1", port), timeout=60)
        self.tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        request = self._protocol.connect()
        request.headers.update(session.server.headers)
        self._protocol.send_request(request)
        self.send(*self._protocol.data_to_send())
        assert self.receive().status_code == 101

    def send(self, *parts):
        self.tcp.sendall(b"".join(parts))

    def send_until_held_back(self, data, most):
        """Repeat `data` until the server stops reading. Returns the bytes that it took."""
        sent = 0
        self.tcp.settimeout(1)
        try:
            while sent < most:
                sent += self.tcp.send(memoryview(data)[sent % len(data) :])
        except TimeoutError:
            self.tcp.settimeout(60)
            return sent
        raise AssertionError("the server reads on without limit")

    def receive(self):
        while not self._events:
            data = self.tcp.recv(2**16)
            assert data, "the connection has ended"
            self._protocol.receive_data(data)
            events = reversed(self._protocol.events_received())
            # The server pings every 20 s, which a first compile can outlast.
            self._events = [each for each in events if getattr(each, "opcode", 0) != Opcode.PING]
        return self._events.pop()

    def reply(self):
        return json.loads(bytes(self.receive().data))

    def until_closed(self):
        """The payloads that come before the closing frame, and its code."""
        payloads = []
        while (received := self.receive()).opcode != Opcode.CLOSE:
            payloads.append(bytes(received.data))
        return payloads, int.from_bytes(received.data[:2])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tcp.close()
