"""The commands that manage sessions, and what all commands share."""

import json
import socket
import subprocess
import sys

from tests.servers import ROOT


def test_a_session_from_listing_to_deletion(kafserve, server, name, tmp_path):
    name, saved = f"{name}-pump", tmp_path / "saved.json"
    server.http.put(f"/v1/sessions/{name}", json={"algorithm": "klms"})
    server.http.post(f"/v1/sessions/{name}/samples", json={"u": [[1], [99]], "d": [1, 4]})
    shown = json.loads(kafserve("show", name).stdout)
    assert shown == server.http.get(f"/v1/sessions/{name}").json()
    assert json.loads(kafserve("list", "--search", name, "--json").stdout) == shown
    _, row = kafserve("list", env={"KAFSERVE_SEARCH": name}).stdout.splitlines()
    assert row.split()[:5] == [name, "klms", "2", str(shown["size"]), "3"]

    kafserve("snapshot", name, "-o", saved)
    assert "add --replace" in kafserve("restore", name, saved).stderr
    assert kafserve("restore", name, saved, "--replace").exit_code == 0
    assert kafserve("snapshot", name, "--tag", "before-restore").stdout == saved.read_text()
    assert kafserve("delete", name).exit_code == 0

    failed = kafserve("snapshot", name, "-o", saved)
    assert (failed.exit_code, failed.stderr) == (1, f"Error: there is no session {name!r}\n")
    assert kafserve("restore", name, "-", input=saved.read_text().encode("utf-16")).exit_code == 0
    assert kafserve("snapshot", name).stdout == saved.read_text()
    assert "is not a snapshot in JSON" in kafserve("restore", name, __file__).stderr


def test_trouble_is_one_line(kafserve, start_server):
    guarded = start_server(api_key="secret").url
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for url, cause in (
            (f"http://127.0.0.1:{unheard.getsockname()[1]}", "is the service running?"),
            (guarded, "set KAFSERVE_API_KEY"),
            (guarded.removeprefix("http://"), "is not a URL"),
        ):
            result = kafserve("list", "--url", url)
            assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
            assert cause in result.stderr
    assert kafserve("list", "--url", guarded, env={"KAFSERVE_API_KEY": "secret"}).exit_code == 0


def test_commands_load_without_the_heavy_libraries():
    code = "import sys, service.cli.feeding; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert not {"numba", "kafcore", "fastapi", "uvicorn", "pydantic"} & set(modules)
