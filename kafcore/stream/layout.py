"""The columns of a row and of a result, declared once.

Both travel as tables of float64, where NaN means null. A stage fills a column by its name, and
replies, history, the journal and the clients take theirs from here.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kafcore.compiled.arrays import Array

# A row is its inputs, then its target. Times travel in a table beside the rows, if there are any.
TARGET = -1
TIME, IS_SENT = range(2)  # a time that was not sent is the row's arrival

REASONS = (None, "spike", "fault", "stale")
LEARNT, SPIKE, FAULT, STALE = range(len(REASONS))
ALARM_KINDS = (None, "unusual", "departure", "stuck")


class Column(NamedTuple):
    description: str
    applies: Callable[[Any], object] = lambda config: True
    kind: type = float
    words: tuple[str | None, ...] = ()  # what the codes 0, 1, … of a column of `str` stand for
    in_reply: bool = True  # otherwise it is for history alone
    in_binary: bool = False
    is_rare: bool = False  # a reply has it only if some row's is not null; history always does

    def typed(self, values: Array) -> NDArray[Any]:
        if self.words:
            return np.array(self.words, object).take(values.astype(int))
        return values.astype(self.kind)

    def plain(self, value: float) -> Any:
        if value != value:
            return None
        return self.words[int(value)] if self.words else self.kind(value)


def _is_series(config: Any) -> bool:
    return bool(config.input_count == 0)


def _has_intervals(config: Any) -> bool:
    return config.coverage is not None


def _has_next_interval(config: Any) -> bool:
    return _is_series(config) and _has_intervals(config)


def _has_alarms(config: Any) -> bool:
    return config.alarm is not None


COLUMNS = {
    "y": Column("The prediction, made before learning.", in_binary=True),
    "e": Column("d - y; null without a target.", in_binary=True),
    "next": Column("The forecast of the coming value.", _is_series, in_binary=True),
    "lower": Column("The interval's lower end; null until known.", _has_intervals, in_binary=True),
    "upper": Column("The interval's upper end; null until known.", _has_intervals, in_binary=True),
    "outlier": Column("Whether e is far beyond the usual.", _has_intervals, bool, in_binary=True),
    "score": Column("How abnormal the stream is; 1 is the threshold.", _has_alarms, in_binary=True),
    "alarm": Column("Whether an alarm is active.", _has_alarms, bool, in_binary=True),
    "next_lower": Column("The lower end of the interval around `next`.", _has_next_interval),
    "next_upper": Column("The upper end of the interval around `next`.", _has_next_interval),
    "variance": Column("The predictive variance.", lambda config: config.params.has_variance),
    "ignored": Column(
        "Why the target was not learnt as sent.",
        lambda config: config.algorithm == "auto" or config.every,
        str,
        REASONS,
        is_rare=True,
    ),
    "alarm_kind": Column("The active alarm's kind.", _has_alarms, str, ALARM_KINDS, in_reply=False),
    "size": Column("Centres after the row.", kind=int, in_reply=False),
}
