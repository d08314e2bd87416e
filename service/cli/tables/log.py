"""A user's file as checked rows of numbers, in order of time."""

import contextlib
import io
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import click
import numpy as np

from kafclient.results import Array
from service.cli.tables.numbers import Numbers
from service.cli.tables.options import Reading
from service.cli.tables.ordering import Rows, Spool
from service.cli.tables.parsing import Parser
from service.cli.tables.roles import Roles
from service.cli.tables.sensors import refuse_mixed
from service.cli.tables.table import Block, Table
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
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(unpacked(file, reading.target))
            self.is_file = file.seekable()
            blocks = self._survey(file, known)
            parsed = itertools.chain.from_iterable(map(self._parser.rows, blocks))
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
        for notes in self.roles.notes, self._table.notes, self._parser.notes, self._notes:
            while notes:
                click.echo(notes.pop(0), err=True)

    def _survey(
        self, file: io.BufferedReader, known: Mapping[str, list[str] | None] | None
    ) -> Iterator[Block]:
        reading, start = self._reading, file.tell() if self.is_file else 0
        self._table = table = Table(file, reading)
        numbers = Numbers(reading.decimal, table.delimiter, reading.missing or ())
        blocks = table.blocks()
        first = list(itertools.islice(blocks, 1))
        judged = itertools.chain(first, blocks if self.is_file else ())
        self.roles = Roles(table, judged, reading, numbers, known, self.is_file)
        self._parser = Parser(self.roles, numbers, reading.timezone, self.is_file)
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
        return spool.spread()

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
