"""LMS, NLMS and RLS: y = w·u.

A standardised filter also has an intercept, and never takes a step that overshoots the target.

RLS keeps a square root S of its matrix P = SSᵀ (Potter's form), so P cannot turn indefinite. While
some direction of the inputs is idle, forgetting would inflate P without end; an entry of its
diagonal that passes a ceiling is pulled back, as if that weight had been measured at its value.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from kafcore.compiled.arrays import Array, Integers, counter, padded, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.linear import add_scaled, blend, combine_rows, dot
from kafcore.filters.base import (
    ABSURD,
    Forgetting,
    Model,
    Parts,
    Rescaling,
    Ridge,
    Standardizable,
    StepSize,
    are_within,
    is_bounded,
    within_reach,
)

_SAYED = "Sayed, Fundamentals of Adaptive Filtering, 2003"
# P's ceiling over its start. Raw inputs may be tiny, and then P is rightly large.
_CEILING = {True: 100.0, False: 1e8}


class Gradient(NamedTuple):
    step_size: float
    is_normalized: bool
    regularization: float
    bias: float  # the intercept's input: 1 if standardised, or else 0
    size: Integers
    weights: Array  # the intercept comes last

    @inlined
    def predict(self, u: Array) -> float:
        return _output(self.weights, u)

    @inlined
    def learn(self, u: Array, d: float, y: float) -> bool:
        power, rate = dot(u, u) + self.bias, self.step_size
        if power == 0:
            return True
        if self.is_normalized:
            rate /= self.regularization + power
        if self.bias:
            rate = min(rate, 1 / power)
        if not is_bounded(rate * (d - y) * math.sqrt(power)):
            return False
        for j in range(len(u)):
            self.weights[j] += rate * (d - y) * u[j]
        self.weights[-1] += rate * (d - y) * self.bias
        return True

    def rescale(self, change: Rescaling) -> None:
        _rescale_weights(self.weights, change)

    def parts(self) -> Parts:
        return {"coefficients": self.weights}

    def is_plausible(self) -> bool:
        return are_within(ABSURD, self.weights)

    def with_room(self, size: int) -> Self:
        return self


@inlined
def _output(weights: Array, u: Array) -> float:
    return float(dot(u, weights) + weights[-1])


@compiled
def _rescale_weights(weights: Array, change: Rescaling) -> None:
    intercept = change.forward_target(weights[-1])
    for j in range(len(change.gain)):
        weights[j] = within_reach(weights[j] * change.target_gain / change.gain[j])
        intercept -= weights[j] * change.shift[j]
    weights[-1] = within_reach(intercept)


class LeastSquares(NamedTuple):
    forgetting: float
    start: float  # of P's diagonal
    ceiling: float
    size: Integers
    weights: Array  # the intercept comes last
    root: Array  # S, which has a row for the intercept only if standardised
    whitened: Array  # scratch: Sᵀu
    gain: Array  # scratch

    @inlined
    def predict(self, u: Array) -> float:
        return _output(self.weights, u)

    def learn(self, u: Array, d: float, y: float) -> bool:
        if not is_bounded((d - y) * math.sqrt(self.ceiling)):
            return False
        combine_rows(u, self.root, self.whitened)
        if len(self.root) > len(u):
            add_scaled(self.whitened, 1.0, self.root[len(u)])
        _measure(self, self.forgetting)
        for j in range(len(self.root)):
            self.weights[j] += (d - y) * self.gain[j]
        _restrain(self)
        return True

    def rescale(self, change: Rescaling) -> None:
        _rescale_weights(self.weights, change)
        for j in range(len(change.gain)):
            blend(self.root[j], 1 / change.gain[j], 0.0, self.root[j])
            add_scaled(self.root[-1], -change.shift[j], self.root[j])
        if change.target_gain == 0:
            _reset_root(self)
        _restrain(self)

    def parts(self) -> Parts:
        return {"coefficients": self.weights, "root": self.root[:, : len(self.root)]}

    def is_plausible(self) -> bool:
        return are_within(ABSURD, self.weights) and are_within(1e6 * self.ceiling**0.5, self.root)

    def with_room(self, size: int) -> Self:
        return self


@compiled
def _measure(model: LeastSquares, forgetting: float) -> None:
    """With f = Sᵀu in `whitened`: g = Pu/(λ + fᵀf), and P becomes (P - g·uᵀP)/λ."""
    f, growth = model.whitened, 1 / math.sqrt(forgetting)
    spread = forgetting + dot(f, f)
    shrinkage = growth / (1 + math.sqrt(forgetting / spread))
    for j in range(len(model.root)):
        gain = model.gain[j] = dot(f, model.root[j]) * (1 / spread)
        blend(model.root[j], growth, -shrinkage * gain, f)


@compiled
def _reset_root(model: LeastSquares) -> None:
    for i in range(len(model.root)):
        for j in range(model.root.shape[1]):
            model.root[i, j] = math.sqrt(model.start) if i == j else 0.0


@compiled
def _restrain(model: LeastSquares) -> None:
    root = model.root
    for j in range(len(root)):
        diagonal = dot(root[j], root[j])
        if not 0 < diagonal < 1e12 * model.ceiling:
            # Samples or units of wildly different sizes have wiped out S's precision.
            _reset_root(model)
            return
        if diagonal > model.ceiling:
            blend(model.whitened, 0.0, 2 / math.sqrt(model.ceiling), root[j])
            _measure(model, 1.0)


class LMS(Standardizable):
    """Least mean squares: w += η·e·u.

    >>> from kafcore import LMS
    >>> lms = LMS(step_size=0.5, standardize=False)
    >>> lms.run([[1.0]] * 3, [8.0] * 3).y.tolist()
    [0.0, 4.0, 6.0]
    """

    name = "lms"
    citation = _SAYED
    adjustable = ("step_size", "regularization")
    is_linear = True

    step_size: StepSize = 0.1

    def model(self, inputs: int) -> Model:
        return Gradient(
            self.step_size,
            is_normalized=isinstance(self, NLMS),
            regularization=getattr(self, "regularization", 0.0),
            bias=float(self.standardize),
            size=counter(),
            weights=zeros(inputs + 1),
        )

    def footprint(self, inputs: int) -> int:
        return inputs + 1


class NLMS(LMS):
    """Normalised LMS: w += η·e·u/(ε + ‖u‖²).

    >>> from kafcore import NLMS
    >>> nlms = NLMS(step_size=0.5, standardize=False)
    >>> nlms.run([[1000.0]] * 3, [8.0] * 3).y.round(3).tolist()
    [0.0, 4.0, 6.0]
    """

    name = "nlms"

    step_size: StepSize = 0.2
    regularization: float = Field(1e-3, ge=0, le=1e100, description="ε, added to ‖u‖².")


class RLS(Standardizable):
    """Recursive least squares with exponential forgetting. A step costs O(inputs²).

    >>> from kafcore import RLS
    >>> rls = RLS()
    >>> _ = rls.run([[x] for x in range(100)], [3 * x + 500 for x in range(100)])
    >>> round(rls.predict([200]))
    1100
    """

    name = "rls"
    citation = "Haykin, Adaptive Filter Theory, 3rd edition, 1996"
    adjustable = ("forgetting",)
    is_linear = True

    forgetting: Forgetting = 0.995
    regularization: Ridge = Field(0.01, description="c: the matrix P starts as I/c.")

    def model(self, inputs: int) -> Model:
        count, start = inputs + self.standardize, 1 / self.regularization
        root = zeros(count, padded(count))
        np.fill_diagonal(root, math.sqrt(start))
        return LeastSquares(
            self.forgetting,
            start,
            ceiling=start * _CEILING[self.standardize],
            size=counter(),
            weights=zeros(inputs + 1),
            root=root,
            whitened=zeros(padded(count)),
            gain=zeros(count),
        )

    def footprint(self, inputs: int) -> int:
        return (inputs + 4) ** 2
