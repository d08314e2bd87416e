"""The surprise criterion: learn only from samples that are neither redundant nor abnormal."""

import math

from pydantic import Field

from kafcore.filters.rules import Rule


class SurpriseCriterion(Rule):
    citation = (
        "Liu, Park and Príncipe, An Information Theoretic Approach of Designing Sparse Kernel "
        "Adaptive Filters, 2009, doi:10.1109/TNN.2009.2033676"
    )

    abnormal: float = Field(
        1e300, ge=-100, le=1e300, description="T₁: a sample of more surprise is an outlier."
    )
    redundant: float = Field(
        -1.0, ge=-100, le=1e100, description="T₂: a sample of less surprise teaches nothing."
    )

    def is_learnable(self, e: float, variance: float) -> bool:
        """Surprise is S = ½·ln r + e²/2r, where r is the variance of the prediction."""
        surprise = 0.5 * math.log(variance) + e * e / (2 * variance)
        return self.redundant <= surprise <= self.abnormal
