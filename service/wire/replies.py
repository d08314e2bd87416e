"""From results to bytes, in the form that the message came in."""

import itertools
from typing import Any

import orjson

from kafcore.stream.results import as_columns
from service.wire.binary import encode_binary
from service.wire.messages import Answer, Form, Message

_PIECE_ROWS = 4096  # each call into C holds the interpreter's lock
_QUICK_ROWS = 2000


def is_long(message: Message) -> bool:
    """Whether encoding the reply would hold up the event loop."""
    return message.count > _QUICK_ROWS * (50 if message.form is Form.BINARY else 1)


def media_type(form: Form) -> bytes:
    if form is Form.BINARY:
        return b"application/octet-stream"
    return b"application/x-ndjson" if form is Form.LINES else b"application/json"


def to_json(value: Any) -> bytes:
    """JSON with arrays as lists and NaN as null."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def encode(answer: Answer, form: Form) -> bytes:
    if form is Form.SINGLE:
        return orjson.dumps(as_object(answer))
    if form is Form.BINARY:
        return encode_binary(answer)
    if form is Form.COLUMNS:
        pairs = as_columns(answer.columns[:-1], answer.results).items()
        fields = b"".join(b',"%b":%b' % (name.encode(), to_json(column)) for name, column in pairs)
        return b'{"step":%d%b}' % (answer.step, fields)
    replies = encode_each(answer)
    if form is Form.LINES:
        return b"".join(reply + b"\n" for reply in replies)
    return b"[%b]" % b",".join(replies)


def encode_each(answer: Answer) -> list[bytes]:
    """A single sample's reply for each row, cut from the columns' JSON, which is quicker."""
    step, columns, results = answer.step, answer.columns, answer.results
    template = ('{"step":%d' + "".join(f',"{name}":%b' for name in columns[:-1]) + "}").encode()
    replies = []
    for start in range(0, len(results), _PIECE_ROWS):
        piece = as_columns(columns[:-1], results[start : start + _PIECE_ROWS])
        texts = [to_json(column)[1:-1].split(b",") for column in piece.values()]
        steps = itertools.count(step - len(results) + start + 1)
        replies += [template % row for row in zip(steps, *texts, strict=False)]
    return replies


def as_object(answer: Answer) -> dict[str, Any]:
    """The reply to a single sample."""
    step, columns, row = answer.step, answer.columns, answer.results.tolist()[0]
    reply: dict[str, Any] = {"step": step, "y": row[0], "e": row[1]}
    if len(row) > 3:
        reply.update(zip(columns[2:-1], row[2:-1], strict=True))
        if "outlier" in reply:
            reply["outlier"] = reply["outlier"] == 1
    return reply
