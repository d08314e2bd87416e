"""The fleet's alarms as they begin and end, with none lost across a break."""

import time
from typing import Any, Self

import orjson

from kafclient.errors import Unavailable, from_body, no_answer
from kafclient.link import Link, Outage
from kafclient.results import Alarm
from kafclient.transport import Awaiting, Blocking, Socket, SocketClosed, operation

_SOUND_SECONDS = 0.1  # a socket that lasted so long was no failed attempt


class _Watcher:
    def __init__(self, link: Link, after: int) -> None:
        self._link, self.after = link, after
        self._socket: Socket | None = None
        self._opened_at = 0.0

    @operation
    async def close(self) -> None:
        await self._hang_up()

    async def _next(self) -> Alarm:
        outage = Outage(self._link)
        while True:
            try:
                alarm = await self._receive()
            except Unavailable as error:
                had_lasted = self._socket and time.monotonic() - self._opened_at > _SOUND_SECONDS
                await self._hang_up()
                if had_lasted:  # long silence ends up here too, as the socket may be dead
                    outage = Outage(self._link)
                else:
                    await outage.wait(error)
            else:
                self.after = alarm["event"]
                return Alarm.from_json(alarm)

    async def _receive(self) -> Any:
        if not self._socket:
            path = f"/v1/alarms/watch?after={self.after}"
            self._socket = await self._link.transport.connect(path, most_queued=16)
            self._opened_at = time.monotonic()
        try:
            frame = orjson.loads(await self._socket.receive())
        except SocketClosed as error:
            raise no_answer(self._link.url, error, Unavailable) from error
        if "error" in frame:
            raise from_body(frame, 503)
        return frame

    async def _hang_up(self) -> None:
        socket, self._socket = self._socket, None
        if socket:
            await socket.close()


class AlarmWatch(_Watcher, Blocking):
    """An endless iterator of alarms, for use in `with`. `after` is the last event that it gave."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Alarm:
        alarm: Alarm = self._link.transport.drive(self._next())
        return alarm

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncAlarmWatch(_Watcher, Awaiting):
    """`AlarmWatch` for `async with` and `async for`."""

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Alarm:
        return await self._next()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
