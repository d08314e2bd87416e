"""The tables of the present format, in SQL that SQLite and PostgreSQL share."""

import contextlib
from collections.abc import Sequence
from typing import Any

import msgspec

from service.errors import StartError
from service.store.connection import Connection
from service.store.interface import Head, Vigil

FORMAT = 2
WITH_BLOBS = "checkpoints", "journal", "snapshots"  # a row's bytes are in `parts` if it has a blob
_TABLES = (
    """CREATE TABLE sessions (
        name {name} PRIMARY KEY, revision BIGINT NOT NULL, config TEXT NOT NULL,
        insight TEXT NOT NULL, epoch BIGINT NOT NULL, step BIGINT NOT NULL, size BIGINT NOT NULL,
        updated_at DOUBLE PRECISION NOT NULL, tally {bytes} NOT NULL, latest_t DOUBLE PRECISION,
        vigil {bytes}, silent_at DOUBLE PRECISION, patience DOUBLE PRECISION)""",
    "CREATE INDEX falling_silent ON sessions (silent_at) WHERE silent_at IS NOT NULL",
    """CREATE TABLE checkpoints (
        name {name} PRIMARY KEY, step BIGINT NOT NULL, first_config TEXT NOT NULL,
        blob BIGINT, snapshot {bytes} NOT NULL)""",
    """CREATE TABLE journal (
        name {name} NOT NULL, epoch BIGINT NOT NULL, start BIGINT NOT NULL, step BIGINT NOT NULL,
        kept_with BIGINT NOT NULL, blob BIGINT, data {bytes} NOT NULL,
        PRIMARY KEY (name, epoch, step))""",
    """CREATE TABLE snapshots (
        name {name} NOT NULL, tag {name} NOT NULL, step BIGINT NOT NULL,
        created_at DOUBLE PRECISION NOT NULL, blob BIGINT, snapshot {bytes} NOT NULL,
        PRIMARY KEY (name, tag))""",
    """CREATE TABLE parts (
        blob BIGINT NOT NULL, place BIGINT NOT NULL, data {bytes} NOT NULL,
        PRIMARY KEY (blob, place))""",
    "CREATE TABLE loose_blobs (blob {key} PRIMARY KEY, held_until DOUBLE PRECISION NOT NULL)",
    # Beginnings and ends are numbered in one sequence: `id` and `end_event`, which is 0 till then.
    """CREATE TABLE alarms (
        id {key} PRIMARY KEY, session {name} NOT NULL, kind TEXT NOT NULL,
        began_step BIGINT NOT NULL, began_t DOUBLE PRECISION NOT NULL, peak DOUBLE PRECISION,
        end_event BIGINT NOT NULL, ended_step BIGINT, ended_t DOUBLE PRECISION)""",
    "CREATE INDEX alarms_by_end ON alarms (end_event, id)",
    "CREATE INDEX alarms_by_session ON alarms (session, id)",
    "CREATE INDEX active_alarms ON alarms (session, kind) WHERE end_event = 0",
    "CREATE TABLE webhook (delivered BIGINT)",
    "INSERT INTO webhook VALUES (NULL)",
    """CREATE TABLE sources (
        name {name} PRIMARY KEY, config TEXT NOT NULL, messages BIGINT NOT NULL,
        rejected BIGINT NOT NULL, last_error TEXT)""",
    """CREATE TABLE source_names (
        name {name} PRIMARY KEY, source {name} NOT NULL, owner TEXT NOT NULL)""",
    "CREATE INDEX names_by_source ON source_names (source)",
    """CREATE TABLE kafserve (
        format BIGINT NOT NULL, sessions BIGINT NOT NULL, events BIGINT NOT NULL)""",
    f"INSERT INTO kafserve VALUES ({FORMAT}, 0, 0)",
)
HEAD = "epoch", "step", "size", "updated_at", "tally", "latest_t", "vigil", "silent_at", "patience"


def create_tables(db: Connection, **types: str) -> None:
    for statement in _TABLES:
        db.execute(statement.format(**types))


def stored_format(db: Connection) -> int:
    (found,) = db.execute("SELECT format FROM kafserve").fetchone()
    if found > FORMAT:
        raise StartError(
            f"the store has format {found}, from a newer release; this one reads {FORMAT}"
        )
    return int(found)


def head_row(head: Head) -> tuple[Any, ...]:
    """Values for the columns in `HEAD`."""
    *plain, vigil = msgspec.structs.astuple(head)
    if vigil is None:
        return *plain, None, None, None
    return *plain, msgspec.msgpack.encode(vigil), vigil.silent_at, vigil.patience


def head_from(row: Sequence[Any]) -> Head:
    head = Head(*row[:6])
    with contextlib.suppress(TypeError, ValueError):  # a damaged vigil just starts anew
        head.vigil = row[6] and msgspec.msgpack.decode(row[6], type=Vigil)
    return head
