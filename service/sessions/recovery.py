"""From a checkpoint and the journal after it, back to a stream."""

import logging

import msgspec
import numpy as np

from kafcore import KafError, Stream
from kafcore.stream.rows import Batch
from service.store.interface import Stored
from service.store.journal import span, unpack_entries
from service.store.packing import Damage, unpack_snapshot

log = logging.getLogger("kafserve")


def thaw(snapshot: bytes) -> Stream:
    try:
        return Stream.restore(unpack_snapshot(snapshot))
    except KafError as error:
        raise Damage(error) from error


def recover(stored: Stored) -> tuple[Stream, bool]:
    """The session's stream, and whether replaying gave the very results that were journalled."""
    summary, checkpoint, chunks = stored
    if checkpoint is None:
        raise Damage("it has no checkpoint")
    stream, is_exact = thaw(checkpoint.snapshot), True
    for whole in unpack_entries(chunks):
        if not (entry := span([whole], stream.step, summary.head.step)):
            continue
        if entry.start != stream.step:
            raise Damage(f"the journal lacks the steps after {stream.step}")
        try:
            results = stream.apply(Batch(entry.rows, entry.ids, t=entry.t, arrival=entry.arrival))
        except KafError as error:
            raise Damage(f"its journal does not replay: {error}") from error
        again = msgspec.structs.replace(entry, results=results, columns=stream.columns)
        is_exact &= np.array_equal(
            again.in_columns(entry.columns).results, entry.results, equal_nan=True
        )
    if stream.step != summary.head.step:
        raise Damage(f"the journal ends at step {stream.step}, not {summary.head.step}")
    if not is_exact:
        log.warning(
            "session %r replayed with other results than it first gave, as after a change of "
            "release or CPU; its stored replies stand",
            summary.name,
        )
    return stream, is_exact
