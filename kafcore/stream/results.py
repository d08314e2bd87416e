"""What `update` and `run` return."""

from typing import Any, Self

from kafcore.compiled.arrays import Array
from kafcore.stream.layout import COLUMNS


class Result(tuple[Any, Any]):
    """The pair `(y, e)`, with each of a step's results as an attribute.

    They are numbers from `update` and arrays from `run`; those that do not apply are None.
    """

    step: int
    _columns: tuple[str, ...]
    _values: Any  # one for each column
    _index: Any = None

    y: Any = property(lambda result: result[0])
    e: Any = property(lambda result: result[1])

    def __getattr__(self, name: str) -> Any:
        if name not in COLUMNS:
            raise AttributeError(f"a result has no attribute {name!r}")
        if name not in self._columns:
            return None
        column, values = COLUMNS[name], self._values[self._columns.index(name)]
        found = column.plain(values) if isinstance(values, float) else column.typed(values)
        setattr(self, name, found)
        return found

    def to_frame(self) -> Any:
        """A pandas data frame, with the index of the frame or series that `run` was given."""
        import pandas

        columns = {name: getattr(self, name) for name in self._columns}
        is_one_row = isinstance(self.y, float)
        return pandas.DataFrame([columns] if is_one_row else columns, self._index)

    @classmethod
    def of_row(cls, columns: tuple[str, ...], out: Array, step: int) -> Self:
        values = out.tolist()[0]
        e = values[1]
        result = cls((values[0], e if e == e else None))
        result.step, result._columns, result._values = step, columns, values
        return result

    @classmethod
    def of_rows(cls, columns: tuple[str, ...], out: Array, step: int, index: Any) -> Self:
        result = cls((out[:, 0].copy(), out[:, 1].copy()))
        result.step, result._columns, result._values, result._index = step, columns, out.T, index
        return result
