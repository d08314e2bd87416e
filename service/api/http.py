"""Bounded request bodies and plain responses, at the level of ASGI."""

from starlette.types import Receive, Scope, Send

from service.api.encoding import Form, encode, to_json
from service.errors import ServiceError, too_large
from service.sessions.hub import Hub
from service.sessions.messages import Message, Outcome

_INLINE_REPLY_ROWS = 2000


async def read_body(scope: Scope, receive: Receive, limit: int) -> bytes:
    size, parts = 0, []
    for key, value in scope["headers"]:
        if key == b"content-length" and int(value) > limit:
            raise too_large("the body", limit)
    while True:
        event = await receive()
        if event["type"] == "http.disconnect":
            raise ServiceError(400, "unreadable", "the connection closed before the body ended")
        parts.append(event["body"])
        size += len(event["body"])
        if size > limit:
            raise too_large("the body", limit)
        if not event["more_body"]:
            return b"".join(parts)


async def respond(
    scope: Scope,
    send: Send,
    status: int,
    body: bytes,
    media_type: bytes,
    *more: tuple[bytes, bytes],
) -> None:
    """Answer a request, or deny a WebSocket."""
    prefix = "websocket." * (scope["type"] == "websocket")
    headers = [(b"content-type", media_type), (b"content-length", b"%d" % len(body)), *more]
    await send({"type": f"{prefix}http.response.start", "status": status, "headers": headers})
    await send({"type": f"{prefix}http.response.body", "body": body})


def is_long(message: Message) -> bool:
    """Whether encoding the reply would hold up the event loop."""
    return message.count > _INLINE_REPLY_ROWS * (50 if message.form is Form.BINARY else 1)


def error_reply(hub: Hub, error: ServiceError) -> bytes:
    hub.metrics.errors.labels(error.code).inc()
    return to_json(error.body)


def outcome_reply(hub: Hub, outcome: Outcome, form: Form) -> bytes:
    return error_reply(hub, outcome) if isinstance(outcome, ServiceError) else encode(outcome, form)


async def refuse(hub: Hub, scope: Scope, send: Send, error: ServiceError) -> None:
    challenge = [(b"www-authenticate", b"Bearer")] * (error.status == 401)
    body = error_reply(hub, error)
    await respond(scope, send, error.status, body, b"application/json", *challenge)
