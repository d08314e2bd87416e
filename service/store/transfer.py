"""Copying sessions from one store to another."""

from collections.abc import Iterator

from service.store.interface import Store, Write, in_parcels

_PAGE = 1000
_ALL_STEPS = 2**60


def copy_sessions(source: Store, target: Store) -> Iterator[tuple[str, bool]]:
    """Yields each name, and whether the target now holds that session rather than another.

    Nothing may write to the source meanwhile. Revisions are kept, so a second run knows the
    sessions that the first one copied.
    """
    for parcel in in_parcels(_whole(source, name) for name in _names(source)):
        taken = target.commit(parcel)
        checks = [Write(w.name, w.revision, w.revision) for w in parcel if w.name in taken]
        differing = target.commit(checks)
        yield from ((write.name, write.name not in differing) for write in parcel)


def _names(store: Store) -> Iterator[str]:
    after = ""
    while page := store.listing(after, _PAGE, ""):
        yield from (summary.name for summary in page)
        after = page[-1].name


def _whole(store: Store, name: str) -> Write:
    stored, journal = store.load(name), store.journal(name, 0, _ALL_STEPS)
    assert stored and journal
    summary, chunks = journal
    write = Write(name, None, summary.revision, summary.head, chunks=chunks)
    write.checkpoint = stored.checkpoint
    write.tags = {tag: store.kept(name, tag) for tag, _, _ in store.tags(name)}
    return write
