"""Named numbers that compiled code can change."""

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kafcore.compiled.arrays import Array

Records: TypeAlias = NDArray[Any]


class _Record(np.record):  # type: ignore[misc]
    """In plain Python too, a field named `mean` is that field and not NumPy's method."""

    def __getattribute__(self, name: str) -> Any:
        is_field = name != "dtype" and name in (self.dtype.names or ())
        return self[name] if is_field else super().__getattribute__(name)


def records(fields: type, count: int = 1) -> Records:
    """`count` records with the attributes that `fields` annotates, at their defaults or 0."""
    array = unknown_records(fields.__annotations__, count)
    as_table(array)[:] = [getattr(fields, name, 0.0) for name in fields.__annotations__]
    return array


def unknown_records(names: Iterable[str], count: int = 1) -> Records:
    """`count` records of NaN."""
    array: Records = np.empty(count, (_Record, [(name, float) for name in names]))
    as_table(array)[:] = math.nan
    return array


def as_table(array: Records) -> Array:
    """A view with a row for each record."""
    return array.view(np.float64).reshape(len(array), array.itemsize // 8)


def by_field(array: Records) -> dict[str, Array]:
    """A view of each field, with a value for each record."""
    return {name: array[name] for name in array.dtype.names or ()}
