"""Generated streams, and the errors of `auto` on them."""

import numpy as np

import kafcore
from tests.kafcore.support import rms

NOISE = 0.1
LAGS = {"lags": 8}


def plant(count=3000, seed=0):
    """Three slow inputs in sensor units, and a nonlinear response with a deviation near 1."""
    random = np.random.default_rng(seed)
    z = np.sin(np.arange(count)[:, None] / [7.0, 11.3, 17.9] + [0, 1, 2])
    z += 0.2 * random.standard_normal(z.shape)
    d = 20 + z[:, 0] + 1.5 * z[:, 1] * z[:, 2] + NOISE * random.standard_normal(count)
    return z * [5, 0.01, 300] + [50, 1, 1500], d


def wave(count=3000):
    t = np.arange(count)
    noise = NOISE * np.random.default_rng(1).standard_normal(count)
    return 20 + np.sin(t / 5) + 0.7 * np.sin(t / 13) + noise


def delayed(d, lags=8):
    return np.column_stack([np.r_[np.full(k, np.nan), d[:-k]] for k in range(1, lags + 1)])


def outputs(u, d, config=None):
    return kafcore.Stream(config).run(u, d).y


def rmse(y, d, rows=slice(500, None)):
    return rms((y - d)[rows])


def spiked(d):
    random = np.random.default_rng(2)
    signs = random.choice([-1, 0, 1], len(d), p=[0.01, 0.98, 0.01])
    return d + 10 * d.std() * signs


def bursts(count, length):
    """Marks runs of `length` rows, which begin at every 700th."""
    return (np.arange(count) % 700 < length) & (np.arange(count) >= 700)


def wander(random, count, columns, kept=0.98):
    x = np.zeros((count, columns))
    for i in range(1, count):
        x[i] = kept * x[i - 1] + np.sqrt(1 - kept**2) * random.standard_normal(columns)
    return x


def soft_sensor(random, count):
    """A smooth process, seen through noisy inputs. Their true formula is off by 0.116."""
    slow = wander(random, count + 29, 3, 0.995)
    x = np.column_stack([np.convolve(own, np.hanning(30) / 14.5, "valid") for own in slow.T])
    return x + random.normal(0, 0.1, x.shape), x @ [1.0, -0.5, 0.3]


def meter(random, count):
    steps = 0.5 + 0.3 * np.sin(np.arange(count) / 15) + random.normal(0, 0.05, count)
    return 5000 + steps.cumsum()
