"""Copying all that one store holds to another. Nothing may write to the source meanwhile."""

from collections.abc import Collection, Iterable, Iterator

from service.store.connection import in_groups
from service.store.interface import COMMIT_BYTES, Store, Write
from service.store.sql import SqlStore

_PAGE = 1000
_ALL_STEPS = 2**60
_ADD_ALARMS = """
    INSERT INTO alarms SELECT column1, column2, column3, column4, column5,
        CAST(column6 AS DOUBLE PRECISION), column7, CAST(column8 AS BIGINT),
        CAST(column9 AS DOUBLE PRECISION)
    FROM (VALUES {}) AS given WHERE NOT EXISTS (
        SELECT 1 FROM alarms WHERE session = column2 AND id <= ?
        AND kind = column3 AND began_step = column4 AND began_t = column5)
"""


def copy_sessions(source: Store, target: Store) -> Iterator[tuple[str, bool]]:
    """Yields each name, and whether the target now holds that session rather than another.

    Revisions are kept, so a second run knows the sessions that the first one copied.
    """
    for parcel in _in_parcels(_whole(source, name) for name in _names(source)):
        taken = target.commit(parcel)
        checks = [Write(w.name, w.revision, w.revision) for w in parcel if w.name in taken]
        differing = target.commit(checks)
        yield from ((write.name, write.name not in differing) for write in parcel)


def copy_sources(source: Store, target: Store) -> list[str]:
    """Returns the names under which the target keeps another config."""
    left: list[str] = []
    copied = [""]  # names under "" belong to the service itself
    for each in source.sources.listing():
        theirs = each if target.sources.add(each) else target.sources.get(each.name)
        (copied if theirs and theirs.config == each.config else left).append(each.name)
    for name in copied:
        owners = {claimed: owner for owner, claimed in source.sources.names(name).items()}
        target.sources.claim(name, owners)
    return left


def copy_alarms(source: SqlStore, target: SqlStore, but_for: Collection[str]) -> None:
    """They are numbered after the target's own. One that it has already is passed over."""
    if not (count := source.alarms.latest_event()):
        return
    shift, after = target.alarms.take_numbers(count), 0
    if (delivered := source.alarms.delivered()) is not None:
        target.alarms.start_delivering(shift + delivered)
    while page := source.alarms.listing(after, _PAGE):
        after = page[-1].id
        rows = [
            alarm._replace(
                id=shift + alarm.id, end_event=alarm.end_event and shift + alarm.end_event
            )
            for alarm in page
            if alarm.session not in but_for
        ]
        with target.writing() as db:
            for values, parameters in in_groups(rows):
                db.execute(_ADD_ALARMS.format(values), [*parameters, shift])


def _names(store: Store) -> Iterator[str]:
    after = ""
    while page := store.listing(after, _PAGE, ""):
        yield from (summary.name for summary in page)
        after = page[-1].name


def _whole(store: Store, name: str) -> Write:
    stored, journal = store.load(name), store.journal(name, 0, _ALL_STEPS)
    assert stored and journal
    summary, chunks = journal
    write = Write(name, None, summary.revision, summary.head, chunks, checkpoint=stored.checkpoint)
    write.tags = {tag: store.kept(name, tag) for tag, _, _ in store.tags(name)}
    return write


def _in_parcels(writes: Iterable[Write]) -> Iterator[list[Write]]:
    parcel, size = [], 0
    for write in writes:
        parcel.append(write)
        if (size := size + write.nbytes) >= COMMIT_BYTES:
            yield parcel
            parcel, size = [], 0
    if parcel:
        yield parcel
