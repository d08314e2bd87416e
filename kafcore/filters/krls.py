"""KRLS and the KRLS tracker: recursions on a function's values at the centres. O(size²) a step."""

from typing import ClassVar, NamedTuple, Self

from pydantic import Field

from kafcore.compiled.arrays import Array, Integers, zeros
from kafcore.compiled.blocks import Work
from kafcore.compiled.jit import compiled
from kafcore.compiled.kernels import KERNELS
from kafcore.compiled.linear import add_scaled, blend, dot
from kafcore.compiled.matrices import blend_outer
from kafcore.filters.base import (
    DIVERGED,
    Forgetting,
    KernelAlgorithm,
    MatrixSize,
    Model,
    Parts,
    Rescaling,
    Ridge,
    Sigma,
    is_bounded,
)
from kafcore.filters.interpolant import NO_SLOT, choose_slot, evaluate, evaluate_block, fit
from kafcore.filters.posterior import (
    Posterior,
    absorb,
    admit,
    checked_novelty,
    move_posterior,
    reconcile,
    variance,
)

_LARGEST_INVERSE = 1e9  # KRLS refuses a centre that would add more than this to K⁻¹
_UNCOVERED = 0.5  # the novelty at which a full KRLS makes room, if it standardises or forgets


class Recursion(NamedTuple):
    is_tracker: bool
    noise: float
    forgetting: float
    threshold: float
    makes_room: bool
    size: Integers
    posterior: Posterior
    power: Array  # of the signal, as a numerator and a denominator

    def predict(self, u: Array) -> float:
        return evaluate(self.posterior.mean, u)

    def output_variance(self) -> float:
        power = self.power[0] / self.power[1] if self.power[1] > 0 else 1.0
        return float(power * (self.noise + variance(self.posterior)))

    def predict_block(self, inputs: Array, work: Work, out: Array) -> None:
        evaluate_block(self.posterior.mean, inputs, work, out)

    def learn(self, u: Array, d: float, y: float) -> bool:
        if not is_bounded((d - y) / self.noise):
            return False
        if not self.is_tracker:
            _least_squares_step(self, u, d, y)
            return True
        weight = self.forgetting if self.size[0] else 1.0
        surprise = absorb(self.posterior, u, d, self.noise, self.forgetting, self.threshold)
        self.power[0] += weight * surprise
        self.power[1] += weight
        return True

    def rescale(self, change: Rescaling) -> None:
        move_posterior(self.posterior, change)
        if self.is_tracker:
            reconcile(self.posterior)
        if 0 < change.target_gain < 2:
            self.power[0] = min(self.power[0] * change.target_gain**2, DIVERGED)
        else:  # the old errors say nothing about the new ones
            self.power[0] = self.power[1] = 0.0

    def is_cramped(self) -> bool:
        return self.posterior.mean.is_cramped()

    def with_room(self, size: int) -> Self:
        return self._replace(posterior=self.posterior.with_room(size))

    def parts(self) -> Parts:
        return self.posterior.parts() | ({"power": self.power} if self.is_tracker else {})


@compiled
def _least_squares_step(model: Recursion, u: Array, d: float, y: float) -> None:
    """KRLS, whose matrix P is the covariance of the values in units of the noise."""
    posterior, f, size = model.posterior, model.posterior.mean, model.size[0]
    a, h = f.projection[:size], posterior.gain[:size]
    variance(posterior)
    novelty, slot = checked_novelty(posterior), NO_SLOT
    is_new = size == 0 or (novelty > model.threshold and dot(a, a) < _LARGEST_INVERSE * novelty)
    if is_new and (size < f.max_size or (model.makes_room and novelty > _UNCOVERED)):
        slot = choose_slot(f, novelty, d)
    if slot != NO_SLOT:
        blend(h, 0.0, 0.0, a)
        admit(posterior, slot, u, d, 1.0)
        return
    spread = 1 + max(dot(a, h), 0.0)
    if dot(h, h) <= 2 * size * spread:  # only a damaged P fails this
        add_scaled(f.values[:size], (d - y) / spread, h)
        kept = model.forgetting
        blend_outer(posterior.covariance, kept, posterior.prior, -kept / spread, h)
    fit(f)


class _Recursive(KernelAlgorithm):
    sigma: Sigma = 1.0
    max_size: MatrixSize = 100

    def _recursion(self, inputs: int, jitter: float, *rule: float) -> Model:
        kernel = KERNELS[self.kernel]
        posterior = Posterior.create(kernel, self.sigma, jitter, self.max_size, inputs)
        noise, forgetting, threshold = rule
        return Recursion(
            self.has_variance,
            noise,
            forgetting,
            threshold,
            makes_room=self.standardize or forgetting < 1,
            size=posterior.mean.size,
            posterior=posterior,
            power=zeros(2),
        )

    def footprint(self, inputs: int) -> int:
        return self.max_size * (3 * self.max_size + inputs + 6)

    def worst_step(self, inputs: int) -> int:
        return self.max_size * self.footprint(inputs)


class KRLS(_Recursive):
    """Kernel recursive least squares, on the inputs that earlier ones do not nearly span.

    >>> from kafcore import KRLS
    >>> krls = KRLS(sigma=1.0)
    >>> _ = krls.run([[-1.0], [0.0], [1.0]] * 2, [1.0, 0.0, 1.0, 3.0, 0.0, 3.0])
    >>> krls.size, round(krls.predict([1.0]), 6)
    (3, 2.0)
    """

    name = "krls"
    citation = "Engel, Mannor and Meir, The Kernel Recursive Least-Squares Algorithm, 2004"
    adjustable = ("threshold", "forgetting")
    published: ClassVar[dict[str, float]] = {"forgetting": 1.0}

    threshold: float = Field(
        0.02, ge=0, le=1, description="Novelty ν above which an input becomes a centre."
    )
    forgetting: Forgetting = Field(
        0.999,
        description="Factor by which certainty fades per step. "
        "The default is 1 without `standardize`.",
    )

    def model(self, inputs: int) -> Model:
        # A change of units can bring centres together, and then K needs a real ridge.
        jitter = 1e-4 if self.standardize else 1e-13
        return self._recursion(inputs, jitter, 1.0, self.forgetting, self.threshold)


class KRLST(_Recursive):
    """The KRLS tracker: a Gaussian process that forgets, and gives each prediction's variance.

    >>> from kafcore import KRLST
    >>> krlst = KRLST(sigma=1.0)
    >>> _ = krlst.run([[0.0]] * 50, [1.0] * 50)
    >>> krlst.update([0.0]).variance < krlst.update([3.0]).variance / 10
    True
    """

    name = "krlst"
    citation = (
        "Van Vaerenbergh, Lázaro-Gredilla and Santamaría, "
        "Kernel Recursive Least-Squares Tracker for Time-Varying Regression, 2012"
    )
    adjustable = ("forgetting", "noise")
    has_variance = True

    forgetting: Forgetting = 0.9999
    noise: Ridge = Field(0.01, description="Power of the noise over that of the signal.")
    jitter: Ridge = Field(1e-6, description="Added to the kernel matrix's diagonal.")

    def model(self, inputs: int) -> Model:
        return self._recursion(inputs, self.jitter, self.noise, self.forgetting, self.jitter)
