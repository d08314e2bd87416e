"""What the service relies on, in both stores."""

import contextlib
import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from service.errors import StartError, StoreError
from service.settings import Settings
from service.store import alarm_log, blobs, open_store, unfiled
from service.store.alarm_log import Alarm
from service.store.interface import (
    COMMIT_BYTES,
    KEPT_STEPS,
    AlarmChange,
    Checkpoint,
    Chunk,
    Head,
    Kept,
    Summary,
    Vigil,
    Write,
)
from service.store.source_table import Source
from service.store.transfer import copy_alarms, copy_sessions, copy_sources

CONFIG = '{"inputs": ["température", "100%", "?"]}'
FIRST = Checkpoint(0, CONFIG, "{}", bytes(range(256)))
KEPT = Kept(3, 1.7e9 + 0.1, b"\0kept\xff")


def head(step, epoch=2**62):
    return Head(epoch, step, 7, 1.7e9 + step / 3, b"\0\xfftally")


def creation(name, revision=1, **more):
    return Write(name, None, revision, head(0), checkpoint=FIRST, **more)


def chunk(start, step, kept_with=None):
    return Chunk(start, step, kept_with or step, b"\0%d" % step)


def advance(name, expected, *steps, epoch=2**62, **more):
    chunks = [chunk(*pair) for pair in itertools.pairwise(steps)]
    return Write(name, expected, expected + 1, head(steps[-1], epoch), chunks=chunks, **more)


def everything(store, name):
    tags = [(*row, store.kept(name, row[0])) for row in store.tags(name)]
    return store.load(name), store.journal(name, 0, 10**9), tags


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    if request.param == "sqlite":
        return Settings(data=tmp_path / "data")
    # This collation sorts names otherwise than by their bytes.
    icu = "LOCALE_PROVIDER icu ICU_LOCALE 'en'"
    return Settings(database=request.getfixturevalue("postgres").new_database(icu))


@pytest.fixture
def store(settings):
    with contextlib.closing(open_store(settings)) as opened:
        yield opened


def test_an_empty_store(store):
    assert everything(store, "a") == (None, None, [])
    assert (store.summary("a"), store.kept("a", "t"), store.count()) == (None, None, 0)
    assert (store.listing("", 10, ""), store.epochs(["a"]), store.commit([])) == ([], {}, set())


def test_what_was_written_is_read_after_reopening(settings):
    with contextlib.closing(open_store(settings)) as store:
        assert not store.commit([creation("a")])
        assert not store.commit([advance("a", 1, 0, 1, 5, tags={"t": KEPT})])
    summary, chunks = Summary("a", 2, CONFIG, head(5)), [chunk(0, 1), chunk(1, 5)]
    with contextlib.closing(open_store(settings)) as store:
        tags = [("t", *KEPT[:2], KEPT)]
        assert everything(store, "a") == ((summary, FIRST, chunks), (summary, chunks), tags)
        assert (store.summary("a"), store.count()) == (summary, 1)
        assert store.epochs(["a", "b"]) == {"a": 2**62}


@pytest.mark.parametrize(
    "loser",
    [
        creation("a", 9, tags={"t": None}),
        advance("a", 7, 2, 3),
        advance(
            "a", 7, 0, 2, erase=True, epoch=5, checkpoint=FIRST._replace(step=10**6, config="other")
        ),
        advance("a", 7, 2, tags={"t": None, "u": KEPT}),
        advance("a", 7, 2, erase=True, delete=True),
        Write("a", 1, 1),
    ],
    ids=["create", "append", "replace", "tag", "delete", "check"],
)
def test_a_write_that_loses_changes_nothing_and_spares_its_group(store, loser):
    store.commit([creation("a"), creation("b")])
    store.commit([advance("a", 1, 0, 2, tags={"t": KEPT})])
    before = everything(store, "a")
    assert store.commit([creation("c"), loser, advance("b", 1, 0, 4)]) == {"a"}
    assert everything(store, "a") == before
    assert (store.load("b").chunks, store.count()) == ([chunk(0, 4)], 3)


def test_writes_to_an_absent_session_lose(store):
    assert store.commit([advance("a", 1, 0, 1), Write("b", 1, 1)]) == {"a", "b"}
    store.commit([creation("a")])
    assert store.load("a").chunks == []


def test_a_check_changes_nothing_and_seizing_fails_it(store):
    store.commit([creation("a")])
    before = everything(store, "a")
    assert not store.commit([Write("a", 1, 1)])
    assert everything(store, "a") == before
    store.seize("a", 50)
    assert store.commit([Write("a", 1, 1)]) == {"a"}
    assert not store.commit([advance("a", 50, 0, 1)])


def test_a_new_life_reuses_steps_and_keeps_tags(store):
    store.commit([creation("a", tags={"t": KEPT}, chunks=[chunk(0, 2), chunk(2, 4)])])
    assert not store.commit([advance("a", 1, 1, 2, erase=True, epoch=5)])
    assert store.journal("a", 0, 10)[1] == [chunk(1, 2)]
    assert store.kept("a", "t") == KEPT


def test_deleting_leaves_nothing_for_the_next_of_that_name(store):
    store.commit([creation(name, tags={"t": KEPT}, chunks=[chunk(0, 2)]) for name in "ab"])
    store.commit([advance("a", 1, 2, delete=True), creation("brief", delete=True)])
    assert everything(store, "a") == everything(store, "brief") == (None, None, [])
    assert (store.count(), store.kept("b", "t")) == (1, KEPT)
    store.commit([Write("a", None, 9, head(0, epoch=5), checkpoint=FIRST)])
    assert (store.journal("a", 0, 10)[1], store.tags("a"), store.count()) == ([], [], 2)


def test_tags_are_replaced_and_dropped(store):
    store.commit([creation("a", tags={"z": KEPT, "m": KEPT, "B": KEPT, "a": KEPT})])
    later = Kept(9, 2e9, b"later")
    store.commit([advance("a", 1, 0, tags={"a": later, "m": None})])
    assert [row[0] for row in store.tags("a")] == ["B", "z", "a"]
    assert store.kept("a", "a") == later


def test_a_checkpoint_prunes_only_whole_messages_that_have_expired(store):
    end = KEPT_STEPS + 25
    chunks = [chunk(0, 10), chunk(10, 20, 30), chunk(20, 30), chunk(30, 40)]
    store.commit([creation("a", chunks=chunks)])
    checkpoint = Checkpoint(end, "changed", "{}", b"new")
    store.commit([advance("a", 1, end, end + 1, checkpoint=checkpoint)])
    assert store.load("a")[1:] == (checkpoint, [chunk(end, end + 1)])
    assert store.journal("a", 0, 25)[1] == chunks[1:]


def test_the_journal_gives_the_chunks_that_hold_the_steps_asked_for(store):
    store.commit([creation("a")])
    store.commit([advance("a", 1, *range(0, 101, 10))])
    assert store.journal("a", 15, 10)[1] == [chunk(10, 20), chunk(20, 30)]
    assert store.journal("a", 0, 10, latest=True)[1] == [chunk(90, 100)]
    assert store.journal("a", 100, 10)[1] == store.journal("a", 10**17, 10)[1] == []


def test_listing_goes_by_bytes_and_searches_for_plain_text(store):
    names = ["a_b", "B", "a-c", "a.a", "Z9", "aXb", "a:1", "10", "9"]
    store.commit([creation(name) for name in names])

    def listed(after="", limit=99, search=""):
        return [summary.name for summary in store.listing(after, limit, search)]

    assert listed() == sorted(names)
    assert listed("B", 2) == listed("B\0x", 2) == ["Z9", "a-c"]
    assert (listed(search="A_"), listed(search="xB")) == (["a_b"], ["aXb"])
    assert not any(listed(search=text) for text in ("%", "!", "\\", "'", "\0", "é"))


def test_large_groups_and_large_values(store):
    names = [f"s{i}" for i in range(1500)]
    big = Kept(0, 0.0, bytes(range(256)) * 2**17)
    assert not store.commit([creation("big", tags={"t": big}), *map(creation, names)])
    writes = [advance(name, 1 + i % 2, 0, 1) for i, name in enumerate(names)]
    assert store.commit([advance("big", 1, 0, tags={"u": big}), *writes]) == set(names[1::2])
    assert (store.count(), len(store.epochs(names))) == (1501, 1500)
    assert store.kept("big", "u") == big


def test_a_newer_format_is_refused(settings):
    with contextlib.closing(open_store(settings)) as store, store.writing() as db:
        db.execute("UPDATE kafserve SET format = 3")
    with pytest.raises(StartError, match="format 3, from a newer release"):
        open_store(settings)


def test_copying_takes_everything_can_be_repeated_and_overwrites_nothing(store, tmp_path):
    names = [f"s{i:04}" for i in range(1001)]
    with contextlib.closing(open_store(Settings(data=tmp_path / "source"))) as source:
        source.commit([creation(name, tags={"t": KEPT}) for name in names])
        source.commit([advance("s0000", 1, 0, 3, 8, checkpoint=FIRST._replace(step=3))])
        store.commit([creation("s0001", 77)])
        for _ in range(2):
            assert list(copy_sessions(source, store)) == [(n, n != "s0001") for n in names]
        assert everything(store, "s0000") == everything(source, "s0000")
    assert (store.summary("s0001").revision, store.tags("s0001"), store.count()) == (77, [], 1001)


def steps_and_bytes(chunks):
    """What is the same however chunks are joined."""
    assert all(a.step == b.start for a, b in itertools.pairwise(chunks))
    return chunks[0].start, chunks[-1].step, b"".join(chunk.data for chunk in chunks)


def late(write):
    return msgspec.structs.replace(write, revision=-1)


def tidied(store):
    while store.tidy():
        pass
    return store


def rows_in(store, table):
    with store.reading() as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("most_unfiled", [20_000, 2**30])
def test_many_small_writes_are_read_pruned_and_erased_like_any(settings, monkeypatch, most_unfiled):
    monkeypatch.setattr(unfiled, "_MOST_BYTES", most_unfiled)
    names = [f"s{i}" for i in range(100)]
    with contextlib.closing(open_store(settings)) as store:
        store.commit([creation(name) for name in names])
        for step in range(50):
            writes = [advance(name, step + 1, step, step + 1) for name in names]
            if step == 20:
                writes[3].tags = {"t": KEPT}
            assert not store.commit(writes)
            assert store.commit([late(write) for write in writes[:5]]) == set(names[:5])
            assert {summary.head.step for summary in store.listing("", 100, "")} == {step + 1}
    whole = steps_and_bytes([chunk(step, step + 1) for step in range(50)])
    with contextlib.closing(open_store(settings)) as store:
        for name in "s0", "s3", "s99":
            assert store.summary(name) == Summary(name, 51, CONFIG, head(50))
            assert steps_and_bytes(store.load(name).chunks) == whole
            assert steps_and_bytes(store.journal(name, 0, 100)[1]) == whole
        assert store.journal("s0", 0, 3, latest=True)[1][-1].step == 50
        far = KEPT_STEPS + 50
        pruning = advance("s0", 51, 50, far, checkpoint=FIRST._replace(step=far))
        assert not store.commit([pruning, advance("s1", 51, 0, 1, erase=True, epoch=5)])
    with contextlib.closing(open_store(settings)) as store:
        assert store.journal("s0", 0, 10**9)[1] == [chunk(50, far)]
        assert store.journal("s1", 0, 100)[1] == [chunk(0, 1)]
        assert steps_and_bytes(store.journal("s2", 0, 100)[1]) == whole


def test_a_long_journal_is_gone_at_once_and_cleared_away_later(store):
    store.commit([creation("a")])
    store.commit([advance("a", 1, *range(2000))])
    store.commit([advance("a", 2, 0, 1, erase=True, epoch=5)])
    assert store.journal("a", 0, 10**9)[1] == [chunk(0, 1)]
    assert rows_in(tidied(store), "journal") == 1


def test_large_values_leave_no_parts_once_replaced_lost_or_deleted(store):
    big = random.Random(0).randbytes(COMMIT_BYTES + 5)
    checkpoint, chunks = FIRST._replace(snapshot=big), [Chunk(0, 1, 1, big)]
    write = Write("a", None, 1, head(1), chunks, checkpoint=checkpoint, tags={"t": Kept(0, 0, big)})
    assert not store.commit([write])
    assert store.commit([write]) == {"a"}
    assert rows_in(tidied(store), "parts") == 3 * 5
    assert (*store.load("a")[1:], store.kept("a", "t").snapshot) == (checkpoint, chunks, big)
    store.commit([advance("a", 1, 1, checkpoint=FIRST)])
    assert rows_in(tidied(store), "parts") == 2 * 5
    store.commit([advance("a", 2, 1, delete=True)])
    assert rows_in(tidied(store), "parts") == rows_in(store, "loose_blobs") == 0


def test_a_large_value_that_was_given_up_cannot_be_committed(store, monkeypatch):
    monkeypatch.setattr(blobs, "_HOLD_SECONDS", -1)
    with store.blobs.sent_ahead([creation("a", tags={"t": Kept(0, 0, bytes(2**21))})]) as writes:
        assert store.tidy()
        with pytest.raises(StoreError):
            store.apply(writes)
    assert (store.summary("a"), rows_in(tidied(store), "parts")) == (None, 0)


def test_other_commits_pass_while_a_large_value_is_stored(store):
    store.commit([creation("light")])
    heavy = Write("heavy", None, 1, head(0), checkpoint=FIRST._replace(snapshot=bytes(40 * 2**20)))
    stages, step = set(), 0
    with ThreadPoolExecutor(1) as pool:
        storing = pool.submit(store.commit, [heavy])
        while not storing.done():
            assert not store.commit([advance("light", step + 1, step, step := step + 1)])
            stages.add(rows_in(store, "parts"))
    assert not storing.result()
    assert stages & set(range(1, 40))


def test_overdue_sessions_are_found(store):
    vigils = {
        "due": Vigil(heard_at=100, patience=10),
        "patient": Vigil(heard_at=0, patience=60),
        "early": Vigil(heard_at=119, patience=10),
        "known": Vigil(heard_at=100, patience=10, is_silent=True),
        "plain": None,
    }
    store.commit([creation(name) for name in vigils])
    for count in 5, 2:  # together they are left unfiled
        writes = [advance(name, store.summary(name).revision, 0, count) for name in vigils]
        for write in writes:
            write.head.vigil = vigils[write.name]
        for start in range(0, 5, count):
            assert not store.commit(writes[start : start + count])
        assert store.overdue(120, listening_since=100) == ["due"]
        assert sorted(store.overdue(120, listening_since=0)) == ["due", "patient"]
        assert {each.name: each.head.vigil for each in store.listing("", 9, "")} == vigils


def test_sources_are_kept_counted_and_copied(store, tmp_path):
    with contextlib.closing(open_store(Settings(data=tmp_path / "source"))) as source:
        assert [source.sources.create(name, "{}") for name in "aac"] == [True, False, True]
        source.sources.create("b", CONFIG)
        for name in "", "a", "b":
            source.sources.claim(name, {f"{name}.x": "device"})
        source.sources.count("a", 5, 1, "bad \0 \ud800")
        source.sources.count("a", 2, 0)
        store.sources.create("b", "{}")
        assert copy_sources(source, store) == copy_sources(source, store) == ["b"]
    assert [len(store.sources.names(name)) for name in ("", "a", "b")] == [1, 1, 0]
    store.sources.count("a", 1, 0)
    assert store.sources.get("a") == Source("a", "{}", 8, 1, "bad \1 ?")
    assert [store.sources.delete("b") for _ in range(2)] == [True, False]
    assert (store.sources.get("b"), store.sources.listing("a")) == (None, [Source("c", "{}")])


def test_a_name_stays_with_its_first_owner_until_the_source_is_deleted(store):
    store.sources.create("a", "{}")
    store.commit([creation("a.x"), creation("a.unclaimed")])
    assert store.sources.claim("a", {"a.x": "one"}) == {"a.x": "one"}
    assert store.sources.claim("a", {"a.x": "two", "a.y": "3"}) == {"a.x": "one", "a.y": "3"}
    assert store.sources.names("a") == {"one": "a.x", "3": "a.y"}
    assert store.sources.sessions("a") == 1
    store.sources.delete("a")
    assert (store.sources.names("a"), store.sources.sessions("a")) == ({}, 0)


def alarming(name, revision, *changes):
    return advance(name, revision, 0, alarms=tuple(AlarmChange(*each) for each in changes))


def test_alarms_are_numbered_by_the_commits_that_win(store, monkeypatch):
    store.commit([creation("a"), creation("b")])
    begin, end = ("begin", "stuck", 3, 30.0, 1.5), ("end", "stuck", 5, 50.0)
    store.commit([alarming("a", 1, begin, ("peak", "stuck", 4, 40.0, 2.5))])
    store.commit(
        [late(alarming("a", 1, begin)), alarming("b", 1, end, ("begin", "silent", 9, 90.0))]
    )
    store.commit([alarming("a", 2, end, end, begin)])
    first = Alarm(1, "a", "stuck", 3, 30.0, 2.5)
    ended = first._replace(end_event=3, ended_step=5, ended_t=50.0)
    silent, again = Alarm(2, "b", "silent", 9, 90.0, None), Alarm(4, "a", "stuck", 3, 30.0, 1.5)
    log = store.alarms
    assert (log.events(0, 9), log.events(1, 2)) == ([first, silent, ended, again], [silent, ended])
    assert (log.listing(0, 2), log.listing(0, 2, latest=True)) == ([ended, silent], [silent, again])
    assert (log.listing(0, 9, True), log.listing(0, 9, False)) == ([silent, again], [ended])
    assert log.listing(1, 9, search="A") == log.listing(1, 9, session="a") == [again]
    assert (log.count_active(), log.latest_event()) == (2, 4)
    monkeypatch.setattr(alarm_log, "KEPT_EVENTS", 1)
    assert tidied(store).alarms.listing(0, 9) == [silent, again]


def test_alarms_are_copied_once_after_those_of_the_target(store, tmp_path):
    begin, end = ("begin", "silent", 3, 30.0), ("end", "silent", 5, 50.0)
    store.commit([creation("own"), creation("left")])
    store.commit([alarming("own", 1, begin)])
    with contextlib.closing(open_store(Settings(data=tmp_path / "source"))) as source:
        source.commit([creation("a"), creation("left")])
        source.commit([alarming("a", 1, begin, end, begin), alarming("left", 1, begin)])
        for _ in range(2):
            copy_alarms(source, store, but_for={"left"})
    events = [(each.event, each.session, each.ended_t) for each in store.alarms.events(0, 9)]
    assert events == [(1, "own", None), (2, "a", None), (3, "a", 50.0), (4, "a", None)]
