"""The stage's state: cuts, snapshots, changes of config, and its size."""

import json

import numpy as np
import pytest

from kafcore import Stream
from kafcore.errors import InvalidSample, InvalidSnapshot

ALARMS = [True, {"baseline": 150}]


def stream(alarm, inputs=2, **config):
    lags = None if inputs else 1
    return Stream({"algorithm": "nlms", "alarm": alarm, "inputs": inputs, "lags": lags} | config)


def samples(inputs=2, count=900):
    """With holes, uneven and repeated times, and a fault from row 600."""
    rng = np.random.default_rng(0)
    u = rng.normal(size=(count, inputs))
    d = u[:, :2].sum(axis=1) + 0.1 * rng.normal(size=count) + 20 * (np.arange(count) >= 600)
    t = 1e9 + np.cumsum(rng.choice([0, 3000, 3600, 50_000], count, p=[0.05, 0.4, 0.5, 0.05]))
    d[7::31] = u[3::17, :1] = np.nan
    return u, d, t


def run(watched, u, d, t):
    result = watched.run(u if u.shape[1] else None, d, t=t)
    return np.column_stack([result.score, result.alarm])


@pytest.mark.parametrize("inputs", [0, 2, 40])
@pytest.mark.parametrize("alarm", ALARMS)
def test_cuts_and_snapshots_change_no_bit(alarm, inputs):
    data, watched, pieces = samples(inputs), stream(alarm, inputs), []
    whole = run(stream(alarm, inputs), *data)
    for rows in np.split(np.arange(900), [1, 2, 9, 50, *range(150, 160), 400, 605, 606]):
        pieces.append(run(watched, *(column[rows] for column in data)))
        watched = Stream.restore(json.loads(json.dumps(watched.snapshot(), allow_nan=False)))
    assert whole[600:610, 1].any() and np.array_equal(np.vstack(pieces), whole)


@pytest.mark.parametrize("alarm", ALARMS)
def test_rows_with_no_target_or_a_past_time_keep_the_verdict(alarm):
    d, watched = samples(0)[1][:620], stream(alarm, 0, every=1)
    score = watched.run(d=d, t=np.arange(620.0)).score[-1]
    later = watched.run(d=[np.nan] * 50 + [0.0] * 50, t=[*range(620, 670), *range(619, 669)])
    assert later.alarm.all() and (later.score == score).all()


def test_a_late_label_is_judged_by_the_inputs_it_was_predicted_from():
    u, d, _ = samples(count=400)
    d, watched = np.nan_to_num(d) * np.repeat([1, -1], 200), stream({"baseline": 150})
    u[d == 0] = 0
    alarms = []
    for inputs, target in zip(np.nan_to_num(u), d, strict=True):
        watched.update(inputs, id="a")
        alarms.append(watched.update(d=target, id="a").alarm)
    assert not any(alarms[:200]) and all(alarms[260:])


@pytest.mark.parametrize("alarm", ALARMS)
def test_a_refused_batch_changes_nothing(alarm):
    (u, d, t), watched = samples(), stream(alarm)
    with pytest.raises(InvalidSample):
        watched.run(u, np.append(d[:-1], 1e200), ids=["a"] + [None] * 899)
    assert np.array_equal(run(watched, u, d, t), run(stream(alarm), u, d, t))


@pytest.mark.parametrize("alarm", ALARMS)
def test_accepting_ends_the_alarm_and_learns_the_new_normal(alarm):
    (u, d, t), watched = samples(count=1400), stream(alarm)
    run(watched, u[:620], d[:620], t[:620])
    assert watched.alarm == ("unusual" if alarm is True else "departure")
    watched.accept()
    assert watched.alarm is None
    d[1300:] -= 20
    alarms = run(watched, u[620:], d[620:], t[620:])[:, 1]
    assert not alarms[:680].any() and alarms[690]


def test_a_new_sensitivity_keeps_what_is_normal_and_a_new_baseline_does_not():
    (u, d, t), watched = samples(), stream({"baseline": 150})
    run(watched, u[:599], d[:599], t[:599])
    watched.configure({"alarm": {"sensitivity": 0.8}})
    assert run(watched, u[599:], d[599:], t[599:])[20:, 1].all()
    watched.configure({"alarm": {"baseline": 100}})
    assert watched.alarm is None


@pytest.mark.parametrize("inputs", [0, 1, 4, 7, 32, 100])
@pytest.mark.parametrize("alarm", [True, {"baseline": 400}, {"baseline": 10**9}])
def test_the_stage_takes_at_most_64_kb(alarm, inputs):
    on, off = (stream(each, inputs, timezone="Europe/Berlin") for each in (alarm, None))
    assert on.nbytes - off.nbytes <= 64_000


@pytest.mark.parametrize("inputs", [0, 2, 40])
@pytest.mark.parametrize("alarm", [True, {"baseline": 20}])
def test_extreme_values_give_finite_scores_and_a_snapshot_that_opens(alarm, inputs):
    for seed, values in enumerate([[0], [0, 1e-300], [1e99, -1e99, 1e-99], [1, np.nan]]):
        table = np.random.default_rng(seed).choice(values, (600, inputs + 1)).astype(float)
        table[300::50] = 1e99
        watched = stream(alarm, inputs, learning=False)
        assert np.isfinite(run(watched, table[:, :-1], table[:, -1], None)).all()
        Stream.restore(watched.snapshot())


@pytest.mark.parametrize("rows", [100, 300])
@pytest.mark.parametrize("alarm, inputs", [(True, 2), (ALARMS[1], 0), (ALARMS[1], 40)])
def test_a_damaged_snapshot_is_refused_or_harmless(alarm, inputs, rows):
    data, watched = samples(inputs), stream(alarm, inputs)
    run(watched, *(column[:rows] for column in data))
    saved = watched.snapshot(arrays=True)
    for name, part in saved["alarms"].items():
        for value in -1, 0, 1e9, 1e300:
            damaged = saved | {"alarms": saved["alarms"] | {name: np.full(part.shape, value)}}
            try:
                restored = Stream.restore(damaged)
            except InvalidSnapshot:
                continue
            assert np.isfinite(run(restored, *(column[rows:400] for column in data))).all(), name


def test_a_snapshot_with_more_shapes_than_fit_is_refused():
    saved = stream(True).snapshot()
    saved["alarms"]["shapes_progress_count"] = [1000]
    with pytest.raises(InvalidSnapshot, match="alarms"):
        Stream.restore(saved)
