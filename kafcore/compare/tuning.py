"""A short search of a filter's main parameters."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kafcore.errors import KafError
from kafcore.stream.rows import Batch
from kafcore.stream.stream import Stream

# A move by one notch, up or down, for each main parameter.
_MOVES: dict[str, Callable[[float, int], float]] = {
    "sigma": lambda value, notch: value * 2.0**notch,
    "step_size": lambda value, notch: value * 2.0**notch,
    "forgetting": lambda value, notch: round(1 - (1 - value) * 5.0**notch, 12),
    "regularization": lambda value, notch: value * 10.0**notch,
    "noise": lambda value, notch: value * 10.0**notch,
}
_MOST_NOTCHES = 3
_WORTHWHILE = 0.995


def tuned(config: dict[str, Any], batch: Batch) -> dict[str, Any]:
    """The parameters that differ from the defaults. Each in turn moves for as long as that pays."""
    params: dict[str, Any] = {}
    defaults, least = Stream(config).config.params.model_dump(), _error(config, batch)
    for name, move in _MOVES.items():
        for direction in (1, -1) if name in defaults else ():
            for notch in range(direction, direction * (_MOST_NOTCHES + 1), direction):
                # A given sigma would otherwise mean raw units.
                tried = params | {name: move(defaults[name], notch), "standardize": True}
                error = _error(config | {"params": tried}, batch)
                if not error < _WORTHWHILE * least:
                    break
                params, least = tried, error
            if name in params:
                break
    return params


def _error(config: dict[str, Any], batch: Batch) -> float:
    """Over the later half of the targets. Infinite for parameters that are refused or diverge."""
    try:
        stream = Stream(config)
        e = stream.apply(batch)[:, stream.columns.index("e")]
    except KafError:
        return math.inf
    e = e[~np.isnan(e)]
    return math.sqrt(np.mean(e[len(e) // 2 :] ** 2))
