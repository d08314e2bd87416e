"""uvicorn's HTTP protocol, with a shortcut for small messages and a mend for offers to upgrade.

Parsing, a task and the ASGI calls cost more than all the work on a sample. So a small message that
arrives whole, for a session at hand, is applied at once and answered from the commit. Whatever is
unusual about a request, errors included, sends it the ordinary way.
"""

import functools
import time
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from service.api.decoding import decode
from service.api.encoding import Form, media_type
from service.api.heads import Recogniser
from service.api.http import outcome_reply
from service.errors import ServiceError
from service.sessions.feeding import feed_at_once
from service.sessions.hub import Hub
from service.sessions.messages import Outcome

_REPLY = b"%bcontent-type: %b\r\ncontent-length: %d\r\n\r\n%b"


class Http(HttpToolsProtocol):
    def __init__(self, hub: Hub, recognise: Recogniser, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._hub, self._recognise = hub, recognise
        self._is_parsing = False  # whether the parser is inside a request
        self._behind: bytes | None = None  # while a shortcut is unanswered: what has come since
        self._was_busy = self._is_stopping = False

    def data_received(self, data: bytes) -> None:
        self._hub.committer.keep_busy()
        if self._behind is not None:
            self._behind += data
            self.flow.pause_reading()
        elif not self._take_shortcut(data):
            self._parse(data)

    def _take_shortcut(self, data: bytes) -> bool:
        if self._is_parsing or self.flow.write_paused or self.transport.is_closing():
            return False
        if self.cycle and not self.cycle.response_complete:
            return False
        hub, started = self._hub, time.perf_counter()
        if not (request := self._recognise(data)):
            return False
        name, form, body = request
        if not (session := hub.at_hand(name)):
            return False
        try:
            message = decode(body, form, hub.settings.max_rows)
        except ServiceError:
            return False
        self._behind = b""
        if feed_at_once(
            session, message, functools.partial(self._reply, data, message.form, started)
        ):
            return True
        self._behind = None
        return False

    def _reply(self, request: bytes, form: Form, started: float, outcome: Outcome | None) -> None:
        behind, self._behind = self._behind or b"", None
        if self.transport.is_closing():
            return
        if outcome is None:
            behind = request + behind
        else:
            status, body = 200, outcome_reply(self._hub, outcome, form)
            if isinstance(outcome, ServiceError):
                status, form = outcome.status, Form.SINGLE
            self.transport.write(_REPLY % (STATUS_LINE[status], media_type(form), len(body), body))
            self._hub.metrics.http_seconds.observe(time.perf_counter() - started)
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
