"""`kafserve start --demo`: generated streams, in sessions that are never stored."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator

import numpy as np

from kafcore import Stream
from kafcore.compiled.arrays import Array
from kafcore.stream.rows import Batch
from service.demo.sensors import SENSORS, Sensor
from service.demo.store import DemoStore
from service.errors import ServiceError
from service.sessions import lifecycle
from service.sessions.hub import Hub
from service.sessions.ingest import Terms, ingest
from service.sessions.ordering import Binding
from service.store.interface import Store
from service.wire.messages import Form, Message

log = logging.getLogger("kafserve")

_PERIOD = 0.1  # seconds between samples
_HEAD_START = 600  # samples sent at once, so that the first visit finds full charts


def with_demo(stored: Store) -> Store:
    """A store on which `running_demo` runs the demo."""
    return DemoStore(stored, SENSORS)


@contextlib.asynccontextmanager
async def running_demo(hub: Hub) -> AsyncIterator[None]:
    """Create the demo's sessions, if the hub's store is made for them, and keep feeding them."""
    tasks = []
    if isinstance(store := hub.store, DemoStore):
        for name, sensor in SENSORS.items():
            if await _create(hub, store, name, sensor):
                tasks.append(asyncio.create_task(_keep_feeding(hub, store, name, sensor)))
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()


async def _create(hub: Hub, store: DemoStore, name: str, sensor: Sensor) -> bool:
    if not await asyncio.to_thread(store.is_demo, name):
        log.info("the demo leaves out %r: a stored session has that name", name)
        return False
    try:
        await lifecycle.create(hub, name, sensor.config)
    except ServiceError as error:
        log.warning("the demo leaves out %r: %s", name, error)
        store.release(name)
        return False
    return True


async def _keep_feeding(hub: Hub, store: DemoStore, name: str, sensor: Sensor) -> None:
    """Feed a session until it is deleted. After a rollback the stream resumes from that step."""
    try:
        rows = await asyncio.to_thread(sensor.record)
        await hub.compile(Stream(sensor.config))
        while True:
            with contextlib.suppress(ServiceError):
                if not (head := await asyncio.to_thread(store.demo_head, name)):
                    return
                # The demo's writes always succeed, which would pass for a failing store's recovery.
                if not hub.committer.is_failing:
                    # The epoch keeps the samples from any session that takes the name meanwhile.
                    terms = Terms(binding=Binding(head.epoch))
                    await ingest(hub, {name: [_next_message(rows, head.step)]}, terms)
            await asyncio.sleep(_PERIOD)
    except Exception:
        log.exception("the demo stopped feeding %r", name)


def _next_message(rows: Array, step: int) -> Message:
    steps = np.arange(step, max(step + 1, _HEAD_START))
    times = time.time() - _PERIOD * (steps[-1] - steps)
    return Message(Form.COLUMNS, len(steps), Batch(rows[steps % len(rows)]), times=times)
