import httpx
import pytest

from kafcore import Stream
from tests.cluster.fixtures import database, postgres, require  # noqa: F401
from tests.cluster.parts import KEY, NGINX, Cluster, Nginx


@pytest.fixture(scope="session")
def cluster(postgres, tmp_path_factory):  # noqa: F811
    """Three replicas that started together on an empty database. Leave them all running."""
    Stream().compile()  # once, rather than in each
    with Cluster(tmp_path_factory.mktemp("cluster"), postgres.new_database()) as running:
        running.add(3)
        yield running
        for replica in running.replicas:
            assert "Traceback" not in replica.log, replica.log
            assert postgres.password not in replica.log


@pytest.fixture
def proxy(cluster):
    require(NGINX, "nginx")
    with Nginx(cluster.ports) as running:
        yield running


@pytest.fixture
def front(proxy):
    """An HTTP client of the proxy."""
    headers = {"Authorization": f"Bearer {KEY}"}
    with httpx.Client(base_url=proxy.url, headers=headers, timeout=60) as http:
        yield http
