"""Samples over HTTP. A session's own route is the hot one, so it bypasses FastAPI."""

import re
import time

from starlette.types import Receive, Scope, Send

from service.api.access import Guard
from service.api.asgi import count_error, off_loop_if_long, read_body, respond
from service.errors import ServiceError
from service.sessions.hub import Hub
from service.sessions.ingest import Outcomes, begin_ingest, ingest
from service.sessions.limits import NAME_PATTERN
from service.transport.heads import Reply, Respond, Shortcut
from service.wire.decoding import decode, form_of
from service.wire.messages import Form, Message, Outcome
from service.wire.replies import encode, is_long, media_type, to_json
from service.wire.ticks import decode_tick, encode_tick

hot_route = re.compile(rf"/v1/sessions/({NAME_PATTERN})/(samples|stream|watch)").fullmatch
_REPEAT = [(b"kafserve-repeat", b"true")]


async def post_samples(hub: Hub, name: str, scope: Scope, receive: Receive, send: Send) -> None:
    body = await read_body(scope, receive, hub.settings.max_body)
    started = time.perf_counter()
    message = await off_loop_if_long(hub, decode, body, _form(scope), hub.settings.max_rows)
    if isinstance(message, ServiceError):
        raise message
    (outcome,) = (await ingest(hub, {name: (message,)}))[name]
    arguments = hub, outcome, message.form, started
    reply = await hub.in_thread(_reply, *arguments) if is_long(message) else _reply(*arguments)
    await respond(scope, send, *reply)


def shortcut_for(hub: Hub, guard: Guard, scope: Scope) -> Shortcut | None:
    """`post_samples` without a task, for the small requests that have this head."""
    route = hot_route(scope["path"])
    if not route or route[2] != "samples" or b"origin" in dict(scope["headers"]):
        return None
    try:
        guard.check(scope)
    except ServiceError:
        return None
    name, form, max_rows = route[1], _form(scope), hub.settings.max_rows

    def shortcut(body: bytes, send: Respond) -> None:
        started, message = time.perf_counter(), decode(body, form, max_rows)
        if isinstance(message, ServiceError):
            return send(_reply(hub, message, form, started))

        def on_done(outcomes: Outcomes) -> None:
            send(_reply(hub, outcomes[name][0], message.form, started))

        begin_ingest(hub, {name: (message,)}, on_done)
        return hub.committer.keep_busy()

    return shortcut


def _form(scope: Scope) -> Form:
    return form_of(dict(scope["headers"]).get(b"content-type", b""))


def _reply(hub: Hub, outcome: Outcome, form: Form, started: float) -> Reply:
    if isinstance(outcome, ServiceError):
        return outcome.status, to_json(count_error(hub, outcome)), b"application/json", ()
    body = encode(outcome, form)
    hub.metrics.http_seconds.observe(time.perf_counter() - started)
    return 200, body, media_type(form), _REPEAT * outcome.is_repeat


async def answer_tick(hub: Hub, body: bytes) -> bytes:
    """A reply or an error for each session's message."""
    started = time.perf_counter()
    decoded = await off_loop_if_long(hub, decode_tick, body, hub.settings)
    messages = {name: (each,) for name, each in decoded.items() if type(each) is Message}
    outcomes = await ingest(hub, messages)
    for each in *decoded.values(), *(own[0] for own in outcomes.values()):
        if isinstance(each, ServiceError):
            count_error(hub, each)
    reply = await off_loop_if_long(hub, lambda _: encode_tick(decoded, outcomes), body)
    hub.metrics.http_seconds.observe(time.perf_counter() - started)
    return reply
