"""Requests and sockets to one service, and how long to keep trying."""

import logging
import math
import random
import re
import ssl
import time
from collections.abc import Callable
from typing import Any

import httpx
import orjson
from websockets.exceptions import InvalidStatus, WebSocketException

from kafclient.errors import KafserveError, OutcomeUnknown, Unavailable, from_response, invalid
from kafclient.samples import to_json
from kafclient.transport import Socket, Transport

log = logging.getLogger("kafclient")

_CONNECT_SECONDS = 5.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


def segment(name: str) -> str:
    """A name as part of a path. One with a slash or dots alone would lead to another route."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.:-]*", name):
        rule = "letters, digits and _ . : -, starting with a letter or a digit"
        raise invalid(f"{name!r} is not a valid name: use {rule}", "invalid_name")
    return name


def session_path(name: str) -> str:
    return f"/v1/sessions/{segment(name)}"


class Link:
    def __init__(
        self,
        transport: Callable[..., Transport],
        url: str,
        key: str | None,
        timeout: float,
        retry_for: float,
        ssl_context: ssl.SSLContext | None,
    ) -> None:
        self.url, self.timeout, self.retry_for = _checked(url), timeout, retry_for
        self.has_answered = False
        self.failed_at = -math.inf
        if key and not (key.isascii() and key.isprintable()):
            raise invalid("the key must be printable ASCII", "invalid_key")
        self._headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        self._tls = {"ssl": ssl_context} if ssl_context and url.startswith("https") else {}
        self.transport = transport(
            headers=self._headers,
            timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            # Loading the root certificates is slow, and plain HTTP has no use for them.
            verify=ssl_context or url.startswith("https"),
        )

    async def attempt(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = await self.transport.request(method, self.url + path, **options)
        except httpx.TransportError as error:
            kind = Unavailable if isinstance(error, _NEVER_SENT) else OutcomeUnknown
            raise self.no_answer(error, kind) from error
        self.has_answered = True
        if not response.is_success:
            raise from_response(response.status_code, response.content, self.url)
        return response

    async def call(
        self, method: str, path: str, body: Any = None, *, repeatable: bool = True, **query: Any
    ) -> Any:
        """A request in JSON, with retries. If not `repeatable`, only where it never arrived."""
        content, outage = None if body is None else to_json(body), Outage(self)
        params = {key: value for key, value in query.items() if value is not None} or None
        while True:
            try:
                response = await self.attempt(method, path, content=content, params=params)
                return orjson.loads(response.content) if response.content else None
            except Unavailable as error:
                if isinstance(error, OutcomeUnknown) and not repeatable:
                    raise
                await outage.wait(error)
            except orjson.JSONDecodeError:
                raise KafserveError(f"{self.url} is not a kafserve", "unreadable") from None
            except KafserveError as error:
                if method == "DELETE" and error.status == 404 and outage.is_in_doubt:
                    return None  # the attempt that went unanswered deleted it
                raise

    async def connect(self, path: str) -> Socket:
        try:
            return await self.transport.connect(
                "ws" + self.url.removeprefix("http") + path,
                self.timeout,
                additional_headers=self._headers,
                open_timeout=self.timeout,
                close_timeout=1,
                compression=None,
                max_size=None,
                max_queue=None,  # the stream's window bounds it
                ping_interval=None,  # a backlog would delay the pongs
                **self._tls,
            )
        except InvalidStatus as denial:
            response = denial.response
            raise from_response(response.status_code, bytes(response.body), self.url) from None
        except (OSError, WebSocketException) as error:
            raise self.no_answer(error, Unavailable) from error

    def no_answer(self, cause: Exception, kind: type[Unavailable]) -> Unavailable:
        return kind(f"no answer from {self.url}: {str(cause) or type(cause).__name__}", "no_answer")


def _checked(url: str) -> str:
    try:
        if url.startswith(("http://", "https://")) and httpx.URL(url).host:
            return url.rstrip("/")
    except httpx.InvalidURL:
        pass
    raise invalid(f"{url!r} is not a URL such as http://127.0.0.1:8000", "invalid_url")


class Outage:
    """A run of failed attempts. The time allowed counts from the first failure."""

    def __init__(self, link: Link) -> None:
        self._link, self._pause = link, _FIRST_PAUSE
        self.since: float | None = None
        self.is_in_doubt = False

    async def wait(self, error: Unavailable) -> None:
        """Pause before another attempt, or give up. A service never yet seen is not waited for."""
        self.is_in_doubt |= isinstance(error, OutcomeUnknown)
        now = self._link.failed_at = time.monotonic()
        if self.since is None:
            self.since = now
            log.info("%s", error)
        if now - self.since >= self._link.retry_for or not self._link.has_answered:
            if self.is_in_doubt and not isinstance(error, OutcomeUnknown):
                raise OutcomeUnknown(str(error), error.code, error.status) from error
            raise error
        await self._link.transport.sleep(self._pause * random.SystemRandom().uniform(0.5, 1))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
