"""Past targets help only while they are fresh, and the inputs go on from where they were.

Otherwise the output leans toward a vote of the experts that are blind to them. Far beyond the known
inputs it leans toward a line, which alone goes on as it began.
"""

import math

from kafcore.compiled.jit import compiled, inlined
from kafcore.filters.auto.scalars import HUGE, TINY, fading_rate, within


class Caution:
    age: float = 1.0  # rows since the last target
    usual_age: float = 1.0
    long_jump: float  # well beyond the inputs' recent `jump`, as the next is beyond their `reach`
    long_reach: float
    blind_loss: float  # a recent mean squared error, as is the next
    last_loss: float


class Findings:
    """On the latest row."""

    vote: float
    blind: float
    line: float  # the plain expert's output, without bounds
    jump: float  # the inputs' squared distance from the previous ones, in deviations
    reach: float  # the furthest input's from its mean
    doubt: float  # the likely error over the usual one


@inlined
def credence(ratio: float) -> float:
    """Near 1 for a ratio of losses below 1, and near 0 above."""
    return 1 / (1 + min(ratio, 1e9) ** 4)


@compiled
def blindness(caution: Caution, findings: Findings, y: float, age: float, trust: float) -> float:
    """The blind vote's share, by its likely error and that of `y`.

    A jump counts as far as one may `trust` the inputs alone to explain the target.
    """
    staleness = age / (caution.usual_age + TINY)
    risk = caution.last_loss * max(staleness - 1, 0.0) * math.sqrt(staleness)
    if findings.jump > caution.long_jump > 0:
        risk += trust * min(findings.jump / caution.long_jump - 1, 100) * (y - findings.blind) ** 2
    risk = within(risk, 0.0, HUGE)
    return risk / (risk + caution.blind_loss + TINY)


@compiled
def get_used_to(caution: Caution, findings: Findings, age: float, steps: float) -> None:
    kept = 1 - fading_rate(2000, 2, steps)
    caution.long_jump = max(caution.long_jump * kept, 1.5 * findings.jump)
    caution.long_reach = max(caution.long_reach * kept, 1.5 * findings.reach)
    caution.usual_age += fading_rate(300, 3, steps) * (within(age, 1.0, 1e9) - caution.usual_age)
