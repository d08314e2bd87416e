"""From what users pass (lists, arrays, inputs by name) to checked rows of float64."""

import functools
import operator
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.errors import DimensionMismatch, InvalidSample, unknown
from kafcore.stream.config import Config

_SEQUENCES = {list, tuple, np.ndarray}
_FLOAT64 = np.dtype(np.float64)


class Batch(NamedTuple):
    """Samples ready for a stream. NaN stands for a missing value."""

    rows: Array  # C-contiguous: the inputs, then the target
    ids: Sequence[str | None] | None = None
    names: list[str] | None = None  # of the inputs, when they came by name


class Row(NamedTuple):
    """A batch of one sample, to be filled again and again."""

    table: Array
    inputs: Array  # a view

    @classmethod
    def create(cls, inputs: int) -> Self:
        table = np.empty((1, inputs + 1))
        return cls(table, table[0, :-1])


def fill_row(row: Row, u: Any, d: Any) -> bool:
    """The quick way in for a plain sample. False for any other, which `one_row` will judge."""
    table, inputs = row
    try:
        if u is not None or len(inputs):
            if type(u) not in _SEQUENCES or len(u) != len(inputs):
                return False
            inputs[...] = u
        table[0, -1] = d
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def is_plain_table(u: Any, inputs: int) -> bool:
    """Whether compiled code can read `u` where it is, as rows of that many inputs."""
    if type(u) is not np.ndarray or u.dtype is not _FLOAT64 or u.ndim != 2:
        return False
    flags = u.flags
    return bool(u.shape[1] == inputs and flags.c_contiguous and flags.aligned)


def is_one_row(u: Any) -> bool:
    """Whether `u` is one row rather than many. A flat `u` always is."""
    if isinstance(u, (list, tuple)):
        return not (u and hasattr(u[0], "__len__"))
    if isinstance(u, np.ndarray):
        return u.ndim < 2
    if isinstance(u, Mapping):
        return is_one_row(list(u.values()))
    return bool(np.ndim(u) < 2)


def one_row(config: Config, u: Any, d: Any, id: str | None = None) -> Batch:
    """A batch of one sample. `u` is a sequence, a mapping from names, or None."""
    if u is None or hasattr(u, "keys"):
        return many_rows(config, u if u is None else [dict(u)], [d], None if id is None else [id])
    values = _numbers(u, "u")
    if values.ndim > 1:
        raise DimensionMismatch("u must be one row of numbers when d is one number")
    rows = np.empty((1, values.size + 1))
    rows[0, :-1] = values
    try:
        rows[0, -1] = d
    except (TypeError, ValueError, OverflowError):
        raise InvalidSample("d must be one number when u is one row") from None
    return Batch(rows, None if id is None else [id])


def many_rows(config: Config, u: Any, d: Any, ids: Sequence[str | None] | None = None) -> Batch:
    """A batch from columns. `u` is rows, rows by name, a data frame, or None; `d` may be None."""
    targets = None if d is None else _numbers(d, "d")
    if targets is not None and targets.ndim != 1:
        raise DimensionMismatch("d must be a flat list of numbers, one for each row of u")
    names = None
    if u is None:
        count = len(targets) if targets is not None else len(ids or ())
        inputs = _absent_inputs(config, count, ids)
    elif (packed := _packed(u)) is not None:
        inputs = packed
    elif hasattr(u, "keys") or (isinstance(u, list | tuple) and u and _is_irregular(u)):
        inputs, names = _by_name(config, u, ids)
    else:
        inputs = _table(u)
    if inputs.size == 0 and len(inputs) == 0:
        inputs = np.empty((0, config.input_count or 0))
    for label, column in ("d", targets), ("id", ids):
        if column is not None and len(column) != len(inputs):
            raise DimensionMismatch(f"{label} has {len(column)} values for {len(inputs)} rows of u")
    rows = np.empty((len(inputs), inputs.shape[1] + 1))
    rows[:, :-1] = inputs
    rows[:, -1] = targets
    return Batch(
        rows, ids if ids is not None and any(id is not None for id in ids) else None, names
    )


def _numbers(values: Any, label: str) -> Array:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InvalidSample(f"{label} must hold only numbers and nulls") from None


def _packed(rows: Any) -> Array | None:
    """The table, if `rows` are lists of numbers of one length. NumPy's own way takes longer."""
    if type(rows) is not list or set(map(type, rows)) != {list} or len(set(map(len, rows))) > 1:
        return None
    values: list[Any] = functools.reduce(operator.iadd, rows, [])
    try:
        return np.frombuffer(struct.pack(f"{len(values)}d", *values)).reshape(len(rows), -1)
    except (struct.error, OverflowError, ValueError):
        return None


def _is_irregular(rows: Sequence[Any]) -> bool:
    return any(kind is type(None) or issubclass(kind, Mapping) for kind in set(map(type, rows)))


def _table(rows: Any) -> Array:
    try:
        table = _numbers(rows, "u")
    except InvalidSample:
        for number, row in enumerate(rows if isinstance(rows, list | tuple) else ()):
            if (size := _numbers(row, f"row {number}: u").size) != np.size(rows[0]):
                raise DimensionMismatch(
                    f"row {number}: u has {size} values; row 0 has {np.size(rows[0])}"
                ) from None
        raise
    if table.ndim != 2 and table.shape != (0,):
        raise DimensionMismatch("u must be a list of rows when d is a list; a flat u is one row")
    return table


def _absent_inputs(config: Config, count: int, ids: Sequence[str | None] | None) -> Array:
    """Only a late label, or a session with nothing but lags, may leave `u` out."""
    if not (config.lags and not config.input_count) and (ids is None or None in ids):
        if config.input_count:
            raise DimensionMismatch(f"u is missing; this session takes {config.input_count} values")
        raise InvalidSample("u is missing; to send bare values, create the session with lags")
    return np.full((count, config.input_count or 0), np.nan)


def _by_name(config: Config, u: Any, ids: Any) -> tuple[Array, list[str] | None]:
    """Columns by name, or rows of which some are by name or absent."""
    is_columns = hasattr(u, "keys")
    if hasattr(u, "columns") and not isinstance(config.inputs, list):
        labelled = config.inputs is None and all(isinstance(key, str) for key in u.columns)
        if not labelled:
            return _table(u), None
    named = [u] if is_columns else [row for row in u if isinstance(row, Mapping)]
    given = list(dict.fromkeys(key for row in named for key in row))
    if given and isinstance(config.inputs, int):
        raise InvalidSample(
            f"this session's {config.inputs} inputs have no names; send u as a list"
        )
    names = config.inputs if isinstance(config.inputs, list) else given or None
    places = {name: place for place, name in enumerate(names or ())}
    for key in given:
        if key not in places:
            raise InvalidSample(unknown("input", key, places))

    if is_columns:
        columns = {places[key]: _numbers(u[key], f"input {key!r}") for key in given}
        if len({column.shape for column in columns.values()}) != 1 or np.ndim(u[given[0]]) != 1:
            raise DimensionMismatch("the columns of u must be lists of one length")
        table = np.full((len(u[given[0]]), len(places)), np.nan)
        for place, column in columns.items():
            table[:, place] = column
        return table, names

    listed = (row for row in u if row is not None and not isinstance(row, Mapping))
    width = len(places) or config.input_count or _numbers(next(listed, ()), "u").size
    table = np.full((len(u), width), np.nan)
    for number, row in enumerate(u):
        if isinstance(row, Mapping):
            values = _numbers(list(row.values()), f"row {number}: u")
            if values.ndim != 1:
                raise InvalidSample(f"row {number}: each input must be one number")
            table[number, [places[key] for key in row]] = values
        elif row is None:
            if not (ids and number < len(ids) and ids[number] is not None) and width:
                raise DimensionMismatch(f"row {number}: u is missing; it takes {width} values")
        elif (values := _numbers(row, f"row {number}: u")).shape == (width,):
            table[number] = values
        else:
            raise DimensionMismatch(f"row {number}: u has {values.size} values, not {width}")
    return table, names
