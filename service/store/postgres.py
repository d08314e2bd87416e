"""The shared store: a schema in PostgreSQL, for any number of replicas."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

from service.errors import StartError, StoreError
from service.store.blobs import blob_and_bytes
from service.store.connection import Connection
from service.store.interface import KEPT_STEPS, Write
from service.store.migrations import FORMAT_1_TABLES, copy_format_1
from service.store.postgres_pool import STANDBY_IS_MISSING, Link, Pool
from service.store.schema import FORMAT, HEAD, WITH_BLOBS, create_tables, head_row, stored_format
from service.store.sql import SqlStore

log = logging.getLogger("kafserve")

_WRITERS, _READERS = 3, 4
_SETUP_LOCK = int.from_bytes(b"kafserve")
_LEASES = "CREATE TABLE leases (task TEXT PRIMARY KEY, holder BIGINT, until TIMESTAMPTZ)"
_LEASE = """
    INSERT INTO leases VALUES (?, ?, now() + ? * interval '1 second') ON CONFLICT (task)
    DO UPDATE SET holder = excluded.holder, until = excluded.until
    WHERE leases.holder = excluded.holder OR leases.until <= now()
"""
_TUNING = (
    # Room in each page lets a session's row change without touching the index.
    "ALTER TABLE sessions SET (fillfactor = 50)",
    # Floating-point numbers do not repay compression.
    "ALTER TABLE journal ALTER data SET STORAGE EXTERNAL",
    "ALTER TABLE parts ALTER data SET STORAGE EXTERNAL",
    "ALTER TABLE checkpoints ALTER snapshot SET STORAGE EXTERNAL",
    "ALTER TABLE snapshots ALTER snapshot SET STORAGE EXTERNAL",
)
_TRIGGERS = (
    """CREATE TRIGGER holds AFTER INSERT ON {} FOR EACH ROW WHEN (NEW.blob IS NOT NULL)
    EXECUTE FUNCTION hold_or_free_blob()""",
    """CREATE TRIGGER frees AFTER DELETE ON {} FOR EACH ROW WHEN (OLD.blob IS NOT NULL)
    EXECUTE FUNCTION hold_or_free_blob()""",
)
# The types of the columns that postgres.sql takes: writes, chunks, checkpoints, tags and alarms.
_TABLES = [
    types.split()
    for types in (
        "text int8 int8 text int8 int8 int8 float8 bytea float8 bytea float8 float8",
        "text int8 int8 int8 int8 int8 bytea",
        "text int8 text text text int8 int8 bytea",
        "text text int8 float8 int8 bytea",
        "text text text int8 float8 float8",
    )
]
_COMMIT = f"SELECT commit_group({','.join(f'%b::{t}[]' for table in _TABLES for t in table)})"


class _Statements:
    """A psycopg connection as a `Connection`."""

    def __init__(self, db: Link) -> None:
        self._db = db

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Any:
        return self._db.execute(sql.replace("?", "%s"), parameters, binary=True)


class PostgresStore(SqlStore):
    """Every change is a single statement, so a frozen replica holds no lock that others need."""

    shared = True

    def __init__(self, url: str) -> None:
        super().__init__()
        self._writers, self._readers = Pool(url, _WRITERS), Pool(url, _READERS)
        try:
            with self._writers.connection() as db, db.transaction():
                _set_up(db)
        except (StoreError, StartError) as error:
            self.close()
            raise StartError(f"cannot open the store in PostgreSQL: {error}") from None

    @contextmanager
    def writing(self, frees_room: bool = False) -> Iterator[Connection]:
        with self._writers.connection() as db:
            yield _Statements(db)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._readers.connection() as db:
            db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield _Statements(db)
            db.commit()

    def apply(self, writes: list[Write]) -> set[str]:
        with self.writing() as db:
            (positions,) = db.execute(_COMMIT, _as_columns(writes)).fetchone()
        return {writes[position - 1].name for position in positions}

    def lease(self, task: str, holder: int, seconds: float) -> bool:
        with self.writing() as db:
            return bool(db.execute(_LEASE, (task, holder, float(seconds))).rowcount)

    def check(self) -> None:
        with self.reading() as db:
            (is_missing,) = db.execute(f"SELECT {STANDBY_IS_MISSING} FROM kafserve").fetchone()
        if is_missing:
            raise StoreError("PostgreSQL waits for a synchronous standby")

    def close(self) -> None:
        self._writers.close()
        self._readers.close()


def _set_up(db: Link) -> None:
    if (encoding := db.info.parameter_status("server_encoding")) != "UTF8":
        raise StartError(f"the database's encoding is {encoding}; it must be UTF8")
    # Asked again and again: another replica's migration may take longer than a silence is borne.
    while db.execute("SELECT pg_try_advisory_xact_lock(%s)", (_SETUP_LOCK,)).fetchone() != (True,):
        time.sleep(0.05)
    # CREATE SCHEMA IF NOT EXISTS would need a privilege even where it exists.
    if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'kafserve'").fetchone():
        db.execute("CREATE SCHEMA kafserve")
    statements = _Statements(db)
    is_new = not db.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'kafserve'").fetchone()
    is_old = not is_new and stored_format(statements) < FORMAT
    db.execute(files(__package__).joinpath("postgres.sql").read_bytes())
    if is_old:
        _migrate(statements)
    elif is_new:
        _create(statements)
    if db.execute("SHOW fsync").fetchone() != ("on",):
        log.warning("PostgreSQL runs with fsync off: a power cut can lose answered samples")


def _create(db: Connection) -> None:
    create_tables(db, name='TEXT COLLATE "C"', bytes="BYTEA", key="BIGINT")
    for statement in _LEASES, *_TUNING, *(t.format(name) for t in _TRIGGERS for name in WITH_BLOBS):
        db.execute(statement)


def _migrate(db: Connection) -> None:
    """Replicas of the old release that still run wait meanwhile, and can write nothing after."""
    db.execute("SET LOCAL idle_in_transaction_session_timeout = '10min'")
    db.execute("DROP FUNCTION IF EXISTS commit_writes")
    for table in FORMAT_1_TABLES:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    _create(db)
    copy_format_1(db, db, prefix="old_")
    db.execute(f"DROP TABLE {', '.join(f'old_{table}' for table in FORMAT_1_TABLES)}")


def _as_columns(writes: list[Write]) -> list[list[Any]]:
    no_head = (None,) * len(HEAD)
    tables: tuple[list[tuple[Any, ...]], ...] = (
        [
            (w.name, w.expected, w.revision, _action(w), *(head_row(w.head) if w.head else no_head))
            for w in writes
        ],
        [
            (w.name, w.head.epoch, c.start, c.step, c.kept_with, *blob_and_bytes(c.data))
            for w in writes
            if w.head
            for c in w.chunks
        ],
        [
            (w.name, *c[:3], c.insight, c.step - KEPT_STEPS, *blob_and_bytes(c.snapshot))
            for w in writes
            if (c := w.checkpoint)
        ],
        [
            (w.name, tag, *((*kept[:2], *blob_and_bytes(kept.snapshot)) if kept else [None] * 4))
            for w in writes
            for tag, kept in w.tags.items()
        ],
        [(w.name, *change) for w in writes for change in w.alarms],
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
