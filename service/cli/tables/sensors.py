"""Signs that a table mixes the rows of several sensors."""

import csv
import itertools
import operator
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import NoReturn

import click
import numpy as np

from service.cli.tables.kinds import Column
from service.cli.tables.ordering import Rows
from service.cli.tables.table import folded

_names_sensors = re.compile(
    r"(sensor|device|entity|station|meter|node|host|machine|asset|tag|serial)[\W_]*(id|name|no)?|id"
).fullmatch
_ROWS_TO_JUDGE = 1000


def refuse_mixed(rows: Rows, columns: Sequence[Column]) -> None:
    """Stop if one of the columns tells apart rows of one time, or names sensors that take turns."""
    shared = np.empty(0, int) if rows.t is None else np.flatnonzero(np.diff(rows.t) == 0)
    shares_times = len(shared) >= max(2, len(rows.text) / 10)
    named = [column for column in columns if _names_sensors(folded(column.name))]
    if not (shares_times or named):
        return
    start = shared[0] if shares_times else 0
    judged = slice(start, start + _ROWS_TO_JUDGE)
    cells = list(zip(*csv.reader(rows.text[judged]), strict=True))
    for column in named:
        values = cells[column.place]
        turns = sum(map(operator.ne, values, values[1:]))
        if 1 < len(set(values)) < turns / 2:
            _stop(column, values)
    if shares_times and rows.t is not None:
        times = rows.t[judged].tolist()
        most_at_once, repeats = max(Counter(times).values()), len(times) - len(set(times))
        for column in sorted(columns, key=lambda c: (len(set(cells[c.place])), c.kind != "words")):
            values = cells[column.place]
            left = len(times) - len(set(zip(times, values, strict=True)))
            if left <= repeats / 10 and len(set(values)) <= 2 * most_at_once:
                _stop(column, values)


def _stop(column: Column, values: Sequence[str]) -> NoReturn:
    some = ", ".join(map(repr, itertools.islice(dict.fromkeys(values), 3)))
    raise click.ClickException(
        f"the rows seem to come from several sensors ({some} in column {column.name!r}); "
        f"give --by {shlex.quote(column.name)} for a session each, or --by '' to learn them as one"
    )
