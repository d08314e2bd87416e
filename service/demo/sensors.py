"""The demo's sessions and their generated readings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kafcore import signals
from kafcore.compiled.arrays import Array

_LENGTH = 12_000  # samples before a recording repeats


class Sensor(NamedTuple):
    about: str
    config: dict[str, Any]
    record: Callable[[], Array]  # rows of the inputs, then the target


def _faults(size: float, every: int, seed: int) -> Array:
    """A lone spike of either sign, at a random place in each stretch of `every` samples."""
    random, spikes = np.random.default_rng(seed), np.zeros(_LENGTH)
    starts = np.arange(every, _LENGTH - every, every)
    places = starts + random.integers(every // 2, size=len(starts))
    spikes[places] = size * random.choice([-1.2, -1, 1, 1.2], len(starts))
    return spikes


def _flow() -> Array:
    """A chaotic series, to be forecast from its own past."""
    flow = 40 + 30 * signals.mackey_glass(_LENGTH, seed=1, period=3.0)
    flow += signals.gaussian_noise(_LENGTH, 0.8, seed=2) + _faults(18, 170, 3)
    return np.column_stack([flow])


def _pump() -> Array:
    """Power as a nonlinear function of speed and valve. The pump wears, and is then serviced."""
    step = np.arange(_LENGTH)
    x, _, z = signals.lorenz(_LENGTH, seed=4, step=0.04).T
    rpm, valve = 1450 + 18 * x, z / 50
    power = 11 * (rpm / 1450) ** 3 * (0.4 + np.sqrt(valve)) * (1 + 0.1 * (step % 3000) / 3000)
    power += signals.gaussian_noise(_LENGTH, 0.3, seed=5) + _faults(7, 190, 6)
    return np.column_stack([rpm, valve, power])


def _temperature() -> Array:
    """A daily cycle in hours under slow weather, with a few readings lost."""
    day = 2 * np.pi * np.arange(_LENGTH) / 24
    celsius = 18 + 4 * np.sin(day) + 1.2 * np.sin(2 * day + 1) + 2 * np.sin(day / 10)
    celsius += signals.gaussian_noise(_LENGTH, 0.2, seed=7) + _faults(3, 260, 8)
    celsius[signals.bernoulli_noise(_LENGTH, 0.003, seed=9) == 1] = np.nan
    return np.column_stack([celsius])


SENSORS = {
    "demo-flow": Sensor(
        "A chaotic flow, predicted from its own past.",
        {"inputs": 0, "lags": 10, "coverage": 0.9},
        _flow,
    ),
    "demo-pump": Sensor(
        "A pump's power, predicted from its speed and its valve.",
        {"inputs": ["rpm", "valve"], "coverage": 0.9},
        _pump,
    ),
    "demo-temperature": Sensor(
        "A temperature with a daily cycle.",
        {"inputs": 0, "lags": [1, 2, 3, 24], "coverage": 0.95},
        _temperature,
    ),
}
