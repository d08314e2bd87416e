"""Values as sensors and pandas spell them, categories, past inputs and late labels' places."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from kafcore import Stream
from kafcore.errors import InvalidSample
from tests.kafcore.support import rms, smooth

RAW = {"algorithm": "qklms", "params": {"sigma": 1.0, "radius": 0.0}}
U, D = [[1, 2], [None, 0], [1, None], [0.5, 3]], [1, None, 0, 2]
INDEX = [30, 20, 10, 0]


def masked(values):
    values = np.array(values, float)
    return np.ma.array(np.nan_to_num(values, nan=-999), mask=np.isnan(values))


def seen(stream):
    return stream.snapshot()["state"]["dictionary"]


@pytest.mark.parametrize(
    ("u", "d"),
    [
        (
            [["1", " 2 "], ["unavailable", "OFF"], [True, ""], ["5e-1", 3]],
            ["on", "NaN", False, "2"],
        ),
        (masked(U), masked(D)),
        (pd.DataFrame(U, INDEX, dtype="Float64"), pd.Series(D, INDEX, "Int64")),
        (pd.DataFrame(U, INDEX, ["a", "b"], "Float64"), pd.Series([1, pd.NA, 0, 2], list("wxyz"))),
    ],
)
def test_other_spellings_give_the_plain_result(u, d):
    plain, whole, singly = Stream(RAW), Stream(RAW), Stream(RAW)
    expected = plain.run(U, D).y.tolist()
    assert whole.run(u, d).y.tolist() == expected
    rows = [row for _, row in u.iterrows()] if hasattr(u, "iloc") else u
    assert [singly.update(*sample).y for sample in zip(rows, d, strict=True)] == expected
    assert whole.metrics == singly.metrics == plain.metrics


def test_ids_may_be_a_series_with_any_index():
    late = Stream(RAW)
    late.run([[1], [2]], ids=pd.Series(["a", pd.NA], [5, 0]))
    assert late.run(d=pd.Series([3.0], [9]), ids=pd.Series(["a"], [9])).e.tolist() == [3.0]


def test_a_refusal_names_the_input_and_the_row():
    with pytest.raises(InvalidSample, match="row 1: input 'temp': 'hot' is not a number") as caught:
        Stream(RAW).run([{"temp": 1}, {"temp": "hot"}], [1, 2])
    assert caught.value.row == 1


def test_a_category_becomes_a_column_for_each_word():
    config = RAW | {"inputs": ["mode", "rpm"], "categories": {"mode": ["idle", "2", "on"]}}
    sensor = Stream(config)
    sensor.run([{"mode": "on", "rpm": 1}, ["2", 2], {"rpm": 3}], [1, 1, 1])
    sensor.update([0, 4], 1)
    assert seen(sensor) == [[0, 0, 1, 1], [0, 1, 0, 2], [0, 1, 0, 3], [1, 0, 0, 4]]
    assert sensor.predict(np.tile([0.0, 4.0], (99, 1)))[0] == sensor.predict(["idle", 4])
    for wrong in "idel", 3, 0.5:
        with pytest.raises(InvalidSample, match="input 'mode': unknown category"):
            sensor.update([wrong, 1], 1)


@pytest.mark.parametrize(
    ("lags", "past"), [(1, [3, 30]), ([1, 3], [3, 1, 30, 10]), ({"b": [2, 9]}, [20, 10])]
)
def test_past_inputs_follow_the_lags(lags, past):
    sensor = Stream(RAW | {"inputs": ["a", "b"], "lags": 1, "input_lags": lags})
    sensor.run([[1, 10], [2, 20], [3, 30], [4, 40]], [5, 6, 7, 8])
    assert seen(sensor)[-1] == [4, 40, 7, *past]


def test_past_inputs_explain_dead_time():
    valve = np.random.default_rng(0).standard_normal(1000)
    sensor = Stream({"input_lags": {"valve": [5, 9]}})
    assert rms(sensor.run({"valve": valve}, np.roll(valve, 9)).e[200:]) < 0.05


def test_a_late_label_fills_its_own_place_and_those_that_stood_in_for_it():
    late = Stream(RAW | {"lags": 4})
    late.update([0], 1)
    late.run([[0]] * 3, ids=["a", "b", "c"])
    late.update(d=3, id="b")
    late.update(d=2, id="a")
    late.update([0], 0)
    assert seen(late)[-1] == [0, 3, 3, 2, 1]


def test_labels_that_all_come_late_do_as_well_as_prompt_ones():
    u, d = smooth(200)
    late, config = Stream({"algorithm": "rls", "lags": 2}), {"algorithm": "rls", "lags": 2}
    y = []
    for number, (row, target) in enumerate(zip(u, d, strict=True)):
        y.append(late.update(row, id=str(number)).y)
        late.update(d=target, id=str(number))
    prompt = Stream(config)
    assert y == prompt.run(u, d).y.tolist()
    assert late.metrics == prompt.metrics


@pytest.mark.parametrize("standardize", [False, True])
def test_a_linear_filters_coefficients_are_in_the_units_of_the_data(standardize):
    u = np.random.default_rng(0).normal([5, 0], [1, 30], (500, 2))
    sensor = Stream({"algorithm": "rls", "params": {"standardize": standardize}})
    assert (sensor.dictionary.size, sensor.coefficients.size) == (0, 0)
    sensor.run(u, u @ [2, -0.1] + 7 * standardize)
    assert sensor.coefficients[:2] == pytest.approx([2, -0.1], abs=0.01)
    assert np.r_[u[0], 1] @ sensor.coefficients == pytest.approx(sensor.predict(u[0]))


def test_the_dictionary_holds_inputs_as_they_were_sent_and_cannot_be_written():
    u, d = smooth(100)
    sensor = Stream({"algorithm": "klms"})
    sensor.run(1000 + 50 * u, d)
    np.testing.assert_allclose(sensor.dictionary[-50:], 1000 + 50 * u[-50:])
    with pytest.raises(ValueError, match="read-only"):
        sensor.coefficients[0] = 1


def test_results_keep_the_index_as_a_frame():
    sensor = Stream(RAW | {"coverage": 0.9})
    result = sensor.run(pd.DataFrame(U, INDEX), D)
    frame = result.to_frame()
    assert (list(frame.index), tuple(frame.columns)) == (INDEX, sensor.columns)
    assert (frame.y.tolist(), frame.outlier.dtype) == (result.y.tolist(), bool)
    assert len(sensor.update([1, 2], 3).to_frame()) == 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_goes_on_alone_and_identically(duplicate):
    sensor = Stream(RAW | {"lags": 2})
    result = sensor.run(*smooth(50))
    twin = duplicate(sensor)
    assert twin.update([1, 2, 3], 4) == sensor.update([1, 2, 3], 4)
    assert duplicate(result).size.tolist() == result.size.tolist()
    assert "lags=2 at step 51" in repr(twin)
