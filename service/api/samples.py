"""Samples over HTTP. This is the hot route, so it is a bare ASGI handler."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from starlette.types import Receive, Scope, Send

from service.api.decoding import PIECE_BYTES, decode, form_of
from service.api.encoding import Form, encode, media_type
from service.api.http import is_long, read_body, respond
from service.errors import ServiceError
from service.sessions.feeding import feed
from service.sessions.hub import Hub
from service.sessions.limits import NAME_PATTERN

T = TypeVar("T")

hot_route = re.compile(rf"/v1/sessions/({NAME_PATTERN})/(samples|stream|watch)").fullmatch
_REPEAT = [(b"kafserve-repeat", b"true")]


async def post_samples(hub: Hub, name: str, scope: Scope, receive: Receive, send: Send) -> None:
    body = await read_body(scope, receive, hub.settings.max_body)
    started, form = time.perf_counter(), form_of(dict(scope["headers"]).get(b"content-type", b""))
    reply, form, is_repeat = await answer(hub, name, body, form)
    hub.metrics.http_seconds.observe(time.perf_counter() - started)
    await respond(scope, send, 200, reply, media_type(form), *_REPEAT * is_repeat)


async def answer(hub: Hub, name: str, body: bytes, form: Form) -> tuple[bytes, Form, bool]:
    message = await off_loop_if_long(hub, decode, body, form, hub.settings.max_rows)
    (outcome,) = await feed(hub, name, (message,))
    if isinstance(outcome, ServiceError):
        raise outcome
    if is_long(message):
        return await hub.in_thread(encode, outcome, message.form), message.form, outcome.is_repeat
    return encode(outcome, message.form), message.form, outcome.is_repeat


async def off_loop_if_long(hub: Hub, decoder: Callable[..., T], body: bytes, *more: Any) -> T:
    if len(body) > PIECE_BYTES:
        return await hub.in_thread(decoder, body, *more)
    return decoder(body, *more)
