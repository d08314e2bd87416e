"""The transport of the blocking client."""

import contextlib
import threading
import time
from collections.abc import Coroutine
from typing import Any, cast

from kafclient.exchange import Direct, Httpx, Reply, Request
from kafclient.route import Route
from kafclient.transport import Socket, T, Work, noticing_breaks, opening


class BlockingTransport:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._http = Direct(route) if route.is_plain else Httpx(route, is_async=False)

    def drive(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            work.send(None)
        except StopIteration as end:
            return cast(T, end.value)
        raise RuntimeError("a blocking call tried to suspend")

    async def request(self, request: Request) -> Reply:
        return self._http.exchange(request)

    async def connect(self, path: str, most_queued: int | None) -> Socket:
        from websockets.sync.client import connect

        with opening(self._route, path, most_queued) as options:
            return _BlockingSocket(connect(**options).__enter__(), self._route.timeout)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def later(self, seconds: float, work: Work) -> object:
        timer = threading.Timer(seconds, lambda: self.drive(work()))
        timer.start()
        return timer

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
        with noticing_breaks():
            self._socket.send(message, text=is_text)

    async def receive(self) -> bytes | str:
        with noticing_breaks():
            return cast(bytes | str, self._socket.recv(self._timeout))

    async def close(self) -> None:
        self._socket.close()
