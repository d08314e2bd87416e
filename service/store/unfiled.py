"""A commit of samples for many sessions is stored as one row, and filed in the tables later.

Filing writes a session's row and one row of journal for all its writes since the last time. Till
then they are also in memory, as the session's tail, where reads find them.
"""

import msgspec

from service.store.connection import Connection, by_name
from service.store.interface import CHUNK_STEPS, COMMIT_BYTES, Chunk, Head, Write
from service.store.sqlite_tables import apply_writes

_FEWEST_WRITES, _LARGEST_CHUNK = 4, 1024
_JOINED = CHUNK_STEPS // (_LARGEST_CHUNK // 32)  # a step takes at least four numbers
_MOST_BYTES = 2 * COMMIT_BYTES


class _Logged(msgspec.Struct, array_like=True, gc=False):
    """The fields that a plain `Write` uses, which are its first."""

    name: str
    expected: int
    revision: int
    head: Head
    chunks: list[Chunk]


class Unfiled:
    """Its methods run in the writer's turn, and `settle` follows once their transaction is done.

    A row that is filed stays until a new one can take over its pages, which saves zeroing them.
    It does no harm meanwhile: its writes no longer follow their sessions' revisions.
    """

    def __init__(self, db: Connection, tails: dict[str, list[Write]]) -> None:
        self._tails = tails
        self._last_filed = self._nbytes = 0  # a row, and the bytes of those after it
        self._last_filed_after: int | None = None
        self._filed: list[str] = []
        self._added: list[Write] = []
        for (data,) in db.execute("SELECT writes FROM unfiled ORDER BY rowid").fetchall():
            logged = msgspec.msgpack.decode(data, type=list[_Logged])
            self._added = self._following(db, [Write(*msgspec.structs.astuple(w)) for w in logged])
            self._nbytes += len(data)
            self.settle(is_committed=True)
        (self._last_row,) = db.execute("SELECT coalesce(max(rowid), 0) FROM unfiled").fetchone()

    def apply(self, db: Connection, writes: list[Write]) -> set[str]:
        """Store the writes, here or in the tables. Returns the names of those that lost."""
        plain = [
            w
            for w in writes
            if len(w.chunks) == 1
            and len(w.chunks[0].data) <= _LARGEST_CHUNK
            and not (
                w.expected is None or w.checkpoint or w.tags or w.alarms or w.erase or w.delete
            )
        ]
        self._added = self._following(db, plain) if len(plain) >= _FEWEST_WRITES else []
        others = []
        if len(self._added) < len(writes):
            added = {write.name for write in self._added}
            others = [write for write in writes if write.name not in added]
        if self._added and self._nbytes > _MOST_BYTES:
            self._file_all(db)
        elif names := [write.name for write in others if write.name in self._tails]:
            self._file(db, names)
        if self._added:
            self._append(db, msgspec.msgpack.encode(self._added))
        return apply_writes(db, others) if others else set()

    def clear(self, db: Connection) -> None:
        db.execute("DELETE FROM unfiled")
        self._file_all(db)

    def settle(self, is_committed: bool) -> None:
        if is_committed:
            tails = self._tails
            for name in self._filed:
                del tails[name]
            for write in self._added:
                if tail := tails.get(write.name):
                    tail.append(write)
                else:
                    tails[write.name] = [write]
            if self._last_filed_after is not None:
                self._last_filed, self._nbytes = self._last_filed_after, 0
        self._filed, self._added, self._last_filed_after = [], [], None

    def _append(self, db: Connection, data: bytes) -> None:
        oldest = "(SELECT min(rowid) FROM unfiled)"
        db.execute(f"DELETE FROM unfiled WHERE rowid = min({oldest}, ?)", (self._last_filed,))
        self._last_row += 1
        db.execute("INSERT INTO unfiled (rowid, writes) VALUES (?, ?)", (self._last_row, data))
        self._nbytes += len(data)

    def _file_all(self, db: Connection) -> None:
        db.execute("DELETE FROM unfiled WHERE rowid <= ?", (self._last_filed,))
        self._file(db, list(self._tails))
        self._last_filed_after = self._last_row

    def _following(self, db: Connection, writes: list[Write]) -> list[Write]:
        """Those whose condition holds."""
        tails = self._tails
        filed = by_name(db, "revision", [write.name for write in writes if write.name not in tails])
        return [
            write
            for write in writes
            if write.expected
            == (tail[-1].revision if (tail := tails.get(write.name)) else filed.get(write.name))
        ]

    def _file(self, db: Connection, names: list[str]) -> None:
        apply_writes(db, [_as_one(self._tails[name]) for name in names])
        self._filed = names


def _as_one(tail: list[Write]) -> Write:
    small = [write.chunks[0] for write in tail]
    runs = [small[first : first + _JOINED] for first in range(0, len(small), _JOINED)]
    chunks = [
        Chunk(run[0].start, run[-1].step, run[-1].kept_with, b"".join([c.data for c in run]))
        for run in runs
    ]
    return Write(tail[0].name, tail[0].expected, tail[-1].revision, tail[-1].head, chunks)
