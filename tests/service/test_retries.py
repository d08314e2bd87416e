"""A message with `after` is learnt once, however often and in whatever format it is sent."""

import json

import numpy as np
import pytest

from tests.service.support import (
    QKLMS,
    WAYS,
    Session,
    Twin,
    assert_error,
    assert_refused,
    decode,
    encode,
    restart,
    samples,
)

CONFIG = QKLMS | {"coverage": 0.9}


def assert_conflict(reply, step):
    assert_error(reply, "step_conflict")
    assert reply["error"]["step"] == step


@pytest.mark.parametrize("durable", [True, False])
@pytest.mark.parametrize("first_way", WAYS, ids="-".join)
def test_a_retry_in_any_format_gets_the_original_reply(session, first_way, durable):
    config = CONFIG | {"durable": durable}
    twin, row = Twin(config), np.array([[0.1, np.nan, 0.3]])
    assert session.create(config).send(samples(5), after=0) == twin.reply(samples(5))
    original = twin.reply(row)
    assert session.send(row, 5, first_way) == original
    assert session.send(samples(2)) == twin.reply(samples(2))
    for way in WAYS:
        assert session.send(row, 5, way) == original
    assert session.snapshot() == twin.snapshot()


@pytest.mark.parametrize("way", WAYS, ids="-".join)
def test_anything_else_is_a_conflict(session, way):
    rows = samples(6)
    session.create().send(rows[:4])
    assert_conflict(session.send(rows[4:5], 5, way), 4)
    assert_conflict(session.send(rows[1:2], 0, way), 4)
    assert_conflict(session.send(np.nextafter(rows[:1], 9), 0, way), 4)
    if way[1] != "single":
        assert_conflict(session.send(rows[3:], 3, way), 4)
    assert session.step == 4


def test_a_retry_may_be_cut_differently(session):
    rows = samples(10)
    session.create()
    y = session.send(rows[:5], 0)["y"] + session.send(rows[5:], 5)["y"]
    reply = session.send(rows[3:8], 3)
    assert (reply["step"], reply["y"]) == (8, y[3:8])


def test_retries_of_named_inputs_and_late_labels(session):
    messages = [
        {"u": {"a": 1, "b": 2}, "d": 3, "after": 0},
        {"u": {"b": 1}, "id": "lot", "after": 1},
        {"id": "lot", "d": 2, "after": 2},
    ]
    session.create()
    replies = [session.post(message) for message in messages]
    assert [session.post(message) for message in messages] == replies == session.post(messages)
    other = session.request("POST", "/samples", messages[2] | {"id": "other"})
    assert_refused(other, 409, "step_conflict")
    assert session.step == 3


def test_a_pipeline_resent_from_earlier_on(session):
    twin, parts = Twin(CONFIG), samples(3000).reshape(1500, 2, 3)
    expected = [twin.reply(part) for part in parts]
    names = session.create(CONFIG).call("GET")["binary_columns"]
    for start, stop in (0, 1200), (100, 1500):
        with session.socket(max_queue=None) as socket:
            for number in range(start, stop):
                socket.send(encode("binary", parts[number], 2 * number))
            assert [decode("binary", socket.recv(60), names) for _ in parts[start:stop]] == (
                expected[start:stop]
            )
    assert session.snapshot() == twin.snapshot()


def test_what_follows_a_refused_message_is_not_learnt(session):
    with session.create(QKLMS | {"inputs": 1}).socket() as socket:
        for after, u in enumerate([[1], [1, 2], [1]]):
            socket.send(json.dumps({"u": u, "d": 1, "after": after}))
        replies = [json.loads(socket.recv(60)) for _ in range(3)]
    assert replies[0]["step"] == 1
    assert_error(replies[1], "dimension_mismatch")
    assert_conflict(replies[2], 1)


def test_a_message_is_kept_whole_while_it_touches_the_last_10000_steps(session):
    rows = samples(19_000)
    original = session.create().send(rows[:9000], 0)
    session.send(rows[9000:18_999])
    session.call("PATCH", json={})  # a change makes a checkpoint, which prunes the journal
    assert session.send(rows[:9000], 0) == original
    assert session.history(after=0, limit=9000)["y"] == original["y"]
    session.send(rows[18_999:])
    session.call("PATCH", json={})
    assert_conflict(session.send(rows[:9000], 0), 19_000)
    assert session.history(after=0, limit=10_000)["step"] == list(range(9001, 19_001))
    assert session.send(rows[9000:9001], 9000)["step"] == 9001


def test_retries_across_restarts(start_server):
    server = start_server()
    session, twin, rows = Session(server, "pump").create(CONFIG), Twin(CONFIG), samples(11_000)
    session.send(rows[:1000])
    twin.reply(rows[:1000])
    oldest = twin.reply(rows[1000:1001])
    assert session.send(rows[1000:1001], 1000) == oldest
    rest = twin.reply(rows[1001:])
    assert session.send(rows[1001:], 1001) == rest
    for cleanly in False, True:
        restart(server, cleanly)
        for way in WAYS:
            assert session.send(rows[1000:1001], 1000, way) == oldest
        assert session.send(rows[1001:], 1001) == rest
    assert session.snapshot() == twin.snapshot()
