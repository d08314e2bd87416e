"""Blocks of cells as rows of numbers, with the line of any cell that cannot be read."""

import csv
import types
from collections import defaultdict
from collections.abc import Iterator, Sequence

import click
import numpy as np

from kafclient.results import Array
from service.cli.tables.kinds import Column, word_of
from service.cli.tables.numbers import Numbers, amount, is_number
from service.cli.tables.ordering import Rows
from service.cli.tables.roles import Roles
from service.cli.tables.table import Block
from service.cli.tables.times import Times, day_of, from_serial, in_seconds


class Parser:
    """If strict, such a cell stops it. Otherwise it warns and goes on, as a pipe must."""

    def __init__(
        self, roles: Roles, numbers: Numbers, timezone: str | None, is_strict: bool
    ) -> None:
        self._roles, self._numbers, self._is_strict = roles, numbers, is_strict
        self._times = Times(roles.dates.orders[0], timezone)
        self._warned: set[Column] = set()
        self.notes: list[str] = []

    def rows(self, block: Block) -> Iterator[Rows]:
        """The block's rows, by sensor."""
        roles, cells = self._roles, list(block.columns)
        values = np.empty((len(block.lines), len(roles.inputs) + 1))
        words = [*map(roles.categories.get, roles.input_names), None]
        used = list(zip([*roles.inputs, roles.target], words, strict=True))
        self._settle_mark(block, [cells[column.place] for column, words in used if not words])
        for j, (column, own) in enumerate(used):
            if own:
                values[:, j] = self._places(cells[column.place], column, own)
            else:
                cells[column.place], values[:, j] = self._read_numbers(block, column)
        sensors = [cell.strip() for cell in cells[roles.by.place]] if roles.by else None
        t = self._read_times(block, sensors) if roles.times else None
        text = block.text if block.text and cells == block.columns else as_csv(cells)
        rows = Rows("", t, values, np.fromiter(block.lines, np.int64), text)
        kept = np.arange(len(values)) if t is None else np.flatnonzero(~np.isnan(t))
        if not (sensors and roles.by):
            yield from [rows.only(kept)] * bool(len(kept))
            return
        places = defaultdict(list)
        for place in kept.tolist():
            places[sensors[place]].append(place)
        for place in places.pop("", ()):
            self._fault(block, roles.by, place, "the name of a sensor", "the row is skipped")
        for sensor, own_places in places.items():
            yield rows.only(np.array(own_places))._replace(sensor=sensor)

    def _settle_mark(self, block: Block, columns: list[Sequence[str]]) -> None:
        if doubtful := self._numbers.settle(columns):
            line = block.lines[min(cells.index(doubtful) for cells in columns if doubtful in cells)]
            raise click.ClickException(
                f"line {line}: {doubtful!r} may have a decimal mark or one for thousands; "
                "give --decimal , or --decimal ."
            )

    def _read_numbers(self, block: Block, column: Column) -> tuple[Sequence[str], Array]:
        cells = block.columns[column.place]
        if not column.kind:  # in a pipe, its first value may come late and bring its unit
            column.see(cells, self._numbers)
        texts, values, unreadable = self._numbers.read(cells, column.unit)
        for place in unreadable:
            wanted = "a finite number"
            if is_number(cells[place]) and amount(cells[place])[1] not in ("", column.unit):
                wanted = f"in {column.unit}" if column.unit else "a bare number"
            elif is_number(cells[place]):
                wanted += f" with {self._numbers.mark!r} for the decimal mark (see --decimal)"
            remedy = "mend it, or name it in --missing"
            self._fault(block, column, place, wanted, "it counts as missing", remedy)
        return texts, values

    def _places(self, cells: Sequence[str], column: Column, words: list[str]) -> list[float]:
        places = {word_of(word): float(place) for place, word in enumerate(words)}
        found = {cell: places.get(word_of(cell), np.nan) for cell in dict.fromkeys(cells)}
        for cell, place in found.items():
            is_new = np.isnan(place) and not self._numbers.is_missing(cell)
            if is_new and column not in self._warned:
                self._warned.add(column)
                problem = f"{cell[:50]!r} in column {column.name!r} is new to the session"
                self.notes.append(f"{problem}; such words count as missing")
        return [found[cell] for cell in cells]

    def _read_times(self, block: Block, sensors: Sequence[str] | None) -> Array:
        column, *clock = self._roles.times
        cells = block.columns[column.place]
        if column.kind in ("number", "epoch") and not clock:
            mark = "," if "," in "".join(cells) else "."
            t = in_seconds(Numbers(mark, "", ()).read(cells)[1])
        else:
            if column.kind == "serial":
                cells = [str(from_serial(cell)) for cell in cells]
            if clock:
                hours = block.columns[clock[0].place]
                cells = [f"{day_of(day)} {hour}" for day, hour in zip(cells, hours, strict=True)]
            t = self._times.read(cells, sensors)
        for place in np.flatnonzero(np.isnan(t)).tolist():
            remedy = "mend it, or give --time '' to take the rows as they stand"
            self._fault(block, column, place, "a date and time", "the row is skipped", remedy)
        return t

    def _fault(
        self,
        block: Block,
        column: Column,
        place: int,
        wanted: str,
        in_a_pipe: str,
        remedy: str = "mend it",
    ) -> None:
        cell, line = block.columns[column.place][place], block.lines[place]
        problem = f"line {line}: {cell[:50]!r} in column {column.label!r} is not {wanted}"
        if self._is_strict:
            raise click.ClickException(f"{problem}; {remedy}")
        click.echo(f"{problem}; {in_a_pipe}", err=True)


def as_csv(columns: Sequence[Sequence[str]]) -> list[str]:
    lines = list(map(",".join, zip(*columns, strict=True)))
    whole = "".join(lines)
    if whole.count(",") == len(lines) * (len(columns) - 1) and not any(c in whole for c in '"\r\n'):
        return lines  # nothing needs quotes, and joining is ten times as quick as the writer
    lines.clear()
    csv.writer(types.SimpleNamespace(write=lines.append)).writerows(zip(*columns, strict=True))
    return [line.removesuffix("\r\n") for line in lines]
