"""What the commands that draw share."""

from pathlib import Path
from typing import Any

import click


def new_figure(**options: Any) -> Any:
    try:
        from matplotlib import rcParams
        from matplotlib.figure import Figure
    except ImportError:
        raise click.ClickException("plots need matplotlib: pip install 'kafserve[plot]'") from None
    rcParams.update({"date.converter": "concise", "text.parse_math": False})  # a $ is text
    return Figure(layout="constrained", **options)


def save(figure: Any, path: Path) -> None:
    """In the format that the name's ending says."""
    try:
        figure.savefig(path, dpi=120, format=path.suffix[1:] or "png")
    except (OSError, ValueError) as error:
        raise click.ClickException(f"cannot write {path}: {error}") from None
