import itertools

import pytest
from hypothesis import settings

from tests.servers import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

Server.defaults = {"compile_on_demand": True}  # most tests need one filter, or none

_numbers = itertools.count()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings, for tests that keep to their own sessions."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running
        assert "Traceback" not in running.log, running.log


@pytest.fixture
def start_server(tmp_path):
    """Starts servers of a test's own, given their settings."""
    servers = []

    def start(**options):
        servers.append(Server(tmp_path / f"server{len(servers)}", **options))
        return servers[-1].start()

    yield start
    for running in servers:
        running.kill()


@pytest.fixture
def name():
    """A session name that no other test uses."""
    return f"session-{next(_numbers)}"
