"""How the experiments score a filter, and how they combine runs."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kafcore import Stream
from kafcore.compiled.arrays import Array
from kafcore.experiments.report import Estimate
from kafcore.signals import Samples

Key = TypeVar("Key", bound=Hashable)

MSE = "MSE (dB)"
TEST_MSE = "test MSE (dB)"
TRAINING_STEPS = 4000


def last_steps(every: int) -> range:
    """Steps that stand for the last 200, after each of which the papers score the frozen filter.

    Scoring them all would cost fifty times as much as training, and neighbours score nearly alike.
    """
    return range(TRAINING_STEPS - 200 + every, TRAINING_STEPS + 1, every)


class Task(NamedTuple):
    training: Samples
    test: Samples
    final_steps: range

    def test_errors(self, stream: Stream) -> Array:
        y: Array = stream.predict(self.test.u)
        return self.test.d - y

    def test_mse(self, stream: Stream, step: int) -> float:
        """Go on training up to `step`, and there take the MSE on the test set."""
        stream.run(*(column[stream.step : step] for column in self.training))
        return float(np.mean(self.test_errors(stream) ** 2))

    def final_mse(self, stream: Stream) -> float:
        return float(np.mean([self.test_mse(stream, step) for step in self.final_steps]))


def collect(
    run: Callable[[int], Iterator[tuple[Key, ArrayLike]]], seeds: Iterable[int]
) -> dict[Key, Array]:
    """What `run` yields under each key, with a row for each seed."""
    rows = defaultdict(list)
    for seed in seeds:
        for key, values in run(seed):
            rows[key].append(values)
    if not rows:
        raise ValueError("an experiment needs at least one seed")
    return {key: np.array(values, float) for key, values in rows.items()}


def decibels(power: ArrayLike) -> Array:
    return np.multiply(10, np.log10(power), dtype=float)


def average(runs: Array) -> Estimate:
    return Estimate(float(np.mean(runs)), float(np.std(runs)))


def decibels_of_average(runs: Array) -> Estimate:
    """Unlike the average of decibels, this lets a few bad runs show."""
    return Estimate(float(decibels(np.mean(runs))), average(decibels(runs)).spread)
