"""The embedded store: one SQLite file, for one process."""

import os
import queue
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import filelock

from service.errors import StartError, StoreError
from service.store.interface import Write
from service.store.sql import Connection, SqlStore

FILE_NAME = "kafserve.db"
_READERS = 4
# A row in the journal rewrites a page of its index, a different one for each session. So commits
# of many small rows append to `unfiled` instead, which joins the journal every few thousand rows.
_UNFILED = "CREATE TABLE unfiled AS SELECT * FROM journal"
_WHOLE_JOURNAL = (
    "CREATE TEMP VIEW journal AS SELECT * FROM main.journal UNION ALL SELECT * FROM unfiled"
)
_MANY_WRITES, _SMALL_CHUNK, _MOST_UNFILED = 4, 512, 4096
_PRAGMAS = (
    "page_size = 8192",  # larger suits long batches, and smaller many sessions
    "journal_mode = WAL",
    "synchronous = FULL",  # anything less loses commits in a power cut
    "fullfsync = ON",  # the same, on macOS
    "secure_delete = OFF",
    "temp_store = MEMORY",
    "cache_size = -32768",
    "wal_autocheckpoint = 2048",
    "journal_size_limit = 67108864",
)


class SqliteStore(SqlStore):
    shared = False

    def __init__(self, folder: Path) -> None:
        path = folder / FILE_NAME
        self._owner = filelock.FileLock(folder / "lock", blocking=False, thread_local=False)
        self._unfiled = _MOST_UNFILED  # about how many rows; an earlier run may have left some
        self._turn = threading.Lock()
        self._readers: queue.SimpleQueue[sqlite3.Connection] = queue.SimpleQueue()
        self._connections: list[sqlite3.Connection] = []
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._owner.acquire()
            if not path.exists():
                path.touch(mode=0o600)
            self._writer = self._connect(path, *_PRAGMAS)
            with self.writing() as db:
                is_new = not db.execute("SELECT 1 FROM sqlite_master").fetchone()
                self.prepare(db, is_new, name="TEXT", bytes="BLOB")
                if is_new:
                    db.execute(_UNFILED)
            for _ in range(_READERS):
                reader = self._connect(path, "temp_store = MEMORY")
                reader.execute(_WHOLE_JOURNAL)
                self._readers.put(reader)
        except filelock.Timeout:
            raise StartError(f"another kafserve is already using {folder}") from None
        except (OSError, sqlite3.Error, StoreError, StartError) as error:
            self.close()
            raise StartError(f"cannot open the store in {folder}: {error}") from None

    def _connect(self, path: Path, *pragmas: str) -> sqlite3.Connection:
        db = sqlite3.connect(
            path, isolation_level=None, check_same_thread=False, cached_statements=256
        )
        self._connections.append(db)
        for pragma in pragmas:
            db.execute(f"PRAGMA {pragma}")
        return db

    def _write_journal(self, db: Connection, writes: list[Write], table: str = "journal") -> None:
        removes_rows = any(write.erase or write.checkpoint or write.delete for write in writes)
        is_small = all(len(chunk.data) < _SMALL_CHUNK for write in writes for chunk in write.chunks)
        defers = is_small and len(writes) >= _MANY_WRITES and not removes_rows
        if removes_rows or (defers and self._unfiled >= _MOST_UNFILED):
            db.execute("INSERT INTO journal SELECT * FROM unfiled ORDER BY name, step")
            db.execute("DELETE FROM unfiled")
            self._unfiled = 0
        self._unfiled += defers * len(writes)
        super()._write_journal(db, writes, "unfiled" if defers else table)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._turn, _transaction(self._writer, "BEGIN IMMEDIATE"):
            yield self._writer

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        db = self._readers.get()
        try:
            with _transaction(db, "BEGIN"):
                yield db
        finally:
            self._readers.put(db)

    def close(self) -> None:
        with self._turn:
            for db in reversed(self._connections):
                db.close()
        self._owner.release()


@contextmanager
def _transaction(db: sqlite3.Connection, begin: str) -> Iterator[None]:
    try:
        with db:
            db.execute(begin)
            yield
    except sqlite3.Error as error:
        full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        raise StoreError(error, full) from error


def back_up(folder: Path, destination: Path) -> None:
    """Copy one moment of the store in `folder`, which may be in use, to a new data folder."""
    source, target = folder / FILE_NAME, destination / FILE_NAME
    partial = target.with_suffix(".partial")
    if not source.exists():
        raise StartError(f"there is no store in {folder}")
    if target.exists():
        raise StartError(f"{destination} already holds a store")
    try:
        destination.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial.unlink(missing_ok=True)
        partial.touch(mode=0o600)
        with closing(sqlite3.connect(source)) as db, closing(sqlite3.connect(partial)) as copy:
            db.backup(copy)
        partial.rename(target)
        descriptor = os.open(destination, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
    except (OSError, sqlite3.Error) as error:
        raise StartError(f"the backup failed: {error}") from None
