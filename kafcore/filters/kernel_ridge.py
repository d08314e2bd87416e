"""Kernel ridge regression on a bounded set of stored samples: α = (K + cI)⁻¹d. O(size²) a step."""

from typing import ClassVar, NamedTuple, Self

from pydantic import Field

from kafcore.compiled.arrays import Array, Integers, counter
from kafcore.compiled.jit import extending
from kafcore.compiled.kernels import KERNELS
from kafcore.compiled.linear import assign
from kafcore.compiled.matrices import add_outer
from kafcore.filters.base import MatrixSize, Parts, Ridge
from kafcore.filters.interpolant import (
    NO_SLOT,
    Interpolant,
    MatrixFilter,
    choose_slot,
    fit,
    invert,
    mend,
    place,
    project,
)


@extending
class Samples(NamedTuple):
    """A step that stores a sample asks for its `novelty` first."""

    interpolant: Interpolant
    seen: Integers
    has_doubts: bool

    def novelty(self) -> float:
        """1 + c - kᵀQk for the input last predicted: what the samples leave unknown of it."""
        novelty = project(self.interpolant)
        if mend(self.interpolant, novelty):
            fit(self.interpolant)
            return project(self.interpolant)
        return novelty

    def slide(self, u: Array, d: float, novelty: float, doubt: float) -> bool:
        """Store a sample, once full in place of the oldest. `doubt` adds to its c."""
        f = self.interpolant
        slot = f.size[0] if f.size[0] < f.max_size else self.seen[0] % f.max_size
        f.doubts[slot] = doubt
        place(f, slot, u, novelty + doubt, d)
        self.seen[0] += 1
        return True

    def revise(self, index: int, value: float, doubt: float) -> None:
        """Change a stored sample. Q follows the change on K's diagonal by Sherman-Morrison."""
        f = self.interpolant
        row, change = f.spare[: f.size[0]], doubt - f.doubts[index]
        f.values[index], f.doubts[index] = value, doubt
        if change:
            assign(row, f.inverse[index])
            spread = 1 + change * row[index]
            if spread > 0.25:  # as in exact arithmetic, unless the sample's ridge falls fourfold
                add_outer(f.inverse, 1.0, -change / spread, row)
                f.changes[0] += 1
            else:
                invert(f)
        fit(f)

    def with_room(self, size: int) -> Self:
        return self._replace(interpolant=self.interpolant.with_room(size))

    def parts(self) -> Parts:
        f = self.interpolant
        doubts = {"doubts": f.doubts[: f.size[0]]} if self.has_doubts else {}
        return f.parts() | {"seen": self.seen} | doubts


class SamplesFilter(MatrixFilter):
    """A filter whose `f` is `Samples`."""

    has_doubts: ClassVar[bool] = False  # whether some samples count less than others

    max_size: MatrixSize = 200
    regularization: Ridge = Field(0.03, description="Added to the kernel matrix's diagonal.")

    @property
    def ridge(self) -> float:
        return self.regularization

    def part(self, inputs: int) -> Samples:
        f = Interpolant.create(KERNELS[self.kernel], self.sigma, self.ridge, self.max_size, inputs)
        return Samples(f, counter(), self.has_doubts)


class SWKRLS(SamplesFilter):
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
        "and Its Application to Nonlinear Channel Identification, 2006, "
        "doi:10.1109/ICASSP.2006.1661394"
    )

    def learn(self, f: Samples, u: Array, d: float, e: float) -> bool:
        return f.slide(u, d, f.novelty(), 0.0)


class FBKRLS(SamplesFilter):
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
        "Fixed-Budget Kernel Recursive Least-Squares, 2010, doi:10.1109/ICASSP.2010.5495350"
    )
    adjustable = ("step_size",)
    published: ClassVar[dict[str, float]] = {"step_size": 0.0}

    max_size: MatrixSize = 100
    step_size: float = Field(
        0.1,
        ge=0,
        le=1,
        description="How far an error moves the stored targets near it, to track change. "
        "The default is 0 without `standardize`.",
    )

    def learn(self, f: Samples, u: Array, d: float, e: float) -> bool:
        novelty, stored = f.novelty(), f.interpolant
        if self.step_size:
            for i in range(stored.size[0]):
                stored.values[i] += self.step_size * stored.similarity[i] * e
            fit(stored)
        slot = choose_slot(stored, novelty, d)
        if slot != NO_SLOT:
            place(stored, slot, u, novelty, d)
        f.seen[0] += 1
        return True
