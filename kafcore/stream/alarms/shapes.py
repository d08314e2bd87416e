"""A quantised dictionary of the shapes that a target has taken.

Of each block, only the strangest shape may become a centre, in place of the one longest unmatched.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import compiled
from kafcore.compiled.kernels import set_centre, squared_distances
from kafcore.compiled.linear import argmin, assign
from kafcore.compiled.records import Records, records

_CENTRES = 256


class Progress:
    size: float
    block: float = 1.0
    furthest: float = math.nan  # the distance of `strangest`


class Shapes(NamedTuple):
    progress: Records
    centres: Array
    matched: Array  # the block in which each centre was last the nearest; 0 for a spare place
    strangest: Array
    distances: Array  # scratch

    @classmethod
    def create(cls, width: int) -> Self:
        centres = zeros(width, _CENTRES)
        return cls(records(Progress), centres, zeros(_CENTRES), zeros(width), zeros(_CENTRES))

    def is_plausible(self) -> bool:
        return bool(self.progress[0].size <= _CENTRES)


@compiled
def strangeness(shapes: Shapes, shape: Array) -> float:
    """The distance to the nearest centre, or NaN if there is none yet."""
    progress, distance = shapes.progress[0], math.nan
    distances = shapes.distances[: int(progress.size)]
    if len(distances):
        squared_distances(shapes.centres, shape, distances)
        nearest = argmin(distances)
        shapes.matched[nearest], distance = progress.block, math.sqrt(distances[nearest])
    if not distance < progress.furthest:
        assign(shapes.strangest, shape)
        progress.furthest = distance
    return distance


@compiled
def end_block(shapes: Shapes, radius: float) -> None:
    progress = shapes.progress[0]
    if not progress.furthest <= radius:
        place = argmin(shapes.matched)
        set_centre(shapes.centres, place, shapes.strangest)
        shapes.matched[place], progress.size = progress.block, max(progress.size, place + 1)
    progress.block += 1
    progress.furthest = 0.0
