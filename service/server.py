"""The service's life: open the store, listen, and stop within Docker's ten seconds."""

import asyncio
import contextlib
import functools
import gc
import logging
import resource
import signal
import socket
import sys

import uvicorn
import uvloop

from kafcore import Stream
from service.api.access import Guard, required_key
from service.api.app import create_app
from service.api.columns import compile_reader
from service.api.heads import Recogniser
from service.api.http_protocol import Http
from service.api.socket_protocol import Socket
from service.demo import running_demo, with_demo
from service.errors import StartError
from service.metrics import Metrics
from service.sessions.hub import Hub
from service.settings import Settings
from service.store import open_store
from service.store.interface import Store
from service.warmup import warming_in_background

log = logging.getLogger("kafserve")

_DRAIN_SECONDS, _CHECKPOINT_SECONDS = 4, 3.5


def serve(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for name in "kafserve", "kafcore":
        logging.getLogger(name).setLevel(settings.log_level.upper())
    # A busy thread must hand the interpreter's lock back to the event loop promptly.
    sys.setswitchinterval(0.0001)
    with contextlib.suppress(ValueError, OSError):
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with contextlib.closing(open_store(settings)) as store, _listen(settings) as listener:
        key = required_key(settings)
        if key and not settings.api_key:
            log.info("clients need a key; `kafserve key` prints it")
        with contextlib.nullcontext() if settings.compile_on_demand else warming_in_background():
            uvloop.run(_run(settings, store, key, listener))
    log.info("stopped")


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=4096)
    except OSError as error:
        raise StartError(f"cannot listen on {settings.host}:{settings.port}: {error}") from None


async def _run(settings: Settings, store: Store, key: str | None, listener: socket.socket) -> None:
    hub = Hub(with_demo(store) if settings.demo else store, settings, Metrics())
    server = uvicorn.Server(_uvicorn_config(hub, key))
    # uvicorn raises a signal again once it has stopped for it; there is still work to do then.
    for stop in signal.SIGTERM, signal.SIGINT:
        signal.signal(stop, server.handle_exit)
    host, port = listener.getsockname()[:2]
    scheme = "https" if settings.ssl_certfile else "http"
    log.info("listening on %s://%s:%d", scheme, f"[{host}]" if ":" in host else host, port)
    background = asyncio.create_task(_get_ready(hub))
    try:
        async with running_demo(hub):
            await server.serve([listener])
    finally:
        background.cancel()
        await hub.close(_CHECKPOINT_SECONDS)


async def _get_ready(hub: Hub) -> None:
    try:
        if not hub.settings.compile_on_demand:
            await hub.compile(Stream())
        await asyncio.to_thread(compile_reader)
    except Exception:
        log.exception("the default filter does not compile")
        return
    # Full collections would otherwise walk through all of numba's objects, stalling every client.
    gc.freeze()
    gc.set_threshold(20_000, 10, 100)
    log.info("ready")


def _uvicorn_config(hub: Hub, key: str | None) -> uvicorn.Config:
    settings, guard = hub.settings, Guard(hub.settings, key)
    config = uvicorn.Config(
        create_app(hub, guard),
        interface="asgi3",
        http=functools.partial(Http, hub, Recogniser(guard, settings)),  # type: ignore[arg-type]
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
    return config
