"""CSV as people save it, read in blocks of the rows that have arrived."""

import codecs
import csv
import io
import itertools
import unicodedata
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import click

_READ_BYTES = 2**18
_DELIMITERS = ",;\t|"
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"]
_MOST_TITLE_LINES = 1000
_PEEKED_LINES = 30
_TOTALS = {"total", "totals", "sum"}


class _Cells(csv.excel):
    skipinitialspace = True


class Block(NamedTuple):
    rows: list[list[str]]  # from `blocks`, each as wide as the header
    lines: list[int]


def folded(name: str) -> str:
    """A name without what people do not see as a difference."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


class _Lines:
    """Lines of text. It reads what has arrived, and waits only when that is used up."""

    def __init__(self, file: io.BufferedReader, encoding: str | None) -> None:
        import chardet

        self._file, self._rest = file, ""
        self.ready: deque[str] = deque()
        head = file.read1(_READ_BYTES)
        encoding = encoding or chardet.detect(head, include_encodings=_ENCODINGS)["encoding"]
        self.encoding = encoding if encoding not in (None, "ascii") else "utf-8"
        # Bytes that do not decode come out as they went in.
        decoder = codecs.getincrementaldecoder(self.encoding)("surrogateescape")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=False)
        self._take(head)

    def _take(self, data: bytes) -> None:
        self._has_ended = not data
        try:
            text = self._rest + self._decoder.decode(data, self._has_ended)
        except UnicodeError as error:
            raise click.ClickException(f"{error}; see --encoding") from None
        self.ready += io.StringIO(text, newline="")
        self._rest = self.ready.pop() if data and text and text[-1] not in "\r\n" else ""

    def peek(self) -> list[str]:
        """The next few lines: at least one, unless there are no more."""
        while not (self.ready or self._has_ended):
            self._take(self._file.read1(_READ_BYTES))
        return list(itertools.islice(self.ready, _PEEKED_LINES))

    def __iter__(self) -> Iterator[str]:
        while self.ready or self.peek():
            yield self.ready.popleft()


class Table:
    """The header is the first line that has `column` as a cell. What is above it is a title."""

    def __init__(
        self, file: io.BufferedReader, column: str, delimiter: str | None, encoding: str | None
    ) -> None:
        self._lines = _Lines(file, encoding)
        self.encoding = self._lines.encoding
        self.skipped: list[str] = []  # notes for the user
        self._column, self._given_delimiter = column, delimiter
        seen: list[str] = []
        for line in itertools.islice(self._lines, _MOST_TITLE_LINES):
            seen.append(line)
            self.delimiter, self.names = self._as_header(line)
            # A title may name the column too, but has fewer cells than the header below it.
            if self.names and all(
                len(self._as_header(later)[1]) <= len(self.names) for later in self._lines.peek()
            ):
                self._header_line = len(seen)
                return
        raise click.ClickException(_no_header(column, seen))

    def _as_header(self, line: str) -> tuple[str, list[str]]:
        """The line's delimiter and its cells, or no cells if the column is not among them."""
        column = folded(self._column)
        if column not in folded(line.replace('""', '"')) or len(line) > csv.field_size_limit():
            return "", []
        delimiter = self._given_delimiter or self._detect(line)
        names = [name.strip() for name in next(csv.reader([line], _Cells, delimiter=delimiter))]
        while names and not names[-1]:
            names.pop()
        return delimiter, names if column in map(folded, names) else []

    def _detect(self, header: str) -> str:
        present = [mark for mark in _DELIMITERS if mark in header.replace(self._column, "")]
        if len(present) < 2:
            return present[0] if present else ";"  # a lone column may have decimal commas
        from clevercsv import Detector

        sample = "".join([header, *self._lines.peek()]).replace("\0", "")
        dialect = Detector().detect(sample, present)
        return str((dialect and dialect.delimiter) or present[0])

    def blocks(self) -> Iterator[Block]:
        """Without empty rows, repeats of the header, and a last row of totals."""
        odd_starts = {"", self.names[0].lower(), *_TOTALS}
        totals: list[tuple[list[str], int]] = []  # held back, until another row follows
        for block in self._arrivals():
            starts = (row[0].strip().lower() for row in block.rows)
            is_plain = set(map(len, block.rows)) == {len(self.names)} and not totals
            if is_plain and odd_starts.isdisjoint(starts):
                yield block
                continue
            fitted = ((self._fitted(row, line), line) for row, line in zip(*block, strict=True))
            kept = totals + [(row, line) for row, line in fitted if row and row != self.names]
            totals = [kept.pop()] if kept and kept[-1][0][0].lower() in _TOTALS else []
            if kept:
                yield Block([row for row, _ in kept], [line for _, line in kept])
        self.skipped += [f"line {line} holds totals" for _, line in totals]

    def _arrivals(self) -> Iterator[Block]:
        reader = csv.reader(self._lines, _Cells, delimiter=self.delimiter, strict=True)
        rows, lines, line, ready = [], [], self._header_line, self._lines.ready
        try:
            for row in reader:
                rows.append(row)
                lines.append(line := self._header_line + reader.line_num)
                if not ready:
                    yield Block(rows, lines)
                    rows, lines = [], []
        except csv.Error as error:
            raise click.ClickException(f"line {line + 1}: {error}; is a quote left open?") from None

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width = len(self.names)
        if not any(map(str.strip, row)) or (len(row) < width and row[0].startswith(("#", "```"))):
            return []
        if len(row) < width or any(map(str.strip, row[width:])):
            is_split = self.delimiter == "," and len(row) > width
            raise click.ClickException(
                f"line {line} has {len(row)} cells, but the header has {width}"
                + "; a comma in a cell needs quotes around the cell" * is_split
            )
        return row[:width]


def _no_header(column: str, seen: list[str]) -> str:
    if not any(map(str.strip, seen)):
        return "the file is empty"
    if "\0" in seen[0]:
        return "the file is not text; save it as CSV, or see --encoding"
    likely = max(seen[:20], key=lambda line: sum(map(line.count, _DELIMITERS)))
    return f"no column is named {column!r}; the header seems to be {likely.strip()[:200]!r}"
