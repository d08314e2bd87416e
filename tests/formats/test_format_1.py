"""Stores and snapshots of format 1 keep opening. Never regenerate the files beside this one.

`snapshots-1.json.gz` has a snapshot of every filter, each with samples that follow it and their
predictions. `store-1.db.gz` was left by a kill, so its sessions have a journal to replay.
"""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import kafcore
from tests.kafcore.support import rms

FOLDER = Path(__file__).parent
CASES = json.loads(gzip.decompress((FOLDER / "snapshots-1.json.gz").read_bytes()))


def check_predictions(y, case):
    """A named filter gives the released ones, rounding aside. `auto` does about as well."""
    if case["snapshot"]["config"]["algorithm"] == "auto":
        assert rms(np.subtract(y, case["d"])) < 1.25 * rms(np.subtract(case["y"], case["d"]))
    else:
        assert list(y) == pytest.approx(case["y"], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_a_snapshot_opens_whole_and_goes_on(name):
    case = CASES[name]
    stream = kafcore.restore(case["snapshot"])
    old, new = case["snapshot"], stream.snapshot()
    assert old["config"].items() <= new["config"].items()
    assert all(new.get(key) == old.get(key) for key in ("step", "size", "scaling"))
    kept = ["dictionary", "coefficients"] if old["config"]["algorithm"] == "auto" else old["state"]
    assert all(new["state"].get(part, []) == old["state"][part] for part in kept)
    assert stream.metrics["targets"] == old["running"]["tally"][0][0]
    assert kafcore.restore(new).snapshot() == new
    check_predictions(stream.run(case["u"], case["d"]).y, case)
    assert stream.update(d=1.0, id="lot-7").y == case["waiting_y"]


def test_a_store_opens_whole_and_goes_on(start_server, tmp_path):
    (tmp_path / "kafserve.db").write_bytes(gzip.decompress((FOLDER / "store-1.db.gz").read_bytes()))
    http = start_server(data=tmp_path).http
    listed = http.get("/v1/sessions").json()
    assert listed["total"] == len(listed["sessions"]) == 5
    for session in listed["sessions"]:
        path, case = f"/v1/sessions/{session['name']}", CASES[session["name"]]
        assert session["step"] == 41
        assert case["snapshot"]["config"].items() <= session["config"].items()
        history = http.get(f"{path}/history").json()
        assert history["step"] == list(range(1, 42))
        assert history["y"][-1] == case["waiting_y"]
        assert http.get(f"{path}/snapshots/early").json()["step"] == 20
        reply = http.post(f"{path}/samples", json={"u": case["u"], "d": case["d"], "after": 41})
        check_predictions(reply.json()["y"], case)
        assert http.post(f"{path}/samples", json={"id": "lot-7", "d": 1}).json()["step"] == 52
