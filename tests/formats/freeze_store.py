"""Run once for each released format: `python -m tests.formats.freeze_store`.

It kills a service and keeps its data folder, the same store as PostgreSQL's SQL, and all that the
service was sent and answered. tests/store/test_migration.py then opens them in every release.
"""

import gzip
import json
import subprocess
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from service.store.schema import FORMAT
from tests.cluster.parts import INITDB, Postgres
from tests.servers import Server
from tests.service.support import Session, kafserve

QKLMS = {"algorithm": "qklms"}
CONFIGS = {
    "plain": QKLMS,
    "banded": QKLMS | {"coverage": 0.9, "inputs": ["a", "b"]},
    "patched": QKLMS | {"inputs": 2},
    "clocked": QKLMS | {"lags": 3, "every": "1h", "alarm": True},
    "large": {"algorithm": "rls", "inputs": 100},  # its kept snapshot is stored in parts
}


def fill(server):
    random, seen = np.random.default_rng(1), {}

    def drawn(name, count):
        message = {"d": random.normal(size=count).round(3).tolist()}
        if name == "clocked":
            first = Session(server, name).step
            return message | {"t": [1.7e9 + 3600 * slot for slot in range(first, first + count)]}
        inputs = 100 if name == "large" else 2
        return message | {"u": random.normal(size=(count, inputs)).round(3).tolist()}

    def send(**messages):
        tick = {n: sent | {"after": Session(server, n).step} for n, sent in messages.items()}
        for name, reply in server.http.post("/v1/samples", json=tick).json().items():
            assert "error" not in reply, reply
            seen[name]["messages"].append([tick[name], reply])

    for name, config in CONFIGS.items():
        session, seen[name] = (
            Session(server, name).create(config),
            {"config": config, "messages": []},
        )
        send(**{name: drawn(name, 30)})
        session.call("PUT", "/snapshots/early")
    Session(server, "patched").call("PATCH", json={"alarm": True})
    send(clocked=drawn("clocked", 300))
    send(clocked=drawn("clocked", 60) | {"d": [0.25] * 60})
    for label in (
        {"u": [1, 1], "id": "lot-1"},
        {"u": [0, 1], "id": "lot-2"},
        {"id": "lot-1", "d": 2},
    ):
        send(banded=label)
    server.http.put("/v1/sources/plant", json={"config": QKLMS | {"lags": 1}}).raise_for_status()
    for _ in range(3):
        send(**{name: drawn(name, 1) for name in CONFIGS})
    routes = {"description": "", "history": "/history", "snapshots": "/snapshots"}
    for name, record in seen.items():
        session = Session(server, name)
        record |= {key: session.call("GET", route) for key, route in routes.items()}
        record["snapshot"] = session.snapshot()
        record["alarms"] = server.http.get(f"/v1/alarms?session={name}").json()["alarms"]
        record["source"] = server.http.get("/v1/sources/plant").json()
    assert seen["clocked"]["alarms"]
    return seen


def freeze():
    def create(suffix):
        return (Path(__file__).parent / f"store-{FORMAT}-killed.{suffix}.gz").open("xb")

    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        with Server(scratch, compile_on_demand=True) as server:
            seen = fill(server)
        with create("tar") as file, tarfile.open(fileobj=file, mode="w:gz") as archive:
            for name in "kafserve.db", "kafserve.db-wal":
                info = tarfile.TarInfo(name)
                info.size = (server.data / name).stat().st_size
                with (server.data / name).open("rb") as content:
                    archive.addfile(info, content)
        url = postgres.new_database()
        kafserve(server, "move", "--database", url).check_returncode()
        program = Path(INITDB).resolve().with_name("pg_dump")
        dump = subprocess.check_output([program, "--inserts", "--no-owner", "--no-acl", url])
    sql = b"".join(line for line in dump.splitlines(True) if not line.startswith(b"\\"))
    for suffix, content in ("sql", sql), ("json", json.dumps(seen).encode()):
        with create(suffix) as file:
            file.write(gzip.compress(content))


if __name__ == "__main__":
    freeze()
