"""Kernel ridge regression on a bounded set of stored samples: α = (K + cI)⁻¹d. O(size²) a step."""

from typing import ClassVar, NamedTuple, Self

from pydantic import Field

from kafcore.compiled.arrays import Array, Integers, counter
from kafcore.compiled.blocks import Work
from kafcore.compiled.kernels import KERNELS
from kafcore.filters.base import KernelAlgorithm, MatrixSize, Model, Parts, Rescaling, Ridge, Sigma
from kafcore.filters.interpolant import (
    NO_SLOT,
    Interpolant,
    choose_slot,
    evaluate,
    evaluate_block,
    fit,
    mend,
    move,
    place,
    project,
)


class KernelRidge(NamedTuple):
    slides: bool
    step_size: float
    size: Integers
    seen: Integers
    samples: Interpolant

    def predict(self, u: Array) -> float:
        return evaluate(self.samples, u)

    def predict_block(self, inputs: Array, work: Work, out: Array) -> None:
        evaluate_block(self.samples, inputs, work, out)

    def learn(self, u: Array, d: float, y: float) -> bool:
        f, size = self.samples, self.size[0]
        novelty = project(f)
        mended = mend(f, novelty)
        if mended:
            novelty = project(f)
        if self.step_size:
            for i in range(size):
                f.values[i] += self.step_size * f.similarity[i] * (d - y)
        if mended or self.step_size:
            fit(f)
        is_sliding = self.slides and size == f.max_size
        slot = self.seen[0] % size if is_sliding else choose_slot(f, novelty, d)
        if slot != NO_SLOT:
            place(f, slot, u, novelty, d)
        self.seen[0] += 1
        return True

    def rescale(self, change: Rescaling) -> None:
        move(self.samples, change)

    def is_cramped(self) -> bool:
        return self.samples.is_cramped()

    def with_room(self, size: int) -> Self:
        return self._replace(samples=self.samples.with_room(size))

    def parts(self) -> Parts:
        return self.samples.parts() | {"seen": self.seen}


class SWKRLS(KernelAlgorithm):
    """Sliding-window KRLS: the exact fit to the latest `max_size` samples.

    >>> from kafcore import SWKRLS
    >>> swkrls = SWKRLS(sigma=1.0, max_size=2, regularization=1e-6)
    >>> _ = swkrls.run([[0.0]] * 3, [9.0, 1.0, 3.0])
    >>> round(swkrls.predict([0.0]), 3)
    2.0
    """

    name = "swkrls"
    citation = (
        "Van Vaerenbergh, Vía and Santamaría, A Sliding-Window Kernel RLS Algorithm "
        "and Its Application to Nonlinear Channel Identification, 2006"
    )
    slides: ClassVar[bool] = True

    sigma: Sigma = 1.0
    max_size: MatrixSize = 200
    regularization: Ridge = Field(0.03, description="Added to the kernel matrix's diagonal.")

    def model(self, inputs: int) -> Model:
        kernel, ridge = KERNELS[self.kernel], self.regularization
        samples = Interpolant.create(kernel, self.sigma, ridge, self.max_size, inputs)
        step_size = getattr(self, "step_size", 0.0)
        return KernelRidge(self.slides, step_size, samples.size, counter(), samples)

    def footprint(self, inputs: int) -> int:
        return self.max_size * (self.max_size + inputs + 5)

    def worst_step(self, inputs: int) -> int:
        return self.max_size * self.footprint(inputs)


class FBKRLS(SWKRLS):
    """Fixed-budget KRLS: keeps the samples that the others predict worst.

    >>> from kafcore import FBKRLS
    >>> fbkrls = FBKRLS(sigma=1.0, max_size=2)
    >>> _ = fbkrls.run([[5.0]] + [[0.0]] * 9, [2.0] + [1.0] * 9)
    >>> round(fbkrls.predict([5.0]), 1)
    1.9
    """

    name = "fbkrls"
    citation = (
        "Van Vaerenbergh, Santamaría, Liu and Príncipe, "
        "Fixed-Budget Kernel Recursive Least-Squares, 2010"
    )
    adjustable = ("step_size",)
    slides: ClassVar[bool] = False
    published: ClassVar[dict[str, float]] = {"step_size": 0.0}

    max_size: MatrixSize = 100
    step_size: float = Field(
        0.1,
        ge=0,
        le=1,
        description="How far an error moves the stored targets near it, to track change. "
        "The default is 0 without `standardize`.",
    )
