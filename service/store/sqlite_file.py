"""The embedded store's file as a whole: made, migrated or copied beside its place, then renamed."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from service.errors import StartError
from service.store import sqlite_tables
from service.store.migrations import copy_format_1
from service.store.schema import FORMAT, stored_format

FILE_NAME = "kafserve.db"
PAGE_BYTES = 8192  # larger suits long batches, and smaller many sessions
OLDEST_SQLITE = 3, 33  # for UPDATE ... FROM
_WHOLE_JOURNAL = (  # of format 1
    "CREATE TEMP VIEW journal AS SELECT * FROM main.journal UNION ALL SELECT * FROM unfiled"
)


def prepare(path: Path) -> None:
    """See that there is a store of the present format."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StartError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and {OLDEST_SQLITE[0]}."
            f"{OLDEST_SQLITE[1]} or later is needed; use a newer Python, or --database"
        )
    with contextlib.closing(sqlite3.connect(path if path.exists() else ":memory:")) as old:
        is_new = not old.execute("SELECT 1 FROM sqlite_master").fetchall()
        if not is_new and stored_format(old) == FORMAT:
            return
        # Its log must be gone before another file takes its name.
        old.execute("PRAGMA journal_mode = DELETE")
        path.with_name(f"{path.name}-wal").unlink(missing_ok=True)
        with _in_place_of(path) as partial, contextlib.closing(sqlite3.connect(partial)) as new:
            new.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            new.execute("PRAGMA auto_vacuum = INCREMENTAL")
            new.execute("PRAGMA journal_mode = OFF")
            with new:
                new.execute("BEGIN")
                sqlite_tables.create(new)
                if not is_new:
                    old.execute(_WHOLE_JOURNAL)
                    copy_format_1(old, new)


def back_up(folder: Path, destination: Path) -> None:
    """Copy one moment of the store in `folder`, which may be in use, to a new data folder."""
    source, target = folder / FILE_NAME, destination / FILE_NAME
    if not source.exists():
        raise StartError(f"there is no store in {folder}")
    if target.exists():
        raise StartError(f"{destination} already holds a store")
    try:
        destination.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _in_place_of(target) as partial, contextlib.closing(sqlite3.connect(source)) as db:
            db.execute("VACUUM INTO ?", (str(partial.absolute()),))  # rows, and no free pages
    except (OSError, sqlite3.Error) as error:
        raise StartError(f"the backup failed: {error}") from None


@contextlib.contextmanager
def _in_place_of(path: Path) -> Iterator[Path]:
    """An empty file, which takes the name `path` if the block succeeds and else is removed."""
    partial = path.with_suffix(".partial")
    try:
        partial.unlink(missing_ok=True)
        partial.touch(mode=0o600)
        yield partial
        _flush(partial)
        partial.replace(path)
        _flush(path.parent)
    finally:
        for leftover in partial, partial.with_suffix(".partial-journal"):
            leftover.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
