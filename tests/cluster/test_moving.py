"""`kafserve move`, from a real embedded store."""

import pytest
from click.testing import CliRunner

from kafcore import Stream
from service.cli import main

CONFIG = {"lags": 2, "coverage": 0.9}
VALUES = [float(i * i % 17) for i in range(50)]


def move(data, database):
    return CliRunner().invoke(main, ["move", "--data", data, "--database", database])


def test_sessions_go_on_in_postgres_as_if_nothing_happened(start_server, cluster, name):
    old, new, path = start_server(), cluster.replicas[0], f"/v1/sessions/{name}"
    old.http.put(path, json=CONFIG).raise_for_status()
    old.http.post(f"{path}/samples", json={"d": VALUES[:20]}).raise_for_status()
    old.http.put(f"{path}/snapshots/early").raise_for_status()
    message = {"d": VALUES[20:40], "after": 20}
    reply = old.http.post(f"{path}/samples", json=message).json()
    routes = "", "/history", "/snapshot", "/snapshots", "/snapshots/early"
    before = [old.http.get(path + route).json() for route in routes]

    assert "another kafserve is already using" in move(old.data, cluster.database).output
    old.kill()  # which leaves journal to replay
    for _ in range(2):
        result = move(old.data, cluster.database)
        assert (result.exit_code, result.output) == (0, "moved 1 of 1 sessions\n")
    assert [new.http.get(path + route).json() for route in routes] == before
    assert new.http.put(path, json=CONFIG).status_code == 200
    assert new.http.post(f"{path}/samples", json=message).json() == reply
    rest = new.http.post(f"{path}/samples", json={"d": VALUES[40:]}).json()
    assert rest["y"] == Stream(CONFIG).run(d=VALUES).y[40:].tolist()

    result = move(old.data, cluster.database)
    assert (result.exit_code, f"keeps them: {name}" in result.output) == (1, True)
    assert new.http.get(path).json()["step"] == 50


@pytest.mark.parametrize(
    ("database", "message"), [("", "--database"), ("postgresql:///unused", "there is no store")]
)
def test_both_ends_must_be_there(tmp_path, database, message):
    result = move(tmp_path / "absent", database)
    assert result.exit_code and message in result.output
    assert not (tmp_path / "absent").exists()
