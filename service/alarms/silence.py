"""Finding the sessions that have fallen silent. An index names them, and none is loaded."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable

from service.alarms import vigil
from service.errors import ServiceError, StoreError
from service.sessions.hub import Hub
from service.sessions.session import Session

_INTERVAL = 0.25
_OUTAGE = 1.0  # seconds without a sign of life, past which samples may have been turned away
_AT_ONCE = 100


class Silence:
    def __init__(self, hub: Hub, is_stopping: Callable[[], bool]) -> None:
        self._hub, self._is_stopping = hub, is_stopping
        self._alive_at = time.time()
        # The end of each recent outage, and until when it matters. The first one is the start.
        self._outages = {self._alive_at: math.inf}
        self._raising: dict[str, asyncio.Task[None]] = {}

    async def keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            with contextlib.suppress(StoreError):
                await self._look()

    async def _look(self) -> None:
        now = time.time()
        names = await asyncio.to_thread(self._hub.store.overdue, now, self._listening_since(now))
        if self._hub.committer.is_failing:
            # Only a write shows that the store has recovered, and silent sessions make none.
            await asyncio.to_thread(self._hub.store.alarms.take_numbers, 1)
            self._hub.committer.note_recovery()
        self._note_life()
        for name in names:
            while len(self._raising) >= _AT_ONCE:
                await asyncio.wait(self._raising.values(), return_when=asyncio.FIRST_COMPLETED)
                self._note_life()
            if name not in self._raising:
                self._raising[name] = self._hub.spawn(self._raise(name))

    async def _raise(self, name: str) -> None:
        async def action(session: Session) -> None:
            now = time.time()
            if news := vigil.after_silence(session.head, now, self._listening_since(now)):
                session.stage_alarms(*news)

        try:
            with contextlib.suppress(ServiceError):
                await self._hub.perform(name, action, needs_stream=False)
        finally:
            del self._raising[name]

    def _listening_since(self, now: float) -> float:
        """Silence does not count while the service may not have been able to hear."""
        if self._hub.committer.is_failing or self._is_stopping() or now - self._alive_at > _OUTAGE:
            return now
        return max(end for end, until in self._outages.items() if until > now)

    def _note_life(self) -> None:
        if self._hub.committer.is_failing:
            return
        now = time.time()
        if (length := now - self._alive_at) > _OUTAGE:
            # Senders that it made overdue report more often than it lasted, so are back by then.
            recent = {end: until for end, until in self._outages.items() if until > now}
            self._outages = recent | {now: now + 2 * length}
        self._alive_at = now
