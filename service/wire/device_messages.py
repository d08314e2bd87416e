"""The payloads that devices publish, and the replies to their messages."""

from typing import Any

from service.errors import ServiceError
from service.wire.messages import Outcome
from service.wire.parsing import decode_document
from service.wire.replies import as_object


def decode_payload(payload: bytes | bytearray, max_nesting: int) -> Any:
    """JSON messages, or a bare value as the field `value`."""
    text = payload.decode("utf-8-sig", "replace").strip()
    if text.startswith(("{", "[")):
        return decode_document(text.encode(), max_nesting, False)
    return {"value": text.strip('"')}


def reply_to(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, ServiceError):
        return outcome.body
    if not len(outcome.results):  # the session has seen its time
        return {"step": outcome.step, "y": None, "e": None, "ignored": "stale"}
    return as_object(outcome)
