"""Which columns of a table are its times and its inputs, judged by their first values."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import click
import numpy as np

from service.cli.tables.numbers import Numbers, amount, is_number
from service.cli.tables.options import Reading
from service.cli.tables.table import Block, Table, folded
from service.cli.tables.times import CLOCK, DateOrder, in_seconds, moment

MOST_WORDS = 12
_ROWS_PER_WORD = 3  # fewer, and the words are labels that teach nothing
_CELLS_TO_JUDGE = 200
_TIME_NAMES = {"time", "timestamp", "ts", "date", "datetime", "epoch"}
_LIKELY_SECONDS = 946_684_800, 2_208_988_800  # the years 2000 to 2039


@dataclass
class Column:
    name: str
    place: int
    kind: str = ""  # number, epoch, date, clock or words; none until it has a value
    unit: str = ""
    first: list[str] = field(default_factory=list)
    words: Counter[str] = field(default_factory=Counter)

    @property
    def is_named_for_time(self) -> bool:
        return not _TIME_NAMES.isdisjoint(re.split(r"[\W_]+", folded(self.name)))

    @property
    def may_be_category(self) -> bool:
        return self.kind == "words" and len(self.words) <= MOST_WORDS

    def see(self, cells: Sequence[str], numbers: Numbers) -> None:
        values = map(str.strip, itertools.filterfalse(numbers.is_missing, cells))
        if not self.kind and (first := list(itertools.islice(values, _CELLS_TO_JUDGE))):
            self.first, values = first, itertools.chain(first, values)  # type: ignore[assignment]
            self.kind = self._judged()
        if self.may_be_category:
            self.words.update(values)

    def _judged(self) -> str:
        def mostly(count: int) -> bool:
            return 2 * count >= len(self.first)

        def are_dates() -> bool:
            orders = "dmy", "mdy"
            dated = (c for c in self.first if re.search(r"\d", c))
            return mostly(sum(any(moment(cell, order) for order in orders) for cell in dated))

        units = Counter(amount(cell)[1] for cell in self.first if is_number(cell))
        if not mostly(units.total()):
            if mostly(sum(map(_is_clock, self.first))):
                return "clock"
            return "date" if are_dates() else "words"
        if mostly(units[""]) and not self.is_named_for_time:
            return "epoch" if self._are_epochs() else "number"
        if len(units.keys() - {""}) > 1:
            return "words"  # codes such as 1A and 2B, or mixed units
        self.unit = max(units)
        if self._are_epochs():
            return "epoch"
        is_compact = all(re.fullmatch(r"(19|20)\d{6}(T?\d{4}(\d\d)?)?", c) for c in self.first)
        return "date" if is_compact and are_dates() else "number"

    def _are_epochs(self) -> bool:
        """Unix times of our day. Unless their name says so, they must also run one way."""
        digits = [cell.replace(",", ".") for cell in self.first]
        if not all(re.fullmatch(r"\d+\.?\d*([eE]\+?\d\d)?", cell) for cell in digits):
            return False
        seconds = in_seconds(np.array(digits, np.float64))
        if not _LIKELY_SECONDS[0] <= np.median(seconds) < _LIKELY_SECONDS[1]:
            return False
        steps = np.sign(np.diff(seconds))
        return self.is_named_for_time or bool(abs(steps.sum()) > 0.8 * np.abs(steps).sum())


def _is_clock(cell: str) -> bool:
    found = CLOCK.match(f" {cell}", 1)
    return bool(found and not re.search(r"\d{4}|/", cell[found.end() - 1 :]))


class Roles:
    """Reads only as far as it takes to judge every column.

    `known` are the inputs that a session already has, with the words of those that are categories.
    """

    def __init__(
        self,
        table: Table,
        blocks: Iterator[Block],
        reading: Reading,
        numbers: Numbers,
        known: Mapping[str, list[str] | None] | None,
        is_whole: bool,
    ) -> None:
        self._table, self._is_whole, self.notes = table, is_whole, list[str]()
        self.columns = [Column(name, place) for place, name in enumerate(table.names)]
        self.target = self._named(reading.target)
        self.by = self._named(reading.by) if reading.by else None
        named = reading.inputs
        if known is not None and (named is None or _same_names(named, known)):
            named = list(known)
        inputs = None if named is None else [self._named(name) for name in named]
        self.dates, times = DateOrder(reading.dates), None
        for block in blocks:
            for column in self.columns:
                column.see(block.columns[column.place], numbers)
            if times is None:
                times = self._times(reading.time, inputs or [])
            if times and times[0].kind == "date":
                self.dates.see(block.columns[times[0].place])
            if not (
                self.dates.is_open or any(c.may_be_category or not c.kind for c in self.columns)
            ):
                break
        if times is None:
            raise click.ClickException("there are no rows below the header")
        self.times = self._without_doubt(times)
        self.inputs = self._chosen() if inputs is None else inputs
        if self.target in self.inputs:
            raise click.ClickException(f"the target {reading.target!r} cannot be an input too")
        self.input_names = [column.name for column in self.inputs]
        if known is not None and named == list(known):
            self.input_names, words = named, list(known.values())
        else:
            words = [self._words_of(column) for column in self.inputs]
        self.categories = {n: w for n, w in zip(self.input_names, words, strict=True) if w}

    def _named(self, name: str) -> Column:
        return self.columns[self._table.place_of(name)]

    def _times(self, named: list[str] | None, inputs: list[Column]) -> list[Column]:
        """The column of times, or one of days and one of times of day."""
        if named is not None:
            if len(named) > 2:
                raise click.UsageError("--time takes one column, or one of days and one of hours")
            return [self._named(name) for name in named]
        free = [column for column in self.columns if column not in (self.target, self.by, *inputs)]
        dated = [column for column in free if column.kind in ("date", "epoch")]
        if not dated:
            return []
        best = max(
            dated,
            key=lambda c: (
                len(set(c.first)) > 1,
                c.kind == "date" or c.is_named_for_time,
                len(set(c.first)),
            ),
        )
        clocks = [column for column in free if column.kind == "clock"]
        is_days = best.kind == "date" and not any(CLOCK.search(day_of(c)) for c in best.first)
        return [best, *clocks[:1]] if is_days else [best]

    def _without_doubt(self, times: list[Column]) -> list[Column]:
        if not (doubt := self.dates.doubt):
            return times
        choices = " or ".join(f"--dates {order}" for order in self.dates.orders)
        problem = f"day and month cannot be told apart in {times[0].name!r}, as in {doubt}"
        if self._is_whole:
            raise click.ClickException(f"{problem}; give {choices}")
        self.notes.append(f"{problem}, so no times are sent; give {choices}")
        return []

    def _chosen(self) -> list[Column]:
        others = [c for c in self.columns if c not in (self.target, self.by, *self.times)]
        reasons = [(column, self._why_not(column)) for column in others]
        if left_out := [
            f"{c.name or f'column {c.place + 1}'} ({why})" for c, why in reasons if why
        ]:
            self.notes.append(f"left out: {', '.join(left_out)}")
        return [column for column, why in reasons if not why]

    def _why_not(self, column: Column) -> str | None:
        if column.kind in ("date", "epoch") or folded(column.name) in _TIME_NAMES:
            return "times" if self.times else "times without a date that can be read"
        if not column.kind:
            return "empty" if self._is_whole or not column.name else None
        if not column.name:
            return "no name"
        if column.kind == "number":
            return None
        is_repeated = column.words.total() >= _ROWS_PER_WORD * len(column.words)
        return None if len(self._words_of(column) or ()) > 1 and is_repeated else "text"

    def _words_of(self, column: Column) -> list[str] | None:
        """The first rows of a pipe cannot tell which words are to come."""
        return sorted(column.words) if column.may_be_category and self._is_whole else None


def day_of(cell: str) -> str:
    """Spreadsheets write a day as its midnight."""
    return cell.strip().removesuffix(" 00:00:00")


def _same_names(some: Sequence[str], others: Mapping[str, object]) -> bool:
    return sorted(map(folded, some)) == sorted(map(folded, others))
