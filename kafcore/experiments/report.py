"""What an experiment finds: tables to print and charts to draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kafcore.compiled.arrays import Array


class Estimate(NamedTuple):
    """A figure over all runs, and its standard deviation from run to run."""

    value: float
    spread: float


Cell = float | Estimate | None


@dataclass(frozen=True)
class Table:
    title: str
    heading: str  # of the rows' labels
    rows: Mapping[str, Mapping[str, Cell]]
    style: str = ".2f"
    claim: str = ""  # for results that the paper gives only in words and plots

    def __getitem__(self, place: tuple[str, str]) -> float:
        """The number in a row and column."""
        cell = self.rows[place[0]][place[1]]
        if cell is None:
            raise KeyError(place)
        return cell.value if isinstance(cell, Estimate) else cell

    def __str__(self) -> str:
        """Markdown, aligned so that it reads in a terminal too."""
        columns = list(next(iter(self.rows.values())))
        lines = [[self.heading, *columns]]
        lines += [[label, *map(self._text, row.values())] for label, row in self.rows.items()]
        first, *others = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
        lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in others)])
        grid = [
            "| " + " | ".join([label.ljust(first), *map(str.rjust, cells, others)]) + " |"
            for label, *cells in lines
        ]
        claim = [f"The paper: {self.claim}"] if self.claim else []
        return "\n".join([self.title, *claim, "", *grid])

    def _text(self, cell: Cell) -> str:
        if isinstance(cell, Estimate):
            return " ± ".join(map(self._text, cell))
        return "" if cell is None else format(cell, f"z{self.style}")


class Chart(NamedTuple):
    title: str
    x_label: str
    y_label: str
    x: Sequence[float]
    lines: Mapping[str, Array]
    x_scale: str = "linear"

    def table(self, style: str, claim: str) -> Table:
        rows = {
            f"{x:g}": {name: float(y[i]) for name, y in self.lines.items()}
            for i, x in enumerate(self.x)
        }
        return Table(f"{self.title}: {self.y_label}", self.x_label, rows, style, claim)


class Report(NamedTuple):
    tables: Sequence[Table]
    charts: Sequence[Chart] = ()
