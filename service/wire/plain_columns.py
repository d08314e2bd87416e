"""Plain JSON columns, read straight into an array: no lists, and no interpreter's lock.

It takes only `u` as rows of numbers, `d` as numbers and `after`. It gives up on anything else,
faults included, and on a number that it cannot be sure to round correctly.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled, entry_point, inlined

_FAILED = -1
_POWERS = np.array([float(10**k) for k in range(23)])  # all that a double holds exactly
_OPEN, _CLOSE, _COMMA, _MINUS, _PLUS, _POINT, _ZERO, _E = b"[],-+.0e"
_key = re.compile(rb'[ \t\r\n]*([{,])[ \t\r\n]*"(u|d|after)": ?(0|[1-9]\d{0,17})?').match
_end = re.compile(rb"[ \t\r\n]*}[ \t\r\n]*").fullmatch
_read: Callable[..., tuple[int, int, int]] | None = None


def compile_reader() -> None:
    global _read
    _read = entry_point(_read_array, "JSON", np.frombuffer(b"[]", np.uint8), 0, False, np.empty(0))


def read_columns(body: bytes) -> tuple[Array, Array, int | None] | None:
    """`u`, `d` and `after`, or None."""
    text, at = np.frombuffer(body, np.uint8), 0
    found: dict[bytes, Any] = {}
    free = np.empty(len(body) // 2)  # only the part in use is ever touched
    while _read and (match := _key(body, at)) and (match[1] == b"{") == (at == 0):
        key, at = match[2], match.end()
        if (key == b"after") != (match[3] is not None):
            return None
        if key == b"after":
            found[key] = int(match[3])
            continue
        at, count, width = _read(text, at, key == b"u", free)
        if at == _FAILED:
            return None
        found[key], free = free[:count].reshape(-1, width), free[count:]
    if b"u" in found and b"d" in found and _end(body, at):
        return found[b"u"], found[b"d"][0], found.get(b"after")
    return None


def _read_array(text: Any, at: int, is_table: bool, out: Array) -> tuple[int, int, int]:
    """Read a row, or rows of one width. Returns the place after it, the count and the width."""
    count = width = 0
    mark = _OPEN
    if is_table:
        mark, at = _next_mark(text, at)
        if mark != _OPEN:
            return _FAILED, 0, 0
    while True:
        mark, at = _next_mark(text, at)
        if mark != _OPEN:
            return _FAILED, 0, 0
        first, mark = count, _COMMA
        while mark == _COMMA:
            value, at = _number(text, _next_mark(text, at)[1] - 1)
            if math.isnan(value) or count == len(out):
                return _FAILED, 0, 0
            out[count] = value
            count += 1
            mark, at = _next_mark(text, at)
        width = width or count
        if mark != _CLOSE or count - first != width:
            return _FAILED, 0, 0
        if is_table:
            mark, at = _next_mark(text, at)
        if mark != _COMMA:
            return at if mark == _CLOSE else _FAILED, count, width


@inlined
def _byte(text: Any, at: int) -> Any:
    return np.int64(text[np.uint64(at)]) if at < len(text) else 0


@inlined
def _next_mark(text: Any, at: int) -> tuple[int, int]:
    """The next byte that is not white space, and the place after it."""
    while _byte(text, at) in (0x20, 0x0A, 0x0D, 0x09):
        at += 1
    return _byte(text, at), at + 1


@inlined
def _digits(text: Any, at: int, value: int) -> tuple[int, int]:
    """Append digits to `value`. It stops before an overflow, at a byte that no rule then takes."""
    while 0 <= _byte(text, at) - _ZERO <= 9 and value < 9 * 10**17:
        value = 10 * value + (_byte(text, at) - _ZERO)
        at += 1
    return value, at


@inlined
def _number(text: Any, at: int) -> tuple[float, int]:
    is_negative = _byte(text, at) == _MINUS
    start = at + is_negative
    whole, at = _digits(text, start, 0)
    is_valid = at > start and (at == start + 1 or _byte(text, start) != _ZERO)
    exponent = 0
    if _byte(text, at) == _POINT:
        start = at + 1
        whole, at = _digits(text, start, whole)
        is_valid, exponent = is_valid and at > start, start - at
    if _byte(text, at) | 0x20 == _E:
        sign = _byte(text, at + 1)
        start = at + 1 + (sign in (_MINUS, _PLUS))
        power, at = _digits(text, start, 0)
        is_valid, exponent = (
            is_valid and at > start,
            exponent + (-power if sign == _MINUS else power),
        )
    value = _scaled(whole, exponent) if is_valid and abs(exponent) < len(_POWERS) else math.nan
    return -value if is_negative else value, at


@compiled
def _scaled(whole: int, exponent: int) -> float:
    """whole · 10^exponent, correctly rounded; NaN where that is in doubt."""
    high, power = float(whole), float(_POWERS[abs(exponent)])
    low = whole - int(high)
    if low == 0:  # one operation on exact numbers
        return high * power if exponent > 0 else high / power
    if exponent > 0:
        return math.nan
    # Dekker's product gives the exact remainder of the division.
    quotient = high / power
    product, (a, b), (c, d) = quotient * power, _halves(quotient), _halves(power)
    error = ((a * c - product) + a * d + b * c) + b * d
    rest = (((high - product) - error) + low) / power
    value = quotient + rest * (1 + 1e-9)
    return value if value == quotient + rest * (1 - 1e-9) else math.nan


@inlined
def _halves(x: float) -> tuple[float, float]:
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high
