"""Routes for alarms: the list, the socket, and a new baseline."""

import asyncio
import contextlib
import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from service.alarms import vigil
from service.alarms.views import describe, describe_event
from service.api import schemas
from service.api.dependencies import Name, TheHub, json_response
from service.sessions.hub import Hub
from service.sessions.session import Session
from service.sessions.views import View, describe_loaded
from service.store.interface import Write
from service.transport.websocket import Socket
from service.wire.replies import to_json

WATCH_PATH = "/v1/alarms/watch"
_WATCH_PAGE = 500
_WATCH_INTERVAL, _POLL_INTERVAL = 0.05, 0.25  # the latter for other replicas' events

alarms = APIRouter(prefix="/v1", tags=["alarms"], responses=schemas.ERRORS)


class Moment(BaseModel):
    step: int
    t: float = Field(description="Unix seconds.")


class Alarm(BaseModel):
    id: int
    session: str = Field(examples=["pump"])
    kind: Literal[vigil.KINDS]  # type: ignore[valid-type]
    began: Moment
    ended: Moment | None = Field(description="Null while it lasts.")
    peak: float | None = Field(description="Its highest score. Null for `silent`.")
    text: str = Field(description="One sentence for a person.")


class Alarms(BaseModel):
    alarms: list[Alarm]
    next: int | None = Field(description="Pass it as `after` for the next page.")
    active: int = Field(description="All active alarms, whatever was asked for.")
    event: int = Field(description="Pass it as `after` to the socket, to miss nothing since.")


@alarms.get("/alarms", response_model=Alarms)
async def list_alarms(
    hub: TheHub,
    after: Annotated[int, Query(ge=0, lt=2**62)] = 0,
    active: bool | None = None,
    search: Annotated[str, Query(max_length=128)] = "",
    session: Annotated[str | None, Query(max_length=128)] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    latest: bool = False,
) -> Response:
    """Alarms in order of id: the first past `after`, or the `latest` ones.

    `search` keeps the sessions whose name holds it, and `session` that one alone.
    """
    log = hub.store.alarms

    def page() -> bytes:
        event = log.latest_event()
        found = log.listing(after, limit + (not latest), active, search, session, latest=latest)
        content: dict[str, Any] = {
            "alarms": [describe(alarm) for alarm in found[:limit]],
            "next": found[limit - 1].id if len(found) > limit else None,
        }
        return to_json(content | {"active": log.count_active(), "event": event})

    return Response(await hub.read(None, page), media_type="application/json")


@alarms.post("/sessions/{name}/baseline", response_model=schemas.Session)
async def renew_baseline(hub: TheHub, name: Name) -> Response:
    """Accept the present as normal: end the session's alarms, and learn its baseline anew."""

    async def action(session: Session) -> View:
        await hub.compile(session.stream)
        session.stream.accept()
        checkpoint = session.checkpoint(await session.pack(session.stream))
        session.stage_alarms(*vigil.after_ending_all(session.head, session.stream, time.time()))
        session.stage_checkpoint(checkpoint, is_update=True)
        return describe_loaded(session)

    return json_response(await hub.perform(name, action))


async def watch_alarms(hub: Hub, after: int, socket: Socket) -> None:
    """Follow the stored events. A watcher has no queue, and skips none however slow it is."""

    def poke(_: Write) -> None:
        socket.poke()

    hub.committer.alarm_listeners.add(poke)
    try:
        while socket.is_open and not socket.is_stopping:
            await socket.writable.wait()
            socket.was_poked()
            if events := await asyncio.to_thread(hub.store.alarms.events, after, _WATCH_PAGE):
                socket.write([(False, to_json(describe_event(alarm))) for alarm in events])
                after = events[-1].event
            if len(events) < _WATCH_PAGE:
                await asyncio.sleep(_WATCH_INTERVAL)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_INTERVAL if hub.store.shared else None):
                        await socket.take()
    finally:
        hub.committer.alarm_listeners.remove(poke)
