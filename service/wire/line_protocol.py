"""InfluxDB's line protocol."""

import math
import re
from typing import Any

import msgspec
from line_protocol_parser import LineFormatError, parse_line

from kafcore.errors import unknown
from kafcore.stream.times import LATEST
from service.errors import invalid

_NANOSECONDS = {"n": 1, "ns": 1, "u": 10**3, "us": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
# A string field may hold line breaks.
_LINE = re.compile(rb'((?:[^\n\\=]++|\\[^\n]|="(?:[^"\\]++|\\[\s\S])*+"|[=\\])*+)(?:\n|\Z)')
_Fault = tuple[str, str]  # a measurement, and what is wrong with a line of it


class Line(msgspec.Struct, gc=False):
    device: tuple[str, ...]  # the tags' values, in order of key
    fields: dict[str, Any]
    t: float  # NaN if the line has none


def decode_lines(body: bytes, precision: str) -> tuple[dict[str, list[Line]], list[_Fault]]:
    """The lines of each measurement, and what is wrong with each of the others."""
    if precision not in _NANOSECONDS:
        raise invalid(unknown("precision", precision, _NANOSECONDS))
    unit, faults = _NANOSECONDS[precision], []
    measurements: dict[str, list[Line]] = {}
    timed: dict[tuple[str, tuple[str, ...], float], Line] = {}
    for number, text in enumerate(_LINE.findall(body) if b'"' in body else body.split(b"\n"), 1):
        try:
            if not (point := (text := text.strip()) and parse_line(text)):
                continue
            tags, stamp = point["tags"], point["time"]
            t = math.nan if stamp is None else (stamp * unit + 500) // 1000 / 1e6
            if abs(t) >= LATEST:
                raise ValueError(f"the time is out of range for the precision {precision}")
        except (LineFormatError, ValueError) as error:
            measurement = re.split(rb"[, ]", text, maxsplit=1)[0].decode(errors="replace")
            faults.append((measurement, f"line {number}: {error}"))
            continue
        device = tuple([tags[key] for key in sorted(tags)] if len(tags) > 1 else tags.values())
        line = Line(device, point["fields"], t)
        # Lines of one series and time are one point, as in InfluxDB.
        first = line if stamp is None else timed.setdefault((point["measurement"], device, t), line)
        if first is line:
            measurements.setdefault(point["measurement"], []).append(line)
        else:
            first.fields |= line.fields
    return measurements, faults
