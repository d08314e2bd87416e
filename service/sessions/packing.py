"""Journal entries and snapshots as checksummed bytes for the store."""

import zlib
from typing import Any

import msgspec
import numpy as np

from kafcore.compiled.arrays import Array
from service.store.interface import CHUNK_STEPS, Chunk

_ARRAY = 1  # MessagePack extension code
_LONG_ENTRY = 1024  # rows; joining such entries costs more than it saves


class Damage(Exception):
    """Stored bytes are not what was written."""


class Entry(msgspec.Struct, gc=False):
    """Accepted rows with their results: the steps that follow `start`."""

    start: int
    rows: Array
    results: Array
    times: Array | float  # one for each row, or one for all
    ids: list[str | None] | None

    @property
    def step(self) -> int:
        return self.start + len(self.rows)

    def each_time(self) -> Array:
        return np.broadcast_to(self.times, len(self.rows))

    def between(self, after: int, step: int) -> "Entry":
        """The part that lies past `after`, up to and including `step`."""
        part = slice(max(after - self.start, 0), max(step - self.start, 0))
        times = self.times if isinstance(self.times, float) else self.times[part]
        ids = self.ids and self.ids[part]
        return Entry(self.start + part.start, self.rows[part], self.results[part], times, ids)


def joined(entries: list[Entry]) -> Entry:
    """Consecutive entries as one."""
    if len(entries) == 1:
        return entries[0]
    starts, rows, results, times, ids = zip(*map(msgspec.structs.astuple, entries), strict=True)
    all_ids = None
    if any(ids):
        all_ids = [id for entry in entries for id in entry.ids or [None] * len(entry.rows)]
    return Entry(
        starts[0],
        np.concatenate(rows),
        np.concatenate(results),
        joined_times(times, [len(part) for part in rows]),
        all_ids,
    )


def joined_times(times: Any, counts: list[int]) -> Array:
    if all(isinstance(time, float) for time in times):
        return np.repeat(times, counts)
    return np.concatenate([np.broadcast_to(*pair) for pair in zip(times, counts, strict=True)])


def pack_entries(entries: list[Entry]) -> list[Chunk]:
    step = entries[-1].step
    if step - entries[0].start < _LONG_ENTRY * len(entries):
        entries = [joined(entries)]
    chunks = []
    for entry in entries:
        if len(entry.rows) <= CHUNK_STEPS:
            chunks.append(_chunk(entry, step))
        else:
            starts = range(entry.start, entry.step, CHUNK_STEPS)
            chunks += [_chunk(entry.between(start, start + CHUNK_STEPS), step) for start in starts]
    return chunks


def _chunk(entry: Entry, kept_with: int) -> Chunk:
    times = entry.times if isinstance(entry.times, float) else entry.times.data
    fields = entry.rows.data, entry.results.data, times, entry.ids
    return Chunk(entry.start, entry.step, kept_with, _sealed(fields))


def unpack_entries(chunks: list[Chunk]) -> Entry:
    entries: list[Entry] = []
    for start, step, _, data in chunks:
        if entries and entries[-1].step != start:
            raise Damage(f"the journal lacks the steps after {entries[-1].step}")
        try:
            rows, results, times, ids = _decoder.decode(_unseal(data))
            rows, results = (
                np.frombuffer(part).reshape(step - start, -1) for part in (rows, results)
            )
        except ValueError as error:
            raise Damage(f"the journal at step {step} is unreadable") from error
        times = times if isinstance(times, float) else np.frombuffer(times)
        entries.append(Entry(start, rows, results, times, ids))
    return joined(entries)


def pack_snapshot(snapshot: dict[str, Any]) -> bytes:
    return _sealed(snapshot)


def unpack_snapshot(data: bytes) -> dict[str, Any]:
    return dict(_decoder.decode(_unseal(data)))


def _sealed(content: Any) -> bytes:
    data = _encoder.encode(content)
    return data + zlib.crc32(data).to_bytes(4, "little")


def _unseal(data: bytes) -> memoryview:
    if not isinstance(data, bytes) or len(data) <= 4:
        raise Damage("a record is cut short")
    content = memoryview(data)[:-4]
    if zlib.crc32(content).to_bytes(4, "little") != data[-4:]:
        raise Damage("a checksum does not match")
    return content


def _pack_array(array: Any) -> msgspec.msgpack.Ext:
    fields = array.dtype.str, array.shape, array.tobytes()
    return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode(fields))


def _unpack_array(code: int, data: memoryview) -> Any:
    kind, shape, content = msgspec.msgpack.decode(data)
    return np.frombuffer(content, kind).reshape(shape)


_encoder = msgspec.msgpack.Encoder(enc_hook=_pack_array)
_decoder = msgspec.msgpack.Decoder(ext_hook=_unpack_array)
