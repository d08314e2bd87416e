"""Routes for sessions and their samples."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from kafcore import Stream
from service import errors
from service.api import schemas
from service.api.asgi import off_loop_if_long
from service.api.dependencies import Body, Name, TheHub, json_response
from service.api.sample_routes import answer_tick
from service.sessions import lifecycle, views
from service.sessions.limits import check_config
from service.store.interface import KEPT_STEPS
from service.wire.decoding import decode_inputs
from service.wire.messages import Form
from service.wire.parsing import decode_document

sessions = APIRouter(prefix="/v1/sessions", tags=["sessions"], responses=schemas.ERRORS)
data = APIRouter(prefix="/v1", tags=["samples"], responses=schemas.ERRORS)

_Text = Query(max_length=128, pattern=r"^[^\x00]*$")


@sessions.get("", response_model=schemas.Sessions)
async def list_sessions(
    hub: TheHub,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    after: Annotated[str, _Text] = "",
    search: Annotated[str, _Text] = "",
) -> Response:
    """Sessions in order of name. `search` keeps the names that hold it, in any letter case."""
    return json_response(await views.listing(hub, after, limit, search))


@sessions.put(
    "/{name}",
    response_model=schemas.Session,
    responses={201: {"model": schemas.Session, "description": "Created"}},
    openapi_extra=schemas.CONFIG_BODY,
)
async def create_session(hub: TheHub, name: Name, body: Body) -> Response:
    """Create a session. Its first or its current config, sent again, leaves it untouched."""
    return json_response(
        *await lifecycle.create(hub, name, decode_document(body, hub.settings.max_nesting))
    )


@sessions.get("/{name}", response_model=schemas.Session)
async def read_session(hub: TheHub, name: Name) -> Response:
    """A session's config, step, size and running metrics."""
    return json_response(views.describe_stored(await views.summary(hub, name)))


@sessions.patch("/{name}", response_model=schemas.Session, openapi_extra=schemas.CHANGE_BODY)
async def change_session(hub: TheHub, name: Name, body: Body) -> Response:
    """Change `learning`, `durable` or an adjustable parameter in mid-stream."""
    return json_response(
        await lifecycle.change(hub, name, decode_document(body, hub.settings.max_nesting))
    )


@sessions.delete("/{name}", status_code=204)
async def delete_session(hub: TheHub, name: Name) -> None:
    """Delete a session with its history and its kept snapshots."""
    await lifecycle.delete(hub, name)


@data.post(
    "/sessions/{name}/samples",
    response_model=schemas.Reply | list[schemas.Reply],
    responses={200: {"content": schemas.OTHER_FORMATS}},
    openapi_extra=schemas.SAMPLES_BODY,
)
async def send_samples(name: Name) -> None:
    """Predict each sample, then learn from it. The reply has the form of the message.

    The WebSocket `/v1/sessions/{name}/stream` takes the same messages and may be pipelined;
    `/v1/sessions/{name}/watch` shows the results to onlookers.
    """
    raise AssertionError("this route only documents, and refuses names; `post_samples` serves")


@data.post(
    "/samples",
    response_model=dict[str, schemas.Reply | list[schemas.Reply] | schemas.Error],
    openapi_extra=schemas.GATEWAY_BODY,
)
async def send_to_many_sessions(hub: TheHub, body: Body) -> Response:
    """A gateway's tick: a message for each session, and a reply or an error for each."""
    return Response(await answer_tick(hub, body), media_type="application/json")


@data.post(
    "/sessions/{name}/predict",
    response_model=schemas.Prediction,
    openapi_extra=schemas.PREDICT_BODY,
)
async def predict(hub: TheHub, name: Name, body: Body) -> Response:
    """The output for a row or for rows. Changes nothing."""
    message = await off_loop_if_long(hub, decode_inputs, body, hub.settings.max_rows)

    def evaluate(stream: Stream) -> object:
        batch = message.batch_for(stream.config)
        if stream.config.inputs is None:
            check_config(stream.config_after(batch), hub.settings)
        y = stream.evaluate(batch)
        return float(y[0]) if message.form is Form.SINGLE else y

    return json_response({"y": await lifecycle.inspect(hub, name, message.count, evaluate)})


@data.get("/sessions/{name}/forecast", response_model=schemas.Prediction)
async def forecast(hub: TheHub, name: Name, steps: Annotated[int, Query(ge=1)] = 1) -> Response:
    """The next values of a session that has only lags for inputs. Changes nothing."""
    if steps > (limit := hub.settings.max_forecast):
        raise errors.over_limit(f"steps is {steps}", "max_forecast", limit)
    y = await lifecycle.inspect(hub, name, steps, lambda stream: stream.forecast(steps))
    return json_response({"y": y})


@data.get("/sessions/{name}/history", response_model=schemas.History)
async def history(
    hub: TheHub,
    name: Name,
    after: Annotated[int | None, Query(ge=0, le=2**53)] = None,
    limit: Annotated[int, Query(ge=1, le=KEPT_STEPS)] = 1000,
) -> Response:
    """The steps that follow `after`, or without it the latest. The last 10,000 are kept."""
    _, columns = await hub.read(name, views.history, hub, name, after or 0, limit, after is None)
    return json_response(columns)
