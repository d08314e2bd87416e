"""The binary form: a header of two int64, then rows of float64."""

import struct

import numpy as np

from kafcore.stream.rows import Batch
from service.errors import ServiceError
from service.wire.messages import Answer, Form, Message

_HEADER = struct.Struct("<qq")


def decode_binary(body: bytes) -> Message:
    if len(body) < _HEADER.size:
        raise ServiceError(400, "unreadable", "a binary message starts with a 16-byte header")
    after, columns = _HEADER.unpack_from(body)
    size = len(body) - _HEADER.size
    if not 0 < columns < 2**31 or size % (8 * columns):
        message = f"{size} bytes of float64 do not make whole rows of {columns} columns"
        raise ServiceError(400, "unreadable", message)
    rows = np.frombuffer(body, np.float64, offset=_HEADER.size).reshape(-1, columns)
    return Message(Form.BINARY, len(rows), Batch(rows), None if after == -1 else after)


def encode_binary(answer: Answer) -> bytes:
    count = len(answer.columns) - 1 - ("variance" in answer.columns)
    return _HEADER.pack(answer.step, count) + answer.results[:, :count].tobytes()
