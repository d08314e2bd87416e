"""A loopback relay in front of a real server, which loses replies on demand."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, port):
        self._port, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._trap, self._sockets, self.lost = None, [], 0
        threading.Thread(target=self._accept, daemon=True).start()

    def lose_reply_to(self, marker, meanwhile=lambda: None):
        """Pass on the next request that holds `marker`, but hang up in place of its reply."""
        self._trap = marker, meanwhile

    def greet(self, near):
        """Returns the socket to go on with, and what has been read for the server."""
        return near, b""

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, first = self.greet(self._listener.accept()[0])
                far, sprung = socket.create_connection(("127.0.0.1", self._port)), []
                self._sockets += near, far
                far.sendall(first)
                for ends in (near, far, True), (far, near, False):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    threading.Thread(target=self._pump, args=(*ends, sprung), daemon=True).start()

    def _pump(self, source, sink, is_request, sprung):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                if is_request and self._trap and self._trap[0] in data:
                    sprung.append(self._trap[1])
                    self._trap = None
                elif sprung and not is_request:
                    self.lost += 1
                    sprung[0]()
                    break
                sink.sendall(data)
        _shut(source, sink)

    def close(self):
        _shut(self._listener, *self._sockets)
        for end in self._listener, *self._sockets:
            end.close()


def _shut(*ends):
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
