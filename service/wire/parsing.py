"""Reading JSON, with plain words for what is wrong with it."""

import codecs
import re
from itertools import chain
from typing import Any

import msgspec
import orjson

from kafcore.errors import unknown
from service.errors import ServiceError, in_row, invalid, over_limit

_LONGEST_CONFIG = 2**20
_in_column = re.compile(r"u\[(\d+)\]\[|(?:d|t|id|u\[\.\.\.\])\[(\d+)\]").match


def without_mark(text: bytes) -> bytes:
    """Some tools on Windows begin their text with a byte-order mark."""
    return text.removeprefix(codecs.BOM_UTF8)


def decode_document(body: bytes, max_nesting: int, is_config: bool = True) -> Any:
    """A config, a change or a snapshot. An empty config is `{}`."""
    if is_config and len(body) > _LONGEST_CONFIG:
        raise over_limit(f"the config has {len(body)} bytes", "fixed", _LONGEST_CONFIG, 413)
    try:
        document = orjson.loads(without_mark(body) or (b"{}" if is_config else b""))
    except orjson.JSONDecodeError as error:
        raise _unreadable(error, body) from None
    level: list[Any] = [[document]]
    for _ in range(max_nesting + 1):
        items = chain.from_iterable(each.values() if type(each) is dict else each for each in level)
        if not (level := [item for item in items if type(item) in (list, dict)]):
            return document
    message = f"the body is nested too deeply; the limit is {max_nesting} (max_nesting)"
    raise ServiceError(400, "unreadable", message)


def parse(decoder: Any, text: Any, row: int | None = None) -> Any:
    """Decode with msgspec. `row` is the text's place in its message."""
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        if field := re.match(r"Object contains unknown field `(.*)`", str(error), re.DOTALL):
            keys = [key.name for key in msgspec.structs.fields(decoder.type)]
            raise invalid(unknown("key", field[1], keys), row) from None
        problem, _, path = str(error).replace("`", "").partition(" - at $.")
        if row is None and (found := _in_column(path)):
            row = int(found[1] or found[2])
        raise invalid(f"{path or 'the message'}: {problem}", row) from None
    except (ValueError, RecursionError) as error:
        raise _unreadable(error, bytes(text), row) from None


def _unreadable(error: Exception, text: bytes, row: int | None = None) -> ServiceError:
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
    if word := re.search(rb"[\[,:]\s*-?(NaN|Infinity)\s*[\],}]", text):
        cause = f"{word[1].decode()} is not a finite number; send null for a missing value"
    return in_row(400, "unreadable", f"the body is not valid JSON: {cause}", row)
