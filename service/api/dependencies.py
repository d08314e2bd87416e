"""What the FastAPI routes share."""

from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request, Response

from service.api.asgi import query_of, read_body
from service.api.schemas import NAME_SCHEMA
from service.sessions.hub import Hub
from service.sessions.limits import check_name
from service.wire.parsing import without_mark
from service.wire.replies import to_json

_TagPath = Annotated[str, Path(examples=["commissioned"], json_schema_extra=NAME_SCHEMA)]


async def _hub(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


def _name(*examples: str) -> Any:
    """The name in a path. The reference fills in the first example."""

    async def name(name: str = Path(examples=list(examples), json_schema_extra=NAME_SCHEMA)) -> str:
        return check_name(name)

    return Depends(name)


async def _tag(tag: _TagPath) -> str:
    return check_name(tag)


async def _body(request: Request) -> bytes:
    hub = request.app.state.hub
    return without_mark(await read_body(hub, request.scope, request.receive, hub.settings.max_body))


async def check_query(request: Request) -> None:
    """Pages, probes and InfluxDB's routes take whatever their clients add."""
    if request.scope["query_string"] and request.scope["path"].startswith("/v1/"):
        declared = request.scope["route"].dependant.query_params
        query_of(request.scope, [parameter.alias for parameter in declared])


TheHub = Annotated[Hub, Depends(_hub)]
Name = Annotated[str, _name("pump")]
SeriesName = Annotated[str, _name("boiler")]
NewName = Annotated[str, _name("pump", "boiler")]
Tag = Annotated[str, Depends(_tag)]
Text = Annotated[str, Query(max_length=128, pattern=r"^[^\x00]*$")]  # a cursor or a search
Body = Annotated[bytes, Depends(_body)]


def json_response(content: Any, is_new: bool = False) -> Response:
    return Response(to_json(content), 201 if is_new else 200, media_type="application/json")
