"""A gateway's tick: a message for each of many sessions, in one request."""

import asyncio
import time
from functools import partial

from service.api.decoding import SMALL_BODY, decode, decode_gateway
from service.api.encoding import Form, to_json
from service.api.http import error_reply, outcome_reply
from service.api.samples import answer, off_loop_if_long
from service.errors import ServiceError, over_limit
from service.sessions.feeding import feed_at_once
from service.sessions.hub import Hub
from service.sessions.limits import check_name
from service.sessions.messages import Message, Outcome

# Others get a turn after so many rows, where each message counts as some more.
_ROWS_PER_TURN, _ROWS_PER_MESSAGE = 6000, 10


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

    rows = 0
    for name, text in messages.items():
        session = hub.at_hand(name)
        message = _small_and_valid(hub, text) if session else None
        if (
            session
            and message
            and feed_at_once(session, message, partial(on_outcome, name, message.form))
        ):
            rows += message.count
        else:
            tasks.append(loop.create_task(take_turn(name)))
        if (rows := rows + _ROWS_PER_MESSAGE) >= _ROWS_PER_TURN:
            rows = 0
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
