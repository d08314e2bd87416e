"""What the FastAPI routes share."""

from typing import Annotated, Any

from fastapi import Depends, Path, Request, Response

from service.api.asgi import read_body
from service.api.schemas import NAME_SCHEMA
from service.sessions.hub import Hub
from service.sessions.limits import check_name
from service.wire.replies import to_json

_NamePath = Annotated[str, Path(examples=["pump"], json_schema_extra=NAME_SCHEMA)]
_TagPath = Annotated[str, Path(examples=["commissioned"], json_schema_extra=NAME_SCHEMA)]


async def _hub(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


async def _name(name: _NamePath) -> str:
    return check_name(name)


async def _tag(tag: _TagPath) -> str:
    return check_name(tag)


async def _body(request: Request) -> bytes:
    return await read_body(request.scope, request.receive, request.app.state.hub.settings.max_body)


TheHub = Annotated[Hub, Depends(_hub)]
Name = Annotated[str, Depends(_name)]
Tag = Annotated[str, Depends(_tag)]
Body = Annotated[bytes, Depends(_body)]


def json_response(content: Any, is_new: bool = False) -> Response:
    return Response(to_json(content), 201 if is_new else 200, media_type="application/json")
