"""The one model behind KLMS, KMC, MKRSL and their quantised forms.

y = Σ αᵢ κ(cᵢ, u). A sample within `radius` of its nearest centre adds η·ψ(e) to that centre's
coefficient; any other becomes a centre with that coefficient. A step costs O(size · inputs).

The papers let the dictionary grow without end. Here a full one drops the centre with the least
|αᵢ| · densityᵢ, where density measures how many recent inputs fell near it. KNLMS and KAP keep
their centres in this model too.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, Integers, counter, enlarged, next_capacity, padded, zeros
from kafcore.compiled.blocks import Work, expand_block
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.kernels import apply_kernel, get_centre, set_centre, squared_distances
from kafcore.compiled.lanes import WIDTH, absolute, load, store
from kafcore.compiled.linear import add_scaled, argmin, blend, dot
from kafcore.filters.base import Parts, Rescaling, is_bounded, within_reach

_NEVER_MERGE = -1.0  # a radius
_REFITTED_CENTRES, _REFIT_SWEEPS = 256, 4  # after a change of units


class Rule(NamedTuple):
    """How a filter of the family learns. The defaults give KLMS."""

    step_size: float
    max_size: int
    radius: float = _NEVER_MERGE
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

    @classmethod
    def create(cls, rule: Rule, kernel: int, sigma: float, inputs: int) -> Self:
        """An empty one, which needs `with_room` before it learns."""
        columns = (zeros(0) for _ in range(5))
        return cls._make(
            (rule, kernel, sigma, counter(), zeros(inputs, 0), *columns, zeros(inputs))
        )

    def predict(self, u: Array) -> float:
        return _evaluate(self, u)

    def predict_block(self, inputs: Array, work: Work, out: Array) -> None:
        coefficients = self.coefficients[: self.size[0]]
        expand_block(self.kernel, self.sigma, self.centres, coefficients, inputs, work, out)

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

        note_visit(self)
        if merging:
            self.coefficients[nearest] += change
            if rule.fixed_budget:
                _count_sample_in(self, nearest)
        else:
            add_centre(self, u, change)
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
    size = padded(model.size[0])  # spare places have a coefficient of 0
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


@inlined
def note_visit(model: Dictionary) -> None:
    """Once full, take the input last evaluated into the densities."""
    size = model.size[0]
    if size == model.rule.max_size and not model.rule.fixed_budget:
        blend(model.density[:size], 1 - 0.5 / size, 0.5 / size, model.similarity)


@compiled
def add_centre(model: Dictionary, u: Array, coefficient: float) -> int:
    """Make the input last evaluated a centre, making room if need be. Returns its index."""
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
        squared_distances(model.centres, model.point, model.distances[:size])
        heir = argmin(model.distances[:size])
        apply_kernel(model.kernel, model.sigma, model.distances[heir:], model.similarity[:1])
        model.coefficients[heir] += dropped * model.similarity[0]
    return int(index)


@compiled
def _rescale(model: Dictionary, change: Rescaling) -> None:
    """Move the centres, then restore the output at a spread of them by Gauss-Seidel sweeps."""
    size = model.size[0]
    stride = size // _REFITTED_CENTRES + 1
    wanted = model.density  # which is about to be set afresh
    for i in range(0, size, stride):
        wanted[i] = change.forward_target(_evaluate_at_centre(model, i))
    for i in range(size):
        change.forward_centre(model.centres, i, model.point)
        model.coefficients[i] = within_reach(model.coefficients[i] * change.target_gain)
    for _ in range(_REFIT_SWEEPS):
        for i in range(0, size, stride):
            model.coefficients[i] += wanted[i] - _evaluate_at_centre(model, i)
    for i in range(size):
        model.density[i] = model.influence[i] if model.rule.fixed_budget else 1.0
    if model.rule.fixed_budget:
        # Each centre of the spread stands for `stride` of them, so a small dictionary is exact.
        for i in range(0, size, stride):
            _evaluate_at_centre(model, i)
            model.similarity[i] = 0.0
            add_scaled(model.density[:size], stride * model.influence[i], model.similarity)
