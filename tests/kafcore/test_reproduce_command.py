"""`kafserve reproduce`: its tables, plots, help and refusals."""

import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from kafcore.experiments import EXPERIMENTS
from service.cli.reproduce import reproduce

ROOT = Path(__file__).parents[2]


def test_the_command_prints_tables_and_shows_progress_apart():
    result = CliRunner().invoke(reproduce, ["drifting-channel", "--runs", "3"])
    assert result.exit_code == 0
    assert str(EXPERIMENTS["drifting-channel"].run(range(3)).tables[0]) in result.stdout
    assert "0/3" in result.stderr
    assert "0/3" not in result.stdout


def test_the_command_runs_and_draws_everything(tmp_path):
    pytest.importorskip("matplotlib")
    result = CliRunner().invoke(reproduce, ["--runs", "1", "--plots", str(tmp_path / "new")])
    assert result.exit_code == 0
    assert [line.split()[1] for line in result.stdout.splitlines() if "##" in line] == [
        *EXPERIMENTS
    ]
    plots = {path.stem: path.read_bytes() for path in (tmp_path / "new").iterdir()}
    assert EXPERIMENTS.keys() - plots.keys() == {
        "noises",
        "wide-kernels",
        "impulsive",
        "criteria",
        "run-times",
    }
    assert all(image.startswith(b"\x89PNG") for image in plots.values())


def test_without_matplotlib_only_plots_are_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    arguments = ["steady-state", "--runs", "1"]
    assert "excess MSE" in CliRunner().invoke(reproduce, arguments).stdout
    refused = CliRunner().invoke(reproduce, [*arguments, "--plots", str(tmp_path / "new")])
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert "kafserve[plot]" in refused.stderr
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["noises", "quantisation"], "did you mean 'quantization'?"),
        (["--runs", "0"], "--runs"),
        (["--plots", __file__], "is a file"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(arguments, cause):
    result = CliRunner().invoke(reproduce, arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_help_and_docs_name_every_experiment():
    usage = CliRunner().invoke(reproduce, ["--help"]).stdout
    page = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
    for name in EXPERIMENTS:
        assert f"  {name} " in usage
        assert f"`{name}`" in page


def test_imports_stay_light():
    script = (
        "import sys, service.cli.reproduce; print('numba' in sys.modules);"
        "import kafcore; print('kafcore.experiments' in sys.modules);"
        "import kafcore.experiments; print('matplotlib' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert printed.split() == ["False"] * 3
