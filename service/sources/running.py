"""The sources' work in the background, for as long as the service runs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from service.sources.mqtt import Listener
from service.sources.registry import Sources


@contextlib.asynccontextmanager
async def running_sources(sources: Sources) -> AsyncIterator[None]:
    jobs = [sources.keep_counting]
    if url := sources.hub.settings.mqtt:
        listener = Listener(sources, url)
        sources.on_change = listener.subscribed
        jobs.append(listener.run)
    tasks = [asyncio.create_task(job()) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=1)
