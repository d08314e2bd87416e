"""Three replicas behind nginx, under load from kafclient, while things break."""

import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest

from kafclient import Client
from kafcore import Stream
from tests.cluster.parts import KEY, Cluster, query
from tests.service.support import eventually, metric

CONFIG = {"inputs": 2, "lags": 2}


class Sensor:
    """Feeds one session, by HTTP and by WebSocket in turn, and keeps what it sent and got."""

    def __init__(self, session, seed):
        self.session, self.is_socket = session, seed % 2
        self.random, self.rows, self.y = np.random.default_rng(seed), [], []

    def run(self, stop):
        while not stop.is_set():
            self.is_socket = not self.is_socket
            self._send_some(stop)

    def _send_some(self, stop):
        with self.session.stream() if self.is_socket else contextlib.nullcontext() as stream:
            for _ in range(40):
                if stop.wait(0.025):
                    return
                rows = self.random.normal(size=(self.random.integers(1, 6), 3))
                self.rows += list(rows)
                if stream:
                    for row in rows:
                        stream.send(row[:2], row[2])
                    self.y += [result.y for result in stream.drain()]
                else:
                    self.y += list(self.session.run(rows[:, :2], rows[:, 2]).y)

    def verify(self):
        twin, rows = Stream(CONFIG), np.array(self.rows)
        assert self.y == twin.run(rows[:, :2], rows[:, 2]).y.tolist()
        assert self.session.snapshot() == twin.snapshot()


@pytest.fixture
def go_on(proxy, name):
    """Runs the load. The function it gives waits until every sensor has had more answers."""
    stop = threading.Event()
    with Client(proxy.url, key=KEY, timeout=2) as client, ThreadPoolExecutor(16) as pool:
        sensors = [Sensor(client.create(f"{name}-{i}", **CONFIG), i) for i in range(16)]
        runs = [pool.submit(sensor.run, stop) for sensor in sensors]

        def go_on():
            for sensor, run, had in [(s, r, len(s.y)) for s, r in zip(sensors, runs, strict=True)]:
                eventually(lambda: run.result() if run.done() else len(sensor.y) > had + 30)  # noqa: B023

        try:
            go_on()
            yield go_on
            go_on()
        finally:
            stop.set()
        for sensor, run in zip(sensors, runs, strict=True):
            run.result()
            sensor.verify()


@pytest.fixture
def busiest(cluster, go_on):
    before = {replica: metric(replica, "kafserve_samples_total") for replica in cluster.replicas}
    go_on()
    return max(
        before, key=lambda replica: metric(replica, "kafserve_samples_total") - before[replica]
    )


@contextlib.contextmanager
def frozen(replica):
    os.kill(replica.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(replica.process.pid, signal.SIGCONT)


def test_a_replica_is_killed_and_comes_back(go_on, busiest):
    busiest.kill()
    try:
        go_on()
    finally:
        busiest.start()
    eventually(lambda: metric(busiest, "kafserve_samples_total"))


def test_a_replica_is_stopped_in_good_order(go_on, busiest):
    try:
        assert busiest.stop() == 0
        go_on()
    finally:
        busiest.start()


def test_a_replica_freezes_and_wakes_after_its_sessions_have_moved(proxy, go_on, busiest):
    def probe(stop):
        """As the proxy's health check does in docker-compose.yml."""
        with httpx.Client() as http:
            while not stop.wait(0.05):
                http.get(f"{proxy.url}/health/live")

    stop, conflicts = threading.Event(), metric(busiest, "kafserve_conflicts_total")
    with frozen(busiest), ThreadPoolExecutor(1) as pool:
        pool.submit(probe, stop)
        try:
            go_on()
        finally:
            stop.set()
    eventually(lambda: metric(busiest, "kafserve_conflicts_total") > conflicts)


def test_a_frozen_replica_holds_no_lock_on_sessions(cluster, go_on, busiest):
    writers = "SELECT backend_xid::text FROM pg_stat_activity WHERE backend_xid IS NOT NULL"
    for _ in range(25):
        with frozen(busiest):
            begun = set(query(cluster.database, writers))
            # Well before PostgreSQL would end an idle transaction.
            eventually(lambda: begun.isdisjoint(query(cluster.database, writers)), 5)  # noqa: B023
        metric(busiest, "kafserve_samples_total")


def test_a_replica_is_added(cluster, proxy, go_on, tmp_path):
    with Cluster(tmp_path, cluster.database) as more:
        (new,) = more.add()
        proxy.reload([*cluster.ports, f"{new.port} weight=3"])  # so that it surely gets some
        eventually(lambda: metric(new, "kafserve_samples_total"))
        go_on()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT], ids=["cleanly", "by crashing"])
def test_postgres_restarts(postgres, cluster, go_on, how):
    postgres.stop(how)
    try:
        for replica in cluster.replicas:
            assert replica.http.get("/health/live").status_code == 200
            refusal = replica.http.get("/health/ready")
            assert refusal.json()["error"]["code"] == "store_unavailable"
            assert str(postgres.port) not in refusal.text
    finally:
        postgres.start()
