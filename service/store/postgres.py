"""The shared store: a schema in PostgreSQL, for any number of replicas."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

from service.errors import StartError, StoreError
from service.store.interface import KEPT_STEPS, Head, Write, in_parcels
from service.store.postgres_pool import Database, Pool
from service.store.sql import Connection, SqlStore

log = logging.getLogger("kafserve")

_READERS = 4
_SETUP_LOCK = int.from_bytes(b"kafserve")
_TUNING = (
    # Room in each page lets a session's row change without touching the index.
    "ALTER TABLE sessions SET (fillfactor = 50)",
    # Floating-point numbers do not repay compression.
    "ALTER TABLE journal ALTER data SET STORAGE EXTERNAL",
    "ALTER TABLE checkpoints ALTER snapshot SET STORAGE EXTERNAL",
    "ALTER TABLE snapshots ALTER snapshot SET STORAGE EXTERNAL",
)
# The types of the columns that postgres.sql takes: writes, chunks, checkpoints and tags.
_TABLES = (
    ("text", "int8", "int8", "text", "int8", "int8", "int8", "float8", "bytea"),
    ("text", "int8", "int8", "int8", "bytea"),
    ("text", "int8", "text", "text", "bytea", "int8"),
    ("text", "text", "int8", "float8", "bytea"),
)
_COMMIT = f"SELECT commit_writes({','.join(f'%b::{t}[]' for table in _TABLES for t in table)})"
_NO_HEAD = Head(0, 0, 0, 0.0, b"")


class _Statements:
    """A psycopg connection as a `Connection`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Any:
        return self._db.execute(sql.replace("?", "%s"), parameters, binary=True)


class PostgresStore(SqlStore):
    """Every change is a single statement, so a frozen replica holds no lock that others need."""

    shared = True

    def __init__(self, url: str) -> None:
        self._writer, self._readers = Pool(url, 1), Pool(url, _READERS)
        try:
            with self._writer.connection() as db, db.transaction():
                self._set_up(db)
        except (StoreError, StartError) as error:
            self.close()
            raise StartError(f"cannot open the store in PostgreSQL: {error}") from None

    def _set_up(self, db: Database) -> None:
        if (encoding := db.info.parameter_status("server_encoding")) != "UTF8":
            raise StartError(f"the database's encoding is {encoding}; it must be UTF8")
        db.execute("SELECT pg_advisory_xact_lock(%s)", (_SETUP_LOCK,))
        # CREATE SCHEMA IF NOT EXISTS would need a privilege even where it exists.
        if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'kafserve'").fetchone():
            db.execute("CREATE SCHEMA kafserve")
        is_new = not db.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'kafserve'").fetchone()
        self.prepare(_Statements(db), is_new, name='TEXT COLLATE "C"', bytes="BYTEA")
        for statement in _TUNING if is_new else ():
            db.execute(statement)
        db.execute(files(__package__).joinpath("postgres.sql").read_bytes())
        if db.execute("SHOW fsync").fetchone() != ("on",):
            log.warning("PostgreSQL runs with fsync off: a power cut can lose answered samples")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._writer.connection() as db:
            yield _Statements(db)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._readers.connection() as db:
            db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield _Statements(db)
            db.commit()

    def commit(self, writes: list[Write]) -> set[str]:
        lost: set[str] = set()
        with self.writing() as db:
            for parcel in in_parcels(writes):
                (positions,) = db.execute(_COMMIT, _as_columns(parcel)).fetchone()
                lost.update(parcel[position - 1].name for position in positions)
        return lost

    def close(self) -> None:
        self._writer.close()
        self._readers.close()


def _as_columns(writes: list[Write]) -> list[list[Any]]:
    tables: tuple[list[tuple[Any, ...]], ...] = (
        [(w.name, w.expected, w.revision, _action(w), *(w.head or _NO_HEAD)) for w in writes],
        [(w.name, *chunk) for w in writes for chunk in w.chunks],
        [(w.name, *w.checkpoint, w.checkpoint.step - KEPT_STEPS) for w in writes if w.checkpoint],
        [(w.name, tag, *(kept or [None] * 3)) for w in writes for tag, kept in w.tags.items()],
    )
    return [
        [row[column] for row in rows]
        for rows, types in zip(tables, _TABLES, strict=True)
        for column in range(len(types))
    ]


def _action(write: Write) -> str:
    if write.head is None:
        return "check"
    return "delete" if write.delete else "erase" if write.erase else "advance"
