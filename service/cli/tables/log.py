"""A user's file as checked rows of numbers, in order of time."""

import contextlib
import csv
import io
import itertools
import types
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import click
import numpy as np

from kafclient.results import Array
from service.cli.tables.numbers import Numbers, amount, is_number
from service.cli.tables.options import Reading
from service.cli.tables.ordering import Rows, Spool
from service.cli.tables.roles import Column, Roles, day_of
from service.cli.tables.sensors import refuse_mixed
from service.cli.tables.table import Block, Table
from service.cli.tables.times import Times, in_seconds
from service.cli.tables.unpacking import unpacked


class Log:
    """Use it in `with`, and iterate for blocks of `Rows`. Notes go to standard error.

    A file is read to its end first, so that a fault in it changes nothing. A pipe's rows are given
    as they arrive. `known` is as in `Roles`.
    """

    count: int | None = None
    sensors: Sequence[str] = ()

    def __init__(
        self,
        file: io.BufferedReader,
        reading: Reading,
        known: Mapping[str, list[str] | None] | None = None,
    ) -> None:
        self._reading, self._notes = reading, list[str]()
        self._unknown_words: set[tuple[str, str]] = set()
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(unpacked(file, reading.target))
            self.is_file = file.seekable()
            blocks = self._survey(file, known)
            parsed = itertools.chain.from_iterable(map(self._parsed, blocks))
            self._rows = self._sorted(parsed, stack) if self.is_file else self._live(parsed)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def __iter__(self) -> Iterator[Rows]:
        for rows in self._rows:
            self._tell()
            yield rows
        self._tell()

    def _tell(self) -> None:
        for notes in self.roles.notes, self._table.notes, self._notes:
            while notes:
                click.echo(notes.pop(0), err=True)

    def _survey(
        self, file: io.BufferedReader, known: Mapping[str, list[str] | None] | None
    ) -> Iterator[Block]:
        reading, start = self._reading, file.tell() if self.is_file else 0
        self._table = table = Table(file, reading)
        self._numbers = Numbers(reading.decimal, table.delimiter, reading.missing or ())
        blocks = table.blocks()
        first = list(itertools.islice(blocks, 1))
        judged = itertools.chain(first, blocks if self.is_file else ())
        self.roles = Roles(table, judged, reading, self._numbers, known, self.is_file)
        self._times = Times(self.roles.dates.orders[0], reading.timezone)
        if not self.is_file:
            return itertools.chain(first, blocks)
        file.seek(start)
        self._table = Table(file, reading)
        return self._table.blocks()

    def _sorted(self, parsed: Iterator[Rows], stack: contextlib.ExitStack) -> Iterable[Rows]:
        spool = read = Spool(stack, parsed)
        if read.is_in_order:
            self._check_sensors(itertools.islice(read, 1))
        else:
            spool = Spool(stack, read.in_order())
            self._check_sensors(spool)
            if repeats := read.count - spool.count:
                self._notes.append(f"skipped: {repeats} rows that repeat others")
        self.count, self.sensors = spool.count, list(spool.sensors)
        return spool

    def _live(self, parsed: Iterator[Rows]) -> Iterator[Rows]:
        latest: dict[str, float] | None = {}
        for rows in parsed:
            self._check_sensors([rows])
            if rows.t is not None and latest is not None:
                steps = np.diff(rows.t, prepend=latest.get(rows.sensor, np.nan))
                latest[rows.sensor] = rows.t[-1]
                if (steps < 0).any():
                    line, latest = rows.lines[np.argmax(steps < 0)], None
                    self._notes.append(f"line {line} goes back in time; only a file can be sorted")
            yield rows

    def _check_sensors(self, blocks: Iterable[Rows]) -> None:
        roles = self.roles
        if self._reading.by is None:
            taken = [roles.target, *roles.times, *(roles.inputs if self._reading.inputs else ())]
            for rows in blocks:
                refuse_mixed(rows, [column for column in roles.columns if column not in taken])

    def _parsed(self, block: Block) -> Iterator[Rows]:
        roles, cells = self.roles, list(block.columns)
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
        rows = Rows("", t, values, np.array(block.lines), as_csv(cells))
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
        places = {word: float(place) for place, word in enumerate(words)}
        for word in sorted(set(map(str.strip, cells)) - places.keys()):
            if not (self._numbers.is_missing(word) or (column.name, word) in self._unknown_words):
                self._unknown_words.add((column.name, word))
                problem = f"{word[:50]!r} in column {column.name!r} is new to the session"
                self._notes.append(f"{problem}; it counts as missing")
        return [places.get(cell.strip(), np.nan) for cell in cells]

    def _read_times(self, block: Block, sensors: Sequence[str] | None) -> Array:
        column, *clock = self.roles.times
        cells = block.columns[column.place]
        if column.kind in ("number", "epoch") and not clock:
            mark = "," if "," in "".join(cells) else "."
            t = in_seconds(Numbers(mark, "", ()).read(cells)[1])
        else:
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
        problem = f"line {line}: {cell[:50]!r} in column {column.name!r} is not {wanted}"
        if self.is_file:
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


class Samples(NamedTuple):
    t: Array | None
    u: Array  # a column for each input; a category is its place among the words
    d: Array
    inputs: list[str]
    categories: dict[str, list[str]]


def read_whole(file: io.BufferedReader, reading: Reading) -> dict[str, Samples]:
    """All of a file in memory, by sensor. Without `reading.by`, the only sensor is ''."""
    blocks = defaultdict(list)
    with Log(file, reading) as log:
        for rows in log:
            blocks[rows.sensor].append((rows.t, rows.u, rows.d))
    whole = {}
    for sensor, own in blocks.items():
        t, u, d = zip(*own, strict=True)
        times = np.concatenate(t) if log.roles.times else None
        names = log.roles.input_names, log.roles.categories
        whole[sensor] = Samples(times, np.concatenate(u), np.concatenate(d), *names)
    return whole
