"""What the blocking and the asyncio client must each provide, and all else builds on.

All logic is written once, as coroutines on a `Transport`. Those of the blocking transport never
suspend, so a coroutine that awaits only them runs to its end in one step, with no event loop.
"""

import contextlib
import functools
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from kafclient.errors import Unavailable, from_response, no_answer
from kafclient.exchange import Reply, Request
from kafclient.route import Route

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Work = Callable[[], Coroutine[Any, Any, None]]


class SocketClosed(Exception):
    """The socket broke or timed out, or the service closed it with `code`."""

    code: int | None = None


class Socket(Protocol):
    async def send(self, message: bytes, is_text: bool) -> None: ...
    async def receive(self) -> bytes | str: ...
    async def close(self) -> None: ...


class Transport(Protocol):
    def drive(self, work: Coroutine[Any, Any, Any]) -> Any: ...
    async def request(self, request: Request) -> Reply: ...
    async def connect(self, path: str, most_queued: int | None) -> Socket: ...
    async def sleep(self, seconds: float) -> None: ...
    def later(self, seconds: float, work: Work) -> object: ...
    def lock(self) -> contextlib.AbstractAsyncContextManager[Any]: ...
    async def close(self) -> None: ...


class Blocking:
    """Marks a class whose operations return their results."""


class Awaiting:
    """Marks a class whose operations are to be awaited."""


class Operation(Protocol[P, T_co]):
    @overload
    def __get__(self, instance: Blocking, owner: Any) -> Callable[P, T_co]: ...
    @overload
    def __get__(self, instance: Awaiting, owner: Any) -> Callable[P, Coroutine[Any, Any, T_co]]: ...


def operation(work: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> Operation[P, T]:
    """Make a coroutine the public method of both the blocking and the asyncio class."""

    @functools.wraps(work)
    def method(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> Any:
        return self._link.transport.drive(work(self, *arguments, **keywords))

    return cast(Operation[P, T], method)


@contextlib.contextmanager
def opening(route: Route, path: str, most_queued: int | None) -> Iterator[dict[str, Any]]:
    """Gives the arguments of websockets' `connect`, and turns its failures into ours."""
    from websockets.exceptions import InvalidStatus, WebSocketException

    tls = {"ssl": route.tls, "proxy_ssl": route.proxy_tls}
    try:
        yield {
            "uri": "ws" + route.url.removeprefix("http") + path,
            "additional_headers": route.headers,
            "proxy": route.proxy,
            "open_timeout": route.timeout,
            "close_timeout": 1,
            "compression": None,
            "max_size": None,
            "max_queue": most_queued,
            "ping_interval": None,  # a backlog would delay the pongs
        } | {name: context for name, context in tls.items() if context}
    except InvalidStatus as denial:
        response = denial.response
        raise from_response(response.status_code, bytes(response.body), route.url) from None
    except (OSError, WebSocketException) as error:
        raise no_answer(route.url, error, Unavailable) from error


@contextlib.contextmanager
def noticing_breaks() -> Iterator[None]:
    from websockets.exceptions import WebSocketException

    try:
        yield
    except (OSError, WebSocketException) as error:
        closed = SocketClosed(str(error) or type(error).__name__)
        closed.code = getattr(getattr(error, "rcvd", None), "code", None)
        raise closed from error
