"""Prometheus metrics. No label holds a user's text, so their number is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.0002, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.samples = Counter("kafserve_samples", "Samples stored.", registry=registry)
        self.errors = Counter("kafserve_errors", "Error replies.", ["code"], registry=registry)
        latency = Histogram(
            "kafserve_reply_seconds",
            "Time to answer a request with samples, or a socket's queued messages.",
            ["transport"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.http_seconds, self.socket_seconds = latency.labels("http"), latency.labels("websocket")
        self.commit_seconds = Histogram(
            "kafserve_commit_seconds",
            "Time of a group commit.",
            buckets=_SECONDS,
            registry=registry,
        )
        self.conflicts = Counter(
            "kafserve_conflicts", "Writes that found the session changed.", registry=registry
        )
        self.sockets = Gauge("kafserve_open_sockets", "Open WebSockets.", registry=registry)
        self.loaded = Gauge("kafserve_loaded_sessions", "Sessions in memory.", registry=registry)
        self.loaded_bytes = Gauge("kafserve_loaded_bytes", "Their memory.", registry=registry)
