"""A function given by its values at a bounded set of centres: the base of the kernel RLS family.

y = Σ αᵢ κ(cᵢ, u) with α = Q·values and Q = (K + ridge·I)⁻¹. Q follows each change of centres in
O(size²). It is computed afresh now and then, and whenever a result breaks a bound that holds in
exact arithmetic, so rounding errors cannot build up.

A step goes `evaluate`, `project`, any change of the values, `fit`, then `choose_slot` and `place`.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, Integers, counter, enlarged, next_capacity, zeros
from kafcore.compiled.blocks import Work, expand_block
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.kernels import get_centre, kernel_values, set_centre
from kafcore.compiled.linear import add_scaled, argmin, dot
from kafcore.compiled.matrices import border, cholesky, downdate, invert_factored, multiply
from kafcore.filters.base import Parts, Rescaling

NO_SLOT = -1
_CHANGES_PER_CENTRE = 4  # between fresh inversions, which so add little to the mean cost


class Interpolant(NamedTuple):
    kernel: int
    sigma: float
    ridge: float
    max_size: int
    size: Integers
    changes: Integers  # since the last fresh inversion
    centres: Array
    values: Array
    coefficients: Array
    inverse: Array
    similarity: Array  # scratch: k, the kernel values of the input last evaluated
    projection: Array  # scratch: q = Qk
    spare: Array  # scratch, as is the next
    point: Array

    @classmethod
    def create(cls, kernel: int, sigma: float, ridge: float, max_size: int, inputs: int) -> Self:
        """An empty one, which needs `with_room` before it learns."""
        nothing = zeros(0)
        return cls(
            kernel,
            sigma,
            ridge,
            max_size,
            size=counter(),
            changes=counter(),
            centres=zeros(inputs, 0),
            values=nothing,
            coefficients=nothing,
            inverse=zeros(0, 0),
            similarity=nothing,
            projection=nothing,
            spare=nothing,
            point=zeros(inputs),
        )

    def is_cramped(self) -> bool:
        return bool(len(self.values) == self.size[0] < self.max_size)

    def with_room(self, size: int) -> Self:
        capacity = next_capacity(size + 1, self.max_size)
        return self._replace(
            centres=enlarged(self.centres, len(self.centres), capacity),
            values=enlarged(self.values, capacity),
            coefficients=enlarged(self.coefficients, capacity),
            inverse=enlarged(self.inverse, capacity, capacity),
            similarity=zeros(capacity),
            projection=zeros(capacity),
            spare=zeros(capacity),
        )

    def parts(self) -> Parts:
        size = self.size[0]
        return {
            "dictionary": self.centres[:, :size].T,
            "coefficients": self.coefficients[:size],
            "values": self.values[:size],
            "inverse": self.inverse[:size, :size],
            "changes": self.changes,
        }


@compiled
def evaluate(f: Interpolant, u: Array) -> float:
    k = f.similarity[: f.size[0]]
    kernel_values(f.kernel, f.sigma, f.centres, u, k)
    return dot(k, f.coefficients)


@inlined
def evaluate_block(f: Interpolant, inputs: Array, work: Work, out: Array) -> None:
    expand_block(f.kernel, f.sigma, f.centres, f.coefficients[: f.size[0]], inputs, work, out)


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
    """out = K + ridge·I"""
    size = f.size[0]
    for i in range(size):
        row = out[i, :size]
        get_centre(f.centres, i, f.point)
        kernel_values(f.kernel, f.sigma, f.centres, f.point, row)
        row[i] += ridge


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


@compiled
def move(f: Interpolant, change: Rescaling) -> None:
    """Carry the centres and their values over to new units."""
    for i in range(f.size[0]):
        change.forward_centre(f.centres, i, f.point)
        f.values[i] = change.forward_target(f.values[i])
    invert(f)
    fit(f)
