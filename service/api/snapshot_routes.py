"""Routes for snapshots: downloaded, uploaded, and kept on the server."""

from typing import Any

from fastapi import APIRouter, Request, Response

from service.api import schemas
from service.api.asgi import claim_of, read_body
from service.api.dependencies import Name, Tag, TheHub, json_response
from service.api.large_snapshots import decode_snapshot
from service.sessions import lifecycle, views
from service.sessions.hub import Hub
from service.wire.replies import json_pieces

snapshots = APIRouter(prefix="/v1/sessions/{name}", tags=["snapshots"], responses=schemas.ERRORS)


@snapshots.get("/snapshot", response_model=schemas.Snapshot)
async def download_snapshot(hub: TheHub, name: Name, request: Request) -> Response:
    """The session's whole state, as JSON."""
    return await _download(hub, await lifecycle.snapshot(hub, name, _reserve(request)))


@snapshots.put(
    "/snapshot",
    response_model=schemas.Session,
    responses={201: {"model": schemas.Session, "description": "Created"}},
    openapi_extra=schemas.SNAPSHOT_BODY,
)
async def restore_snapshot(
    hub: TheHub, name: Name, request: Request, replace: bool = False
) -> Response:
    """Restore under any name. `replace` first keeps the old state as `before-restore`."""
    body = await read_body(hub, request.scope, request.receive, hub.settings.max_snapshot_bytes)
    snapshot = await hub.in_coding_thread(decode_snapshot, body, hub.settings.max_nesting)
    return json_response(*await lifecycle.restore(hub, name, snapshot, replace))


@snapshots.get("/snapshots", response_model=schemas.KeptSnapshots)
async def list_kept_snapshots(hub: TheHub, name: Name) -> Response:
    """The snapshots kept on the server, oldest first."""
    return json_response(await views.tags(hub, name))


@snapshots.put(
    "/snapshots/{tag}",
    response_model=schemas.KeptSnapshot,
    responses={201: {"model": schemas.KeptSnapshot, "description": "Created"}},
)
async def keep_snapshot(hub: TheHub, name: Name, tag: Tag) -> Response:
    """Keep the present state under a tag, in place of any that had it."""
    return json_response(*await lifecycle.keep(hub, name, tag))


@snapshots.get("/snapshots/{tag}", response_model=schemas.Snapshot)
async def download_kept_snapshot(hub: TheHub, name: Name, tag: Tag, request: Request) -> Response:
    """A kept snapshot, as JSON."""
    stream = await lifecycle.kept_stream(hub, name, tag, _reserve(request))
    return await _download(hub, await hub.in_thread(lambda: stream.snapshot(arrays=True)))


@snapshots.delete("/snapshots/{tag}", status_code=204)
async def delete_kept_snapshot(hub: TheHub, name: Name, tag: Tag) -> None:
    """Delete a kept snapshot."""
    await lifecycle.discard(hub, name, tag)


@snapshots.post("/snapshots/{tag}/restore", response_model=schemas.Session)
async def roll_back(hub: TheHub, name: Name, tag: Tag) -> Response:
    """Go back to a kept snapshot, first keeping the present state as `before-restore`."""
    return json_response(await lifecycle.roll_back(hub, name, tag))


def _reserve(request: Request) -> lifecycle.Reserve:
    """A download holds a copy of the model, and its text, which is three times as long."""
    return lambda nbytes: claim_of(request.scope).hold(4 * nbytes)


async def _download(hub: Hub, snapshot: dict[str, Any]) -> Response:
    text = await hub.in_coding_thread(lambda: b"".join(json_pieces(snapshot)))
    return Response(text, media_type="application/json")
