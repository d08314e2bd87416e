"""Routes about the service itself."""

import asyncio

import prometheus_client
from fastapi import APIRouter, Response

from kafcore import ALGORITHMS
from service.api import schemas
from service.api.dependencies import TheHub, json_response
from service.errors import ServiceError

service = APIRouter(tags=["service"], responses=schemas.ERRORS)


@service.get("/v1/algorithms", response_model=schemas.Algorithms)
async def list_algorithms() -> Response:
    """Each filter, with its parameters' schema and its source."""
    entries = [
        {
            "name": name,
            "description": (algorithm.__doc__ or "").partition("\n")[0],
            "citation": algorithm.citation,
            "params": algorithm.model_json_schema(),
            "adjustable": algorithm.adjustable_fields(),
        }
        for name, algorithm in ALGORITHMS.items()
    ]
    return json_response({"algorithms": entries})


@service.get("/health/live", response_model=schemas.Health)
async def live() -> Response:
    """Answers whenever the process does, even while it compiles."""
    return json_response({"status": "ok"})


@service.get("/health/ready", response_model=schemas.Health)
async def ready(hub: TheHub) -> Response:
    """Answers 200 once the default filter is compiled, while the store can be read."""
    if not (hub.compiled or hub.settings.compile_on_demand):
        message = "compiling the filters, which takes up to half a minute at the first start"
        raise ServiceError(503, "compiling", message)
    await asyncio.to_thread(hub.store.check)
    return json_response({"status": "ok"})


@service.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"example": "kafserve_samples_total 1200.0"}}}},
)
async def metrics(hub: TheHub) -> Response:
    """Prometheus metrics."""
    text = await asyncio.to_thread(prometheus_client.generate_latest, hub.metrics.registry)
    return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)
