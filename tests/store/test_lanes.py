"""A write that takes long holds up its own session, and no other."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.cluster.parts import query
from tests.servers import Server
from tests.service.support import QKLMS, Session, Twin, eventually, restart, samples

BLOCKED = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'relation'"


def test_others_are_served_while_a_bulky_write_is_held_up(database, tmp_path):
    rows, twin = samples(100_000), Twin(QKLMS)
    with Server(tmp_path, database=database) as server, ThreadPoolExecutor(2) as pool:
        heavy, light, doomed = (Session(server, name).create() for name in "abc")
        with psycopg.connect(database) as blocker:
            blocker.execute("LOCK kafserve.parts")
            batch = pool.submit(heavy.send, rows)
            eventually(lambda: query(database, BLOCKED))
            behind = pool.submit(heavy.send, samples(3))
            assert light.send(samples(5))["step"] == len(light.history()["step"]) == 5
            doomed.call("DELETE")
            listed = server.http.get("/v1/sessions").json()["sessions"]
            assert [session["step"] for session in listed] == [0, 5]
            assert not (batch.done() or behind.done())
        assert batch.result() == twin.reply(rows)
        assert behind.result() == twin.reply(samples(3))
        restart(server)
        assert heavy.send(rows, after=0) == batch.result()
        assert heavy.snapshot() == twin.snapshot()
