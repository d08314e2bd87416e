"""A TCP relay that can break the connection which carries a commit."""

import contextlib
import select
import socket
import socketserver
import threading

_COMMIT = b"advance"  # the action that postgres.sql is given for samples


class Relay(socketserver.ThreadingTCPServer):
    """Set `fault` to spoil the next commit.

    "before" drops it; "after" drops its reply; "late" hangs up, and delivers it on `release`.
    """

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), None)
        self.target_port, self.port, self.fault = target_port, self.server_address[1], None
        self.release, self.delivered = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def route(self, url):
        return url.replace(f":{self.target_port}/", f":{self.port}/")

    def finish_request(self, client, _):
        address = "127.0.0.1", self.target_port
        with contextlib.suppress(OSError), socket.create_connection(address) as server:
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(2**20)):
                    return
                if source is client and self.fault and _COMMIT in data:
                    self._spoil(client, server, data)
                    return
                self.pass_on(server if source is client else client, data)

    def pass_on(self, target, data):
        target.sendall(data)

    def _spoil(self, client, server, commit):
        fault, self.fault = self.fault, None
        if fault == "late":
            client.shutdown(socket.SHUT_RDWR)
            self.release.wait(60)
        if fault != "before":
            server.sendall(commit)
            while fault == "after" and server not in select.select([client, server], [], [])[0]:
                server.sendall(client.recv(2**20))  # the rest of a long commit
            server.recv(2**20)
            self.delivered.set()
