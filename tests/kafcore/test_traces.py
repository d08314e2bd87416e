"""Every filter reproduces outputs that were computed elsewhere."""

import json
from pathlib import Path

import numpy as np
import pytest

import kafcore

TRACES = Path(__file__).with_name("traces")


@pytest.mark.parametrize("path", sorted(TRACES.glob("*.json")), ids=lambda path: path.stem)
def test_trace(path):
    trace = json.loads(path.read_text())
    rows = np.loadtxt(TRACES / trace["stream"], delimiter=",", skiprows=1)[: len(trace["y"])]
    result = kafcore.Stream(trace["config"]).run(rows[:, :-1], rows[:, -1])
    np.testing.assert_allclose(result.y, trace["y"], rtol=0, atol=trace["tolerance"])
    assert result.size.tolist() == trace["size"]
    if "variance" in trace:
        # The toolbox gives none before the first sample.
        expected = trace["variance"][1:]
        np.testing.assert_allclose(result.variance[1:], expected, rtol=0, atol=trace["tolerance"])
