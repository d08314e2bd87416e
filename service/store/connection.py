"""What the queries need of a database, and helpers to write them."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any, Protocol

# Many rows go in one statement, as each statement costs a wait for the interpreter's lock.
_ROWS_PER_STATEMENT = 512
HOLDS = "lower({}) LIKE ? ESCAPE '!'"  # takes a `pattern`


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Any:
        """Run SQL with ? placeholders, and return a DB-API cursor."""


class Database(Protocol):
    def writing(self, frees_room: bool = False) -> AbstractContextManager[Connection]:
        """A connection whose changes are flushed by the time the block ends.

        Each statement may be a transaction of its own. With `frees_room` it works on a full disk.
        """

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment."""


def insert(db: Connection, table: str, rows: Sequence[tuple[Any, ...]], how: str = "") -> None:
    for values, parameters in in_groups(rows):
        db.execute(f"INSERT {how} INTO {table} VALUES {values}", parameters)


def by_name(db: Connection, column: str, names: list[str]) -> dict[str, int]:
    """A column of each named session that exists."""
    found: dict[str, int] = {}
    for values, parameters in in_groups([(name,) for name in names]):
        query = f"SELECT name, {column} FROM sessions WHERE name IN (VALUES {values})"
        found.update(db.execute(query, parameters).fetchall())
    return found


def pattern(search: str) -> str:
    return "%" + "".join("!" + c if c in "!%_" else c for c in as_text(search).lower()) + "%"


def as_text(text: str) -> str:
    """Neither database takes a NUL. What stands for it is in no name, and sorts below any."""
    return text.replace("\0", "\1").encode(errors="replace").decode()


def in_groups(rows: Sequence[tuple[Any, ...]]) -> Iterator[tuple[str, list[Any]]]:
    """Placeholders for a VALUES clause and their parameters, a statement's worth at a time."""
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        group = rows[start : start + _ROWS_PER_STATEMENT]
        yield _placeholders(len(group), len(group[0])), list(chain.from_iterable(group))


@functools.cache
def _placeholders(rows: int, columns: int) -> str:
    return ",".join([f"({','.join('?' * columns)})"] * rows)
