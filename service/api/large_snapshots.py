"""Reading a large snapshot in a process of its own, as parsing holds the interpreter's lock."""

import contextlib
import pickle
import subprocess
import sys
from typing import Any

import numpy as np

from service.errors import ServiceError
from service.wire.parsing import decode_document

_LARGE = 2**21
_LONG_LIST = 1000  # numbers


def decode_snapshot(body: bytes, max_nesting: int) -> Any:
    """This blocks, but lets other threads run."""
    if len(body) < _LARGE:
        return decode_document(body, max_nesting, is_config=False)
    command = [sys.executable, "-P", "-m", __name__, str(max_nesting)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert reader.stdin and reader.stdout
        with reader.stdin:
            reader.stdin.write(body)
        snapshot, refusal = pickle.load(reader.stdout)  # written below, never by a client
    if refusal:
        raise ServiceError(*refusal)
    return snapshot


def _with_arrays(value: Any) -> Any:
    """Long lists and tables of floats as arrays, which cross to the service in one piece."""
    if type(value) is dict:
        return {key: _with_arrays(item) for key, item in value.items()}
    first, count = value, 1
    while type(first) is list and first:
        first, count = first[0], count * len(first)
    if count >= _LONG_LIST and (first is None or type(first) is float):
        with contextlib.suppress(TypeError, ValueError):
            return np.array(value, np.float64)
    return value


if __name__ == "__main__":
    outcome: Any
    try:
        document = decode_document(sys.stdin.buffer.read(), int(sys.argv[1]), is_config=False)
        outcome = _with_arrays(document), None
    except ServiceError as error:
        outcome = None, (error.status, error.code, str(error))
    pickle.dump(outcome, sys.stdout.buffer, protocol=5)
