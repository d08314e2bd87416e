"""A Gaussian process on a budget: the mean and covariance Σ of a function's values at its centres.

The prior variance is 1 + jitter. A step goes `evaluate(posterior.mean, u)`, `variance`, `absorb`,
and costs O(size²). The symbols are those of the KRLS-T paper.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from kafcore.compiled.arrays import Array, enlarged, zeros
from kafcore.compiled.jit import compiled, extending, inlined
from kafcore.compiled.kernels import KERNELS
from kafcore.compiled.linear import add_scaled, assign, blend, dot
from kafcore.compiled.matrices import blend_outer, cholesky, multiply, set_cross, solve_factored
from kafcore.filters.base import DIVERGED, Parts, Rescaling, are_within
from kafcore.filters.interpolant import (
    NO_SLOT,
    Interpolant,
    MatrixFilter,
    choose_slot,
    fill_gram,
    fit,
    invert,
    mend,
    place,
    project,
)

_LARGEST_EXCESS = 10.0  # of Σ over the prior; ordinary moves cause less, and it soon fades


@extending
class Posterior(NamedTuple):
    mean: Interpolant  # its ridge is the jitter
    covariance: Array
    prior: Array  # K + jitter·I
    gain: Array  # scratch: h = Σq
    novelty: Array  # scratch: γ, as `[0]`

    @classmethod
    def create(cls, kernel: int, sigma: float, jitter: float, max_size: int, inputs: int) -> Self:
        """An empty one, which needs `with_room` before it learns."""
        mean = Interpolant.create(kernel, sigma, jitter, max_size, inputs)
        return cls(mean, zeros(0, 0), zeros(0, 0), zeros(0), zeros(1))

    def rescale(self, change: Rescaling) -> None:
        move_posterior(self, change)
        reconcile(self)

    def with_room(self, size: int) -> Self:
        mean = self.mean.with_room(size)
        return self._replace(
            mean=mean,
            covariance=enlarged(self.covariance, *mean.inverse.shape),
            prior=enlarged(self.prior, *mean.inverse.shape),
            gain=zeros(len(mean.values)),
        )

    def parts(self) -> Parts:
        size = self.mean.size[0]
        matrices = {"covariance": self.covariance[:size, :size], "prior": self.prior[:size, :size]}
        return self.mean.parts() | matrices

    def is_plausible(self) -> bool:
        return (
            self.mean.is_plausible()
            and are_within(2 * (1 + self.mean.ridge), self.prior)
            and are_within(DIVERGED, self.covariance)
            and all(np.array_equal(matrix, matrix.T) for matrix in (self.prior, self.covariance))
        )


@compiled
def variance(posterior: Posterior) -> float:
    """The variance of the function, without noise, at the input last evaluated."""
    f = posterior.mean
    q = f.projection[: f.size[0]]
    novelty = posterior.novelty[0] = project(f)
    multiply(posterior.covariance, q, posterior.gain)
    return max(0.0, novelty + dot(q, posterior.gain))


@compiled
def checked_novelty(posterior: Posterior) -> float:
    """γ, after `variance` and before learning: first mends what rounding has spoilt."""
    if mend(posterior.mean, posterior.novelty[0]):
        variance(posterior)
    return float(max(posterior.novelty[0], 0.0))


@compiled
def absorb(
    posterior: Posterior,
    u: Array,
    d: float,
    noise: float,
    forgetting: float,
    threshold: float,
    fades_mean: bool = True,
) -> float:
    """Fade towards the prior, then learn that the function at `u` is `d`, give or take `noise`.

    Follows `variance`. `u` becomes a centre if its novelty reaches `threshold` and it earns its
    place. Returns the squared error over its expected value.
    """
    f, size = posterior.mean, posterior.mean.size[0]
    k, q, h, m = f.similarity[:size], f.projection[:size], posterior.gain[:size], f.values[:size]
    novelty, kept = checked_novelty(posterior), forgetting
    fading = math.sqrt(forgetting) if fades_mean else 1.0
    blend(h, forgetting, 1 - forgetting, k)
    v = max(0.0, novelty + dot(q, h))
    if not dot(h, h) <= 2 * size * (1 + f.ridge) * (noise + v):
        # No true covariance gives this, so go back to the prior's.
        assign(h, k)
        v, kept = 1 + f.ridge, 0.0
    expected = fading * dot(q, m)
    surprise = (d - expected) / (noise + v)
    blend(m, fading, surprise, h)
    blend_outer(posterior.covariance, kept, posterior.prior, -1 / (noise + v), h)
    fit(f)

    value = expected + v * surprise
    slot = choose_slot(f, novelty, value) if novelty >= threshold else NO_SLOT
    if slot != NO_SLOT:
        left = noise / (noise + v)
        blend(h, left, 0.0, h)
        admit(posterior, slot, u, value, left * v)
    return (d - expected) * surprise


@compiled
def admit(posterior: Posterior, slot: int, u: Array, value: float, own_variance: float) -> None:
    """Make `u` a centre. Its covariance with the others is in `gain`."""
    f = posterior.mean
    place(f, slot, u, posterior.novelty[0], value)
    size = f.size[0]
    posterior.gain[slot], f.similarity[slot] = own_variance, 1 + f.ridge
    set_cross(posterior.covariance, slot, posterior.gain[:size])
    set_cross(posterior.prior, slot, f.similarity[:size])


@compiled
def move_posterior(posterior: Posterior, change: Rescaling) -> None:
    """Carry it over to new units or a new metric. Σ, being relative to the signal, stays."""
    posterior.mean.rescale(change)
    fill_gram(posterior.mean, posterior.mean.ridge, posterior.prior)
    if change.target_gain == 0:
        _forget_certainty(posterior)


@inlined
def _forget_certainty(posterior: Posterior) -> None:
    """Σ = K"""
    for i in range(posterior.mean.size[0]):
        assign(posterior.covariance[i], posterior.prior[i])


@compiled
def reconcile(posterior: Posterior) -> None:
    """Follows a move. One that squeezes centres together leaves values too rough for the kernel.

    That shows as Σ far above the prior K. The values m then count as mere measurements, give or
    take Σ: they become K(K + Σ)⁻¹m, and Σ starts again from K.
    """
    f, size = posterior.mean, posterior.mean.size[0]
    excess = 0.0
    for i in range(size):
        excess += dot(f.inverse[i, :size], posterior.covariance[i])  # tr(K⁻¹Σ) ≤ size
    if excess <= _LARGEST_EXCESS * size:
        return
    weights = f.coefficients[:size]
    for i in range(size):
        add_scaled(posterior.covariance[i, :size], 1.0, posterior.prior[i])
    if cholesky(posterior.covariance, f.spare[:size]):
        assign(weights, f.values)
        solve_factored(posterior.covariance, weights)
        multiply(posterior.prior, weights, f.values)
    _forget_certainty(posterior)
    fit(f)


@compiled
def temper(posterior: Posterior, noise: float) -> None:
    """Bring the prior K into a plain least-squares fit, whose Σ is in units of `noise`.

    That multiplies the values and Σ by K(K + noise·Σ)⁻¹.
    """
    f, size, covariance = posterior.mean, posterior.mean.size[0], posterior.covariance
    factor, spare = f.inverse, f.spare[:size]
    for i in range(size):
        assign(factor[i], posterior.prior[i])
        add_scaled(factor[i], noise, covariance[i])
    if cholesky(factor, spare):
        for i in range(size + 1):
            vector = covariance[i] if i < size else f.values
            assign(spare, vector)
            solve_factored(factor, spare)
            multiply(posterior.prior, spare, vector)
        for i in range(size):
            set_cross(covariance, i, covariance[i, :size])  # rounding left it not quite symmetric
    invert(f)
    fit(f)


class PosteriorFilter(MatrixFilter):
    """A filter whose `f` is a `Posterior`."""

    def part(self, inputs: int) -> Posterior:
        return Posterior.create(KERNELS[self.kernel], self.sigma, self.ridge, self.max_size, inputs)

    def footprint(self, inputs: int) -> int:
        return self.max_size * (3 * self.max_size + inputs + 6)
