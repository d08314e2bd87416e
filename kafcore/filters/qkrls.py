"""Quantised KRLS, doi:10.1109/TNNLS.2013.2258936. O(size²) a step.

The paper has α = (ΛK + γI)⁻¹ȳ, where Λ counts the samples in each centre and ȳ sums their targets.
That is a fit to each centre's mean target, with a ridge of γ/n for a centre of n samples.

Here n stops at `most_merged`, beyond which the mean fades, and a full dictionary drops its oldest
centre.
"""

from typing import Any, ClassVar

from pydantic import Field

from kafcore.compiled.arrays import Array
from kafcore.compiled.kernels import squared_distances
from kafcore.compiled.linear import argmin
from kafcore.filters.base import Radius
from kafcore.filters.kernel_ridge import SamplesFilter


class QKRLS(SamplesFilter):
    """Quantised KRLS: the exact fit to the samples, each moved to a centre within `radius`.

    >>> from kafcore import QKRLS
    >>> qkrls = QKRLS(sigma=1.0, radius=0.5, regularization=1e-3)
    >>> _ = qkrls.run([[0.0], [0.2], [0.4]], [9.0, 1.0, 2.0])
    >>> qkrls.size, round(qkrls.predict([0.0]), 2)
    (1, 4.0)
    """

    name = "qkrls"
    citation = (
        "Chen, Zhao, Zhu and Príncipe, Quantized Kernel Recursive Least Squares Algorithm, 2013, "
        "doi:10.1109/TNNLS.2013.2258936"
    )
    adjustable = ("radius",)
    has_doubts = True
    published: ClassVar[dict[str, float]] = {"most_merged": 10**9}

    radius: Radius = 0.1
    most_merged: int = Field(
        4,
        ge=1,
        le=10**9,
        description="A centre's target is the mean of about this many of its latest samples. "
        "The default is 10⁹ without `standardize`.",
    )

    def learn(self, f: Any, u: Array, d: float, e: float) -> bool:
        novelty, distances = f.novelty(), f.spare[: f.size[0]]
        squared_distances(f.centres, u, distances)
        j, gamma = argmin(distances), self.regularization
        if f.size[0] == 0 or distances[j] > self.radius**2:
            return bool(f.slide(u, d, novelty, gamma - f.ridge))
        n = min(gamma / (f.ridge + f.doubts[j]) + 1, self.most_merged)
        f.revise(j, f.values[j] + (d - f.values[j]) / n, max(gamma / n - f.ridge, 0.0))
        return True

    @property
    def ridge(self) -> float:
        return self.regularization / self.most_merged
