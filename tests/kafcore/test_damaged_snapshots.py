"""A damaged snapshot is refused with a reason, or gives a stream that fails only cleanly.

Run these with NUMBA_BOUNDSCHECK=1 to also catch an index out of range.
"""

import contextlib
import copy

import numpy as np
import pytest

import kafcore
from kafcore.errors import InvalidSnapshot, KafError
from tests.kafcore.support import small, smooth, through_json

JUNK = [None, "x", True, -1, 0, 0.5, 3, 2**53, 10**400, 1e308, -1e308, 1e-320, [], [[]], {}]


def trained(algorithm="qklms", standardize=True):
    stream = kafcore.Stream(small(algorithm, standardize) | {"lags": 2, "coverage": 0.9})
    stream.run(*smooth(60))
    stream.update([1.0, 2.0, 3.0], id="late")
    return stream.snapshot()


def places(node):
    """Every container and key in a snapshot, but only the first and last item of a list."""
    keys = node if isinstance(node, dict) else sorted({0, len(node) - 1}) if node else []
    for key in list(keys):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("algorithm", kafcore.ALGORITHMS)
def test_junk_anywhere(algorithm, standardize):
    snapshot, samples, refused = trained(algorithm, standardize), smooth(30, seed=1), 0
    random = np.random.default_rng(0)
    for node, key in places(snapshot):
        original = node[key]
        for choice in random.choice(len(JUNK), 4, replace=False):
            node[key] = JUNK[choice]
            try:
                stream = kafcore.restore(snapshot)
            except InvalidSnapshot:
                refused += 1
                continue
            with contextlib.suppress(KafError):
                assert np.isfinite(stream.predict(samples[0])).all()
                assert np.isfinite(stream.run(*samples).y).all()
                stream.update(d=1.0, id="late")
            assert stream.metrics["targets"] >= 0
        node[key] = original
    assert refused > 100


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: s.pop("format"), "not a snapshot"),
        (lambda s: s.update(format=3), "format 3; this release reads 1 to 2"),
        (lambda s: s["config"].update(algorithm="nope"), "config is invalid"),
        (lambda s: s["config"].update(inputs=4), "has shape"),
        (lambda s: s["config"].update(inputs=None), "has been trained"),
        (lambda s: s.update(step=-1), "step must be a whole number"),
        (lambda s: s.update(step=30), "tally does not fit"),
        (lambda s: s.update(size=22), "size must be a whole number from 0 to 21"),
        (lambda s: s["state"]["coefficients"].pop(), r"state.coefficients has shape \(20,\)"),
        (lambda s: s["state"]["dictionary"][3].pop(), "state.dictionary is not an array"),
        (lambda s: s["state"].update(density=[None] * 21), "not a finite number"),
        (lambda s: s["features"].update(held=[1e200] * 3), "features .* out of range"),
        (lambda s: s.pop("scaling"), "lacks scaling"),
        (lambda s: s["scaling"].update(variance=[-1.0] * 6), "scaling .* out of range"),
        (lambda s: s["intervals"].update(spread=[-1.0] * 2), "out of range"),
        (lambda s: s["clock"].update(slot=[0.5]), "clock .* out of range"),
        (lambda s: s.update(step=2**53), "step must be a whole number"),
        (lambda s: s["pending"].update(ids=[1]), "list of text"),
    ],
)
def test_the_refusal_names_the_fault(damage, message):
    snapshot = trained()
    damage(snapshot)
    with pytest.raises(InvalidSnapshot, match=message):
        kafcore.restore(snapshot)


def test_restoring_leaves_the_snapshot_alone():
    snapshot = trained()
    kept = copy.deepcopy(snapshot)
    stream = kafcore.restore(snapshot)
    assert through_json(stream).snapshot() == kept
    stream.run(*smooth(10))
    assert snapshot == kept
