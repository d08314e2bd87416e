"""The examples of the command line's page run."""

import json
import re
import subprocess
import sys

import pytest

from tests.servers import ROOT


def test_the_examples_run(start_server, tmp_path):
    server = start_server()
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/cli.md").read_text(), re.DOTALL)
    script = "\n".join([f'kafserve() {{ "{sys.executable}" -m service "$@"; }}', *blocks])
    env = server.env | {"KAFSERVE_URL": server.url}
    output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=env, text=True)
    assert (tmp_path / "predicted.csv").read_text().startswith("time,rpm,temp,power,y,e\n08:00,")
    level, _, _, following = map(float, output.splitlines()[0].split(","))
    assert (level, following) == (50, pytest.approx(51, abs=0.5))
    assert json.loads(output[output.index("{") :])["step"] == 3
