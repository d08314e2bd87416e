"""From what users pass (lists, arrays, mappings, data frames, datetimes) to what can be sent.

All is copied: a retry must send what was first sent, though the caller reuses its array. Words,
and times without an offset, stay text, for the service knows a session's categories and zone.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import orjson

from kafclient.errors import invalid
from kafclient.results import HEADER

Id = str | int | None
Sample = dict[str, Any]  # one, as in JSON
Values = npt.NDArray[Any]  # float64 with NaN for missing, or objects if some are text

KEPT_STEPS = 10_000  # how far back the service can answer a retry
_MESSAGE_BYTES = 1_000_000  # under the default body limit of common proxies
_JSON_NUMBER_BYTES = 25


@dataclass(slots=True)
class Columns:
    """Many samples."""

    u: Values | None
    d: Values
    t: Values | None = None
    ids: Sequence[Id] | None = None
    names: list[str] | None = None  # of the columns of `u`

    def __len__(self) -> int:
        return len(self.d)

    @property
    def width(self) -> int:
        return 0 if self.u is None else int(self.u.shape[1])

    def pieces(self, most_rows: int, as_binary: bool) -> Iterator[Self]:
        """These rows, cut to fit in messages."""
        row_bytes = 8 * (self.width + 2) if as_binary else _JSON_NUMBER_BYTES * (self.width + 3)
        size = max(1, min(most_rows, _MESSAGE_BYTES // row_bytes))
        for start in range(0, len(self) or 1, size):
            columns = {"u": self.u, "d": self.d, "t": self.t, "ids": self.ids}
            cut: Any = {k: v[start : start + size] for k, v in columns.items() if v is not None}
            yield replace(self, **cut)

    def fits_binary(self, inputs: list[str] | int | None) -> bool:
        """The format has no place for names, words or ids, and tells times by the rows' width."""
        has_text = any(c is not None and c.dtype == object for c in (self.u, self.d, self.t))
        count = len(inputs) if isinstance(inputs, list) else inputs
        return self.width == count and not (has_text or self.names or self.ids)

    def in_order_of(self, inputs: list[str] | int | None) -> Self:
        """Named columns as plain ones, unless the service has names to learn or refuse."""
        if self.u is None or not (self.names and isinstance(inputs, list)):
            return self
        places = {name: place for place, name in enumerate(inputs)}
        if not all(name in places for name in self.names):
            return self
        table = np.full((len(self), len(inputs)), np.nan, self.u.dtype)
        table[:, [places[name] for name in self.names]] = self.u
        return replace(self, u=table, names=None)

    def to_binary(self, after: int | None) -> bytes:
        rows = np.column_stack([part for part in (self.t, self.u, self.d) if part is not None])
        header = HEADER.pack(-1 if after is None else after, rows.shape[1])
        return header + rows.astype("<f8", copy=False).tobytes()

    def as_json(self) -> dict[str, Any]:
        u: Any = self.u
        if self.names:
            u = dict(zip(self.names, u.T, strict=True))
        message = {"u": u, "d": self.d, "t": self.t, "id": self.ids}
        return {key: value for key, value in message.items() if value is not None}


def to_json(value: Any) -> bytes:
    """JSON with NaN as null."""
    try:
        return orjson.dumps(value, _plain, orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise invalid(f"cannot be sent as JSON: {error}", "invalid_request") from None


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return _time(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    return list(value) if isinstance(value, range) else value.tolist()


def _is_many(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def is_one_row(u: Any, d: Any = None) -> bool:
    """A flat `u` is always one row."""
    if u is None:
        return not _is_many(d)
    if isinstance(u, (list, tuple)):
        return not (u and _is_many(u[0]))
    if isinstance(u, Mapping):
        return is_one_row(list(u.values()))
    return len(getattr(u, "shape", ())) < 2


def one_sample(config: Mapping[str, Any], u: Any, d: Any, t: Any = None, id: Id = None) -> Sample:
    if not is_one_row(u) or _is_many(d):
        raise invalid("one sample is one row u and one number d", "dimension_mismatch")
    sample: Sample = {"d": _value(d, "d")}
    if u is not None:
        names = None
        if type(u) is not list:
            if hasattr(u, "keys"):
                names, u = _names(u, config), dict(u).values()
            u = u.tolist() if hasattr(u, "tolist") else u
            u = u if _is_many(u) else [u]
        row = [v if type(v) is float and not math.isinf(v) else _value(v, "u") for v in u]
        sample["u"] = dict(zip(names, row, strict=True)) if names else row
    if t is not None:
        sample["t"] = _time(t)
    if id is not None:
        sample["id"] = id
    return sample


def many_samples(
    config: Mapping[str, Any], u: Any, d: Any = None, t: Any = None, ids: Any = None
) -> Columns:
    table, names = (None, None) if u is None else _table(u, config)
    given = {
        "u": table,
        "d": None if d is None else _column(d, "d"),
        "t": None if t is None else _times(t, config.get("timezone") == "UTC"),
        "ids": None if ids is None else list(ids.tolist() if hasattr(ids, "tolist") else ids),
    }
    lengths = {label: len(column) for label, column in given.items() if column is not None}
    if len(set(lengths.values())) != 1:
        problem = f"the numbers of rows differ: {lengths}" if lengths else "there are no samples"
        raise invalid(problem, "dimension_mismatch")
    if d is None:
        given["d"] = np.full(max(lengths.values()), np.nan)
    return Columns(**given, names=names)  # type: ignore[arg-type]


def _names(u: Any, config: Mapping[str, Any]) -> list[str] | None:
    """A data frame goes by position if it or the session has no names. A mapping never does."""
    keys = list(u.columns if hasattr(u, "columns") else u.keys())
    is_named = all(isinstance(key, str) for key in keys)
    if not isinstance(u, Mapping) and (isinstance(config.get("inputs"), int) or not is_named):
        return None
    if not is_named or len(set(keys)) < len(keys):
        raise invalid("the names of the inputs must be text, and all differ")
    return keys or None


def _table(u: Any, config: Mapping[str, Any]) -> tuple[Values, list[str] | None]:
    if isinstance(u, list | tuple) and u and all(isinstance(row, Mapping) for row in u):
        keys = dict.fromkeys(key for row in u for key in row)
        u = {key: [row.get(key) for row in u] for key in keys}
    names = _names(u, config) if isinstance(u, Mapping) or hasattr(u, "columns") else None
    if names:
        columns = [_column(u[name], f"input {name!r}") for name in names]
        if len(set(map(len, columns))) > 1:
            raise invalid("the columns of u must have one length", "dimension_mismatch")
        return np.column_stack(columns), names
    table = _values(u, "u")
    if table.ndim != 2 and table.shape != (0,):
        raise invalid("u must be a list of rows; a flat u is one row", "dimension_mismatch")
    return table if table.ndim == 2 else table[:, None], None


def _column(values: Any, label: str) -> Values:
    if (column := _values(values, label)).ndim != 1:
        raise invalid(f"{label} must be a flat list, a value for each row", "dimension_mismatch")
    return column


def _times(values: Any, is_utc: bool) -> Values:
    dtype = getattr(values, "dtype", None)
    kind = getattr(dtype, "kind", "O")
    if kind == "M" and (is_utc or getattr(dtype, "tz", None)):
        since_1970 = np.asarray(values, "datetime64[us]") - np.datetime64(0, "us")
        values = since_1970 / np.timedelta64(1, "s")
    elif kind not in "fiu" and _is_many(values):
        values = [_time(value) for value in values]
    return _column(values, "t")


def _time(value: Any) -> float | str | None:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if not isinstance(value, date):
        return _value(value, "t")
    if value != value:  # pandas' NaT
        return None
    moment: Any = value
    return float(moment.timestamp()) if getattr(value, "tzinfo", None) else value.isoformat()


def _values(given: Any, label: str) -> Values:
    try:
        array = np.asarray(given)
    except ValueError:
        raise invalid(f"{label} must have rows of one length", "dimension_mismatch") from None
    if array.dtype.kind in "mM":
        raise invalid(f"{label} holds times; give them as t")
    if array.dtype.kind in "fiub" and not np.isinf(array).any():
        return np.array(array, np.float64, order="C")
    array = np.array(given, object, ndmin=1)
    width = array.size // len(array) if array.size else 1
    items = [_value(item, label, place // width) for place, item in enumerate(array.flat)]
    kind = object if any(isinstance(item, str) for item in items) else np.float64
    return np.array(items, kind).reshape(np.shape(given))


def _value(value: Any, label: str, row: int | None = None) -> float | str | None:
    if value is None or isinstance(value, str):
        return value and str(value)
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        if type(value).__name__ == "NAType":  # pandas' own missing value
            return None
        raise invalid(f"{label} must hold only numbers, words and None", row=row) from None
    if math.isinf(number):  # JSON would turn it into null
        raise invalid(f"{label} must be finite; use None or NaN for a missing value", row=row)
    return number
