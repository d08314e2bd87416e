"""QMKRSL with the bilateral gradient: Algorithm 3 of doi:10.3390/e19070365."""

from typing import Any

from pydantic import Field, model_validator

from kafcore.compiled.arrays import Array
from kafcore.filters.base import StepSize
from kafcore.filters.dictionary import Dictionary
from kafcore.filters.losses import risk_sensitive
from kafcore.filters.qmkrsl import QMKRSL


class QMKRSL_BG(QMKRSL):
    """QMKRSL with the bilateral gradient: a merge first moves the target towards the output."""

    name = "qmkrsl_bg"
    adjustable = (*QMKRSL.adjustable, "target_step_size", "merge_step_size")  # type: ignore[assignment]

    target_step_size: float = Field(
        0.1, ge=0, le=1e100, description="Step η₁ of the target. Keep it below λ·exp(1 - λ)."
    )
    merge_step_size: StepSize = Field(
        0.4, description="Step η₂ of a merge. The default is `step_size`."
    )

    def learn(self, f: Dictionary, u: Array, d: float, e: float) -> bool:
        weighted = risk_sensitive(e, self.error_sigma, self.risk)
        q, distance = f.nearest()
        if distance > self.radius:
            return f.add(u, self.step_size * weighted)
        updated = risk_sensitive(e - self.target_step_size * weighted, self.error_sigma, self.risk)
        return f.adjust(q, self.merge_step_size * f.similarity[q] * updated)

    @model_validator(mode="before")
    @classmethod
    def _merges_follow_the_step_size(cls, given: Any) -> Any:
        if isinstance(given, dict) and "step_size" in given:
            return {"merge_step_size": given["step_size"]} | given
        return given
