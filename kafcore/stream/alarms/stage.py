"""The stage's state, and the compiled pass over a batch's rows and results."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kafcore.compiled.arrays import Array
from kafcore.compiled.plan import Plan, follow
from kafcore.compiled.records import Records, by_field, records
from kafcore.stream.alarms.departure import Departure
from kafcore.stream.alarms.stuck import Stillness, stuck_score
from kafcore.stream.alarms.unusual import Unusual
from kafcore.stream.clock import Clock, local_time
from kafcore.stream.layout import ALARM_KINDS, FAULT, IS_SENT, LEARNT, STALE, TARGET, TIME

_UNUSUAL, _DEPARTURE, _STUCK = map(ALARM_KINDS.index, ("unusual", "departure", "stuck"))
_HIGHEST_SCORE = 1000.0  # as for the first change of a target that never varied
_UNSAVED = {"clock", "spans", "floors", "shape", "distances", "point", "similarity"}
_NEVER_NEGATIVE = "count", "visits", "variance", "limit", "reach", "score"
_LARGEST = 1e250  # a saved number may be a sum of squares of samples


class Places(NamedTuple):
    """Of the result columns; -1 for one that the stream lacks."""

    e: int
    ignored: int
    score: int
    alarm: int
    alarm_kind: int


class Verdict:
    """The latest, which stands through rows that have no reading."""

    score: float
    kind: float


class Alarms(NamedTuple):
    watch: Any  # `Unusual` or `Departure`
    stillness: Records
    verdict: Records
    watched_kind: int
    sensitivity: float
    inputs: int
    baseline: int
    places: Places
    clock: Clock  # for its time zone

    @classmethod
    def create(cls, config: Any) -> Self:
        inputs, baseline, columns = config.input_count or 0, config.alarm.baseline, config.columns
        places = Places._make(columns.index(n) if n in columns else -1 for n in Places._fields)
        watch, stillness, verdict = _untrained(inputs, baseline)
        return cls(
            watch,
            stillness,
            verdict,
            _DEPARTURE if baseline else _UNUSUAL,
            config.alarm.sensitivity,
            inputs,
            baseline or 0,
            places,
            Clock.create(1.0, config.timezone, False),
        )

    @property
    def kind(self) -> str | None:
        """That of the active alarm."""
        return ALARM_KINDS[int(self.verdict[0].kind)]

    def accept(self) -> None:
        """End any alarm, and learn what is normal anew."""
        watch, stillness, verdict = _untrained(self.inputs, self.baseline)
        fresh = self._replace(watch=watch, stillness=stillness, verdict=verdict).parts()
        for name, part in self.parts().items():
            part[...] = fresh[name]

    def is_plausible(self) -> bool:
        return (
            self.verdict[0].kind in (0, self.watched_kind, _STUCK)
            and self.watch.is_plausible()
            and not any(
                (abs(part) > _LARGEST).any()
                or (name.endswith(_NEVER_NEGATIVE) and (part < 0).any())
                for name, part in self.parts().items()
            )
        )

    def parts(self) -> dict[str, NDArray[Any]]:
        return dict(_parts(self, ""))


def _untrained(inputs: int, baseline: int | None) -> tuple[Any, Records, Records]:
    watch = Departure.create(inputs, baseline) if baseline else Unusual.create(inputs)
    return watch, records(Stillness), records(Verdict)


def _parts(group: Any, prefix: str) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, member in group._asdict().items():
        if name in _UNSAVED:
            continue
        if isinstance(member, tuple):
            yield from _parts(member, "" if name == "watch" else f"{name}_")
        elif isinstance(member, np.ndarray) and member.size:
            fields = {f"{name}_{field}": view for field, view in by_field(member).items()}
            yield from ((prefix + key, part) for key, part in (fields or {name: member}).items())


def judge_rows(plan: Plan, rows: Array, times: Array, out: Array) -> int:
    """Fill the alarm columns. Returns 0, or how many rows were done when a baseline filled."""
    state: Alarms = follow(plan)
    verdict, places, sensitivity = state.verdict[0], state.places, state.sensitivity
    for i in range(len(rows)):
        d, result = rows[i, TARGET], out[i]
        ignored = result[places.ignored] if places.ignored >= 0 else LEARNT
        if not math.isnan(d) and ignored != STALE:
            has_time = len(times) > 0 and times[i, IS_SENT] > 0
            t = local_time(state.clock, times[i, TIME]) if has_time else math.nan
            e, is_fault = result[places.e], ignored == FAULT
            score, is_on = state.watch.judge(rows[i], t, e, is_fault, sensitivity)
            stuck = stuck_score(state.stillness[0], d) * sensitivity
            score = max(score, stuck)
            verdict.score = score if score < _HIGHEST_SCORE else _HIGHEST_SCORE
            verdict.kind = _STUCK if stuck >= 1 else state.watched_kind * is_on
        result[places.score], result[places.alarm] = verdict.score, verdict.kind > 0
        result[places.alarm_kind] = verdict.kind
        if state.watch.is_due():
            return i + 1
    return 0
