"""Late labels: rows that were predicted under an id, and wait for their target."""

import math
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.errors import IdInUse, InvalidSample, UnknownId
from kafcore.stream.engine import NOT_LATE, Engine

MOST_PENDING = 10_000
MOST_PENDING_NUMBERS = 2**21
LONGEST_ID = 256


class Pending:
    """The memos of the rows that wait, oldest first. Past the limit the oldest expires."""

    def __init__(self) -> None:
        self.memos: OrderedDict[str, Array] = OrderedDict()

    def run(
        self, engine: Engine, mode: int, rows: Array, ids: Sequence[str | None], out: Array
    ) -> None:
        """Run rows with ids through `engine`. On error, no id has come or gone."""
        # One row fails before it changes anything, so only a batch pays for a copy.
        memos = self.memos if len(ids) == 1 else self.memos.copy()
        has_inputs = np.count_nonzero(~np.isnan(rows[:, :-1]), axis=1)
        for i, id in enumerate(ids):
            has_target = not math.isnan(rows[i, -1])
            is_label = id is not None and has_target and not has_inputs[i]
            if id is not None and not (isinstance(id, str) and 0 < len(id) <= LONGEST_ID):
                raise InvalidSample(f"row {i}: id must be text of 1 to {LONGEST_ID} characters")
            if is_label and id not in memos:
                raise UnknownId(f"row {i}: id {id!r} is unknown, has expired or has its label")
            if not is_label and id in memos:
                raise IdInUse(f"row {i}: id {id!r} already waits for its label")
            late = memos[id] if id is not None and is_label else NOT_LATE
            engine.run(mode, rows[i : i + 1], out[i : i + 1], late, first=i)
            if id is not None and is_label:
                del memos[id]
            elif id is not None and not has_target:
                memos[id] = engine.state.memo.copy()
                if len(memos) > pending_limit(engine):
                    memos.popitem(last=False)
        self.memos = memos


def pending_limit(engine: Engine) -> int:
    return min(MOST_PENDING, MOST_PENDING_NUMBERS // len(engine.state.memo))
