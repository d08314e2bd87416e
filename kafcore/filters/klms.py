"""Kernel least mean squares and maximum correntropy, and their quantised forms."""

from kafcore.compiled.arrays import Array
from kafcore.filters.base import Radius, StepSize
from kafcore.filters.dictionary import Dictionary, DictionaryFilter
from kafcore.filters.losses import ErrorSigma, error_kernel
from kafcore.filters.qmkrsl import QMKRSL


class KLMS(DictionaryFilter):
    """Kernel least mean squares: every sample becomes a centre, with coefficient η·e.

    >>> from kafcore import KLMS
    >>> result = KLMS(sigma=1.0).run([[1.0]] * 3, [8.0] * 3)
    >>> result.y.tolist(), result.size.tolist()
    ([0.0, 4.0, 6.0], [1, 2, 3])
    """

    name = "klms"
    citation = (
        "Liu, Pokharel and Príncipe, The Kernel Least-Mean-Square Algorithm, 2008, "
        "doi:10.1109/TSP.2007.907881"
    )
    adjustable = ("step_size", "radius", "error_sigma")

    step_size: StepSize = 0.5

    def learn(self, f: Dictionary, u: Array, d: float, e: float) -> bool:
        return f.add(u, self.step_size * e)


class QKLMS(KLMS):
    """Quantised KLMS: a sample close to a centre updates that centre instead.

    >>> from kafcore import QKLMS
    >>> QKLMS(sigma=1.0, radius=0.5).run([[1.0], [1.4], [2.0]], [8.0] * 3).size.tolist()
    [1, 1, 2]
    """

    name = "qklms"
    citation = (
        "Chen, Zhao, Zhu and Príncipe, Quantized Kernel Least Mean Square Algorithm, 2012, "
        "doi:10.1109/TNNLS.2011.2178446"
    )

    radius: Radius = 0.1

    def learn(self, f: Dictionary, u: Array, d: float, e: float) -> bool:
        return f.quantize(u, self.step_size * e, self.radius)


class KMC(KLMS):
    """Kernel maximum correntropy: KLMS that gives large errors little weight.

    >>> from kafcore import KMC
    >>> KMC(sigma=1.0).run([[1.0]] * 3, [1.0, 1000.0, 1.0]).y.round(2).tolist()
    [0.0, 0.44, 0.44]
    """

    name = "kmc"
    citation = (
        "Zhao, Chen and Príncipe, Kernel Adaptive Filtering with Maximum Correntropy Criterion, "
        "2011, doi:10.1109/IJCNN.2011.6033473"
    )

    error_sigma: ErrorSigma = 2.0

    def learn(self, f: Dictionary, u: Array, d: float, e: float) -> bool:
        change = self.step_size * (error_kernel(e, self.error_sigma) * e)
        return f.quantize(u, change, 0.0)  # so exact repeats share a centre


class QKMC(KMC):
    """Quantised KMC."""

    name = "qkmc"
    citation = QMKRSL.citation

    radius: Radius = 0.1

    def learn(self, f: Dictionary, u: Array, d: float, e: float) -> bool:
        change = self.step_size * (error_kernel(e, self.error_sigma) * e)
        return f.quantize(u, change, self.radius)
