"""Queued messages are merged, and applied ahead of their commit. No client may be able to tell."""

import json
import random

import pytest

from tests.service.frames import BareSocket, frame
from tests.service.support import QKLMS, Session, Twin, samples

CONFIGS = {
    "open": QKLMS,
    "named": QKLMS | {"inputs": ["a", "b"], "coverage": 0.9},
    "one input": {"algorithm": "krlst", "inputs": 1, "durable": False},
    "lags": {"lags": 2},
}
USUAL = {"open": [1, 2], "named": [1, 2], "one input": 0.5, "lags": None}
ODD_INPUTS = [None, [], 3, [1], [None, 2], [1, 2, 3], [1e200, 1], [1, [2]], [[1, 2]], {}]
ODD_INPUTS += [{"a": 1}, {"b": 2, "a": None}, {"c": 1}, {"a": [1], "b": [2]}]


def some_message(chance, u, step):
    """Mostly a plain sample, so that runs of them occur."""
    message = {"u": u, "d": chance.random(), "t": 5.0}
    for key, values in {
        "u": ODD_INPUTS,
        "d": [None, [1.0]],
        "id": ["x", "y", 7, ""],
        "after": [step, step, step, step - 1, step + 1, -1],
        "other": [1],
    }.items():
        if chance.random() < (0.01 if key == "other" else 0.1):
            message[key] = chance.choice(values)
    if "id" in message and chance.random() < 0.5:
        del message[chance.choice(["u", "d"])]
    return json.dumps(message)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", CONFIGS)
def test_a_burst_gets_the_replies_of_its_messages_one_by_one(server, name, kind, seed):
    in_turn, at_once = (Session(server, name + end).create(CONFIGS[kind]) for end in "ab")
    chance, step = random.Random(seed), 0
    with BareSocket(in_turn) as patient, BareSocket(at_once) as hasty:
        burst = []
        for _ in range(80):
            if chance.random() < 0.9:  # or else the last burst is sent again
                burst = [some_message(chance, USUAL[kind], step + i) for i in range(3)]
            hasty.send(*map(frame, burst))
            for message in burst:
                patient.send(frame(message))
                reply = patient.receive().data
                assert hasty.receive().data == reply, burst
                step = max(step, json.loads(bytes(reply)).get("step", 0))
    assert step > 100
    assert at_once.snapshot() == in_turn.snapshot()
    assert at_once.history() == in_turn.history()


def test_a_first_burst_settles_the_inputs_by_its_first_sample(session):
    with BareSocket(session.create()) as client:
        client.send(frame('{"u": {"a": 1}, "d": 1}'), frame('{"u": {"b": 1}, "d": 1}'))
        assert client.reply()["step"] == 1
        assert client.reply()["error"]["code"] == "invalid_sample"


def test_new_samples_behind_a_retry_are_learnt_though_they_repeat_the_old(session):
    session.create().post({"u": [[1], [1]], "d": [1, 1]})
    with BareSocket(session) as client:
        client.send(frame('{"u": [1], "d": 1, "after": 0}'), frame('{"u": [1], "d": 1}'))
        assert [client.reply()["step"] for _ in range(2)] == [1, 3]


def test_many_rounds_with_a_refusal_among_them(session):
    rows = samples(3000)
    frames = [frame(json.dumps({"u": row[:-1], "d": row[-1]})) for row in rows.tolist()]
    frames.insert(1700, frame('{"u": [1], "d": 2}'))
    with BareSocket(session.create()) as client:
        client.send(*frames)
        replies = [client.reply() for _ in frames]
    assert replies.pop(1700)["error"]["code"] == "dimension_mismatch"
    assert [reply["y"] for reply in replies] == Twin(QKLMS).reply(rows)["y"]
