"""Streams made from an algorithm's name and parameters."""

from typing import Any, ClassVar

from kafcore.filters import ALGORITHMS
from kafcore.stream.stream import Stream


def create(algorithm: str = "auto", **params: Any) -> Stream:
    """A filter by name, such as `create("qklms", step_size=0.5, sigma=1.0)`."""
    return Stream({"algorithm": algorithm, "params": params})


class _Named(Stream):
    algorithm: ClassVar[str]

    def __init__(self, **params: Any) -> None:
        super().__init__({"algorithm": self.algorithm, "params": params})


CLASSES: dict[str, Any] = {
    kind.__name__: type(
        kind.__name__,
        (_Named,),
        {"algorithm": name, "__doc__": kind.__doc__, "__module__": "kafcore"},
    )
    for name, kind in ALGORITHMS.items()
}
