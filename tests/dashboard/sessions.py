"""Sessions for the pages to show, set up through the API."""

import numpy as np

WATCHED = {"lags": None, "inputs": 1, "alarm": {"baseline": 200}}


def wave(count, start=0):
    steps = np.arange(start, start + count)
    return 20 + 5 * np.sin(steps / 5) + np.random.default_rng(start).normal(0, 0.1, count)


def send(server, name, values, **more):
    reply = server.http.post(f"/v1/sessions/{name}/samples", json={"d": list(values)} | more)
    return reply.raise_for_status().json()


def create(server, name, samples=0, **config):
    config = {"algorithm": "rls", "lags": 4, "coverage": 0.9} | config
    server.http.put(f"/v1/sessions/{name}", json=config).raise_for_status()
    if samples:
        send(server, name, wave(samples))


def describe(server, name):
    return server.http.get(f"/v1/sessions/{name}").raise_for_status().json()


def run(server, name, count, offset=0):
    """So many samples of a target that follows its input, but for an offset."""
    random = np.random.default_rng(count)
    inputs = random.uniform(0, 1, count)
    send(server, name, 5 * inputs + random.normal(offset, 0.1, count), u=inputs[:, None].tolist())
