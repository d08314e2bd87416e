"""KLMS with Platt's novelty criterion, doi:10.1162/neco.1991.3.2.213. O(size · inputs) a step.

As in Liu, Príncipe and Haykin's Kernel Adaptive Filtering (2010), a sample that fails the test is
discarded. Platt's network would also take a gradient step on it.
"""

from pydantic import Field

from kafcore.compiled.arrays import Array
from kafcore.filters.base import StepSize
from kafcore.filters.dictionary import Dictionary, DictionaryFilter


class KLMS_NC(DictionaryFilter):
    """KLMS that keeps only the samples that are both far from every centre and badly predicted.

    >>> from kafcore import KLMS_NC
    >>> novel = KLMS_NC(sigma=1.0, least_distance=0.5, least_error=0.1)
    >>> novel.run([[0.0], [0.1], [9.0], [9.0]], [1.0, 5.0, 0.05, 1.0]).size.tolist()
    [1, 1, 1, 2]
    """

    name = "klms_nc"
    citation = (
        "Platt, A Resource-Allocating Network for Function Interpolation, 1991, "
        "doi:10.1162/neco.1991.3.2.213"
    )
    adjustable = ("step_size", "least_distance", "least_error")

    step_size: StepSize = 0.5
    least_distance: float = Field(
        0.0, ge=0, le=1e100, description="δ₁: a new centre is at least this far from all others."
    )
    least_error: float = Field(
        0.1, ge=0, le=1e100, description="δ₂: a new centre's error is at least this large."
    )

    def learn(self, f: Dictionary, u: Array, d: float, e: float) -> bool:
        _, distance = f.nearest()
        if distance >= self.least_distance and abs(e) >= self.least_error:
            return f.add(u, self.step_size * e)
        return f.pass_over()
