"""KRLS, on a function's values at the centres. O(size²) a step.

The paper's matrix P is the covariance of those values, in units of the noise.
"""

from typing import Any, ClassVar

from pydantic import Field

from kafcore.compiled.arrays import Array
from kafcore.compiled.linear import add_scaled, blend, dot
from kafcore.compiled.matrices import blend_outer
from kafcore.filters.base import Forgetting, Rescaling, is_bounded
from kafcore.filters.interpolant import NO_SLOT, choose_slot, fit
from kafcore.filters.posterior import (
    PosteriorFilter,
    admit,
    checked_novelty,
    move_posterior,
    temper,
    variance,
)

_LARGEST_INVERSE = 1e9  # a centre that would add more than this to K⁻¹ is refused
_NOISE = 0.01  # assumed at a change of units, as a share of the target's variance
_UNCOVERED = 0.5  # the novelty at which a full filter makes room, if it standardises or forgets


class KRLS(PosteriorFilter):
    """Kernel recursive least squares, on the inputs that earlier ones do not nearly span.

    >>> from kafcore import KRLS
    >>> krls = KRLS(sigma=1.0)
    >>> _ = krls.run([[-1.0], [0.0], [1.0]] * 2, [1.0, 0.0, 1.0, 3.0, 0.0, 3.0])
    >>> krls.size, round(krls.predict([1.0]), 6)
    (3, 2.0)
    """

    name = "krls"
    citation = (
        "Engel, Mannor and Meir, The Kernel Recursive Least-Squares Algorithm, 2004, "
        "doi:10.1109/TSP.2004.830985"
    )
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

    def learn(self, f: Any, u: Array, d: float, e: float) -> bool:
        if not is_bounded(e):
            return False
        size = f.size[0]
        a, h = f.projection[:size], f.gain[:size]
        variance(f.part)
        novelty, slot = checked_novelty(f.part), NO_SLOT
        is_new = size == 0 or (novelty > self.threshold and dot(a, a) < _LARGEST_INVERSE * novelty)
        makes_room = self.standardize or self.forgetting < 1
        if is_new and (size < f.max_size or (makes_room and novelty > _UNCOVERED)):
            slot = choose_slot(f.mean, novelty, d)
        if slot != NO_SLOT:
            blend(h, 0.0, 0.0, a)
            admit(f.part, slot, u, d, 1.0)
            return True
        spread = 1 + max(dot(a, h), 0.0)
        if dot(h, h) <= 2 * size * spread:  # only a damaged P fails this
            add_scaled(f.values[:size], e / spread, h)
            blend_outer(f.covariance, self.forgetting, f.prior, -self.forgetting / spread, h)
        fit(f.mean)
        return True

    def rescale(self, f: Any, change: Rescaling) -> None:
        """Noise that the centres could hold apart makes for wild swings once they are close."""
        move_posterior(f.part, change)
        temper(f.part, _NOISE)

    @property
    def ridge(self) -> float:
        # A change of units can bring centres together, and then K needs a real ridge.
        return 1e-4 if self.standardize else 1e-13
