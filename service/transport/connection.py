"""Bounds on what clients can make the service hold, and on how long they can keep it waiting."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

from service import errors
from service.settings import Settings

# Smaller messages are never refused, so that a hog cannot lock sensors out.
_MANY_BYTES, _MANY_ROWS = 2**18, 2**13
_ROW_BYTES = 128  # about what a row's results and reply take
_PIECE = 2**17
_PROGRESS = 2**12  # bytes that a client must send to show that it is not stuck
_TIGHT_TIMEOUT, _WORTH_DROPPING = 2, 2**16


class Traffic:
    """All connections, and the bytes that are held for them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.connections: set[Connection] = set()
        self.held = 0

    @property
    def is_tight(self) -> bool:
        return 2 * self.held > self.settings.max_buffered

    def drop_the_stuck(self) -> None:
        """Call this once a second."""
        for connection in list(self.connections):
            is_hog = connection.held > _WORTH_DROPPING and self.is_tight
            timeout = _TIGHT_TIMEOUT if is_hog else self.settings.client_timeout
            if connection.count_second() > timeout:
                connection.abort()


class Claim:
    """A share of the bytes that are held, for messages from their first byte to their reply."""

    def __init__(self, connection: "Connection") -> None:
        self.connection, self._size = connection, 0

    def resize(self, size: int) -> None:
        self.connection.charge(size - self._size)
        self._size = size

    def hold(self, nbytes: int, rows: int = 0) -> None:
        """Make room for a message, or refuse it. One alone may pass the limit."""
        traffic = self.connection.traffic
        is_large = nbytes > _MANY_BYTES or rows > _MANY_ROWS
        if is_large and traffic.held - self._size > traffic.settings.max_buffered:
            raise errors.overloaded("max_buffered", traffic.settings.max_buffered)
        self.resize(nbytes + _ROW_BYTES * rows)


class Connection(asyncio.Protocol):
    """Stands between a transport and uvicorn's protocol, and is a transport to the latter.

    It hands output on piece by piece, as a TLS transport would hide how much is unsent.
    """

    def __init__(self, traffic: Traffic, protocol: Callable[["Connection"], Any]) -> None:
        self.traffic, self.held = traffic, 0
        self._protocol = protocol(self)
        self._unsent: deque[bytes] = deque()
        self._sent = 0  # of the first of those
        self._is_full = self._is_closing = self._is_paused = self._is_held_back = False
        self._received = self._seconds_stuck = 0

    def is_alive(self) -> bool:
        """Any thread may ask."""
        return self in self.traffic.connections

    def charge(self, nbytes: int) -> None:
        self.held += nbytes
        self.traffic.held += nbytes

    def note_progress(self) -> None:
        self._received = self._seconds_stuck = 0

    def count_second(self) -> int:
        """For how many seconds the client has failed to send what is due, or to read."""
        is_reading = not (self._is_paused or self._is_held_back)
        is_due = is_reading and self._received < _PROGRESS and self._protocol.awaits_input()
        if is_due or self._is_full or self._is_closing:
            self._seconds_stuck += 1
        else:
            self.note_progress()
        return self._seconds_stuck

    def hold_back(self, is_held_back: bool) -> None:
        """Read nothing, whatever uvicorn asks for."""
        self._is_held_back = is_held_back
        if not self._transport.is_closing():
            is_stopped = self._is_paused or is_held_back
            (self._transport.pause_reading if is_stopped else self._transport.resume_reading)()

    # As a protocol

    def connection_made(self, transport: Any) -> None:
        self._transport, self.get_extra_info = transport, transport.get_extra_info
        self.traffic.connections.add(self)
        self._protocol.connection_made(self)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._protocol.data_received(data)

    def pause_writing(self) -> None:
        self._is_full = True
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._is_full = False
        self.note_progress()
        self._pump()
        if not self._is_full:
            self._protocol.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self.traffic.connections.discard(self)
        self._drop_unsent()
        self._protocol.connection_lost(exc)

    # As a transport

    def write(self, data: bytes) -> None:
        if self._is_closing or self._transport.is_closing():
            return
        if len(data) <= _PIECE and not self._is_full:
            self._transport.write(data)
        else:
            self._unsent.append(data)
            self.charge(len(data))
            self._pump()

    def _pump(self) -> None:
        while self._unsent and not (self._is_full or self._transport.is_closing()):
            start, self._sent = self._sent, self._sent + _PIECE
            piece = self._unsent[0][start : self._sent]
            if self._sent >= len(self._unsent[0]):
                self.charge(-len(self._unsent.popleft()))
                self._sent = 0
            self._transport.write(piece)
        if self._is_closing and not self._unsent:
            self._transport.close()

    def _drop_unsent(self) -> None:
        self.charge(-sum(map(len, self._unsent)))
        self._unsent.clear()

    def close(self) -> None:
        self._is_closing = True
        self._pump()

    def abort(self) -> None:
        self._drop_unsent()
        self._transport.abort()

    def is_closing(self) -> bool:
        return self._is_closing or self._transport.is_closing()

    def pause_reading(self) -> None:
        self._is_paused = True
        self.hold_back(self._is_held_back)

    def resume_reading(self) -> None:
        self._is_paused = False
        self.hold_back(self._is_held_back)

    def set_protocol(self, protocol: Any) -> None:
        self._protocol = protocol
        self._is_paused = False
        self.hold_back(False)
