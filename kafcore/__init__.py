"""Kernel adaptive filters, compiled with numba.

>>> import kafcore
>>> qklms = kafcore.create("qklms", step_size=0.5, sigma=1.0)  # or kafcore.QKLMS(...)
>>> qklms.update([1.0, 2.0], 3.0)
(0.0, 3.0)
>>> kafcore.restore(qklms.snapshot()).predict([1.0, 2.0])
1.5
"""

from typing import Any

from kafcore.errors import KafError
from kafcore.filters import ALGORITHMS
from kafcore.named import CLASSES, create
from kafcore.stream.config import Config
from kafcore.stream.results import Result
from kafcore.stream.stream import Stream

restore = Stream.restore

__all__ = ["ALGORITHMS", "Config", "KafError", "Result", "Stream", "create", "restore"]
__all__ += list(CLASSES)


def __getattr__(name: str) -> Any:
    """A class for each algorithm, such as `QKLMS`."""
    if name not in CLASSES:
        raise AttributeError(f"module 'kafcore' has no attribute {name!r}")
    return CLASSES[name]
