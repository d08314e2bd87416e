"""The transport of the asyncio client."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import Any, cast

from kafclient.exchange import Httpx, Reply, Request
from kafclient.route import Route
from kafclient.transport import Socket, T, Work, noticing_breaks, opening


class AsyncioTransport:
    def __init__(self, route: Route) -> None:
        self._route, self._http = route, Httpx(route, is_async=True)

    def drive(self, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        return work

    async def request(self, request: Request) -> Reply:
        return await self._http.awaited(request)

    async def connect(self, path: str, most_queued: int | None) -> Socket:
        from websockets.asyncio.client import connect

        with opening(self._route, path, most_queued) as options:
            return _AsyncioSocket(await connect(**options), self._route.timeout)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def later(self, seconds: float, work: Work) -> object:
        async def delayed() -> None:
            await asyncio.sleep(seconds)
            await work()

        return asyncio.create_task(delayed())

    def lock(self) -> contextlib.AbstractAsyncContextManager[Any]:
        return asyncio.Lock()

    async def close(self) -> None:
        await self._http.close()


class _AsyncioSocket:
    def __init__(self, socket: Any, timeout: float) -> None:
        self._socket, self._timeout = socket, timeout

    async def send(self, message: bytes, is_text: bool) -> None:
        with noticing_breaks():
            async with asyncio.timeout(self._timeout):
                await self._socket.send(message, text=is_text)

    async def receive(self) -> bytes | str:
        with noticing_breaks():
            async with asyncio.timeout(self._timeout):
                return cast(bytes | str, await self._socket.recv())

    async def close(self) -> None:
        await self._socket.close()
