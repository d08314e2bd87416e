"""One HTTP request and its reply: by httpx, or on a bare socket where nothing is in between."""

import contextlib
import select
import socket
from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httptools

from kafclient.errors import OutcomeUnknown, Unavailable, no_answer
from kafclient.route import Route


class Request(NamedTuple):
    method: str
    target: str  # the path and the query, quoted
    body: bytes = b""
    content_type: str = "application/json"


class Reply(NamedTuple):
    status: int
    body: bytes
    is_repeat: bool


class Httpx:
    """Gives coroutines if `is_async`."""

    def __init__(self, route: Route, is_async: bool) -> None:
        import httpx

        self._url = route.url
        is_socks = (route.proxy or "").startswith("socks")  # httpx lets that library's errors out
        self._proxy_errors = (import_module("socksio").SOCKSError,) if is_socks else ()
        self._client: Any = (httpx.AsyncClient if is_async else httpx.Client)(
            headers=route.headers,
            timeout=httpx.Timeout(route.timeout, connect=route.connect_timeout),
            verify=route.tls or False,  # only where the URL is plain HTTP
            proxy=route.proxy and httpx.Proxy(route.proxy, ssl_context=route.proxy_tls),
            trust_env=False,
        )
        self.close = getattr(self._client, "aclose" if is_async else "close")

    def exchange(self, request: Request) -> Reply:
        with self._failures():
            return self._reply(self._start(request))

    async def awaited(self, request: Request) -> Reply:
        with self._failures():
            return self._reply(await self._start(request))

    def _start(self, request: Request) -> Any:
        url, headers = self._url + request.target, {"Content-Type": request.content_type}
        return self._client.request(request.method, url, content=request.body, headers=headers)

    def _reply(self, response: Any) -> Reply:
        return Reply(response.status_code, response.content, "kafserve-repeat" in response.headers)

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        import httpx

        never_sent = httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError
        try:
            yield
        except self._proxy_errors as error:
            raise no_answer(self._url, error, Unavailable) from error
        except httpx.TransportError as error:
            kind = Unavailable if isinstance(error, never_sent) else OutcomeUnknown
            raise no_answer(self._url, error, kind) from error


class Direct:
    """Blocking, with llhttp to parse. httpx takes longer over a request than the service does."""

    def __init__(self, route: Route) -> None:
        self._route, self._idle, parts = route, list[socket.socket](), urlsplit(route.url)
        headers = {"Host": parts.netloc, "User-Agent": "kafclient"} | route.headers
        self._root = parts.path
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())

    def exchange(self, request: Request) -> Reply:
        method, target, body, content_type = request
        head = (
            f"{method} {self._root}{target} HTTP/1.1\r\n{self._headers}"
            f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        connection, reading = self._connection(), _Reading()
        try:
            with contextlib.suppress(ConnectionError):  # a refusal may come before the body is in
                rest = memoryview(head.encode() + body)
                while rest:  # unlike `sendall`, it times silence and not the whole
                    rest = rest[connection.send(rest) :]
            return reading.read(connection)
        except (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            raise no_answer(self._route.url, error, OutcomeUnknown) from error
        finally:
            if reading.keeps_alive:
                self._idle.append(connection)
            else:
                connection.close()

    def _connection(self) -> socket.socket:
        with contextlib.suppress(IndexError):
            while True:
                connection, poll = self._idle.pop(), select.poll()
                poll.register(connection, select.POLLIN)
                if not poll.poll(0):
                    return connection
                connection.close()  # the other end has hung up
        route = self._route
        try:
            connection = socket.create_connection((route.host, route.port), route.connect_timeout)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if route.tls:
                connection = route.tls.wrap_socket(connection, server_hostname=route.host)
        except OSError as error:
            raise no_answer(route.url, error, Unavailable) from error
        connection.settimeout(route.timeout)
        return connection

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


class _Reading:
    """The parser calls the methods that begin with `on_`."""

    keeps_alive = _is_done = _is_repeat = _has_length = False

    def read(self, connection: socket.socket) -> Reply:
        parts: list[bytes] = []
        self.on_body = parts.append
        self._parser = parser = httptools.HttpResponseParser(self)
        while not self._is_done:
            if data := connection.recv(2**16):
                parser.feed_data(data)
            elif parts and not self._has_length:
                break
            else:
                raise ConnectionError("the connection was closed")
        del self._parser  # which would hold the body in a cycle
        return Reply(parser.get_status_code(), b"".join(parts), self._is_repeat)

    def on_header(self, name: bytes, _: bytes) -> None:
        name = name.lower()
        self._is_repeat |= name == b"kafserve-repeat"
        self._has_length |= name in (b"content-length", b"transfer-encoding")

    def on_message_complete(self) -> None:
        self._is_done = self._parser.get_status_code() >= 200
        self.keeps_alive = self._is_done and self._parser.should_keep_alive()
