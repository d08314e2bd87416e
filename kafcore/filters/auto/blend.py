"""From the experts' outputs to one: a vote by recent error, then a regression on what it missed."""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import inlined
from kafcore.compiled.linear import argmin, dot
from kafcore.filters.auto.context import EXPERTS, MISSES
from kafcore.filters.auto.records import prefixed
from kafcore.filters.auto.regression import Regression, forget, include, solve
from kafcore.filters.auto.scalars import TINY, fading_rate, within
from kafcore.filters.base import Parts

_SHORT_WINDOW, _LONG_WINDOW, _STACK_WINDOW = 30, 300, 1000
_FIRST_STACKED_STEP = 32
_FAR = 100  # times the usual squared error


class Blend(NamedTuple):
    short_loss: Array
    long_loss: Array
    stack: Regression
    outputs: Array  # scratch: each expert's, within bounds
    features: Array  # scratch: the outputs less the vote, then the vote's past errors
    vote: Array  # scratch, as `[0]`

    @classmethod
    def create(cls) -> Self:
        short_loss, long_loss, outputs = zeros(3, EXPERTS)
        stack = Regression.create(EXPERTS + MISSES)
        return cls(short_loss, long_loss, stack, outputs, zeros(EXPERTS + MISSES), zeros(1))

    def parts(self) -> Parts:
        losses = {"short_loss": self.short_loss, "long_loss": self.long_loss}
        return losses | prefixed("stack", self.stack.parts())


@inlined
def combine(blend: Blend, said: Array, misses: Array, low: float, high: float) -> float:
    """The blend of what the experts `said`. All are held between `low` and `high`."""
    outputs, features = blend.outputs, blend.features
    least = math.inf
    for k in range(len(outputs)):
        outputs[k] = within(said[k], low, high)
        features[k] = math.sqrt(blend.short_loss[k]) * math.sqrt(blend.long_loss[k]) + TINY
        least = min(least, features[k])
    shares = departure = 0.0
    for k in range(len(outputs)):
        share = (least / features[k]) ** 8
        shares += share
        departure += share * (outputs[k] - outputs[0])
    vote = blend.vote[0] = outputs[0] + departure / shares
    for k in range(len(outputs)):
        features[k] = outputs[k] - vote
    for k in range(MISSES):
        features[len(outputs) + k] = misses[k]
    reach = math.sqrt(_FAR * _usual_loss(blend))
    return within(vote + within(dot(features, blend.stack.weights), -reach, reach), low, high)


@inlined
def _usual_loss(blend: Blend) -> float:
    """That of the best expert."""
    return float(blend.long_loss[argmin(blend.long_loss)])


@inlined
def demote(blend: Blend, expert: int) -> None:
    """Make an expert earn its say again."""
    for k in range(EXPERTS):
        blend.short_loss[expert] = max(blend.short_loss[expert], blend.short_loss[k])
        blend.long_loss[expert] = max(blend.long_loss[expert], blend.long_loss[k])
    forget(blend.stack, expert)


@inlined
def judge(blend: Blend, d: float, weight: float, surprise: float, steps: float) -> None:
    """Follows `combine`. `surprise` is the squared error over its usual size."""
    short_rate = weight * fading_rate(_SHORT_WINDOW, 3, steps)
    long_rate = weight * fading_rate(_LONG_WINDOW, 3, steps)
    # A row that all miss by far would even out their losses for long after.
    least, usual = math.inf, _usual_loss(blend)
    for k in range(EXPERTS):
        least = min(least, (d - blend.outputs[k]) ** 2)
    scale = min(1.0, _FAR * usual / (least + TINY)) if steps > _FIRST_STACKED_STEP else 1.0
    for k in range(EXPERTS):
        loss = scale * (d - blend.outputs[k]) ** 2 + TINY
        blend.short_loss[k] = (1 - short_rate) * blend.short_loss[k] + short_rate * loss
        blend.long_loss[k] = (1 - long_rate) * blend.long_loss[k] + long_rate * loss
    rate = fading_rate(_STACK_WINDOW, 3, steps)
    include(blend.stack, blend.features, d - blend.vote[0], weight / (1 + surprise / 25), rate)


@inlined
def restack(blend: Blend, noise: float, steps: float, scratch: Array) -> None:
    for k in range(len(blend.features)):
        blend.stack.gaps[k] = 100 * noise
        blend.stack.weights[k] = 0.0
    if steps >= _FIRST_STACKED_STEP:
        solve(blend.stack, 0.01, scratch)
