"""From bytes to messages of samples, in each of the wire formats."""

import contextlib
import functools
import re
import struct
from collections.abc import Iterator, Sized
from itertools import chain
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import orjson

from kafcore import Config, KafError
from kafcore.errors import DimensionMismatch, InvalidSample, unknown
from kafcore.stream.samples import Batch, is_one_row, many_rows, one_row
from service.api.columns import read_columns
from service.api.encoding import Form
from service.errors import ServiceError, invalid, over_limit, refusal
from service.sessions.feeding import Message

T = TypeVar("T")
Number = float | None
Id = str | int | None

HEADER = struct.Struct("<qq")
# Decoding holds the interpreter's lock, so more than this is decoded in a thread, piece by piece.
PIECE_BYTES = 2**18
SMALL_BODY = 2**15  # cheap enough to decode again if a shortcut does not take it
_SHORT_BODY = 2**12
_ROW_END = re.compile(rb"[\]}]\s*,")
_LONGEST_CONFIG = 2**20
_MOST_FILLED = 2**24


class _Samples(msgspec.Struct, Generic[T], forbid_unknown_fields=True, gc=False):
    """One sample, or columns of them."""

    u: T = None  # type: ignore[assignment]
    d: Number | list[Number] = None
    t: Number | list[Number] = None
    id: Id | list[Id] = None
    after: int | None = None


_Rows = list[Number | list[Number] | dict[str, Number]]
_Inputs = _Rows | dict[str, Number | list[Number]] | Number
_samples = msgspec.json.Decoder(_Samples[_Inputs])
_outline = msgspec.json.Decoder(_Samples[msgspec.Raw])
_inputs = msgspec.json.Decoder(_Inputs)
_items = msgspec.json.Decoder(list[msgspec.Raw])


class _Key:
    """A name that equals no other, so that decoding cannot drop a repeated one."""

    def __init__(self, kind: type, name: str) -> None:
        self.name = name


_by_session = msgspec.json.Decoder(dict[_Key, msgspec.Raw], dec_hook=_Key)


@functools.lru_cache(64)
def form_of(content_type: bytes) -> Form:
    """Any other content type is read as JSON, so that plain `curl -d` works."""
    kind = content_type.partition(b";")[0].strip().lower()
    if kind == b"application/octet-stream":
        return Form.BINARY
    return Form.LINES if kind == b"application/x-ndjson" else Form.SINGLE


def decode(body: bytes, form: Form, max_rows: int) -> Message:
    """A message from a body that is binary, lines of JSON, or else JSON of any form."""
    try:
        if form is Form.BINARY:
            message = _from_binary(body)
        elif form is Form.LINES:
            message = _from_items(
                [line for line in body.split(b"\n") if line.strip()], form, max_rows
            )
        elif body[:1] != b"{" and body.lstrip()[:1] == b"[":
            message = _from_items(_parse(_items, body), Form.ARRAY, max_rows)
        else:
            message = _from_object(_read_object(body))
    except KafError as error:
        raise refusal(error) from None
    _check_count(message.count, max_rows)
    if message.after is not None and not 0 <= message.after < 2**62:
        raise invalid("after must be a step: a whole number from 0")
    return message


def decode_inputs(body: bytes, max_rows: int) -> Message:
    samples = _read_object(body)
    if (samples.d, samples.t, samples.id, samples.after) != (None,) * 4:
        raise invalid('predict takes only {"u": ...}; to learn, post to /samples')
    message = _from_object(samples)
    _check_count(message.count, max_rows)
    return message


def decode_gateway(body: bytes) -> dict[str, bytes]:
    messages: dict[str, bytes] = {}
    for key, text in _parse(_by_session, body).items():
        if key.name in messages:
            raise invalid(f"session {key.name[:140]!r} appears twice; give it one message")
        messages[key.name] = bytes(text)
    return messages


def decode_document(body: bytes, max_nesting: int, is_config: bool = True) -> Any:
    """A config, a change or a snapshot. An empty config is `{}`."""
    if is_config and len(body) > _LONGEST_CONFIG:
        raise over_limit(f"the config has {len(body)} bytes", "fixed", _LONGEST_CONFIG, 413)
    try:
        document = orjson.loads(body or (b"{}" if is_config else b""))
    except orjson.JSONDecodeError as error:
        raise _unreadable(error, body) from None
    level: list[Any] = [[document]]
    for _ in range(max_nesting + 1):
        items = chain.from_iterable(each.values() if type(each) is dict else each for each in level)
        if not (level := [item for item in items if type(item) in (list, dict)]):
            return document
    message = f"the body is nested too deeply; the limit is {max_nesting} (max_nesting)"
    raise ServiceError(400, "unreadable", message)


def _parse(decoder: Any, text: Any, place: str = "") -> Any:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        if field := re.match(r"Object contains unknown field `(.*)`", str(error), re.DOTALL):
            raise invalid(place + unknown("key", field[1], _Samples.__struct_fields__)) from None
        raise invalid(place + _in_plain_words(str(error))) from None
    except (ValueError, RecursionError) as error:
        raise _unreadable(error, bytes(text), place) from None


def _in_plain_words(complaint: str) -> str:
    problem, _, path = complaint.partition(" - at `$.")
    path = path.rstrip("`")
    row = re.match(r"u\[(\d+)\]\[|(?:d|t|id)\[(\d+)\]", path)
    where = f"row {row[1] or row[2]}: " if row else ""
    return f"{where}{path or 'the message'}: {problem.replace('`', '')}"


def _unreadable(error: Exception, text: bytes, place: str = "") -> ServiceError:
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
    if word := re.search(rb"[\[,:]\s*-?(NaN|Infinity)\s*[\],}]", text):
        cause = f"{word[1].decode()} is not a finite number; send null for a missing value"
    return ServiceError(400, "unreadable", f"{place}the body is not valid JSON: {cause}")


def _check_count(rows: int, max_rows: int) -> None:
    if rows > max_rows:
        raise over_limit(f"the message has {rows} rows", "max_rows", max_rows, 413)


def _read_object(body: bytes) -> _Samples[Any]:
    if len(body) > _SHORT_BODY and (plain := read_columns(body)):
        return _Samples(plain[0], plain[1], after=plain[2])  # type: ignore[arg-type]
    if len(body) > PIECE_BYTES:
        # If it is not a table, or has a fault to name, it is read whole after all.
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            return _read_in_pieces(body)
    samples: _Samples[Any] = _parse(_samples, body)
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


def _from_object(samples: _Samples[Any]) -> Message:
    u, d, t, id = samples.u, samples.d, samples.t, samples.id
    if type(d) is list or type(id) is list or not (u is None or is_one_row(u)):
        return _from_columns(samples)
    if isinstance(t, list):
        raise invalid("t must be one number for one sample")
    if id is None and type(u) is list:
        try:
            return Message(Form.SINGLE, 1, Batch(np.array([[*u, d]], np.float64)), samples.after, t)
        except (ValueError, TypeError):
            raise invalid("u mixes numbers with rows") from None
    batch = functools.partial(one_row, u=u, d=d, id=_as_id(id))
    return Message(Form.SINGLE, 1, batch, samples.after, t, id is not None)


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


def _from_items(items: list[Any], form: Form, max_rows: int) -> Message:
    _check_count(len(items), max_rows)
    rows: list[_Samples[Any]] = []
    after = None
    for number, item in enumerate(items):
        try:
            row = _samples.decode(item)
        except (ValueError, RecursionError):
            row = _parse(_samples, item, f"row {number}: ")
        if list in (type(row.d), type(row.t), type(row.id)) or _has_rows(row.u):
            raise invalid(f"row {number}: each item must be a single sample")
        if number == 0:
            after = row.after
        elif row.after is not None and (after is None or row.after != after + number):
            raise invalid(f"row {number}: after does not follow from that of the first sample")
        rows.append(row)
    u = [[row.u] if type(row.u) is float else row.u for row in rows]
    columns = _Samples(
        None if rows and u.count(None) == len(u) else u,
        [row.d for row in rows],  # type: ignore[misc]
        [row.t for row in rows] if any(row.t is not None for row in rows) else None,  # type: ignore[misc]
        [row.id for row in rows] if any(row.id is not None for row in rows) else None,  # type: ignore[misc]
        after,
    )
    message = _from_columns(columns)
    message.form = form
    return message


def _has_rows(u: Any) -> bool:
    return type(u) is list and bool(u) and type(u[0]) in (list, dict)


def _as_id(id: Any) -> str | None:
    return None if id is None else str(id)


def _from_binary(body: bytes) -> Message:
    if len(body) < HEADER.size:
        raise ServiceError(400, "unreadable", "a binary message starts with a 16-byte header")
    after, columns = HEADER.unpack_from(body)
    size = len(body) - HEADER.size
    if not 0 < columns < 2**31 or size % (8 * columns):
        message = f"{size} bytes of float64 do not make whole rows of {columns} columns"
        raise ServiceError(400, "unreadable", message)
    rows = np.frombuffer(body, np.float64, offset=HEADER.size).reshape(-1, columns)
    return Message(Form.BINARY, len(rows), Batch(rows), None if after == -1 else after)
