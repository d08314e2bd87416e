"""Bounded request bodies and plain responses, at the level of ASGI."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from starlette.types import Receive, Scope, Send

from service.errors import ServiceError, too_large
from service.sessions.hub import Hub
from service.wire.json_samples import PIECE_BYTES
from service.wire.replies import to_json

T = TypeVar("T")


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
    more: Sequence[tuple[bytes, bytes]] = (),
) -> None:
    """Answer a request, or deny a WebSocket."""
    prefix = "websocket." * (scope["type"] == "websocket")
    headers = [(b"content-type", media_type), (b"content-length", b"%d" % len(body)), *more]
    await send({"type": f"{prefix}http.response.start", "status": status, "headers": headers})
    await send({"type": f"{prefix}http.response.body", "body": body})


async def off_loop_if_long(hub: Hub, decoder: Callable[..., T], body: bytes, *more: Any) -> T:
    if len(body) > PIECE_BYTES:
        return await hub.in_thread(decoder, body, *more)
    return decoder(body, *more)


def count_error(hub: Hub, error: ServiceError) -> dict[str, Any]:
    """The body of an error that is about to be sent."""
    hub.metrics.errors.labels(error.code).inc()
    return error.body


async def refuse(hub: Hub, scope: Scope, send: Send, error: ServiceError) -> None:
    challenge = [(b"www-authenticate", b"Bearer")] * (error.status == 401)
    body = to_json(count_error(hub, error))
    await respond(scope, send, error.status, body, b"application/json", challenge)
