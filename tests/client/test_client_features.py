"""Times, categories, forecasts, alarms and sources."""

import asyncio
import itertools
import struct
import threading
from datetime import datetime, timedelta

import numpy as np
import orjson
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kafclient
import kafcore

HOURS = pd.date_range("2026-05-01", periods=300, freq="h", tz="Europe/Berlin")
T = np.array([hour.timestamp() for hour in HOURS])
D = 50 + 10 * np.sin(2 * np.pi * np.arange(300) / 24)
SPELLINGS = {
    "seconds": T,
    "nanoseconds": T.astype(int) * 10**9,
    "an index": HOURS,
    "a column": pd.Series(HOURS),
    "datetimes": list(HOURS.to_pydatetime()),
    "text": [hour.isoformat() for hour in HOURS],
    "a local index": HOURS.tz_localize(None),
    "local datetime64": HOURS.tz_localize(None).to_numpy(),
}
LEVEL = {"algorithm": "lms", "lags": 1, "alarm": True}
JUMP = np.append(np.random.default_rng(0).normal(size=2000), [50] * 3)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_times_in_every_call(client, name, spelling):
    t = SPELLINGS[spelling]
    session = client.create(
        name, algorithm="lms", lags=2, every=timedelta(hours=1), timezone="Europe/Berlin"
    )
    session.update(d=D[0], t=t[0])
    session.run(d=D[1:150], t=t[1:150])
    client.update_many({name: {"d": D[150], "t": t[150]}})
    client.update_many({name: {"d": D[151:160], "t": t[151:160]}})
    with session.stream() as stream:
        for i in range(160, 170):
            stream.send(d=D[i], t=t[i])
        stream.run(d=D[170:], t=t[170:])
    assert_array_equal(session.history()["t"], T)
    assert session.info().latest_t == T[-1]


def test_no_time_is_made_up(client, name):
    session = client.create(name, algorithm="lms", lags=1)
    session.update(d=1)
    session.run(d=[2, 3], t=[None, pd.NaT])
    assert session.info().latest_t is None
    session.run(d=[4], t=np.array(["2026-05-01T12"], "datetime64[h]"))
    assert session.info().latest_t == datetime.fromisoformat("2026-05-01T12:00Z").timestamp()


def test_a_long_run_says_what_was_ignored(client, name):
    t = 1.7e9 + np.arange(12_000)
    t[11_000] = t[10_990]
    result = client.create(name, algorithm="lms", lags=1, every=1).run(d=np.sin(t), t=t)
    assert result.ignored.tolist() == [None] * 11_000 + ["stale"] + [None] * 999


def test_a_new_column_needs_no_edit():
    columns = [{"name": n, "kind": "number"} for n in "ye"] + [{"name": "new", "kind": "flag"}]
    names = orjson.dumps(columns)
    binary = struct.pack("<qqI", 7, 3, len(names)) + names + struct.pack("<3d", 1, 2, 1)
    text = {"step": 7, "y": [1.0], "e": [2.0], "new": [True]}
    for result in kafclient.Result.from_binary(binary), kafclient.Result.from_json(text):
        assert_array_equal(result.new, np.array([True]), strict=True)


def test_categories(client, name):
    config = {"algorithm": "lms", "inputs": ["mode", "rpm"], "categories": {"mode": ["007", "0"]}}
    frame = pd.DataFrame({"rpm": D, "mode": ["0", "007", None] * 100})
    session, twin = client.create(name, **config), kafcore.Stream(config)
    assert_array_equal(session.run(frame, D).y, twin.run(frame, D).y)
    assert session.update(["0", 3], 1) == twin.update([1, 3], 1)
    assert session.predict({"mode": "007", "rpm": 2}) == twin.predict([0, 2])


def test_forecasts(client, name):
    config = {"algorithm": "lms", "lags": 3, "every": "1h"}
    session, twin = client.create(name, **config), kafcore.Stream(config)
    for stream in session, twin:
        stream.run(d=D, t=T)
    band, expected = session.forecast_band(5, 0.8), twin.forecast_band(5, 0.8)
    assert_array_equal(
        band, [expected.y, expected.lower, expected.upper, T[-1] + 3600 * np.arange(1, 6)]
    )
    assert session.forecast_band(5).lower is None

    config = {"algorithm": "lms", "inputs": ["a", "b"]}
    session, twin = client.create(f"{name}-u", **config), kafcore.Stream(config)
    for stream in session, twin:
        stream.run(np.c_[D, D[::-1]], D)
    coming = pd.DataFrame({"b": [40, 41], "a": [55, 56]})
    assert_array_equal(session.forecast(u=coming), twin.forecast(2, coming))
    assert_array_equal(
        session.forecast_band(2, 0.8, coming).upper, twin.forecast_band(2, 0.8, coming).upper
    )


def test_alarms_are_watched_across_a_restart(start_server, monkeypatch):
    monkeypatch.setattr("kafclient.client._PAGE", 1)
    server = start_server()
    with kafclient.Client(server.url) as client, client.watch_alarms() as watch:
        first, second = (client.create(name, **LEVEL) for name in ("first", "second"))
        assert first.run(d=JUMP).alarm[-1]
        began = next(watch)
        assert (began.session, began.kind, began.ended) == ("first", "unusual", None)
        server.kill()
        server.start()
        first.accept()
        second.run(d=JUMP)
        ended, other = itertools.islice(watch, 2)
        assert (ended.id, ended.ended["step"], other.session) == (began.id, len(JUMP), "second")
        assert [alarm.id for alarm in client.alarms()] == [began.id, other.id]
        for query in {"active": True}, {"limit": 1}, {"after": began.id}, {"search": "sec"}:
            assert [alarm.id for alarm in client.alarms(**query)] == [other.id]

    async def replayed():
        async with (
            kafclient.AsyncClient(server.url) as client,
            await client.watch_alarms(began.event) as watch,
        ):
            return await anext(watch)

    assert asyncio.run(replayed()) == ended


def test_a_watch_outlasts_silence(server, client, name):
    session = client.create(name, **LEVEL)
    with (
        kafclient.Client(server.url, timeout=2, retry_for=0) as other,
        other.watch_alarms() as watch,
    ):
        (timer := threading.Timer(3, session.run, kwargs={"d": JUMP})).start()
        assert name in (alarm.session for alarm in watch)
        timer.join()


def test_sources(client, name):
    config = {"algorithm": "lms", "lags": 1}
    assert client.put_source(name, targets=["ENERGY.Power"], config=config).messages == 0
    message = {"Time": HOURS[0], "ENERGY": {"Power": 41}}
    for device in "kitchen", "hall 1/2", "..":
        assert client.send(name, device, message)["ENERGY.Power"].step == 1
    [fields] = client.send(name, "kitchen", [message | {"Time": HOURS[1]}])
    assert fields["ENERGY.Power"].step == 2
    assert client.session(f"{name}.kitchen.ENERGY.Power").info().latest_t == T[1]
    assert client.source(name).sessions == client.sources()[name].sessions == 3
    client.delete_source(name)
    with pytest.raises(kafclient.NotFound):
        client.source(name)
