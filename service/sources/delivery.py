"""Points into their sessions, with one flush for all."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from kafcore import Config
from service.errors import ServiceError, StoreError
from service.sessions.hub import Hub
from service.sessions.ingest import Terms, ingest
from service.sources.points import Point
from service.sources.source import Source, as_messages
from service.wire.messages import Outcome

_QUICK_POINTS = 2000
_PAUSE_SECONDS = 1.0


class Delivery(NamedTuple):
    """What came of the points for one field of one device."""

    source: Source
    field: str
    session: str | None  # None past the source's limit
    points: list[Point]
    outcomes: list[Outcome]  # one for each point, or one for all if they were joined

    def each(self) -> list[tuple[Point, Outcome]]:
        outcomes = self.outcomes * (len(self.points) // len(self.outcomes))
        return list(zip(self.points, outcomes, strict=True))


async def deliver(
    hub: Hub, points: Mapping[Source, list[Point]], may_join: bool = False, insists: bool = False
) -> list[Delivery]:
    """Raises `StoreError` if the sender should send all again, unless it `insists` on trying."""
    deliveries: dict[str, Delivery] = {}
    refused: list[Delivery] = []
    for source, own in points.items():
        await source.load()
        is_quick = len(own) <= _QUICK_POINTS
        groups = source.sort_out(own) if is_quick else await hub.in_thread(source.sort_out, own)
        await source.admit(groups)
        for owner, group in groups.items():
            if name := source.names.get(owner):
                deliveries[name] = Delivery(source, owner[1], name, group, [])
            else:
                refused.append(Delivery(source, owner[1], None, group, [source.no_room()]))

    def create(name: str) -> Config:
        delivery = deliveries[name]
        return delivery.source.session_config(delivery.field, delivery.points[0])

    waiting = {name: as_messages(it.field, it.points, may_join) for name, it in deliveries.items()}
    while waiting:
        for name, outcomes in (await ingest(hub, waiting, Terms(create, skips_seen=True))).items():
            if not isinstance(outcomes[-1], StoreError):
                deliveries[name].outcomes.extend(outcomes)
                del waiting[name]
            elif not insists:
                raise outcomes[-1]
            else:
                done = [outcome for outcome in outcomes if not isinstance(outcome, StoreError)]
                deliveries[name].outcomes.extend(done)
                waiting[name] = waiting[name][len(done) :]
        if waiting:
            await asyncio.sleep(_PAUSE_SECONDS)

    done_with = [*deliveries.values(), *refused]
    _count(points, done_with)
    return done_with


def _count(points: Mapping[Source, list[Point]], deliveries: list[Delivery]) -> None:
    """A message is rejected once, however many of its sessions refuse it."""
    for source, own in points.items():
        source.messages += len(own)
    rejected: set[int] = set()
    for delivery in deliveries:
        if any(isinstance(outcome, ServiceError) for outcome in delivery.outcomes):
            for point, outcome in delivery.each():
                if isinstance(outcome, ServiceError):
                    place = ".".join([*point.device, delivery.field])
                    delivery.source.note_error(f"{place}: {outcome}")
                    delivery.source.rejected += id(point) not in rejected
                    rejected.add(id(point))
