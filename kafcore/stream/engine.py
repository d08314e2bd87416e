"""A stream's arrays, and the compiled loop that works on them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import entry_point
from kafcore.errors import Diverged, InvalidSample
from kafcore.filters.base import LARGEST_SAMPLE, Parts
from kafcore.stream import loop
from kafcore.stream.config import Config
from kafcore.stream.intervals import Intervals
from kafcore.stream.lags import DelayLine
from kafcore.stream.metrics import TALLY_SHAPE
from kafcore.stream.scaling import Scaler

NOT_LATE = np.empty(0)
_loops: dict[type, Callable[..., tuple[int, int]]] = {}


class Engine:
    def __init__(self, config: Config, size: int = 0) -> None:
        """An untrained engine, with arrays shaped for `size` centres."""
        algorithm = config.params
        width = config.width + algorithm.context(config.width)
        model = algorithm.model(config.width).with_room(size)
        model.size[0] = size
        self.state = loop.State(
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

    @property
    def is_compiled(self) -> bool:
        return type(self.state.model) in _loops

    def compile(self) -> Callable[..., tuple[int, int]]:
        kind = type(self.state.model)
        if kind not in _loops:
            example = self.state, loop.LEARN, zeros(1, 1), zeros(1, 1), NOT_LATE
            _loops[kind] = entry_point(loop.run_rows, kind.__name__, *example)
        return _loops[kind]

    def run(
        self, mode: int, rows: Array, out: Array, late: Array = NOT_LATE, first: int = 0
    ) -> None:
        """Fill `out` from `rows`, which errors number from `first`. Rows before one stand."""
        run_rows = _loops.get(type(self.state.model)) or self.compile()
        while True:
            done, status = run_rows(self.state, mode, rows, out, late)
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
            self.state = self.state._replace(model=model.with_room(int(model.size[0])))

    def savepoint(self) -> Callable[[], None]:
        """A function that brings the engine back to where it is now."""
        state = self.state
        copies = [(array, array.copy()) for array in _arrays(state)]

        def go_back() -> None:
            self.state = state
            for array, copy in copies:
                array[...] = copy

        return go_back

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
        return sum(array.nbytes + 256 for array in _arrays(self.state))


def _arrays(group: tuple[Any, ...]) -> Iterator[Any]:
    for member in group:
        if type(member) is np.ndarray:
            yield member
        elif isinstance(member, tuple):
            yield from _arrays(member)
