from tests.cluster.fixtures import database, postgres  # noqa: F401
