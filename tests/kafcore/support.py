"""Seeded streams and small configs that the library's tests share."""

import json

import numpy as np

import kafcore

LINEAR = ["lms", "nlms", "rls"]
NAMED = sorted(set(kafcore.ALGORITHMS) - {"auto"})
KERNEL = [name for name in NAMED if name not in LINEAR]


def smooth(count, inputs=3, seed=0, noise=0.05):
    """Standard normal inputs, and a smooth nonlinear function of them."""
    random = np.random.default_rng(seed)
    u = random.standard_normal((count, inputs))
    d = np.sin(u[:, 0]) + 0.5 * u[:, 1 % inputs] * u[:, 2 % inputs]
    return u, d + noise * random.standard_normal(count)


def learnable(algorithm, count):
    """A stream of three inputs that this algorithm can fit."""
    u, d = smooth(count)
    return u, (u @ [0.6, -0.5, 0.3] + 0.05 * d if algorithm in LINEAR else d)


def small(algorithm, standardize, **params):
    """A config whose dictionary fills within some dozens of samples."""
    wanted = {"max_size": 21, "features": 21, "standardize": standardize} | params
    fields = kafcore.ALGORITHMS[algorithm].model_fields
    return {"algorithm": algorithm, "params": {k: v for k, v in wanted.items() if k in fields}}


def through_json(stream):
    return kafcore.restore(json.loads(json.dumps(stream.snapshot(), allow_nan=False)))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))
