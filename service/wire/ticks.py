"""A gateway's tick: one JSON object with a message for each of many sessions."""

from collections.abc import Mapping
from typing import Any

import msgspec
import orjson

from service.errors import ServiceError, invalid, over_limit
from service.settings import Settings
from service.wire.decoding import decode
from service.wire.json_samples import PIECE_BYTES, Single, checked, from_single
from service.wire.messages import Form, Message, Outcome
from service.wire.parsing import parse
from service.wire.replies import as_object, encode


class _Key:
    """A name that equals no other, so that decoding cannot drop a repeated one."""

    __slots__ = ()


class _Name(_Key, msgspec.Struct, eq=False, gc=False):
    kind: type
    name: str


_singles: Any = msgspec.json.Decoder(dict[_Key, Single], dec_hook=_Name)
_texts = msgspec.json.Decoder(dict[_Key, msgspec.Raw], dec_hook=_Name)


def decode_tick(body: bytes, settings: Settings) -> dict[str, Message | ServiceError]:
    max_rows, limit = settings.max_rows, settings.max_gateway_sessions
    members: Any
    try:  # a sample for each session is usual, and is read in one pass
        members = (_singles if len(body) <= PIECE_BYTES else _texts).decode(body)
    except (ValueError, RecursionError):
        members = parse(_texts, body)
    if len(members) > limit:
        what = f"the body has {len(members)} sessions"
        raise over_limit(what, "max_gateway_sessions", limit, 413)
    messages: dict[str, Message | ServiceError] = {}
    for key, member in members.items():
        if (name := key.name) in messages:
            raise invalid(f"session {name[:140]!r} appears twice; give it one message")
        if type(member) is not Single:
            messages[name] = decode(bytes(member), Form.SINGLE, max_rows)
            continue
        try:
            messages[name] = checked(from_single(member), max_rows)
        except ServiceError as error:
            messages[name] = error
    return messages


def encode_tick(
    messages: Mapping[str, Message | ServiceError], outcomes: Mapping[str, list[Outcome]]
) -> bytes:
    replies: dict[str, Any] = {}
    for name, message in messages.items():
        if isinstance(message, ServiceError):
            replies[name] = message.body
        elif isinstance(outcome := outcomes[name][0], ServiceError):
            replies[name] = outcome.body
        elif message.form is Form.SINGLE:
            replies[name] = as_object(outcome)
        else:
            replies[name] = orjson.Fragment(encode(outcome, message.form))
    return orjson.dumps(replies)
