"""Named numbers that compiled code can change, many to one array."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kafcore.compiled.arrays import Array
from kafcore.filters.base import Parts

Records: TypeAlias = NDArray[Any]


def records(fields: type, count: int = 1) -> Records:
    """`count` records of zeros, with the attributes that `fields` annotates."""
    return np.zeros(count, (np.record, [(name, float) for name in fields.__annotations__]))


def as_table(array: Records) -> Array:
    """A view with a row for each record."""
    return array.view(np.float64).reshape(len(array), -1)


def prefixed(prefix: str, parts: Parts) -> Parts:
    return {f"{prefix}_{name}": array for name, array in parts.items()}
