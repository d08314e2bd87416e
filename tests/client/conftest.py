import contextlib

import numpy as np
import pytest

import kafclient
from tests.client.relay import Relay


@pytest.fixture
def client(server):
    with kafclient.Client(server.url) as connected:
        yield connected


@pytest.fixture
def relay(server):
    with contextlib.closing(Relay(server.port)) as running:
        yield running


@pytest.fixture
def relayed(relay):
    with kafclient.Client(relay.url) as connected:
        yield connected


@pytest.fixture
def data():
    """Inputs and targets enough for several messages."""
    rng = np.random.default_rng(5)
    U = rng.normal(size=(25_000, 3))
    return U, np.sin(U[:, 0]) + U[:, 1] * U[:, 2] + 0.05 * rng.normal(size=len(U))
