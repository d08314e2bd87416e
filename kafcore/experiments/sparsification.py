"""The comparison that the QMKRSL paper argues but does not run: quantisation against its rivals."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kafcore import Stream, create
from kafcore.experiments.measures import Task, average, collect, decibels
from kafcore.experiments.qmkrsl_checks import IMPULSIVE
from kafcore.experiments.report import Cell, Report, Table

SIZE = 50
_STEP_SIZES = 0.03, 0.1, 0.3, 1.0
_HALVINGS = 10


class Criterion(NamedTuple):
    """A filter as published, and the threshold that sets its size."""

    algorithm: str
    threshold: str
    lenient: float
    strict: float
    params: dict[str, float]

    def filter(self, threshold: float, **params: float) -> Stream:
        fixed = {"sigma": 1.0, "max_size": 2 * SIZE, self.threshold: threshold}
        return create(self.algorithm, **fixed | self.params | params)

    def sized(self, task: Task, **params: float) -> Stream:
        """An untrained filter that will end nearest to `SIZE` centres, found by bisection."""
        lenient, strict, misses = self.lenient, self.strict, {}
        for _ in range(_HALVINGS):
            threshold = (lenient + strict) / 2
            size = self.filter(threshold, **params).run(*task.training).size[-1]
            misses[threshold] = abs(size - SIZE)
            if size == SIZE:
                break
            lenient, strict = (threshold, strict) if size > SIZE else (lenient, threshold)
        return self.filter(min(misses, key=misses.__getitem__), **params)


_GRADIENT = {
    "quantisation, QMKRSL": Criterion("qmkrsl", "radius", 0, 2, {"error_sigma": 1.0}),
    "quantisation, QKLMS": Criterion("qklms", "radius", 0, 2, {}),
    "novelty, KLMS": Criterion("klms_nc", "least_distance", 0, 2, {"least_error": 0.1}),
    "surprise, KLMS": Criterion("klms_sc", "redundant", -3, 10, {"abnormal": 10.0}),
    "coherence, KNLMS": Criterion("knlms", "coherence", 1, 0, {}),
}
_LEAST_SQUARES = {
    "quantisation, QKRLS": Criterion("qkrls", "radius", 0, 2, {}),
    "surprise, KRLS": Criterion("krls_sc", "redundant", -3, 10, {"abnormal": 10.0}),
    "ALD, KRLS": Criterion("krls", "threshold", 0, 0.25, {}),
}


def criteria(seeds: Iterable[int]) -> Report:
    impulsive = IMPULSIVE["impulsive"]
    settings = {"no impulses": impulsive._replace(spike_rate=0.0), "impulses": impulsive}
    variants = {name: [{"step_size": size} for size in _STEP_SIZES] for name in _GRADIENT}
    variants |= {name: [{}] for name in _LEAST_SQUARES}

    def run(seed: int) -> Iterator[tuple[tuple[str, str], list[tuple[float, int]]]]:
        for noise, setting in settings.items():
            task = setting.task(seed)
            for name, criterion in (_GRADIENT | _LEAST_SQUARES).items():
                streams = [criterion.sized(task, **params) for params in variants[name]]
                yield (noise, name), [(float(decibels(task.final_mse(s))), s.size) for s in streams]

    rows: dict[str, dict[str, Cell]] = {name: {} for name in variants}
    for (noise, name), runs in collect(run, seeds).items():
        errors, sizes = runs[:, runs[..., 0].mean(0).argmin()].T
        rows[name] |= {noise: average(errors), f"centres, {noise}": average(sizes)}
    title = f"Final test MSE (dB) with about {SIZE} centres, at each filter's best η"
    claim = "quantisation is better, as it still learns from the samples that it does not keep."
    return Report([Table(title, "criterion, filter", rows, ".1f", claim)])
