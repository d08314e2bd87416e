import pytest

from tests.service.support import Session


@pytest.fixture
def session(server, name):
    """A name on the shared server, with no session under it yet."""
    return Session(server, name)
