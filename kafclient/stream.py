"""Samples over a WebSocket: many on their way at once, and sent again after a break."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Self

import orjson
from websockets.exceptions import WebSocketException

from kafclient import errors
from kafclient.errors import KafserveError, OutcomeUnknown, Unavailable
from kafclient.link import Outage
from kafclient.position import Message, Position, placed
from kafclient.results import Result
from kafclient.samples import KEPT_STEPS, Id, Samples, many_rows, one_or_many, one_row
from kafclient.transport import Awaiting, Blocking, Socket, operation

_MESSAGE_ROWS = KEPT_STEPS // 4
_TOO_LARGE, _REPLACED = 1009, 4409


@dataclass(slots=True)
class _Batch:
    """What one call sent, and what has come back for it."""

    awaited: int
    parts: list[Result] = field(default_factory=list)
    error: KafserveError | None = None

    @property
    def is_done(self) -> bool:
        return self.error is not None or len(self.parts) == self.awaited

    def result(self) -> Result:
        if self.error:
            raise placed(self.error, sum(len(part.y) for part in self.parts))
        return Result.joined(self.parts)


class _Pipeline:
    def __init__(self, position: Position) -> None:
        self._position, self._link = position, position.link
        self._socket: Socket | None = None
        self._unsent: deque[tuple[Message, _Batch]] = deque()
        self._unanswered: deque[tuple[Message, _Batch]] = deque()
        self._batches: deque[_Batch] = deque()  # those that `receive` has yet to return
        self._doomed = 0  # replies to come for messages that followed a refused one
        self._outage = Outage(self._link)
        self._ended: KafserveError | None = None

    @property
    def pending(self) -> int:
        """The number of results that `receive` has yet to return."""
        return len(self._batches)

    @operation
    async def send(self, u: Any = None, d: Any = None, *, t: Any = None, id: Any = None) -> None:
        """Send one sample or many. Waits only while 10,000 steps are unanswered."""
        self._batches.append(self._queue(one_or_many(self._inputs, u, d, t, id)))
        await self._advance()

    @operation
    async def receive(self) -> Result:
        """The result of the oldest `send` not yet received, or its refusal."""
        return await self._receive()

    @operation
    async def drain(self) -> list[Result]:
        """`receive` all that is pending. A refusal is raised alone, leaving the others pending."""
        return await self._drain()

    @operation
    async def update(
        self, u: Any = None, d: float | None = None, *, t: float | None = None, id: Id = None
    ) -> Result:
        """Send one sample and wait for its result."""
        return await self._exchange(one_row(self._inputs, u, d, t, id))

    @operation
    async def run(self, u: Any = None, d: Any = None, *, t: Any = None, ids: Any = None) -> Result:
        """Send many rows and wait for their results."""
        return await self._exchange(many_rows(self._inputs, u, d, t, ids))

    @operation
    async def close(self) -> None:
        """Wait until all that was sent is answered, then close the socket."""
        await self._close()

    @property
    def _inputs(self) -> Any:
        return self._position.config["inputs"]

    def _queue(self, samples: Samples) -> _Batch:
        if self._ended:
            raise self._ended
        messages = self._position.messages(samples, _MESSAGE_ROWS)
        batch = _Batch(len(messages))
        self._unsent += [(message, batch) for message in messages]
        return batch

    async def _exchange(self, samples: Samples) -> Result:
        await self._advance(until=(batch := self._queue(samples)))
        return batch.result()

    async def _receive(self) -> Result:
        if not self._batches:
            raise errors.invalid("nothing is pending: send before you receive", "nothing_pending")
        await self._advance(until=self._batches[0])
        return self._batches.popleft().result()

    async def _drain(self) -> list[Result]:
        for batch in list(self._batches):
            await self._advance(until=batch)
            if batch.error:
                self._batches.remove(batch)
                batch.result()
        return [self._batches.popleft().result() for _ in range(self.pending)]

    async def _close(self, finish: bool = True) -> None:
        try:
            if finish and not self._ended:
                self._batches += [_Batch(1, [result]) for result in await self._drain()]
        finally:
            self._ended = self._ended or errors.invalid("the stream is closed", "closed")
            await self._hang_up()

    async def _advance(self, until: _Batch | None = None) -> None:
        """Send all that is queued, and read replies as far as that, or `until`, needs."""
        while not until.is_done if until else self._unsent or not self._socket:
            if self._ended:
                raise self._ended
            try:
                try:
                    await self._take_turn()
                except Unavailable as error:
                    await self._hang_up()
                    await self._outage.wait(error)
            except KafserveError as error:
                self._ended = error
                raise
            except BaseException:
                await self._hang_up()  # interrupted, perhaps in mid-frame
                raise

    async def _take_turn(self) -> None:
        try:
            if self._socket is None:
                await self._connect()
            elif self._has_room():
                message, _ = entry = self._unsent.popleft()
                self._position.compact(message).after = self._next_step()
                self._unanswered.append(entry)
                await self._socket.send(message.encode(), not message.is_binary)
            else:
                self._settle(await self._socket.receive())
        except (OSError, WebSocketException) as error:
            code = getattr(getattr(error, "rcvd", None), "code", None)
            if code == _REPLACED:
                raise _replaced() from None
            if code == _TOO_LARGE:
                raise errors.invalid(
                    "the message is over the service's limit", "too_large"
                ) from None
            raise self._link.no_answer(error, OutcomeUnknown) from error

    def _next_step(self) -> int:
        return self._unanswered[-1][0].end if self._unanswered else self._position.step

    def _has_room(self) -> bool:
        if not self._unsent or self._doomed:
            return False
        in_flight = self._next_step() - self._unanswered[0][0].after if self._unanswered else 0
        return in_flight + len(self._unsent[0][0].samples) <= KEPT_STEPS

    async def _connect(self) -> None:
        position = self._position
        self._socket, self._doomed = await self._link.connect(f"{position.path}/stream"), 0
        info = await position.describe()
        expected = self._unanswered[0][0].after if self._unanswered else position.step
        if info.step < expected and self._outage.since:
            lost = position.take_lost(info.step)
            if not lost or lost[0].after != info.step:
                raise _replaced()
            self._unanswered.extendleft((message, _Batch(1)) for message in reversed(lost))
        if not self._unanswered:
            position.adopt(info)
            return
        # They go again as they were numbered, within the window.
        position.step = self._unanswered[0][0].after
        self._unsent.extendleft(reversed(self._unanswered))
        self._unanswered.clear()

    def _settle(self, frame: bytes | str) -> None:
        reply = None if isinstance(frame, bytes) else orjson.loads(frame)
        error = errors.from_body(reply) if reply and "error" in reply else None
        if self._doomed and isinstance(error, errors.StepConflict | errors.InvalidRequest):
            self._doomed -= 1
        elif error and (isinstance(error, errors.InvalidRequest) or error.code == "id_in_use"):
            self._refuse(error)
        elif error:
            raise error
        elif self._doomed:
            raise errors.StepConflict("another writer broke into the stream", "step_conflict")
        else:
            result = Result.from_json(reply) if reply else Result.from_binary(frame)  # type: ignore[arg-type]
            message, batch = self._unanswered.popleft()
            self._position.note_answer(message, result.step)
            batch.parts.append(result)
            if self._outage.since:
                self._outage = Outage(self._link)

    def _refuse(self, error: KafserveError) -> None:
        """Later messages name steps that never came, so they are refused too and must go again."""
        _, batch = self._unanswered.popleft()
        batch.error, self._doomed = error, len(self._unanswered)
        entries = [*self._unanswered, *self._unsent]
        self._unsent = deque(entry for entry in entries if entry[1] is not batch)
        self._unanswered.clear()

    async def _hang_up(self) -> None:
        socket, self._socket = self._socket, None
        if socket:
            await socket.close()


def _replaced() -> KafserveError:
    text = "the session was replaced, rolled back or deleted"
    return errors.SessionReplaced(text, "session_replaced")


class Stream(_Pipeline, Blocking):
    """A session's pipelined WebSocket, for one thread. It must be the session's only writer."""

    def __enter__(self) -> Self:
        self._link.transport.drive(self._advance())
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._link.transport.drive(self._close(finish=kind is None))


class AsyncStream(_Pipeline, Awaiting):
    """A session's pipelined WebSocket, for one task. It must be the session's only writer."""

    async def __aenter__(self) -> Self:
        await self._advance()
        return self

    async def __aexit__(self, kind: object, *_: object) -> None:
        await self._close(finish=kind is None)
