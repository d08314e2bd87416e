"""All the sources: stored, kept in memory, and counted."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

import orjson
from prometheus_client import Counter

from service import errors
from service.errors import ServiceError, StoreError
from service.sessions.hub import Hub
from service.sessions.limits import check_new_name
from service.sessions.views import View
from service.sources.definition import Definition
from service.sources.source import Source
from service.store import source_table

_COUNTING_SECONDS = 1.0


class Sources:
    def __init__(self, hub: Hub) -> None:
        self.hub, self._table = hub, hub.store.sources
        self.unmatched = Counter(
            "kafserve_unmatched_lines",
            "Lines of line protocol that were passed over, as no source has their measurement.",
            registry=hub.metrics.registry,
        )
        self.on_change: Callable[[], Awaitable[None]] | None = None
        self._sources: dict[str, Source] = {}
        self._is_current = False
        self._changing, self._counting = asyncio.Lock(), asyncio.Lock()

    async def current(self) -> dict[str, Source]:
        """Each source by name. Replicas ask the store each time, as they share it."""
        if self.hub.store.shared or not self._is_current:
            async with self._changing:
                await self._reload()
        return self._sources

    async def _reload(self) -> None:
        self._is_current, sources = False, {}
        for name, config, *_ in await asyncio.to_thread(self._table.listing):
            known = self._sources.get(name)
            is_same = known and known.stored_config == config
            sources[name] = known if known and is_same else Source(self.hub, name, config)
        self._sources, self._is_current = sources, True

    async def get(self, name: str) -> Source:
        if source := (await self.current()).get(name):
            return source
        raise _no_source(name)

    async def create(self, name: str, given: Any) -> bool:
        """Whether the source is new."""
        definition, settings = Definition.parse(given), self.hub.settings
        async with self._changing:
            await self._reload()
            is_new = name not in self._sources
            if is_new:
                check_new_name(name, settings)
                if len(self._sources) >= settings.max_sources:
                    what = "there is no room for another source"
                    raise errors.over_limit(what, "max_sources", settings.max_sources)
                self._is_current, config = False, definition.model_dump_json()
                is_new = await asyncio.to_thread(self._table.create, name, config)
        if (await self.get(name)).definition != definition:
            message = f"source {name!r} exists with another config; delete it first"
            raise ServiceError(409, "config_conflict", message)
        if is_new and definition.topic and self.on_change:
            await self.on_change()
        return is_new

    async def delete(self, name: str) -> None:
        async with self._changing:
            self._is_current = False
            if not await asyncio.to_thread(self._table.delete, name):
                raise _no_source(name)
            self._sources = {key: source for key, source in self._sources.items() if key != name}

    async def describe(self, name: str) -> View:
        await self._store_counts()
        if not (stored := await asyncio.to_thread(self._table.get, name)):
            raise _no_source(name)
        return await self.hub.read(None, self._view, stored)

    async def listing(self, after: str, limit: int, search: str) -> View:
        def page() -> View:
            stored = self._table.listing()
            found = [it for it in stored if it.name > after and search.lower() in it.name.lower()]
            return {
                "sources": [self._view(it) for it in found[:limit]],
                "next": found[limit - 1].name if len(found) > limit else None,
                "total": len(stored),
            }

        await self._store_counts()
        return await self.hub.read(None, page)

    def _view(self, stored: source_table.Source) -> View:
        return {
            "name": stored.name,
            "config": orjson.loads(stored.config),
            "messages": stored.messages,
            "sessions": self._table.sessions(stored.name),
            "rejected": stored.rejected,
            "last_error": stored.last_error and orjson.loads(stored.last_error),
        }

    async def keep_counting(self) -> None:
        try:
            while True:
                await asyncio.sleep(_COUNTING_SECONDS)
                await self._store_counts()
        finally:
            await self._store_counts()

    async def _store_counts(self) -> None:
        """Counts go to the store apart from the samples, so a crash may lose a second's worth."""
        async with self._counting:
            for source in list(self._sources.values()):
                messages, rejected, error = source.messages, source.rejected, source.last_error
                if messages or error:
                    with contextlib.suppress(StoreError):
                        counts = source.name, messages, rejected, error
                        await asyncio.to_thread(self._table.count, *counts)
                        source.messages -= messages
                        source.rejected -= rejected
                        if source.last_error is error:
                            source.last_error = None


def _no_source(name: str) -> ServiceError:
    return ServiceError(404, "source_not_found", f"there is no source {name!r}")
