"""A synchronous standby that is down, and a link to the database that is slow."""

import contextlib
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from service.errors import StoreError
from service.store import postgres_pool
from service.store.interface import Chunk, Write
from service.store.postgres import PostgresStore
from tests.cluster.fixtures import require
from tests.cluster.parts import INITDB, Postgres, query
from tests.cluster.relay import Relay
from tests.servers import Server
from tests.service.support import Session, assert_refused, eventually
from tests.store.test_store_contract import advance, creation

WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
COMMITTING = f"{WAITING} AND query LIKE '%commit_group%'"


@pytest.fixture
def primary():
    require(INITDB, "PostgreSQL's server programs")
    with Postgres() as running:
        yield running


def demand_a_standby(primary):
    url = primary.url("postgres")
    query(url, "ALTER SYSTEM SET synchronous_standby_names = '*'")
    primary.stop()
    primary.start()


@contextlib.contextmanager
def standby_of(primary, folder):
    folder.mkdir()
    program = Path(INITDB).resolve().with_name("pg_receivewal")
    command = [program, "-d", primary.url("postgres"), "-D", folder, "--synchronous"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def test_a_retry_is_not_answered_until_a_standby_has_the_sample(primary, tmp_path):
    url, message = primary.new_database(), {"u": [1, 2], "d": 3, "after": 0}
    with Server(tmp_path, database=url) as server, ThreadPoolExecutor(1) as pool:
        session = Session(server, "a").create()
        demand_a_standby(primary)
        assert_refused(server.http.get("/health/ready"), 503, "store_unavailable", "standby")
        first = pool.submit(session.request, "POST", "/samples", message)
        eventually(lambda: query(url, WAITING))
        primary.stop()
        primary.start()
        assert first.result().status_code == 503

        cancelled = pool.submit(session.request, "POST", "/samples", message)
        ((backend,),) = eventually(lambda: query(url, COMMITTING) or cancelled.done())
        query(url, f"SELECT pg_cancel_backend({backend})")
        eventually(lambda: query(url, f"{COMMITTING} AND pid <> {backend}") or cancelled.done())
        assert not cancelled.done() or cancelled.result().status_code == 503
        with standby_of(primary, tmp_path / "wal"):
            again = session.request("POST", "/samples", message)
            assert (again.status_code, again.headers["kafserve-repeat"]) == (200, "true")
            assert server.http.get("/health/ready").is_success


def test_backends_that_were_given_up_do_not_pile_up(primary, monkeypatch):
    url = primary.new_database()
    with contextlib.closing(PostgresStore(url)) as store:
        demand_a_standby(primary)
        monkeypatch.setattr(postgres_pool, "SILENT_SECONDS", 0.5)
        for number in range(4):
            with pytest.raises(StoreError):
                store.commit([creation(f"s{number}")])
        eventually(lambda: 1 <= len(query(url, WAITING)) <= 2)
        assert query(url, "SELECT sessions FROM kafserve.kafserve")[0][0] >= 2


class SlowRelay(Relay):
    def pass_on(self, target, data):
        for start in range(0, len(data), 2**15):
            target.sendall(data[start : start + 2**15])
            time.sleep(0.03 * (len(data) > 2**14))

    def server_bind(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        super().server_bind()


def test_a_commit_that_keeps_flowing_is_not_cut(postgres, database, monkeypatch):
    chunk = Chunk(0, 1, 1, bytes(4_000_000))  # which takes nearly four seconds
    with (
        SlowRelay(postgres.port) as relay,
        contextlib.closing(PostgresStore(relay.route(database))) as store,
    ):
        store.commit([creation("a")])
        monkeypatch.setattr(postgres_pool, "SILENT_SECONDS", 2)
        assert not store.commit([Write("a", 1, 2, advance("a", 1, 1).head, [chunk])])
