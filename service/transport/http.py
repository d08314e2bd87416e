"""uvicorn's HTTP protocol, with a shortcut for small messages and a mend for offers to upgrade.

Parsing, a task and the ASGI calls cost more than all the work on a sample. So a small request that
arrives whole goes straight to the application's shortcut, if it has one.
"""

from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.transport.heads import Recogniser, Reply

_REPLY = b"%bcontent-type: %b\r\ncontent-length: %d\r\n%b\r\n%b"


class Http(HttpToolsProtocol):
    def __init__(self, recognise: Recogniser, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._recognise = recognise
        self._is_parsing = False  # whether the parser is inside a request
        self._behind: bytes | None = None  # while a shortcut is unanswered: what has come since
        self._was_busy = self._is_stopping = False

    def data_received(self, data: bytes) -> None:
        if self._behind is not None:
            self._behind += data
            self.flow.pause_reading()
        elif self._is_idle() and (request := self._recognise(data)):
            self._behind = b""
            request[0](request[1], self._respond)
        else:
            self._parse(data)

    def _is_idle(self) -> bool:
        if self._is_parsing or self.flow.write_paused or self.transport.is_closing():
            return False
        return not self.cycle or self.cycle.response_complete

    def _respond(self, reply: Reply) -> None:
        behind, self._behind = self._behind, None
        if self.transport.is_closing():
            return
        status, body, media_type, headers = reply
        more = b""
        for header in *self.server_state.default_headers, *headers:
            more += b"%b: %b\r\n" % header
        self.transport.write(_REPLY % (STATUS_LINE[status], media_type, len(body), more, body))
        self._was_busy = True
        if self._is_stopping:
            self.transport.close()
        elif behind:
            self.flow.resume_reading()
            self._parse(behind)
        elif self.timeout_keep_alive_task is None:
            self.on_response_complete()  # which starts the timer for idle connections

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_parsing = True

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._is_parsing = False

    def timeout_keep_alive_handler(self) -> None:
        """Shortcuts leave the timer running, as setting it costs as much as a filter's step."""
        if self._was_busy or self._behind is not None:
            self._was_busy = False
            self.on_response_complete()
        else:
            super().timeout_keep_alive_handler()

    def shutdown(self) -> None:
        self._is_stopping = True
        if self._behind is None:
            super().shutdown()

    # Some clients, such as Java's, offer to upgrade to HTTP/2. The parser skips the body of such a
    # request, so it is parsed again without the offer.

    def _should_upgrade(self) -> bool:
        """Whether uvicorn must leave the request to `_parse`."""
        return self._get_upgrade() is not None

    def _parse(self, data: bytes) -> None:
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
                self._parse(self._head_without_offer() + data[stop.args[0] :])

    def _head_without_offer(self) -> bytes:
        lines = [b"%b %b HTTP/1.1" % (self.scope["method"].encode(), self.url)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])
