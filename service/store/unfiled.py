"""A commit of samples for many sessions is stored as one row, and filed in the tables later.

Filing writes a session's row and one row of journal for all its writes since the last time. Till
then they are also in memory, as the session's tail, where reads find them.
"""

import msgspec

from service.store.connection import Connection, by_name
from service.store.interface import CHUNK_STEPS, COMMIT_BYTES, Chunk, Head, Write
from service.store.sqlite_tables import apply_writes

_FEWEST_WRITES, _LARGEST_CHUNK = 4, 1024
_MOST_BYTES = 2 * COMMIT_BYTES


class _Logged(msgspec.Struct, array_like=True, gc=False):
    """The fields that a plain `Write` uses, which are its first."""

    name: str
    expected: int
    revision: int
    head: Head
    chunks: list[Chunk]


class Unfiled:
    """Its methods run in the writer's turn, and `settle` follows once their transaction is done."""

    def __init__(self, db: Connection, tails: dict[str, list[Write]]) -> None:
        self._tails, self.nbytes = tails, 0
        self._filed: list[str] = []
        self._added: list[Write] = []
        self._nbytes_after = 0
        for (data,) in db.execute("SELECT writes FROM unfiled ORDER BY rowid").fetchall():
            logged = msgspec.msgpack.decode(data, type=list[_Logged])
            # Those of a session that was filed by itself no longer follow its revision.
            self._added = self._following(db, [Write(*msgspec.structs.astuple(w)) for w in logged])
            self._nbytes_after += len(data)
            self.settle(is_committed=True)

    def apply(self, db: Connection, writes: list[Write]) -> set[str]:
        """Store the writes, here or in the tables. Returns the names of those that lost."""
        plain: list[Write] = []
        others: list[Write] = []
        for write in writes:
            (plain if _is_plain(write) else others).append(write)
        if len(plain) < _FEWEST_WRITES:
            plain, others = [], writes
        self._added = self._following(db, plain)
        lost = set()
        if len(self._added) < len(plain):
            lost = {write.name for write in plain} - {write.name for write in self._added}
        if self._added and self.nbytes > _MOST_BYTES:
            self.file_all(db)
        elif names := [write.name for write in others if write.name in self._tails]:
            self._file(db, names)
        if self._added:
            data = msgspec.msgpack.encode(self._added)
            db.execute("INSERT INTO unfiled VALUES (?)", (data,))
            self._nbytes_after += len(data)
        return lost | apply_writes(db, others) if others else lost

    def file_all(self, db: Connection) -> None:
        db.execute("DELETE FROM unfiled")
        self._nbytes_after = 0
        self._file(db, list(self._tails))

    def settle(self, is_committed: bool) -> None:
        if is_committed:
            tails, self.nbytes = self._tails, self._nbytes_after
            for name in self._filed:
                del tails[name]
            for write in self._added:
                if tail := tails.get(write.name):
                    tail.append(write)
                else:
                    tails[write.name] = [write]
        self._filed, self._added, self._nbytes_after = [], [], self.nbytes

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


def _is_plain(write: Write) -> bool:
    return (
        len(write.chunks) == 1
        and len(write.chunks[0].data) <= _LARGEST_CHUNK
        and write.expected is not None
        and not (write.checkpoint or write.tags or write.alarms or write.erase or write.delete)
    )


def _as_one(tail: list[Write]) -> Write:
    runs: list[list[Chunk]] = [[]]
    for write in tail:
        (chunk,) = write.chunks
        if runs[-1] and chunk.step - runs[-1][0].start > CHUNK_STEPS:
            runs.append([])
        runs[-1].append(chunk)
    chunks = [
        Chunk(run[0].start, run[-1].step, run[-1].kept_with, b"".join([c.data for c in run]))
        for run in runs
    ]
    return Write(tail[0].name, tail[0].expected, tail[-1].revision, tail[-1].head, chunks)
