"""What a store holds and does. Its methods block, and raise `StoreError` on any trouble."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import msgspec

KEPT_STEPS = 10_000  # of journal, for retries and history
CHUNK_STEPS = 4096  # the most in one chunk, so that reading a few steps stays cheap
_PARCEL_BYTES = 2**25


class Head(NamedTuple):
    """Where a session stands."""

    epoch: int  # new whenever the session is created, replaced or rolled back
    step: int
    size: int
    updated_at: float
    tally: bytes


class Summary(NamedTuple):
    name: str
    revision: int
    config: str
    head: Head


class Checkpoint(NamedTuple):
    step: int
    config: str
    first_config: str
    snapshot: bytes


class Chunk(NamedTuple):
    """The journal of the steps after `start`, up to and including `step`."""

    start: int
    step: int
    kept_with: int  # the last step of its write: a message is kept whole or not at all
    data: bytes


class Kept(NamedTuple):
    """A snapshot kept under a tag."""

    step: int
    created_at: float
    snapshot: bytes


class Stored(NamedTuple):
    summary: Summary
    checkpoint: Checkpoint | None  # None only if the store is damaged
    chunks: list[Chunk]  # those that reach past the checkpoint


class Write(msgspec.Struct, gc=False):
    """Changes to one session, made only if its revision is still `expected`."""

    name: str
    expected: int | None  # None: the session must not exist
    revision: int
    head: Head | None = None  # None: change nothing, only check
    erase: bool = False  # drop the journal first
    chunks: list[Chunk] = msgspec.field(default_factory=list)
    checkpoint: Checkpoint | None = None  # also prunes the journal
    tags: dict[str, Kept | None] = msgspec.field(default_factory=dict)
    delete: bool = False

    @property
    def nbytes(self) -> int:
        size = 256  # about that of the session's own row
        for chunk in self.chunks:
            size += len(chunk.data)
        for held in self.checkpoint, *self.tags.values():
            size += len(held.snapshot) if held else 0
        return size


def in_parcels(writes: Iterable[Write]) -> Iterator[list[Write]]:
    """Runs of writes that are small enough to hold in memory, and to send, at once."""
    parcel, size = [], 0
    for write in writes:
        parcel.append(write)
        if (size := size + write.nbytes) >= _PARCEL_BYTES:
            yield parcel
            parcel, size = [], 0
    if parcel:
        yield parcel


class Store(Protocol):
    shared: bool  # whether other processes write to it too

    def commit(self, writes: list[Write]) -> set[str]:
        """Apply the writes and flush once. Returns the names of those whose condition failed."""

    def seize(self, name: str, revision: int) -> None:
        """Set a session's revision, so that others' writes fail until they have caught up."""

    def load(self, name: str) -> Stored | None: ...

    def summary(self, name: str) -> Summary | None: ...

    def epochs(self, names: list[str]) -> dict[str, int]:
        """The epoch of each named session that exists."""

    def listing(self, after: str, limit: int, search: str) -> list[Summary]:
        """Sessions in order of name, holding `search` in any letter case."""

    def count(self) -> int: ...

    def journal(
        self, name: str, after: int, limit: int, latest: bool = False
    ) -> tuple[Summary, list[Chunk]] | None:
        """Chunks that hold the first `limit` kept steps past `after`, or the `latest` ones."""

    def tags(self, name: str) -> list[tuple[str, int, float]]:
        """Each kept snapshot's tag, step and time."""

    def kept(self, name: str, tag: str) -> Kept | None: ...

    def close(self) -> None: ...
