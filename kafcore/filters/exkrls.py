"""Extended KRLS with the tracking model, doi:10.1109/TSP.2009.2022007. O(size²) a step.

It is a Kalman filter on the function: f(i+1) = α·f(i) + noise of power q, where measurement i has
noise βⁱ. The paper keeps the state's covariance as ρ⁻¹(I - HQHᵀ). In units of that prior ρ⁻¹, the
noise is s = βⁱρ, and each step keeps a share α²/(α² + qs) of the certainty. So this is a
`Posterior` with that noise and forgetting, and once full it drops centres as KRLS-T does.
"""

from typing import Any, NamedTuple

from pydantic import Field

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.linear import blend
from kafcore.filters.base import Forgetting, Ridge, is_bounded
from kafcore.filters.posterior import PosteriorFilter, absorb, variance

_JITTER = 1e-6
_LEAST_NOISE, _MOST_NOISE = 1e-10, 1e10  # s tends to (β - α²)/q, or to 0 if that is negative


class Memory(NamedTuple):
    noise: Array  # the latest s, as `[0]`


class EXKRLS(PosteriorFilter):
    """Extended KRLS: tracks a function that wanders at random.

    >>> from kafcore import EXKRLS
    >>> exkrls = EXKRLS(sigma=1.0, drift=0.1)
    >>> _ = exkrls.run([[0.0]] * 60, [1.0] * 40 + [3.0] * 20)
    >>> round(exkrls.predict([0.0]), 1)
    3.0
    """

    name = "exkrls"
    citation = (
        "Liu, Park, Wang and Príncipe, Extended Kernel Recursive Least Squares Algorithm, 2009, "
        "doi:10.1109/TSP.2009.2022007"
    )
    adjustable = ("decay", "forgetting", "drift")

    decay: Forgetting = Field(0.9999, description="Factor α by which the function fades per step.")
    forgetting: Forgetting = Field(1.0, description="Factor β by which samples fade. Keep it > α².")
    drift: float = Field(
        0.01, ge=0, le=1e10, description="q: power of the function's steps over that of the noise."
    )
    regularization: Ridge = Field(
        0.02, description="λ: the prior's power is 1/λ times the noise's."
    )

    def learn(self, f: Any, u: Array, d: float, e: float) -> bool:
        s = f.memory.noise[0] if f.size[0] else self.regularization
        growth = self.decay**2 + self.drift * s if f.size[0] else 1.0  # of the prior
        s = min(max(self.forgetting * s / growth, _LEAST_NOISE), _MOST_NOISE)
        if not is_bounded(e / s):
            return False
        variance(f.part)
        absorb(f.part, u, d, s, self.decay**2 / growth, _JITTER, False)
        for array in f.values, f.coefficients:
            blend(array, self.decay, 0.0, array)
        f.memory.noise[0] = s
        return True

    @property
    def ridge(self) -> float:
        return _JITTER

    def memory(self) -> Memory:
        return Memory(zeros(1))
