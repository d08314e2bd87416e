"""What all contenders are asked to predict, and what the baselines make of it."""

import math
from typing import Any, NamedTuple

import numpy as np

from kafcore.compiled.arrays import Array, Integers
from kafcore.errors import InvalidSample
from kafcore.stream.cycles import calendar
from kafcore.stream.rows import Batch
from kafcore.stream.stream import Stream

FEWEST_TARGETS = 20
_ORIGINS = 30


class Score(NamedTuple):
    rmse: float
    mae: float
    skill: float | None  # 1 - rmse over that of the last value
    coverage: float | None


class Course:
    """Pairs of an origin row and a later target row, in order of origin.

    Without `steps`, every row from `first` on is predicted from the row before it.
    """

    def __init__(self, rows: Array, t: Array | None, shared: dict[str, Any]) -> None:
        self.rows, self.t, self.d = rows, t, np.ascontiguousarray(rows[:, -1])
        self._read = np.flatnonzero(~np.isnan(self.d))
        if len(self._read) < FEWEST_TARGETS:
            count = len(self._read)
            raise InvalidSample(f"{count} rows have a target; a comparison needs {FEWEST_TARGETS}")
        # The default filter, shown the targets alone, finds their beat and their cycle.
        probe = Stream({key: shared.get(key) for key in ("every", "timezone") if shared.get(key)})
        probe.run(d=self.d, t=t)
        self.every, self._slots = probe.config.every, np.arange(len(rows))
        if self.every and t is not None:
            self._slots = np.rint((t - t[0]) / self.every).astype(np.int64)
        day = int(calendar(self.every or 0.0)[0])
        self.cycle = min(probe.cycles, default=day if 2 * day <= self._slots[-1] else 0)

    def batch(self, start: int, end: int) -> Batch:
        return Batch(self.rows[start:end], t=None if self.t is None else self.t[start:end])

    def row_at(self, share: float) -> int:
        """The row by which that share of the targets has been seen."""
        return int(self._read[int(share * len(self._read))])

    def set_pairs(self, first: int, steps: int | None, counts_slots: bool) -> None:
        self.steps, read = steps, self._read[self._read >= first]
        self.origins, self.targets = read - 1, read
        if steps is None:
            return
        places = self._slots if counts_slots else np.arange(len(self.d))
        possible = read[places[read] + steps <= places[-1]]
        chosen = np.linspace(0, len(possible) - 1, min(_ORIGINS, len(possible))).astype(int)
        ends = np.searchsorted(places[read], places[possible[chosen], None] + [0, steps], "right")
        if not np.diff(ends).any():
            raise InvalidSample(f"too few rows to test forecasts of {steps} steps")
        self.origins = np.repeat(possible[chosen], np.diff(ends)[:, 0])
        self.targets = np.concatenate([read[start:end] for start, end in ends])
        self.ahead = places[self.targets] - places[self.origins]

    def baselines(self) -> dict[str, Array]:
        """Each one's predictions of the targets."""
        values, seen = self.d[self._read], self._seen()
        found = {"last value": values[seen - 1], "mean": values.cumsum()[seen - 1] / seen}
        if self.cycle:
            slots, wanted = self._slots[self._read], self._slots[self.targets]
            turns = np.maximum(-((slots[seen - 1] - wanted) // self.cycle), 1)
            latest = np.searchsorted(slots, wanted - turns * self.cycle, "right") - 1
            found["one cycle ago"] = values[
                np.where(latest < 0, seen - 1, np.minimum(latest, seen - 1))
            ]
        return found

    def _seen(self) -> Integers:
        return np.searchsorted(self._read, self.origins, "right")

    def score(self, y: Array, *band: Array) -> Score:
        """For the first `len(y)` pairs, and the lower and upper ends of their intervals if any."""
        truth = self.d[self.targets[: len(y)]]
        last = self.d[self._read[self._seen()[: len(y)] - 1]]
        rmse, naive = (math.sqrt(np.mean((truth - guess) ** 2)) for guess in (y, last))
        coverage = float(np.mean((band[0] <= truth) & (truth <= band[1]))) if band else None
        skill = 1 - rmse / naive if naive else None
        return Score(rmse, float(abs(truth - y).mean()), skill, coverage)
