"""From a series to the rows that a filter learns from."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kafcore.compiled.arrays import Array


class Samples(NamedTuple):
    """Inputs and their targets, ready for `stream.run(*samples)`."""

    u: Array
    d: Array


def standardize(series: Array) -> Array:
    """The series with mean 0 and variance 1."""
    if np.ptp(series) == 0:
        raise ValueError("a constant series cannot be standardised")
    return (series - float(np.mean(series))) / float(np.std(series))


def delay_line(series: Array, taps: int) -> Array:
    """Row n is [x(n), x(n - 1), ...]. The first rows wrap round to the end of the series."""
    if taps < 1:
        raise ValueError(f"a delay line needs at least 1 tap, not {taps}")
    padded = np.pad(np.asarray(series, float), (taps - 1, 0), "wrap")
    return sliding_window_view(padded, taps)[:, ::-1].copy()


def embed(series: Array, lags: int) -> Samples:
    """Each value as a target, with the `lags` before it, most recent first, as its inputs."""
    if len(series) <= lags:
        raise ValueError(f"a series of {len(series)} values is too short for {lags} lags")
    return Samples(delay_line(series, lags)[lags - 1 : -1], np.array(series[lags:], float))
