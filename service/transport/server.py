"""A uvicorn server with this package's protocols."""

import functools
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Scope

from service.errors import StartError
from service.settings import Settings
from service.transport.connection import Connection, Traffic
from service.transport.heads import Recogniser, Shortcut
from service.transport.http import Http
from service.transport.websocket import Socket

_DRAIN_SECONDS = 4


class _Server(uvicorn.Server):
    traffic: Traffic

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:  # uvicorn ticks ten times a second
            self.traffic.drop_the_stuck()
        return await super().on_tick(counter)


def create_server(
    app: ASGIApp, shortcut_for: Callable[[Scope], Shortcut | None], settings: Settings
) -> uvicorn.Server:
    recogniser, traffic = Recogniser(shortcut_for, settings.max_body), Traffic(settings)

    def connection(**keywords: Any) -> Connection:
        return Connection(traffic, functools.partial(Http, recognise=recogniser, **keywords))

    config = uvicorn.Config(
        app,
        interface="asgi3",
        http=connection,  # type: ignore[arg-type]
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
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        ssl_certfile=settings.ssl_certfile,
        ssl_keyfile=settings.ssl_keyfile,
    )
    try:
        config.load()
    except OSError as error:
        raise StartError(f"cannot load the TLS certificate or its key: {error}") from None
    server = _Server(config)
    server.traffic = traffic
    return server
