"""Messages through a stream: in order, and each whole or not at all."""

from collections.abc import Sequence

import numpy as np

from kafcore import KafError, Stream
from kafcore.compiled.arrays import Array
from kafcore.stream.rows import Batch
from service import errors
from service.errors import ServiceError
from service.sessions.limits import check_config
from service.sessions.packing import Entry, joined_times
from service.settings import Settings
from service.wire.messages import Answer, Message, Outcome

_ID_ROWS = 50  # a row with an id costs about as much as this many without


def rows_of(messages: Sequence[Message]) -> int:
    """How many plain rows would be as much work."""
    rows = 0
    for message in messages:
        rows += message.count * _ID_ROWS if message.has_ids else message.count
    return rows


def apply_messages(
    stream: Stream, messages: Sequence[Message], now: float, settings: Settings
) -> tuple[list[Outcome], list[Entry]]:
    """Apply messages up to the first retry."""
    if len(messages) > 1 and (merged := _apply_as_one(stream, messages, now)):
        return merged
    outcomes: list[Outcome] = []
    entries: list[Entry] = []
    for message in messages:
        start, config = stream.step, stream.config
        try:
            if message.after is not None and message.after != start:
                if message.after < start:
                    break
                raise message.conflict(start, "has not reached it")
            batch = message.batch_for(config)
            if config.inputs is None:
                check_config(stream.config_after(batch), settings)
            results = stream.apply(batch)
        except (KafError, ServiceError) as error:
            outcomes.append(errors.refusal(error))
            continue
        outcomes.append(Answer(stream.step, stream.columns, results))
        if len(results):
            ids = list(batch.ids) if batch.ids else None
            entries.append(Entry(start, batch.rows, results, message.times_or(now), ids))
    return outcomes, entries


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
