"""Which columns of a table are the inputs and the target, and their values."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import click
import numpy as np

from kafclient.results import Array
from service.cli.numbers import Numbers, is_missing, is_number
from service.cli.table import Block, Table, folded

_TIME_NAMES = {"time", "timestamp", "ts", "date", "datetime", "epoch"}
_CELLS_TO_JUDGE = 200


class Samples(NamedTuple):
    cells: list[Sequence[str]]  # every column, to pass through
    u: Array
    d: Array
    lines: list[int]


def place_of(name: str, names: list[str]) -> int:
    places = [place for place, other in enumerate(names) if other == name] or [
        place for place, other in enumerate(names) if folded(other) == folded(name)
    ]
    if len(places) != 1:
        problem = "several columns are" if places else "no column is"
        raise click.ClickException(f"{problem} named {name!r}; there are: {', '.join(names)}")
    return places[0]


def data_blocks(table: Table, target: int) -> Iterator[Block]:
    """The table's blocks, without a row of units below the header."""
    blocks = table.blocks()
    for first in itertools.islice(blocks, 1):
        if _holds_units(first.rows[0], target):
            table.skipped.append(f"line {first.lines[0]} has no numbers")
            first = Block(first.rows[1:], first.lines[1:])
        if first.rows:
            yield first
    yield from blocks


def _holds_units(row: list[str], target: int) -> bool:
    if any(map(is_number, row)):
        return False
    return not is_missing(row[target]) or (
        row[target] == "-" and not re.search(r"\d", "".join(row))
    )


def numeric_columns(
    names: list[str], target: int, blocks: Iterable[Block], is_whole: bool
) -> list[int]:
    """The columns of mostly numbers, other than the target, times and those without a name.

    A column without values is one too, unless `blocks` are the whole table.
    """
    undecided = [
        place
        for place, name in enumerate(names)
        if place != target and name and folded(name) not in _TIME_NAMES
    ]
    numeric = []
    for block in blocks:
        for place in undecided.copy():
            values = (row[place] for row in block.rows if not is_missing(row[place]))
            if judged := list(itertools.islice(values, _CELLS_TO_JUDGE)):
                undecided.remove(place)
                numeric += [place] * (2 * sum(map(is_number, judged)) >= len(judged))
        if not undecided:
            break
    return sorted(numeric if is_whole else numeric + undecided)


def read_samples(
    table: Table, blocks: Iterable[Block], used: list[int], numbers: Numbers, is_strict: bool
) -> Iterator[Samples]:
    """`used` are the inputs, then the target. Unless strict, an unreadable cell is missing."""
    for rows, lines in blocks:
        cells: list[Sequence[str]] = list(zip(*rows, strict=True))
        if doubtful := numbers.settle([cells[place] for place in used]):
            line = next(line for line, row in zip(lines, rows, strict=True) if doubtful in row)
            raise click.ClickException(
                f"line {line}: {doubtful!r} may have a decimal mark or one for thousands; "
                "give --decimal , or --decimal ."
            )
        values = np.empty((len(rows), len(used)))
        for j, place in enumerate(used):
            cells[place], values[:, j], unreadable = numbers.read(cells[place])
            for i in unreadable:
                cell = rows[i][place]
                problem = f"line {lines[i]}: {cell[:50]!r} in column {table.names[place]!r} is not"
                problem += " a finite number"
                if is_number(cell):
                    problem += f" with {numbers.mark!r} for the decimal mark (see --decimal)"
                if is_strict:
                    raise click.ClickException(f"{problem}; mend it, or empty the cell")
                click.echo(f"{problem}; it counts as missing", err=True)
        yield Samples(cells, values[:, :-1], values[:, -1], lines)
