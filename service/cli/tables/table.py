"""CSV as people save it, read in blocks of the rows that have arrived."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click

from service.cli.tables.lines import arriving_lines
from service.cli.tables.numbers import is_missing, is_number
from service.cli.tables.options import Reading

MOST_TITLE_LINES = 1000
_MOST_UNIT_ROWS = 3
_PEEKED_LINES = 30
_DELIMITERS = ",;\t|"
_TOTALS = {"total", "totals", "sum"}
_line_ends = re.compile(r"\r\n?|\n").findall


class _Cells(csv.excel):
    skipinitialspace = True


class Block(NamedTuple):
    columns: list[Sequence[str]]
    lines: Sequence[int]  # on which each row starts
    text: list[str] | None = None  # the rows as they came, if that was plain CSV

    def row(self, place: int) -> list[str]:
        return [column[place] for column in self.columns]

    def cut(self, part: slice) -> "Block":
        return Block([column[part] for column in self.columns], self.lines[part])


def folded(name: str) -> str:
    """A name without what people do not see as a difference."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


class Table:
    """The header is the first line that has the target as a cell. What is above it is a title."""

    def __init__(self, file: io.BufferedReader, reading: Reading) -> None:
        self._arriving, self._reading = arriving_lines(file, reading.encoding), reading
        self._unended_line = 0
        self.notes: list[str] = []
        seen: list[str] = []
        for lines in self._arriving:
            for place, line in enumerate(lines[: MOST_TITLE_LINES - len(seen)], 1):
                seen.append(line)
                below = lines[place : place + _PEEKED_LINES]
                self.delimiter, self.names = self._as_header(line, below)
                # A title may name the target too, but has fewer cells than the header below it.
                if self.names and all(
                    len(self._as_header(later, below)[1]) <= len(self.names) for later in below
                ):
                    self._header_line, start = (
                        len(seen),
                        line.split(self.delimiter)[0].rstrip("\r\n"),
                    )
                    self._odd_starts = {"", self.names[0], start.lstrip(), f"\ufeff{start}"}
                    self._arriving = itertools.chain([lines[place:]], self._arriving)
                    return
            if len(seen) == MOST_TITLE_LINES:
                break
        raise click.ClickException(_no_header(reading.target, seen))

    def place_of(self, name: str) -> int:
        places = [place for place, other in enumerate(self.names) if other == name] or [
            place for place, other in enumerate(self.names) if folded(other) == folded(name)
        ]
        if len(places) != 1:
            problem = "several columns are" if places else "no column is"
            names = ", ".join(self.names)
            raise click.ClickException(f"{problem} named {name!r}; there are: {names}")
        return places[0]

    def _as_header(self, line: str, below: list[str]) -> tuple[str, list[str]]:
        """The line's delimiter and its cells, or no cells if the target is not among them."""
        target = folded(self._reading.target)
        is_text = "\0" not in line and len(line) <= csv.field_size_limit()
        if not is_text or target not in folded(line.replace('""', '"')):
            return "", []
        delimiter = self._reading.delimiter or self._detect(line, below)
        names = [name.strip() for name in next(csv.reader([line], _Cells, delimiter=delimiter))]
        while names and not names[-1]:
            names.pop()
        return delimiter, names if target in map(folded, names) else []

    def _detect(self, header: str, below: list[str]) -> str:
        present = [mark for mark in _DELIMITERS if mark in header.replace(self._reading.target, "")]
        if len(present) < 2:
            return present[0] if present else ";"  # a lone column may have decimal commas
        from clevercsv import Detector

        dialect = Detector().detect("".join([header, *below]).replace("\0", ""), present)
        return str((dialect and dialect.delimiter) or present[0])

    def blocks(self) -> Iterator[Block]:
        """Without rows of units below the header, and a last row of totals."""
        target, unit_rows = self.place_of(self._reading.target), _MOST_UNIT_ROWS
        totals = None  # held back, until another row follows
        for block in filter(lambda block: block.lines, self._arrivals()):
            while unit_rows and block.lines and _holds_units(block.row(0), target):
                self.notes.append(f"skipped: line {block.lines[0]} has no numbers")
                block, unit_rows = block.cut(slice(1, None)), unit_rows - 1
            if not block.lines:
                continue
            if totals:
                yield totals
            unit_rows, totals = 0, None
            if block.columns[0][-1].strip().lower() in _TOTALS:
                block, totals = block.cut(slice(-1)), block.cut(slice(-1, None))
            if block.lines:
                yield block
        if totals:
            self.notes.append(f"skipped: line {totals.lines[0]} holds totals")

    def _arrivals(self) -> Iterator[Block]:
        """Rows as wide as the header, without empty ones and its repeats."""
        first, held, problem = self._header_line + 1, list[str](), ""
        for arrived in filter(None, self._arriving):
            lines, rows = held + arrived, list[list[str]]()
            if block := self._split(lines, first):
                yield block
                first += len(lines)
                continue
            if not lines[-1].endswith(("\n", "\r")):
                self._unended_line = first + len(lines) - 1
            reader = csv.reader(lines, _Cells, delimiter=self.delimiter, strict=True)
            try:
                rows.extend(reader)
            except csv.Error as error:  # at the end, it may be a cell whose next line is to come
                problem = str(error)
            starts: Sequence[int] = range(first, first + len(rows) + 1)
            if len(rows) != len(lines):
                heights = (1 + len(_line_ends(",".join(row))) for row in rows)
                starts = list(itertools.accumulate(heights, initial=first))
            held, first = lines[starts[-1] - first :], starts[-1]
            yield self._as_block(rows, starts[:-1])
            if reader.line_num < len(lines):
                break
        if held and not self._is_unfinished(first):
            raise click.ClickException(f"line {first}: {problem}; is a quote left open?")

    def _split(self, lines: list[str], first: int) -> Block | None:
        """A quicker way than csv's, for lines that have nothing to unquote or skip."""
        text, mark, width = "".join(lines), self.delimiter, len(self.names)
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        if (
            '"' in text
            or "\r" in text
            or (" " in text and (f"{mark} " in text or "\n " in f"\n{text}"))
        ):
            return None
        cells = text.replace("\n", f"{mark}\n{mark}").split(mark)[:-1]
        *columns, ends = (cells[place :: width + 1] for place in range(width + 1))
        is_even = len(cells) == len(lines) * (width + 1) and ends.count("\n") == len(lines)
        if not (is_even and self._odd_starts.isdisjoint(columns[0])):
            return None
        plain = text.split("\n")[:-1] if mark == "," else None
        return Block([*columns], range(first, first + len(lines)), plain)

    def _as_block(self, rows: list[list[str]], lines: Sequence[int]) -> Block:
        width = len(self.names)
        if any(len(row) != width or row[0] in self._odd_starts for row in rows):
            fitted = list(map(self._fitted, rows, lines))
            rows, lines = list(filter(None, fitted)), list(itertools.compress(lines, fitted))
        return Block(list(zip(*rows, strict=True)), lines)

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width, cells = len(self.names), [cell.strip("\ufeff \t") for cell in row]
        if not any(cells) or cells[:width] == self.names:
            return []
        if len(row) < width and (row[0].startswith(("#", "```")) or self._is_unfinished(line)):
            return []
        if len(row) < width or any(cells[width:]):
            is_split = self.delimiter == "," and len(row) > width
            raise click.ClickException(
                f"line {line} has {len(row)} cells, but the header has {width}"
                + "; a comma in a cell needs quotes around the cell" * is_split
            )
        return row[:width]

    def _is_unfinished(self, line: int) -> bool:
        """A logger may be in the middle of the last line."""
        if line == self._unended_line:
            self.notes.append(f"skipped: line {line} is unfinished")
        return line == self._unended_line


def _holds_units(row: list[str], target: int) -> bool:
    """No numbers, and either a word for the target or no sign of a time."""
    if any(map(is_number, row)) or re.match(r"\d[\d.,]", row[target]):
        return False
    has_time = re.search(r"\d\d", " ".join(row))
    return not is_missing(row[target]) or not has_time


def _no_header(target: str, seen: list[str]) -> str:
    if not any(map(str.strip, seen)):
        return "the file is empty"
    if "\0" in seen[0]:
        return "the file is not text; save it as CSV, or see --encoding"
    likely = max(seen[:20], key=lambda line: sum(map(line.count, _DELIMITERS)))
    return f"no column is named {target!r}; the header seems to be {likely.strip()[:200]!r}"
