"""A stream's arrays, and the compiled loop that works on them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kafcore.compiled.arena import gathered
from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.blocks import ROWS, Work
from kafcore.compiled.jit import entry_point
from kafcore.compiled.plan import Plan
from kafcore.errors import Diverged, InvalidSample
from kafcore.filters.base import LARGEST_SAMPLE, Parts
from kafcore.stream import loop
from kafcore.stream.config import Config
from kafcore.stream.intervals import Intervals
from kafcore.stream.lags import DelayLine
from kafcore.stream.metrics import TALLY_SHAPE
from kafcore.stream.products import predict_linear
from kafcore.stream.scaling import Scaler

Savepoint = tuple[loop.State, Plan, Array, Array]

NOT_LATE = np.empty(0)
_ARRAY_BYTES = 150  # of the Python object


class _Code(NamedTuple):
    """The machine code for one kind of model."""

    run_rows: Callable[..., tuple[int, int]]
    predict_batch: Any  # a quicker way for many rows, or None


_compiled: dict[type, _Code] = {}


def _compile(kind: type, plan: Plan, is_linear: bool) -> _Code:
    label, rows, y = kind.__name__, zeros(0, 0), zeros(0)
    run_rows = entry_point(loop.run_rows, label, plan, loop.LEARN, rows, rows, NOT_LATE)
    if is_linear:
        return _Code(run_rows, entry_point(predict_linear, label, plan, rows, y))
    if hasattr(kind, "predict_block"):
        work = Work.create(0, 0, 0)
        return _Code(run_rows, entry_point(loop.predict_blocks, label, plan, rows, y, work))
    return _Code(run_rows, None)


class Engine:
    def __init__(self, config: Config, size: int = 0) -> None:
        """An untrained engine, with arrays shaped for `size` centres."""
        algorithm = config.params
        width = config.width + algorithm.context(config.width)
        model = algorithm.model(config.width).with_room(size)
        model.size[0] = size
        self._algorithm, self._width, self._is_linear = algorithm, width, algorithm.is_linear
        state = loop.State(
            model,
            Scaler.create(algorithm.standardized, algorithm.unseen_input, width),
            DelayLine.create(config.lag_list),
            Intervals.create(config.coverage),
            tally=np.zeros(TALLY_SHAPE),
            held=np.full((config.input_count or 0) + 1, np.nan),
            has_variance=algorithm.has_variance,
            memo=np.zeros(width + 2),
            raw=np.zeros(width),
            scaled=np.zeros(width),
        )
        self.inputs = config.input_count or 0
        self._code: _Code | None = None
        self._adopt(state)

    def _adopt(self, state: loop.State) -> None:
        self.state, self._memory, self._arrays = gathered(state)
        self._plan = Plan(self.state)

    def compile(self) -> _Code:
        kind = type(self.state.model)
        if kind not in _compiled:
            _compiled[kind] = _compile(kind, self._plan, self._is_linear)
        self._code = _compiled[kind]
        return self._code

    def run(
        self, mode: int, rows: Array, out: Array, late: Array = NOT_LATE, first: int = 0
    ) -> None:
        """Fill `out` from `rows`, which errors number from `first`. Rows before one stand."""
        run_rows = (self._code or self.compile()).run_rows
        while True:
            done, status = run_rows(self._plan.address, mode, rows, out, late)
            if status == loop.DONE:
                return
            rows, out, first = rows[done:], out[done:], first + done
            if status == loop.OUT_OF_RANGE:
                raise InvalidSample(
                    f"row {first}: values must be finite and within ±{LARGEST_SAMPLE:g}"
                )
            if status == loop.DIVERGING:
                raise Diverged(
                    f"row {first}: the filter diverged; lower its step size or standardize"
                )
            model = self.state.model
            self._adopt(self.state._replace(model=model.with_room(int(model.size[0]))))

    def predict(self, rows: Array) -> Array:
        """The output for each row. The rows need no target."""
        predict_batch = (self._code or self.compile()).predict_batch
        (count, columns), address = rows.shape, self._plan.address
        y = np.empty(count)
        if self._is_linear:
            if self.inputs == self._width:  # no lags
                bare = rows if columns == self.inputs else rows[:, :-1].copy()
                if predict_batch(address, bare, y):
                    return y
        elif predict_batch and count >= 4 * ROWS:
            terms = self._algorithm.terms(int(self.state.model.size[0]))
            if predict_batch(address, rows, y, Work.create(count, self._width, terms)):
                return y
        self.run(loop.PREDICT, rows, y.reshape(count, 1))  # which also names any fault
        return y

    def savepoint(self) -> Savepoint:
        return self.state, self._plan, self._memory, self._memory.copy()

    def go_back(self, savepoint: Savepoint) -> None:
        self.state, self._plan, self._memory, contents = savepoint
        self._memory[:] = contents

    def parts(self) -> dict[str, Parts]:
        """Views of all that a snapshot holds, by section."""
        state = self.state
        return {
            "state": state.model.parts(),
            "scaling": state.scaler.parts(),
            "lags": state.line.parts(),
            "intervals": state.intervals.parts(),
            "running": {"tally": state.tally, "held": state.held},
        }

    @property
    def nbytes(self) -> int:
        return self._memory.nbytes + _ARRAY_BYTES * self._arrays
