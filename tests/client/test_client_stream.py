"""The pipelined WebSocket."""

import asyncio
import contextlib
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kafclient
import kafcore


def test_results_come_in_order(client, name, data):
    U, D = data
    session, row = client.create(name), np.empty(3)
    with session.stream() as stream:
        for row[:], d in zip(U[:12_000], D, strict=False):
            stream.send(row, d)
        stream.send(U[12_000:], D[12_000:])
        assert (stream.receive().step, stream.pending) == (1, 12_000)
    y = np.hstack([result.y for result in stream.drain()])
    assert_array_equal(y, kafcore.Stream().run(U, D).y[1:])
    assert session.step == 25_000
    with pytest.raises(kafclient.InvalidRequest, match="closed"):
        stream.send(U[0], D[0])


def test_no_more_is_unanswered_than_a_retry_can_recover(client, name, data):
    session = client.create(name)
    with session.stream() as stream:
        stream.send(*data)
        assert 25_000 - 10_000 <= session.step < 25_000


def test_a_frame_names_the_inputs(client, name, data):
    U, D = data
    session = client.create(name)
    with session.stream() as stream:
        stream.send(pd.DataFrame(U, columns=["a", "b", "c"])[:6000], D[:6000])
        stream.send(pd.DataFrame(U[:, ::-1], columns=["c", "b", "a"])[6000:], D[6000:])
        y = np.hstack([result.y for result in stream.drain()])
    assert_array_equal(y, kafcore.Stream().run(U, D).y)
    assert session.info().config["inputs"] == ["a", "b", "c"]


def test_a_refusal_spoils_no_other_sample(client, name):
    session, twin = client.create(name), kafcore.Stream()
    with session.stream() as stream:
        for u in [1, 2], [1], [3, 4], [5, 6, 7], [8, 9]:
            stream.send(u, 1)
        for cause in "u has 1 values", "u has 3 values":
            with pytest.raises(kafclient.InvalidRequest, match=cause):
                stream.drain()
        assert stream.drain() == [twin.update(u, 1) for u in ([1, 2], [3, 4], [8, 9])]
    assert session.snapshot() == twin.snapshot()


def test_a_refusal_ends_its_batch_and_is_not_lost_on_closing(client, name, data):
    U, D = data
    D[6000] = 1e300
    session = client.create(name)
    with pytest.raises(kafclient.InvalidRequest, match="row 6000") as caught:  # noqa: SIM117
        with session.stream() as stream:
            stream.send(U, D)
            stream.send(U[0], D[0])
    assert (caught.value.applied, session.info().step) == (5000, 5001)


def test_closing_finishes_what_follows_a_refusal(client, name):
    session = client.create(name, algorithm="lms", inputs=1)
    with pytest.raises(kafclient.InvalidRequest), session.stream() as stream:
        for u in [1], [1, 2], [3], [4]:
            stream.send(u, 1)
    assert session.info().step == 3


def test_lost_replies_are_recovered(relay, relayed, name, data):
    U, D = data
    with relayed.create(name).stream() as stream:
        relay.lose_reply_to(b"")
        assert_array_equal(stream.run(U, D).y, kafcore.Stream().run(U, D).y)
    assert relay.lost == 1


def test_a_rollback_ends_the_stream(client, name):
    session = client.create(name, lags=1)
    session.keep("empty")
    with session.stream() as stream:
        stream.update(d=1)
        client.session(name).roll_back("empty")
        with pytest.raises(kafclient.SessionReplaced):
            stream.update(d=2)
    assert session.info().step == 0


def test_a_stream_shares_with_its_handle_but_not_with_another(client, name):
    session = client.create(name, lags=1)
    with session.stream() as stream:
        assert [writer.update(d=1).step for writer in (stream, session, stream)] == [1, 2, 3]
        client.session(name).update(d=2)
        with pytest.raises(kafclient.StepConflict):
            stream.update(d=3)


def test_a_message_over_the_limit_is_not_retried(start_server, data):
    U, D = (column[:200] for column in data)
    with kafclient.Client(start_server(max_body=2048).url, retry_for=1e6) as client:
        session = client.create("pump")
        with pytest.raises(kafclient.InvalidRequest, match="limit"), session.stream() as stream:
            stream.run(U, D)


def test_samples_that_share_a_frame_need_no_further_call(server, client, name, monkeypatch):
    monkeypatch.setattr("kafclient.pipeline._HOLD_SECONDS", 0.2)

    def wait_for(step):
        while client.session(name).step < step:
            time.sleep(0.02)

    async def awaited():
        async with (
            kafclient.AsyncClient(server.url) as other,
            (await other.session(name)).stream() as stream,
        ):
            for d in range(5):
                await stream.send(d=d)
            await asyncio.to_thread(wait_for, 10)

    with client.create(name, lags=1).stream() as stream:
        for d in range(5):
            stream.send(d=d)
        wait_for(5)
    asyncio.run(awaited())
    with contextlib.suppress(ZeroDivisionError), client.session(name).stream() as stream:
        stream.send(d=1)
        raise ZeroDivisionError
    wait_for(11)


def test_samples_that_share_a_frame_survive_a_lost_reply(relay, relayed, name, data):
    U, D = (column[:2000] for column in data)
    with relayed.create(name).stream() as stream:
        for i, (u, d) in enumerate(zip(U, D, strict=True)):
            stream.send(u, d)
            if i == 700:
                relay.lose_reply_to(b"")
        assert [result.y for result in stream.drain()] == kafcore.Stream().run(U, D).y.tolist()
    assert relay.lost == 1
