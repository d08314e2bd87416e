"""Reading JSON, with plain words for what is wrong with it."""

import re
from itertools import chain
from typing import Any

import msgspec
import orjson

from kafcore.errors import unknown
from service.errors import ServiceError, invalid, over_limit

_LONGEST_CONFIG = 2**20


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


def parse(decoder: Any, text: Any, place: str = "") -> Any:
    """Decode with msgspec. `place` begins any complaint."""
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        if field := re.match(r"Object contains unknown field `(.*)`", str(error), re.DOTALL):
            keys = [key.name for key in msgspec.structs.fields(decoder.type)]
            raise invalid(place + unknown("key", field[1], keys)) from None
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
