"""Snapshots that are downloaded, uploaded, and kept on the server."""

import numpy as np
import pytest

from tests.service.support import QKLMS, Session, Twin, assert_error, assert_refused, samples


def tags(session):
    return [(kept["tag"], kept["step"]) for kept in session.call("GET", "/snapshots")["snapshots"]]


@pytest.mark.parametrize("steps", [0, 1, 200])
def test_a_librarys_snapshot_goes_on_in_the_service(session, steps):
    twin = Twin({"lags": 2, "coverage": 0.9})
    twin.reply(samples(steps))
    restored = session.request("PUT", "/snapshot", twin.snapshot())
    assert (restored.status_code, restored.json()["step"]) == (201, steps)
    assert session.send(samples(50, seed=1), after=steps) == twin.reply(samples(50, seed=1))
    assert session.snapshot() == twin.snapshot()


def test_a_snapshot_can_be_used_without_the_library(session):
    session.create().send(samples(200))
    state = session.snapshot()["state"]
    kernel = np.exp(-np.sum((np.array(state["dictionary"]) - [0.3, -1]) ** 2, axis=1) / 2)
    y = session.call("POST", "/predict", {"u": [0.3, -1]})["y"]
    assert y == pytest.approx(kernel @ state["coefficients"], rel=1e-12)


def test_replacing_must_be_asked_for_and_keeps_the_old_state(session):
    session.create().send(samples(10))
    early = session.snapshot()
    session.send(samples(10), after=10)
    late = session.snapshot()
    assert_refused(session.request("PUT", "/snapshot", early), 409, "session_exists", "replace")
    assert session.request("PUT", "/snapshot?replace=true", early).status_code == 200
    assert session.snapshot() == early
    assert session.call("GET", "/snapshots/before-restore") == late
    assert session.history()["step"] == []
    assert_error(session.send(samples(10), after=0), "step_conflict")
    assert session.request("PUT", json=QKLMS).status_code == 200


def test_keeping_rolling_back_and_discarding(session):
    twin = Twin(QKLMS)
    assert session.create().send(samples(10)) == twin.reply(samples(10))
    assert session.request("PUT", "/snapshots/good").status_code == 201
    assert session.request("PUT", "/snapshots/good").status_code == 200
    session.send(samples(5))
    session.call("PATCH", json={"learning": False})
    late = session.snapshot()
    assert session.call("GET", "/snapshots/good") == twin.snapshot()

    assert session.call("POST", "/snapshots/good/restore")["step"] == 10
    assert tags(session) == [("good", 10), ("before-restore", 15)]
    session.call("PATCH", json={"learning": True})
    assert session.send(samples(8, seed=1), after=10) == twin.reply(samples(8, seed=1))
    assert session.history()["step"] == list(range(11, 19))

    session.call("PATCH", json={"learning": False})
    session.call("POST", "/snapshots/before-restore/restore")
    assert session.snapshot() == late
    assert session.request("DELETE", "/snapshots/good").status_code == 204
    assert tags(session) == [("before-restore.1", 15), ("before-restore", 18)]
    for method, route in ("GET", ""), ("DELETE", ""), ("POST", "/restore"):
        assert_refused(
            session.request(method, "/snapshots/good" + route), 404, "snapshot_not_found"
        )
    assert_refused(session.request("PUT", "/snapshots/a b"), 422, "invalid_name")


def test_a_snapshot_may_be_larger_than_any_other_body(start_server):
    server = start_server(max_body=2000)
    session, copy = Session(server, "pump").create({"inputs": 8}), Session(server, "copy")
    text = session.request("GET", "/snapshot").content
    assert len(text) > 2000
    copy.call("PUT", "/snapshot", content=text)
    assert copy.snapshot() == session.snapshot()


def test_the_last_ten_displaced_states_stay_recoverable(session):
    session.create().send(samples(1))
    session.call("PUT", "/snapshots/v1")
    for steps in range(1, 13):
        session.send(samples(steps))
        session.call("POST", "/snapshots/v1/restore")
    older = [(f"before-restore.{number}", number + 1) for number in range(3, 12)]
    assert tags(session) == [("v1", 1), *older, ("before-restore", 13)]
    for _ in range(12):  # retries of a rollback whose reply was lost
        session.call("POST", "/snapshots/v1/restore")
    assert tags(session)[-2:] == [("before-restore.12", 13), ("before-restore", 1)]
    assert session.call("POST", "/snapshots/before-restore.4/restore")["step"] == 5
    assert_refused(session.request("PUT", "/snapshots/before-restore.12"), 422, "invalid_name")


@pytest.mark.parametrize("kept", [True, False])
def test_a_rollback_leaves_the_operators_switches_alone(session, kept):
    def switches(value):
        return {"learning": value, "durable": value, "alarm": value}

    session.create(QKLMS | switches(kept)).send(samples(10))
    model = session.call("PUT", "/snapshots/v1") and session.snapshot()["state"]
    config = session.call("PATCH", json=switches(not kept))["config"]
    session.call("PATCH", json={"params": {"step_size": 0.01}})
    assert session.call("POST", "/snapshots/v1/restore")["config"] == config
    assert session.snapshot()["state"] == model


def test_a_large_snapshot_comes_and_goes_unchanged(session):
    twin = Twin({"algorithm": "qklms", "params": {"sigma": 1, "radius": 0}, "lags": [1, 3000]})
    twin.reply(samples(400, 400))
    snapshot = twin.snapshot()
    assert session.call("PUT", "/snapshot", snapshot)["step"] == 400
    assert session.snapshot() == snapshot
    text = session.request("GET", "/snapshot").content
    assert len(text) > 2**21  # and so is read in a process of its own
    cut = session.request("PUT", "/snapshot?replace=true", content=text[:-1])
    assert_refused(cut, 400, "unreadable")
