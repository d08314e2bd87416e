"""Posts each stored event to the operator's address: in order, and at least once.

The store holds the number of the last one delivered, and a lease by which replicas take turns.
"""

import asyncio
import contextlib
import ipaddress
import logging
import secrets

import httpx

from service.alarms.views import describe_event
from service.errors import StartError, StoreError
from service.store.alarm_log import Alarm
from service.store.interface import Store

log = logging.getLogger("kafserve")

_TIMEOUT, _LEASE = 10.0, 15.0
_FIRST_DELAY, _LONGEST_DELAY = 0.25, 10.0
_POLL_INTERVAL = 1.0  # for events that other replicas have stored


class Webhook:
    def __init__(self, address: str, store: Store) -> None:
        """The first time, it starts at the present. Blocks."""
        self._url = _checked(address)
        self._store, self._holder, alarms = store, secrets.randbits(62), store.alarms
        self._client = _client_for(self._url)
        self._trouble: str | None = None
        self.has_news = asyncio.Event()
        if alarms.delivered() is None:
            alarms.start_delivering(alarms.latest_event())

    async def keep_delivering(self) -> None:
        delay = _FIRST_DELAY
        async with self._client as client:
            while True:
                self.has_news.clear()
                try:
                    await self._deliver_all(client)
                except (StoreError, _Undelivered):
                    await asyncio.sleep(delay)
                    delay = min(2 * delay, _LONGEST_DELAY)
                    continue
                delay = _FIRST_DELAY
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.has_news.wait(), _POLL_INTERVAL)

    async def _deliver_all(self, client: httpx.AsyncClient) -> None:
        """Raises `_Undelivered` while the receiver fails."""
        alarms = self._store.alarms
        while alarm := await asyncio.to_thread(self._next_event):
            await self._post(client, alarm)
            await asyncio.to_thread(alarms.note_delivered, alarm.event)

    def _next_event(self) -> Alarm | None:
        """If there is one, and this replica is to deliver it."""
        alarms = self._store.alarms

        def pending() -> list[Alarm]:
            return alarms.events(alarms.delivered() or 0, 1)

        if not (pending() and self._store.lease("webhook", self._holder, _LEASE)):
            return None
        return next(iter(pending()), None)  # the last holder may have gone on meanwhile

    async def _post(self, client: httpx.AsyncClient, alarm: Alarm) -> None:
        body = describe_event(alarm) | {"mrkdwn": False}  # Slack is to show names as they are
        try:
            async with (
                asyncio.timeout(_TIMEOUT),
                client.stream("POST", self._url, json=body) as reply,
            ):
                trouble = None if reply.is_success else f"status {reply.status_code}"
        except Exception as error:
            trouble = type(error).__name__  # its text may hold the address, which is a secret
        if trouble and trouble != self._trouble:
            log.warning("the alarm webhook fails (%s); its events wait", trouble)
        elif self._trouble and not trouble:
            log.info("the alarm webhook takes events again")
        self._trouble = trouble
        if trouble:
            raise _Undelivered


class _Undelivered(Exception):
    pass


def _checked(address: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL):
        url = httpx.URL(address)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    raise StartError("--alarm-webhook must be an http:// or https:// URL")


def _client_for(url: httpx.URL) -> httpx.AsyncClient:
    """It follows the environment's proxy, except to loopback. A given transport takes none."""
    is_local = url.host == "localhost"
    with contextlib.suppress(ValueError):
        is_local = ipaddress.ip_address(url.host).is_loopback
    try:
        transport = httpx.AsyncHTTPTransport() if is_local else None
        return httpx.AsyncClient(timeout=None, transport=transport)
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        cause = type(error).__name__  # its text may hold a password
        raise StartError(
            f"--alarm-webhook: a proxy or certificate variable is unusable ({cause})"
        ) from None
