"""The data and filters of the KLMS-RFN paper (its section 5)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kafcore import Stream, create, signals
from kafcore.experiments.measures import TRAINING_STEPS, Task, last_steps
from kafcore.signals import Samples

FINAL_STEPS = last_steps(every=10)


def lorenz_task(seed: int) -> Task:
    """Lorenz's x, standardised, with noise 20 dB below it in the test part too."""
    random, length = np.random.default_rng(seed), 5 + TRAINING_STEPS + 200
    x = signals.standardize(signals.lorenz(length, seed=random, discard=200)[:, 0])
    u, d = signals.embed(x + signals.gaussian_noise(length, 0.1, seed=random), lags=5)
    training, test = slice(TRAINING_STEPS), slice(TRAINING_STEPS, None)
    return Task(Samples(u[training], d[training]), Samples(u[test], d[test]), FINAL_STEPS)


class Setting(NamedTuple):
    """A source of training samples, and the parameters of every filter on it."""

    samples: Callable[[int], Samples]
    step_size: float
    sigma: float
    squared_radius: float  # the paper's γ
    budget: int
    features: tuple[int, ...] = (50,)

    def filters(self, seed: int) -> dict[str, Stream]:
        params = {"step_size": self.step_size, "sigma": self.sigma}
        params["radius"] = math.sqrt(self.squared_radius)
        return {
            "QKLMS": create("qklms", **params),
            "QKLMS-FB": create("qklms_fb", **params, max_size=self.budget, forgetting=0.96),
        } | {f"KLMS-RFN {count}": self.klms_rfn(seed, count) for count in self.features}

    def klms_rfn(self, seed: int, features: int = 50) -> Stream:
        return create(
            "klms_rfn", step_size=self.step_size, sigma=self.sigma, features=features, seed=seed
        )


def _lorenz(seed: int) -> Samples:
    return lorenz_task(seed).training


def _drifting(seed: int) -> Samples:
    return signals.drifting_channel(7000, seed=seed).equalization(taps=3)


def _switching(seed: int) -> Samples:
    return signals.switching_channel(12_000, seed=seed).equalization(taps=5)


LORENZ = Setting(_lorenz, step_size=0.1, sigma=1, squared_radius=0.4, budget=25)
DRIFTING = Setting(_drifting, step_size=0.1, sigma=2, squared_radius=0.3, budget=25)
SWITCHING = Setting(
    _switching, step_size=1, sigma=1, squared_radius=0.7, budget=50, features=(50, 100)
)
