"""Fixtures for tests that need PostgreSQL."""

import os

import pytest

from tests.cluster.parts import INITDB, Postgres


def require(found, what):
    if not found:
        give_up = pytest.fail if os.environ.get("KAFSERVE_TEST_EVERYTHING") == "1" else pytest.skip
        give_up(f"needs {what}")


@pytest.fixture(scope="session")
def postgres():
    require(INITDB, "PostgreSQL's server programs")
    with Postgres() as running:
        yield running


@pytest.fixture
def database(postgres):
    """The URL of an empty database."""
    return postgres.new_database()
