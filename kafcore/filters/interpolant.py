"""A function given by its values at a bounded set of centres: the base of the kernel RLS family.

y = Σ αᵢ κ(cᵢ, u) with α = Q·values and Q = (K + ridge·I + diag(doubts))⁻¹. Q follows each change
of centres in O(size²). It is computed afresh now and then, and whenever a result breaks a bound
that holds in exact arithmetic, so rounding errors cannot build up.

A step goes `evaluate`, `project`, any change of the values, `fit`, then `choose_slot` and `place`.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from kafcore.compiled.arrays import (
    Array,
    Integers,
    counter,
    enlarged,
    next_capacity,
    widened,
    zeros,
)
from kafcore.compiled.blocks import Work, expand_block
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.kernels import get_centre, kernel_values, set_centre
from kafcore.compiled.linear import add_scaled, argmin, dot
from kafcore.compiled.matrices import border, cholesky, downdate, invert_factored, multiply
from kafcore.filters.base import ABSURD, DIVERGED, MatrixSize, Parts, Rescaling, Sigma, are_within
from kafcore.filters.rules import Rule

NO_SLOT = -1
_CHANGES_PER_CENTRE = 4  # between fresh inversions, which so add little to the mean cost
_PER_CENTRE = "values", "doubts", "coefficients", "similarity", "projection", "spare"


class Interpolant(NamedTuple):
    kernel: int
    sigma: float
    ridge: float
    max_size: int
    size: Integers
    changes: Integers  # since the last fresh inversion
    centres: Array
    values: Array
    doubts: Array  # further ridge for each value that counts less than others
    coefficients: Array
    inverse: Array
    similarity: Array  # scratch: k, the kernel values of the input last evaluated
    projection: Array  # scratch: q = Qk
    spare: Array  # scratch, as is the next
    point: Array

    @classmethod
    def create(cls, kernel: int, sigma: float, ridge: float, max_size: int, inputs: int) -> Self:
        """An empty one, which needs `with_room` before it learns."""
        arrays = dict.fromkeys(_PER_CENTRE, zeros(0))
        arrays |= {"centres": zeros(inputs, 0), "inverse": zeros(0, 0), "point": zeros(inputs)}
        return cls(kernel, sigma, ridge, max_size, counter(), counter(), **arrays)

    def predict(self, u: Array) -> float:
        return evaluate(self, u)

    def predict_block(self, inputs: Array, work: Work, out: Array) -> None:
        coefficients = self.coefficients[: self.size[0]]
        expand_block(self.kernel, self.sigma, self.centres, coefficients, inputs, work, out)

    def rescale(self, change: Rescaling) -> None:
        for i in range(self.size[0]):
            change.forward_centre(self.centres, i, self.point)
            self.values[i] = change.forward_target(self.values[i])
        invert(self)
        fit(self)

    def is_cramped(self) -> bool:
        return bool(len(self.values) == self.size[0] < self.max_size)

    def with_room(self, size: int) -> Self:
        capacity = next_capacity(size + 1, self.max_size)
        wider = widened(self, capacity, "centres", *_PER_CENTRE)
        return wider._replace(inverse=enlarged(self.inverse, capacity, capacity))

    def parts(self) -> Parts:
        size = self.size[0]
        return {
            "dictionary": self.centres[:, :size].T,
            "coefficients": self.coefficients[:size],
            "values": self.values[:size],
            "inverse": self.inverse[:size, :size],
            "changes": self.changes,
        }

    def is_plausible(self) -> bool:
        q, values = self.inverse, self.values
        return bool(
            are_within(DIVERGED, self.centres, q)
            and are_within(ABSURD, values)
            and np.array_equal(q, q.T)
            and self.doubts.min(initial=0) >= 0
            and np.all(abs(self.coefficients - q @ values) <= 1e-9 * abs(q) @ abs(values) + 1e-200)
        )


@compiled
def evaluate(f: Interpolant, u: Array) -> float:
    k = f.similarity[: f.size[0]]
    kernel_values(f.kernel, f.sigma, f.centres, u, k)
    return dot(k, f.coefficients)


@compiled
def project(f: Interpolant) -> float:
    """Find q for the input last evaluated. Returns its novelty γ = 1 + ridge - kᵀq."""
    k, q = f.similarity[: f.size[0]], f.projection[: f.size[0]]
    multiply(f.inverse, k, q)
    return 1 + f.ridge - dot(k, q)


@compiled
def mend(f: Interpolant, novelty: float) -> bool:
    """Invert afresh if that is due, or if `project` gave the impossible. Then project again."""
    q = f.projection[: f.size[0]]
    is_sound = f.ridge / 2 < novelty < 2 * (1 + f.ridge) and dot(q, q) * f.ridge < 2
    if is_sound and f.changes[0] <= _CHANGES_PER_CENTRE * len(q):
        return False
    invert(f)
    return True


@inlined
def fit(f: Interpolant) -> None:
    """Bring the coefficients into line with the values."""
    multiply(f.inverse, f.values[: f.size[0]], f.coefficients)


@compiled
def choose_slot(f: Interpolant, novelty: float, value: float) -> int:
    """Where a new centre goes: a free slot, or that of the centre the others predict best.

    That is the least |αᵢ| / Qᵢᵢ with the newcomer counted in, and `NO_SLOT` if it is the newcomer.
    """
    size = int(f.size[0])
    if size < f.max_size:
        return size
    q, losses = f.projection[:size], f.spare[:size]
    miss = dot(q, f.values) - value
    for i in range(size):
        losses[i] = f.inverse[i, i]
    for i in range(size):
        gain = novelty * f.coefficients[i] + q[i] * miss
        losses[i] = abs(gain) / (novelty * losses[i] + q[i] * q[i])
    slot = argmin(losses)
    return NO_SLOT if abs(miss) < losses[slot] else slot


@compiled
def place(f: Interpolant, slot: int, u: Array, novelty: float, value: float) -> None:
    """Make the input last projected a centre, in a free slot or in place of another."""
    size, is_sound = f.size[0], True
    if slot == size:
        size = f.size[0] = size + 1
    else:
        row, q = f.inverse[slot, :size], f.projection[:size]
        is_sound = 0 < dot(row, row) * f.ridge < 2 * row[slot]
        novelty += q[slot] * q[slot] / row[slot]
        add_scaled(q, -q[slot] / row[slot], row)
        downdate(f.inverse, slot, f.spare[:size])
    set_centre(f.centres, slot, u)
    f.values[slot] = value
    if is_sound:
        border(f.inverse, slot, f.projection[:size], max(novelty, f.ridge))
        f.changes[0] += 1
    else:
        invert(f)
    fit(f)


@compiled
def fill_gram(f: Interpolant, ridge: float, out: Array) -> None:
    """out = K + ridge·I + diag(doubts)"""
    size = f.size[0]
    for i in range(size):
        row = out[i, :size]
        get_centre(f.centres, i, f.point)
        kernel_values(f.kernel, f.sigma, f.centres, f.point, row)
        row[i] += ridge + f.doubts[i]


@compiled
def invert(f: Interpolant) -> None:
    """Compute Q from the centres, with a larger ridge if rounding leaves K singular."""
    scratch, ridge = f.spare[: f.size[0]], f.ridge
    while ridge < math.inf:
        fill_gram(f, ridge, f.inverse)
        if cholesky(f.inverse, scratch):
            break
        ridge *= 100
    invert_factored(f.inverse, scratch)
    f.changes[0] = 0


class MatrixFilter(Rule):
    """A filter whose part is or extends an `Interpolant`."""

    sigma: Sigma = 1.0
    max_size: MatrixSize = 100

    @property
    def ridge(self) -> float:
        raise NotImplementedError

    def footprint(self, inputs: int) -> int:
        return self.max_size * (self.max_size + inputs + 5)

    def worst_step(self, inputs: int) -> int:
        return self.max_size * self.footprint(inputs)
