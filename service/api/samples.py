"""Samples over HTTP. This is the hot route, so it is a bare ASGI handler."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from starlette.types import Receive, Scope, Send

from service.api.decoding import PIECE_BYTES, SMALL_BODY, decode, decode_gateway, form_of
from service.api.encoding import Form, encode, media_type, to_json
from service.api.http import error_reply, outcome_reply, read_body, respond
from service.errors import ServiceError, over_limit
from service.sessions.feeding import Message, Outcome, feed, feed_at_once
from service.sessions.hub import Hub
from service.sessions.limits import check_name

T = TypeVar("T")

_INLINE_REPLY_ROWS = 2000
_SESSIONS_PER_TURN = 500
_REPEAT = [(b"kafserve-repeat", b"true")]


async def post_samples(hub: Hub, name: str, scope: Scope, receive: Receive, send: Send) -> None:
    body = await read_body(scope, receive, hub.settings.max_body)
    started, form = time.perf_counter(), form_of(dict(scope["headers"]).get(b"content-type", b""))
    reply, form, is_repeat = await answer(hub, name, body, form)
    hub.metrics.http_seconds.observe(time.perf_counter() - started)
    await respond(send, 200, reply, media_type(form), *_REPEAT * is_repeat)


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


def is_long(message: Message) -> bool:
    """Whether encoding the reply would hold up the event loop."""
    return message.count > _INLINE_REPLY_ROWS * (50 if message.form is Form.BINARY else 1)


async def answer_gateway(hub: Hub, body: bytes) -> bytes:
    """A reply or an error for each session's message."""
    started, limit = time.perf_counter(), hub.settings.max_gateway_sessions
    messages = await off_loop_if_long(hub, decode_gateway, body)
    if len(messages) > limit:
        raise over_limit(
            f"the body has {len(messages)} sessions", "max_gateway_sessions", limit, 413
        )

    loop = asyncio.get_running_loop()
    replies: dict[str, bytes] = {}
    finished, tasks = loop.create_future(), []

    def note(name: str, reply: bytes) -> None:
        replies[name] = reply
        if len(replies) == len(messages) and not finished.done():
            finished.set_result(None)

    async def take_turn(name: str) -> None:
        reply = b"null"
        try:
            reply, *_ = await answer(hub, check_name(name), messages[name], Form.SINGLE)
        except ServiceError as error:
            reply = error_reply(hub, error)
        finally:
            note(name, reply)

    def on_outcome(name: str, form: Form, outcome: Outcome | None) -> None:
        if outcome is None:
            tasks.append(loop.create_task(take_turn(name)))
        else:
            note(name, outcome_reply(hub, outcome, form))

    for number, (name, text) in enumerate(messages.items(), 1):
        message = _small_and_valid(hub, text)
        if not (
            message and feed_at_once(hub, name, message, partial(on_outcome, name, message.form))
        ):
            tasks.append(loop.create_task(take_turn(name)))
        if number % _SESSIONS_PER_TURN == 0:
            await asyncio.sleep(0)
    if messages:
        await finished
        await asyncio.gather(*tasks)
    hub.metrics.http_seconds.observe(time.perf_counter() - started)
    return b"{%b}" % b",".join([b"%b:%b" % (to_json(name), replies[name]) for name in messages])


def _small_and_valid(hub: Hub, text: bytes) -> Message | None:
    try:
        return decode(text, Form.SINGLE, hub.settings.max_rows) if len(text) < SMALL_BODY else None
    except ServiceError:
        return None
