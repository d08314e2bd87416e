"""The journal's entries: accepted rows with their results, and their form in chunks."""

import itertools
from collections.abc import Sequence
from operator import attrgetter

import msgspec
import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.stream.rows import Batch
from service.store.interface import CHUNK_STEPS, Chunk
from service.store.packing import Damage, sealed, unsealed

_LONG_ENTRY = 256  # rows; joining such entries costs more than it saves


class Entry(msgspec.Struct, array_like=True, gc=False):
    """The steps that follow `start`."""

    start: int
    rows: Array
    results: Array
    columns: tuple[str, ...]  # of the results
    t: Array | None  # as sent, and NaN where it was not
    arrival: Array | float  # one for each row, or one for all
    ids: list[str | None] | None

    @property
    def step(self) -> int:
        return self.start + len(self.rows)

    def each_time(self) -> Array:
        arrival = np.broadcast_to(self.arrival, len(self.rows))
        return arrival.copy() if self.t is None else np.where(np.isnan(self.t), arrival, self.t)

    def repeats(self, batch: Batch) -> bool:
        """Whether a batch holds the same samples. It may spell out the times that history shows."""
        ids = self.ids if self.ids and any(self.ids) else None
        if ids != batch.ids or not np.array_equal(self.rows, batch.rows, equal_nan=True):
            return False
        unsent = np.full(len(self.rows), np.nan)
        first, again = (unsent if t is None else t for t in (self.t, batch.t))
        return bool(np.where(np.isnan(again), np.isnan(first), again == self.each_time()).all())

    def between(self, after: int, step: int) -> "Entry":
        """The part that lies past `after`, up to and including `step`."""
        part = slice(max(after - self.start, 0), max(step - self.start, 0))
        return Entry(
            self.start + part.start,
            self.rows[part],
            self.results[part],
            self.columns,
            None if self.t is None else self.t[part],
            self.arrival if isinstance(self.arrival, float) else self.arrival[part],
            self.ids and self.ids[part],
        )

    def in_columns(self, columns: tuple[str, ...]) -> "Entry":
        """With other columns of results, which are NaN where it has none."""
        if columns == self.columns:
            return self
        results = np.full((len(self.rows), len(columns)), np.nan)
        for index, name in enumerate(columns):
            if name in self.columns:
                results[:, index] = self.results[:, self.columns.index(name)]
        return msgspec.structs.replace(self, results=results, columns=columns)


def span(
    entries: Sequence[Entry], after: int, step: int, columns: tuple[str, ...] | None = None
) -> Entry | None:
    """The steps past `after`, up to `step`, as one entry: in `columns`, or in the first one's."""
    parts = [each.between(after, step) for each in entries if each.step > after]
    parts = [part for part in parts if len(part.rows)]
    if not parts:
        return None
    return _joined([part.in_columns(columns or parts[0].columns) for part in parts])


def _joined(entries: list[Entry]) -> Entry:
    """Consecutive entries with the same columns as one."""
    if len(entries) == 1:
        return entries[0]
    starts, rows, results, columns, t, arrival, ids = zip(
        *map(msgspec.structs.astuple, entries), strict=True
    )
    counts, all_t, all_ids = list(map(len, rows)), None, None
    if any(each is not None for each in t):
        all_t = _each_row([np.nan if each is None else each for each in t], counts)
    if any(ids):
        all_ids = [id for some, n in zip(ids, counts, strict=True) for id in some or [None] * n]
    tables = np.concatenate(rows), np.concatenate(results)
    return Entry(starts[0], *tables, columns[0], all_t, _each_row(arrival, counts), all_ids)


def _each_row(times: Sequence[Array | float], counts: list[int]) -> Array:
    if all(isinstance(time, float) for time in times):
        return np.repeat(np.array(times), counts)
    pairs = zip(times, counts, strict=True)
    return np.concatenate([np.full(n, t) if isinstance(t, float) else t for t, n in pairs])


def _runs(entries: list[Entry]) -> list[Entry]:
    return [_joined(list(run)) for _, run in itertools.groupby(entries, attrgetter("columns"))]


def pack_entries(entries: list[Entry]) -> list[Chunk]:
    """The chunks of one write."""
    entry = entries[-1]
    last = entry.start + len(entry.rows)
    if len(entries) == 1 and last - entry.start <= CHUNK_STEPS:
        return [Chunk(entry.start, last, last, sealed(_encode(entry)))]
    if len(entries) > 1 and last - entries[0].start < _LONG_ENTRY * len(entries):
        entries = _runs(entries)
    if last - entries[0].start > CHUNK_STEPS:
        entries = [
            entry.between(start, start + CHUNK_STEPS)
            for entry in entries
            for start in range(entry.start, entry.step, CHUNK_STEPS)
        ]
    return [Chunk(each.start, each.step, last, sealed(_encode(each))) for each in entries]


def unpack_entries(chunks: list[Chunk]) -> list[Entry]:
    """Consecutive chunks as an entry for each run of steps with the same columns."""
    entries: list[Entry] = []
    step = chunks[0].start if chunks else 0
    for chunk in chunks:
        for record in unsealed(chunk.data):
            entries.append(entry := _entry(_decode(record)))
            if entry.start != step:
                raise Damage(f"the journal lacks the steps after {step}")
            step = entry.step
        if step != chunk.step:
            raise Damage(f"the journal at step {chunk.step} is cut short")
    return _runs(entries)


class _Record(msgspec.Struct, array_like=True, gc=False):
    """An entry as it is stored: its arrays are the bytes of their float64 values."""

    start: int
    rows: memoryview
    results: memoryview
    columns: tuple[str, ...]
    t: memoryview | None
    arrival: memoryview | float
    ids: list[str | None] | None


def _entry(record: _Record) -> Entry:
    results = np.frombuffer(record.results).reshape(-1, len(record.columns))
    return Entry(
        record.start,
        np.frombuffer(record.rows).reshape(len(results), -1),
        results,
        record.columns,
        None if record.t is None else np.frombuffer(record.t),
        record.arrival if isinstance(record.arrival, float) else np.frombuffer(record.arrival),
        record.ids,
    )


_encode = msgspec.msgpack.Encoder(enc_hook=np.ndarray.tobytes).encode
_decode = msgspec.msgpack.Decoder(_Record).decode
