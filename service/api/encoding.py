"""From results to bytes, in the form that the message came in."""

import enum
import struct
from typing import Any

import orjson

from service.sessions.feeding import Answer
from service.sessions.views import as_columns


class Form(enum.Enum):
    SINGLE = enum.auto()
    COLUMNS = enum.auto()
    ARRAY = enum.auto()
    LINES = enum.auto()
    BINARY = enum.auto()


def media_type(form: Form) -> bytes:
    if form is Form.BINARY:
        return b"application/octet-stream"
    return b"application/x-ndjson" if form is Form.LINES else b"application/json"


def to_json(value: Any) -> bytes:
    """JSON with arrays as lists and NaN as null."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def encode(answer: Answer, form: Form) -> bytes:
    step, columns, results, _ = answer
    if form is Form.SINGLE:
        return _one(step, columns, results.tolist()[0])
    shown = columns[:-1]  # the size is for history alone
    if form is Form.BINARY:
        count = len(shown) - ("variance" in shown)
        return struct.pack("<qq", step, count) + results[:, :count].tobytes()
    if form is Form.COLUMNS:
        pairs = as_columns(shown, results).items()
        fields = b"".join(b',"%b":%b' % (name.encode(), to_json(column)) for name, column in pairs)
        return b'{"step":%d%b}' % (step, fields)
    first = step - len(results) + 1
    replies = [_one(first + i, columns, row.tolist()) for i, row in enumerate(results)]
    if form is Form.LINES:
        return b"".join(reply + b"\n" for reply in replies)
    return b"[%b]" % b",".join(replies)


def _one(step: int, columns: tuple[str, ...], row: list[float]) -> bytes:
    reply: dict[str, Any] = {"step": step, "y": row[0], "e": row[1]}
    if len(row) > 3:
        reply.update(zip(columns[2:-1], row[2:-1], strict=True))
        if "outlier" in reply:
            reply["outlier"] = reply["outlier"] == 1
    return orjson.dumps(reply)
