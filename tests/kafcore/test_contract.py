"""What holds for every filter in the registry."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import kafcore
from kafcore.errors import DimensionMismatch, InvalidSample
from kafcore.stream.rows import Batch
from tests.kafcore.support import NAMED, small, smooth, through_json

CONFIGS = {"auto": {}} | {
    f"{name}-{'standardized' if standardize else 'raw'}": small(name, standardize, step_size=0.1)
    for name in NAMED
    for standardize in (False, True)
}
STEPS = 240


@pytest.fixture(params=CONFIGS)
def config(request):
    return CONFIGS[request.param]


def plain():
    u, d = smooth(STEPS)
    return {}, np.column_stack([u, d]), [None] * STEPS


def bare_values():
    d = np.sin(np.arange(STEPS) / 3) + 0.1 * smooth(STEPS)[1]
    d[::17] = np.nan
    return {"lags": [1, 2, 5], "coverage": 0.8}, d[:, None].copy(), [None] * STEPS


def untidy():
    """Lags, nulls, rows without a target, and labels that come seven rows late."""
    _, rows, ids = plain()
    rows[np.random.default_rng(1).random(rows.shape) < 0.1] = np.nan
    for i in range(3, STEPS - 7, 10):
        ids[i] = ids[i + 7] = f"lot-{i}"
        rows[i, -1], rows[i + 7] = np.nan, [np.nan, np.nan, np.nan, 0.5]
    return {"lags": 2, "coverage": 0.9}, rows, ids


@pytest.fixture(params=[plain, bare_values, untidy])
def scene(request, config):
    """A config, a function that feeds a stream some of the rows, and an unbroken run's outcome."""
    extras, rows, ids = request.param()

    def feed(stream, start, stop):
        some = ids[start:stop]
        return stream.apply(Batch(rows[start:stop], some if any(some) else None))

    unbroken = kafcore.Stream(config | extras)
    return config | extras, feed, feed(unbroken, 0, STEPS), unbroken.snapshot()


@pytest.mark.parametrize("cuts", [range(1, STEPS), [1, 2, 9, 64, 65, 200]], ids=["all", "some"])
def test_any_cutting_into_batches_is_identical(scene, cuts):
    config, feed, results, end = scene
    stream = kafcore.Stream(config)
    pieces = [feed(stream, *span) for span in itertools.pairwise([0, *cuts, STEPS])]
    np.testing.assert_array_equal(np.vstack(pieces), results)
    assert stream.snapshot() == end


def test_a_snapshot_at_any_step_continues_identically(scene):
    config, feed, results, end = scene
    stream, cuts = kafcore.Stream(config), [*range(26), 33, 77, 128, 129, 201, STEPS]
    for start, stop in itertools.pairwise(cuts):
        stream = through_json(stream)
        np.testing.assert_array_equal(feed(stream, start, stop), results[start:stop])
    assert stream.snapshot() == end


def test_predicting_and_taking_snapshots_change_nothing(scene):
    config, feed, results, end = scene
    stream = kafcore.Stream(config)
    for start in range(0, STEPS, 20):
        np.testing.assert_array_equal(feed(stream, start, start + 20), results[start : start + 20])
        for count in 1, 40:
            stream.predict(np.full((count, stream.config.input_count), 7.0))
        if not stream.config.input_count:
            stream.forecast(5)
        stream.snapshot()
    assert stream.snapshot() == end


def test_a_refused_batch_changes_nothing(scene):
    config, feed, results, end = scene
    stream = kafcore.Stream(config)
    feed(stream, 0, 5)
    bad = smooth(50, 4)[0][:, : stream.config.input_count + 1].copy()
    bad[-1, -1] = np.inf
    with pytest.raises(InvalidSample, match="row 49"):
        stream.apply(Batch(bad))
    np.testing.assert_array_equal(feed(stream, 5, STEPS), results[5:])
    assert stream.snapshot() == end


def test_update_run_and_predict_agree(config):
    u, d = smooth(STEPS)
    stream, twin = kafcore.Stream(config), kafcore.Stream(config)
    result = twin.run(u, d)
    for row, target, y in zip(u, d, result.y, strict=True):
        assert stream.predict(row) == y
        assert stream.update(row, target) == (y, target - y)
    assert stream.predict(u[:83]).tolist() == [twin.predict(row) for row in u[:83]]
    assert (stream.step, stream.size) == (result.step, result.size[-1]) == (STEPS, twin.size)


def test_an_untrained_filter_predicts_zero_and_stays_open(config):
    stream = kafcore.Stream(config)
    assert stream.predict([1.0, 2.0]) == 0
    assert stream.predict(np.ones((40, 3))).tolist() == [0] * 40
    assert stream.update([1.0], 2.0) == (0, 2)
    with pytest.raises(DimensionMismatch, match="u has 2 values; this session takes 1"):
        stream.update([1.0, 2.0], 2.0)


def test_lists_float32_and_strided_arrays_give_the_same(config):
    u, d = (values.astype(np.float32) for values in smooth(60))
    frozen = u.astype(float)
    frozen.flags.writeable = False
    forms = [u, u.tolist(), np.asfortranarray(frozen), np.repeat(frozen, 2, 1)[:, ::2], frozen]
    outcomes = []
    for form in forms:
        stream = kafcore.Stream(config)
        y = stream.run(form, d).y.tolist()
        outcomes.append((y, stream.update(form[0], d[0]), stream.predict(form).tolist()))
    assert outcomes == [outcomes[0]] * len(forms)


def test_nothing_given_or_returned_is_aliased(config):
    u, d = smooth(60)
    stream = kafcore.Stream(config)
    result, saved = stream.run(u, d), stream.snapshot(arrays=True)
    restored, before = kafcore.restore(saved), stream.snapshot()
    np.testing.assert_array_equal(u, smooth(60)[0])
    for array in u, d, result.y, result.e, *saved["state"].values():
        array[...] = 0
    assert stream.snapshot() == restored.snapshot() == before


def test_copies_and_pickles_are_independent(config):
    u, d = smooth(60)
    stream = kafcore.Stream(config)
    stream.run(u, d)
    copies = copy.deepcopy(stream), pickle.loads(pickle.dumps(stream))
    expected = stream.run(u, d).y.tolist()
    assert [other.run(u, d).y.tolist() for other in copies] == [expected] * 2


def test_memory_levels_off(config):
    stream = kafcore.Stream(config)
    stream.run(*smooth(2000))
    held = stream.nbytes
    stream.run(*smooth(4000, seed=1))
    assert stream.nbytes == held
    assert stream.size <= stream.config.params.largest_size


def test_a_paused_filter_keeps_its_dictionary_and_then_resumes(config):
    u, d = smooth(30)
    stream = kafcore.Stream(config)
    stream.run(u[:10], d[:10])
    stream.configure({"learning": False})
    size, paused = stream.size, copy.deepcopy(stream)
    assert set(stream.run(u[10:], d[10:]).size) == {size}
    stream.configure({"learning": True})
    assert stream.run(u, d).y.tolist() != paused.run(u, d).y.tolist()


@pytest.mark.parametrize("name", kafcore.ALGORITHMS)
def test_each_filter_is_described(name):
    algorithm = kafcore.ALGORITHMS[name]
    assert algorithm.citation
    assert all(field.description for field in algorithm.model_fields.values())
    assert getattr(kafcore, algorithm.__name__)().config == kafcore.create(name).config
    assert 0 < algorithm().footprint(1) < algorithm().footprint(100)
