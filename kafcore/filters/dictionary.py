"""The one model behind KLMS, KMC, MKRSL and their quantised forms.

y = Σ αᵢ κ(cᵢ, u). A sample within `radius` of its nearest centre adds η·ψ(e) to that centre's
coefficient; any other becomes a centre with that coefficient. A step costs O(size · inputs).

The papers let the dictionary grow without end. Here a full one drops the centre with the least
|αᵢ| · densityᵢ, where density measures how many recent inputs fell near it.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, Integers, enlarged, next_capacity, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.kernels import apply_kernel, get_centre, set_centre, squared_distances
from kafcore.compiled.lanes import WIDTH, absolute, load, store
from kafcore.compiled.linear import add_scaled, argmin, blend, dot
from kafcore.filters.base import Parts, Rescaling, is_bounded

NEVER_MERGE = -1.0
_REFITTED_CENTRES = 256


class Rule(NamedTuple):
    """How a filter of the family learns. The defaults give KLMS."""

    step_size: float
    max_size: int
    radius: float = NEVER_MERGE
    error_sigma: float = math.inf
    risk: float = 0.0
    bilateral: bool = False
    target_step_size: float = 0.0
    merge_step_size: float = 0.0
    fixed_budget: bool = False
    forgetting: float = 1.0


class Dictionary(NamedTuple):
    rule: Rule
    kernel: int
    sigma: float
    size: Integers
    centres: Array
    coefficients: Array
    density: Array
    influence: Array  # QKLMS-FB's fading count of the samples in each centre
    distances: Array  # scratch, as are the next two
    similarity: Array
    point: Array

    def predict(self, u: Array) -> float:
        return _evaluate(self, u)

    def learn(self, u: Array, d: float, y: float) -> bool:
        rule, size = self.rule, self.size[0]
        nearest = argmin(self.distances[:size]) if rule.radius >= 0 else 0
        merging = size > 0 and math.sqrt(self.distances[nearest]) <= rule.radius
        weighted = _weigh(rule, d - y)
        change = rule.step_size * weighted
        if merging and rule.bilateral:
            updated_error = d - y - rule.target_step_size * weighted
            change = rule.merge_step_size * self.similarity[nearest] * _weigh(rule, updated_error)
        if not is_bounded(change):
            return False

        if size == rule.max_size and not rule.fixed_budget:
            rate = 0.5 / size
            blend(self.density[:size], 1 - rate, rate, self.similarity)
        if merging:
            self.coefficients[nearest] += change
            if rule.fixed_budget:
                _count_sample_in(self, nearest)
        else:
            _add_centre(self, u, change)
        return True

    def rescale(self, change: Rescaling) -> None:
        _rescale(self, change)

    def is_cramped(self) -> bool:
        return bool(len(self.coefficients) == self.size[0] < self.rule.max_size)

    def with_room(self, size: int) -> Self:
        capacity = next_capacity(size + 1, self.rule.max_size)
        return self._replace(
            centres=enlarged(self.centres, len(self.centres), capacity),
            coefficients=enlarged(self.coefficients, capacity),
            density=enlarged(self.density, capacity),
            influence=enlarged(self.influence, capacity if self.rule.fixed_budget else 0),
            distances=zeros(capacity),
            similarity=zeros(capacity),
        )

    def parts(self) -> Parts:
        size = self.size[0]
        return {
            "dictionary": self.centres[:, :size].T,
            "coefficients": self.coefficients[:size],
            "density": self.density[:size],
            "influence": self.influence[:size],
        }


@inlined
def _weigh(rule: Rule, e: float) -> float:
    """ψ(e) = exp(λ(1 - k(e)))·k(e)·e, with k the Gaussian kernel of the error."""
    if rule.error_sigma == math.inf:
        return e
    k = math.exp(-0.5 * (e / rule.error_sigma) * (e / rule.error_sigma))
    return math.exp(rule.risk * (1 - k)) * k * e


@compiled
def _evaluate(model: Dictionary, u: Array) -> float:
    """The output at `u`, leaving each centre's squared distance and kernel value in scratch."""
    size = model.size[0]
    distances, similarity = model.distances[:size], model.similarity[:size]
    squared_distances(model.centres, u, distances)
    apply_kernel(model.kernel, model.sigma, distances, similarity)
    return dot(similarity, model.coefficients)


@inlined
def _evaluate_at_centre(model: Dictionary, index: int) -> float:
    get_centre(model.centres, index, model.point)
    return _evaluate(model, model.point)


@compiled
def _count_sample_in(model: Dictionary, index: int) -> None:
    """Fade all influences n and add 1 to one, carrying density = Σᵣ nᵣ κ(c, cᵣ) along."""
    size, forgetting = model.size[0], model.rule.forgetting
    _evaluate_at_centre(model, index)
    blend(model.density[:size], forgetting, 1.0, model.similarity)
    blend(model.influence[:size], forgetting, 0.0, model.similarity)
    model.influence[index] += 1


@compiled
def _add_centre(model: Dictionary, u: Array, coefficient: float) -> None:
    rule, size = model.rule, model.size[0]
    index, dropped = size, 0.0
    if size < rule.max_size:
        model.size[0] += 1
    else:
        significance = model.distances[:size]
        for i in range(0, size, WIDTH):
            store(significance, i, absolute(load(model.coefficients, i)) * load(model.density, i))
        index = argmin(significance)
        dropped = model.coefficients[index]
        if rule.fixed_budget:
            coefficient += rule.step_size * dropped * model.similarity[index]  # e without it
            _evaluate_at_centre(model, index)
            add_scaled(model.density[:size], -model.influence[index], model.similarity)
        else:
            get_centre(model.centres, index, model.point)

    set_centre(model.centres, index, u)
    model.coefficients[index] = coefficient
    model.density[index] = 1.0
    if rule.fixed_budget:
        model.influence[index] = 0.0
        _count_sample_in(model, index)
        model.density[index] = dot(model.influence[: model.size[0]], model.similarity)
    elif dropped != 0:
        # The nearest survivor takes over what it can of the dropped centre's term.
        _evaluate(model, model.point)
        heir = argmin(model.distances[:size])
        model.coefficients[heir] += dropped * model.similarity[heir]


@compiled
def _rescale(model: Dictionary, change: Rescaling) -> None:
    """Move the centres, then restore the output at a spread of them by Gauss-Seidel sweeps."""
    size = model.size[0]
    stride = size // _REFITTED_CENTRES + 1
    # Without a fixed budget density is a recent average, so it can start afresh.
    wanted = model.density
    for i in range(0, size, stride):
        wanted[i] = change.forward_target(_evaluate_at_centre(model, i))
    for i in range(size):
        get_centre(model.centres, i, model.point)
        change.forward(model.point)
        set_centre(model.centres, i, model.point)
        model.coefficients[i] *= change.target_gain
    for _ in range(4):
        for i in range(0, size, stride):
            model.coefficients[i] += wanted[i] - _evaluate_at_centre(model, i)
    for i in range(size):
        model.density[i] = 1.0
        if model.rule.fixed_budget:
            _evaluate_at_centre(model, i)
            model.density[i] = dot(model.influence[:size], model.similarity)
