"""The only code that differs between the blocking and the asyncio client.

All logic is written once, as coroutines on a `Transport`. Those of the blocking transport never
suspend, so a coroutine that awaits only them runs to its end in one step, with no event loop.
"""

import asyncio
import contextlib
import functools
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

import httpx

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Socket(Protocol):
    async def send(self, message: bytes, is_text: bool) -> None: ...
    async def receive(self) -> bytes | str: ...
    async def close(self) -> None: ...


class Transport(Protocol):
    def drive(self, work: Coroutine[Any, Any, Any]) -> Any: ...
    async def request(self, method: str, url: str, **options: Any) -> httpx.Response: ...
    async def connect(self, url: str, timeout: float, **options: Any) -> Socket: ...
    async def sleep(self, seconds: float) -> None: ...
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


class BlockingTransport:
    def __init__(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    def drive(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            work.send(None)
        except StopIteration as end:
            return cast(T, end.value)
        raise RuntimeError("a blocking call tried to suspend")

    async def request(self, method: str, url: str, **options: Any) -> httpx.Response:
        return self._http.request(method, url, **options)

    async def connect(self, url: str, timeout: float, **options: Any) -> Socket:
        from websockets.sync.client import connect

        return _BlockingSocket(connect(url, **options).__enter__(), timeout)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def lock(self) -> contextlib.AbstractAsyncContextManager[Any]:
        return _ThreadLock()

    async def close(self) -> None:
        self._http.close()


class _ThreadLock:
    def __init__(self) -> None:
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        self._lock.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()


class _BlockingSocket:
    def __init__(self, socket: Any, timeout: float) -> None:
        self._socket, self._timeout = socket, timeout

    async def send(self, message: bytes, is_text: bool) -> None:
        self._socket.send(message, text=is_text)

    async def receive(self) -> bytes | str:
        return cast(bytes | str, self._socket.recv(self._timeout))

    async def close(self) -> None:
        self._socket.close()


class AsyncioTransport:
    def __init__(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    def drive(self, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        return work

    async def request(self, method: str, url: str, **options: Any) -> httpx.Response:
        return await self._http.request(method, url, **options)

    async def connect(self, url: str, timeout: float, **options: Any) -> Socket:
        from websockets.asyncio.client import connect

        return _AsyncioSocket(await connect(url, **options), timeout)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def lock(self) -> contextlib.AbstractAsyncContextManager[Any]:
        return asyncio.Lock()

    async def close(self) -> None:
        await self._http.aclose()


class _AsyncioSocket:
    def __init__(self, socket: Any, timeout: float) -> None:
        self._socket, self._timeout = socket, timeout

    async def send(self, message: bytes, is_text: bool) -> None:
        async with asyncio.timeout(self._timeout):
            await self._socket.send(message, text=is_text)

    async def receive(self) -> bytes | str:
        async with asyncio.timeout(self._timeout):
            return cast(bytes | str, await self._socket.recv())

    async def close(self) -> None:
        await self._socket.close()
