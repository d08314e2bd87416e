"""Time: its spellings, slots, gaps, stale readings and wrong stamps."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from kafcore import Stream
from kafcore.errors import InvalidSample
from kafcore.stream import clock
from kafcore.stream.rows import Batch
from kafcore.stream.times import seconds
from tests.kafcore.support import rms, through_json

START, YEAR = 1_780_000_200, 365 * 86400
RAW = {"algorithm": "qklms", "params": {"sigma": 1.0, "radius": 0.0}}


def wave(count, every=600, period=24, noise=0.01):
    steps = np.arange(count)
    d = 50 + 5 * np.sin(steps * 2 * np.pi / period)
    return START + every * steps, d + np.random.default_rng(0).normal(0, noise, count)


def clocked(**extras):
    return Stream({"algorithm": "rls", "lags": 24, "every": "10m"} | extras)


def last_features(stream):
    return stream.snapshot()["state"]["dictionary"][-1]


@pytest.mark.parametrize(
    "given",
    [
        [1779264000.25],
        [1779264000250],
        [1779264000250_000],
        [1779264000250_000_000],
        ["1779264000250"],
        ["2026-05-20T08:00:00.25Z"],
        ["2026-05-20t08:00:00.250000000z"],
        ["2026-05-20T10:00:00.25+02:00"],
        ["2026-05-20 10:00:00.25"],
        [datetime(2026, 5, 20, 8, 0, 0, 250_000, UTC)],
        [datetime(2026, 5, 20, 10, 0, 0, 250_000)],
        np.array(["2026-05-20T10:00:00.25"], "datetime64[ns]"),
        pd.Series(pd.to_datetime(["2026-05-20T04:00:00.25-04:00"]), index=[7]),
        pd.to_datetime(["2026-05-20T10:00:00.25"]),
    ],
)
def test_every_spelling_of_a_time_gives_the_same_seconds(given):
    assert seconds(given, "Europe/Berlin").tolist() == [1779264000.25]


@pytest.mark.parametrize("bad", ["yesterday", "20.05.2026", True, 1e21, float("inf"), [1], {}])
def test_a_bad_time_names_its_row_and_changes_nothing(bad):
    sensor = clocked()
    with pytest.raises(ValueError, match="row 2: t must be a Unix time") as caught:
        sensor.run(d=[1, 2, 3], t=[START, START + 600, bad])
    assert (caught.value.row, sensor.step) == (2, 0)


def test_on_a_clock_rows_need_their_times():
    with pytest.raises(InvalidSample, match="row 1: t is missing"):
        clocked().run(d=[1, 2], t=[START, None])
    with pytest.raises(InvalidSample, match="t is missing"):
        clocked().update(d=1)


def test_readings_in_every_slot_give_the_results_of_counting():
    t, d = wave(300)
    jitter = np.random.default_rng(1).uniform(-70, 70, len(t))
    assert clocked().run(d=d, t=t + jitter).y.tolist() == clocked(every=None).run(d=d).y.tolist()


def test_readings_between_round_times_do_not_straddle_slots():
    t, d = wave(300)
    t = t + 300 + np.random.default_rng(1).uniform(-20, 20, len(t))
    assert clocked().run(d=d, t=t).y.tolist() == clocked(every=None).run(d=d).y.tolist()


@pytest.mark.parametrize("gap", [1, 7, 36, 200])
def test_a_gap_is_bridged_by_prediction_and_adds_no_steps(gap):
    t, d = wave(1500)
    read = np.r_[:1000, 1000 + gap : 1500]
    sensor, counting = clocked(), clocked(every=None)
    e = sensor.run(d=d[read], t=t[read]).e[1000:1010]
    assert rms(e) < 0.1 < rms(counting.run(d=d[read], t=t[read]).e[1000:1010])
    assert sensor.step == sensor.metrics["targets"] == len(read)


def test_a_gap_of_any_length_takes_bounded_work():
    d = wave(500)[1]
    sensor = clocked(every=0.001)
    sensor.run(d=d, t=START + np.arange(500) / 1000)
    assert 30 < sensor.update(d=50, t=START + 1000 * YEAR).y < 70  # 3·10¹³ slots later


def test_a_slot_keeps_the_mean_of_its_readings():
    sensor = Stream(RAW | {"lags": 2, "every": 60})
    sensor.run(d=[1, 2, 4, 9], t=START + np.array([0, 55, 60, 65]))
    assert last_features(sensor) == [1, 1]
    sensor.update(d=0, t=START + 120)
    assert (last_features(sensor), sensor.metrics["targets"]) == ([5, 1], 5)


@pytest.mark.parametrize("stamp", [0, START, START + 600 * 199 - 1, START + 600 * 199])
def test_a_reading_that_is_not_after_the_latest_is_stale_and_changes_no_later_result(stamp):
    t, d = wave(300)
    sensor, clean = clocked(coverage=0.9), clocked(coverage=0.9)
    expected = clean.run(d=d, t=t)
    sensor.run(d=d[:200], t=t[:200])
    assert sensor.update(d=1e6, t=stamp).ignored == "stale"
    assert sensor.run(d=d[200:], t=t[200:]).upper.tolist() == expected.upper[200:].tolist()
    assert sensor.metrics == clean.metrics | {"targets": 301, "stale": 1}


@pytest.mark.parametrize("place", [0, 1, 5, 7, 8, 400])
@pytest.mark.parametrize("wrong", [0, START + 10 * YEAR])
@pytest.mark.parametrize("config", [{}, {"algorithm": "rls", "lags": 24, "every": 600}])
def test_one_wrong_stamp_makes_no_other_reading_stale(config, wrong, place):
    t, d = wave(500)
    sensor, stamps = Stream(config), np.where(np.arange(500) == place, wrong, t)
    result = sensor.run(d=d, t=stamps)
    assert "stale" not in np.delete(result.ignored, place)
    assert (sensor.config.every, sensor.latest_t) == (600, t[-1])
    assert rms(result.e[401:430]) < 0.1
    assert sensor.forecast_band(2).t.tolist() == [t[-1] + 600, t[-1] + 1200]


@pytest.mark.parametrize("count", [2, 30])
@pytest.mark.parametrize("config", [{}, {"algorithm": "rls", "lags": 24, "every": 600}])
def test_a_device_whose_clock_was_years_ahead_for_a_while_is_heard_again(config, count):
    t, d = wave(600)
    sensor = Stream(config)
    result = sensor.run(d=d, t=t + 9 * YEAR * np.isin(np.arange(600), range(400, 400 + count)))
    assert "stale" not in result.ignored
    assert rms(result.e[-100:]) < 0.1
    assert sensor.forecast_band(1).t.tolist() == [t[-1] + 600]


def test_a_device_that_boots_in_1970_twice_keeps_its_clock():
    t, d = wave(300)
    t[[0, 1, 200]] = 5, 605, 700
    assert np.flatnonzero(clocked().run(d=d, t=t).ignored == "stale").tolist() == [200]


def test_a_log_with_a_long_outage_is_stale_the_second_time():
    t, d = wave(200)
    t[100:] += YEAR
    sensor = clocked()
    sensor.run(d=d, t=t)
    assert set(sensor.run(d=d, t=t).ignored) == {"stale"}


def test_a_target_may_follow_the_row_that_asked_for_its_prediction():
    sensor = clocked()
    results = [sensor.update([1], d, t=START) for d in (None, None, 2, 2, None)]
    assert [result.ignored for result in results] == [None, "stale", None, "stale", "stale"]


def test_off_a_clock_times_change_no_result():
    t, d = wave(100)
    sensor = Stream({"lags": 4})
    assert sensor.run(d=d, t=t[::-1] // 1200).y.tolist() == Stream({"lags": 4}).run(d=d).y.tolist()
    assert (sensor.config.every, sensor.metrics["stale"]) == (None, 0)


def test_off_a_clock_a_stream_still_knows_which_times_have_passed():
    sensor = Stream({"algorithm": "lms"})
    sensor.run([[1]] * 3, [1] * 3, t=[START, START + 10, START + YEAR])
    assert [sensor.has_passed(START + t) for t in (0, 10, 20, YEAR)] == [True, True, False, True]


def test_an_arrival_is_never_stale():
    sensor = clocked()
    sensor.update(d=1, t=START)
    for arrival in START - 5000, START + 600, START + 600:
        sensor.apply(Batch(np.array([[2.0]]), arrival=float(arrival)))
    assert (sensor.metrics["stale"], sensor.latest_t) == (0, START + 600)


@pytest.mark.parametrize(("every", "jitter"), [(300, 0), (300, 4), (0.1, 0), (59, 0), (3600, 60)])
def test_a_bare_series_finds_its_pace(every, jitter):
    t, d = wave(30, every)
    t = t + np.random.default_rng(0).uniform(-jitter, jitter, 30)
    sensor = Stream({})
    sensor.run(d=np.delete(d, 3), t=np.delete(t, 3))
    assert sensor.config.every == every


@pytest.mark.parametrize(
    "config",
    [{}, {"algorithm": "qklms", "lags": 3, "every": 600}, {"every": 600, "input_lags": 2}],
)
def test_results_do_not_depend_on_cuts_or_snapshots(config):
    random = np.random.default_rng(3)
    t = START + np.cumsum(random.choice([600] * 12 + [0, -900, 40, 3000, 400_000], 400))
    t[[100, 250]] = 0, START + 9 * YEAR
    d = np.where(random.random(400) < 0.05, np.nan, wave(400)[1])
    u = random.standard_normal((400, 2)) if "input_lags" in config else np.empty((400, 0))
    whole, cut = Stream(config | {"coverage": 0.8}), Stream(config | {"coverage": 0.8})
    expected, parts = whole.run(u, d, t=t).to_frame(), []
    for rows in np.split(np.arange(400), np.unique(random.integers(1, 400, 150))):
        parts.append(cut.run(u[rows], d[rows], t=t[rows]).to_frame().astype({"ignored": object}))
        cut = through_json(cut)
    got = pd.concat(parts, ignore_index=True)
    assert got.fillna(-1).values.tolist() == expected.astype(object).fillna(-1).values.tolist()
    assert cut.snapshot() == whole.snapshot()


def test_a_refused_row_leaves_the_gap_before_it_unbridged():
    sensor = Stream({"algorithm": "lms", "params": {"standardize": False}, "lags": 1, "every": 1})
    sensor.update(d=1e99, t=START)
    before = sensor.snapshot()
    with pytest.raises(ValueError, match="diverged"):
        sensor.update(d=-1e100, t=START + 50)
    assert sensor.snapshot() == before


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_local_time_follows_daylight_saving(zone):
    own = clock.Clock.create(60, zone, finds_every=False)
    for t in [*range(START, START + YEAR, 86400 * 3), 1774745999, 1774746000]:
        offset = datetime.fromtimestamp(t, ZoneInfo(zone)).utcoffset().total_seconds()
        assert clock.local_time(own, t) == t + offset
