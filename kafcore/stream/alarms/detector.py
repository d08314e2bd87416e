"""Run the compiled pass, which is the same for every filter."""

from collections.abc import Callable

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import entry_point
from kafcore.compiled.plan import Plan
from kafcore.stream.alarms.baseline import fit
from kafcore.stream.alarms.stage import Alarms, judge_rows

_compiled: dict[type, Callable[..., int]] = {}


class Detector:
    def __init__(self, alarms: Alarms) -> None:
        self._watch, self._plan = alarms.watch, Plan(alarms)

    def compile(self) -> Callable[..., int]:
        kind = type(self._watch)
        if kind not in _compiled:
            tables = [zeros(0, 0)] * 3
            _compiled[kind] = entry_point(judge_rows, kind.__name__, self._plan, *tables)
        return _compiled[kind]

    def run(self, rows: Array, times: Array, out: Array) -> None:
        """Fill the alarm columns of `out`, whose others the filter has filled from `rows`."""
        while done := self.compile()(self._plan.address, rows, times, out):
            fit(self._watch)
            rows, times, out = rows[done:], times[done:], out[done:]
