"""Many writers, many sessions, and bounds on memory and disk."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.service.support import (
    QKLMS,
    WAYS,
    Session,
    Twin,
    database,
    eventually,
    metric,
    samples,
)


@pytest.mark.parametrize("durable", [True, False])
def test_many_writers_equal_a_replay_in_step_order(session, durable):
    config = {"lags": 2, "durable": durable}
    session.create(config)

    def write(number):
        way = WAYS[number % len(WAYS)]
        count = 1 if way[1] == "single" else 3000 if number % 50 == 0 else 3
        rows = samples(count, seed=number)
        return rows, session.send(rows, way=way)

    with ThreadPoolExecutor(16) as pool:
        written = list(pool.map(write, range(300)))
    twin = Twin(config)
    for rows, reply in sorted(written, key=lambda pair: pair[1]["step"]):
        assert reply == twin.reply(rows)
    assert session.snapshot() == twin.snapshot()


def test_of_racing_messages_for_one_step_one_wins(session):
    session.create()
    with ThreadPoolExecutor(12) as pool:
        for step in range(10):
            rivals = [samples(1, seed=number % 4) for number in range(12)]
            replies = list(pool.map(session.send, rivals, [step] * 12))
            winners = [reply for reply in replies if "error" not in reply]
            assert winners == [winners[0]] * 3
    assert session.step == 10


def test_of_racing_creations_one_wins(session):
    with ThreadPoolExecutor(12) as pool:
        responses = pool.map(lambda n: session.request("PUT", json={"lags": 1 + n % 2}), range(12))
        assert sorted(each.status_code for each in responses) == [200] * 5 + [201] + [409] * 6


def test_sessions_come_and_go_while_another_streams(server, session):
    session.create()
    twin, before = Twin(QKLMS), server.http.get("/v1/sessions").json()["total"]
    loaded = metric(server, "kafserve_loaded_sessions")

    def visit(number):
        passing = Session(server, f"{session.name}.{number}").create()
        assert passing.post({"u": [1], "d": number}) == {"step": 1, "y": 0, "e": number}
        passing.call("DELETE")

    with ThreadPoolExecutor(8) as pool, session.socket() as socket:
        for number, _ in enumerate(pool.map(visit, range(2000))):
            u, d = [np.sin(number)], np.cos(number)
            socket.send(json.dumps({"u": u, "d": d}))
            assert json.loads(socket.recv(60))["y"] == twin.update(u, d).y
    assert server.http.get("/v1/sessions").json()["total"] == before
    assert metric(server, "kafserve_loaded_sessions") == loaded


def test_sessions_unload_under_a_memory_budget_and_go_on_identically(start_server):
    budget = 100_000
    server = start_server(memory_budget=budget)

    def stream(number):
        config = QKLMS | {"durable": number % 2 == 0, "lags": 1}
        session, twin = Session(server, f"pump-{number}").create(config), Twin(config)
        for part in samples(80, seed=number).reshape(8, 10, 3):
            assert session.send(part, twin.step) == twin.reply(part)
            yield
        assert session.snapshot() == twin.snapshot()

    streams = [stream(number) for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        for _ in range(9):
            list(pool.map(lambda each: next(each, None), streams))
    eventually(lambda: metric(server, "kafserve_loaded_bytes") <= budget)
    assert 0 < metric(server, "kafserve_loaded_sessions") < 20


def test_disk_use_and_replay_are_bounded(start_server):
    server = start_server()
    session, rows, pages = Session(server, "pump").create(), samples(3000), []
    with database(server) as db:
        for _ in range(400):
            step = session.send(rows)["step"]
            assert step - db.execute("SELECT step FROM checkpoints").fetchone()[0] <= 10_000
            pages += db.execute("PRAGMA page_count").fetchone()
    assert pages[-1] <= 1.1 * pages[20]
    assert sum(file.stat().st_size for file in server.data.iterdir()) < 20 * 2**20 < step * 48
