"""uvicorn's WebSocket protocol, extended to move many messages at a time.

ASGI hands over one message per await, which costs several times more than a filter's step. Here
whole, plain data frames go straight to an inbox; every other frame still goes to the library.
"""

import asyncio
import struct
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import CloseCode, apply_mask  # type: ignore[attr-defined]
from websockets.http11 import Request

from service.errors import ServiceError
from service.transport.connection import Claim, Connection
from service.transport.http import CONNECTION

EXTENSION = "kafserve.socket"
Frame = tuple[bool, bytes]  # whether it is binary, and its payload
# Stands in for the payload of a message over the size limit. It is no valid binary message.
OVERSIZED = b"oversized"

_TEXT, _BINARY, _CONTROL, _MASKED = 0x81, 0x82, 0x08, 0x80
_FULL_BYTES, _FULL_FRAMES = 2**21, 1024
_TAKEN_BYTES, _TAKEN_FRAMES = 2**17, 512  # taking more at once would leave nothing to overlap


class Socket(WebSocketsSansIOProtocol):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.connection: Connection = self.app_state[CONNECTION]
        self.is_stopping = False
        # May answer a lone message that finds the handler idle, which saves waking it.
        self.shortcut: Callable[[Frame], bool] | None = None
        self._inbox: list[Frame] = []
        self._inbox_bytes = 0
        self._queued, self._partial = Claim(self.connection), Claim(self.connection)
        self._unparsed = b""
        self._owed = 0  # bytes of the present frame that the library has yet to get
        self._is_skipping = False  # whether those bytes are dropped instead
        self._message_bytes = 0  # of the message that the library is putting together
        self._wakeup: asyncio.Future[None] | None = None
        self._is_poked = self._is_held = False

    @property
    def is_open(self) -> bool:
        return not (self.close_sent or self.transport.is_closing())

    def awaits_input(self) -> bool:
        return bool(self._owed or self._unparsed or self.frames)

    async def take(self) -> list[Frame]:
        """The first queued messages. Waits for one, but returns none on a poke or at the end.

        It also waits while the client does not read.
        """
        if not self.writable.is_set():
            await self.writable.wait()
        if self._inbox:
            await asyncio.sleep(0)  # a client with a backlog takes turns with the others
        elif not self._is_poked and self.is_open:
            self._wakeup = self.loop.create_future()
            await self._wakeup
        frames, size = [], 0
        for frame in self._inbox[:_TAKEN_FRAMES]:
            frames.append(frame)
            if (size := size + len(frame[1])) >= _TAKEN_BYTES:
                break
        del self._inbox[: len(frames)]
        self._inbox_bytes -= size
        self._queued.resize(self._inbox_bytes)
        if self._is_held:
            self._parse(b"")
        return frames

    def poke(self) -> None:
        self._is_poked = True
        self._wake()

    def was_poked(self) -> bool:
        """Whether `poke` was called since this was last asked."""
        was_poked, self._is_poked = self._is_poked, False
        return was_poked

    def write(self, frames: list[Frame]) -> None:
        """Send messages, unless the client has left."""
        parts = []
        for is_binary, payload in frames:
            kind, size = _BINARY if is_binary else _TEXT, len(payload)
            if size < 126:
                parts.append(bytes((kind, size)))
            elif size < 2**16:
                parts.append(struct.pack("!BBH", kind, 126, size))
            else:
                parts.append(struct.pack("!BBQ", kind, 127, size))
            parts.append(payload)
        if self.is_open:
            self.transport.write(b"".join(parts))

    def data_received(self, data: bytes) -> None:
        if self.handshake_initiated:
            self._parse(data)
        else:
            super().data_received(data)

    def _parse(self, data: bytes) -> None:
        if self._unparsed:
            data = self._unparsed + data
        inbox, frame_count, at, end = self._inbox, len(self._inbox), 0, len(data)
        largest = self.config.ws_max_size
        while at < end and (len(inbox) < _FULL_FRAMES or self.close_sent):
            if self._owed:
                part = data[at : at + self._owed]
                at, self._owed = at + len(part), self._owed - len(part)
                if not self._is_skipping:
                    super().data_received(part)
                if self.transport.is_closing():
                    at = end  # nothing counts after a closing frame or a broken one
                continue
            if end - at < 2:
                break
            kind, size, start = data[at], data[at + 1] & 0x7F, at + 2
            if size >= 126:
                start += 2 if size == 126 else 8
                if start > end:
                    break
                size = int.from_bytes(data[at + 2 : start])
            is_masked = data[at + 1] & _MASKED
            stop = start + size + (4 if is_masked else 0)
            if (
                _TEXT <= kind <= _BINARY
                and is_masked
                and stop <= end
                and size <= largest
                and not (self.frames or self.close_sent)
            ):
                payload = apply_mask(data[start + 4 : stop], data[start : start + 4])
                if not (kind == _BINARY or payload.isascii() or self._is_text(payload)):
                    at = end
                    break
                inbox.append((kind == _BINARY, payload))
                self._inbox_bytes += size
                at = stop
            else:
                self._owed = stop - at
                self._begin_slow_frame(kind, size)
        if frame_count < len(inbox):
            self.connection.note_progress()
        self._unparsed = data[at:]
        is_lone = len(inbox) == 1 and self._wakeup and not self._wakeup.done() and self.is_open
        if is_lone and self.shortcut and self.shortcut(inbox[0]):
            self._inbox, self._inbox_bytes = [], 0
            if not (self.connection.held or self._message_bytes or self._is_held):
                return
        elif inbox:
            self._wake()
        self._regulate()

    def _is_text(self, payload: bytes) -> bool:
        """If it is not, the socket is closed."""
        try:
            payload.decode()
        except UnicodeDecodeError:
            self._fail(CloseCode.INVALID_DATA, "a text message is not valid UTF-8")
            return False
        return True

    def _fail(self, code: int, reason: str) -> None:
        if self.is_open:
            self.conn.fail(code, reason)
            self.handle_parser_exception()

    def _begin_slow_frame(self, kind: int, size: int) -> None:
        """The library would close on an oversized message, so it gets empty frames in its place."""
        is_data = not kind & _CONTROL
        self._message_bytes += size * is_data
        self._is_skipping = is_data and self._message_bytes > self.config.ws_max_size
        if self._is_skipping:
            super().data_received(bytes((kind, _MASKED, 0, 0, 0, 0)))

    def handle_cont(self, event: Any) -> None:
        if event.data or event.fin:  # empty fragments would pile up, however many
            super().handle_cont(event)

    def send_receive_event_to_app(self) -> None:
        frame = self.curr_msg_data_type == "bytes", b"".join(self.frames)
        if self._message_bytes > self.config.ws_max_size:
            frame = True, OVERSIZED
        self.frames, self._message_bytes = [], 0
        if not self.close_sent and (frame[0] or self._is_text(frame[1])):
            self._inbox.append(frame)
            self._inbox_bytes += len(frame[1])

    def _regulate(self) -> None:
        """Stop reading from a client that is far ahead, or that does not read its replies."""
        is_partial = self._message_bytes and not self._is_skipping
        self._queued.resize(self._inbox_bytes)
        try:
            self._partial.hold(max(self._message_bytes - self._owed, 0) if is_partial else 0)
        except ServiceError as error:
            self._fail(CloseCode.TRY_AGAIN_LATER, error.code)
        most_bytes = 1 if self.connection.traffic.is_tight else _FULL_BYTES
        is_full = len(self._inbox) >= _FULL_FRAMES or self._inbox_bytes >= most_bytes
        should_hold = (is_full and not self.close_sent) or not self.writable.is_set()
        if should_hold != self._is_held and not self.transport.is_closing():
            self._is_held = should_hold
            (self.transport.pause_reading if should_hold else self.transport.resume_reading)()

    def discard_input(self) -> None:
        """Drop what is queued and read on, so that the client's closing frame can arrive."""
        self._inbox, self._inbox_bytes = [], 0
        self._parse(b"")

    def _wake(self) -> None:
        if self._wakeup and not self._wakeup.done():
            self._wakeup.set_result(None)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._regulate()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._regulate()

    def handle_connect(self, event: Request) -> None:
        super().handle_connect(event)
        if self.response.status_code == 101:
            self.scope["extensions"][EXTENSION] = {"socket": self}

    def on_task_complete(self, task: asyncio.Task[None]) -> None:
        super().on_task_complete(task)
        self.discard_input()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._owed:
            self.conn.fail(CloseCode.ABNORMAL_CLOSURE)  # which frees the part of the frame it has
        self.frames, self._message_bytes = [], 0
        self._partial.resize(0)
        self._wake()

    def shutdown(self) -> None:
        """Let the handler answer what it has applied, and close the socket itself."""
        self.is_stopping = True
        self.poke()
        if self.close_sent:
            super().shutdown()
