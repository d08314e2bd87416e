"""Messages through a stream: in order, and each whole or not at all."""

import time
from collections.abc import Sequence

import numpy as np

from kafcore import KafError, Stream
from kafcore.compiled.arrays import Array
from kafcore.stream.rows import Batch
from service import errors
from service.errors import ServiceError
from service.sessions.limits import check_config
from service.sessions.messages import Answer, Message, Outcome
from service.sessions.packing import Entry, joined_times
from service.settings import Settings


def apply_each(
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
        if message.is_retry(start):
            break
        try:
            if message.after is not None and message.after > start:
                raise message.conflict(start, "has not reached it")
            if stream.config.inputs is None:
                check_config(stream.config_after(message.batch_for(stream.config)), settings)
            answer, entry = apply_one(stream, message, now)
        except (KafError, ServiceError) as error:
            outcomes.append(errors.refusal(error))
            continue
        outcomes.append(answer)
        if len(entry.rows):
            entries.append(entry)
    return outcomes, entries


def apply_one(stream: Stream, message: Message, now: float) -> tuple[Answer, Entry]:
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
