"""The store's tables and queries, in SQL that SQLite and PostgreSQL share."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any, Protocol

from service.errors import StartError
from service.store.interface import (
    CHUNK_STEPS,
    KEPT_STEPS,
    Checkpoint,
    Chunk,
    Head,
    Kept,
    Stored,
    Summary,
    Write,
)

FORMAT = 1
SCHEMA = (
    """CREATE TABLE sessions (
        name {name} PRIMARY KEY, revision BIGINT NOT NULL, config TEXT NOT NULL,
        epoch BIGINT NOT NULL, step BIGINT NOT NULL, size BIGINT NOT NULL,
        updated_at DOUBLE PRECISION NOT NULL, tally {bytes} NOT NULL)""",
    """CREATE TABLE checkpoints (
        name {name} PRIMARY KEY, step BIGINT NOT NULL, first_config TEXT NOT NULL,
        snapshot {bytes} NOT NULL)""",
    """CREATE TABLE journal (
        name {name} NOT NULL, start BIGINT NOT NULL, step BIGINT NOT NULL,
        kept_with BIGINT NOT NULL, data {bytes} NOT NULL, PRIMARY KEY (name, step))""",
    """CREATE TABLE snapshots (
        name {name} NOT NULL, tag {name} NOT NULL, step BIGINT NOT NULL,
        created_at DOUBLE PRECISION NOT NULL, snapshot {bytes} NOT NULL,
        PRIMARY KEY (name, tag))""",
    "CREATE TABLE kafserve (format BIGINT NOT NULL, sessions BIGINT NOT NULL)",
    f"INSERT INTO kafserve VALUES ({FORMAT}, 0)",
)

_SUMMARIES = "SELECT name, revision, config, epoch, step, size, updated_at, tally FROM sessions"
_CHUNKS = "SELECT start, step, kept_with, data FROM journal WHERE name = ? AND step > ?"
# Many rows go in one statement, as each statement costs a wait for the interpreter's lock.
_ROWS_PER_STATEMENT = 512


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Any:
        """Run SQL with ? placeholders, and return a DB-API cursor."""


class SqlStore:
    """A `Store`, given a way to open transactions."""

    def writing(self) -> AbstractContextManager[Connection]:
        """A connection whose changes are flushed by the time the block ends."""
        raise NotImplementedError

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment."""
        raise NotImplementedError

    @staticmethod
    def prepare(db: Connection, is_new: bool, **types: str) -> None:
        for statement in SCHEMA if is_new else ():
            db.execute(statement.format(**types))
        (found,) = db.execute("SELECT format FROM kafserve").fetchone()
        if found > FORMAT:
            raise StartError(
                f"the store has format {found}, from a newer release; this one reads {FORMAT}"
            )

    def commit(self, writes: list[Write]) -> set[str]:
        """Statement by statement. PostgreSQL takes the same steps in postgres.sql."""
        with self.writing() as db:
            lost = self._advance(db, writes)
            won = [write for write in writes if write.name not in lost]
            self._write_journal(db, won)
            for write in won:
                if write.checkpoint or write.tags or write.delete:
                    _finish(db, write)
            if change := sum((write.expected is None) - write.delete for write in won):
                db.execute("UPDATE kafserve SET sessions = sessions + ?", (change,))
        return lost

    def _advance(self, db: Connection, writes: list[Write]) -> set[str]:
        """Move each session from its expected revision to the next. Returns those that lost."""
        moves, doubtful, taken = [], [], set()
        for write in writes:
            if write.head is None:
                doubtful.append(write)
            elif write.expected is not None:
                moves.append((write.name, write.expected, write.revision, *write.head))
            elif not db.execute(
                "INSERT INTO sessions VALUES (?, ?, '', ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                (write.name, write.revision, *write.head),
            ).rowcount:
                taken.add(write.name)
        if self._move(db, moves) < len(moves):
            doubtful = writes
        current = _by_name(db, "revision", [write.name for write in doubtful])
        return taken | {w.name for w in doubtful if current.get(w.name) != w.revision}

    def _move(self, db: Connection, moves: list[tuple[Any, ...]]) -> int:
        return sum(
            db.execute(
                f"""UPDATE sessions SET revision = column3, epoch = column4, step = column5,
                size = column6, updated_at = column7, tally = column8
                FROM (VALUES {values}) AS moves WHERE name = column1 AND revision = column2""",
                parameters,
            ).rowcount
            for values, parameters in _in_groups(moves)
        )

    def _write_journal(self, db: Connection, writes: list[Write], table: str = "journal") -> None:
        for write in writes:
            if write.erase:
                db.execute("DELETE FROM journal WHERE name = ?", (write.name,))
        chunks = [(write.name, *chunk) for write in writes for chunk in write.chunks]
        for values, parameters in _in_groups(chunks):
            db.execute(f"INSERT INTO {table} VALUES {values}", parameters)

    def seize(self, name: str, revision: int) -> None:
        with self.writing() as db:
            db.execute("UPDATE sessions SET revision = ? WHERE name = ?", (revision, name))

    def load(self, name: str) -> Stored | None:
        with self.reading() as db:
            if not (summary := _summary(db, name)):
                return None
            query = "SELECT step, first_config, snapshot FROM checkpoints WHERE name = ?"
            if not (row := db.execute(query, (name,)).fetchone()):
                return Stored(summary, None, [])
            step, first_config, snapshot = row
            chunks = db.execute(f"{_CHUNKS} ORDER BY step", (name, step)).fetchall()
        checkpoint = Checkpoint(step, summary.config, first_config, snapshot)
        return Stored(summary, checkpoint, [Chunk(*chunk) for chunk in chunks])

    def summary(self, name: str) -> Summary | None:
        with self.reading() as db:
            return _summary(db, name)

    def epochs(self, names: list[str]) -> dict[str, int]:
        with self.reading() as db:
            return _by_name(db, "epoch", names)

    def listing(self, after: str, limit: int, search: str) -> list[Summary]:
        query = (
            f"{_SUMMARIES} WHERE name > ? AND lower(name) LIKE ? ESCAPE '!' ORDER BY name LIMIT ?"
        )
        # No name holds a NUL, which neither database takes as text.
        if "\0" in search:
            return []
        after = after.partition("\0")[0]
        pattern = "".join("!" + c if c in "!%_" else c for c in search.lower())
        with self.reading() as db:
            rows = db.execute(query, (after, f"%{pattern}%", limit)).fetchall()
        return [_as_summary(row) for row in rows]

    def count(self) -> int:
        with self.reading() as db:
            return int(db.execute("SELECT sessions FROM kafserve").fetchone()[0])

    def journal(
        self, name: str, after: int, limit: int, latest: bool = False
    ) -> tuple[Summary, list[Chunk]] | None:
        with self.reading() as db:
            if not (summary := _summary(db, name)):
                return None
            query = "SELECT start, step FROM journal WHERE name = ? ORDER BY step LIMIT 1"
            oldest, _ = db.execute(query, (name,)).fetchone() or (0, 0)
            after = max(after, oldest, summary.head.step - limit if latest else 0)
            chunks = db.execute(
                f"{_CHUNKS} AND step < ? AND start < ? ORDER BY step",
                (name, after, after + limit + CHUNK_STEPS, after + limit),
            ).fetchall()
        return summary, [Chunk(*chunk) for chunk in chunks]

    def tags(self, name: str) -> list[tuple[str, int, float]]:
        query = (
            "SELECT tag, step, created_at FROM snapshots WHERE name = ? ORDER BY created_at, tag"
        )
        with self.reading() as db:
            return list(db.execute(query, (name,)).fetchall())

    def kept(self, name: str, tag: str) -> Kept | None:
        query = "SELECT step, created_at, snapshot FROM snapshots WHERE name = ? AND tag = ?"
        with self.reading() as db:
            row = db.execute(query, (name, tag)).fetchone()
        return Kept(*row) if row else None


def _finish(db: Connection, write: Write) -> None:
    """The rarer parts of a write."""
    name = write.name
    if checkpoint := write.checkpoint:
        db.execute("DELETE FROM checkpoints WHERE name = ?", (name,))
        db.execute(
            "INSERT INTO checkpoints VALUES (?, ?, ?, ?)",
            (name, checkpoint.step, checkpoint.first_config, checkpoint.snapshot),
        )
        db.execute("UPDATE sessions SET config = ? WHERE name = ?", (checkpoint.config, name))
        if (expired := checkpoint.step - KEPT_STEPS) > 0:
            db.execute(
                "DELETE FROM journal WHERE name = ? AND step <= ? AND kept_with <= ?",
                (name, expired, expired),
            )
    for tag, kept in write.tags.items():
        db.execute("DELETE FROM snapshots WHERE name = ? AND tag = ?", (name, tag))
        if kept:
            db.execute("INSERT INTO snapshots VALUES (?, ?, ?, ?, ?)", (name, tag, *kept))
    if write.delete:
        for table in "sessions", "checkpoints", "journal", "snapshots":
            db.execute(f"DELETE FROM {table} WHERE name = ?", (name,))


def _by_name(db: Connection, column: str, names: list[str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for values, parameters in _in_groups([(name,) for name in names]):
        query = f"SELECT name, {column} FROM sessions WHERE name IN (VALUES {values})"
        found.update(db.execute(query, parameters).fetchall())
    return found


def _summary(db: Connection, name: str) -> Summary | None:
    row = db.execute(f"{_SUMMARIES} WHERE name = ?", (name,)).fetchone()
    return _as_summary(row) if row else None


def _as_summary(row: Sequence[Any]) -> Summary:
    return Summary(row[0], row[1], row[2], Head(*row[3:]))


def _in_groups(rows: list[tuple[Any, ...]]) -> Iterator[tuple[str, list[Any]]]:
    """Placeholders for a VALUES clause and their parameters, a statement's worth at a time."""
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        group = rows[start : start + _ROWS_PER_STATEMENT]
        yield _placeholders(len(group), len(group[0])), list(chain.from_iterable(group))


@functools.cache
def _placeholders(rows: int, columns: int) -> str:
    return ",".join([f"({','.join('?' * columns)})"] * rows)
