"""Writes as statements for SQLite. PostgreSQL takes the same steps in postgres.sql."""

from collections.abc import Callable

from service.store.blobs import blob_and_bytes
from service.store.connection import Connection, by_name, in_groups, insert
from service.store.interface import COMMIT_BYTES, KEPT_STEPS, AlarmChange, Write
from service.store.schema import HEAD, WITH_BLOBS, create_tables, head_row

_ALL_STEPS = 2**62
_ROW_BYTES = 2**14  # what deleting even a small row may write: its page, and one of the index
_OWN_TABLES = (
    "CREATE TABLE unfiled (writes BLOB NOT NULL)",
    # Journals that are to go, up to a step. They are deleted a slice at a time.
    "CREATE TABLE expired (name TEXT, epoch BIGINT, step BIGINT, PRIMARY KEY (name, epoch))",
)
_TRIGGERS = (
    """CREATE TRIGGER {0}_holds AFTER INSERT ON {0} WHEN NEW.blob IS NOT NULL BEGIN
        DELETE FROM loose_blobs WHERE blob = NEW.blob AND held_until > 0;
        SELECT RAISE(ABORT, 'a large value took too long to store') WHERE changes() = 0; END""",
    """CREATE TRIGGER {0}_frees AFTER DELETE ON {0} WHEN OLD.blob IS NOT NULL BEGIN
        INSERT INTO loose_blobs VALUES (OLD.blob, 0); END""",
)
_MOVE = (
    "UPDATE sessions SET revision = column3, "
    + ", ".join(f"{column} = column{index}" for index, column in enumerate(HEAD, 4))
    + " FROM (VALUES {}) AS moves WHERE name = column1 AND revision = column2"
)
_CREATE = f"INSERT INTO sessions VALUES (?, ?, '', ''{', ?' * len(HEAD)}) ON CONFLICT DO NOTHING"

Numbering = Callable[[int], int]  # sets aside so many events' numbers, and gives the one before


def create(db: Connection) -> None:
    create_tables(db, name="TEXT", bytes="BLOB", key="INTEGER")
    for statement in *_OWN_TABLES, *(t.format(name) for t in _TRIGGERS for name in WITH_BLOBS):
        db.execute(statement)


def apply_writes(db: Connection, writes: list[Write], numbers: Numbering | None = None) -> set[str]:
    """Returns the names of those that lost."""
    ending = by_name(db, "epoch", [write.name for write in writes if write.erase or write.delete])
    lost = _advance(db, writes)
    won = [(w, w.head.epoch) for w in writes if w.head and w.name not in lost]
    expired = [(name, epoch, _ALL_STEPS) for name, epoch in ending.items() if name not in lost]
    expired += [
        (write.name, epoch, write.checkpoint.step - KEPT_STEPS)
        for write, epoch in won
        if write.checkpoint and write.checkpoint.step > KEPT_STEPS and not write.delete
    ]
    insert(db, "expired", expired, "OR REPLACE")
    # A page that is freed and taken over in one transaction is spared being written as zeros.
    if (added := sum(len(c.data) for write, _ in won for c in write.chunks)) > 4 * _ROW_BYTES:
        drop_expired(db, added + added // 4)
    elif expired:
        drop_expired(db)
    chunks = [
        (write.name, epoch, chunk.start, chunk.step, chunk.kept_with, *blob_and_bytes(chunk.data))
        for write, epoch in won
        for chunk in write.chunks
        if not write.delete
    ]
    insert(db, "journal", chunks)
    for write, _ in won:
        if write.checkpoint or write.tags or write.delete:
            _finish(db, write)
    if alarms := [(write.name, change) for write, _ in won for change in write.alarms]:
        _change_alarms(db, alarms, numbers)
    if change := sum((write.expected is None) - write.delete for write, _ in won):
        db.execute("UPDATE kafserve SET sessions = sessions + ?", (change,))
    return lost


def _advance(db: Connection, writes: list[Write]) -> set[str]:
    """Move each session from its expected revision to the next. Returns those that lost."""
    moves, doubtful, taken = [], [], set()
    for write in writes:
        if write.head is None:
            doubtful.append(write)
        elif write.expected is not None:
            moves.append((write.name, write.expected, write.revision, *head_row(write.head)))
        elif not db.execute(_CREATE, (write.name, write.revision, *head_row(write.head))).rowcount:
            taken.add(write.name)
    moved = sum(db.execute(_MOVE.format(rows), given).rowcount for rows, given in in_groups(moves))
    if moved < len(moves):
        doubtful = writes
    current = by_name(db, "revision", [write.name for write in doubtful])
    return taken | {w.name for w in doubtful if current.get(w.name) != w.revision}


def _finish(db: Connection, write: Write) -> None:
    """The rarer parts of a write."""
    name = write.name
    if new := write.checkpoint:
        db.execute("DELETE FROM checkpoints WHERE name = ?", (name,))
        row = name, new.step, new.first_config, *blob_and_bytes(new.snapshot)
        insert(db, "checkpoints", [row])
        statement = "UPDATE sessions SET config = ?, insight = ? WHERE name = ?"
        db.execute(statement, (new.config, new.insight, name))
    for tag, kept in write.tags.items():
        db.execute("DELETE FROM snapshots WHERE name = ? AND tag = ?", (name, tag))
        if kept:
            insert(db, "snapshots", [(name, tag, *kept[:2], *blob_and_bytes(kept.snapshot))])
    if write.delete:
        for table in "sessions", "checkpoints", "snapshots":
            db.execute(f"DELETE FROM {table} WHERE name = ?", (name,))


def _change_alarms(
    db: Connection, changes: list[tuple[str, AlarmChange]], numbers: Numbering | None
) -> None:
    (event,) = db.execute("SELECT events FROM kafserve").fetchone()
    if numbers:
        event = numbers(sum(change.action != "peak" for _, change in changes))
    active = "WHERE session = ? AND kind = ? AND end_event = 0"
    for name, (action, kind, step, t, peak) in changes:
        if action == "begin":
            insert(db, "alarms", [(event := event + 1, name, kind, step, t, peak, 0, None, None)])
        elif action == "peak":
            db.execute(f"UPDATE alarms SET peak = ? {active}", (peak, name, kind))
        else:
            event += db.execute(
                "UPDATE alarms SET end_event = ?, ended_step = ?, ended_t = ?, "
                f"peak = coalesce(?, peak) {active}",
                (event + 1, step, t, peak, name, kind),
            ).rowcount
    db.execute("UPDATE kafserve SET events = ?", (event,))


def drop_expired(db: Connection, budget: int = COMMIT_BYTES) -> None:
    """Delete expired rows of the journal, as far as writing about `budget` bytes goes."""
    rows = "FROM journal WHERE name = ? AND epoch = ? AND step <= ?"
    while budget > 0 and (found := db.execute("SELECT * FROM expired LIMIT 1").fetchone()):
        name, epoch, last = found
        query = f"SELECT step, length(data) {rows} AND kept_with <= ? ORDER BY step LIMIT ?"
        sizes = db.execute(query, (*found, last, budget // _ROW_BYTES + 1)).fetchall()
        reached = 0
        for step, size in sizes:
            if budget > 0:
                reached, budget = step, budget - size - _ROW_BYTES
        db.execute(f"DELETE {rows}", (name, epoch, reached))
        if budget > 0:
            db.execute("DELETE FROM expired WHERE name = ? AND epoch = ?", (name, epoch))
            budget -= _ROW_BYTES
