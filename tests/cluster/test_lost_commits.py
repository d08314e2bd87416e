"""The connection to PostgreSQL breaks at the moment of a commit."""

import json

import numpy as np
import pytest

from kafclient import Client
from kafcore import Stream
from tests.cluster.parts import KEY, Cluster
from tests.cluster.relay import Relay
from tests.service.frames import BareSocket, numbered
from tests.service.support import QKLMS, Session


@pytest.fixture(scope="module")
def relay(postgres):
    with Relay(postgres.port) as running:
        yield running


@pytest.fixture(scope="module")
def replica(cluster, relay, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("relayed"), relay.route(cluster.database)) as relayed:
        yield relayed.add()[0]


def post(replica, name, d, **more):
    return replica.http.post(f"/v1/sessions/{name}/samples", json={"u": [1], "d": d, **more})


def targets(replica, name):
    return replica.http.get(f"/v1/sessions/{name}/history").json()["d"]


@pytest.mark.parametrize(("fault", "stored"), [("before", []), ("after", [5])])
def test_the_outcome_is_unknown_and_a_retry_settles_it(replica, relay, name, fault, stored):
    replica.http.put(f"/v1/sessions/{name}", json={}).raise_for_status()
    relay.fault = fault
    assert post(replica, name, 5).json()["error"]["code"] == "store_unavailable"
    assert targets(replica, name) == stored
    assert post(replica, name, 5, after=0).json() == {"step": 1, "y": 0, "e": 5}
    assert post(replica, name, 6).json()["step"] == 2
    assert targets(replica, name) == [5, 6]


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_commit_that_arrives_late_cannot_fork_the_session(replica, relay, name, is_overtaken):
    replica.http.put(f"/v1/sessions/{name}", json={"inputs": 1}).raise_for_status()
    relay.release.clear()
    relay.delivered.clear()
    relay.fault = "late"
    assert post(replica, name, 5).status_code == 503
    assert replica.http.get(f"/v1/sessions/{name}/snapshot").json()["step"] == 0
    if is_overtaken:
        assert post(replica, name, 6).json()["step"] == 1
    relay.release.set()
    assert relay.delivered.wait(60)
    assert post(replica, name, 7).json()["step"] == 2
    assert targets(replica, name) == [6 if is_overtaken else 5, 7]


@pytest.mark.parametrize("fault", ["before", "after"])
def test_a_pipeline_leaves_no_gap_behind_a_failed_commit(replica, relay, name, fault):
    session = Session(replica, name).create(QKLMS | {"inputs": 2})
    with BareSocket(session) as client:
        relay.fault = fault
        client.send(*numbered(3000))
        (error,), code = client.until_closed()
    assert (json.loads(error)["error"]["code"], code) == ("store_unavailable", 1013)
    stored = session.history(after=0, limit=3000)["d"]
    assert stored == list(range(len(stored)))
    assert bool(stored) == (fault == "after")


def test_kafclient_rides_through(replica, relay, name):
    rows, y = np.random.default_rng(1).normal(size=(12, 5, 2)), []
    with Client(replica.url, key=KEY) as client:
        session = client.create(name, inputs=1)
        for index, part in enumerate(rows):
            relay.fault = ["before", "after"][index % 2]
            if index < 6:
                y += list(session.run(part[:, :1], part[:, 1]).y)
            else:
                with session.stream() as stream:
                    for u, d in part:
                        stream.send([u], d)
                    y += [result.y for result in stream.drain()]
            assert relay.fault is None
        rows = rows.reshape(-1, 2)
        assert y == Stream().run(rows[:, :1], rows[:, 1]).y.tolist()
        assert session.info().step == 60
