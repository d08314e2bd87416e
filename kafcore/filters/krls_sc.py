"""KRLS with the surprise criterion, doi:10.1109/TNN.2009.2033676. O(size²) a step.

The paper's dictionary has no limit. Here a full one drops its oldest sample.
"""

from kafcore.compiled.arrays import Array
from kafcore.filters.kernel_ridge import Samples, SamplesFilter
from kafcore.filters.surprise import SurpriseCriterion


class KRLS_SC(SurpriseCriterion, SamplesFilter):
    """The exact fit to the samples that surprised it.

    >>> from kafcore import KRLS_SC
    >>> surprised = KRLS_SC(sigma=1.0, abnormal=100.0)
    >>> surprised.run([[0.0]] * 4, [1.0, 1.0, 50.0, 1.5]).size.tolist()
    [1, 1, 1, 2]
    """

    name = "krls_sc"
    adjustable = ("abnormal", "redundant")

    def learn(self, f: Samples, u: Array, d: float, e: float) -> bool:
        variance = max(f.novelty(), self.regularization)  # r = λ + κ(u, u) - hᵀQh
        if f.interpolant.size[0] == 0 or self.is_learnable(e, variance):
            f.slide(u, d, variance, 0.0)
        return True
