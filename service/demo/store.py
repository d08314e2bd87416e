"""A store that keeps the demo's sessions in memory, and passes all others to the real one."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from service.store.interface import Chunk, Head, Kept, Store, Stored, Summary, Write
from service.store.sql import Connection, SqlStore


class _MemoryStore(SqlStore):
    shared = False

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._turn = threading.Lock()
        with self.writing() as db:
            self.prepare(db, is_new=True, name="TEXT", bytes="BLOB")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._turn, self._db:
            yield self._db

    reading = writing

    def close(self) -> None:
        with self._turn:
            self._db.close()


class DemoStore:
    """The demo holds a name until its session is deleted or a stored one is seen to have it."""

    def __init__(self, stored: Store, names: Iterable[str]) -> None:
        self.shared = stored.shared
        self._stored, self._memory, self._names = stored, _MemoryStore(), set(names)

    def is_demo(self, name: str) -> bool:
        # Asked every time, as another replica may store a session under the name at any moment.
        if name in self._names and self._stored.summary(name):
            self.release(name)
        return name in self._names

    def release(self, name: str) -> None:
        self._names.discard(name)

    def demo_head(self, name: str) -> Head | None:
        found = self._memory.summary(name) if self.is_demo(name) else None
        return found.head if found else None

    def _home(self, name: str) -> Store:
        return self._memory if self.is_demo(name) else self._stored

    def _demo_sessions(self, after: str = "", search: str = "") -> list[Summary]:
        found = self._memory.listing(after, self._memory.count(), search)
        return [summary for summary in found if self.is_demo(summary.name)]

    def commit(self, writes: list[Write]) -> set[str]:
        demo = {write.name: write for write in writes if self.is_demo(write.name)}
        others = [write for write in writes if write.name not in demo]
        lost = self._stored.commit(others) if others else set()
        if demo:
            lost |= self._memory.commit(list(demo.values()))
        for name in demo.keys() - lost:
            if demo[name].delete:
                self.release(name)
        return lost

    def listing(self, after: str, limit: int, search: str) -> list[Summary]:
        found = self._stored.listing(after, limit, search) + self._demo_sessions(after, search)
        return sorted(found, key=lambda summary: summary.name)[:limit]

    def count(self) -> int:
        return self._stored.count() + len(self._demo_sessions())

    def epochs(self, names: list[str]) -> dict[str, int]:
        return self._memory.epochs(list(filter(self.is_demo, names))) | self._stored.epochs(names)

    def seize(self, name: str, revision: int) -> None:
        self._home(name).seize(name, revision)

    def load(self, name: str) -> Stored | None:
        return self._home(name).load(name)

    def summary(self, name: str) -> Summary | None:
        return self._home(name).summary(name)

    def journal(
        self, name: str, after: int, limit: int, latest: bool = False
    ) -> tuple[Summary, list[Chunk]] | None:
        return self._home(name).journal(name, after, limit, latest)

    def tags(self, name: str) -> list[tuple[str, int, float]]:
        return self._home(name).tags(name)

    def kept(self, name: str, tag: str) -> Kept | None:
        return self._home(name).kept(name, tag)

    def close(self) -> None:
        self._memory.close()
        self._stored.close()
