"""The OpenAPI document describes every route, and generated requests get what it promises."""

import json
import os
import subprocess
import sys

from tests.service.support import QKLMS, Session, samples

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "negative_data_rejection",
]
# Most requests name a session that exists, so that they get past the 404.
SETTINGS = """
[dictionaries.names]
values = ["pump", "series"]

[parameters]
"path.name" = { dictionary = "names", probability = 0.8 }
"""
# For the example of NDJSON. Generated values could not be told from valid ones as text.
LINES_AS_TEXT = """
import schemathesis

schemathesis.serializer.alias("application/x-ndjson", "text/plain")
"""


def test_every_body_has_an_example_and_every_route_a_description(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    assert "post" in paths["/v1/sessions/{name}/samples"]
    for operation in (each for methods in paths.values() for each in methods.values()):
        assert operation["description"]
        if body := operation.get("requestBody"):
            content = next(iter(body["content"].values()))
            assert {"example", "examples"} & (content.keys() | content["schema"].keys())


def test_schemathesis_finds_no_fault(start_server, tmp_path):
    server = start_server()
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    options = ["--seed=1", "--max-examples=25", "--generation-database=none", "--no-shrink"]
    options += ["--checks", ",".join(CHECKS)]
    options += ["--suppress-health-check=all", "--request-timeout=120"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", server.url + "/openapi.json"]
    Session(server, "pump").create(QKLMS).send(samples(10))
    Session(server, "series").create({"lags": 2, "coverage": 0.9}).send(samples(10, 0))
    (tmp_path / "hooks.py").write_text(LINES_AS_TEXT)
    phases = "--phases=coverage,fuzzing"
    for part, hooks in [
        (["--exclude-method=DELETE", "--phases=examples"], {"SCHEMATHESIS_HOOKS": "hooks"}),
        (["--exclude-method=DELETE", phases], {}),
        (["--include-method=DELETE", phases + ",examples"], {}),
    ]:
        call = [*command, *options, *part]
        run = subprocess.run(
            call, cwd=tmp_path, env=os.environ | hooks, capture_output=True, text=True
        )
        assert run.returncode == 0, run.stdout + run.stderr
    assert "Traceback" not in server.log, server.log


def test_the_examples_work_from_top_to_bottom(start_server):
    http = start_server().http
    paths = http.get("/openapi.json").json()["paths"]
    http.put("/v1/sessions/boiler", json={"coverage": 0.9})  # as the forecast's description asks
    tried = 0
    for path, methods in paths.items():
        if not path.startswith(("/v1/sessions", "/v1/samples")) or path.endswith("/snapshot"):
            continue
        for method, operation in methods.items():
            in_path = [each for each in operation.get("parameters", ()) if each["in"] == "path"]
            url = path.format(**{each["name"]: each["schema"]["examples"][0] for each in in_path})
            bodies = [
                (kind, example["value"])
                for kind, content in operation.get("requestBody", {}).get("content", {}).items()
                for example in content.get("examples", {}).values()
            ]
            for kind, body in bodies[: 1 if method == "put" else None] or [("", "")]:
                if method != "delete":
                    content = body if isinstance(body, str) else json.dumps(body)
                    reply = http.request(
                        method, url, content=content, headers={"content-type": kind}
                    )
                    assert reply.is_success and '"error"' not in reply.text, (url, reply.text)
                    tried += 1
    assert tried > 15
