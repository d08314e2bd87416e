"""Messages of samples: applied in order, each whole or not at all, and never twice."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from kafcore import Config, KafError, Stream
from kafcore.compiled.arrays import Array
from kafcore.stream.samples import Batch
from service import errors
from service.errors import ServiceError
from service.sessions.hub import Hub
from service.sessions.limits import check_config
from service.sessions.packing import Damage, Entry, joined_times, unpack_entries
from service.sessions.session import Session
from service.settings import Settings

_ID_ROWS = 50  # a row with an id costs about as much as this many without


class Message(msgspec.Struct, gc=False):
    form: Any  # how to encode the reply
    count: int
    batch: Batch | Callable[[Config], Batch]  # the latter needs the session's inputs
    after: int | None = None
    times: Array | float | None = None  # NaN or None: on arrival
    has_ids: bool = False

    def batch_for(self, config: Config) -> Batch:
        return self.batch if isinstance(self.batch, Batch) else self.batch(config)

    def times_or(self, now: float) -> Array | float:
        if self.times is None:
            return now
        if isinstance(self.times, float):
            return self.times
        return np.where(np.isnan(self.times), now, self.times)


class Answer(msgspec.Struct, gc=False):
    step: int  # of the last row
    columns: tuple[str, ...]
    results: Array
    is_repeat: bool = False


Outcome = Answer | ServiceError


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
        self.is_over = asyncio.Event()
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
        is_retry = _is_retry(messages[0], stream.step)
        if (turn and not turn.is_due(stream)) or (
            is_run and (is_retry or stream.config.inputs is None)
        ):
            return []
        if is_retry:
            return await _repeat(session, messages)
        rows = sum(message.count * (_ID_ROWS if message.has_ids else 1) for message in messages)
        outcomes, entries = await session.compute(
            rows, lambda: _apply(stream, messages, hub.settings)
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
        answer, entry = _apply_one(stream, message, time.time())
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


def _is_retry(message: Message, step: int) -> bool:
    return message.after is not None and message.after < step


def _apply(
    stream: Stream, messages: Sequence[Message], settings: Settings
) -> tuple[list[Outcome], list[Entry]]:
    """Apply messages up to the first retry."""
    now = time.time()
    if len(messages) > 1 and (merged := _apply_as_one(stream, messages, now)):
        return merged
    outcomes: list[Outcome] = []
    entries: list[Entry] = []
    for message in messages:
        start = stream.step
        if _is_retry(message, start):
            break
        try:
            if message.after is not None and message.after > start:
                raise _conflict(message, start, "has not reached it")
            if stream.config.inputs is None:
                check_config(stream.config_after(message.batch_for(stream.config)), settings)
            answer, entry = _apply_one(stream, message, now)
        except (KafError, ServiceError) as error:
            outcomes.append(errors.refusal(error))
            continue
        outcomes.append(answer)
        if len(entry.rows):
            entries.append(entry)
    return outcomes, entries


def _apply_one(stream: Stream, message: Message, now: float) -> tuple[Answer, Entry]:
    start, batch = stream.step, message.batch_for(stream.config)
    results, ids = stream.apply(batch), list(batch.ids) if batch.ids else None
    entry = Entry(start, batch.rows, results, message.times_or(now), ids)
    return Answer(stream.step, stream.columns, results), entry


def _apply_as_one(
    stream: Stream, messages: Sequence[Message], now: float
) -> tuple[list[Outcome], list[Entry]] | None:
    """Run queued messages through the filter in one call. None if any needs its own."""
    config, start = stream.config, stream.step
    if config.inputs is None:
        return None
    ends, step = [], start
    for message in messages:
        if message.has_ids or not message.count or message.after not in (None, step):
            return None
        ends.append(step := step + message.count)
    try:
        rows = np.concatenate([message.batch_for(config).rows for message in messages])
        results = stream.apply(Batch(rows))
    except ValueError:
        return None
    times: Array | float = now
    if any(message.times is not None for message in messages):
        each = [message.times_or(now) for message in messages]
        times = joined_times(each, [message.count for message in messages])
    columns = stream.columns
    outcomes: list[Outcome] = [
        Answer(end, columns, results[end - start - message.count : end - start])
        for message, end in zip(messages, ends, strict=True)
    ]
    return outcomes, [Entry(start, rows, results, times, None)]


async def _repeat(session: Session, messages: Sequence[Message]) -> list[Outcome]:
    """Answer the leading run of retries, each following the last, from the journal."""
    stream, retries = session.stream, [messages[0]]
    after = messages[0].after or 0
    end = after + messages[0].count
    for message in messages[1:]:
        if message.after != end or end >= stream.step:
            break
        retries.append(message)
        end += message.count
    await session.stored()
    found = await asyncio.to_thread(session.hub.store.journal, session.name, after, end - after)

    def compare() -> list[Outcome]:
        journal = unpack_entries(found[1]) if found and found[1] else None
        return [_original_answer(stream, message, journal) for message in retries]

    try:
        return await session.hub.in_thread(compare)
    except Damage as damage:
        raise errors.damaged(session.name, damage) from None


def _original_answer(stream: Stream, message: Message, journal: Entry | None) -> Outcome:
    after = message.after or 0
    if journal is None or journal.start > after:
        return _conflict(message, stream.step, "no longer keeps that step")
    try:
        batch = message.batch_for(stream.config)
    except KafError as error:
        return errors.refusal(error)
    original = journal.between(after, after + message.count)
    ids = original.ids if original.ids and any(original.ids) else None
    if not np.array_equal(original.rows, batch.rows, equal_nan=True) or ids != batch.ids:
        return _conflict(message, stream.step, "took other samples there")
    return Answer(original.step, stream.columns, original.results, is_repeat=True)


def _conflict(message: Message, step: int, reason: str) -> ServiceError:
    text = f"the message follows step {message.after}, but the session is at {step} and {reason}"
    return ServiceError(409, "step_conflict", text, step=step)
