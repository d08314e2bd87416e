"""A proxy on loopback, for HTTP or SOCKS 5. Whatever is asked for, it leads to one local port."""

import contextlib
import socket
import subprocess
import threading

from tests.client.relay import Relay


class Proxy(Relay):
    def __init__(self, port, tls=None):
        self._tls, self.asked = tls, []
        super().__init__(port)

    def greet(self, near):
        if self._tls:
            near = self._tls.wrap_socket(near, server_side=True)
        first = near.recv(2**16)
        if first.startswith(b"\x05"):
            near.sendall(b"\x05\x00")
            self.asked.append(b"SOCKS " + near.recv(300)[5:-2])
            near.sendall(b"\x05\x00\x00\x01" + bytes(6))
            return near, b""
        self.asked.append(first)
        if first.startswith(b"CONNECT"):
            near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            return near, b""
        return near, first


@contextlib.contextmanager
def answering(*replies):
    """A server that gives each connection one of these replies and hangs up."""

    def serve():
        for reply in replies:
            with listener.accept()[0] as connection:
                connection.recv(2**16)
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def certificate(folder):
    """Self-signed, for loopback and for the name that only our proxies know."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = "subjectAltName=DNS:kafserve.test,IP:127.0.0.1"
    arguments = [*command.split(), "-addext", names, "-out", cert, "-keyout", key]
    subprocess.run(arguments, check=True, capture_output=True)
    return cert, key
