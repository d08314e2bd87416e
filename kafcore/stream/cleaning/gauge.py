"""The one robust scale of a stream's errors, by which every stage tells a surprise."""

import math
from typing import Any, NamedTuple, Self

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled
from kafcore.compiled.records import Records, by_field, records
from kafcore.filters.auto.scalars import HUGE, TINY, fading_rate
from kafcore.filters.base import DIVERGED, Parts

_WINDOW = 100
_FIRST_JUDGED, _SETTLED = 5, 20  # errors
_USUAL_ERRORS, _TICKS = 5.0, 1.5  # a surprise is beyond both
LASTING = 3  # surprises in a row that are no accident


class Noise:
    errors: float
    power: float  # their recent mean square
    surprises: float  # in a row
    tick: float  # about the least by which the target changes
    last: float = math.nan  # the last target that was believed


class Verdict:
    """On the latest target."""

    limit: float  # the largest error that is no surprise
    is_outlier: float  # a surprise, once the scale has settled
    error: float  # its size, as the scale counts it
    ignored: float
    weight: float
    revision: float  # what to add to the last target in the delay line
    shift: float  # and to all of them


class Gauge(NamedTuple):
    """The stage for a named filter, which learns all as it was sent. `Cleaner` says more."""

    is_on: bool
    noise: Records
    verdict: Records  # scratch

    @classmethod
    def create(cls, is_on: bool) -> Self:
        return cls(is_on, records(Noise), records(Verdict))

    def parts(self) -> Parts:
        return by_field(self.noise) if self.is_on else {}

    def is_plausible(self) -> bool:
        noise = self.noise[0]
        sizes = noise.errors, noise.power, noise.tick
        return bool(0 <= min(sizes) <= max(sizes) < 1e20 * HUGE and not abs(noise.last) > DIVERGED)

    def sift(self, raw: Array, held: Array) -> None:
        pass

    def floored(self, y: float) -> float:
        return y

    def judge(self, raw: Array, d: float, y: float, doubt: float, is_label: bool) -> None:
        pass

    def settle(self, d: float, y: float) -> None:
        """Follows learning, which may fail, and must then have changed nothing."""
        if self.is_on and not math.isnan(d):
            measure(self.noise[0], self.verdict[0], d - y)
            note_error(self.noise[0], self.verdict[0], d - y, 0.5)
            note_target(self.noise[0], d)

    def brief(self, model: Any) -> bool:
        return False


@compiled
def measure(noise: Noise, verdict: Verdict, e: float) -> bool:
    """Whether `e` is a surprise. The limit is wider while the scale is new."""
    usual = math.sqrt(noise.power) * (1 + _FIRST_JUDGED / max(noise.errors, 1.0))
    limit = max(_USUAL_ERRORS * usual, _TICKS * noise.tick)
    verdict.limit = limit if noise.errors >= _FIRST_JUDGED else math.inf
    verdict.is_outlier = abs(e) > limit and noise.errors >= _SETTLED
    verdict.error = min(abs(e), verdict.limit)
    return abs(e) > verdict.limit


@compiled
def note_error(noise: Noise, verdict: Verdict, e: float, clip: float) -> None:
    """A surprise counts as at most `clip` limits, lest it hide the next, unless surprises last."""
    if math.isnan(noise.last):
        return  # the prediction had nothing to go on
    noise.surprises = noise.surprises + 1 if abs(e) > verdict.limit else 0.0
    if noise.surprises:
        verdict.error = min(abs(e), verdict.limit * (4.0 if noise.surprises >= LASTING else clip))
    noise.errors += 1
    rate = fading_rate(_WINDOW, 2, noise.errors)
    noise.power = (1 - rate) * noise.power + rate * verdict.error * verdict.error + TINY


@compiled
def note_target(noise: Noise, d: float) -> None:
    change = abs(d - noise.last)
    if change > 0:
        noise.tick = min(change, 1.01 * noise.tick) if noise.tick else change
    noise.last = d
