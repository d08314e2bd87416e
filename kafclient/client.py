"""`Client` and `AsyncClient`: a service and its sessions."""

import ssl
from collections.abc import Callable, Mapping
from typing import Any, Self

from kafclient.errors import KafserveError, from_body, invalid
from kafclient.link import Link, session_path
from kafclient.results import Info, Result
from kafclient.samples import one_or_many
from kafclient.session import AsyncSession, Session
from kafclient.transport import (
    AsyncioTransport,
    Awaiting,
    Blocking,
    BlockingTransport,
    Transport,
    operation,
)

_PAGE = 5000


class _Service:
    _transport: Callable[..., Transport]

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        key: str | None = None,
        timeout: float = 60.0,
        retry_for: float = 60.0,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        """`timeout` is the seconds to wait for one reply; `retry_for`, for an outage to end."""
        self._link = Link(self._transport, url, key, timeout, retry_for, ssl_context)

    @operation
    async def sessions(self, search: str = "") -> dict[str, Info | KafserveError]:
        """All sessions whose names hold `search`. An unreadable one appears as its error."""
        found: dict[str, Info | KafserveError] = {}
        after = ""
        while after is not None:
            query = {"limit": _PAGE, "after": after, "search": search}
            page = await self._link.call("GET", "/v1/sessions", None, repeatable=True, **query)
            for entry in page["sessions"]:
                found[entry["name"]] = (from_body if "error" in entry else Info.from_json)(entry)
            after = page["next"]
        return found

    @operation
    async def delete(self, name: str) -> None:
        """Delete a session, even a damaged one, with its history and its kept snapshots."""
        await self._link.call("DELETE", session_path(name))

    @operation
    async def update_many(
        self, messages: Mapping[str, Mapping[str, Any]]
    ) -> dict[str, Result | KafserveError]:
        """A gateway's tick: `{name: {"u": ..., "d": ...}}` to a result or an error for each.

        An unanswered tick is sent again only if each message has `after`, the step it follows.
        """
        body = {name: _member(**message) for name, message in messages.items()}
        is_safe = all("after" in message for message in body.values())
        replies = await self._link.call("POST", "/v1/samples", body, repeatable=is_safe)
        return {
            name: from_body(reply) if "error" in reply else Result.from_json(reply)
            for name, reply in replies.items()
        }

    @operation
    async def algorithms(self) -> list[dict[str, Any]]:
        """Each filter, with its parameters' schema and its source."""
        return list((await self._link.call("GET", "/v1/algorithms"))["algorithms"])

    @operation
    async def close(self) -> None:
        await self._link.transport.close()

    async def _create(self, name: str, config: Mapping[str, Any]) -> Any:
        return await self._link.call("PUT", session_path(name), config)

    async def _describe(self, name: str) -> Any:
        return await self._link.call("GET", session_path(name))

    async def _restore(self, name: str, snapshot: Mapping[str, Any], replace: bool) -> Any:
        # Done twice, it would overwrite the state kept as `before-restore`.
        path = f"{session_path(name)}/snapshot"
        return await self._link.call("PUT", path, snapshot, repeatable=False, replace=replace)


def _member(
    u: Any = None, d: Any = None, t: Any = None, id: Any = None, after: Any = None, **others: Any
) -> dict[str, Any]:
    if others:
        raise invalid(f"unknown key {min(others)!r}; known: u, d, t, id, after", "invalid_request")
    return one_or_many(None, u, d, t, id).as_json(after)


class Client(_Service, Blocking):
    """A kafserve service. Threads may share one."""

    _transport = BlockingTransport

    def create(self, name: str, /, **config: Any) -> Session:
        """Create a session, or find the one that was created with this config."""
        return Session(self._link, self._link.transport.drive(self._create(name, config)))

    def session(self, name: str) -> Session:
        """An existing session."""
        return Session(self._link, self._link.transport.drive(self._describe(name)))

    def restore(self, name: str, snapshot: Mapping[str, Any], *, replace: bool = False) -> Session:
        """Make a session from a snapshot, or with `replace` put it in the place of one."""
        work = self._restore(name, snapshot, replace)
        return Session(self._link, self._link.transport.drive(work))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Service, Awaiting):
    """`Client` for asyncio: the same methods, awaited."""

    _transport = AsyncioTransport

    async def create(self, name: str, /, **config: Any) -> AsyncSession:
        return AsyncSession(self._link, await self._create(name, config))

    async def session(self, name: str) -> AsyncSession:
        return AsyncSession(self._link, await self._describe(name))

    async def restore(
        self, name: str, snapshot: Mapping[str, Any], *, replace: bool = False
    ) -> AsyncSession:
        return AsyncSession(self._link, await self._restore(name, snapshot, replace))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
