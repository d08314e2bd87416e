"""Running sums of a stream's errors, and the figures that users read from them."""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import inlined

# A tally has a row of sums for the lifetime and one for each of the two latest blocks of targets,
# so "recent" forgets old errors entirely, however large they were.
TALLY_SHAPE = (3, 7)
_LIFETIME, _BLOCK = 0, 250
_TARGETS, _SQUARED, _ABSOLUTE, _NAIVE_SQUARED, _COVERED, _OUTLIERS, _MISSING = range(7)


@inlined
def count_missing(tally: Array, inputs: int) -> None:
    tally[_LIFETIME, _MISSING] += inputs


@inlined
def count_error(tally: Array, e: float, naive_error: float, covered: bool, outlier: bool) -> None:
    targets = int(tally[_LIFETIME, _TARGETS])
    block = 1 + targets // _BLOCK % 2
    if targets % _BLOCK == 0:
        for j in range(TALLY_SHAPE[1]):
            tally[block, j] = 0.0
    for row in range(0, block + 1, block):
        tally[row, _TARGETS] += 1
        tally[row, _SQUARED] += e * e
        tally[row, _ABSOLUTE] += abs(e)
        tally[row, _NAIVE_SQUARED] += naive_error * naive_error
        tally[row, _COVERED] += covered
        tally[row, _OUTLIERS] += outlier


def summarize(tally: Array, has_intervals: bool) -> dict[str, float | None]:
    """The metrics of a tally. Those that nothing defines yet are None."""
    lifetime, *blocks = tally.reshape(TALLY_SHAPE).tolist()
    recent = [a + b for a, b in zip(*blocks, strict=True)]

    def mean(sums: list[float], column: int, per: int = _TARGETS) -> float | None:
        return sums[column] / sums[per] if sums[per] else None

    def root(value: float | None) -> float | None:
        return None if value is None else math.sqrt(value)

    relative_error = root(mean(recent, _SQUARED, per=_NAIVE_SQUARED))
    return {
        "rmse": root(mean(lifetime, _SQUARED)),
        "mae": mean(lifetime, _ABSOLUTE),
        "recent_rmse": root(mean(recent, _SQUARED)),
        "recent_mae": mean(recent, _ABSOLUTE),
        "skill": None if relative_error is None else 1 - relative_error,
        "coverage": mean(lifetime, _COVERED) if has_intervals else None,
        "recent_coverage": mean(recent, _COVERED) if has_intervals else None,
        "outliers": int(lifetime[_OUTLIERS]) if has_intervals else None,
        "targets": int(lifetime[_TARGETS]),
        "missing_inputs": int(lifetime[_MISSING]),
    }
