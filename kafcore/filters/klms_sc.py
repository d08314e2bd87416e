"""KLMS with the surprise criterion, doi:10.1109/TNN.2009.2033676. O(size · inputs) a step."""

from pydantic import Field

from kafcore.compiled.arrays import Array
from kafcore.filters.base import Ridge, StepSize
from kafcore.filters.dictionary import Dictionary, DictionaryFilter
from kafcore.filters.surprise import SurpriseCriterion


class KLMS_SC(SurpriseCriterion, DictionaryFilter):
    """KLMS that keeps only surprising samples, judging its certainty by the nearest centre.

    >>> from kafcore import KLMS_SC
    >>> surprised = KLMS_SC(sigma=1.0, step_size=1.0, abnormal=100.0)
    >>> surprised.run([[0.0]] * 4, [1.0, 1.0, 50.0, 1.5]).size.tolist()
    [1, 1, 1, 2]
    """

    name = "klms_sc"
    adjustable = ("step_size", "abnormal", "redundant", "noise")

    step_size: StepSize = 0.5
    noise: Ridge = Field(0.01, description="Power of the noise over that of the signal.")

    def learn(self, f: Dictionary, u: Array, d: float, e: float) -> bool:
        variance = self.noise + max(1 - f.coherence() ** 2, 0.0)  # λ + κ(u, u) - max κ²(u, c)
        if f.size[0] == 0 or self.is_learnable(e, variance):
            return f.add(u, self.step_size * e)
        return f.pass_over()
