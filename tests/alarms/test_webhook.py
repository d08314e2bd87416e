"""The webhook, with a real receiver."""

import contextlib

import pytest

from tests.alarms.parts import Receiver, all_events, noise, stuck
from tests.servers import Server
from tests.service.support import eventually, kafserve, restart


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


def numbers(bodies):
    return [body["event"] for body in bodies]


def test_events_wait_for_the_receiver_and_outlive_kills(tmp_path, receiver):
    with Server(tmp_path) as server:
        stuck(server, "before_the_hook")
    with (
        Receiver() as proxy,
        Server(
            tmp_path, alarm_webhook=receiver.url, env={"HTTP_PROXY": proxy.url, "NO_PROXY": ""}
        ) as server,
    ):
        receiver.status = 500
        session = stuck(server, "a._b_:c:")
        session.post({"d": noise(50)})
        eventually(lambda: len(receiver.tried) >= 2)
        assert server.log.count("the alarm webhook fails (status 500)") == 1
        assert "s3cret" not in server.log
        restart(server)

        # It is killed after the receiver has taken an event, but before it hears so.
        receiver.may_answer.clear()
        receiver.status = 200
        eventually(lambda: receiver.taken)
        stuck(server, "not_held_up")
        server.kill()
        receiver.may_answer.set()
        server.start()
        events = all_events(server)[1:]
        eventually(lambda: events[-1]["event"] in numbers(receiver.taken))
        assert receiver.taken[-len(events) :] == [event | {"mrkdwn": False} for event in events]
        assert set(numbers(receiver.taken[: -len(events)])) == {events[0]["event"]}
        assert not proxy.tried


def test_replicas_deliver_in_order_and_take_over(tmp_path, receiver, database):
    with contextlib.ExitStack() as stack:
        settings = {"database": database, "alarm_webhook": receiver.url}
        first = stack.enter_context(Server(tmp_path / "first", **settings))
        stuck(first, "first")
        eventually(lambda: receiver.taken)
        second = stack.enter_context(Server(tmp_path / "second", **settings))
        for number, replica in enumerate([first, second] * 3):
            stuck(replica, f"s{number}").call("DELETE")
        eventually(lambda: len(receiver.taken) >= 13)
        assert numbers(receiver.taken) == list(range(1, 14))
        first.kill()
        stuck(second, "last")
        eventually(lambda: numbers(receiver.taken)[-1] == 14)


def test_an_address_that_is_no_url_stops_the_start_unshown(tmp_path):
    run = kafserve(Server(tmp_path), "start", "--port", 0, "--alarm-webhook", "file:///s3cret")
    assert (run.returncode, "s3cret" in run.stderr) == (1, False)
    assert "must be an http:// or https:// URL" in run.stderr
