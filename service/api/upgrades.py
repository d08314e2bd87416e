"""uvicorn's HTTP protocol, mended for clients that offer to upgrade to HTTP/2, as Java's does.

The parser skips the body of such a request, so it is parsed again without the offer.
"""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Http(HttpToolsProtocol):
    def _should_upgrade(self) -> bool:
        """Whether uvicorn must leave the request to `data_received`."""
        return self._get_upgrade() is not None

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self.send_400_response("This is not a valid HTTP request.")
        except httptools.HttpParserUpgrade as stop:
            if self._get_upgrade() == b"websocket":
                self.handle_websocket_upgrade()
            elif self._should_upgrade():
                self.parser = httptools.HttpRequestParser(self)
                self.data_received(self._head_without_offer() + data[stop.args[0] :])

    def _head_without_offer(self) -> bytes:
        lines = [b"%b %b HTTP/1.1" % (self.scope["method"].encode(), self.url)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])
