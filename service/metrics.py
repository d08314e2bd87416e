"""Prometheus metrics. No label here holds a user's text, so their number is bounded."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

_SECONDS = (0.0002, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)


class _Latency:
    """The library's histogram takes locks, which cost a tenth of a small request."""

    def __init__(self) -> None:
        self.counts, self.sum = [0] * (len(_SECONDS) + 1), 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(_SECONDS, seconds)] += 1
        self.sum += seconds


class Metrics(Collector):
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.samples = Counter("kafserve_samples", "Samples stored.", registry=registry)
        self.errors = Counter("kafserve_errors", "Error replies.", ["code"], registry=registry)
        self.http_seconds, self.socket_seconds = _Latency(), _Latency()
        registry.register(self)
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

    def collect(self) -> Iterator[HistogramMetricFamily]:
        meaning = "Time to answer a request with samples, or a socket's queued messages."
        family = HistogramMetricFamily("kafserve_reply_seconds", meaning, labels=["transport"])
        bounds = [*map(str, _SECONDS), "+Inf"]
        for transport, times in ("http", self.http_seconds), ("websocket", self.socket_seconds):
            buckets = zip(bounds, accumulate(times.counts), strict=True)
            family.add_metric([transport], list(buckets), times.sum)
        yield family
