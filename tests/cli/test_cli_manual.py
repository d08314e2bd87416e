"""The command line's page names every option, and its examples run."""

import json
import re
import subprocess
import sys

import click
import pytest

from service.cli import main
from tests.servers import ROOT

PAGE = (ROOT / "docs/cli.md").read_text()


def commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield prefix + name, command
        if isinstance(command, click.Group):
            yield from commands(command, f"{name} ")


def test_every_option_is_a_variable_and_is_documented():
    for name, command in commands(main):
        assert f"kafserve {name}" in PAGE
        page = PAGE + ((ROOT / "docs/compare.md").read_text() if name == "compare" else "")
        for option in command.params:
            if isinstance(option, click.Option):
                flag = max(option.opts, key=len)
                assert option.envvar == "KAFSERVE_" + flag[2:].replace("-", "_").upper()
                assert name == "start" or flag in page


def test_the_examples_run(start_server, tmp_path):
    server = start_server()
    blocks = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
    script = "\n".join([f'kafserve() {{ "{sys.executable}" -m service "$@"; }}', *blocks])
    env = server.env | {"KAFSERVE_URL": server.url}
    output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=env, text=True)
    assert (tmp_path / "predicted.csv").read_text().startswith("time,rpm,temp,power,y,e\n2026-")
    level, _, _, following = map(float, output.splitlines()[0].split(","))
    assert (level, following) == (50, pytest.approx(51, abs=0.5))
    assert json.loads(output[output.index("{") :])["step"] == 3
