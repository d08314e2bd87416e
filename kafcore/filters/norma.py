"""NORMA with the squared loss, doi:10.1109/TSP.2004.830991. O(size · inputs) a step.

The step size is constant and there is no offset. `max_size` is the paper's truncation τ.
"""

from typing import Any, NamedTuple

from pydantic import Field

from kafcore.compiled.arrays import Array, Integers, counter
from kafcore.compiled.linear import blend
from kafcore.filters.base import MaxSize, StepSize, is_bounded
from kafcore.filters.dictionary import DictionaryFilter


class Memory(NamedTuple):
    seen: Integers


class NORMA(DictionaryFilter):
    """Naive online regularised risk minimisation: KLMS whose terms shrink, and then drop out.

    >>> from kafcore import NORMA
    >>> norma = NORMA(sigma=1.0, step_size=0.5, shrinkage=1.0, max_size=2)
    >>> norma.run([[0.0], [50.0], [99.0], [0.0], [99.0]], [8.0] * 5).y.tolist()
    [0.0, 0.0, 0.0, 0.0, 2.0]
    """

    name = "norma"
    citation = (
        "Kivinen, Smola and Williamson, Online Learning with Kernels, 2004, "
        "doi:10.1109/TSP.2004.830991"
    )
    adjustable = ("step_size", "shrinkage")

    max_size: MaxSize = 1000
    step_size: StepSize = 0.5
    shrinkage: float = Field(
        0.004, ge=0, le=1e100, description="λ: each step multiplies the coefficients by 1 - ηλ."
    )

    def learn(self, f: Any, u: Array, d: float, e: float) -> bool:
        if not is_bounded(self.step_size * e):
            return False
        size, seen, alpha = f.size[0], f.memory.seen, f.coefficients[: f.size[0]]
        blend(alpha, max(1 - self.step_size * self.shrinkage, 0.0), 0.0, alpha)
        f.put(size if size < self.max_size else seen[0] % size, u, self.step_size * e)
        seen[0] += 1
        return True

    def memory(self) -> Memory:
        return Memory(counter())
