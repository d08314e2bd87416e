"""The data and filters of the QMKRSL paper (its section 4.1 and Table 1)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kafcore import Stream, create, signals
from kafcore.compiled.arrays import Array
from kafcore.experiments.measures import TRAINING_STEPS, Task, last_steps

FILTERS = ["QKLMS", "QKMC", "MKRSL", "QMKRSL", "QMKRSL_BG"]
_LAGS, _TEST_STEPS = 5, 1000


class Setting(NamedTuple):
    """A noise, and the parameters of every filter under it."""

    noise: Callable[..., Array]
    sigma: float
    step_size: float  # of QKLMS and QKMC
    qkmc_error_sigma: float
    mkrsl_step_size: float
    error_sigma: float
    risk: float
    target_step_size: float
    bilateral_step_size: float
    radius: float = 0.2
    spike_rate: float = 0.0  # in the training targets

    def filter(self, name: str) -> Stream:
        risky = {"error_sigma": self.error_sigma, "risk": self.risk}
        params = {
            "QKLMS": {"step_size": self.step_size},
            "QKMC": {"step_size": self.step_size, "error_sigma": self.qkmc_error_sigma},
            "MKRSL": risky | {"step_size": self.mkrsl_step_size},
            "QMKRSL": risky | {"step_size": self.mkrsl_step_size},
            "QMKRSL_BG": risky
            | {"step_size": self.bilateral_step_size, "target_step_size": self.target_step_size},
        }[name]
        if name != "MKRSL":
            params["radius"] = self.radius
        return create(name.lower(), sigma=self.sigma, **params)

    def with_step_size(self, size: float) -> "Setting":
        return self._replace(step_size=size, mkrsl_step_size=size, bilateral_step_size=size)

    def task(self, seed: int) -> Task:
        """Lorenz's z, standardised. The training part is noisy; the test part, after it, is not."""
        random, cut = np.random.default_rng(seed), TRAINING_STEPS + _LAGS
        z = signals.standardize(signals.lorenz(cut + _TEST_STEPS + _LAGS, seed=random)[:, 2])
        u, d = signals.embed(z[:cut] + self.noise(cut, seed=random), _LAGS)
        d += signals.impulsive_noise(len(d), self.spike_rate, seed=random)
        return Task(signals.Samples(u, d), signals.embed(z[cut:], _LAGS), last_steps(every=40))


NOISES = {
    # noise, σ₂, η and QKMC's σ₁; then η, σ₁, λ of MKRSL; then η₁, η₂ of the bilateral gradient
    "Gaussian": Setting(signals.gaussian_noise, 0.16, 0.09, 0.45, 0.09, 1.8, 2, 0.1, 0.09),
    "uniform": Setting(signals.uniform_noise, 0.23, 0.13, 0.22, 0.11, 1.3, 2, 0.3, 0.11),
    "Bernoulli": Setting(signals.bernoulli_noise, 0.21, 0.1, 0.26, 0.08, 2.1, 4, 1, 0.09),
    "sine": Setting(signals.sine_noise, 0.24, 0.11, 0.43, 0.11, 2, 4, 0.65, 0.11),
}
