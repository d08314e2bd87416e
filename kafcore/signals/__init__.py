"""Small generators of test signals. Each takes a `seed`: a number, or a NumPy `Generator`.

>>> from kafcore import signals
>>> series = signals.mackey_glass(500, seed=1) + signals.gaussian_noise(500, 0.01, seed=2)
>>> u, d = signals.embed(series, lags=7)
>>> u.shape, d.shape
((493, 7), (493,))
"""

from kafcore.signals.channels import Transmission, drifting_channel, switching_channel
from kafcore.signals.chaos import lorenz, mackey_glass
from kafcore.signals.noises import (
    bernoulli_noise,
    gaussian_noise,
    impulsive_noise,
    sine_noise,
    uniform_noise,
)
from kafcore.signals.series import Samples, delay_line, embed, standardize

__all__ = [
    "Samples",
    "Transmission",
    "bernoulli_noise",
    "delay_line",
    "drifting_channel",
    "embed",
    "gaussian_noise",
    "impulsive_noise",
    "lorenz",
    "mackey_glass",
    "sine_noise",
    "standardize",
    "switching_channel",
    "uniform_noise",
]
