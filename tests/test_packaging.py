"""What is shipped: a wheel that works away from the checkout, and kafcore's public names."""

import subprocess
import sys
import zipfile

import kafcore
from tests.servers import ROOT, Server


def test_the_wheel_runs_outside_the_checkout(tmp_path, monkeypatch):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    monkeypatch.chdir(site)
    assert "kafserve = service.cli:main" in next(site.glob("*/entry_points.txt")).read_text()
    assert all((site / name / "py.typed").exists() for name in ("kafcore", "kafclient", "service"))

    with Server(tmp_path, env={"PYTHONPATH": str(site)}) as server:
        assert server.http.put("/v1/sessions/a", json={}).status_code == 201
        reply = server.http.post("/v1/sessions/a/samples", json={"u": [1], "d": 2})
        assert reply.json() == {"step": 1, "y": 0.0, "e": 2.0}
        for page in "/", "/docs":
            assert "<script" in server.http.get(page).text


def test_what_kafcore_exports():
    classes = {algorithm.__name__ for algorithm in kafcore.ALGORITHMS.values()}
    general = {"ALGORITHMS", "Config", "KafError", "Result", "Stream", "create", "restore"}
    assert set(kafcore.__all__) == general | classes
    assert kafcore.QKLMS(sigma=2.0).config == kafcore.create("qklms", sigma=2.0).config
