import pytest

from tests.cluster.fixtures import database, postgres  # noqa: F401
from tests.sources.support import Broker


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path / "broker") as running:
        yield running
