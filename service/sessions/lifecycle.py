"""Creating, changing, restoring and deleting sessions, and the snapshots kept for them."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable
from typing import Any

from kafcore import Config, Stream
from kafcore.snapshot import read_config
from service import errors
from service.errors import ServiceError
from service.sessions.hub import Hub
from service.sessions.limits import check_config, check_new_name
from service.sessions.recovery import thaw
from service.sessions.session import Session
from service.sessions.views import View, describe_loaded, describe_stored, describe_tag
from service.store.interface import Kept
from service.store.packing import Damage

Reserve = Callable[[int], None]  # is told the bytes of a model that is to be copied, and may refuse

BEFORE_RESTORE = "before-restore"
_MOST_DISPLACED = 10  # states that restores have put aside, the latest included
_displaced = re.compile(rf"{BEFORE_RESTORE}\.(\d+)").fullmatch
_OPERATORS_KEYS = "learning", "durable", "alarm"  # of a config; they are no part of the model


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

    return await hub.perform(name, action, replaces=replace)


async def roll_back(hub: Hub, name: str, tag: str) -> View:
    async def action(session: Session) -> View:
        await session.stored()
        stream = await kept_stream(hub, name, tag)
        if choices := await _operators_choices(hub, name, stream.config):
            await hub.in_thread(stream.configure, choices)
        await _install(hub, session, stream, is_rollback=True)
        return describe_loaded(session)

    is_kept = any(tag == each[0] for each in await asyncio.to_thread(hub.store.tags, name))
    return await hub.perform(name, action, replaces=is_kept)


async def _operators_choices(hub: Hub, name: str, kept: Config) -> dict[str, Any]:
    """Where the present config differs from a kept one. The store has it even after damage."""
    if found := await asyncio.to_thread(hub.store.summary, name):
        with contextlib.suppress(ServiceError):
            now, then = describe_stored(found)["config"], kept.model_dump()
            return {key: now.get(key) for key in _OPERATORS_KEYS if now.get(key) != then.get(key)}
    return {}


async def _install(hub: Hub, session: Session, stream: Stream, is_rollback: bool = False) -> None:
    old, is_new = session.loaded, session.revision is None
    tags = await _put_aside(hub, session, old) if old else {}
    snapshot = await session.pack(stream)
    if is_new:
        check_new_name(session.name, hub.settings)
        await _check_room(hub)
    if not (old and (is_rollback or old.config == stream.config)):
        session.first_config = stream.config.model_dump_json()
    write = session.stage_new_life(stream, snapshot)
    if is_new:
        hub.being_created.add(session.name)
    write.tags.update(tags)


async def _put_aside(hub: Hub, session: Session, stream: Stream) -> dict[str, Kept | None]:
    """The changes of tags that keep a state as the latest displaced one, and number the last."""
    latest = Kept(stream.step, time.time(), await session.pack(stream))
    numbers = sorted(int(found[1]) for found in map(_displaced, await _tags(session)) if found)
    previous = await asyncio.to_thread(hub.store.kept, session.name, BEFORE_RESTORE)
    tags: dict[str, Kept | None] = {BEFORE_RESTORE: latest}
    # Retries of one rollback displace one state again and again, and must not push the others out.
    if previous and previous.snapshot != latest.snapshot:
        tags[f"{BEFORE_RESTORE}.{max(numbers, default=0) + 1}"] = previous
        tags |= {f"{BEFORE_RESTORE}.{old}": None for old in numbers[: 2 - _MOST_DISPLACED]}
    return tags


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

    await hub.perform(name, action, needs_stream=False, replaces=True)


async def snapshot(hub: Hub, name: str, reserve: Reserve) -> dict[str, Any]:
    async def action(session: Session) -> dict[str, Any]:
        reserve((stream := session.stream).nbytes)
        return await hub.in_thread(lambda: stream.snapshot(arrays=True))

    return await hub.perform(name, action)


async def keep(hub: Hub, name: str, tag: str) -> tuple[View, bool]:
    """Keep the present state under a tag. Returns its description, and whether the tag is new."""
    check_new_name(tag, hub.settings)
    if _displaced(tag):
        raise ServiceError(422, "invalid_name", f"tags like {tag!r} are for displaced states")

    async def action(session: Session) -> tuple[View, bool]:
        stream, tags, limit = session.stream, await _tags(session), hub.settings.max_snapshots
        own = [each for each in tags | {tag} if each != BEFORE_RESTORE and not _displaced(each)]
        if len(own) > limit and tag not in tags:
            what = f"session {name!r} has no room for another snapshot"
            raise errors.over_limit(what, "max_snapshots", limit)
        kept = Kept(stream.step, time.time(), await session.pack(stream))
        session.stage(is_update=False).tags[tag] = kept
        return describe_tag(tag, kept.step, kept.created_at), tag not in tags

    return await hub.perform(name, action)


async def discard(hub: Hub, name: str, tag: str) -> None:
    async def action(session: Session) -> None:
        if session.revision is None:
            raise errors.no_session(name)
        if tag not in await _tags(session):
            raise _no_tag(name, tag)
        session.stage(is_update=False).tags[tag] = None

    await hub.perform(name, action, needs_stream=False)


async def kept_stream(hub: Hub, name: str, tag: str, reserve: Reserve | None = None) -> Stream:
    kept = await asyncio.to_thread(hub.store.kept, name, tag)
    if kept is None:
        exists = await asyncio.to_thread(hub.store.summary, name)
        raise _no_tag(name, tag) if exists else errors.no_session(name)
    if reserve:
        reserve(len(kept.snapshot))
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
