"""A uvicorn server with this package's protocols."""

import functools
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp, Scope

from service.errors import StartError
from service.settings import Settings
from service.transport.heads import Recogniser, Shortcut
from service.transport.http import Http
from service.transport.websocket import Socket

_DRAIN_SECONDS = 4


def create_server(
    app: ASGIApp, shortcut_for: Callable[[Scope], Shortcut | None], settings: Settings
) -> uvicorn.Server:
    recogniser = Recogniser(shortcut_for, settings.max_body)
    config = uvicorn.Config(
        app,
        interface="asgi3",
        http=functools.partial(Http, recogniser),  # type: ignore[arg-type]
        ws=Socket,
        ws_max_size=settings.max_body,
        ws_per_message_deflate=False,
        ws_ping_timeout=None,  # a backlog delays pongs, and must not close a live client
        lifespan="off",
        workers=1,
        backlog=4096,
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        ssl_certfile=settings.ssl_certfile,
        ssl_keyfile=settings.ssl_keyfile,
    )
    try:
        config.load()
    except OSError as error:
        raise StartError(f"cannot load the TLS certificate or its key: {error}") from None
    return uvicorn.Server(config)
