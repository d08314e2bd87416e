"""Samples in JSON: one, columns of them, or a list of single ones."""

import contextlib
import functools
import re
from collections.abc import Iterator, Sized
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from kafcore import Config
from kafcore.errors import DimensionMismatch, InvalidSample
from kafcore.stream.rows import Batch, is_one_row, many_rows, one_row
from service.errors import invalid, over_limit
from service.wire.messages import Form, Message
from service.wire.parsing import parse
from service.wire.plain_columns import read_columns

T = TypeVar("T")
Number = float | None
Id = str | int | None

# Decoding holds the interpreter's lock, so more than this is decoded in a thread, piece by piece.
PIECE_BYTES = 2**18
SHORT_BODY = 2**12
_ROW_END = re.compile(rb"[\]}]\s*,")
_MOST_FILLED = 2**24


class _Samples(msgspec.Struct, Generic[T], forbid_unknown_fields=True, gc=False):
    """One sample, or columns of them."""

    u: T = None  # type: ignore[assignment]
    d: Number | list[Number] = None
    t: Number | list[Number] = None
    id: Id | list[Id] = None
    after: int | None = None


class Single(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    u: list[Number] | dict[str, Number] | Number = None
    d: Number = None
    t: Number = None
    id: Id = None
    after: int | None = None


_Rows = list[Number | list[Number] | dict[str, Number]]
_Inputs = _Rows | dict[str, Number | list[Number]] | Number
_samples = msgspec.json.Decoder(_Samples[_Inputs])
_single = msgspec.json.Decoder(Single)
_outline = msgspec.json.Decoder(_Samples[msgspec.Raw])
_inputs = msgspec.json.Decoder(_Inputs)
_items = msgspec.json.Decoder(list[msgspec.Raw])


def from_object(body: bytes, only_inputs: bool = False) -> Message:
    samples = _read_object(body)
    u, d, t, id = samples.u, samples.d, samples.t, samples.id
    if only_inputs and not (d is t is id is samples.after is None):
        raise invalid('this takes only {"u": ...}; to learn, post to /samples')
    if type(d) is list or type(id) is list or not (u is None or is_one_row(u)):
        return _from_columns(samples)
    if isinstance(t, list):
        raise invalid("t must be one number for one sample")
    return from_single(samples)


def from_single(sample: Any) -> Message:
    u, d, t, id = sample.u, sample.d, sample.t, sample.id
    if id is None and type(u) is list:
        try:
            return Message(Form.SINGLE, 1, Batch(np.array([[*u, d]], np.float64)), sample.after, t)
        except (ValueError, TypeError):
            raise invalid("u mixes numbers with rows") from None
    batch = functools.partial(one_row, u=u, d=d, id=_as_id(id))
    return Message(Form.SINGLE, 1, batch, sample.after, t, id is not None)


def from_array(body: bytes, max_rows: int) -> Message:
    return from_items(parse(_items, body), Form.ARRAY, max_rows)


def checked(message: Message, max_rows: int) -> Message:
    _check_count(message.count, max_rows)
    if message.after is not None and not 0 <= message.after < 2**62:
        raise invalid("after must be a step: a whole number from 0")
    return message


def _check_count(rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise over_limit(f"the message has {rows} rows", "max_rows", max_rows, 413)


def _read_object(body: bytes) -> _Samples[Any]:
    if len(body) > SHORT_BODY and (plain := read_columns(body)):
        return _Samples(plain[0], plain[1], after=plain[2])  # type: ignore[arg-type]
    if len(body) > PIECE_BYTES:
        # If it is not a table, or has a fault to name, it is read whole after all.
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            return _read_in_pieces(body)
    samples: _Samples[Any] = parse(_samples, body)
    return samples


def _read_in_pieces(body: bytes) -> _Samples[Any]:
    samples: _Samples[Any] = _outline.decode(body)
    if samples.u is not None:
        text = bytes(samples.u)
        tables = [np.array(_inputs.decode(piece), np.float64) for piece in _pieces(text)]
        samples.u = np.concatenate(tables) if tables[0].ndim == 2 else _inputs.decode(text)
    return samples


def _pieces(rows: bytes) -> Iterator[bytes]:
    """A JSON array of rows as several shorter ones."""
    start = 1
    while cut := _ROW_END.search(rows, start + PIECE_BYTES):
        yield b"[" + rows[start : cut.end() - 1] + b"]"
        start = cut.end()
    yield rows[:1] + rows[start:]


def _from_columns(samples: _Samples[Any]) -> Message:
    u, d, t, id = samples.u, samples.d, samples.t, samples.id
    if isinstance(u, float):
        raise DimensionMismatch("u must be a list of rows when d is a list")
    if not isinstance(id, list | None):
        raise invalid("id must be a list, with an id or null for each row")
    ids = None if id is None else [_as_id(item) for item in id]
    rows = next(iter(u.values()), None) if isinstance(u, dict) else u
    count = max(len(column) if isinstance(column, Sized) else 0 for column in (d, ids, rows))
    if isinstance(t, list) and len(t) != count:
        raise DimensionMismatch(f"t has {len(t)} values for {count} rows")
    times = np.array(t, np.float64) if isinstance(t, list) else t
    batch = functools.partial(_filled_rows, count, u, d, ids)
    return Message(Form.COLUMNS, count, batch, samples.after, times, bool(ids))


def _filled_rows(count: int, u: Any, d: Any, ids: Any, config: Config) -> Batch:
    """Absent inputs take no room in a message, so a small one could fill all memory."""
    if not isinstance(u, np.ndarray):
        width = _width_of(u) if config.inputs is None else config.input_count or 0
        if count * width > _MOST_FILLED:
            raise InvalidSample(
                f"{count} rows of {width} inputs are over {_MOST_FILLED} values; send fewer at once"
            )
    return many_rows(config, u, d, ids)


def _width_of(u: Any) -> int:
    rows = u if isinstance(u, list) else [u]
    names = {name for row in rows if isinstance(row, dict) for name in row}
    return len(names) or next((len(row) for row in rows if isinstance(row, list)), 0)


def from_items(items: list[Any], form: Form, max_rows: int) -> Message:
    _check_count(len(items), max_rows)
    try:
        rows = [_single.decode(item) for item in items]
    except (ValueError, RecursionError):
        rows = [_as_single(item, f"row {number}: ") for number, item in enumerate(items)]
    after = rows[0].after if rows else None
    for number, row in enumerate(rows):
        # A frame without `after` is no part of the retry before it.
        is_placed = row.after is not None or (form is Form.SINGLE and after is not None)
        if is_placed and (after is None or row.after != after + number):
            raise invalid(f"row {number}: after does not follow from that of the first sample")
    u: list[Any] = [[row.u] if type(row.u) is float else row.u for row in rows]
    t: list[Any] = [row.t for row in rows]
    ids: list[Any] = [row.id for row in rows]
    columns = _Samples(
        None if rows and u.count(None) == len(u) else u,
        [row.d for row in rows],
        t if t.count(None) < len(t) else None,
        ids if ids.count(None) < len(ids) else None,
        after,
    )
    message = _from_columns(columns)
    message.form = form
    return message


def _as_single(item: Any, place: str) -> Any:
    """The slow way, which names what is wrong."""
    row = parse(_samples, item, place)
    has_rows = type(row.u) is list and row.u and type(row.u[0]) in (list, dict)
    if has_rows or list in (type(row.d), type(row.t), type(row.id)):
        raise invalid(f"{place}each item must be a single sample")
    return row


def _as_id(id: Any) -> str | None:
    return None if id is None else str(id)
