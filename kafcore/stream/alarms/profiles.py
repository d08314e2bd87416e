"""What a target usually reads at each time of the day, or of the week."""

import math
from typing import NamedTuple, Self

from kafcore.compiled.jit import compiled
from kafcore.compiled.records import Records, records
from kafcore.stream.alarms.views import running_mean

_VISITS = 8  # that a slot remembers


class Slot:
    visits: float
    usual: float


class Visit:
    """The readings in the present slot, which count as usual only once it is over."""

    slot: float
    count: float
    total: float


class Profile(NamedTuple):
    slot_seconds: float
    slots: Records
    visit: Records

    @classmethod
    def create(cls, period: float, slots: int) -> Self:
        return cls(period / slots, records(Slot, slots), records(Visit))


@compiled
def off_profile(profile: Profile, t: float, d: float) -> tuple[float, bool]:
    """Take in a reading. Returns it less the usual one, or NaN if that is not known.

    Also whether such differences have been seen all the way round, so that their range is known.
    """
    if math.isnan(t):
        return math.nan, False
    visit, slots, now = profile.visit[0], profile.slots, math.floor(t / profile.slot_seconds)
    if now != visit.slot:
        if visit.count:
            left = slots[int(visit.slot) % len(slots)]
            left.visits += 1
            left.usual = running_mean(left.usual, visit.total / visit.count, left.visits, _VISITS)
        visit.slot, visit.count, visit.total = now, 0.0, 0.0
    visit.count += 1
    visit.total += d
    slot = slots[now % len(slots)]
    return (d - slot.usual if slot.visits else math.nan), slot.visits > 1
