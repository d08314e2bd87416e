"""Alarms: a pass over each batch's rows and results, after the filter's loop."""

from collections.abc import Callable
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.filters.base import Parts
from kafcore.stream.config import Config


class Alarms(NamedTuple):
    score_place: int
    alarm_place: int
    kind_place: int
    kind: Array  # the active one's code, as `[0]`

    @classmethod
    def create(cls, config: Config) -> Self:
        score, alarm, kind = map(config.columns.index, ("score", "alarm", "alarm_kind"))
        return cls(score, alarm, kind, zeros(1))

    def accept(self) -> None:
        self.kind[0] = 0

    def parts(self) -> Parts:
        return {"kind": self.kind}


def detector(alarms: Alarms) -> Callable[[Array, Array, Array, Array | None], None]:
    def detect(rows: Array, times: Array, out: Array, memo: Array | None) -> None:
        out[:, [alarms.score_place, alarms.alarm_place, alarms.kind_place]] = 0

    return detect
