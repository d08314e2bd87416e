"""Weighing experts by how they would have done. Each row of `experts` is one past forecast."""

import math
from typing import NamedTuple

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.forecast.experts import NAIVE, PLAIN
from kafcore.forecast.regression import absolute_losses, centre, ridge

_VOTE_POWER = 8
_DOUBT, _LOCAL_DOUBT = 0.25, 0.1  # the prior deviation of each regression's coefficients
_SMALL_ERROR = 0.2  # beside the usual one; below it the loss is square rather than absolute
_HEDGE = 0.4
_REACH = 2.0  # of a correction, in deviations of those in the past


class Weights(NamedTuple):
    shares: Array  # of the vote
    corrections: Array  # by each expert's difference from the vote
    reach: float
    hedge: float  # the share of the seasonal naive expert in the end

    def combine(self, experts: Array) -> Array:
        """A forecast for each row. Spoils `experts`."""
        naive = experts[:, NAIVE].copy() if self.hedge else 0.0
        y = centre(experts, self.shares)
        y += np.clip(centre(experts, self.corrections), -self.reach, self.reach)
        return y + self.hedge * (naive - y)


def mean(values: Array) -> float:
    """`values.mean()`, which takes several times as long on short arrays."""
    return float(np.add.reduce(values)) / len(values)


def deviation(values: Array) -> float:
    return math.sqrt(mean((values - mean(values)) ** 2))


def weigh(
    experts: Array, truth: Array, importance: Array, likeness: Array, worth: float
) -> tuple[Weights, Array]:
    """The weights, and the errors that they leave. Spoils `experts`.

    One regression corrects the vote, and a second corrects that for rows like the present. Both
    are held back as befits `worth` independent rows.
    """
    importance, likeness = importance / mean(importance), likeness / mean(likeness)
    losses = absolute_losses(experts, truth, importance * likeness) + 1e-9
    shares = (losses.min() / losses) ** _VOTE_POWER
    shares /= shares.sum()
    errors = aims = truth - centre(experts, shares)

    corrections = np.zeros(len(shares))
    for focus, doubt in (np.ones(1), _DOUBT), (likeness, _LOCAL_DOUBT):
        sizes = abs(errors)
        usual = mean(sizes * importance) + 1e-9
        # With these weights, least squares approaches least absolute error.
        weights = focus * importance / np.maximum(sizes, _SMALL_ERROR * usual)
        penalty = len(truth) / worth * mean(focus**2) * usual / doubt**2
        coefficients, errors = ridge(experts, errors, weights, penalty)
        corrections += coefficients

    # Where repeating the last cycles did nearly as well, the fit's lead may not last.
    hedge = 0.0
    if len(losses) > NAIVE and losses[NAIVE] < losses[:PLAIN].min():
        lead = (abs(errors) * importance * likeness).sum() / losses[NAIVE]
        hedge = _HEDGE * min(lead, 1) ** 3
    return Weights(shares, corrections, _REACH * deviation(aims - errors), hedge), errors
