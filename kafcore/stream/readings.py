"""Values as sensors and loggers spell them, as numbers."""

import math
from collections.abc import Sequence
from typing import Any

from kafcore.errors import unknown

_WORDS = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0} | dict.fromkeys(
    ["", "null", "unavailable", "unknown", "nan"], math.nan
)
_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}  # without importing pandas


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return math.isnan(_WORDS.get(value.strip().lower(), 0.0))
    return type(value).__name__ in _MISSING_TYPES or (isinstance(value, float) and value != value)


def reading(value: Any) -> float:
    """The number that a value stands for, or NaN if it is missing. ValueError if it is neither."""
    if isinstance(value, str) and (word := value.strip().lower()) in _WORDS:
        return _WORDS[word]
    try:
        return math.nan if is_missing(value) else float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        raise ValueError(f"{str(value)[:40]!r} is not a number") from None


def category(value: Any, words: Sequence[str]) -> float:
    """The place of a word among `words`. A number is taken for that place itself."""
    if isinstance(value, str) and value in words:
        return words.index(value)
    if is_missing(value):
        return math.nan
    if isinstance(value, str) or reading(value) not in range(len(words)):
        raise ValueError(unknown("category", value, words))
    return float(value)
