"""KNLMS and KAP: normalised steps on centres that the coherence criterion keeps apart.

α += η·Hᵀ(εI + HHᵀ)⁻¹(d - Hα), where H holds the kernel values of the latest `window` inputs.
KNLMS has a window of one. A step costs O(size · (inputs + window²)).

The paper's dictionary has no limit. Here a full one makes room as KLMS's does.
"""

from typing import NamedTuple, Self

from pydantic import Field

from kafcore.compiled.arrays import Array, Integers, counter, enlarged, padded, zeros
from kafcore.compiled.blocks import Work
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.kernels import KERNELS, kernel_values, set_centre
from kafcore.compiled.linear import add_scaled, argmin, assign, dot
from kafcore.compiled.matrices import cholesky, solve_factored
from kafcore.filters.base import (
    KernelAlgorithm,
    MaxSize,
    Model,
    Parts,
    Rescaling,
    Ridge,
    Sigma,
    StepSize,
    is_bounded,
)
from kafcore.filters.dictionary import Dictionary, Rule, add_centre, note_visit


class Coherent(NamedTuple):
    coherence: float
    regularization: float
    size: Integers
    dictionary: Dictionary
    seen: Integers
    inputs: Array  # the window, as a ring with a column for each sample
    targets: Array
    responses: Array  # H
    system: Array  # scratch, as are the next two
    errors: Array
    column: Array

    def predict(self, u: Array) -> float:
        return self.dictionary.predict(u)

    def predict_block(self, inputs: Array, work: Work, out: Array) -> None:
        self.dictionary.predict_block(inputs, work, out)

    def learn(self, u: Array, d: float, y: float) -> bool:
        dictionary, window = self.dictionary, len(self.targets)
        newest, count = self.seen[0] % window, min(self.seen[0] + 1, window)
        for j in range(count):
            self.errors[j] = d - y if j == newest else _error(self, j)
            if not is_bounded(dictionary.rule.step_size * self.errors[j]):
                return False

        self.seen[0] += 1
        self.targets[newest] = d
        set_centre(self.inputs, newest, u)
        assign(self.responses[newest], dictionary.similarity)
        note_visit(dictionary)
        size = self.size[0]
        if (
            size == 0
            or dictionary.similarity[argmin(dictionary.distances[:size])] <= self.coherence
        ):
            _admit(self, u, count)
        _project(self, count)
        return True

    def rescale(self, change: Rescaling) -> None:
        dictionary = self.dictionary
        dictionary.rescale(change)
        for j in range(min(self.seen[0], len(self.targets))):
            change.forward_centre(self.inputs, j, dictionary.point)
            self.targets[j] = change.forward_target(self.targets[j])
            row = self.responses[j, : self.size[0]]
            kernel_values(
                dictionary.kernel, dictionary.sigma, dictionary.centres, dictionary.point, row
            )

    def is_cramped(self) -> bool:
        return self.dictionary.is_cramped()

    def with_room(self, size: int) -> Self:
        dictionary = self.dictionary.with_room(size)
        responses = enlarged(self.responses, len(self.targets), len(dictionary.coefficients))
        return self._replace(dictionary=dictionary, responses=responses)

    def parts(self) -> Parts:
        return self.dictionary.parts() | {
            "seen": self.seen,
            "inputs": self.inputs.T,
            "targets": self.targets,
            "responses": self.responses[:, : self.size[0]],
        }


@inlined
def _error(model: Coherent, j: int) -> float:
    output = dot(model.responses[j, : model.size[0]], model.dictionary.coefficients)
    return float(model.targets[j] - output)


@compiled
def _admit(model: Coherent, u: Array, count: int) -> None:
    """Make `u` a centre with a coefficient of 0, and give it its column of H."""
    dictionary, column = model.dictionary, model.column[:count]
    index = add_centre(dictionary, u, 0.0)
    kernel_values(dictionary.kernel, dictionary.sigma, model.inputs, u, column)
    for j in range(count):
        model.responses[j, index] = column[j]
        model.errors[j] = _error(model, j)  # making room changes the outputs


@inlined
def _project(model: Coherent, count: int) -> None:
    """Step α towards the window's targets, unless rounding has left εI + HHᵀ singular."""
    size, system, errors = model.size[0], model.system, model.errors[:count]
    for i in range(count):
        for j in range(i, count):
            system[i, j] = dot(model.responses[i, :size], model.responses[j])
        system[i, i] += model.regularization
    if count == 1:
        errors[0] /= system[0, 0]
    elif cholesky(system, model.column[:count]):
        solve_factored(system, errors)
    else:
        return
    coefficients, step_size = model.dictionary.coefficients[:size], model.dictionary.rule.step_size
    for j in range(count):
        add_scaled(coefficients, step_size * errors[j], model.responses[j])


class KNLMS(KernelAlgorithm):
    """Kernel normalised LMS: every step adapts all the coefficients of a sparse dictionary.

    >>> from kafcore import KNLMS
    >>> knlms = KNLMS(sigma=1.0)
    >>> _ = knlms.run([[0.0], [0.01], [2.0]] * 50, [1.0, 1.0, -1.0] * 50)
    >>> knlms.size, round(knlms.predict([2.0]), 2)
    (2, -1.0)
    """

    name = "knlms"
    citation = (
        "Richard, Bermudez and Honeine, Online Prediction of Time Series Data With Kernels, 2009"
    )
    adjustable = ("step_size", "coherence", "regularization")

    sigma: Sigma = 0.5
    step_size: StepSize = 0.5
    coherence: float = Field(
        0.7, ge=0, le=1, description="An input becomes a centre if no kernel value exceeds this."
    )
    regularization: Ridge = Field(0.01, description="ε, added to the normaliser of the step.")
    max_size: MaxSize = 4096

    @property
    def _window(self) -> int:
        return getattr(self, "window", 1)

    def model(self, inputs: int) -> Model:
        rule, window = Rule(self.step_size, self.max_size), self._window
        dictionary = Dictionary.create(rule, KERNELS[self.kernel], self.sigma, inputs)
        return Coherent(
            self.coherence,
            self.regularization,
            dictionary.size,
            dictionary,
            seen=counter(),
            inputs=zeros(inputs, window),
            targets=zeros(window),
            responses=zeros(window, 0),
            system=zeros(window, padded(window)),
            errors=zeros(window),
            column=zeros(window),
        )

    def footprint(self, inputs: int) -> int:
        return (self.max_size + self._window) * (inputs + 4 + self._window**2)


class KAP(KNLMS):
    """Kernel affine projection: KNLMS that corrects the errors of the latest few samples at once.

    >>> from kafcore import KAP
    >>> kap = KAP(sigma=1.0, step_size=1.0, regularization=1e-9)
    >>> _ = kap.run([[0.0], [1.0]], [1.0, -1.0])
    >>> kap.predict([[0.0], [1.0]]).round(3).tolist()
    [1.0, -1.0]
    """

    name = "kap"

    step_size: StepSize = 0.2
    window: int = Field(4, ge=1, le=256, description="Samples p that each step looks back on.")
