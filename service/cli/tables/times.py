"""Cells as Unix seconds. `datetime` reads ISO 8601, and dateutil the other spellings."""

import contextlib
import functools
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from kafclient.results import Array

CLOCK = re.compile(
    r"(?<![\d+.:-])(\d{1,2})(?::|\.(?=\d\d\.\d\d$)(?<=\s\d\d\.))(\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?"
    r"(?=( ?[ap]\.?m)?)",
    re.IGNORECASE,
)
_DIGITS_DATE = re.compile(r"(?<![\d.:/-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d.])")
_ORDERS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y", "ymd": "%Y %m %d"}
_EPOCH = datetime(1970, 1, 1)
_STAND_INS = datetime(2000, 1, 1), datetime(2004, 3, 1)  # they show a missing year or month


def in_seconds(numbers: Array) -> Array:
    """Unix times in s, ms, µs or ns, told apart by size as the service does."""
    unit = np.searchsorted([1e11, 1e14, 1e17], np.abs(numbers), side="right")
    return np.where(unit, np.round(numbers * np.array([1e6, 1e3, 1, 1e-3])[unit]) / 1e6, numbers)


def from_serial(cell: str) -> datetime | None:
    """Spreadsheets count days, with too few digits for less than a second."""
    with contextlib.suppress(ValueError, OverflowError):
        return datetime(1899, 12, 30) + timedelta(0, round(86400 * float(cell.replace(",", "."))))
    return None


def day_of(cell: str) -> str:
    """Spreadsheets write a day as its midnight."""
    return cell.strip().removesuffix(" 00:00:00")


class DateOrder:
    """Which orders of day, month and year fit all the dates in digits that it has seen."""

    def __init__(self, given: str | None) -> None:
        self.orders = [given] if given else list(_ORDERS)
        self._doubtful: re.Match[str] | None = None

    def see(self, cells: Iterable[str]) -> None:
        if len(self.orders) == 1:
            return
        for found in {
            found[0]: found for found in map(_DIGITS_DATE.search, cells) if found
        }.values():
            # Only dashes go with a short year in front.
            usual = [o for o in self.orders if o != "ymd" or found[2] == "-"]
            days = {order: day for order in usual if (day := _day(found, order))}
            self.orders = list(days) or self.orders  # a date that fits none is refused later
            if len(set(days.values())) > 1 and not self._doubtful:
                self._doubtful = found

    @property
    def is_open(self) -> bool:
        """Whether later dates could still tell."""
        return 1 < len(self.orders) < len(_ORDERS) or bool(self.doubt)

    @property
    def doubt(self) -> str | None:
        """A date that can be read in two ways. No country writes month.day.year with points."""
        found = self._doubtful
        return found[0] if found and len(self.orders) > 1 and found[2] != "." else None


def _day(found: re.Match[str], order: str) -> date | None:
    pattern = _ORDERS[order] if len(found[4]) == 4 else _ORDERS[order].replace("Y", "y")
    with contextlib.suppress(ValueError):
        return datetime.strptime(f"{found[1]} {found[3]} {found[4]}", pattern).date()
    return None


def moment(cell: str, order: str) -> datetime | None:
    """The time in a cell, with its offset if it has one."""
    cell = cell.strip()
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(cell)
    if not (clock := CLOCK.search(cell)):
        return _slowly(cell, order)
    # With the clock set to zero, dateutil is asked only once for each day.
    hour, minute, second = int(clock[1]), int(clock[2]), float((clock[3] or "0").replace(",", "."))
    start = _slowly(f"{cell[: clock.start()]}00:00:00{cell[clock.end() :]}", order)
    if not start or hour > 24 or minute > 59 or second >= 61:
        return None
    return start + timedelta(0, 3600 * (hour % 12 if clock[4] else hour) + 60 * minute + second)


@functools.lru_cache(4096)
def _slowly(text: str, order: str) -> datetime | None:
    from dateutil import parser

    if found := _DIGITS_DATE.search(text):
        if not (day := _day(found, order)):
            return None
        text = text.replace(found[0], day.isoformat())
    text = re.sub(r"(GMT|UTC)(?=[+-])", "", text)  # dateutil would turn the sign round
    with contextlib.suppress(ValueError, ArithmeticError):
        # A zone's short name tells no offset, and must not depend on this machine's zone.
        one, other = (
            parser.parse(text, default=day, tzinfos=lambda _, offset: offset) for day in _STAND_INS
        )
        return one if one.isoformat() == other.isoformat() else None
    return None


class Times:
    def __init__(self, order: str, timezone: str | None) -> None:
        self._order = order
        self._zone = None if timezone in (None, "UTC") else ZoneInfo(str(timezone))
        self._repeated: dict[str, tuple[datetime, int]] = {}  # by sensor: last such time, its fold

    def read(self, cells: Sequence[str], sensors: Sequence[str] | None) -> Array:
        """NaN where there is no time."""
        moments: list[datetime | None]
        try:
            moments = list(map(datetime.fromisoformat, cells))
        except ValueError:
            moments = [moment(cell, self._order) for cell in cells]
        if self._zone:
            self._place(moments, sensors)
        return np.array(
            [
                np.nan if not m else m.timestamp() if m.tzinfo else (m - _EPOCH).total_seconds()
                for m in moments
            ]
        )

    def _place(self, moments: list[datetime | None], sensors: Sequence[str] | None) -> None:
        """Give local times their zone. When clocks go back, a step back begins the second pass."""
        local = [(place, m) for place, m in enumerate(moments) if m and not m.tzinfo]
        for place, wall in local[::-1] if local and local[0][1] > local[-1][1] else local:
            fold, zone = 0, self._zone or UTC
            if zone.utcoffset(wall) > zone.utcoffset(wall.replace(fold=1)):  # type: ignore[operator]
                sensor = sensors[place] if sensors else ""
                last, fold = self._repeated.get(sensor, (_EPOCH, 0))
                fold = int(last.date() == wall.date() and (fold or wall <= last))
                self._repeated[sensor] = wall, fold
            moments[place] = wall.replace(tzinfo=zone, fold=fold)
