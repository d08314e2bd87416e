"""A KRLS-T posterior that learns what a baseline misses, in units that follow the stream."""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.kernels import LAPLACIAN, apply_kernel, get_centre, squared_distances
from kafcore.compiled.linear import dot
from kafcore.filters.base import Parts, Rescaling, within_reach
from kafcore.filters.interpolant import evaluate
from kafcore.filters.posterior import Posterior, absorb, move_posterior, variance

MOST_CENTRES = 64
_SIGMA = 3.0
_JITTER = 1e-6
_FORGETTING = 1 - 1e-4
_LEAST_NOVELTY = 1e-4
_CENTRES_FOR_RELEVANCE = 30


class KernelExpert(NamedTuple):
    posterior: Posterior
    focus: float  # the share of the metric that goes to inputs by their relevance
    offset: Array
    factor: Array  # model units per raw unit; 0 for an input that is left out
    unit: Array  # of the target, as `[0]`; 0 until it is known
    scaled: Array  # scratch: the latest input in model units
    gain: Array  # scratch

    @classmethod
    def create(cls, kernel: int, max_size: int, focus: float, inputs: int) -> Self:
        posterior = Posterior.create(kernel, _SIGMA, _JITTER, max_size, inputs)
        offset, factor, scaled, gain = zeros(4, inputs)
        return cls(posterior, focus, offset, factor, zeros(1), scaled, gain)

    def with_room(self, size: int) -> Self:
        return self._replace(posterior=self.posterior.with_room(size))

    def parts(self, size: int) -> Parts:
        """Shaped for `size` centres, which may be more than it has."""
        mean = self.posterior.mean
        shaped = mean._replace(size=mean.size * 0 + min(size, mean.max_size))
        units = {"offset": self.offset, "factor": self.factor, "unit": self.unit}
        return self.posterior._replace(mean=shaped).parts() | units


@compiled
def correction(expert: KernelExpert, u: Array) -> float:
    """What to add to the baseline at `u`."""
    for j in range(len(u)):
        z = (u[j] - expert.offset[j]) * expert.factor[j]
        expert.scaled[j] = 0.0 if math.isnan(z) else within_reach(z)
    return float(expert.unit[0] * evaluate(expert.posterior.mean, expert.scaled))


@compiled
def train(expert: KernelExpert, missed: float, noise: float, most_centres: int) -> None:
    """Follows `correction`. `noise` is relative to the target's variance."""
    if expert.unit[0] > 0:
        variance(expert.posterior)
        value = within_reach(missed / expert.unit[0])
        f = expert.posterior.mean
        may_grow = f.size[0] < most_centres or f.size[0] == f.max_size
        threshold = _LEAST_NOVELTY if may_grow else math.inf
        absorb(expert.posterior, expert.scaled, value, noise, _FORGETTING, threshold)


@compiled
def adopt_units(expert: KernelExpert, means: Array, spreads: Array, unit: float) -> None:
    """Measure distance in `spreads`, weighing most the inputs on which the function depends."""
    relevance, shift = expert.gain, expert.scaled
    _find_relevance(expert, spreads, relevance)
    varying, in_all = 0, 0.0
    for j in range(len(relevance)):
        varying += spreads[j] > 0
        in_all += relevance[j]
    for j in range(len(relevance)):
        share = 1 / varying
        if 0 < in_all < math.inf:
            share += expert.focus * (relevance[j] / in_all - share)
        factor = math.sqrt(share) / spreads[j] if spreads[j] > 0 else 0.0
        expert.gain[j] = factor / expert.factor[j] if expert.factor[j] > 0 else 0.0
        shift[j] = (expert.offset[j] - means[j]) * factor if expert.factor[j] > 0 else 0.0
        expert.offset[j], expert.factor[j] = means[j], factor
    target_gain = expert.unit[0] / unit if unit > 0 else 0.0
    move_posterior(expert.posterior, Rescaling(expert.gain, shift, target_gain, 0.0))
    expert.unit[0] = unit


@inlined
def _find_relevance(expert: KernelExpert, spreads: Array, out: Array) -> None:
    """The squared slope along each input, summed over the centres, for a Matérn 3/2 kernel."""
    f, size = expert.posterior.mean, expert.posterior.mean.size[0]
    pulls = f.similarity[:size]
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(size if expert.focus and size >= _CENTRES_FOR_RELEVANCE else 0):
        get_centre(f.centres, i, f.point)
        squared_distances(f.centres, f.point, pulls)
        apply_kernel(LAPLACIAN, f.sigma / math.sqrt(3), pulls, pulls)  # ∝ -κ'(r)/r
        pull = dot(pulls, f.coefficients)
        for k in range(size):
            pulls[k] *= f.coefficients[k]
        for j in range(len(out)):
            slope = (dot(pulls, f.centres[j]) - pull * f.point[j]) * expert.factor[j] * spreads[j]
            out[j] += slope * slope


@inlined
def hold_size(expert: KernelExpert, most_centres: int) -> None:
    """Changes nothing, unless a damaged snapshot claimed more centres than there is room for."""
    f = expert.posterior.mean
    f.size[0] = min(f.size[0], f.max_size, most_centres)


@inlined
def clear(expert: KernelExpert) -> None:
    f = expert.posterior.mean
    for i in range(f.size[0]):
        for j in range(f.size[0]):
            f.inverse[i, j] = 0.0
    f.size[0] = expert.unit[0] = 0
