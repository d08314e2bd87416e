"""The README's examples run, and the manual's reference tables match the product."""

import json
import re
import subprocess
import sys

import pytest

from service.api.app import create_api
from service.settings import Settings
from tests.servers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_readme_examples(start_server):
    server = start_server()
    readme = (ROOT / "README.md").read_text().replace(":8000", f":{server.port}")
    outputs = []
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", readme, re.DOTALL):
        if "scripts/" in code:
            continue
        code = code.replace("curl ", "curl -s --fail -w '\\n' ")
        command = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
        output = subprocess.check_output([*command, code], text=True).splitlines()
        assert set(re.findall(r"^# (\{.*)", code, re.MULTILINE)) <= set(output)
        outputs.append([json.loads(line) for line in output])
    _, over_socket, series, devices = outputs
    assert over_socket[-1]["step"] == 101
    assert abs(over_socket[-1]["e"]) < 0.001
    assert series[2]["y"] == [series[1]["next"]] * 3 == [21.5] * 3
    assert {"lower", "upper"} <= series[2].keys()
    assert devices[1]["ENERGY.Power"]["alarm"] is False


def settings_table():
    rows = ["| setting | default | meaning |", "|---|---|---|"]
    for name, field in Settings.model_fields.items():
        default = "" if field.default_factory or not field.default else field.default
        rows.append(f"| `{name}` | {default} | {field.description} |")
    return "\n".join(rows)


def test_every_setting_is_documented():
    assert settings_table() in (ROOT / "docs/operations.md").read_text()


def test_every_route_and_error_code_is_documented():
    page = (ROOT / "docs/api.md").read_text()
    for path in create_api().openapi()["paths"]:
        assert path in page or path.replace("/v1/sessions/{name}/snapshots", "...") in page
    source = "".join(path.read_text() for path in (ROOT / "service").rglob("*.py"))
    source += (ROOT / "kafcore/errors.py").read_text()
    codes = re.findall(r'(?:Error\(|__\()\s*\w+,\s*"(\w+)"|code = "(\w+_\w+)"', source)
    assert len(codes) > 20
    assert [code for pair in codes if f"`{(code := ''.join(pair))}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
