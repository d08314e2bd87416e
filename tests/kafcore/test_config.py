"""Which configs are refused, and what may change in mid-stream."""

import pytest

import kafcore
from kafcore import Stream
from kafcore.errors import InvalidConfig
from tests.kafcore.support import smooth


def test_pausing_scores_without_learning():
    u, d = smooth(200)
    sensor = kafcore.QKLMS()
    sensor.run(u[:100], d[:100])
    sensor.configure({"learning": False})
    expected = sensor.predict(u[100:])
    assert sensor.run(u[100:], d[100:]).y.tolist() == expected.tolist()
    assert sensor.metrics["targets"] == 200


def test_a_new_step_size_applies_from_the_next_sample():
    sensor = kafcore.QKLMS(sigma=1.0)
    sensor.update([0.0], 8.0)
    sensor.configure({"params": {"step_size": 0.25}})
    sensor.update([0.0], 8.0)
    assert (sensor.predict([0.0]), sensor.step) == (5.0, 2)


@pytest.mark.parametrize("name", kafcore.ALGORITHMS)
def test_every_adjustable_parameter_can_change(name):
    sensor = kafcore.create(name)
    sensor.run(*smooth(50))
    state, params = sensor.snapshot()["state"], sensor.config.params
    changes = {key: value / 2 for key, value in params if key in params.adjustable}
    sensor.configure({"params": changes})
    assert dict(sensor.config.params) == dict(params) | changes
    assert sensor.snapshot()["state"] == state


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"params": {"sigma": 2.0}}, "params.sigma cannot change.*params.step_size"),
        ({"algorithm": "lms"}, "algorithm cannot change"),
        ({"lags": 3}, "lags cannot change"),
        ({"params": {"step_size": -1}}, "params.step_size: .* greater than 0"),
        ({"lerning": False}, "did you mean 'learning'"),
        ([], "must be an object"),
    ],
)
def test_other_changes_are_refused(changes, message):
    with pytest.raises(InvalidConfig, match=message):
        kafcore.QKLMS(sigma=1.0).configure(changes)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"algorithm": "qklm"}, "did you mean 'qklms'"),
        ({"algorithm": "lms", "params": {"stepsize": 1}}, "did you mean 'step_size'"),
        ({"algorithm": "klms", "params": {"sigma": float("nan")}}, "params.sigma"),
        ({"algorithm": "klms", "params": {"max_size": 1.5}}, "params.max_size"),
        ({"algorithm": "klms", "params": {"kernel": "cubic"}}, "gaussian"),
        ({"algorithm": "klms", "params": {"standardize": "no"}}, "params.standardize"),
        ({"params": 3}, "params must be an object"),
        ({"lags": [1, 1]}, "repeated"),
        ({"lags": [0]}, "lags.0"),
        ({"algorithm": "rls", "inputs": 0}, "needs lags"),
        ({"every": "5 minutes"}, 'every: give seconds, or text such as "30s"'),
        ({"every": 0}, "every: .* greater than"),
        ({"timezone": "Europe/Pariss"}, "did you mean 'Europe/Paris'"),
        ({"timezone": "../../etc/passwd"}, "unknown time zone"),
        ({"inputs": ["valve"], "input_lags": {"vlave": 2}}, "input_lags: .* did you mean 'valve'"),
        ({"inputs": 1000, "input_lags": 60_000}, "input_lags: the longest"),
        ({"inputs": 2, "categories": {"mode": ["a"]}}, "categories: unknown input 'mode'"),
        ({"categories": {"mode": ["a", "a"]}}, "repeated"),
        ({"alarm": {"baselin": 400}}, "did you mean 'baseline'"),
        ({"alarm": 1}, "alarm must be an object"),
        ({"coverage": 1.0}, "coverage"),
    ],
)
def test_a_bad_config_names_its_fault(config, message):
    with pytest.raises(InvalidConfig, match=message):
        Stream(config)


def test_the_merge_step_follows_the_step_size_only_at_the_start():
    sensor = kafcore.QMKRSL_BG(step_size=0.2)
    sensor.configure({"params": {"step_size": 0.1}})
    assert sensor.config.params.merge_step_size == 0.2
