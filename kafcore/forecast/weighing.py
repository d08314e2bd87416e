"""Weighing experts by how they would have done. Each row of `experts` is one past forecast."""

from typing import NamedTuple

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.forecast.regression import absolute_losses, centre, ridge

_VOTE_POWER = 8
_DOUBT, _LOCAL_DOUBT = 0.22, 0.1  # the prior deviation of each regression's coefficients
_SMALL_ERROR = 0.2  # beside the usual one; below it the loss is square rather than absolute
_REACH = 2.0  # of a correction, in deviations of those in the past


class Weights(NamedTuple):
    shares: Array  # of the vote
    corrections: Array  # by each expert's difference from the vote
    reach: float

    def combine(self, experts: Array) -> Array:
        """A forecast for each row. Spoils `experts`."""
        votes = centre(experts, self.shares)
        return votes + np.clip(centre(experts, self.corrections), -self.reach, self.reach)


def weigh(
    experts: Array, truth: Array, importance: Array, likeness: Array, worth: float
) -> tuple[Weights, Array]:
    """The weights, and the errors that they leave. Spoils `experts`.

    One regression corrects the vote, and a second corrects that for rows like the present. Both
    are held back as befits `worth` independent rows.
    """
    importance, likeness = importance / importance.mean(), likeness / likeness.mean()
    losses = absolute_losses(experts, truth, importance * likeness) + 1e-9
    shares = (losses.min() / losses) ** _VOTE_POWER
    shares /= shares.sum()
    errors = aims = truth - centre(experts, shares)

    corrections = np.zeros(len(shares))
    for focus, doubt in (np.ones(1), _DOUBT), (likeness, _LOCAL_DOUBT):
        sizes = abs(errors)
        usual = (sizes * importance).sum() / len(truth) + 1e-9
        # With these weights, least squares approaches least absolute error.
        weights = focus * importance / np.maximum(sizes, _SMALL_ERROR * usual)
        penalty = len(truth) / worth * (focus**2).mean() * usual / doubt**2
        coefficients, errors = ridge(experts, errors, weights, penalty)
        corrections += coefficients
    return Weights(shares, corrections, _REACH * (aims - errors).std()), errors
