"""Room on the embedded store's volume, kept so that deleting works when the volume is full."""

import errno
import os
import shutil
from pathlib import Path

from service.store.interface import COMMIT_BYTES


class Room:
    def __init__(self, database: Path) -> None:
        self._reserve = database.with_name("reserve")
        self._size = min(4 * COMMIT_BYTES, shutil.disk_usage(database.parent).total // 8)
        self._is_reserved = False
        # Open to the end: closing any descriptor of the file would drop SQLite's locks on it.
        self._database = os.open(database, os.O_RDWR)
        self._covered = os.fstat(self._database).st_size

    def reserve(self) -> None:
        """Set room aside in a file, or raise `OSError`."""
        if not self._is_reserved:
            descriptor = os.open(self._reserve, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                _allocate(descriptor, self._size)
            finally:
                os.close(descriptor)
            self._is_reserved = True

    def release_if_tight(self) -> bool:
        if shutil.disk_usage(self._reserve.parent).free >= self._size:
            return False
        self._is_reserved = False
        self._reserve.unlink(missing_ok=True)
        return True

    def cover(self, size: int) -> None:
        """Grow the database's file ahead of a commit, so that its log can always be emptied."""
        if size > self._covered:
            _allocate(self._database, size)
        self._covered = size

    def close(self) -> None:
        os.close(self._database)


def _allocate(descriptor: int, size: int) -> None:
    end = os.fstat(descriptor).st_size
    if size <= end:
        return
    try:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(descriptor, end, size - end)
        elif os.pwrite(descriptor, bytes(size - end), end) < size - end:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    except OSError:
        os.ftruncate(descriptor, end)
        raise
