"""Running sums of a stream's errors, and the figures that users read from them."""

import math
from typing import Any, NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import inlined
from kafcore.filters.base import Parts
from kafcore.stream.layout import FAULT, LEARNT, REASONS, STALE

# A tally has a row of sums for the lifetime and one for each of the two latest blocks of errors,
# so "recent" forgets old errors entirely, however large they were. Its last row holds counts.
TALLY_SHAPE = (4, 8)
_LIFETIME, _COUNTS, _BLOCK = 0, 3, 250
_SCORED, _SQUARED, _ABSOLUTE, _NAIVE, _INTERVALS, _COVERED, _IN_SEASON, _SEASONAL = range(8)
_TARGETS, _OUTLIERS, _MISSING = range(len(REASONS), len(REASONS) + 3)  # after one for each reason


class Metrics(NamedTuple):
    tally: Array
    last: Array  # the last target that was scored or could have been, as `[0]`

    @classmethod
    def create(cls) -> Self:
        return cls(zeros(*TALLY_SHAPE), zeros(1) + math.nan)

    def is_plausible(self) -> bool:
        counts = [*self.tally[:, _SCORED], *self.tally[_COUNTS]]
        is_whole = all(count % 1 == 0 and count < 2**53 for count in counts)
        return is_whole and self.tally.min() >= 0 and not abs(self.last[0]) > 1e150

    def parts(self) -> Parts:
        return self._asdict()


@inlined
def count_missing(metrics: Metrics, inputs: Array) -> None:
    missing = 0
    for j in range(len(inputs)):
        missing += math.isnan(inputs[j])
    metrics.tally[_COUNTS, _MISSING] += missing


@inlined
def count_target(metrics: Metrics, result: Any, d: float, last: float, seasonal: float) -> None:
    """`last` and `seasonal` are the naive predictions. With no `last`, y had nothing to go on."""
    tally, e = metrics.tally, result.e
    tally[_COUNTS, _TARGETS] += 1
    tally[_COUNTS, _OUTLIERS] += result.outlier == 1
    if result.ignored != LEARNT:
        tally[_COUNTS, int(result.ignored)] += 1
    if result.ignored == FAULT or result.ignored == STALE:
        return
    metrics.last[0] = d
    if math.isnan(last):
        return
    scored = int(tally[_LIFETIME, _SCORED])
    block = 1 + scored // _BLOCK % 2
    if scored % _BLOCK == 0:
        for j in range(TALLY_SHAPE[1]):
            tally[block, j] = 0.0
    for row in range(0, block + 1, block):
        tally[row, _SCORED] += 1
        tally[row, _SQUARED] += e * e
        tally[row, _ABSOLUTE] += abs(e)
        tally[row, _NAIVE] += (d - last) * (d - last)
        if not math.isnan(result.lower):
            tally[row, _INTERVALS] += 1
            tally[row, _COVERED] += result.lower <= d <= result.upper
        if not math.isnan(seasonal):
            tally[row, _IN_SEASON] += e * e
            tally[row, _SEASONAL] += (d - seasonal) * (d - seasonal)


def summarize(tally: Array, has_intervals: bool) -> dict[str, float | None]:
    """The metrics of a tally. Those that nothing defines yet are None."""
    lifetime, *blocks, counts = tally.reshape(TALLY_SHAPE).tolist()
    recent = [a + b for a, b in zip(*blocks, strict=True)]

    def mean(sums: list[float], column: int, per: int = _SCORED) -> float | None:
        return sums[column] / sums[per] if sums[per] else None

    def root(value: float | None) -> float | None:
        return None if value is None else math.sqrt(value)

    def skill(column: int, naive: int) -> float | None:
        return 1 - math.sqrt(recent[column] / recent[naive]) if recent[naive] else None

    spikes, faults, stale = map(int, counts[1 : len(REASONS)])
    return {
        "rmse": root(mean(lifetime, _SQUARED)),
        "mae": mean(lifetime, _ABSOLUTE),
        "recent_rmse": root(mean(recent, _SQUARED)),
        "recent_mae": mean(recent, _ABSOLUTE),
        "skill": skill(_SQUARED, _NAIVE),
        "seasonal_skill": skill(_IN_SEASON, _SEASONAL),
        "coverage": mean(lifetime, _COVERED, per=_INTERVALS),
        "recent_coverage": mean(recent, _COVERED, per=_INTERVALS),
        "outliers": int(counts[_OUTLIERS]) if has_intervals else None,
        "targets": int(counts[_TARGETS]),
        "missing_inputs": int(counts[_MISSING]),
        "spikes": spikes,
        "faults": faults,
        "stale": stale,
    }
