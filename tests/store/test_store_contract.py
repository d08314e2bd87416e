"""What the service relies on, in both stores."""

import contextlib
import itertools

import pytest

from service.errors import StartError
from service.settings import Settings
from service.store import open_store
from service.store.interface import KEPT_STEPS, Checkpoint, Chunk, Head, Kept, Summary, Write
from service.store.transfer import copy_sessions

CONFIG = '{"inputs": ["température", "100%", "?"]}'
FIRST = Checkpoint(0, CONFIG, "{}", bytes(range(256)))
KEPT = Kept(3, 1.7e9 + 0.1, b"\0kept\xff")


def head(step, epoch=2**62):
    return Head(epoch, step, 7, 1.7e9 + step / 3, b"\0\xfftally")


def creation(name, revision=1, **more):
    return Write(name, None, revision, head(0), checkpoint=FIRST, **more)


def chunk(start, step, kept_with=None):
    return Chunk(start, step, kept_with or step, b"\0%d" % step)


def advance(name, expected, *steps, **more):
    chunks = [chunk(*pair) for pair in itertools.pairwise(steps)]
    return Write(name, expected, expected + 1, head(steps[-1]), chunks=chunks, **more)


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
        advance("a", 7, 0, 2, erase=True, checkpoint=FIRST._replace(step=10**6, config="other")),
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
    assert not store.commit([advance("a", 1, 1, 2, erase=True)])
    assert store.journal("a", 0, 10)[1] == [chunk(1, 2)]
    assert store.kept("a", "t") == KEPT


def test_deleting_leaves_nothing_for_the_next_of_that_name(store):
    store.commit([creation(name, tags={"t": KEPT}, chunks=[chunk(0, 2)]) for name in "ab"])
    store.commit([advance("a", 1, 2, delete=True), creation("brief", delete=True)])
    assert everything(store, "a") == everything(store, "brief") == (None, None, [])
    assert (store.count(), store.kept("b", "t")) == (1, KEPT)
    store.commit([creation("a", 9)])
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
        db.execute("UPDATE kafserve SET format = 2")
    with pytest.raises(StartError, match="format 2, from a newer release"):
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


def test_many_small_writes_are_read_pruned_and_erased_like_any(settings):
    names = [f"s{i}" for i in range(100)]
    with contextlib.closing(open_store(settings)) as store:
        store.commit([creation(name) for name in names])
        for step in range(50):
            assert not store.commit([advance(name, step + 1, step, step + 1) for name in names])
    chunks = [chunk(step, step + 1) for step in range(50)]
    with contextlib.closing(open_store(settings)) as store:
        assert store.load("s0").chunks == store.journal("s99", 0, 100)[1] == chunks
        assert store.journal("s0", 0, 3, latest=True)[1] == chunks[-3:]
        far = KEPT_STEPS + 48
        pruning = advance("s0", 51, 50, far, checkpoint=FIRST._replace(step=far))
        store.commit([pruning, advance("s1", 51, 0, 1, erase=True)])
        assert store.journal("s0", 0, 10**9)[1] == [*chunks[48:], chunk(50, far)]
        assert [store.journal(name, 0, 100)[1] for name in ("s1", "s2")] == [chunks[:1], chunks]
