"""Late labels: rows that were predicted under an id, and wait for their target."""

import math
from collections import OrderedDict
from collections.abc import Callable

from kafcore.compiled.arrays import Array
from kafcore.errors import IdInUse, InvalidSample, UnknownId
from kafcore.stream.engine import Engine
from kafcore.stream.layout import TARGET
from kafcore.stream.rows import is_label

MOST_PENDING = 10_000
_MOST_NUMBERS = 2**21
LONGEST_ID = 256

_Entry = tuple[int, Array]  # a memo, after its place in the order of arrival


class Pending:
    """The memos of the rows that wait, oldest first. Past the limit the oldest expires."""

    def __init__(self) -> None:
        self.memos: OrderedDict[str, _Entry] = OrderedDict()
        self._added = 0
        self._gone: list[tuple[str, _Entry]] = []  # since the savepoint

    def add(self, id: str, memo: Array) -> None:
        self._added += 1
        self.memos[id] = self._added, memo.copy()

    def savepoint(self) -> Callable[[], None]:
        """A function that undoes what has come and gone since."""
        added, self._gone = self._added, []

        def go_back() -> None:
            if self._gone or self._added > added:
                entries = sorted([*self.memos.items(), *self._gone], key=lambda pair: pair[1][0])
                self.memos = OrderedDict(pair for pair in entries if pair[1][0] <= added)

        return go_back

    def run(
        self, engine: Engine, mode: int, id: str, row: Array, out: Array, times: Array, number: int
    ) -> None:
        """Run one row with an id through `engine`."""
        if not (isinstance(id, str) and 0 < len(id) <= LONGEST_ID):
            raise InvalidSample(f"id must be text of 1 to {LONGEST_ID} characters", number)
        if is_label(row[0], id):
            if id not in self.memos:
                raise UnknownId(f"id {id!r} is unknown, has expired or has its label", number)
            engine.state.memo[:] = self.memos[id][1]
            engine.run(mode, row, out, times, is_label=True, first=number)
            self._gone.append((id, self.memos.pop(id)))
            return
        if id in self.memos:
            raise IdInUse(f"id {id!r} already waits for its label", number)
        engine.run(mode, row, out, times, first=number)
        if math.isnan(row[0, TARGET]):
            self.add(id, engine.state.memo)
            if len(self.memos) > min(MOST_PENDING, _MOST_NUMBERS // len(engine.state.memo)):
                self._gone.append(self.memos.popitem(last=False))
