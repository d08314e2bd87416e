"""The examples run, and so do those of the client's page."""

import re
import subprocess
import sys

import pytest

from tests.servers import ROOT


def test_the_page(start_server):
    server = start_server()
    page = (ROOT / "docs/client.md").read_text().replace("http://127.0.0.1:8000", server.url)
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    command = [sys.executable, "-W", "error", "-c", code]
    output = subprocess.check_output(command, env=server.env, text=True).splitlines()
    assert float(output[0].split()[0]) == pytest.approx(57.4, abs=0.2)
    assert output[-1] == "15005"


def test_the_sensor_survives_a_lost_reply(server, client, relay):
    command = [sys.executable, ROOT / "examples/sensor.py", relay.url, "200"]
    relay.lose_reply_to(b'"after": 50')
    output = subprocess.check_output(command, env=server.env, text=True).splitlines()
    info = client.session("boiler").info()
    assert (relay.lost, len(output), info.step) == (1, 200, 200)
    read, expected = map(float, re.findall(r"\d+\.\d+", output[-1]))
    assert expected == pytest.approx(read, abs=0.3)


def test_kafcore_alone(server):
    command = [sys.executable, "-W", "error", ROOT / "examples/kafcore_alone.py"]
    lines = subprocess.check_output(command, env=server.env, text=True).splitlines()
    rmse, coverage, own, copied = (float(line.split()[-1]) for line in lines)
    assert rmse < 0.08
    assert coverage == pytest.approx(0.9, abs=0.02)
    assert own == copied
