"""Many steps ahead. Nothing here runs until a forecast is asked for."""

from typing import Any, NamedTuple

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.stream import clock, intervals, loop
from kafcore.stream.config import Config
from kafcore.stream.engine import Engine


class Forecast(NamedTuple):
    y: Array
    lower: Array | None
    upper: Array | None
    t: Array | None


def forecast(config: Config, engine: Engine, rows: Array, coverage: float | None) -> Forecast:
    """A step for each of `rows`, which hold the coming inputs."""
    y, go_back = np.empty(len(rows)), engine.savepoint()
    try:
        engine.run(loop.FORECAST, rows, y.reshape(-1, 1))
    finally:
        go_back()
    state, ahead = engine.state, np.arange(1, len(y) + 1)
    t = clock.slot_time(state.clock, state.clock.position[0].slot) + ahead * state.clock.every[0]
    times = None if np.isnan(t[0]) else t
    if coverage is None:
        return Forecast(y, None, None, times)
    width = intervals.half_width(state.intervals) * np.sqrt(ahead)
    return Forecast(y, y - width, y + width, times)


def cycles(config: Config, engine: Engine) -> list[Any]:
    return []
