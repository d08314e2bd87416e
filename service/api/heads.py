"""Recognising a plain request with samples. A sensor repeats its head, so each is parsed once."""

import functools
import re

import httptools

from service.api.access import Guard
from service.api.decoding import SMALL_BODY, form_of
from service.api.encoding import Form
from service.api.samples import hot_route
from service.errors import ServiceError
from service.settings import Settings

_first_line = re.compile(rb"POST ([!-~]+/samples) HTTP/1\.1\r\n")
_UNUSUAL = {b"origin", b"expect", b"upgrade", b"transfer-encoding"}
_LONGEST_HEAD, _REMEMBERED_HEADS = 1024, 2**14


class _Head:
    """What httptools finds in a request's head."""

    def __init__(self, text: bytes) -> None:
        self.headers: list[tuple[bytes, bytes]] = []
        parser = httptools.HttpRequestParser(self)
        parser.feed_data(text)
        self.is_keep_alive = parser.should_keep_alive()

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.rstrip(b" \t")))


class Recogniser:
    def __init__(self, guard: Guard, settings: Settings) -> None:
        self._guard, self._largest_body = guard, min(SMALL_BODY, settings.max_body)
        self._known = functools.lru_cache(_REMEMBERED_HEADS)(self._examine)

    def __call__(self, data: bytes) -> tuple[str, Form, bytes] | None:
        """The session, form and body, if `data` is one whole, permitted request of that kind."""
        end = data.find(b"\r\n\r\n", 0, _LONGEST_HEAD) + 4
        found = self._known(data[:end])
        if found is None or found[2] != len(data) - end:
            return None
        return found[0], found[1], data[end:]

    def _examine(self, text: bytes) -> tuple[str, Form, int] | None:
        line = _first_line.match(text)
        if not (route := line and hot_route(line[1].decode())):
            return None
        try:
            head = _Head(text)
            scope = {"type": "http", "method": "POST", "path": route[0]}
            self._guard.check(scope | {"headers": head.headers})
        except (httptools.HttpParserError, httptools.HttpParserUpgrade, ServiceError):
            return None
        headers = dict(head.headers)
        length = int(headers.get(b"content-length", 0))
        if _UNUSUAL & headers.keys() or not (
            head.is_keep_alive and 0 < length <= self._largest_body
        ):
            return None
        return route[1], form_of(headers.get(b"content-type", b"")), length
