"""`Stream`: a filter with all that surrounds it. A service session wraps one."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.errors import DimensionMismatch, InvalidConfig, InvalidSample
from kafcore.stream import loop, snapshot
from kafcore.stream.config import Config
from kafcore.stream.engine import Engine
from kafcore.stream.labels import Pending
from kafcore.stream.metrics import TALLY_SHAPE, summarize
from kafcore.stream.results import Result
from kafcore.stream.rows import (
    Batch,
    Row,
    fill_row,
    is_one_row,
    is_plain_table,
    many_rows,
    one_row,
)


class Stream:
    """Predicts each sample, then learns from it. Threads may share one; they take turns.

    >>> stream = Stream({"algorithm": "qklms", "lags": 2})
    >>> _ = stream.run(d=[0.0, 1.0, 0.0, -1.0] * 100)
    >>> round(stream.update(d=0.0).next, 2)
    1.0
    """

    def __init__(self, config: Mapping[str, Any] | Config | None = None) -> None:
        if not isinstance(config, Config):
            config = Config.parse({} if config is None else config)
        self._adopt(config, 0, None if config.inputs is None else Engine(config), Pending())
        self._lock = threading.Lock()

    def _adopt(self, config: Config, step: int, engine: Engine | None, pending: Pending) -> None:
        self.config, self.step, self._engine, self._pending = config, step, engine, pending
        self.columns = config.columns
        self._mode = loop.LEARN if config.learning else loop.PAUSED
        # `update` reuses these, as making arrays would cost more than most filters' step.
        self._row, self._out = Row.create(config.input_count or 0), np.empty((1, len(self.columns)))

    def update(self, u: Any = None, d: float | None = None, *, id: str | None = None) -> Result:
        """Predict one sample and, if it has a target `d`, learn from it."""
        with self._lock:
            engine = self._engine
            if engine is None or id is not None or not fill_row(self._row, u, d):
                return Result.of_row(*self._apply(one_row(self.config, u, d, id)))
            engine.run(self._mode, self._row.table, self._out)
            self.step += 1
            return Result.of_row(self.columns, self._out, self.step)

    def run(
        self, u: Any = None, d: Any = None, *, ids: Sequence[str | None] | None = None
    ) -> Result:
        """`update` for many rows. They are applied all or none."""
        batch = many_rows(self.config, u, d, ids)
        with self._lock:
            return Result.of_rows(*self._apply(batch))

    def apply(self, batch: Batch) -> Array:
        """`run` on prepared rows. The results are a table with the stream's `columns`."""
        with self._lock:
            return self._apply(batch)[1]

    def _apply(self, batch: Batch) -> tuple[tuple[str, ...], Array, int]:
        rows, engine = batch.rows, self._engine
        if len(rows) == 0:
            return self.columns, np.empty((0, len(self.columns))), self.step
        if engine is None:
            first = Stream(self.config_after(batch))
            outcome = first._apply(batch)
            self._adopt(first.config, first.step, first._engine, first._pending)
            return outcome

        self._check(engine, rows)
        out = np.empty((len(rows), len(self.columns)))
        savepoint = engine.savepoint() if len(rows) > 1 else None
        try:
            if batch.ids is None:
                engine.run(self._mode, rows, out)
            else:
                self._pending.run(engine, self._mode, rows, batch.ids, out)
        except BaseException:
            if savepoint:
                engine.go_back(savepoint)
            raise
        self.step += len(rows)
        return self.columns, out, self.step

    def config_after(self, batch: Batch) -> Config:
        """The config once `batch` has fixed the inputs, if they are still open."""
        if self._engine is not None or len(batch.rows) == 0:
            return self.config
        inputs = batch.names or batch.rows.shape[1] - 1
        if not inputs and not self.config.lags:
            raise InvalidSample(
                "u has no values; to send bare values, create the session with lags"
            )
        return Config.parse(self.config.model_dump() | {"inputs": inputs})

    @staticmethod
    def _check(engine: Engine, rows: Array) -> None:
        given, expected = rows.shape[1] - 1, engine.inputs
        if given != expected:
            raise DimensionMismatch(f"u has {given} values; this session takes {expected}")
        if rows.dtype != np.float64 or not rows.flags.c_contiguous:
            raise InvalidSample("a batch's rows must be a C-contiguous array of float64")

    def predict(self, u: Any) -> Any:
        """The output for one row (a number) or for many (an array). Changes nothing."""
        with self._lock:
            if self._engine and is_plain_table(u, self._engine.inputs):
                return self._engine.predict(u)
            if self._engine and is_one_row(u) and fill_row(self._row, u, None):
                self._engine.run(loop.PREDICT, self._row.table, self._out)
                return self._out.item(0)
        if is_one_row(u):
            return float(self.evaluate(one_row(self.config, u, None))[0])
        return self.evaluate(many_rows(self.config, u, None))

    def evaluate(self, batch: Batch) -> Array:
        """`predict` on prepared rows."""
        with self._lock:
            if len(batch.rows) and (
                engine := self._engine or Stream(self.config_after(batch))._engine
            ):
                self._check(engine, batch.rows)
                return engine.predict(batch.rows)
        return np.empty(0)

    def forecast(self, steps: int) -> Array:
        """The next `steps` values, each fed back as a lag of the following. Changes nothing."""
        if self.config.input_count or not self.config.lags:
            raise InvalidConfig("only a session with lags and no other inputs can forecast")
        if not isinstance(steps, int | np.integer) or steps < 1:
            raise InvalidSample("steps must be a whole number, at least 1")
        with self._lock:
            if self._engine is None:
                return np.zeros(steps)
            out, savepoint = np.empty((steps, len(self.columns))), self._engine.savepoint()
            try:
                self._engine.run(loop.FORECAST, np.full((steps, 1), np.nan), out)
            finally:
                self._engine.go_back(savepoint)
        return out[:, 0].copy()

    def configure(self, changes: Mapping[str, Any]) -> None:
        """Change what may change in mid-stream, such as `learning` or `params.step_size`."""
        with self._lock:
            changed = {"config": self.config.changed(changes).model_dump()}
            self._adopt(*snapshot.read(self._export() | changed))

    def compile(self) -> None:
        """Compile the filter now, or load it from the cache, rather than at the first sample."""
        example = self.config.model_copy(update={"inputs": 1, "lags": None})
        (self._engine or Engine(example)).compile()

    @property
    def size(self) -> int:
        """The number of centres."""
        return 0 if self._engine is None else int(self._engine.state.model.size[0])

    @property
    def tally(self) -> Array:
        """The sums behind `metrics`."""
        return np.zeros(TALLY_SHAPE) if self._engine is None else self._engine.state.tally

    @property
    def metrics(self) -> dict[str, float | None]:
        return summarize(self.tally, self.config.coverage is not None)

    @property
    def nbytes(self) -> int:
        """About how much memory the stream holds."""
        if self._engine is None:
            return 0
        return self._engine.nbytes + len(self._pending.memos) * (
            self._engine.state.memo.nbytes + 300
        )

    def snapshot(self, *, arrays: bool = False) -> dict[str, Any]:
        """All that is needed to go on identically, as JSON types or with NumPy arrays as leaves."""
        with self._lock:
            exported = self._export()
        return exported if arrays else dict(snapshot.as_lists(exported))

    def _export(self) -> dict[str, Any]:
        return snapshot.write(self.config, self.step, self._engine, self._pending)

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        """The stream that a snapshot describes."""
        stream = cls.__new__(cls)
        stream._adopt(*snapshot.read(saved))
        stream._lock = threading.Lock()
        return stream

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).restore, (self.snapshot(arrays=True),)

    def __repr__(self) -> str:
        return f"<{self.config.params!r} at step {self.step}>"
