"""Feeding a session: messages are applied and staged, and answered once they are stored."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kafcore import KafError, Stream
from service import errors
from service.errors import ServiceError
from service.sessions.applying import apply_each, apply_one
from service.sessions.hub import Hub
from service.sessions.messages import Message, Outcome
from service.sessions.retries import repeat_answers
from service.sessions.session import Session

_ID_ROWS = 50  # a row with an id costs about as much as this many without


@dataclass(slots=True)
class Footing:
    """What a socket's next message builds on."""

    epoch: int
    has_gap: bool = False  # a failed commit took back samples that were already answered

    def check(self, name: str, epoch: int | None) -> None:
        if epoch != self.epoch:
            raise errors.replaced(name)
        if self.has_gap:
            raise errors.StoreError(f"the latest samples of session {name!r} were not stored")


class Turn:
    """A feed's place in a line, where it may start before the previous one is stored.

    That is safe on the very stream that holds the previous one's samples: a failed commit drops the
    stream, and fails all that was staged on it since.
    """

    def __init__(self, previous: "Turn | None") -> None:
        self.previous = previous  # None once that is stored
        self.is_over = asyncio.Event()  # its messages are applied, or it has ended
        self._stream: Stream | None = None

    async def wait(self) -> None:
        if self.previous:
            await self.previous.is_over.wait()

    def is_due(self, stream: Stream) -> bool:
        return self.previous is None or self.previous._stream is stream

    def pass_on(self, stream: Stream) -> None:
        self._stream = stream
        self.is_over.set()


async def feed(
    hub: Hub,
    name: str,
    messages: Sequence[Message],
    footing: Footing | None = None,
    turn: Turn | None = None,
    is_run: bool = False,
) -> list[Outcome]:
    """Outcomes for as many of the first messages as one commit can take.

    There are none out of `turn`, or for a run (several messages as one) that is a retry or that
    would settle the session's inputs.
    """

    async def action(session: Session) -> list[Outcome]:
        if footing:
            footing.check(name, None if session.revision is None else session.epoch)
        stream = session.stream
        is_retry = messages[0].is_retry(stream.step)
        if (turn and not turn.is_due(stream)) or (
            is_run and (is_retry or stream.config.inputs is None)
        ):
            return []
        if is_retry:
            return await repeat_answers(session, messages)
        rows = sum(message.count * (_ID_ROWS if message.has_ids else 1) for message in messages)
        outcomes, entries = await session.compute(
            rows, lambda: apply_each(stream, messages, hub.settings)
        )
        if entries:
            checkpoint = await session.checkpoint() if session.needs_checkpoint() else None
            session.stage_entries(entries)
            if checkpoint:
                session.stage_checkpoint(checkpoint)
            if turn and len(outcomes) == len(messages):
                turn.pass_on(stream)
        return outcomes

    if turn:
        await turn.wait()
    return await hub.perform(name, action, may_lag=True)


def feed_at_once(
    session: Session,
    message: Message,
    reply: Callable[[Outcome | None], None],
    may_lag: bool = False,
) -> bool:
    """`feed` for a session at hand, with a callback in place of a task. False leaves it to `feed`.

    So does `reply(None)`, which follows if another replica has changed the session meanwhile.
    `may_lag` is for a caller that has already asked the hub.
    """
    stream, count = session.stream, message.count
    is_plain = count and not message.has_ids and message.after in (None, stream.step)
    if not is_plain or not session.is_quick(count) or session.needs_checkpoint(count):
        return False
    try:
        answer, entry = apply_one(stream, message, time.time())
    except KafError:
        return False

    def on_commit(error: Exception | None) -> None:
        reply(answer if error is None else error if isinstance(error, ServiceError) else None)

    if may_lag or session.hub.may_lag(session):
        try:
            reply(answer)  # first, so that it travels meanwhile
        finally:
            session.stage_entries([entry]).is_answered = True
    else:
        session.hub.committer.notify(session.stage_entries([entry]), on_commit)
    return True
