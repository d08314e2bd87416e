"""What is deleted is in none of the embedded store's files, and gives its room back."""

import contextlib
import random
import re

from service.settings import Settings
from service.store import open_store
from service.store.interface import Chunk, Kept, Write
from service.store.sqlite_file import PAGE_BYTES, back_up
from tests.servers import Server
from tests.service.support import Session, kafserve, samples
from tests.store.test_store_contract import FIRST, creation, head, tidied


def contents(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir() if file.name != "reserve")


def test_a_deleted_session_is_in_no_file_and_no_backup_once_that_is_answered(tmp_path):
    with Server(tmp_path) as server:
        sessions = [Session(server, f"s{number}").create() for number in range(8)]
        for turn in range(20):
            tick = {s.name: {"u": [1, 2], "id": f"lot-of-{s.name}-{turn}"} for s in sessions}
            server.http.post("/v1/samples", json=tick)
        rows = samples(200_000)
        sessions[0].call("PUT", "/snapshots/a")
        sessions[0].send(rows)
        secrets = b"lot-of-s0", b"lot-of-s1", rows[-1].tobytes()
        assert all(secret in contents(server.data) for secret in secrets)
        for session in sessions[:2]:
            session.call("DELETE")
        assert len(contents(server.data)) < 500_000
        assert kafserve(server, "backup", tmp_path / "backup").returncode == 0
        for held in contents(server.data), contents(tmp_path / "backup"):
            assert b"lot-of-s2" in held
            assert not any(secret in held for secret in secrets)


def but_for_slack(folder):
    """Without the gap in each leaf page, which SQLite does not clear when it moves rows."""
    assert not (folder / "kafserve.db-wal").stat().st_size
    data = bytearray((folder / "kafserve.db").read_bytes())
    for page in range(0, len(data), PAGE_BYTES):
        if data[page] == 13:
            gap = int.from_bytes(data[page + 5 : page + 7])
            data[page : page + gap] = bytes(gap)
    return data


def test_nothing_but_slack_is_left_after_any_mix_of_writes(tmp_path):
    chance, names = random.Random(0), [f"s{number:02}" for number in range(40)]
    steps, revisions = dict.fromkeys(names, 0), dict.fromkeys(names, 1)

    def next_write(name):
        start, data = steps[name], f"<secret of {name}>".encode()
        step = steps[name] = start + chance.choice([1, 1, 1000])
        revisions[name] += 1
        chunk = Chunk(start, step, step, data * chance.choice([1, 3, 10, 200, 900]))
        write = Write(name, revisions[name] - 1, revisions[name], head(step), [chunk])
        if chance.random() < 0.1:
            write.checkpoint = FIRST._replace(step=step, snapshot=data * chance.randrange(1, 900))
        if chance.random() < 0.05:
            write.tags = {"t": Kept(0, 0, data * chance.randrange(1, 9000))}
        return write

    with contextlib.closing(open_store(Settings(data=tmp_path))) as store:
        store.commit([creation(name) for name in names])
        while len(names) > 10:
            for _ in range(15):
                chosen = chance.sample(names, chance.randrange(1, 10))
                assert not store.commit(list(map(next_write, chosen)))
            name = names.pop(chance.randrange(len(names)))
            assert not store.commit([Write(name, revisions[name], 0, head(0), delete=True)])
            tidied(store)
            assert f"<secret of {name}>".encode() not in but_for_slack(tmp_path)
        back_up(tmp_path, tmp_path / "backup")
    assert set(re.findall(r"<secret of (...)>", str(contents(tmp_path / "backup")))) == set(names)
