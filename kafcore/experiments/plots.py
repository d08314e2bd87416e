"""Draws an experiment's charts. Needs matplotlib, from the `plot` extra."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from kafcore.experiments.report import Chart

_DASHES = "-", "--", "-.", ":"


def save(charts: Sequence[Chart], path: Path) -> None:
    """One image, in which a line's name keeps its colour from chart to chart."""
    columns = len(charts) if len(charts) <= 3 else math.ceil(len(charts) / 2)
    rows = math.ceil(len(charts) / columns)
    figure = Figure(figsize=(4.8 * columns, 3.4 * rows), layout="constrained")
    names: dict[str, int] = {}
    for place, chart in enumerate(charts, 1):
        axes = figure.add_subplot(rows, columns, place)
        needs_legend = not chart.lines.keys() <= names.keys()
        for name, y in chart.lines.items():
            index = names.setdefault(name, len(names))
            axes.plot(chart.x, y, f"C{index % 10}{_DASHES[index % len(_DASHES)]}", label=name)
        axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label)
        axes.set_xscale(chart.x_scale)
        axes.grid(alpha=0.3)
        if needs_legend:
            axes.legend(fontsize="small")
    figure.savefig(path, dpi=80)
