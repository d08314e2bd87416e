"""What clients can read of sessions. Nearly all comes from the store, with nothing loaded."""

import contextlib
import functools
from typing import Any

import numpy as np
import orjson

from kafcore import Config, KafError
from kafcore.stream.layout import COLUMNS, TARGET
from kafcore.stream.metrics import summarize
from kafcore.stream.rows import is_label
from service import errors
from service.sessions.hub import Hub
from service.sessions.session import Session, insight
from service.store.interface import Head, Summary
from service.store.journal import span, unpack_entries
from service.store.packing import Damage
from service.wire.binary import binary_columns
from service.wire.replies import plain_column, reply_columns

View = dict[str, Any]


@functools.lru_cache(128)
def _stored_config(text: str) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The config and its columns. A fleet's sessions share a few."""
    config = Config.parse(orjson.loads(text))
    return config.model_dump(), config.columns


def _view(name: str, config: dict[str, Any], columns: tuple[str, ...], head: Head) -> View:
    return {
        "name": name,
        "config": config,
        "step": head.step,
        "size": head.size,
        "updated_at": head.updated_at,
        "latest_t": head.latest_t,
        "columns": [name for name, _, _ in reply_columns(columns)],
        "binary_columns": binary_columns(columns),
        "metrics": summarize(np.frombuffer(head.tally), config["coverage"] is not None),
        "cycles": [],
        "relevance": None,
    }


def describe_loaded(session: Session) -> View:
    stream = session.stream
    view = _view(session.name, stream.config.model_dump(), stream.columns, session.head)
    return _with_insight(view, insight(stream))


def _with_insight(view: View, told: dict[str, Any]) -> View:
    return view | told | {"step": view["step"]}


def describe_stored(summary: Summary) -> View:
    try:
        view = _view(summary.name, *_stored_config(summary.config), summary.head)
        return _with_insight(view, dict(orjson.loads(summary.insight)))
    except (ValueError, TypeError, KeyError):
        raise errors.damaged(summary.name, "its description is unreadable") from None


async def describe(hub: Hub, name: str) -> View:
    """The store has the insight of the last checkpoint. After a crash, a replay has the rest."""
    view = describe_stored(found := await summary(hub, name))
    if (session := hub.at_hand(name)) and session.epoch == found.head.epoch:
        return _with_insight(view, insight(session.stream))
    is_behind = orjson.loads(found.insight).get("step") != found.head.step
    if is_behind and view["config"]["algorithm"] == "auto" and not hub.holds(name):

        async def action(session: Session) -> View:
            return describe_loaded(session)

        with contextlib.suppress(errors.ServiceError):
            return await hub.perform(name, action)
    return view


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
    head, chunks = found[0].head, found[1]
    try:
        own, entries = _stored_config(found[0].config)[1], unpack_entries(chunks)
    except (Damage, KafError, orjson.JSONDecodeError) as damage:
        raise errors.damaged(name, damage) from None
    columns = tuple(name for name, column in COLUMNS.items() if name in own or column.is_rare)
    after = max(after, entries[0].start if entries else 0, head.step - limit if latest else 0)
    if not (entry := span(entries, after, after + limit, columns)):
        return head, {column: [] for column in ("step", "t", "d", *columns)} | {"timed": False}
    view: View = {
        "step": np.arange(entry.start + 1, entry.step + 1),
        "t": entry.each_time(),
        "d": entry.rows[:, TARGET].copy(),
        **{key: plain_column(COLUMNS[key], entry.results[:, j]) for j, key in enumerate(columns)},
        "timed": entry.t is not None and not np.isnan(entry.t[-1]),
    }
    if entry.ids and any(entry.ids):
        view |= {"id": entry.ids, "is_label": list(map(is_label, entry.rows, entry.ids))}
    return head, view
