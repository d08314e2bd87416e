"""What each slot of a series was like, as the kernels measure it."""

import math

import numpy as np

from kafcore.compiled.arrays import Array, Integers
from kafcore.forecast.experts import levels_of

_UNREST_SPANS = np.array([8.0, 64.0] * 4)
_LEAST_UNREST = 0.05
_NARROWNESS = 2.5  # of the kernel on origins


class Circumstances:
    def __init__(self, x: Array, levels: Array, cycle: int) -> None:
        last, _, quick, middle, slow, slower = levels.T[:6]
        steps = abs(x - np.concatenate([x[:1], last[:-1]]))
        recent = levels_of(steps, _UNREST_SPANS, resists_spikes=False)[:, :2]
        unrest = (recent.T / (np.nanmean(steps) + 1e-9) + _LEAST_UNREST).prod(0) ** 0.5
        # Errors grow about as the root of how much the series was moving. This undoes that.
        self.calming = 1 / np.sqrt(unrest)

        state = np.array([last - middle, quick - slow, middle - slower, middle])
        state -= state.mean(1, keepdims=True)
        state /= abs(state).mean(1, keepdims=True) + 1e-9
        state /= np.sqrt(1 + 0.4 * abs(state))
        # Squared, from the present.
        self.distances = ((state - state[:, -1:]) ** 2).mean(0) + np.log(unrest / unrest[-1]) ** 2

        angles = np.arange(cycle) * (2 * np.pi / cycle)
        self._circle = math.sqrt(0.5) * np.array([np.cos(angles), np.sin(angles)])
        turned = ((self.phases(np.arange(len(x))) - self.phases(np.array([len(x) - 1]))) ** 2).sum(
            0
        )
        self.likeness = 1 / (1 + _NARROWNESS * (self.distances + turned)) ** 2

    def phases(self, slots: Integers) -> Array:
        """Points on a circle, in two rows."""
        return np.asarray(self._circle.take(slots % self._circle.shape[1], axis=1))
