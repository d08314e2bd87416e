"""What surrounds a filter: lags, names, nulls, late labels, intervals, metrics and bad samples."""

import threading

import numpy as np
import pandas as pd
import pytest

import kafcore
from kafcore import Stream
from kafcore.errors import (
    DimensionMismatch,
    IdInUse,
    InvalidConfig,
    InvalidSample,
    UnknownId,
)
from kafcore.stream.labels import MOST_PENDING
from tests.kafcore.support import rms, smooth, through_json

QKLMS = {"algorithm": "qklms", "params": {"sigma": 1.0}}


def stream(**extras):
    return Stream(QKLMS | extras)


def test_lags_are_past_targets_appended_to_the_inputs():
    u, d = smooth(100)
    padded = np.concatenate([[d[0]] * 4, d])
    lags = np.column_stack([padded[3:-1], padded[:-4]])
    lags[0] = 0  # nothing is known yet; after that, the first target fills the line
    expected = stream().run(np.column_stack([u, lags]), d)
    result = stream(lags=[1, 4]).run(u, d)
    assert result.y.tolist() == expected.y.tolist()
    assert result.next is None


def test_a_gap_repeats_the_last_target_in_the_line():
    gapped = stream(lags=3)
    gapped.run(d=[1.0, 2.0, None, 4.0, 5.0])
    assert gapped.snapshot()["state"]["dictionary"][-1] == [4.0, 2.0, 2.0]


def test_next_is_the_following_prediction_and_the_start_of_the_forecast():
    wave = np.sin(np.arange(1020) * 2 * np.pi / 20) * 5 + 100
    sensor = Stream({"algorithm": "krlst", "lags": 4})
    result = sensor.run(d=wave[:1000])
    assert result.next[:-1].tolist() == result.y[1:].tolist()
    assert sensor.forecast(20)[0] == result.next[-1]
    np.testing.assert_allclose(sensor.forecast(20), wave[1000:], atol=0.1)


def test_forecast_needs_lags_alone():
    assert stream(lags=2).forecast(3).tolist() == [0, 0, 0]
    with pytest.raises(InvalidConfig, match="needs the coming u"):
        stream(lags=2, inputs=1).forecast(3)
    for steps in 0, 2.5:
        with pytest.raises(InvalidSample, match="a whole number, at least 1"):
            stream(lags=2).forecast(steps)


def test_inputs_by_name_in_every_form():
    u, d = smooth(30, inputs=2)
    expected = stream().run(u, d).y.tolist()
    records = [{"temp": b, "rpm": a} for a, b in u.tolist()]
    columns = {"temp": u[:, 1], "rpm": u[:, 0]}
    for form in u, records, columns, pd.DataFrame(columns), [*records[:9], *u[9:].tolist()]:
        assert stream(inputs=["rpm", "temp"]).run(form, d).y.tolist() == expected
    one_by_one = stream(inputs=["rpm", "temp"])
    assert [one_by_one.update(*sample).y for sample in zip(records, d, strict=True)] == expected
    assert one_by_one.predict(pd.Series(records[0])) == one_by_one.predict(u[0])


def test_the_first_sample_can_give_the_names():
    named = stream()
    named.update({"rpm": 1, "temp": 2}, 3)
    assert named.config.inputs == ["rpm", "temp"]
    with pytest.raises(InvalidSample, match="unknown input 'tmp'; did you mean 'temp'"):
        named.update({"rpm": 1, "tmp": 2}, 3)


def test_a_null_or_absent_input_holds_its_last_value():
    held, full = stream(inputs=["a", "b"]), stream()
    given = [{"a": 1}, {"a": 2, "b": 0.5}, {"a": None, "b": 1}, [1.5, None], {}]
    meant = [[1, 0], [2, 0.5], [2, 1], [1.5, 1], [1.5, 1]]
    assert held.run(given, [1.0] * 5).y.tolist() == full.run(meant, [1.0] * 5).y.tolist()
    assert held.metrics["missing_inputs"] == 5


def test_a_sample_without_a_target_is_counted_but_not_learnt():
    idle = stream()
    idle.update([1.0], 2.0)
    result = idle.update([1.0])
    assert (result.y, result.e, result.step, result.size) == (1.0, None, 2, 1)
    assert idle.predict([1.0]) == 1.0
    assert idle.metrics["targets"] == 1


def test_a_late_label_gets_the_earlier_prediction_and_trains_on_the_earlier_row():
    late = stream(lags=1, coverage=0.9)
    late.run([[0.0], [1.0], [0.5]], [1.0, 3.0, 2.0])
    asked = late.update([0.25], id="lot-7")
    late.update([5.0], 7.0)
    late = through_json(late)
    label = late.update(d=4.0, id="lot-7")
    assert (label.y, label.e, label.upper, label.step) == (asked.y, 4 - asked.y, asked.upper, 6)
    late.update([9.0], 0.0)
    assert late.snapshot()["state"]["dictionary"][-2:] == [[0.25, 2.0], [9.0, 7.0]]


def test_ids_are_checked():
    late = stream()
    late.update([1.0], id="a")
    with pytest.raises(IdInUse, match="'a' already waits"):
        late.update([2.0], id="a")
    with pytest.raises(UnknownId, match="'b' is unknown"):
        late.update(d=1.0, id="b")
    with pytest.raises(InvalidSample, match="id must be text"):
        late.update([1.0], id=7)
    late.update(d=1.0, id="a")
    with pytest.raises(UnknownId):
        late.update(d=1.0, id="a")
    assert late.step == 2


def test_the_oldest_id_expires_and_a_refused_batch_brings_it_back():
    late = stream()
    late.run(np.zeros((MOST_PENDING, 1)), ids=[str(i) for i in range(MOST_PENDING)])
    before = late.snapshot()
    with pytest.raises(UnknownId, match="row 4: id '0'"):
        late.run([[1], None, [1], [1], None], [None, 1, None, None, 1], ids=[*"x5y50"])
    assert late.snapshot() == before
    late.update([1.0], id="new")
    assert late.snapshot()["pending"]["ids"] == [*before["pending"]["ids"][1:], "new"]


NOISES = {
    "gaussian": lambda random, n: random.standard_normal(n),
    "heavy tails": lambda random, n: random.standard_t(3, n),
    "growing": lambda random, n: random.standard_normal(n) * np.geomspace(1, 100, n),
}


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
def test_intervals_hold_their_share_and_outliers_are_rare(coverage, noise):
    u, d = smooth(4000, noise=0)
    d += 0.1 * NOISES[noise](np.random.default_rng(1), len(d))
    sensor = Stream({"algorithm": "krlst", "coverage": coverage})
    result = sensor.run(u, d)
    share = np.mean(((result.lower <= d) & (d <= result.upper))[1:][~np.isnan(result.lower[1:])])
    assert share == sensor.metrics["coverage"] == pytest.approx(coverage, abs=0.01)
    assert result.outlier.sum() == sensor.metrics["outliers"] < 0.01 * len(d)


def test_spikes_are_flagged():
    u, d = smooth(3000)
    spikes = np.arange(100, 3000, 37)
    d[spikes] += 10 * d.std() * (-1) ** spikes
    assert Stream({"algorithm": "kmc", "coverage": 0.9}).run(u, d).outlier[spikes].all()


def test_metrics():
    u, d = smooth(1100)
    sensor = stream()
    assert sensor.metrics["rmse"] is None
    e = sensor.run(u, d).e
    assert (
        sensor.metrics
        == pytest.approx(
            {
                "rmse": rms(e[1:]),  # the first prediction had nothing to go on
                "mae": abs(e[1:]).mean(),
                "recent_rmse": rms(e[751:]),
                "recent_mae": abs(e[751:]).mean(),
                "skill": 1 - rms(e[751:]) / rms(np.diff(d)[750:]),
                "seasonal_skill": None,
                "coverage": None,
                "recent_coverage": None,
                "outliers": None,
                "targets": 1100,
                "missing_inputs": 0,
                "spikes": 0,
                "faults": 0,
                "stale": 0,
            }
        )
    )


@pytest.mark.parametrize(
    ("method", "u", "d", "error", "message"),
    [
        ("update", [1.0], 1.0, DimensionMismatch, "u has 1 values; this session takes 2"),
        ("update", None, 1.0, DimensionMismatch, "u is missing"),
        ("update", [[1.0], [2.0]], 1.0, DimensionMismatch, "one row"),
        ("update", [1.0, np.inf], 1.0, InvalidSample, "finite"),
        ("update", [1.0, 2.0], 1e101, InvalidSample, "within"),
        ("update", [1.0, 10**400], 1.0, InvalidSample, "within"),
        ("update", [1.0, "x"], 1.0, InvalidSample, r"u\[1\]: 'x' is not a number"),
        ("update", [1.0, 2.0], [1.0, 2.0], InvalidSample, "d must be one number"),
        ("update", {"a": 1.0}, 1.0, InvalidSample, "have no names"),
        ("run", [[1.0, 2.0], [1.0]], [1.0, 2.0], DimensionMismatch, "row 1: u has 1 values"),
        ("run", [[1.0, 2.0], [1.0, "x"]], [1.0, 2.0], InvalidSample, "row 1: .* not a number"),
        ("run", [[1.0, 2.0], [1.0, [2.0]]], [1.0, 2.0], InvalidSample, "row 1: .* not a number"),
        ("run", [[1.0, 2.0]], [1.0, 2.0], DimensionMismatch, "d has 2 values for 1 rows"),
        ("run", [1.0, 2.0], [1.0, 2.0], DimensionMismatch, "a flat u is one row"),
    ],
)
def test_a_bad_sample_names_its_fault_and_changes_nothing(method, u, d, error, message):
    sensor = stream()
    sensor.update([0.0, 0.0], 1.0)
    before = sensor.snapshot()
    with pytest.raises(error, match=message):
        getattr(sensor, method)(u, d)
    assert sensor.snapshot() == before


def test_predict_names_the_row_that_is_out_of_range():
    sensor, rows = stream(inputs=2), np.zeros((100, 2))
    rows[77, 1] = -np.inf
    with pytest.raises(InvalidSample, match="row 77"):
        sensor.predict(rows)


def test_a_refused_first_sample_leaves_the_inputs_open():
    sensor = stream()
    with pytest.raises(InvalidSample):
        sensor.update([1.0, np.inf], 1.0)
    assert sensor.config.inputs is None


def test_an_empty_batch_does_nothing():
    sensor = stream(inputs=2)
    assert sensor.run([], []).y.tolist() == sensor.predict(np.empty((0, 2))).tolist() == []
    assert sensor.step == 0


def test_threads_take_turns():
    klms, steps = kafcore.KLMS(), []

    def feed():
        steps.extend([klms.update(*sample).step for sample in zip(*smooth(500), strict=True)])

    threads = [threading.Thread(target=feed) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (sorted(steps), klms.size) == (list(range(1, 2001)), 2000)
