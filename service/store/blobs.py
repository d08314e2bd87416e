"""Large values are stored in parts ahead of their commit, which then only names them.

A blob that no row names is listed in `loose_blobs`: while it is being sent, and once it is no
longer needed. Triggers keep that list, and refuse a row that names a blob which was given up.
"""

import contextlib
import secrets
import time
from collections.abc import Iterator

import msgspec

from service.store.connection import Connection, Database, insert
from service.store.interface import COMMIT_BYTES, Write

_LARGEST_INLINE, _PART_BYTES = 2**16, 2**20
_HOLD_SECONDS = 3600  # for a sender that has died


class _Stowed(bytes):
    """Empty, in place of a value that is in `parts`."""

    blob: int


def blob_and_bytes(value: bytes) -> tuple[int | None, bytes]:
    """A value as the two columns that store it."""
    return (value.blob, b"") if isinstance(value, _Stowed) else (None, value)


def fetch(db: Connection, blob: int | None, inline: bytes) -> bytes:
    if blob is None:
        return inline
    parts: list[bytes] = []
    query = "SELECT data FROM parts WHERE blob = ? AND place = ?"
    while row := db.execute(query, (blob, len(parts))).fetchone():
        parts.append(row[0])
    return b"".join(parts)


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.unheld: list[int] = []  # no commit will name these, unless one has already

    @contextlib.contextmanager
    def sent_ahead(self, writes: list[Write]) -> Iterator[list[Write]]:
        """The same writes, made small enough to commit."""
        blobs: list[int] = []
        try:
            # Kept snapshots are many to a session, and are deleted with it in one transaction.
            yield [
                self._lighten(write, blobs) if write.tags or write.nbytes > COMMIT_BYTES else write
                for write in writes
            ]
        finally:
            self.unheld += blobs

    def _lighten(self, write: Write, blobs: list[int]) -> Write:
        def stow(value: bytes) -> bytes:
            if len(value) <= _LARGEST_INLINE:
                return value
            stowed = _Stowed()
            stowed.blob = blob = secrets.randbits(63)
            blobs.append(blob)
            for place, start in enumerate(range(0, len(value), _PART_BYTES)):
                with self._database.writing() as db:
                    if not place:
                        insert(db, "loose_blobs", [(blob, time.time() + _HOLD_SECONDS)])
                    insert(db, "parts", [(blob, place, value[start : start + _PART_BYTES])])
            return stowed

        replace, checkpoint = msgspec.structs.replace, write.checkpoint
        return replace(
            write,
            chunks=[replace(chunk, data=stow(chunk.data)) for chunk in write.chunks],
            checkpoint=checkpoint and checkpoint._replace(snapshot=stow(checkpoint.snapshot)),
            tags={
                tag: kept and kept._replace(snapshot=stow(kept.snapshot))
                for tag, kept in write.tags.items()
            },
        )

    def tidy(self) -> bool:
        """Delete one part that nothing needs. False if there is none."""
        unheld = self.unheld.copy()
        with self._database.reading() as db:
            query = "SELECT blob, held_until FROM loose_blobs ORDER BY held_until"
            loose = db.execute(query).fetchall()
        now = time.time()
        blob = next((blob for blob, until in loose if until < now or blob in unheld), None)
        if blob is None:
            del self.unheld[: len(unheld)]
            return False
        with self._database.writing(frees_room=True) as db:
            # A commit that comes late either has taken it off the list, or is refused from now on.
            give_up = "UPDATE loose_blobs SET held_until = 0 WHERE blob = ?"
            first = "(SELECT min(place) FROM parts WHERE blob = ?)"
            drop = f"DELETE FROM parts WHERE blob = ? AND place = {first}"
            if db.execute(give_up, (blob,)).rowcount:
                db.execute(drop, (blob, blob))
                db.execute(
                    "DELETE FROM loose_blobs WHERE blob = ? AND " + first + " IS NULL", (blob, blob)
                )
        return True
