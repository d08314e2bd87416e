"""`auto`: linear and kernel experts, blended by their recent errors, behind a screen and a gate."""

from kafcore.filters.auto.context import context_size
from kafcore.filters.auto.ensemble import Ensemble
from kafcore.filters.auto.kernel_expert import MOST_CENTRES
from kafcore.filters.base import Algorithm, Model


class Auto(Algorithm):
    """Needs no tuning: blends linear and kernel experts, and ignores spikes and fault codes."""

    name = "auto"
    citation = (
        "An ensemble of recursive least squares and of Van Vaerenbergh, Lázaro-Gredilla and "
        "Santamaría, Kernel Recursive Least-Squares Tracker for Time-Varying Regression, 2012"
    )
    unseen_input = float("nan")

    def model(self, inputs: int) -> Model:
        return Ensemble.create(inputs)

    def context(self, inputs: int) -> int:
        return context_size(inputs)

    def footprint(self, inputs: int) -> int:
        return 2 * (inputs + context_size(inputs)) ** 2 + MOST_CENTRES * (
            2 * inputs + 5 * MOST_CENTRES
        )

    @property
    def largest_size(self) -> int:
        return MOST_CENTRES
