"""Cells as numbers, with a decimal point or a decimal comma."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np

from kafclient.results import Array

_MISSING = re.compile(r"|[-–—?]+|n/?a|[+-]?nan|null|none|#[a-z/0]+[!?]?", re.IGNORECASE).fullmatch
_has_mark = re.compile("[.,]").search
_is_hundreds = re.compile(r"\s*-?\d{3}\s*").fullmatch
_SPELLING = str.maketrans("−\u00a0\u202f’'", "-    ")


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{grouping} ]\d{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _marks(cell: str) -> list[str]:
    """The decimal marks with which the cell is a number."""
    text = cell.strip().translate(_SPELLING)
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]


def is_number(cell: str) -> bool:
    return bool(_marks(cell))


def is_missing(cell: str) -> bool:
    return bool(_MISSING(cell.strip()))


class Numbers:
    """Reads columns. The first cells that have a point or a comma settle which is decimal."""

    def __init__(self, mark: str | None, delimiter: str) -> None:
        self.mark, self._delimiter = mark, delimiter

    def settle(self, columns: Sequence[Sequence[str]]) -> str | None:
        """Returns a cell such as 1,234 if it could go either way."""
        if self.mark:
            return None
        doubtful: dict[str, bool] = {}
        for column in filter(lambda cells: _has_mark("".join(cells)), columns):
            has_hundreds = any(map(_is_hundreds, column))
            for cell in filter(_has_mark, column):
                if len(marks := _marks(cell)) == 1:
                    self.mark = marks[0]
                    return None
                if marks:
                    doubtful[cell] = has_hundreds
        # Semicolons go with decimal commas, so there 1.234 next to 987 may well be thousands.
        for cell, is_beside_hundreds in doubtful.items():
            if self._delimiter != ";" and "," in cell:
                return cell
            if self._delimiter == ";" and "." in cell and is_beside_hundreds:
                return cell
        if doubtful:
            self.mark = "," if "," in "".join(doubtful) else "."
        return None

    def read(self, cells: Sequence[str]) -> tuple[Sequence[str], Array, list[int]]:
        """The cells spelt plainly, their values, and the places of those that are unreadable."""
        joined = "".join(cells)
        if "_" not in joined and not (self.mark == "," and "." in joined):
            plain = [cell.replace(",", ".") for cell in cells] if self.mark == "," else cells
            with contextlib.suppress(ValueError):
                values = np.array(
                    [cell or "nan" for cell in plain] if "" in plain else plain, float
                )
                if not np.isinf(values).any():
                    return plain, values, []
        spelt = [self._spelt(cell) for cell in cells]
        values = np.array([text or "nan" for text in spelt], float)
        values[np.isinf(values)] = np.nan
        blanks = np.flatnonzero(np.isnan(values)).tolist()
        texts = [text or cell for text, cell in zip(spelt, cells, strict=True)]
        return texts, values, [place for place in blanks if not is_missing(cells[place])]

    def _spelt(self, cell: str) -> str:
        text = cell.strip().translate(_SPELLING)
        if not _NUMBER[self.mark or "."].fullmatch(text):
            return ""
        grouping = "." if self.mark == "," else ","
        return text.replace(grouping, "").replace(" ", "").replace(",", ".")
