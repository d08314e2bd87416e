"""A stored `auto` of format 1 goes on about as accurately as it would have.

Never regenerate the file beside this one: release 0.1.0 made it. Each case has a snapshot, the rows
that followed, and that release's errors on them.
"""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import kafcore
from kafcore.errors import InvalidSnapshot
from tests.kafcore.support import rms, through_json

CASES = json.loads(gzip.decompress(Path(__file__).with_name("format-1.json.gz").read_bytes()))


@pytest.mark.parametrize("name", CASES)
def test_it_goes_on_about_as_accurately(name):
    case = CASES[name]
    stream = through_json(kafcore.restore(case["snapshot"]))
    for id, (d, y) in case["labels"].items():
        assert stream.update(d=d, id=id).y == y
    result, before = stream.run(case["u"], case["d"]), np.array(case["e"])
    assert rms(result.e[:50]) < 1.3 * rms(before[:50])
    assert rms(result.e) < 1.1 * rms(before)
    assert np.mean((result.lower <= case["d"]) & (case["d"] <= result.upper)) > 0.85


@pytest.mark.parametrize("part", ["slow_scatter", "columns", "long_loss", "smooth_dictionary"])
@pytest.mark.parametrize("value", [None, "text", -1e300, -1e200, 1e200])
def test_a_damaged_one_is_refused_or_goes_on_finitely(part, value):
    case = CASES["plant"]
    state = case["snapshot"]["state"]
    damaged = state | {part: np.full(np.shape(state[part]), value).tolist()}
    try:
        stream = kafcore.restore(case["snapshot"] | {"state": damaged})
    except InvalidSnapshot:
        return
    assert np.isfinite(stream.run(case["u"], case["d"]).y).all()
