"""Any order of create, send, retry, change, restore, delete and restart matches a plain model."""

import itertools

import numpy as np
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.service.support import QKLMS, WAYS, Session, Twin, assert_error, restart, samples

configs = st.sampled_from([QKLMS, {"lags": 2, "coverage": 0.9}, QKLMS | {"durable": False}])
ways = st.sampled_from([way for way in WAYS if way[1] != "single"])
tags = st.sampled_from(["a", "before-restore"])
RESTART_EVERY = 16


class Model(RuleBasedStateMachine):
    def __init__(self, server, number, chances):
        super().__init__()
        self.session = Session(server, f"machine-{number}")
        # A restart costs as much as hundreds of other steps, so few of the chances are taken.
        self.chances = chances

    def begin(self, twin):
        self.twin, self.journal = twin, []

    @initialize(config=configs)
    def create(self, config):
        self.session.create(config)
        self.begin(Twin(config))
        self.kept = {}

    @rule(config=configs)
    def delete_and_create(self, config):
        self.session.call("DELETE")
        self.create(config)

    @rule(way=ways, count=st.sampled_from([1, 2, 30, 4100]), has_after=st.booleans())
    def send(self, way, count, has_after):
        step = self.twin.step
        rows = samples(count, seed=step)
        rows[1::4, -1] = np.nan
        reply = self.twin.reply(rows, form=way[1])
        assert self.session.send(rows, step if has_after else None, way) == reply
        self.journal = [sent for sent in self.journal if sent[2]["step"] > reply["step"] - 10_000]
        self.journal.append((rows, step, reply))

    @precondition(lambda self: self.journal)
    @rule(way=ways, choice=st.integers(0, 99))
    def retry(self, way, choice):
        rows, after, reply = self.journal[choice % len(self.journal)]
        again = self.session.send(rows, after, way)
        # Only JSON has every column.
        assert all(
            again[key] == reply[key] for key in {"step", "y", "e"} | again.keys() & reply.keys()
        )

    @rule(way=ways, offset=st.sampled_from([-1, 1]))
    def send_out_of_turn(self, way, offset):
        after = abs(self.twin.step + offset)
        assert_error(self.session.send(np.ones((1, 3)), after, way), "step_conflict")

    @rule(key=st.sampled_from(["learning", "durable"]), value=st.booleans())
    def change(self, key, value):
        self.session.call("PATCH", json={key: value})
        self.twin.configure({key: value})

    @rule(tag=tags)
    def keep(self, tag):
        self.session.call("PUT", f"/snapshots/{tag}")
        self.kept[tag] = self.twin.snapshot()

    @precondition(lambda self: self.kept)
    @rule(tag=tags, by_upload=st.booleans())
    def restore(self, tag, by_upload):
        tag = tag if tag in self.kept else next(iter(self.kept))
        snapshot, self.kept["before-restore"] = self.kept[tag], self.twin.snapshot()
        if by_upload:
            self.session.call("PUT", "/snapshot?replace=true", snapshot)
        else:
            self.session.call("POST", f"/snapshots/{tag}/restore")
        switches = self.twin.config.model_dump(include={"learning", "durable"})
        self.begin(Twin.restore(snapshot))
        if not by_upload:
            self.twin.configure(switches)

    @rule(cleanly=st.booleans())
    def restart(self, cleanly):
        if next(self.chances) % RESTART_EVERY == 0:
            restart(self.session.server, cleanly)

    @invariant()
    def agrees(self):
        assert self.session.snapshot() == self.twin.snapshot()
        y = [value for *_, reply in self.journal for value in reply["y"]]
        assert self.session.history(limit=50)["y"] == y[-50:]


def test_the_service_follows_the_model(start_server):
    server, numbers, chances = start_server(), itertools.count(), itertools.count(1)
    options = settings(
        max_examples=25,
        stateful_step_count=25,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Model(server, next(numbers), chances), settings=options)
