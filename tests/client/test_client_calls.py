"""Each call gives what kafcore gives, and each refusal its own exception."""

import asyncio
import pickle
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import kafclient
import kafcore
from kafcore.stream.layout import COLUMNS
from tests.servers import ROOT


def assert_same(result, expected):
    assert result.step == expected.step
    for name, column in COLUMNS.items():
        wanted = getattr(expected, name, None)
        if column.is_rare and not any(np.ravel(wanted)):
            wanted = None
        if column.in_reply:
            assert_array_equal(getattr(result, name), wanted, name, strict=True)


def test_imports_stay_light():
    code = "import sys, kafclient; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"numba", "fastapi", "kafcore", "service", "pandas"} & set(modules)


@pytest.mark.parametrize("config", [{}, {"coverage": 0.9, "lags": [1, 3]}, {"algorithm": "krlst"}])
def test_update_and_run_equal_kafcore(client, name, data, config):
    U, D = data
    D[[3, 500]] = U[700, 1] = np.nan
    session, twin = client.create(name, **config), kafcore.Stream(config)
    y, e = result = session.update(U[0].tolist(), D[0])
    assert (y, e) == (result.y, result.e)
    assert_same(result, twin.update(U[0], D[0]))
    assert_same(session.update(U[1]), twin.update(U[1]))
    for rows in slice(2, 9), slice(9, 9), slice(9, 12_000):
        assert_same(session.run(U[rows], D[rows]), twin.run(U[rows], D[rows]))
    strided = U[::100].astype(np.float32)
    assert_same(session.run(strided), twin.run(strided))
    assert session.predict(U[0]) == twin.predict(U[0])
    assert_array_equal(session.predict(U), twin.predict(U))
    assert session.snapshot() == twin.snapshot()


def test_bare_values_forecast_and_history(client, name):
    config, values = {"lags": 4, "coverage": 0.8}, np.sin(np.arange(400) / 5)
    session, twin = client.create(name, **config), kafcore.Stream(config)
    assert_same(session.run(d=values), twin.run(d=values))
    assert_same(last := session.update(d=0.5, t=1234.5), twin.update(d=0.5, t=1234.5))
    assert_array_equal(session.forecast(3), twin.forecast(3))
    history = session.history(after=399)
    assert history["step"].tolist() == [400, 401]
    assert (history["t"][1], history["next"][1]) == (1234.5, last.next)
    assert session.info().metrics == twin.metrics


def test_inputs_go_by_name(client, name, data):
    U, D = data
    frame = pd.DataFrame(U, columns=["rpm", "temp", "load"])
    session, twin = client.create(name), kafcore.Stream()
    assert_same(
        session.run(frame[:15_000], pd.Series(D[:15_000])), twin.run(U[:15_000], D[:15_000])
    )
    assert session.info().config["inputs"] == ["rpm", "temp", "load"]
    for u in (
        frame[["load", "rpm", "temp"]][:500],
        frame[["temp", "rpm"]][:500],
        frame[["temp", "load", "rpm"]][:5],
        {"load": [1, None], "rpm": [2, 3]},
        [{"temp": 1}, {"rpm": 2, "load": 3}],
    ):
        rows = pd.DataFrame(u).reindex(columns=frame.columns).to_numpy(float)
        assert_same(session.run(u, D[: len(rows)]), twin.run(rows, D[: len(rows)]))
    assert_same(session.update(frame.iloc[7][::-1], 1), twin.update(U[7], 1))
    assert_same(session.update({"temp": 2}, 1), twin.update([None, 2, None], 1))
    assert_array_equal(session.predict(frame[["load", "temp", "rpm"]][:9]), twin.predict(U[:9]))
    with pytest.raises(kafclient.InvalidRequest, match="did you mean 'temp'"):
        session.run(frame.rename(columns={"temp": "tmp"}), D)


def test_a_frame_goes_by_position_without_names(client, name, data):
    U, D = (column[:20] for column in data)
    frame = pd.DataFrame(U, columns=["c", "b", "a"]).astype("Float64")
    frame.iloc[4, 1], U[4, 1] = pd.NA, np.nan
    assert_same(client.create(name, inputs=3).run(frame, D), kafcore.Stream().run(U, D))


def test_late_labels(client, name):
    session = client.create(name)
    session.update([0, 1], 5)
    early = session.run([[1, 2], [3, 4]], ids=np.array([7, 8]))
    with pytest.raises(kafclient.Conflict, match="already waits"):
        session.update([1, 2], id=7)
    assert session.update(d=3, id=8) == (early.y[1], 3 - early.y[1])
    assert session.run(d=[4], ids=[7]).y == early.y[0]


def test_snapshots(client, name, data):
    U, D = data
    session = client.create(name)
    session.run(U[:200], D[:200])
    assert session.keep("good").step == 200
    expected = session.run(U[200:400], D[200:400])
    copy = client.restore(f"{name}-copy", session.snapshot("good"))
    assert_same(copy.run(U[200:400], D[200:400]), expected)
    assert session.roll_back("good").step == 200
    assert_same(session.run(U[200:400], D[200:400]), expected)
    with pytest.raises(kafclient.Conflict):
        client.restore(name, copy.snapshot())
    assert client.restore(name, session.snapshot("good"), replace=True).step == 200
    session.discard("good")
    assert [kept.tag for kept in session.kept()] == ["before-restore"]


def test_change_list_and_delete(client, name, monkeypatch):
    monkeypatch.setattr("kafclient.client._PAGE", 2)
    sessions = [client.create(f"{name}:{i}") for i in range(5)]
    assert sessions[0].change(learning=False).config["learning"] is False
    sessions[1].delete()
    found = client.sessions(f"{name}:")
    assert [info.config["learning"] for info in found.values()] == [False, True, True, True]
    with pytest.raises(kafclient.NotFound):
        client.delete(f"{name}:1")
    assert "qklms" in [entry["name"] for entry in client.algorithms()]


def test_gateway(client, name):
    client.create(f"{name}a")
    client.create(f"{name}b", lags=2)
    tick = {f"{name}a": {"u": {"rpm": 1}, "d": 3}, f"{name}b": {"d": np.ones(2)}, "no": {"d": 1}}
    single, series, absent = client.update_many(tick).values()
    assert_same(single, kafcore.Stream().update([1], 3))
    assert_same(series, kafcore.Stream({"lags": 2}).run(d=[1, 1]))
    assert isinstance(absent, kafclient.NotFound)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.update([1, 2, 3], 1), "u has 3 values"),
        (lambda s: s.update([1, np.inf], 1), "finite"),
        (lambda s: s.update([1, 2], -np.inf), "finite"),
        (lambda s: s.update([1, "x"], 1), "'x' is not a number"),
        (lambda s: s.update([[1, 2]], 1), "one row"),
        (lambda s: s.update(np.ones((2, 2)), 1), "one row"),
        (lambda s: s.run([[1, 2], [3]], [1, 2]), "rows of one length"),
        (lambda s: s.run([1, 2], [1, 2]), "flat u"),
        (lambda s: s.run([[1, 2]], [1, 2]), "differ"),
        (lambda s: s.run(d=np.ones(500)), "u is missing"),
        (lambda s: s.run([[1, 2]], pd.to_datetime(["2024-03-01"])), "holds times"),
        (lambda s: s.run([[1, 2]] * 2, [3, 4], t=[0, "noon"]), "row 1: t must be"),
        (lambda s: s.run([[1, 2], [3, np.inf]], [3, 4]), "row 1: u must be finite"),
        (lambda s: s.update([1, object()], 1), "only numbers, words and None"),
        (lambda s: s.forecast(3, [[1, 2]]), "1 rows for 3 steps"),
        (lambda s: s.change(learnin=False), "did you mean"),
        (lambda s: s.keep("../x"), "not a valid name"),
    ],
)
def test_bad_input_changes_nothing(client, name, call, cause):
    session = client.create(name, inputs=2)
    with pytest.raises(kafclient.InvalidRequest, match=cause):
        call(session)
    assert session.update([1, 2], 3).step == 1


def test_a_fault_in_a_long_batch_says_how_far_it_got(client, name, data):
    U, D = data
    D[12_345] = 1e300
    session = client.create(name, inputs=3)
    with pytest.raises(kafclient.InvalidRequest, match="row 12345") as caught:
        session.run(U, D)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.row, error.applied, session.info().step) == (12_345, 10_000, 10_000)


def test_keys(start_server):
    server = start_server(api_key="secret", read_key="reader")
    with (
        kafclient.Client(server.url, key="secret") as client,
        client.create("pump").stream() as stream,
    ):
        assert stream.update([1], 2).step == 1
    with kafclient.Client(server.url) as client, pytest.raises(kafclient.Unauthorized):
        client.session("pump")
    with kafclient.Client(server.url, key="reader") as client:
        session = client.session("pump")
        with pytest.raises(kafclient.Unauthorized, match="only read"), session.stream():
            pass


def test_a_service_never_seen_is_not_waited_for():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        with (
            kafclient.Client(url, retry_for=1e6) as client,
            pytest.raises(kafclient.Unavailable, match=url),
        ):
            client.create("pump")


def test_the_async_client_gives_the_same(server, name, data):
    U, D = data

    async def work():
        async with kafclient.AsyncClient(server.url) as client:
            session = await client.create(name)
            first = await session.run(U[:500], D[:500])
            async with (await client.session(name)).stream() as stream:
                await stream.send(U[500:], D[500:])
                rest = await stream.receive()
            together = await asyncio.gather(*(session.update([1, 2, 3], 4) for _ in range(10)))
            return np.append(first.y, rest.y), [result.step for result in together]

    y, steps = asyncio.run(work())
    assert_array_equal(y, kafcore.Stream().run(U, D).y)
    assert steps == list(range(25_001, 25_011))
