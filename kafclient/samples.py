"""From what users pass (lists, arrays, mappings, data frames) to messages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import orjson

from kafclient.errors import invalid
from kafclient.results import HEADER, Array

Id = str | int | None

KEPT_STEPS = 10_000  # how far back the service can answer a retry
_MESSAGE_BYTES = 1_000_000  # under the default body limit of common proxies
_JSON_NUMBER_BYTES = 25


@dataclass(slots=True)
class Samples:
    """Rows of float64, in which NaN stands for a missing value."""

    u: Array | None
    d: Array
    t: Array | None = None
    ids: Sequence[Id] | None = None
    names: list[str] | None = None  # of the columns of `u`
    is_single: bool = False

    def __len__(self) -> int:
        return len(self.d)

    def pieces(self, most_rows: int, as_binary: bool) -> Iterator[Self]:
        """These rows, cut to fit in messages."""
        width = 1 if self.u is None else self.u.shape[1] + 1
        row_bytes = 8 * width if as_binary else _JSON_NUMBER_BYTES * (width + 2)
        size = max(1, min(most_rows, _MESSAGE_BYTES // row_bytes))
        if len(self) <= size:
            yield self
            return
        for start in range(0, len(self), size):
            columns = {"u": self.u, "d": self.d, "t": self.t, "ids": self.ids}
            cut: Any = {k: v[start : start + size] for k, v in columns.items() if v is not None}
            yield replace(self, **cut)

    def fits_binary(self, config: Mapping[str, Any]) -> bool:
        """The binary format has no place for names, times, ids or variances."""
        is_plain = self.names is None and self.t is None and self.ids is None
        has_inputs = self.u is not None or (config["lags"] and not config["inputs"])
        return is_plain and has_inputs and config["algorithm"] != "krlst"

    def in_order_of(self, inputs: list[str] | int | None) -> Self:
        """Named columns as plain ones, unless the service has names to learn or refuse."""
        if self.u is None or not (self.names and isinstance(inputs, list)):
            return self
        places = {name: place for place, name in enumerate(inputs)}
        if not all(name in places for name in self.names):
            return self
        table = np.full((len(self), len(inputs)), np.nan)
        table[:, [places[name] for name in self.names]] = self.u
        return replace(self, u=table, names=None)

    def to_binary(self, after: int | None) -> bytes:
        rows = self.d[:, None] if self.u is None else np.column_stack([self.u, self.d])
        header = HEADER.pack(-1 if after is None else after, rows.shape[1])
        return header + rows.astype("<f8", copy=False).tobytes()

    def inputs_as_json(self) -> Any:
        if self.u is None:
            return None
        u = self.u[0].tolist() if self.is_single else self.u.T if self.names else self.u
        return dict(zip(self.names, u, strict=True)) if self.names else u

    def as_json(self, after: int | None = None, now: float | None = None) -> dict[str, Any]:
        d, t, id = self.d, self.t, self.ids
        if self.is_single:
            d, t, id = d[0], t if t is None else t[0], id and id[0]  # type: ignore[assignment]
        u = self.inputs_as_json()
        message = {"u": u, "d": d, "t": now if t is None else t, "id": id, "after": after}
        return {key: value for key, value in message.items() if value is not None}


def to_json(value: Any) -> bytes:
    """JSON with NaN as null."""
    try:
        return orjson.dumps(value, _as_list, orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise invalid(f"cannot be sent as JSON: {error}", "invalid_request") from None


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, range) else value.tolist()


def is_one_row(u: Any, d: Any = None) -> bool:
    """A flat `u` is always one row."""
    if u is None:
        return not hasattr(d, "__len__")
    if isinstance(u, (list, tuple)):
        return not (u and hasattr(u[0], "__len__"))
    if isinstance(u, Mapping):
        return is_one_row(list(u.values()))
    return len(getattr(u, "shape", ())) < 2


def one_or_many(inputs: Any, u: Any, d: Any = None, t: Any = None, id: Any = None) -> Samples:
    return (one_row if is_one_row(u, d) else many_rows)(inputs, u, d, t, id)


def one_row(inputs: Any, u: Any, d: Any, t: float | None = None, id: Id = None) -> Samples:
    """`inputs` is that key of the session's config."""
    if not is_one_row(u) or hasattr(d, "__len__"):
        raise invalid("one sample is one row u and one number d", "dimension_mismatch")
    names = None
    if hasattr(u, "keys"):
        names = _names(u, inputs)
        u = list(dict(u).values())
    row = None if u is None else _numbers(u, "u").reshape(1, -1)
    times = None if t is None else _numbers([t], "t")
    return Samples(row, _numbers([d], "d"), times, None if id is None else [id], names, True)


def many_rows(inputs: Any, u: Any, d: Any, t: Any = None, ids: Any = None) -> Samples:
    table, names = (None, None) if u is None else _table(u, inputs)
    given = {
        "u": table,
        "d": None if d is None else _column(d, "d"),
        "t": None if t is None else _column(t, "t"),
        "ids": None if ids is None else list(ids.tolist() if hasattr(ids, "tolist") else ids),
    }
    lengths = {label: len(column) for label, column in given.items() if column is not None}
    if len(set(lengths.values())) != 1:
        problem = f"the numbers of rows differ: {lengths}" if lengths else "there are no samples"
        raise invalid(problem, "dimension_mismatch")
    if d is None:
        given["d"] = np.full(max(lengths.values()), np.nan)
    return Samples(**given, names=names)  # type: ignore[arg-type]


def _names(u: Any, inputs: Any) -> list[str] | None:
    """A data frame goes by position if it or the session has no names. A mapping never does."""
    keys = list(u.columns if hasattr(u, "columns") else u.keys())
    is_named = all(isinstance(key, str) for key in keys)
    if not isinstance(u, Mapping) and (isinstance(inputs, int) or not is_named):
        return None
    if not is_named or len(set(keys)) < len(keys):
        raise invalid("the names of the inputs must be text, and all differ")
    return keys or None


def _table(u: Any, inputs: Any) -> tuple[Array, list[str] | None]:
    if isinstance(u, list | tuple) and u and all(isinstance(row, Mapping) for row in u):
        keys = dict.fromkeys(key for row in u for key in row)
        u = {key: [row.get(key) for row in u] for key in keys}
    names = _names(u, inputs) if isinstance(u, Mapping) or hasattr(u, "columns") else None
    if names:
        columns = [_column(u[name], f"input {name!r}") for name in names]
        if len(set(map(len, columns))) > 1:
            raise invalid("the columns of u must have one length", "dimension_mismatch")
        return np.column_stack(columns), names
    table = _numbers(u, "u")
    if table.ndim != 2 and table.shape != (0,):
        raise invalid("u must be a list of rows; a flat u is one row", "dimension_mismatch")
    return table if table.ndim == 2 else table[:, None], None


def _column(values: Any, label: str) -> Array:
    if (column := _numbers(values, label)).ndim != 1:
        raise invalid(f"{label} must be a flat list, a number for each row", "dimension_mismatch")
    return column


def _numbers(values: Any, label: str) -> Array:
    """Always a copy: a retry must send what was first sent, though the caller reuses its array."""
    if getattr(getattr(values, "dtype", None), "kind", "") == "M":
        raise invalid(f"{label} holds dates; turn them into numbers, such as Unix seconds")
    try:
        if hasattr(values, "iloc"):  # pandas has a missing value of its own
            values = values.to_numpy(np.float64, na_value=np.nan)
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise invalid(f"{label} must hold only numbers and None, in rows of one length") from None
    if np.count_nonzero(infinite := np.isinf(array)):  # JSON would turn it into null
        place = f"row {np.argwhere(infinite)[0][0]}: " if array.ndim > 1 else ""
        raise invalid(f"{place}{label} must be finite; use None or NaN for a missing value")
    return array
