"""No sample is lost or repeated, whatever fails and whoever else writes."""

import contextlib
import os
import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kafclient
import kafcore
from service.store.sqlite import FILE_NAME


def open_store(server):
    return contextlib.closing(sqlite3.connect(server.data / FILE_NAME))


@contextlib.contextmanager
def restarting(server, meanwhile=lambda: None):
    """Kill the server now, and start it again while the block runs."""
    server.kill()
    meanwhile()
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(server.start)
        yield
        started.result()


def test_a_lost_reply_is_not_learnt_twice(client, relay, relayed, name, data):
    U, D = data
    session, twin = relayed.create(name), kafcore.Stream()
    relay.lose_reply_to(b"/samples")
    assert session.update(U[0], D[0]) == twin.update(U[0], D[0])
    relay.lose_reply_to(b"/samples")
    assert_array_equal(session.run(U, D).y, twin.run(U, D).y)
    # Another writer comes between the lost reply and the retry.
    relay.lose_reply_to(b"/samples", lambda: client.session(name).update(U[1], D[1]))
    assert session.update(U[1], D[1]).step == 25_002
    assert (relay.lost, session.info().step) == (3, 25_003)


def test_only_what_is_safe_to_repeat_is_repeated(relay, relayed, name):
    session = relayed.create(name, lags=1)
    session.keep("empty")
    relay.lose_reply_to(b"/v1/samples")
    assert relayed.update_many({name: {"d": 1, "after": 0}})[name].step == 1
    relay.lose_reply_to(b"/v1/samples")
    with pytest.raises(kafclient.OutcomeUnknown):
        relayed.update_many({name: {"d": 1}})
    relay.lose_reply_to(b"/restore")
    with pytest.raises(kafclient.OutcomeUnknown):
        session.roll_back("empty")
    assert session.snapshot("before-restore")["step"] == 2
    relay.lose_reply_to(b"DELETE")
    session.delete()
    assert (relay.lost, relayed.sessions(name).get(name)) == (4, None)


def test_handles_that_take_turns_with_equal_samples(client, name):
    first, second = client.create(name, lags=2), client.session(name)
    assert [handle.update(d=21.5).step for handle in (first, second) * 2] == [1, 2, 3, 4]
    assert [handle.run(d=np.ones(500)).step for handle in (second, first)] == [504, 1004]


@pytest.mark.parametrize("rows", [1, 100, 500])
def test_writers_that_race_with_equal_samples(server, client, name, rows):
    def write(_):
        with kafclient.Client(server.url) as own:
            session = own.create(name, lags=2)
            return [session.run(d=np.ones(rows)).step for _ in range(15)]

    with ThreadPoolExecutor(4) as pool:
        steps = sorted(step for steps in pool.map(write, range(4)) for step in steps)
    assert steps == list(range(rows, 61 * rows, rows))


def test_a_writer_gets_past_one_that_never_pauses(server, client, name):
    session, done = client.create(name, lags=1), threading.Event()

    def flood():
        count = 0
        with server.socket(name) as socket:
            while not done.is_set():
                count += 50
                for _ in range(50):
                    socket.send('{"d": 0}')
                for _ in range(50):
                    socket.recv()
        return count

    with ThreadPoolExecutor(1) as pool:
        flooding = pool.submit(flood)
        try:
            steps = {session.update(d=1).step for _ in range(3)}
        finally:
            done.set()
        assert (len(steps), flooding.result() + 3) == (3, session.info().step)


def test_a_handle_follows_a_rollback_by_another(client, name):
    session = client.create(name, lags=1, durable=False)
    session.keep("empty")
    session.run(d=[1, 2, 3])
    client.session(name).roll_back("empty")
    assert session.update(d=4).step == 1


def test_a_killed_server_costs_only_time(start_server, data):
    (U, D), server = data, start_server()
    expected = kafcore.Stream().run(U, D).y
    with kafclient.Client(server.url) as client:
        posted, streamed = client.create("posted"), client.create("streamed")
        first = posted.run(U[:300], D[:300])
        with streamed.stream() as stream:
            for u, d in zip(U[:3000], D[:3000], strict=True):
                stream.send(u, d)
            with restarting(server):
                assert_array_equal(np.append(first.y, posted.run(U[300:], D[300:]).y), expected)
            stream.send(U[3000:], D[3000:])
            with restarting(server):
                assert_array_equal(np.hstack([result.y for result in stream.drain()]), expected)
        assert posted.snapshot() == streamed.snapshot()


def test_what_a_session_that_is_not_durable_lost_is_sent_again(start_server, data):
    (U, D), server = data, start_server()
    twin = kafcore.Stream({"durable": False})
    expected = twin.run(U[:300], D[:300]).y
    with kafclient.Client(server.url) as client:
        posted, streamed = (client.create(name, durable=False) for name in ("posted", "streamed"))
        with streamed.stream() as stream:
            for writer in posted, stream:
                writer.run(U[:10], D[:10])
            for session in posted, streamed:
                session.info()  # a read waits for the disk
            # The store goes back to this moment, as if the last second had never been flushed.
            copy = sqlite3.connect(":memory:")
            with open_store(server) as store:
                store.backup(copy)

            def lose():
                with contextlib.closing(copy), open_store(server) as store:
                    copy.backup(store)

            for writer in posted, stream:
                writer.update(U[10], D[10])
                writer.run(U[11:20], D[11:20])
            with restarting(server, lose):
                for writer in posted, stream:
                    assert_array_equal(writer.run(U[20:300], D[20:300]).y, expected[20:])
        assert posted.snapshot() == streamed.snapshot() == twin.snapshot()


def test_a_server_slower_than_the_timeout_learns_once(start_server):
    server = start_server()
    with kafclient.Client(server.url, timeout=0.2) as client:
        session = client.create("pump", lags=1)
        with session.stream() as stream:
            for writer in session, stream:
                os.kill(server.process.pid, signal.SIGSTOP)
                threading.Timer(1, os.kill, (server.process.pid, signal.SIGCONT)).start()
                writer.update(d=1)
        assert session.update(d=2).step == session.info().step == 3


def test_damage_is_not_retried_and_an_outage_ends(start_server):
    server = start_server()
    with kafclient.Client(server.url, retry_for=1e6) as client:
        session = client.create("pump", lags=1)
        server.stop()
        with open_store(server) as store, store:
            store.execute("UPDATE checkpoints SET snapshot = x'00'")
        server.start()
        with pytest.raises(kafclient.Damaged):
            session.update(d=1)
        with pytest.raises(kafclient.Damaged), session.stream() as stream:
            stream.update(d=1)
        client.delete("pump")
    with kafclient.Client(server.url, retry_for=0.2) as client:
        session = client.create("pump", lags=1)
        server.kill()
        with pytest.raises(kafclient.Unavailable):
            session.update(d=1)
