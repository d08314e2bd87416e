"""A stream that moves in bursts has gone without one for longer than it ever did."""

import math

from kafcore.compiled.jit import compiled
from kafcore.stream.alarms.views import MEMORY, running_mean

_BURST = 3.0  # times the mean step
_BURSTS = 16  # that must have been seen
_LONGER, _SHORTEST = 1.25, 48


class Lull:
    count: float
    step: float  # the mean
    burst_step: float  # the part of it that bursts make up
    bursts: float
    length: float
    longest: float


@compiled
def lull_score(lull: Lull, step: float) -> float:
    """It falls back to 0 once the lull is twice too long: a lasting change alarms once."""
    if math.isnan(step):
        return 0.0
    lull.count += 1
    lull.step = running_mean(lull.step, step, lull.count, MEMORY)
    is_burst = step > _BURST * lull.step
    lull.burst_step = running_mean(lull.burst_step, step * is_burst, lull.count, MEMORY)
    lull.length += 1
    is_bursty = lull.burst_step > lull.step / 2
    if is_burst:
        lull.longest, lull.length = max(lull.longest, lull.length), 0.0
        lull.bursts += is_bursty
    score = lull.length / max(_LONGER * lull.longest, _SHORTEST)
    return score if is_bursty and lull.bursts > _BURSTS and score < 2 else 0.0
