"""What clients can read of sessions. It comes from the store, so nothing needs to be loaded."""

from typing import Any

import numpy as np
import orjson

from kafcore import Config, KafError
from kafcore.stream.metrics import summarize
from kafcore.stream.results import as_columns
from service import errors
from service.sessions.hub import Hub
from service.sessions.packing import Damage, unpack_entries
from service.sessions.session import Session
from service.store.interface import Head, Summary

View = dict[str, Any]


def _view(name: str, config: dict[str, Any], head: Head) -> View:
    return {
        "name": name,
        "config": config,
        "step": head.step,
        "size": head.size,
        "updated_at": head.updated_at,
        "metrics": summarize(np.frombuffer(head.tally), config["coverage"] is not None),
    }


def describe_loaded(session: Session) -> View:
    return _view(session.name, session.stream.config.model_dump(), session.head)


def describe_stored(summary: Summary) -> View:
    try:
        return _view(summary.name, orjson.loads(summary.config), summary.head)
    except (ValueError, TypeError, KeyError):
        raise errors.damaged(summary.name, "its description is unreadable") from None


def describe_tag(tag: str, step: int, created_at: float) -> View:
    return {"tag": tag, "step": step, "created_at": created_at}


async def summary(hub: Hub, name: str) -> Summary:
    if found := await hub.read(name, hub.store.summary, name):
        return found
    raise errors.no_session(name)


async def listing(hub: Hub, after: str, limit: int, search: str) -> View:
    def entry(found: Summary) -> View:
        try:
            return describe_stored(found)
        except errors.ServiceError as error:
            return {"name": found.name} | error.body

    def page() -> View:
        found = hub.store.listing(after, limit + 1, search)
        return {
            "sessions": [entry(item) for item in found[:limit]],
            "next": found[limit - 1].name if len(found) > limit else None,
            "total": hub.store.count(),
        }

    return await hub.read(None, page)


async def tags(hub: Hub, name: str) -> View:
    await summary(hub, name)
    return {"snapshots": [describe_tag(*row) for row in await hub.read(name, hub.store.tags, name)]}


def history(hub: Hub, name: str, after: int, limit: int, latest: bool) -> tuple[Head, View]:
    """Up to `limit` steps past `after` as columns: the first that are kept, or the `latest`."""
    if not (found := hub.store.journal(name, after, limit, latest)):
        raise errors.no_session(name)
    (_, _, config, head), chunks = found
    try:
        columns = Config.parse(orjson.loads(config)).columns
        journal = unpack_entries(chunks) if chunks else None
    except (Damage, KafError, orjson.JSONDecodeError) as damage:
        raise errors.damaged(name, damage) from None
    if journal is None:
        return head, {column: [] for column in ("step", "t", "d", *columns)}
    after = max(after, journal.start, head.step - limit if latest else 0)
    entry = journal.between(after, after + limit)
    return head, {
        "step": np.arange(entry.start + 1, entry.step + 1),
        "t": entry.each_time().copy(),
        "d": entry.rows[:, -1].copy(),
        **as_columns(columns, entry.results),
    }
