"""Late labels: rows that were predicted under an id, and wait for their target."""

import math
from collections import OrderedDict
from collections.abc import Sequence

from kafcore.compiled.arrays import Array
from kafcore.errors import IdInUse, InvalidSample, UnknownId
from kafcore.stream.engine import Engine

MOST_PENDING = 10_000
MOST_PENDING_NUMBERS = 2**21
LONGEST_ID = 256


class Pending:
    """The memos of the rows that wait, oldest first. Past the limit the oldest expires."""

    def __init__(self) -> None:
        self.memos: OrderedDict[str, tuple[int, Array]] = OrderedDict()  # each with its turn
        self._turns = 0

    def add(self, id: str, memo: Array) -> None:
        self._turns += 1
        self.memos[id] = self._turns, memo.copy()

    def run(
        self, engine: Engine, mode: int, rows: Array, ids: Sequence[str | None], out: Array
    ) -> None:
        """Run rows with ids through `engine`. On error, no id has come or gone."""
        turns, gone = self._turns, list[tuple[str, tuple[int, Array]]]()
        try:
            for i, id in enumerate(ids):
                gone += self._run_row(engine, mode, rows[i : i + 1], id, out[i : i + 1], i)
        except BaseException:
            if gone or self._turns > turns:
                entries = sorted([*self.memos.items(), *gone], key=lambda entry: entry[1][0])
                self.memos = OrderedDict(entry for entry in entries if entry[1][0] <= turns)
            raise

    def _run_row(
        self, engine: Engine, mode: int, row: Array, id: str | None, out: Array, number: int
    ) -> list[tuple[str, tuple[int, Array]]]:
        """Returns the entries that the row removed."""
        if id is None:
            engine.run(mode, row, out, first=number)
            return []
        if not (isinstance(id, str) and 0 < len(id) <= LONGEST_ID):
            raise InvalidSample(f"row {number}: id must be text of 1 to {LONGEST_ID} characters")
        *inputs, d = row[0].tolist()
        if not math.isnan(d) and all(map(math.isnan, inputs)):
            if id not in self.memos:
                raise UnknownId(f"row {number}: id {id!r} is unknown, has expired or has its label")
            engine.run(mode, row, out, self.memos[id][1], first=number)
            return [(id, self.memos.pop(id))]
        if id in self.memos:
            raise IdInUse(f"row {number}: id {id!r} already waits for its label")
        engine.run(mode, row, out, first=number)
        if math.isnan(d):
            self.add(id, engine.state.memo)
        return [self.memos.popitem(last=False)] if len(self.memos) > pending_limit(engine) else []


def pending_limit(engine: Engine) -> int:
    return min(MOST_PENDING, MOST_PENDING_NUMBERS // len(engine.state.memo))
