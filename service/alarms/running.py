"""What runs in the background for alarms, for as long as the hub does."""

from collections.abc import Callable

from service.alarms.silence import Silence
from service.alarms.views import AlarmMetrics
from service.alarms.webhook import Webhook
from service.sessions.hub import Hub
from service.store.interface import Store


def start_alarms(hub: Hub, stored: Store, is_stopping: Callable[[], bool]) -> None:
    """Call it before any sample is taken. `stored` lacks the demo's alarms, which page nobody."""
    listeners = hub.committer.alarm_listeners
    listeners.add(AlarmMetrics(hub.store.alarms, hub.metrics.registry).count)
    hub.spawn(Silence(hub, is_stopping).keep_looking())
    if address := hub.settings.alarm_webhook:
        webhook = Webhook(address, stored)
        listeners.add(lambda _: webhook.has_news.set())
        hub.spawn(webhook.keep_delivering())
