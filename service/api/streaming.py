"""`/stream`: a socket's messages, answered in rounds.

A round is what has queued up. Several are under way at once, so that decoding, the filter and the
disk work side by side. They are applied in order and answered in order, and none is applied or
answered after one that has failed.
"""

import asyncio
import functools
import time
from collections import deque

from service.api.decoding import PIECE_BYTES, SMALL_BODY, decode_frame, decode_run
from service.api.encoding import Form, encode_each
from service.api.http import is_long, outcome_reply
from service.api.socket_protocol import Frame, Socket
from service.errors import ServiceError
from service.sessions.feeding import Footing, Turn, feed, feed_at_once
from service.sessions.hub import Hub
from service.sessions.messages import Answer, Message, Outcome

_MOST_ROUNDS, _MOST_BYTES = 8, 2**21


async def stream(hub: Hub, name: str, footing: Footing, socket: Socket) -> None:
    rounds: deque[_Round] = deque()  # those under way, and any that has failed

    def on_done(task: asyncio.Task[None]) -> None:
        if task.cancelled() or task.exception():
            socket.poke()
        else:
            rounds.popleft()

    def shortcut(frame: Frame) -> bool:
        return not rounds and _answer_at_once(hub, name, footing, socket, frame)

    socket.shortcut = shortcut
    try:
        while not socket.is_stopping:
            if sum(each.nbytes for each in rounds) >= _MOST_BYTES:
                await rounds[-1].task
            elif len(rounds) >= _MOST_ROUNDS:
                await rounds[0].task
            if frames := await socket.take():
                previous = rounds[-1] if rounds else None
                rounds.append(_Round(hub, name, footing, socket, frames, previous))
                rounds[-1].task.add_done_callback(on_done)
            elif not socket.is_open:
                break
            # A poke may have come with messages, which need not have reached the session.
            if socket.was_poked():
                if rounds:
                    await rounds[-1].task
                found = await hub.read(name, hub.store.summary, name)
                footing.check(name, found.head.epoch if found else None)
        if rounds:
            await rounds[-1].task
    finally:
        for unfinished in rounds:
            unfinished.task.cancel()


def _answer_at_once(hub: Hub, name: str, footing: Footing, socket: Socket, frame: Frame) -> bool:
    """Where there is nothing to wait for: the session is at hand and not durable."""
    session, started = hub.at_hand(name), time.perf_counter()
    if not (session and hub.may_lag(session)) or len(frame[1]) > SMALL_BODY:
        return False
    message = decode_frame(frame, hub.settings)
    if session.epoch != footing.epoch or footing.has_gap or isinstance(message, ServiceError):
        return False
    if not feed_at_once(session, message, functools.partial(_write, hub, socket, message), True):
        return False
    hub.metrics.socket_seconds.observe(time.perf_counter() - started)
    return True


def _write(hub: Hub, socket: Socket, message: Message, outcome: Outcome | None) -> None:
    assert outcome
    socket.write([_reply(hub, message, outcome)])


def _reply(hub: Hub, message: Message, outcome: Outcome) -> Frame:
    is_binary = message.form is Form.BINARY and not isinstance(outcome, ServiceError)
    return is_binary, outcome_reply(hub, outcome, message.form)


class _Round:
    def __init__(
        self,
        hub: Hub,
        name: str,
        footing: Footing,
        socket: Socket,
        frames: list[Frame],
        previous: "_Round | None",
    ) -> None:
        self._hub, self._name, self._footing, self._socket = hub, name, footing, socket
        self.nbytes = sum(len(payload) for _, payload in frames)
        self._previous = previous and previous.task
        self._turn: Turn = Turn(previous._turn if previous else None)
        self.task: asyncio.Task[None] = asyncio.create_task(self._answer(frames))

    async def _answer(self, frames: list[Frame]) -> None:
        started = time.perf_counter()
        is_light = sum(len(text) for is_binary, text in frames if not is_binary) <= PIECE_BYTES
        try:
            if not (is_light and await self._answer_as_one(frames)):
                await self._answer_each(frames, is_light)
        finally:
            self._turn.is_over.set()
        self._hub.metrics.socket_seconds.observe(time.perf_counter() - started)

    async def _answer_as_one(self, frames: list[Frame]) -> bool:
        """Single samples cost least as one message. False if any of them needs its own."""
        run = decode_run(frames, self._hub.settings.max_rows)
        outcomes = await self._feed([run], is_run=True) if run else []
        if not (outcomes and isinstance(outcomes[0], Answer)):
            return False
        await self._socket.give([(False, reply) for reply in encode_each(outcomes[0])])
        return True

    async def _answer_each(self, frames: list[Frame], is_light: bool) -> None:
        hub = self._hub
        outcomes: list[Outcome] = []

        def decode_all() -> list[Message | ServiceError]:
            return [decode_frame(frame, hub.settings) for frame in frames]

        decoded = decode_all() if is_light else await hub.in_thread(decode_all)
        messages = [item for item in decoded if isinstance(item, Message)]
        try:
            while rest := messages[len(outcomes) :]:
                outcomes += await self._feed(rest)
        finally:
            # Before trouble ends the socket, the messages that were stored get their replies.
            await self._follow()
            if any(map(is_long, messages)):
                await self._socket.give(await hub.in_thread(_replies, hub, decoded, outcomes))
            else:
                await self._socket.give(_replies(hub, decoded, outcomes))

    async def _feed(self, messages: list[Message], is_run: bool = False) -> list[Outcome]:
        try:
            return await feed(self._hub, self._name, messages, self._footing, self._turn, is_run)
        finally:
            await self._follow()

    async def _follow(self) -> None:
        """Wait until the previous round is answered, or share its failure."""
        if self._previous:
            await self._previous
            self._previous = self._turn.previous = None


def _replies(
    hub: Hub, decoded: list[Message | ServiceError], outcomes: list[Outcome]
) -> list[Frame]:
    frames, remaining = [], iter(outcomes)
    for item in decoded:
        if isinstance(item, ServiceError):
            frames.append((False, outcome_reply(hub, item, Form.SINGLE)))
        elif outcome := next(remaining, None):
            frames.append(_reply(hub, item, outcome))
        else:
            break
    return frames
