"""A quantised dictionary of the shapes that a target has taken.

A centre is worth its distance from the others when it came, and that fades while it goes unmatched.
The strangest shape of each block takes the place of the centre worth least, if it is worth more.
So the radius of quantisation finds itself, and rare shapes that recur are kept.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import compiled
from kafcore.compiled.kernels import set_centre, squared_distances
from kafcore.compiled.linear import argmin, assign, blend
from kafcore.compiled.records import Records, records
from kafcore.stream.alarms.views import BLOCK, MEMORY

_CENTRES = 256


class Progress:
    count: float  # of centres
    furthest: float = math.nan  # the distance of `strangest`


class Shapes(NamedTuple):
    progress: Records
    centres: Array
    full_worth: Array
    worth: Array  # 0 for a spare place
    strangest: Array
    distances: Array  # scratch

    @classmethod
    def create(cls, width: int) -> Self:
        centres, full_worth, worth = zeros(width, _CENTRES), zeros(_CENTRES), zeros(_CENTRES)
        return cls(records(Progress), centres, full_worth, worth, zeros(width), zeros(_CENTRES))

    def is_plausible(self) -> bool:
        return bool(self.progress[0].count <= _CENTRES)


@compiled
def strangeness(shapes: Shapes, shape: Array) -> float:
    """The distance to the nearest centre, or NaN if there is none yet."""
    progress, distance = shapes.progress[0], math.nan
    distances = shapes.distances[: int(progress.count)]
    if len(distances):
        squared_distances(shapes.centres, shape, distances)
        nearest = argmin(distances)
        shapes.worth[nearest], distance = shapes.full_worth[nearest], math.sqrt(distances[nearest])
    if not distance < progress.furthest:
        assign(shapes.strangest, shape)
        progress.furthest = distance
    return distance


@compiled
def end_block(shapes: Shapes) -> None:
    progress, worth = shapes.progress[0], shapes.worth
    place = int(progress.count) if progress.count < _CENTRES else argmin(worth)
    if not progress.furthest <= worth[place]:
        set_centre(shapes.centres, place, shapes.strangest)
        worth[place] = shapes.full_worth[place] = progress.furthest if progress.count else 0.0
        progress.count = max(progress.count, place + 1)
    blend(worth, 1 - BLOCK / MEMORY, 0.0, worth)
    progress.furthest = 0.0
