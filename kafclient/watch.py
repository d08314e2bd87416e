"""The fleet's alarms as they begin and end, with none lost across a break."""

from typing import Self

import orjson

from kafclient.errors import OutcomeUnknown, Unavailable, from_body, no_answer
from kafclient.link import Link, Outage
from kafclient.results import Alarm
from kafclient.transport import Awaiting, Blocking, Socket, SocketClosed, operation


class _Watcher:
    def __init__(self, link: Link, after: int) -> None:
        self._link, self.after = link, after
        self._socket: Socket | None = None

    @operation
    async def close(self) -> None:
        await self._hang_up()

    async def _next(self) -> Alarm:
        outage = Outage(self._link)
        while True:
            try:
                if not self._socket:
                    path = f"/v1/alarms/watch?after={self.after}"
                    self._socket = await self._link.transport.connect(path, most_queued=16)
                    outage = Outage(self._link)
                frame = orjson.loads(await self._socket.receive())
                if "error" in frame:
                    raise from_body(frame, 503)
            except (SocketClosed, Unavailable) as error:
                # Long silence ends up here too, as the socket may be dead.
                await self._hang_up()
                cause = no_answer(self._link.url, error, OutcomeUnknown)
                await outage.wait(error if isinstance(error, Unavailable) else cause)
            else:
                self.after = frame["event"]
                return Alarm.from_json(frame)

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
