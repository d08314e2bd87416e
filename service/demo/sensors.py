"""The demo's sessions and their generated readings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kafcore import signals
from kafcore.compiled.arrays import Array

_LENGTH = 12_000  # samples before a recording repeats
_HEAD_START = 600
_DAY = 48  # half hours


class Sensor(NamedTuple):
    about: str
    config: dict[str, Any]
    record: Callable[[], Array]  # rows of the inputs, then the target; those with NaN are not sent
    period: float  # seconds between rows
    head_start: int = _HEAD_START  # rows sent at once, so that the first visit finds full charts
    cycle: int = 1  # rows; the recording begins where a cycle does by the local clock
    is_timed: bool = True


def _spikes(size: float, every: int, seed: int) -> Array:
    """A lone spike of either sign, at a random place in each stretch of `every` samples."""
    random, spikes = np.random.default_rng(seed), np.zeros(_LENGTH)
    starts = np.arange(every, _LENGTH - every, every)
    places = starts + random.integers(every // 2, size=len(starts))
    spikes[places] = size * random.choice([-1.2, -1, 1, 1.2], len(starts))
    return spikes


def _flow() -> Array:
    flow = 40 + 30 * signals.mackey_glass(_LENGTH, seed=1, period=3.0)
    flow += signals.gaussian_noise(_LENGTH, 0.8, seed=2) + _spikes(18, 170, 3)
    return np.column_stack([flow])


def _pump() -> Array:
    x, _, z = signals.lorenz(_LENGTH, seed=4, step=0.04).T
    rpm, valve = 1450 + 18 * x, z / 50
    humidity = 55 + signals.gaussian_noise(_LENGTH, 4, seed=10)
    power = 11 * (rpm / 1450) ** 3 * (0.4 + np.sqrt(valve))
    is_dragging = (np.arange(_LENGTH) - _HEAD_START - 100) % 2400 < 900
    power += signals.gaussian_noise(_LENGTH, 0.3, seed=5) + 3 * is_dragging
    return np.column_stack([rpm, valve, humidity, power])


def _temperature() -> Array:
    day = np.arange(_LENGTH) / _DAY
    turn = 2 * np.pi * (day - 0.375)
    celsius = 18 + 4 * np.sin(turn) + 0.9 * np.sin(2 * turn + 1) + np.sin(day / 2)
    celsius += signals.gaussian_noise(_LENGTH, 0.2, seed=7)
    celsius[(day > 18.05) & (day < 18.35)] = np.nan
    celsius[(day > 17.97) & (day < 18.05)] = 0
    celsius -= 7 * np.exp(-(((day - 19.65) / 0.06) ** 4))
    return np.column_stack([celsius])


SENSORS = {
    "demo-flow": Sensor(
        "A chaotic flow with a spike now and then, predicted from its own past. "
        "Its samples carry no time.",
        {"lags": 10, "coverage": 0.9},
        _flow,
        period=0.1,
        is_timed=False,
    ),
    "demo-pump": Sensor(
        "A pump's power, predicted from its speed, its valve and the humidity, which has no "
        "effect. Twenty seconds after the start a bearing begins to drag, for three minutes.",
        {"inputs": ["rpm", "valve", "humidity"], "coverage": 0.9, "alarm": {"baseline": 400}},
        _pump,
        period=0.2,
    ),
    "demo-temperature": Sensor(
        "A greenhouse's temperature every half hour, with a daily cycle. Lately it had a "
        "dropout, an outage and a door left open.",
        {"coverage": 0.9, "alarm": True},
        _temperature,
        period=1800,
        head_start=21 * _DAY,
        cycle=_DAY,
    ),
}
