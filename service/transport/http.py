"""uvicorn's HTTP protocol, with a shortcut for small requests and bounds on what it reads.

Parsing, a task and the ASGI calls cost more than all the work on a sample. So a small request that
arrives whole goes straight to the application's shortcut, if it has one.
"""

from typing import Any

import httptools
import orjson
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service import errors
from service.errors import ServiceError
from service.transport.connection import Connection
from service.transport.heads import Recogniser, Reply

CONNECTION = "kafserve.connection"  # its key in a scope's state

_REPLY = b"%bcontent-type: %b\r\ncontent-length: %d\r\n%b\r\n%b"
_LONGEST_HEAD, _MOST_HEADERS = 2**16, 128
_SLICE = 2**14  # parsed at once, which bounds how far the parser overshoots


class Http(HttpToolsProtocol):
    def __init__(self, connection: Connection, recognise: Recogniser, **keywords: Any) -> None:
        keywords["app_state"] = {CONNECTION: connection}
        super().__init__(**keywords)
        self._connection, self._recognise = connection, recognise
        self._is_parsing = False  # whether the parser is inside a request
        self._head_bytes = 0  # parsed since the last piece of a body, so trailers count too
        self._is_in_shortcut = self._is_stopping = False
        self._behind = b""  # what must wait for the replies before it

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        traffic = self._connection.traffic
        if len(traffic.connections) > (limit := traffic.settings.max_connections):
            self._refuse(errors.overloaded("max_connections", limit))

    def awaits_input(self) -> bool:
        return self._is_parsing or not self._is_answering()

    def _is_answering(self) -> bool:
        return self._is_in_shortcut or (self.cycle is not None and not self.cycle.response_complete)

    def data_received(self, data: bytes) -> None:
        is_idle = not (self._is_parsing or self._is_answering() or self.flow.write_paused)
        if is_idle and (request := self._recognise(data)):
            self._is_in_shortcut = True
            request[0](request[1], self._respond, self._connection.is_alive)
        else:
            self._parse(data)

    def _respond(self, reply: Reply) -> None:
        self._is_in_shortcut = False
        status, body, media_type, headers = reply
        more = b""
        for header in *self.server_state.default_headers, *headers:
            more += b"%b: %b\r\n" % header
        self.transport.write(_REPLY % (STATUS_LINE[status], media_type, len(body), more, body))
        self._connection.note_progress()
        if self._is_stopping:
            self.transport.close()
        elif self._behind:
            self._parse(b"")

    def _refuse(self, error: ServiceError) -> None:
        closing = [(b"connection", b"close")]
        self._is_stopping = True
        self._respond((error.status, orjson.dumps(error.body), b"application/json", closing))

    def _parse(self, data: bytes) -> None:
        if self._behind:
            data, self._behind = self._behind + data, b""
            self._connection.hold_back(False)
        for start in range(0, len(data), _SLICE):
            if self.transport.is_closing() or self not in self.connections:  # or is upgraded
                return
            if self._is_in_shortcut or self.pipeline:
                self._behind = data[start:]
                self._connection.hold_back(True)
                return
            self._feed(data[start : start + _SLICE])

    def _feed(self, data: bytes) -> None:
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self._refuse(ServiceError(400, "unreadable", "this is not a valid HTTP request"))
        except httptools.HttpParserUpgrade as stop:
            if self._get_upgrade() == b"websocket":
                self.handle_websocket_upgrade()
            elif self._should_upgrade():
                self.parser = httptools.HttpRequestParser(self)
                self._feed(self._head_without_offer() + data[stop.args[0] :])
        if self._head_bytes > _LONGEST_HEAD:
            self._refuse(ServiceError(431, "too_large", f"headers are over {_LONGEST_HEAD} bytes"))
        elif self._is_parsing and len(self.headers) > _MOST_HEADERS:
            self._refuse(ServiceError(431, "too_large", f"there are over {_MOST_HEADERS} headers"))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_parsing = True

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        self._head_bytes = 0

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._is_parsing, self._head_bytes = False, 0
        self.flow.resume_reading()  # or a client that leaves would go unnoticed

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._connection.note_progress()
        if self._behind:
            self._parse(b"")

    def timeout_keep_alive_handler(self) -> None:
        """`Traffic` drops idle connections. This timer knows nothing of shortcuts."""

    def shutdown(self) -> None:
        self._is_stopping = True
        if not self._is_in_shortcut:
            super().shutdown()

    # Some clients, such as Java's, offer to upgrade to HTTP/2. The parser skips the body of such a
    # request, so it is parsed again without the offer.

    def _should_upgrade(self) -> bool:
        """Whether uvicorn must leave the request to `_feed`."""
        return self._get_upgrade() is not None

    def _head_without_offer(self) -> bytes:
        lines = [b"%b %b HTTP/1.1" % (self.scope["method"].encode(), self.url)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])
