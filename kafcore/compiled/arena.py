"""Gather the arrays in nested tuples into one block of memory, which one copy can then save."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kafcore.compiled.arrays import Array, padded, zeros

Group = TypeVar("Group", bound=tuple[Any, ...])


def gathered(group: Group) -> tuple[Group, Array, int]:
    """A copy of `group`, the block that its arrays are views of, and how many they are.

    The arrays must be contiguous, with items of 8 bytes. Those that overlap go on overlapping.
    """
    arrays = {id(array): array for array in _arrays(group)}
    offsets, length, reach = {}, 0, 0  # `reach` is the end of the latest run of overlapping arrays
    for address, key in sorted((array.ctypes.data, key) for key, array in arrays.items()):
        if address >= reach:
            length, reach = 8 * padded(length // 8), address
        offsets[key] = length - (reach - address)
        excess = max(address + arrays[key].nbytes - reach, 0)
        length, reach = length + excess, reach + excess
    block, views = zeros(length // 8), {}
    for key, array in arrays.items():
        views[key] = np.ndarray(array.shape, array.dtype, block, offsets[key])
        views[key][...] = array
    return _with_views(group, views), block, len(views)


def _arrays(group: tuple[Any, ...]) -> Iterator[NDArray[Any]]:
    for member in group:
        if isinstance(member, np.ndarray):
            yield member
        elif isinstance(member, tuple):
            yield from _arrays(member)


def _with_views(group: Group, views: dict[int, Any]) -> Group:
    members = (
        _with_views(member, views) if isinstance(member, tuple) else views.get(id(member), member)
        for member in group
    )
    return tuple.__new__(type(group), members)
