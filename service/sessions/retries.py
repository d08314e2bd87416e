"""A message that was applied before gets its original answer, from the journal."""

import asyncio
from collections.abc import Sequence

import numpy as np

from kafcore import KafError, Stream
from service import errors
from service.sessions.packing import Damage, Entry, unpack_entries
from service.sessions.session import Session
from service.wire.messages import Answer, Message, Outcome


async def repeat_answers(session: Session, messages: Sequence[Message]) -> list[Outcome]:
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
    found = await asyncio.to_thread(session.backend.store.journal, session.name, after, end - after)

    def compare() -> list[Outcome]:
        journal = unpack_entries(found[1]) if found and found[1] else None
        return [_original_answer(stream, message, journal) for message in retries]

    try:
        return await session.backend.in_thread(compare)
    except Damage as damage:
        raise errors.damaged(session.name, damage) from None


def _original_answer(stream: Stream, message: Message, journal: Entry | None) -> Outcome:
    after = message.after or 0
    if journal is None or journal.start > after:
        return message.conflict(stream.step, "no longer keeps that step")
    try:
        batch = message.batch_for(stream.config)
    except KafError as error:
        return errors.refusal(error)
    original = journal.between(after, after + message.count)
    ids = original.ids if original.ids and any(original.ids) else None
    if not np.array_equal(original.rows, batch.rows, equal_nan=True) or ids != batch.ids:
        return message.conflict(stream.step, "took other samples there")
    return Answer(original.step, stream.columns, original.results, is_repeat=True)
