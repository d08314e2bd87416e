"""The journal under its earlier names, until the callers have moved to `service.store`."""

from typing import Any

import numpy as np

from service.store import journal
from service.store.interface import Chunk
from service.store.packing import Damage, pack_snapshot

__all__ = ["Damage", "Entry", "joined_times", "pack_snapshot", "unpack_entries"]


class Entry:
    def __new__(cls, start: int, rows: Any, results: Any, times: Any, ids: Any) -> Any:
        return journal.Entry(start, rows, results, ("?",) * results.shape[1], None, times, ids)


def joined_times(times: Any, counts: list[int]) -> Any:
    return np.concatenate([np.broadcast_to(*pair) for pair in zip(times, counts, strict=True)])


def unpack_entries(chunks: list[Chunk]) -> Any:
    return journal.span(journal.unpack_entries(chunks), 0, 2**62)
