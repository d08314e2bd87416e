"""KNLMS and KAP: normalised steps on centres that the coherence criterion keeps apart.

α += η·Hᵀ(εI + HHᵀ)⁻¹(d - Hα), where H holds the kernel values of the latest `window` inputs.
KNLMS has a window of one. A step costs O(size · (inputs + window²)).

The paper's dictionary has no limit. Here a full one makes room as KLMS's does.
"""

from typing import Any, NamedTuple, Self

from pydantic import Field

from kafcore.compiled.arrays import Array, Integers, counter, enlarged, padded, zeros
from kafcore.compiled.jit import extending, inlined
from kafcore.compiled.kernels import kernel_values, set_centre
from kafcore.compiled.linear import add_scaled, assign, dot
from kafcore.compiled.matrices import cholesky, solve_factored
from kafcore.filters.base import (
    ABSURD,
    Parts,
    Rescaling,
    Ridge,
    Sigma,
    StepSize,
    are_within,
    is_bounded,
)
from kafcore.filters.dictionary import Dictionary, DictionaryFilter

# Centres merge once about a fifth closer than the criterion allows. Any sooner loses detail.
_SLACK = 2 / 3


@extending
class Window(NamedTuple):
    """A dictionary, and the latest few samples."""

    dictionary: Dictionary
    seen: Integers
    inputs: Array  # a ring with a column for each sample
    targets: Array
    responses: Array  # H
    system: Array  # scratch, as are the next two
    errors: Array
    column: Array

    @inlined
    def error(self, j: int) -> float:
        f = self.dictionary
        return float(self.targets[j] - dot(self.responses[j, : f.size[0]], f.coefficients))

    def admit(self, u: Array, count: int) -> None:
        """Make `u` a centre with a coefficient of 0, and give it its column of H."""
        f, column = self.dictionary, self.column[:count]
        index = f.insert(u, 0.0)
        kernel_values(f.kernel, f.sigma, self.inputs, u, column)
        for j in range(count):
            self.responses[j, index] = column[j]
            self.errors[j] = self.error(j)  # making room changes the outputs

    def project(self, count: int, step_size: float, regularization: float) -> None:
        """Step α towards the window's targets, unless rounding has left εI + HHᵀ singular."""
        f, system, errors = self.dictionary, self.system, self.errors[:count]
        for i in range(count):
            for j in range(i, count):
                system[i, j] = dot(self.responses[i, : f.size[0]], self.responses[j])
            system[i, i] += regularization
        if count == 1:
            errors[0] /= system[0, 0]
        elif cholesky(system, self.column[:count]):
            solve_factored(system, errors)
        else:
            return
        for j in range(count):
            add_scaled(f.coefficients[: f.size[0]], step_size * errors[j], self.responses[j])

    def with_room(self, size: int) -> Self:
        dictionary = self.dictionary.with_room(size)
        responses = enlarged(self.responses, len(self.targets), len(dictionary.coefficients))
        return self._replace(dictionary=dictionary, responses=responses)

    def parts(self) -> Parts:
        return self.dictionary.parts() | {
            "seen": self.seen,
            "inputs": self.inputs.T,
            "targets": self.targets,
            "responses": self.responses[:, : self.dictionary.size[0]],
        }

    def is_plausible(self) -> bool:
        are_samples = are_within(ABSURD, self.inputs, self.targets)
        return are_samples and are_within(2, self.responses) and self.dictionary.is_plausible()


class KNLMS(DictionaryFilter):
    """Kernel normalised LMS: every step adapts all the coefficients of a sparse dictionary.

    >>> from kafcore import KNLMS
    >>> knlms = KNLMS(sigma=1.0)
    >>> _ = knlms.run([[0.0], [0.01], [2.0]] * 50, [1.0, 1.0, -1.0] * 50)
    >>> knlms.size, round(knlms.predict([2.0]), 2)
    (2, -1.0)
    """

    name = "knlms"
    citation = (
        "Richard, Bermudez and Honeine, Online Prediction of Time Series Data With Kernels, "
        "2009, doi:10.1109/TSP.2008.2009895"
    )
    adjustable = ("step_size", "coherence", "regularization")

    sigma: Sigma = 0.5
    step_size: StepSize = 0.5
    coherence: float = Field(
        0.7, ge=0, le=1, description="An input becomes a centre if no kernel value exceeds this."
    )
    regularization: Ridge = Field(0.01, description="ε, added to the normaliser of the step.")

    def learn(self, f: Any, u: Array, d: float, e: float) -> bool:
        window = len(f.targets)
        newest, count = f.seen[0] % window, min(f.seen[0] + 1, window)
        for j in range(count):
            f.errors[j] = e if j == newest else f.error(j)
            if not is_bounded(self.step_size * f.errors[j]):
                return False
        f.seen[0] += 1
        f.targets[newest] = d
        set_centre(f.inputs, newest, u)
        assign(f.responses[newest], f.similarity)
        f.pass_over()
        if f.size[0] == 0 or f.coherence() <= self.coherence:
            f.admit(u, count)
        f.project(count, self.step_size, self.regularization)
        return True

    def rescale(self, f: Any, change: Rescaling) -> None:
        """Larger units draw the centres together, and crowded ones would blur every step."""
        f.dictionary.rescale(change, self.coherence**_SLACK)
        for j in range(min(f.seen[0], len(f.targets))):
            change.forward_centre(f.inputs, j, f.point)
            f.targets[j] = change.forward_target(f.targets[j])
            kernel_values(f.kernel, f.sigma, f.centres, f.point, f.responses[j, : f.size[0]])

    @property
    def _window(self) -> int:
        return getattr(self, "window", 1)

    def part(self, inputs: int) -> Window:
        window = self._window
        return Window(
            super().part(inputs),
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

    def worst_step(self, inputs: int) -> int:
        return super().worst_step(inputs) + self.standardize * self.max_size**2 * (inputs + 4) // 2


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
