"""From store format 1 to 2. The caller makes it all one transaction, or a file of its own.

A record that is damaged is copied as it is, and so stays damaged without harming the others.
"""

import contextlib
import functools
import logging
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np
import orjson

from kafcore import Config
from kafcore.snapshot import from_format_1
from kafcore.stream.times import seconds
from service.store.connection import Connection, insert
from service.store.journal import Entry, pack_entries
from service.store.packing import pack_snapshot

FORMAT_1_TABLES = "sessions", "checkpoints", "journal", "snapshots", "kafserve"
log = logging.getLogger("kafserve")


def copy_format_1(old: Connection, new: Connection, prefix: str = "") -> None:
    """Fill empty tables from those of format 1, whose names start with `prefix`."""
    (count,) = old.execute(f"SELECT sessions FROM {prefix}kafserve").fetchone()
    log.info("migrating the store's %d sessions from format 1 to 2", count)
    new.execute("UPDATE kafserve SET sessions = ?", (count,))

    def rows(table: str, columns: str, name: str) -> Any:
        return old.execute(f"SELECT {columns} FROM {prefix}{table} WHERE name = ?", (name,))

    for name, revision, config, epoch, *figures, tally in _sessions(old, prefix):
        tally = _or_as_it_is(functools.partial(_tally, config), tally)
        row = name, revision, _or_as_it_is(_config, config), "{}", epoch, *figures, tally
        insert(new, "sessions", [(*row, None, None, None, None)])
        for step, first, snapshot in rows("checkpoints", "step, first_config, snapshot", name):
            first, snapshot = _or_as_it_is(_config, first), _or_as_it_is(_snapshot, snapshot)
            insert(new, "checkpoints", [(name, step, first, None, snapshot)])
        for (tag,) in rows("snapshots", "tag", name).fetchall():
            query = f"SELECT * FROM {prefix}snapshots WHERE name = ? AND tag = ?"
            *kept, snapshot = old.execute(query, (name, tag)).fetchone()
            insert(new, "snapshots", [(*kept, None, _or_as_it_is(_snapshot, snapshot))])
        journal = []
        for start, step, kept_with, data in rows("journal", "start, step, kept_with, data", name):
            data = _or_as_it_is(functools.partial(_chunk, start, step), data)
            journal.append((name, epoch, start, step, kept_with, None, data))
        insert(new, "journal", journal)


def _sessions(old: Connection, prefix: str) -> Iterator[tuple[Any, ...]]:
    query, after = f"SELECT * FROM {prefix}sessions WHERE name > ? ORDER BY name LIMIT 1000", ""
    while page := old.execute(query, (after,)).fetchall():
        yield from page
        after = page[-1][0]


def _or_as_it_is(convert: Callable[[Any], Any], value: Any) -> Any:
    with contextlib.suppress(ValueError, TypeError, KeyError):
        return convert(value)
    return value


def _config(text: str) -> str:
    return Config.parse(orjson.loads(text)).model_dump_json()


def _tally(config: str, data: bytes) -> bytes:
    has_intervals = orjson.loads(config)["coverage"] is not None
    return from_format_1.tally(np.frombuffer(data), has_intervals).tobytes()


def _snapshot(data: bytes) -> bytes:
    """Only its packing: kafcore migrates the content whenever it restores it."""
    return pack_snapshot(_unpacked(data))


def _chunk(start: int, step: int, data: bytes) -> bytes:
    """Its times were only ever shown, so they become arrivals, and replay does without them."""
    rows, results, times, ids = _unpacked(data)
    rows, results = (np.frombuffer(table).reshape(step - start, -1) for table in (rows, results))
    # The config chose the columns, and their number tells which.
    columns = ["y", "e"] + ["next"] * (rows.shape[1] == 1)
    intervals, variance = divmod(results.shape[1] - len(columns) - 1, 3)
    columns += ["lower", "upper", "outlier"] * intervals + ["variance"] * variance + ["size"]
    arrival = _or_as_it_is(seconds, np.frombuffer(times) if type(times) is bytes else np.r_[times])
    arrival = arrival.item() if len(arrival) == 1 else arrival
    (chunk,) = pack_entries([Entry(start, rows, results, tuple(columns), None, arrival, ids)])
    return chunk.data


def _unpacked(data: bytes) -> Any:
    def array(code: int, fields: memoryview) -> Any:
        kind, shape, content = msgspec.msgpack.decode(fields)
        return np.frombuffer(content, kind).reshape(shape)

    if zlib.crc32(data[:-4]).to_bytes(4, "little") != data[-4:]:
        raise ValueError("a checksum does not match")
    return msgspec.msgpack.decode(data[:-4], ext_hook=array)
