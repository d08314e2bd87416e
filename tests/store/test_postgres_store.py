"""What only the shared store has to get right."""

import contextlib
import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from service.errors import StartError, StoreError
from service.store import postgres_pool
from service.store.postgres import PostgresStore
from tests.cluster.parts import query
from tests.servers import ROOT
from tests.store.test_store_contract import advance, creation


@pytest.fixture
def open_on():
    with contextlib.ExitStack() as stack:
        yield lambda url: stack.enter_context(contextlib.closing(PostgresStore(url)))


def test_stores_that_open_together_set_up_one_schema_beside_other_tables(database, open_on):
    query(database, "CREATE TABLE sessions (owner TEXT)")
    with ThreadPoolExecutor(8) as pool:
        stores = list(pool.map(open_on, [database] * 8))
        lost = pool.map(lambda store: store.commit([creation("a")]), stores)
        assert sorted(map(len, lost)) == [0] + [1] * 7
    assert query(database, "SELECT * FROM kafserve.kafserve") == [(2, 1, 0)]


def test_a_user_who_only_owns_the_schema_can_set_it_up(database, postgres, open_on):
    query(database, f"CREATE USER modest PASSWORD '{postgres.password}'")
    url = database.replace("admin", "modest")
    with pytest.raises(StartError, match="InsufficientPrivilege"):
        open_on(url)
    query(database, "CREATE SCHEMA kafserve AUTHORIZATION modest")
    assert not open_on(url).commit([creation("a")])


def test_overlapping_groups_do_not_deadlock_or_miscount(database, open_on):
    query(database, f"ALTER DATABASE {database.split('/')[-1]} SET deadlock_timeout = '10ms'")

    def churn(seed):
        store, chance, won = open_on(database), random.Random(seed), 0
        for turn in range(60):
            known = {summary.name: summary for summary in store.listing("", 99, "")}
            writes = []
            for name in chance.sample("abcdefghijklmnop", 10):
                if found := known.get(name):
                    step = found.head.step
                    delete = chance.random() < 0.3
                    writes.append(advance(name, found.revision, step, step + 1, delete=delete))
                else:
                    writes.append(creation(name, (seed * 100 + turn) * 1000))
            won += len(writes) - len(store.commit(writes))
        return won

    with ThreadPoolExecutor(4) as pool:
        assert 0 < sum(pool.map(churn, range(4))) < 4 * 60 * 10
    store = open_on(database)
    sessions = store.listing("", 99, "")
    assert store.count() == len(sessions)
    for name, _, _, head, _ in sessions:
        assert [chunk.step for chunk in store.load(name).chunks] == list(range(1, head.step + 1))


@pytest.mark.parametrize(("given", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_flushed_whatever_the_default(database, open_on, given, used):
    query(database, f"ALTER DATABASE {database.split('/')[-1]} SET synchronous_commit = {given}")
    with open_on(database).writing() as db:
        assert db.execute("SHOW synchronous_commit").fetchone() == (used,)


def test_a_lease_has_one_holder_until_it_runs_out(database, open_on):
    one, two = open_on(database), open_on(database)
    assert [one.lease("a", 1, 60), two.lease("a", 2, 60), two.lease("b", 2, 60)] == [1, 0, 1]
    assert [one.lease("a", 1, 0), two.lease("a", 2, 60), one.lease("a", 1, 60)] == [1, 1, 0]


def test_a_restart_while_idle_fails_no_request(postgres, database, open_on):
    store = open_on(database)
    store.commit([creation("a")])
    assert store.count() == 1
    postgres.stop(signal.SIGINT)
    postgres.start()
    assert not store.commit([advance("a", 1, 0, 1)])
    assert store.summary("a").head.step == 1


def test_a_server_that_falls_silent_is_given_up(database, open_on, monkeypatch):
    store = open_on(database)
    with store.writing() as db:
        (backend,) = db.execute("SELECT pg_backend_pid()").fetchone()
    os.kill(backend, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="no connection"):
            patch.setattr(postgres_pool, "SILENT_SECONDS", 0.1)
            store.commit([creation("a")])
        assert not store.commit([creation("b")])
    finally:
        os.kill(backend, signal.SIGCONT)


def test_a_full_disk_is_507_and_undoes_the_whole_group(database, open_on):
    store = open_on(database)
    query(
        database,
        """CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER refuse BEFORE INSERT ON kafserve.checkpoints EXECUTE FUNCTION refuse()""",
    )
    with pytest.raises(StoreError) as refusal:
        store.commit([creation("a")])
    assert (refusal.value.status, store.summary("a")) == (507, None)
    query(database, "DROP TRIGGER refuse ON kafserve.checkpoints")
    assert not store.commit([creation("a")])


def test_databases_that_cannot_serve_are_refused(postgres, database, open_on, caplog):
    with pytest.raises(StartError, match="LATIN1; it must be UTF8"):
        open_on(postgres.new_database("ENCODING LATIN1"))
    query(
        database, f"ALTER DATABASE {database.split('/')[-1]} SET default_transaction_read_only=on"
    )
    with pytest.raises(StartError):
        open_on(database)
    assert "read-only" in caplog.text


def test_a_wrong_password_is_not_shown(postgres, database, caplog):
    with pytest.raises(StartError) as refusal:
        PostgresStore(database.replace(postgres.password, "hunter"))
    assert "password authentication failed" in caplog.text
    assert "hunter" not in caplog.text + str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hun@ter@127.0.0.1:1/db",
        "postgresql://me:hun/ter@127.0.0.1:1/db",
        "postgresql://me:hun%ter@127.0.0.1:1/db",
        "postgresql://me:hunter/db",
        "mysql://me:hunter@127.0.0.1:1/db",
    ],
)
def test_a_malformed_url_is_neither_tried_nor_shown(url, monkeypatch):
    monkeypatch.setattr(psycopg, "connect", lambda **_: pytest.fail("it was tried"))
    with pytest.raises(StartError, match="must look like") as refusal:
        PostgresStore(url)
    assert "hun" not in str(refusal.value)


def test_without_the_extra_the_message_names_it():
    program = "import sys; sys.modules['psycopg'] = None; from service.cli import main; main()"
    command = [sys.executable, "-c", program, "start", "--database", "postgresql:///unused"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: --database needs the `postgres` extra")
