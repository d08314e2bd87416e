"""Which columns of a table are its times and its inputs."""

from collections.abc import Iterator, Mapping, Sequence

import click

from service.cli.tables.kinds import TIME_NAMES, Column
from service.cli.tables.numbers import Numbers
from service.cli.tables.options import Reading
from service.cli.tables.table import Block, Table, folded
from service.cli.tables.times import CLOCK, DateOrder, day_of

_ROWS_PER_WORD = 3  # fewer, and the words are labels that teach nothing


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
        self.dates = DateOrder(reading.dates)
        self.times = self._without_doubt(self._survey(blocks, reading.time, inputs, numbers))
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

    def _survey(
        self,
        blocks: Iterator[Block],
        time: list[str] | None,
        inputs: list[Column] | None,
        numbers: Numbers,
    ) -> list[Column]:
        """Show the columns their values until none is in doubt. Returns those of the times."""
        times, needed = None, self.columns if inputs is None else inputs
        for block in blocks:
            for column in self.columns:
                column.see(block.columns[column.place], numbers)
            if times is None:
                times = (
                    self._found_times(inputs or []) if time is None else [*map(self._named, time)]
                )
            if times and times[0].kind == "date":
                self.dates.see(block.columns[times[0].place])
            if not (self.dates.is_open or any(c.may_be_category or not c.kind for c in needed)):
                break
        if times is None:
            raise click.ClickException("there are no rows below the header")
        if len(times) > 2:
            raise click.UsageError("--time takes one column, or one of days and one of hours")
        return times

    def _found_times(self, inputs: list[Column]) -> list[Column]:
        """The column of times, or one of days and one of times of day."""

        def merit(column: Column) -> tuple[bool, bool, int]:
            distinct = len(set(column.first))
            return distinct > 1, column.kind != "epoch" or column.is_named_for_time, distinct

        free = [column for column in self.columns if column not in (self.target, self.by, *inputs)]
        if not (best := max((c for c in free if c.holds_times), key=merit, default=None)):
            return []
        clocks = [column for column in free if column.kind == "clock"]
        if clocks and best.kind == "date" and not any(CLOCK.search(day_of(c)) for c in best.first):
            return [best, clocks[0]]
        is_constant = len(set(best.first)) == 1 < len(best.first)  # such as the day of the export
        return [] if is_constant and self._is_whole and not self.by else [best]

    def _without_doubt(self, times: list[Column]) -> list[Column]:
        if not (doubt := self.dates.doubt):
            return times
        choices = " or ".join(f"--dates {order}" for order in self.dates.orders)
        problem = f"day and month cannot be told apart in {times[0].label!r}, as in {doubt}"
        if self._is_whole:
            raise click.ClickException(f"{problem}; give {choices}")
        self.notes.append(f"{problem}, so no times are sent; give {choices}")
        return []

    def _chosen(self) -> list[Column]:
        others = [c for c in self.columns if c not in (self.target, self.by, *self.times)]
        reasons = [(column, self._why_not(column)) for column in others]
        if left_out := [f"{c.label} ({why})" for c, why in reasons if why]:
            self.notes.append(f"left out: {', '.join(left_out)}")
        return [column for column, why in reasons if not why]

    def _why_not(self, column: Column) -> str | None:
        if column.holds_times or folded(column.name) in TIME_NAMES:
            return "times" if self.times else "no usable times"
        if not column.kind:
            return "empty" if self._is_whole or not column.name else None
        if not column.name:
            return "no name"
        if column.holds_numbers:
            return None
        is_repeated = column.spellings.total() >= _ROWS_PER_WORD * len(column.words)
        return None if len(self._words_of(column) or ()) > 1 and is_repeated else "text"

    def _words_of(self, column: Column) -> list[str] | None:
        """The first rows of a pipe cannot tell which words are to come."""
        is_category = column.may_be_category and not column.holds_numbers
        return column.words if is_category and self._is_whole else None


def _same_names(some: Sequence[str], others: Mapping[str, object]) -> bool:
    return sorted(map(folded, some)) == sorted(map(folded, others))
