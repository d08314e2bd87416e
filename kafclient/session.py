"""A handle on one named session."""

from typing import Any

import numpy as np

from kafclient.arguments import KEPT_STEPS, Id, is_one_row, many_samples, one_sample
from kafclient.errors import invalid
from kafclient.link import Link, segment
from kafclient.messages import Message, Position
from kafclient.pipeline import AsyncStream, Stream
from kafclient.results import Array, Forecast, Info, KeptSnapshot, Result, as_arrays
from kafclient.transport import Awaiting, Blocking, operation
from kafclient.writer import deliver, write


class _Handle:
    def __init__(self, link: Link, description: dict[str, Any]) -> None:
        info = Info.from_json(description)
        self.name = info.name
        self._link, self._position = link, Position(link, info)
        self._path, self._writing = self._position.path, link.transport.lock()

    @property
    def step(self) -> int:
        """The last step that this handle saw. `info` asks the service."""
        return self._position.step

    @property
    def config(self) -> dict[str, Any]:
        """The config as this handle last saw it."""
        return self._position.config

    @operation
    async def update(
        self, u: Any = None, d: float | None = None, *, t: Any = None, id: Id = None
    ) -> Result:
        """Predict one sample and, if it has a target `d`, learn from it.

        With an `id` and no `d`, the target may follow later: `update(d=..., id=...)`.
        """
        message = Message([one_sample(self.config, u, d, t, id)])
        async with self._writing:
            return await deliver(self._position, message)

    @operation
    async def run(self, u: Any = None, d: Any = None, *, t: Any = None, ids: Any = None) -> Result:
        """`update` for many rows: lists, an array, columns or rows by name, or a data frame."""
        samples = many_samples(self.config, u, d, t, ids)
        async with self._writing:
            return await write(self._position, samples)

    @operation
    async def predict(self, u: Any) -> Any:
        """The output for one row (a number) or for many (an array). Changes nothing."""
        path, parts = f"{self._path}/predict", [np.empty(0)]
        if is_one_row(u):
            body = {"u": one_sample(self.config, u, None).get("u")}
            return (await self._link.call("POST", path, body))["y"]
        for piece in filter(len, many_samples(self.config, u).pieces(KEPT_STEPS, as_binary=False)):
            parts.append((await self._link.call("POST", path, {"u": piece.as_json()["u"]}))["y"])
        return np.concatenate(parts)

    @operation
    async def forecast(self, steps: int | None = None, u: Any = None) -> Array:
        """The coming values. A session with inputs needs theirs, a row a step. Changes nothing."""
        return (await self._forecast(steps, None, u)).y

    @operation
    async def forecast_band(
        self, steps: int | None = None, coverage: float | None = None, u: Any = None
    ) -> Forecast:
        """`forecast` with its times, and a band for this coverage or else the session's."""
        return await self._forecast(steps, coverage, u)

    async def _forecast(self, steps: int | None, coverage: float | None, u: Any) -> Forecast:
        path = f"{self._path}/forecast"
        if u is None:
            steps = 1 if steps is None else steps
            reply = await self._link.call("GET", path, steps=steps, coverage=coverage)
        else:
            rows = many_samples(self.config, u)
            if steps not in (None, len(rows)):
                raise invalid(f"u has {len(rows)} rows for {steps} steps", "dimension_mismatch")
            body = {"u": rows.as_json()["u"]} | ({} if coverage is None else {"coverage": coverage})
            reply = await self._link.call("POST", path, body)
        return Forecast._make(map(as_arrays(reply).get, Forecast._fields))

    @operation
    async def history(self, after: int | None = None, limit: int = 1000) -> dict[str, Any]:
        """Arrays by name for the steps that follow `after`, or else for the latest."""
        reply = await self._link.call("GET", f"{self._path}/history", after=after, limit=limit)
        return as_arrays(reply)

    @operation
    async def info(self) -> Info:
        """The config, step, size and running metrics."""
        return await self._position.describe()

    @operation
    async def change(self, /, **changes: Any) -> Info:
        """Change `learning`, `durable`, `alarm` or adjustable `params` in mid-stream."""
        info = Info.from_json(await self._link.call("PATCH", self._path, changes))
        self._position.config = info.config
        return info

    @operation
    async def accept(self) -> Info:
        """Take the present as normal: end the alarm, and learn the baseline anew."""
        return Info.from_json(await self._link.call("POST", f"{self._path}/baseline"))

    @operation
    async def delete(self) -> None:
        """Delete the session with its history and its kept snapshots."""
        await self._link.call("DELETE", self._path)

    @operation
    async def snapshot(self, tag: str | None = None) -> dict[str, Any]:
        """The whole state, now or as kept under `tag`, for `restore` here or in kafcore."""
        path = f"{self._path}/snapshot" if tag is None else self._kept_path(tag)
        return dict(await self._link.call("GET", path))

    @operation
    async def keep(self, tag: str) -> KeptSnapshot:
        """Keep the present state on the server, in place of any that had this tag."""
        return KeptSnapshot.from_json(await self._link.call("PUT", self._kept_path(tag)))

    @operation
    async def kept(self) -> list[KeptSnapshot]:
        """The snapshots kept on the server, oldest first."""
        reply = await self._link.call("GET", f"{self._path}/snapshots")
        return [KeptSnapshot.from_json(entry) for entry in reply["snapshots"]]

    @operation
    async def roll_back(self, tag: str) -> Info:
        """Go back to a kept snapshot. The present state is kept as `before-restore`."""
        path = f"{self._kept_path(tag)}/restore"
        async with self._writing:
            reply = await self._link.call("POST", path, repeatable=False)
            self._position.forget_answers()
            return self._position.adopt(Info.from_json(reply))

    @operation
    async def discard(self, tag: str) -> None:
        """Delete a kept snapshot."""
        await self._link.call("DELETE", self._kept_path(tag))

    def _kept_path(self, tag: str) -> str:
        return f"{self._path}/snapshots/{segment(tag)}"

    def __repr__(self) -> str:
        return f"<session {self.name!r} of {self._link.url} at step {self.step}>"


class Session(_Handle, Blocking):
    """A session of a `Client`. Threads may share one; their writes take turns."""

    def stream(self) -> Stream:
        """A pipelined WebSocket, for use in `with`."""
        return Stream(self._position)


class AsyncSession(_Handle, Awaiting):
    """A session of an `AsyncClient`. Tasks may share one; their writes take turns."""

    def stream(self) -> AsyncStream:
        """A pipelined WebSocket, for use in `async with`."""
        return AsyncStream(self._position)
