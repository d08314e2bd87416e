"""Minimum kernel risk-sensitive loss: Algorithm 1 of doi:10.3390/e19070365."""

from kafcore.compiled.arrays import Array
from kafcore.filters.base import StepSize
from kafcore.filters.dictionary import Dictionary, DictionaryFilter
from kafcore.filters.losses import ErrorSigma, Risk, risk_sensitive
from kafcore.filters.qmkrsl import QMKRSL


class MKRSL(DictionaryFilter):
    """Minimum kernel risk-sensitive loss: hastens on moderate errors and ignores huge ones.

    >>> from kafcore import MKRSL
    >>> [round(MKRSL(sigma=1.0).run([[0.0]] * 2, [d, d]).y.item(1) / d, 2) for d in (0.1, 2, 50)]
    [0.4, 0.53, 0.0]
    """

    name = "mkrsl"
    citation = QMKRSL.citation
    adjustable = ("step_size", "error_sigma", "risk")

    step_size: StepSize = 0.4
    error_sigma: ErrorSigma = 2.0
    risk: Risk = 2.0

    def learn(self, f: Dictionary, u: Array, d: float, e: float) -> bool:
        return f.add(u, self.step_size * risk_sensitive(e, self.error_sigma, self.risk))
