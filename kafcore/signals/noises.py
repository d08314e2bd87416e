"""White noises. All but the impulsive one default to the levels in the QMKRSL paper."""

import numpy as np

from kafcore.compiled.arrays import Array

Seed = int | np.random.Generator


def gaussian_noise(n: int, deviation: float = 0.2, *, seed: Seed = 0) -> Array:
    return np.random.default_rng(seed).normal(0, deviation, n)


def uniform_noise(n: int, limit: float = 0.3, *, seed: Seed = 0) -> Array:
    return np.random.default_rng(seed).uniform(-limit, limit, n)


def bernoulli_noise(n: int, probability: float = 0.3, *, seed: Seed = 0) -> Array:
    """1 with the given probability, else 0."""
    return np.random.default_rng(seed).binomial(1, probability, n).astype(float)


def sine_noise(n: int, limit: float = np.pi / 10, *, seed: Seed = 0) -> Array:
    """The sine of an angle that is uniform within ±`limit`."""
    return np.sin(uniform_noise(n, limit, seed=seed))


def impulsive_noise(
    n: int, probability: float = 0.05, deviation: float = 10.0, *, seed: Seed = 0
) -> Array:
    """A Gaussian spike with the given probability, else 0."""
    random = np.random.default_rng(seed)
    return bernoulli_noise(n, probability, seed=random) * gaussian_noise(n, deviation, seed=random)
