"""A Kalman filter for weights that wander around 0. Its inputs are to be about 1 in size."""

from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, padded, zeros
from kafcore.compiled.linear import blend, dot
from kafcore.compiled.matrices import add_outer, multiply


class Tracker(NamedTuple):
    prior: float  # the variance of a weight, over that of the noise
    leak: float  # the share of a weight that fades in a step
    weights: Array
    covariance: Array  # less the prior's, so that zeros are an untrained one
    x: Array  # scratch: the inputs
    gain: Array  # scratch

    @classmethod
    def create(cls, size: int, prior: float, leak: float) -> Self:
        weights, x, gain = zeros(3, size)
        return cls(prior, leak, weights, zeros(padded(size), padded(size)), x, gain)

    def learn(self, d: float, noise: float) -> None:
        """Learn that the output for `x` is `d`. `noise` is 1 for a usual sample."""
        x, gain, kept = self.x, self.gain, 1 - self.leak
        multiply(self.covariance, x, gain)
        blend(gain, 1.0, self.prior, x)
        spread = dot(x, gain)
        if not 0 <= spread <= 2 * self.prior * dot(x, x):  # no true covariance gives this
            kept = spread = 0.0
        blend(self.weights, kept, kept * (d - dot(x, self.weights)) / (noise + spread), gain)
        add_outer(self.covariance, kept * kept, -kept * kept / (noise + spread), gain)
