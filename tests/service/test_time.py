"""Time in every way in, forecasts, and what a session tells of itself."""

import json
import struct
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.service.support import (
    BINARY,
    QKLMS,
    WAYS,
    Session,
    Twin,
    assert_error,
    assert_refused,
    encode,
    plain,
    restart,
    samples,
)

CLOCKED = QKLMS | {"inputs": 1, "lags": 2, "every": "1m", "coverage": 0.9, "alarm": True}
START = 1_800_000_000.0


def stamps(count, every=60):
    return START + every * np.arange(count)


@pytest.mark.parametrize("way", WAYS, ids="-".join)
def test_gaps_stale_rows_and_alarms_equal_the_librarys(session, way):
    twin, rows, t = Twin(CLOCKED), samples(30, 1), stamps(30)
    t[10:] += 600
    t[20] = t[19]
    session.create(CLOCKED)
    for part in np.split(np.arange(30), 30 if way[1] == "single" else [1, 12, 25]):
        expected = twin.reply(rows[part], t=t[part], form=way[1])
        assert session.send(rows[part], way=way, t=t[part] * 1000) == expected
        assert {"score", "alarm"} <= expected.keys()
    history = session.history()
    assert (history["t"], history["timed"]) == (t.tolist(), True)
    assert history["ignored"] == [None] * 20 + ["stale"] + [None] * 9
    assert session.call("GET")["latest_t"] == t[-1]
    assert session.snapshot() == twin.snapshot()


def test_a_retry_must_have_the_same_times_in_any_spelling(session):
    rows, t = samples(3, 1), stamps(3)
    first = session.create(CLOCKED).send(rows, 0, ("http", "columns"), t)
    as_text = [datetime.fromtimestamp(each, UTC).isoformat() for each in t]
    assert session.send(rows, 0, ("socket", "array"), as_text) == first
    assert session.send(rows, 0, t=t * 1e9)["y"] == first["y"]
    for other in t + 1, None:
        assert_error(session.send(rows, 0, t=other), "step_conflict")
    assert session.step == 3


def test_on_a_clock_only_a_lone_row_may_leave_its_time_to_the_arrival(session):
    session.create(CLOCKED)
    for way in WAYS:
        if way[1] != "single":
            assert_error(session.send(samples(2, 1), way=way), "invalid_sample", "t is missing")
    with session.socket() as socket:
        for _ in range(50):
            socket.send('{"u": [1], "d": 2}')
        replies = [json.loads(socket.recv(60)) for _ in range(50)]
    assert [reply["step"] for reply in replies] == list(range(1, 51))
    assert not any("ignored" in reply for reply in replies)
    assert not session.history()["timed"]


def test_a_first_binary_message_on_a_clock_leads_with_its_times(session):
    session.create(QKLMS | {"lags": 2, "every": 60}).send(samples(5, 0), t=stamps(5))
    assert session.call("GET")["config"]["inputs"] == 0


def test_a_series_finds_its_clock_and_goes_on_identically_after_a_kill(start_server):
    session, twin = Session(start_server(), "meter").create({}), Twin({})
    t = stamps(400, 3600)
    rows = (10 + np.sin(2 * np.pi * t / 86400))[:, None] + samples(400, 0) / 10
    for part in np.split(np.arange(399), range(1, 20)):
        way = "packet", "columns"
        expected = twin.reply(rows[part], t=t[part], form="columns")
        assert session.send(rows[part], way=way, t=t[part]) == expected
    view = session.call("GET")
    assert (view["config"]["every"], view["cycles"]) == (3600, twin.cycles)
    restart(session.server)
    assert session.call("GET")["config"] == view["config"]
    assert session.request("PUT", json={}).status_code == 200
    reply = session.post({"t": t[-1], "d": rows[-1, 0]})
    twin.update(d=rows[-1, 0], t=t[-1])
    forecast = session.call("GET", "/forecast?steps=48&coverage=0.8")
    band = twin.forecast_band(48, 0.8)._asdict()
    assert forecast == {"step": 400} | {key: plain(value) for key, value in band.items()}
    assert (forecast["y"][0], forecast["t"][0]) == (reply["next"], t[-1] + 3600)
    assert session.snapshot() == twin.snapshot()
    assert "replayed with other results" not in session.server.log


def test_a_forecast_from_coming_inputs(session):
    config = QKLMS | {"inputs": ["rpm", "temp"], "lags": 1}
    twin, coming = Twin(config), [[1, 2], [0, 1], [2, 2]]
    assert session.create(config).send(samples(200)) == twin.reply(samples(200))
    band = twin.forecast_band(coverage=0.8, u=coming)
    expected = {"step": 200} | {key: plain(getattr(band, key)) for key in ("y", "lower", "upper")}
    for u in coming, {"rpm": [1, 0, 2], "temp": ["2", True, 2]}:
        assert session.call("POST", "/forecast", {"u": u, "coverage": 0.8}) == expected
    assert session.call("POST", "/forecast", {"u": coming}).keys() == {"step", "y"}
    for body, code, cause in [
        ({"u": [[1]]}, "dimension_mismatch", "u has 1"),
        ({"u": []}, "dimension_mismatch", "at least one"),
        ({"u": coming, "coverage": 80}, "invalid_config", "coverage"),
        ({"u": coming, "coverag": 0.8}, "invalid_request", "did you mean"),
        ({"u": [[1, 2]] * 10_001}, "limit_exceeded", "max_forecast"),
    ]:
        assert_refused(session.request("POST", "/forecast", body), 422, code, cause)
    assert session.snapshot() == twin.snapshot()


def test_values_as_devices_spell_them(server, name):
    config = QKLMS | {"inputs": ["load", "mode"], "categories": {"mode": ["idle", "run"]}}
    spelt = [("1.5", "run", "2"), (True, "idle", False), ("unavailable", "run", "")]
    rows = np.array([[1.5, 1, 2], [1, 0, 0], [np.nan, 1, np.nan]])
    expected = Twin(config).reply(rows)
    items = [{"u": {"load": load, "mode": mode}, "d": d} for load, mode, d in spelt]
    columns = {"u": [row[:2] for row in spelt], "d": [row[2] for row in spelt]}
    a, b, c, d = (Session(server, name + end).create(config) for end in "abcd")
    assert [a.post(item)["y"] for item in items] == [each["y"] for each in b.post(items)]
    assert c.post(columns) == d.send(rows) == expected
    assert a.snapshot() == b.snapshot() == c.snapshot()
    for u, cause in ({"load": "high"}, "input 'load'"), ({"mode": "stop"}, "input 'mode'"):
        assert_refused(a.request("POST", "/samples", {"u": u}), 422, "invalid_sample", cause)
    assert_error(d.send(np.array([[1, 2.0, 1]])), "invalid_sample", "row 0")


def test_turning_alarms_on_changes_the_columns_but_not_a_retrys(session):
    first = session.create().send(samples(5), after=0)
    view = session.call("PATCH", json={"alarm": True})
    assert view["columns"] == view["binary_columns"] == ["y", "e", "score", "alarm"]
    assert list(session.send(samples(2), after=5)) == ["step", *view["columns"]]
    assert session.send(samples(5), after=0) == first
    history = session.history()
    assert (history["score"][:5], history["alarm"][:5]) == ([None] * 5, [False] * 5)


def test_a_binary_reply_can_name_all_its_columns(session):
    config = QKLMS | {"lags": 1, "every": 60, "coverage": 0.9}
    twin, t = Twin(config), stamps(4)[[0, 1, 1, 3]]
    body, route = encode("binary", samples(4, 0), 0, t), "?columns=named"
    reply = session.create(config).request("POST", "/samples" + route, content=body, headers=BINARY)
    with session.socket("stream" + route) as socket:
        socket.send(body)
        assert socket.recv(60) == reply.content
    step, count, length = struct.unpack_from("<qqI", reply.content)
    legend = json.loads(reply.content[20 : 20 + length])
    table = np.frombuffer(reply.content, offset=20 + length).reshape(-1, count)
    columns = {each["name"]: plain(table[:, j]) for j, each in enumerate(legend)}
    columns["ignored"] = [legend[-1]["words"][int(code)] for code in columns["ignored"]]
    assert {"step": step} | columns == twin.reply(samples(4, 0), t=t, form="columns")


def test_history_tells_a_label_from_its_row(session):
    session.create().post([{"id": "a", "u": [1]}, {"u": [1], "d": 1}, {"id": "a", "d": 2}])
    history = session.history()
    assert (history["id"], history["is_label"]) == (["a", None, "a"], [False, False, True])
