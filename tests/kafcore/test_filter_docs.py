"""The library's pages match it. Run this module to write the parameter tables afresh."""

import doctest
import re
import shutil
import subprocess
import sys
from pathlib import Path

import kafcore
from tests.kafcore.support import NAMED

DOCS = Path(__file__).parents[2] / "docs"
GENERATED = re.compile(r"(?<=test_filter_docs -->\n).*(?=<!-- end -->)", re.DOTALL)


def parameter_tables():
    """A line for each filter, and one for each meaning of a parameter."""
    filters = ["| filter | what it is | defaults | source |", "|---|---|---|---|"]
    meanings = {}
    for name in NAMED:
        algorithm, defaults = kafcore.ALGORITHMS[name], []
        for key, field in algorithm.model_fields.items():
            meanings.setdefault((key, field.description), []).append(name)
            if key not in ("standardize", "kernel"):
                defaults.append(f"`{key}`{'*' * (key in algorithm.adjustable)} {field.default:g}")
        summary = algorithm.__doc__.splitlines()[0].replace("|", r"\|")
        filters.append(f"| `{name}` | {summary} | {', '.join(defaults)} | {algorithm.citation} |")

    parameters = ["| parameter | meaning |", "|---|---|"]
    for (key, meaning), names in sorted(meanings.items()):
        is_ambiguous = sum(other == key for other, _ in meanings) > 1 and len(names) < 4
        which = f" of {', '.join(f'`{name}`' for name in names)}" if is_ambiguous else ""
        parameters.append(f"| `{key}`{which} | {meaning} |")
    return "\n".join([*filters, "", *parameters, ""]).replace("`*", r"`\*")


def test_the_parameter_tables_are_current():
    assert GENERATED.search((DOCS / "filters.md").read_text("utf-8"))[0] == parameter_tables()


def test_the_examples_run():
    outcome = doctest.testfile(str(DOCS / "python.md"), module_relative=False, encoding="utf-8")
    assert outcome.attempted > 20
    assert outcome.failed == 0


def test_the_walk_through_makes_a_filter_that_keeps_the_contract(tmp_path):
    text = (DOCS / "writing-a-filter.md").read_text("utf-8")
    (module,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert module.count("\n") < 80
    for package in "kafcore", "tests":
        shutil.copytree(DOCS.parent / package, tmp_path / package)
    (tmp_path / "kafcore/filters/ksign.py").write_text(module, "utf-8")
    (command,) = re.findall(r"```sh\npytest (.*?)\n```", text, re.DOTALL)
    shutil.copy(DOCS.parent / "pyproject.toml", tmp_path)
    arguments = [sys.executable, "-m", "pytest", *command.split()]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "ksign.py ." in done.stdout and "test_contract.py ...." in done.stdout


if __name__ == "__main__":
    page = DOCS / "filters.md"
    page.write_text(GENERATED.sub(lambda _: parameter_tables(), page.read_text("utf-8")), "utf-8")
