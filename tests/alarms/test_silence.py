"""Sessions on a clock that stop sending."""

import signal
import time

import pytest

from kafcore import Config
from service.alarms import vigil
from tests.alarms.parts import WATCHED, listed, states
from tests.cluster.parts import Cluster
from tests.servers import Server
from tests.service.support import Session, eventually, metric, restart

CLOCKED = WATCHED | {"every": 0.2}  # silent after a second


def patience_after(pauses):
    state, now, config = None, 0.0, Config.parse(WATCHED | {"every": 60})
    for pause in [0, *pauses]:
        state, _ = vigil.after_rows(state, [], config, now := now + pause)
    return state.patience


def test_patience_follows_habits_and_not_one_outage():
    assert patience_after([0.01] * 50) == patience_after([60] * 50) == 300
    assert patience_after([60] * 50 + [86400]) == 300
    assert patience_after(([1] * 20 + [3600]) * 2 + [1] * 20) > 3600
    assert patience_after([3600] * 2 + [60] * 500) == 300


def test_silence_is_found_after_a_crash_without_loading_and_ends_with_a_sample(tmp_path):
    with Server(tmp_path) as server:
        slow = CLOCKED | {"every": 1}
        configs = {"off": slow | {"alarm": False}, "unclocked": WATCHED, "new": slow}
        configs |= {f"s{number}": slow for number in range(5)}
        for name, config in configs.items():
            Session(server, name).create(config)
        del configs["new"]
        for _ in range(2):
            server.http.post("/v1/samples", json={name: {"d": 1} for name in configs})
        server.kill()
        started = time.time()
        server.start()
        eventually(lambda: len(listed(server)) == 5)
        found = listed(server)
        assert sorted(alarm["session"] for alarm in found) == [f"s{n}" for n in range(5)]
        assert {(a["kind"], a["began"]["step"], a["peak"]) for a in found} == {("silent", 2, None)}
        assert min(alarm["began"]["t"] for alarm in found) >= started + 5
        eventually(lambda: metric(server, "kafserve_loaded_sessions") == 0)

        Session(server, "s0").post({"d": 1})
        assert listed(server, session="s0")[0]["ended"]["step"] == 3
        Session(server, "s1").call("DELETE")
        Session(server, "s2").call("POST", "/baseline")
        Session(server, "s3").call("PUT", "/snapshots/a")
        restart(server)
        assert [states(server, f"s{n}")[0][1] for n in range(5)] == [False] * 3 + [True] * 2
        assert Session(server, "s4").call("GET")["metrics"]["targets"] == 2


def test_a_frozen_service_pages_only_once_it_has_listened_again(tmp_path):
    with Server(tmp_path) as server:
        Session(server, "a").create(CLOCKED | {"every": 0.4}).post({"d": 1})
        server.process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        thawed = time.time()
        server.process.send_signal(signal.SIGCONT)
        (alarm,) = eventually(lambda: listed(server))
        assert alarm["began"]["t"] >= thawed + 2


@pytest.fixture
def replicas(tmp_path, database):
    with Cluster(tmp_path, database) as cluster:
        yield cluster.add(2)


def test_replicas_raise_each_silence_once(replicas):
    names = [f"s{number}" for number in range(20)]
    for name in names:
        Session(replicas[0], name).create(CLOCKED)
    for turn, replica in enumerate(replicas, 1):
        replica.http.post("/v1/samples", json={name: {"d": 1} for name in names})
        eventually(lambda turn=turn: len(listed(replicas[0])) >= turn * len(names))
    assert {tuple(states(replicas[1], name)) for name in names} == {
        (("silent", False), ("silent", True))
    }
    assert sum(metric(one, "kafserve_alarms_total", kind="silent") for one in replicas) == 40
