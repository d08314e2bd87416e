"""`/watch`: a session's results as they are stored, for onlookers."""

import asyncio
import contextlib

from service import errors
from service.errors import ServiceError
from service.sessions import views
from service.sessions.hub import Hub
from service.store.interface import Head
from service.transport.websocket import Socket
from service.wire.replies import to_json

_WATCH_INTERVAL, _WATCH_ROWS = 0.05, 2000
_POLL_INTERVAL = 0.25  # for changes made by other replicas


async def watch(hub: Hub, name: str, head: Head, after: int | None, socket: Socket) -> None:
    """Follow the journal. A watcher has no queue: it only ever reads the latest steps."""
    seen = head.step if after is None else min(after, head.step)
    while socket.is_open and not socket.is_stopping:
        await socket.writable.wait()
        socket.was_poked()
        try:
            now, columns = await asyncio.to_thread(
                views.history, hub, name, seen, _WATCH_ROWS, True
            )
        except ServiceError as error:
            raise (errors.replaced(name) if error.status == 404 else error) from None
        if now.epoch != head.epoch:
            raise errors.replaced(name)
        if len(columns["step"]):
            skipped, seen = int(columns["step"][0]) - seen - 1, int(columns["step"][-1])
            socket.write([(False, to_json(columns | {"skipped": skipped}))])
        await asyncio.sleep(_WATCH_INTERVAL)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_POLL_INTERVAL if hub.store.shared else None):
                await socket.take()
