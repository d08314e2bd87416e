"""Recognising a small, plain request. A sensor repeats its head, so each is parsed once."""

import functools
import re
from collections.abc import Callable, Sequence

import httptools
from starlette.types import Scope

Reply = tuple[int, bytes, bytes, Sequence[tuple[bytes, bytes]]]  # status, body, type, more headers
Respond = Callable[[Reply], None]
# Answers a body, now or later. It can ask whether the client is still there.
Shortcut = Callable[[bytes, Respond, Callable[[], bool]], None]

SMALL_BODY = 2**15

_first_line = re.compile(rb"POST ([\w/.:-]+)(?:\?([!-~]*))? HTTP/1\.1\r\n").match
_UNUSUAL = {b"expect", b"upgrade", b"transfer-encoding", b"content-encoding"}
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
    def __init__(self, shortcut_for: Callable[[Scope], Shortcut | None], max_body: int) -> None:
        self._shortcut_for, self._largest_body = shortcut_for, min(SMALL_BODY, max_body)
        self._known = functools.lru_cache(_REMEMBERED_HEADS)(self._examine)

    def __call__(self, data: bytes) -> tuple[Shortcut, bytes] | None:
        """A shortcut and the body, if `data` is one whole request that has one."""
        end = data.find(b"\r\n\r\n", 0, _LONGEST_HEAD) + 4
        found = self._known(data[:end])
        if found is None or found[1] != len(data) - end:
            return None
        return found[0], data[end:]

    def _examine(self, text: bytes) -> tuple[Shortcut, int] | None:
        if not (line := _first_line(text)):
            return None
        try:
            head = _Head(text)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            return None
        headers = dict(head.headers)
        length = int(headers.get(b"content-length", 0))
        if _UNUSUAL & headers.keys() or not (
            head.is_keep_alive and 0 < length <= self._largest_body
        ):
            return None
        scope = {"type": "http", "method": "POST", "path": line[1].decode()}
        scope |= {"query_string": line[2] or b"", "headers": head.headers}
        shortcut = self._shortcut_for(scope)
        return shortcut and (shortcut, length)
