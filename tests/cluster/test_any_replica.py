"""Correctness never depends on routing: these requests go to the replicas directly."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from kafcore import Stream
from tests.cluster.parts import query
from tests.service.frames import BareSocket, numbered
from tests.service.support import Session, metric

CONFIG = {"inputs": 2, "coverage": 0.9}
ROWS = np.random.default_rng(0).normal(size=(600, 3))


def sample(i, **more):
    return {"u": ROWS[i, :2].tolist(), "d": ROWS[i, 2], **more}


@pytest.fixture
def path(name):
    return f"/v1/sessions/{name}"


@pytest.fixture
def clients(cluster, path):
    """A client of each replica. All three hold the session in memory, at step 1."""
    clients = [replica.http for replica in cluster.replicas]
    assert clients[0].put(path, json=CONFIG).status_code == 201
    for http in clients:
        assert http.post(f"{path}/samples", json=sample(0, after=0)).json()["step"] == 1
    return clients


def test_a_shortcut_on_a_stale_replica_is_done_again(cluster, clients, name):
    twin = Stream(CONFIG)
    twin.update(**sample(0))
    for i in range(1, 13):
        session = Session(cluster.replicas[i % 3], name)
        with session.connection() as (link, read):
            link.sendall(session.packet(json.dumps(sample(i)), session.server.headers))
            reply = json.loads(read()[2])
        assert (reply["step"], reply["y"]) == (i + 1, twin.update(**sample(i)).y)


def test_replicas_that_take_turns_give_one_unbroken_run_and_fresh_reads(clients, path):
    twin = Stream(CONFIG)
    twin.update(**sample(0))
    for i in range(1, 60):
        writer, reader = clients[i % 3], clients[(i + 1 + i // 30) % 3]
        reply = writer.post(f"{path}/samples", json=sample(i)).json()
        assert (reply["step"], reply["y"]) == (i + 1, twin.update(**sample(i)).y)
        assert reader.post(f"{path}/predict", json={"u": [1, 2]}).json()["y"] == twin.predict(
            [1, 2]
        )
        assert reader.post(f"{path}/samples", json=sample(i, after=i)).json() == reply
        assert reader.get(path).json()["step"] == i + 1
    for http in clients:
        assert http.get(f"{path}/snapshot").json() == twin.snapshot()


def test_writers_on_all_replicas_at_once_never_fork_or_starve(cluster, clients, path):
    def write(writer):
        indices = range(1 + writer, 361, 6)
        replies = [clients[writer % 3].post(f"{path}/samples", json=sample(i)) for i in indices]
        return [(r.raise_for_status().json(), i) for r, i in zip(replies, indices, strict=True)]

    before = sum(metric(replica, "kafserve_conflicts_total") for replica in cluster.replicas)
    with ThreadPoolExecutor(6) as pool:
        answers = [answer for own in pool.map(write, range(6)) for answer in own]
    answers.sort(key=lambda answer: answer[0]["step"])
    assert [reply["step"] for reply, _ in answers] == list(range(2, 362))
    rows = ROWS[[0] + [i for _, i in answers]]
    expected = Stream(CONFIG).run(rows[:, :2], rows[:, 2]).y[1:]
    assert [reply["y"] for reply, _ in answers] == expected.tolist()
    assert sum(metric(replica, "kafserve_conflicts_total") for replica in cluster.replicas) > before


def test_a_writer_gets_through_a_flood_on_another_replica(cluster, clients, name, path):
    def flood(socket):
        while not writing.done():
            for _ in range(20):
                socket.send(json.dumps(sample(1)))
            yield from (json.loads(socket.recv(60))["step"] for _ in range(20))

    def write():
        return [
            clients[1].post(f"{path}/samples", json=sample(2)).json()["step"] for _ in range(20)
        ]

    with cluster.replicas[0].socket(name) as socket, ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        steps = [*flood(socket), *writing.result()]
    assert sorted(steps) == list(range(2, len(steps) + 2))


def test_a_pipeline_keeps_its_order_while_another_replica_writes(cluster, clients, name, path):
    session, steps = Session(cluster.replicas[0], name), []
    frames = numbered(9000)
    with BareSocket(session) as client, ThreadPoolExecutor(1) as pool:
        for start in range(0, len(frames), 1500):
            clients[1].post(f"{path}/samples", json={"u": [1, 2], "d": -1}).raise_for_status()
            other = pool.submit(clients[2].post, f"{path}/samples", json={"u": [1, 2], "d": -1})
            client.send(*frames[start : start + 1500])
            steps += [client.reply()["step"] for _ in range(1500)]
            other.result().raise_for_status()
    targets = session.history(after=0, limit=10_000)["d"]
    assert steps == sorted(steps) and len(targets) == 1 + 9000 + 12
    assert [targets[step - 1] for step in steps] == list(range(9000))


def test_one_message_sent_to_all_replicas_at_once_is_learnt_once(clients, path):
    def post(http, message):
        return http.post(f"{path}/samples", json=message).json()

    with ThreadPoolExecutor(3) as pool:
        for i in range(1, 20):
            first, *others = pool.map(post, clients, [sample(i, after=i)] * 3)
            assert others == [first, first] and first["step"] == i + 1


def test_of_racing_creations_and_deletions_one_wins(cluster, path):
    clients = [replica.http for replica in cluster.replicas]
    with ThreadPoolExecutor(3) as pool:
        for _ in range(5):
            made = pool.map(lambda http, n: http.put(path, json={"lags": n}), clients, [1, 2, 3])
            assert sorted(reply.status_code for reply in made) == [201, 409, 409]
            gone = pool.map(lambda http: http.delete(path), clients)
            assert sorted(reply.status_code for reply in gone) == [204, 404, 404]


def test_a_session_made_anew_elsewhere_is_not_taken_for_the_old_one(clients, path):
    a, b, c = clients
    a.delete(path).raise_for_status()
    assert b.post(f"{path}/predict", json={"u": [1, 2]}).status_code == 404
    a.put(path, json={"inputs": 1}).raise_for_status()
    a.post(f"{path}/samples", json={"u": [5], "d": 6}).raise_for_status()
    # c holds the old one at this very step, and by that would refuse the width.
    assert c.post(f"{path}/samples", json={"u": [7], "d": 8}).json()["step"] == 2
    assert b.get(f"{path}/history").json()["d"] == [6, 8]


def test_changes_and_rollbacks_hold_on_every_replica(clients, path):
    a, b, c = clients
    start = c.get(f"{path}/snapshot").json()
    assert a.put(f"{path}/snapshots/start").status_code == 201
    b.patch(path, json={"learning": False}).raise_for_status()  # leaves the step alone
    assert c.get(f"{path}/snapshot").json()["config"]["learning"] is False
    c.post(f"{path}/samples", json=sample(1)).raise_for_status()
    b.post(f"{path}/snapshots/start/restore").raise_for_status()
    assert a.get(f"{path}/snapshot").json() == start | {
        "config": start["config"] | {"learning": False}
    }
    a.post(f"{path}/samples", json=sample(2)).raise_for_status()
    refusal = c.post(f"{path}/samples", json=sample(1, after=1)).json()
    assert refusal["error"]["code"] == "step_conflict"
    assert c.get(f"{path}/snapshots/before-restore").json()["step"] == 2


def test_a_session_that_is_not_durable_still_waits_for_its_commit(clients, path):
    clients[0].patch(path, json={"durable": False}).raise_for_status()
    for i in range(1, 20):
        clients[0].post(f"{path}/samples", json=sample(i)).raise_for_status()
        assert clients[1].get(path).json()["step"] == i + 1


@pytest.mark.parametrize("route", ["stream", "watch"])
@pytest.mark.parametrize("how", ["delete", "replace"])
def test_idle_sockets_close_when_another_replica_ends_their_session(
    cluster, clients, name, path, route, how
):
    with cluster.replicas[0].socket(name, route) as socket:
        if how == "delete":
            clients[1].delete(path).raise_for_status()
        else:
            clients[1].put(f"{path}/snapshot?replace=true", json=Stream(CONFIG).snapshot())
        assert json.loads(socket.recv(60))["error"]["code"] == "session_replaced"
        with pytest.raises(ConnectionClosed):
            socket.recv(60)
        assert socket.close_code == 4409


def test_a_socket_never_feeds_the_session_that_replaced_its_own(cluster, clients, name, path):
    with cluster.replicas[0].socket(name) as socket:
        clients[1].put(f"{path}/snapshot?replace=true", json=Stream(CONFIG).snapshot())
        socket.send(json.dumps(sample(1)))
        assert json.loads(socket.recv(60))["error"]["code"] == "session_replaced"
    assert clients[2].get(path).json()["step"] == 0


def test_a_watcher_sees_what_other_replicas_learn(cluster, clients, name, path):
    with cluster.replicas[0].socket(name, "watch") as socket:
        for i in 1, 2:
            reply = clients[i].post(f"{path}/samples", json=sample(i)).json()
            assert json.loads(socket.recv(60))["y"] == [reply["y"]]


def test_many_small_messages_leave_little_for_another_replica_to_replay(cluster, name, path):
    cluster.replicas[0].http.put(path, json=CONFIG | {"algorithm": "nlms"}).raise_for_status()
    with cluster.replicas[0].socket(name) as socket:
        for i in range(600):
            socket.send(json.dumps(sample(i)))
            assert json.loads(socket.recv(120))["step"] == i + 1
    checkpoint = f"SELECT step FROM kafserve.checkpoints WHERE name = '{name}'"
    assert 350 <= query(cluster.database, checkpoint)[0][0] < 600


def test_replicas_need_no_data_folder(cluster):
    assert not any(replica.data.exists() for replica in cluster.replicas)
