"""Chaotic series. The seed picks the starting point, and the first `discard` samples are cut."""

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.signals.noises import Seed


def lorenz(n: int, *, seed: Seed = 0, discard: int = 1000, step: float = 0.01) -> Array:
    """Rows x, y, z of the Lorenz system (σ = 10, ρ = 28, β = 8/3), by fourth-order Runge-Kutta."""

    def slope(x: float, y: float, z: float) -> tuple[float, float, float]:
        return 10 * (y - x), 28 * x - y - x * z, x * y - 8 / 3 * z

    x, y, z = np.random.default_rng(seed).normal(1, 1, 3).tolist()
    states, half = [], step / 2
    for _ in range(discard + n):
        x1, y1, z1 = slope(x, y, z)
        x2, y2, z2 = slope(x + half * x1, y + half * y1, z + half * z1)
        x3, y3, z3 = slope(x + half * x2, y + half * y2, z + half * z2)
        x4, y4, z4 = slope(x + step * x3, y + step * y3, z + step * z3)
        x += step / 6 * (x1 + 2 * x2 + 2 * x3 + x4)
        y += step / 6 * (y1 + 2 * y2 + 2 * y3 + y4)
        z += step / 6 * (z1 + 2 * z2 + 2 * z3 + z4)
        states.append((x, y, z))
    return np.array(states[discard:]).reshape(n, 3)


def mackey_glass(
    n: int, *, seed: Seed = 0, discard: int = 100, delay: float = 30.0, period: float = 6.0
) -> Array:
    """x' = 0.2·x(t - delay) / (1 + x(t - delay)¹⁰) - 0.1·x, sampled once every `period`."""
    step = 0.1  # of Euler's method
    lag, stride = round(delay / step), round(period / step)
    if lag < 1 or stride < 1:
        raise ValueError(f"delay and period must be at least {step}")
    path = [np.random.default_rng(seed).uniform(0.5, 1.3)] * (lag + 1)
    for _ in range((discard + n) * stride):
        now, then = path[-1], path[-1 - lag]
        path.append(now + step * (0.2 * then / (1 + then**10) - 0.1 * now))
    return np.array(path[lag + stride :: stride][discard:])
