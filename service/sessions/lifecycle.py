"""Creating, changing, restoring and deleting sessions, and the snapshots kept for them."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from kafcore import Config, Stream
from kafcore.stream.snapshot import read_config
from service import errors
from service.errors import ServiceError
from service.sessions.hub import Hub
from service.sessions.limits import check_config, check_new_name
from service.sessions.packing import Damage
from service.sessions.recovery import thaw
from service.sessions.session import Session
from service.sessions.views import View, describe_loaded, describe_tag
from service.store.interface import Kept

BEFORE_RESTORE = "before-restore"


async def create(hub: Hub, name: str, given: Any) -> tuple[View, bool]:
    """The session, and whether it is new."""
    config = Config.parse(given)

    async def action(session: Session) -> tuple[View, bool]:
        if session.revision is not None:
            current = session.stream.config
            if config != current and config.model_dump_json() != session.first_config:
                message = f"session {name!r} exists with another config; change or delete it"
                raise ServiceError(409, "config_conflict", message)
            return describe_loaded(session), False
        await begin_life(hub, session, config)
        return describe_loaded(session), True

    return await hub.perform(name, action)


async def begin_life(hub: Hub, session: Session, config: Config) -> None:
    """Create a session, for an action that has found it missing."""
    check_config(config, hub.settings)
    stream = Stream(config) if config.inputs is None else await hub.in_thread(Stream, config)
    await _install(hub, session, stream)


async def restore(hub: Hub, name: str, snapshot: Any, replace: bool) -> tuple[View, bool]:
    """The session, and whether it is new."""
    check_config(read_config(snapshot), hub.settings)

    async def action(session: Session) -> tuple[View, bool]:
        is_new = session.revision is None
        if not is_new and not replace:
            message = f"session {name!r} exists; add ?replace=true to replace it"
            raise ServiceError(409, "session_exists", message)
        await _install(hub, session, await hub.in_thread(Stream.restore, snapshot))
        return describe_loaded(session), is_new

    return await hub.perform(name, action)


async def roll_back(hub: Hub, name: str, tag: str) -> View:
    async def action(session: Session) -> View:
        await session.stored()
        await _install(hub, session, await kept_stream(hub, name, tag), is_rollback=True)
        return describe_loaded(session)

    return await hub.perform(name, action)


async def _install(hub: Hub, session: Session, stream: Stream, is_rollback: bool = False) -> None:
    old, is_new = session.loaded, session.revision is None
    before = Kept(old.step, time.time(), await session.pack(old)) if old else None
    snapshot = await session.pack(stream)
    if is_new:
        check_new_name(session.name, hub.settings)
        await _check_room(hub)
    if not (old and (is_rollback or old.config == stream.config)):
        session.first_config = stream.config.model_dump_json()
    write = session.stage_new_life(stream, snapshot)
    if is_new:
        hub.being_created.add(session.name)
    if before:
        write.tags[BEFORE_RESTORE] = before


async def _check_room(hub: Hub) -> None:
    """Refuse a session past the limit. The caller stages it before its next await."""
    limit = hub.settings.max_sessions
    async with hub.admitting:
        under_way = len(hub.being_created)
        if under_way + await asyncio.to_thread(hub.store.count) < limit:
            return
        # Those under way may have been counted twice.
        if await hub.read(None, hub.store.count) >= limit:
            raise errors.over_limit("there is no room for another session", "max_sessions", limit)


async def change(hub: Hub, name: str, changes: Any) -> View:
    async def action(session: Session) -> View:
        await hub.in_thread(session.stream.configure, changes)
        await session.take_checkpoint(is_update=True)
        return describe_loaded(session)

    return await hub.perform(name, action)


async def delete(hub: Hub, name: str) -> None:
    async def action(session: Session) -> None:
        if session.revision is None:
            raise errors.no_session(name)
        session.stage_new_life(None)

    await hub.perform(name, action)


async def inspect(hub: Hub, name: str, rows: int, look: Callable[[Stream], Any]) -> Any:
    """The result of a function that changes nothing and costs about as much as `rows` samples."""

    async def action(session: Session) -> Any:
        stream = session.stream
        return await session.compute(rows, lambda: look(stream))

    return await hub.perform(name, action, may_lag=True)


async def snapshot(hub: Hub, name: str) -> dict[str, Any]:
    async def action(session: Session) -> dict[str, Any]:
        stream = session.stream
        return await hub.in_thread(lambda: stream.snapshot(arrays=True))

    return await hub.perform(name, action)


async def keep(hub: Hub, name: str, tag: str) -> tuple[View, bool]:
    """Keep the present state under a tag. Returns its description, and whether the tag is new."""
    check_new_name(tag, hub.settings)

    async def action(session: Session) -> tuple[View, bool]:
        stream, tags, limit = session.stream, await _tags(session), hub.settings.max_snapshots
        if len((tags | {tag}) - {BEFORE_RESTORE}) > limit and tag not in tags:
            what = f"session {name!r} has no room for another snapshot"
            raise errors.over_limit(what, "max_snapshots", limit)
        kept = Kept(stream.step, time.time(), await session.pack(stream))
        session.stage(is_update=False).tags[tag] = kept
        return describe_tag(tag, kept.step, kept.created_at), tag not in tags

    return await hub.perform(name, action)


async def discard(hub: Hub, name: str, tag: str) -> None:
    async def action(session: Session) -> None:
        _ = session.stream
        if tag not in await _tags(session):
            raise _no_tag(name, tag)
        session.stage(is_update=False).tags[tag] = None

    await hub.perform(name, action)


async def kept_stream(hub: Hub, name: str, tag: str) -> Stream:
    kept = await asyncio.to_thread(hub.store.kept, name, tag)
    if kept is None:
        exists = await asyncio.to_thread(hub.store.summary, name)
        raise _no_tag(name, tag) if exists else errors.no_session(name)
    try:
        return await hub.in_thread(thaw, kept.snapshot)
    except Damage as damage:
        message = f"snapshot {tag!r} of session {name!r} is damaged ({damage})"
        raise ServiceError(503, "snapshot_damaged", message) from None


async def _tags(session: Session) -> set[str]:
    await session.stored()
    return {tag for tag, _, _ in await asyncio.to_thread(session.backend.store.tags, session.name)}


def _no_tag(name: str, tag: str) -> ServiceError:
    return ServiceError(404, "snapshot_not_found", f"session {name!r} has no snapshot {tag!r}")
