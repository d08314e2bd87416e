"""An alarm as clients, the webhook and Prometheus see it."""

import contextlib
from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from service.alarms.vigil import KINDS
from service.errors import StoreError
from service.store.alarm_log import Alarm, AlarmLog
from service.store.interface import Write

# A name has only letters, digits and _.:- so it cannot mention anyone or open a link's markup.
_WHILE_AND_AFTER = {
    "unusual": ("is doing something it has not done before", "no longer looks unusual"),
    "departure": ("has departed from its baseline", "no longer departs from its baseline"),
    "stuck": ("is stuck at one value", "is no longer stuck"),
    "silent": ("has fallen silent", "is no longer in alarm for silence"),
}


def describe(alarm: Alarm) -> dict[str, Any]:
    during, after = _WHILE_AND_AFTER[alarm.kind]
    if alarm.end_event:
        ended = {"step": alarm.ended_step, "t": alarm.ended_t}
        text = f"{alarm.session} {after} (steps {alarm.began_step} to {alarm.ended_step})."
    else:
        ended, text = None, f"{alarm.session} {during} (since step {alarm.began_step})."
    return {
        "id": alarm.id,
        "session": alarm.session,
        "kind": alarm.kind,
        "began": {"step": alarm.began_step, "t": alarm.began_t},
        "ended": ended,
        "peak": alarm.peak,
        "text": text,
    }


def describe_event(alarm: Alarm) -> dict[str, Any]:
    return describe(alarm) | {"event": alarm.event}


class AlarmMetrics(Collector):
    """Collecting reads the store, so it belongs in a thread."""

    def __init__(self, log: AlarmLog, registry: CollectorRegistry) -> None:
        self._log = log
        begun = Counter("kafserve_alarms", "Alarms begun.", ["kind"], registry=registry)
        self._begun = {kind: begun.labels(kind) for kind in KINDS}
        registry.register(self)

    def count(self, write: Write) -> None:
        for change in write.alarms:
            if change.action == "begin":
                self._begun[change.kind].inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        active = GaugeMetricFamily(
            "kafserve_alarm_active", "1 for each active alarm.", labels=["session", "kind"]
        )
        with contextlib.suppress(StoreError):
            for alarm in self._log.listing(0, 2**62, active=True):
                active.add_metric([alarm.session, alarm.kind], 1)
        yield active
