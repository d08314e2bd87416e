"""What `update` and `run` return."""

import functools
from typing import Any, Self

from kafcore.compiled.arrays import Array

_KINDS = {"outlier": bool, "size": int}


def as_columns(names: tuple[str, ...], results: Array) -> dict[str, Any]:
    """A table of results as an array for each name, in the type that suits it."""
    return {name: results[:, j].astype(_KINDS.get(name, float)) for j, name in enumerate(names)}


def _column(name: str) -> Any:
    kind = _KINDS.get(name, float)

    def read(result: "Result") -> Any:
        if name not in result._columns:
            return None
        value = result._values[result._columns.index(name)]
        return kind(value) if isinstance(value, float) else value.astype(kind)

    return functools.cached_property(read)


class Result(tuple[Any, Any]):
    """The pair `(y, e)`, with a step's other results as attributes.

    They are numbers from `update` and arrays from `run`; those that do not apply are None.
    """

    step: int
    _columns: tuple[str, ...]
    _values: Any  # one for each column

    y: Any = property(lambda result: result[0])
    e: Any = property(lambda result: result[1])
    size = _column("size")
    next = _column("next")
    lower = _column("lower")
    upper = _column("upper")
    outlier = _column("outlier")
    variance = _column("variance")

    @classmethod
    def of_row(cls, columns: tuple[str, ...], out: Array, step: int) -> Self:
        values = out.tolist()[0]
        e = values[1]
        result = cls((values[0], e if e == e else None))
        result.step, result._columns, result._values = step, columns, values
        return result

    @classmethod
    def of_rows(cls, columns: tuple[str, ...], out: Array, step: int) -> Self:
        result = cls((out[:, 0].copy(), out[:, 1].copy()))
        result.step, result._columns, result._values = step, columns, out.T
        return result
