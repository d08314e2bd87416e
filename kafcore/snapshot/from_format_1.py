"""From snapshot format 1 to 2, which has a clock, and a section for each stage."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.errors import InvalidSnapshot
from kafcore.snapshot.auto_from_format_1 import OldAuto
from kafcore.snapshot.format import array, count, entry, read_config
from kafcore.stream import clock, history
from kafcore.stream.cleaning.gauge import Gauge
from kafcore.stream.config import Config
from kafcore.stream.engine import Engine

_TALLY_SHAPE = (3, 7)


def upgrade(old: Mapping[str, Any]) -> dict[str, Any]:
    config = read_config(old)
    new = {key: value for key, value in old.items() if key not in ("lags", "running")}
    new |= {"format": 2, "config": config.model_dump()}
    if config.inputs is None:
        return new

    fresh = Engine(config, count(old, "size", config.params.largest_size))
    held = array(old, "running", "held", np.full(fresh.inputs + 1, np.nan))
    sums = array(old, "running", "tally", np.zeros(_TALLY_SHAPE))
    targets, auto = _recent_targets(old, config), None
    if config.algorithm == "auto":
        auto = OldAuto(old, fresh.state.model)
        try:
            with np.errstate(all="ignore"):  # what a damaged snapshot leads to is refused later
                auto.carry_over(fresh.state.cleaner)
        except np.linalg.LinAlgError:
            raise InvalidSnapshot("the snapshot's state holds no true covariance") from None
        new["state"] = fresh.state.model.parts()
        targets = max(targets, auto.targets, key=len)
    if config.coverage is not None:
        _carry_intervals(old, fresh, held[-1])
    _replay_targets(fresh, targets)
    fresh.state.features.held[:] = held[:-1]
    stages = fresh.stages()
    sections = "clock", "features", "cleaning", "intervals", "history"
    new |= {section: stages[section].parts() for section in sections}
    new["metrics"] = {"tally": tally(sums, config.coverage is not None), "last": held[-1:]}
    if "pending" in old:
        new["pending"] = _pending(old, config, fresh, auto, held[-1])
    return new


def tally(old: Array, has_intervals: bool) -> Array:
    """The sums behind a session's metrics, which go on showing the same figures."""
    targets, squared, absolute, naive, covered, outliers, missing = old.reshape(_TALLY_SHAPE).T
    new = np.zeros((4, 8))
    new[:3, :4] = np.column_stack([targets, squared, absolute, naive])
    new[:3, 4:6] = np.column_stack([targets, covered]) * has_intervals
    new[3, 4:7] = targets[0], outliers[0], missing[0]
    return new


def _carry_intervals(old: Mapping[str, Any], engine: Engine, last: float) -> None:
    """Both sides start from the one that there was. A named filter's scale was kept with it."""
    seen, spread, log_multiple, power, _ = array(old, "intervals", "levels", np.zeros(5))
    state, errors = engine.state, max(seen - 1, 0)
    state.intervals.sides[:] = errors, spread, log_multiple
    state.intervals.middle[0] = np.nan_to_num(last)
    if isinstance(state.cleaner, Gauge):
        noise = state.cleaner.noise[0]
        noise.errors, noise.power, noise.last = errors, power, last


def _recent_targets(old: Mapping[str, Any], config: Config) -> Array:
    """Those in the delay line, oldest first."""
    if not config.lag_list:
        return np.empty(0)
    ring = array(old, "lags", "values", np.zeros(max(config.lag_list)))
    pushed = int(array(old, "lags", "pushed", np.zeros(1, np.int64))[0])
    return np.asarray(np.roll(ring, -(pushed % len(ring)))[max(len(ring) - pushed, 0) :])


def _replay_targets(engine: Engine, targets: Array) -> None:
    state = engine.state
    if not len(targets):
        return
    line, latest = state.features.target_lags.values, state.features.targets[0]
    line[:] = targets[0]
    line[np.arange(1, len(targets) + 1) % len(line), 0] = targets
    latest.slot, latest.readings, latest.value = len(targets), 1, targets[-1]
    latest.low, latest.high = targets.min(), targets.max()
    clock.note_reading(state.clock, len(targets), np.nan)
    for slot, value in enumerate(targets.tolist() if engine.inputs == 0 else (), 1):
        history.record(state.history, state.clock, slot, value)


def _pending(
    old: Mapping[str, Any], config: Config, engine: Engine, auto: OldAuto | None, last: float
) -> dict[str, Any]:
    """A memo gains the last target, and a slot, which is unknown: its label fills none."""
    ids = entry(old, "pending", "ids")
    shape = len(ids) if isinstance(ids, list) else 0, len(engine.state.raw) + 2
    rows = auto.memos(shape[0]) if auto else array(old, "pending", "rows", np.full(shape, np.nan))
    if config.coverage is None:
        rows[:, -1] = np.nan
    return {"ids": ids, "rows": np.column_stack([rows, np.tile([last, np.nan], (len(rows), 1))])}
