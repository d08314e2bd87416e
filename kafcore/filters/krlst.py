"""The KRLS tracker. O(size²) a step."""

from typing import Any, NamedTuple

from pydantic import Field

from kafcore.compiled.arrays import Array, zeros
from kafcore.filters.base import DIVERGED, Forgetting, Rescaling, Ridge, is_bounded
from kafcore.filters.posterior import PosteriorFilter, absorb, variance


class Memory(NamedTuple):
    power: Array  # of the signal, as a numerator and a denominator


class KRLST(PosteriorFilter):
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
        "Kernel Recursive Least-Squares Tracker for Time-Varying Regression, 2012, "
        "doi:10.1109/TNNLS.2012.2200500"
    )
    adjustable = ("forgetting", "noise")
    has_variance = True

    forgetting: Forgetting = 0.9999
    noise: Ridge = Field(0.01, description="Power of the noise over that of the signal.")
    jitter: Ridge = Field(1e-6, description="Added to the kernel matrix's diagonal.")

    def output_variance(self, f: Any) -> float:
        power = f.memory.power[0] / f.memory.power[1] if f.memory.power[1] > 0 else 1.0
        return float(power * (self.noise + variance(f.part)))

    def learn(self, f: Any, u: Array, d: float, e: float) -> bool:
        if not is_bounded(e / self.noise):
            return False
        weight = self.forgetting if f.size[0] else 1.0
        f.memory.power[0] += weight * absorb(f.part, u, d, self.noise, self.forgetting, self.jitter)
        f.memory.power[1] += weight
        return True

    def rescale(self, f: Any, change: Rescaling) -> None:
        f.part.rescale(change)
        if 0 < change.target_gain < 2:
            f.memory.power[0] = min(f.memory.power[0] * change.target_gain**2, DIVERGED)
        else:  # the old errors say nothing about the new ones
            f.memory.power[0] = f.memory.power[1] = 0.0

    @property
    def ridge(self) -> float:
        return self.jitter

    def memory(self) -> Memory:
        return Memory(zeros(2))
