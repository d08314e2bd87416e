"""Names, nulls, lags, late labels, times and history, also through snapshots and restarts."""

import time

import numpy as np
import pytest

from tests.service.support import QKLMS, Session, Twin, plain, restart, samples


def test_inputs_by_name_in_every_shape(session):
    twin = Twin(QKLMS | {"inputs": ["rpm", "temp"]})
    session.create()
    for message, rows in [
        ({"u": {"rpm": 1, "temp": 2}, "d": 3}, [[1, 2, 3]]),
        ({"u": {"temp": 1, "rpm": 2}, "d": 1}, [[2, 1, 1]]),
        ({"u": [0, 1], "d": 2}, [[0, 1, 2]]),
        ({"u": {"temp": [3, 0], "rpm": [1, 1]}, "d": [1, None]}, [[1, 3, 1], [1, 0, None]]),
        ({"u": [{"temp": 1, "rpm": 0}, [2, 2]]}, [[0, 1, None], [2, 2, None]]),
    ]:
        reply, expected = session.post(message), twin.reply(np.array(rows, float))
        assert {key: np.ravel(value).tolist() for key, value in reply.items()} == {
            key: np.ravel(value).tolist() for key, value in expected.items()
        }
    assert session.snapshot() == twin.snapshot()


def test_a_null_or_absent_input_holds_its_last_value(session):
    session.create().post({"u": {"rpm": 1, "temp": 2}, "d": 3})
    y = session.call("POST", "/predict", {"u": {"rpm": 0, "temp": 2}})["y"]
    assert y > 0
    replies = session.post([{"u": {"rpm": 0, "temp": None}}, {"u": {"rpm": 0}}, {"u": [None, 2]}])
    assert replies == [{"step": step, "y": y, "e": None} for step in (2, 3, 4)]
    metrics = session.call("GET")["metrics"]
    assert (metrics["missing_inputs"], metrics["targets"]) == (3, 1)


def test_bare_values_get_the_next_one(session):
    session.create(QKLMS | {"lags": 2})
    reply = session.post({"d": [0, 1, 0, -1] * 50})
    assert reply["next"][:-1] == reply["y"][1:]
    assert session.post({"d": 0})["next"] == pytest.approx(1, abs=1e-3)
    assert session.call("GET", "/forecast?steps=4")["y"] == pytest.approx([1, 0, -1, 0], abs=1e-2)


@pytest.mark.parametrize("id", ["lot-7", 0, "<b>é\0"])
def test_a_late_label_gets_the_first_prediction_and_teaches(session, id):
    twin = Twin(QKLMS)
    assert session.create().send(samples(20)) == twin.reply(samples(20))
    y = session.post({"id": id, "u": [1, 2]})["y"]
    assert y == twin.update([1, 2], id=str(id)).y
    assert session.send(samples(5)) == twin.reply(samples(5))
    assert session.post({"id": id, "d": 3}) == {"step": 27, "y": y, "e": 3 - y}
    twin.update(d=3, id=str(id))
    assert session.snapshot() == twin.snapshot()


def test_history_holds_each_step_with_its_time(session):
    twin, rows = Twin(QKLMS), samples(5)
    rows[1, -1] = np.nan
    u, d = plain(rows[:, :-1]), plain(rows[:, -1])
    began = time.time()
    session.create().post({"u": u[0], "d": d[0], "t": 100})
    session.post({"u": u[1:3], "d": d[1:3], "t": [101.5, None]})
    session.post([{"u": u[3], "d": d[3]}, {"u": u[4], "d": d[4], "t": 7}])
    history, result = session.history(), twin.run(rows[:, :-1], rows[:, -1])
    t = history.pop("t")
    assert (t[0], t[1], t[4]) == (100, 101.5, 7)
    assert began <= t[2] <= t[3] <= time.time()
    columns = {key: plain(getattr(result, key)) for key in ("y", "e", "size")}
    assert (
        history == {"step": [1, 2, 3, 4, 5], "d": d, "timed": True, "ignored": [None] * 5} | columns
    )


def test_history_pages(session):
    expected = Twin(QKLMS).reply(rows := samples(9000))
    session.create()
    for part in np.split(rows, [1, 5000]):
        session.send(part)
    for query, first, last in [
        ({}, 8001, 9000),
        ({"limit": 1}, 9000, 9000),
        ({"after": 0, "limit": 10_000}, 1, 9000),
        ({"after": 4090, "limit": 1000}, 4091, 5090),
        ({"after": 8999}, 9000, 9000),
        ({"after": 9000}, 9001, 9000),
        ({"after": 10**9}, 9001, 9000),
    ]:
        history = session.history(**query)
        assert history["step"] == list(range(first, last + 1))
        assert history["y"] == expected["y"][first - 1 : last]


def test_all_of_it_goes_on_identically_in_other_processes(start_server, server, name):
    """One session is killed and stopped in turn; a copy moves by snapshot at each of those."""
    own = start_server()
    config = {"inputs": ["rpm", "temp"], "lags": [1, 3], "coverage": 0.9}
    session, copy, twin = Session(own, name).create(config), Session(server, name), Twin(config)
    series, series_twin = Session(own, "series").create({"lags": 4}), Twin({"lags": 4})
    for turn in range(3):
        copy.call("PUT", "/snapshot?replace=true", session.snapshot())
        change = {"learning": turn != 1}
        twin.configure(change)
        rows, ids = samples(300, seed=turn), [None] * 300
        rows[::9, 1] = rows[100, 2] = np.nan
        ids[100] = f"lot-{turn}"
        if turn:
            rows[200, :2], ids[200] = np.nan, f"lot-{turn - 1}"
        expected = twin.reply(rows, ids, form="columns")
        message = {"u": plain(rows[:, :2]), "d": plain(rows[:, 2]), "id": ids}
        for target in session, copy:
            target.call("PATCH", json=change)
            assert target.post(message) == expected
            assert target.snapshot() == twin.snapshot()
        assert series.send(rows[:, 2:].copy()) == series_twin.reply(rows[:, 2:])
        session.call("PUT", f"/snapshots/turn-{turn}")
        before = session.call("GET"), session.history(), session.call("GET", "/snapshots")
        restart(own, cleanly=turn == 1)
        assert (session.call("GET"), session.history(), session.call("GET", "/snapshots")) == before
        assert series.call("GET", "/forecast?steps=3")["y"] == series_twin.forecast(3).tolist()
    assert session.snapshot() == twin.snapshot()
    assert session.request("PUT", json=config).status_code == 200


def test_inputs_near_1e9_are_predicted_with_no_tuning(session):
    rows = samples(2000) * 1000 + 1e9
    errors = session.create({}).send(rows)["e"][1000:]
    assert np.sqrt(np.mean(np.square(errors))) < rows[:, -1].std() / 2


@pytest.mark.parametrize("algorithm", ["auto", "qklms", "krlst"])
def test_no_accepted_values_make_a_state_that_cannot_be_restored(session, algorithm):
    random = np.random.default_rng(0)
    session.create({"algorithm": algorithm, "lags": 1, "coverage": 0.9})
    for _ in range(30):
        session.send(random.choice([0, 1, 5e-324, 1e100, -1e100, np.nan], (3, 3)))
        snapshot = session.snapshot()
        assert Twin.restore(snapshot).snapshot() == snapshot
    assert session.step > 0
