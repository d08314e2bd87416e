"""Compiled code is kept on disk, and gives the same bits when it is loaded again."""

import json
import os
import subprocess
import sys
from pathlib import Path

import kafcore
from tests.kafcore.support import small, smooth

SCRIPT = """
import json, logging, sys
import kafcore
from tests.kafcore.support import smooth

logging.basicConfig(level=logging.INFO)
streams = [kafcore.restore(snapshot) for snapshot in json.load(sys.stdin)]
json.dump([stream.run(*smooth(200, seed=1)).y.tolist() for stream in streams], sys.stdout)
"""


def go_on_elsewhere(algorithms, **environment):
    """Check that another process continues these filters identically, and return its log."""
    streams = [kafcore.Stream(small(algorithm, True)) for algorithm in algorithms]
    for stream in streams:
        stream.run(*smooth(100))
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps([stream.snapshot() for stream in streams]),
        env=os.environ | environment,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=True,
    )
    expected = [stream.run(*smooth(200, seed=1)).y.tolist() for stream in streams]
    assert json.loads(done.stdout) == expected
    return done.stderr


def test_every_filter_continues_identically_in_another_process():
    go_on_elsewhere(kafcore.ALGORITHMS)


def test_a_cold_cache_and_a_warm_one_agree(tmp_path):
    algorithms = ["qklms", "klms_rfn", "krlst"]
    assert go_on_elsewhere(algorithms, KAFCORE_CACHE=str(tmp_path)).count("compiling") == 3
    written = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")}
    assert go_on_elsewhere(algorithms, KAFCORE_CACHE=str(tmp_path)) == ""
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb?")} == written != {}


def test_a_home_that_cannot_be_written_only_costs_a_warning(tmp_path):
    home = tmp_path / "home"
    home.touch()  # not even root can make a folder in a file
    log = go_on_elsewhere(["lms"], HOME=str(home), XDG_CACHE_HOME="", KAFCORE_CACHE="")
    assert "set KAFCORE_CACHE" in log
