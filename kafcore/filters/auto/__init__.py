"""`auto`: linear, polynomial and kernel experts, and a vote by their recent errors."""

from kafcore.filters.auto.ensemble import Ensemble
from kafcore.filters.auto.kernel_expert import MOST_CENTRES
from kafcore.filters.auto.regressions import ECHO, EXPERTS, MISSES, shape
from kafcore.filters.base import Algorithm, Model


class Auto(Algorithm):
    """Needs no tuning: blends linear and kernel experts, and ignores spikes and fault codes."""

    name = "auto"
    citation = (
        "An ensemble of recursive least squares and of Van Vaerenbergh, Lázaro-Gredilla and "
        "Santamaría, Kernel Recursive Least-Squares Tracker for Time-Varying Regression, 2012"
    )
    unseen_input = float("nan")
    echo = ECHO

    def model(self, inputs: int) -> Model:
        return Ensemble.create(inputs)

    def context(self, inputs: int) -> int:
        return ECHO + shape(inputs)[1] + MISSES + 2 + EXPERTS

    def footprint(self, inputs: int) -> int:
        return 2 * shape(inputs)[2] ** 2 + MOST_CENTRES * (inputs + 3 * MOST_CENTRES)

    @property
    def largest_size(self) -> int:
        return MOST_CENTRES
