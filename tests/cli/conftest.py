import pytest
from click.testing import CliRunner

from service.cli import main


@pytest.fixture
def kafserve(server):
    """Runs a command against the shared server, in this process."""

    def run(*arguments, input=None, env=None):
        env = {"KAFSERVE_URL": server.url, "KAFSERVE_API_KEY": None} | (env or {})
        words = [str(argument) for argument in arguments]
        return CliRunner().invoke(main, words, input, env, catch_exceptions=False)

    return run
