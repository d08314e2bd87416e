"""`stuck`: a target that used to vary has stood still for far longer than it ever did."""

import math

from kafcore.compiled.jit import compiled

_CHANGES = 16  # which show that it varies
_FAR_LONGER, _SHORTEST = 4, 24


class Stillness:
    value: float = math.nan
    length: float  # of the present run of equal readings
    longest: float
    changes: float


@compiled
def stuck_score(still: Stillness, d: float) -> float:
    limit = max(_FAR_LONGER * still.longest, _SHORTEST)
    is_known = still.changes > _CHANGES
    if d != still.value:
        # A run that alarmed counts only up to the limit: it takes several to become normal.
        still.longest = max(still.longest, min(still.length, limit) if is_known else still.length)
        still.value, still.length = d, 0.0
        still.changes += 1
    still.length += 1
    return (still.length - 1) / limit if is_known else 0.0
