"""Group commit: all that sessions have staged is stored in one flush, off the event loop."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from service.errors import ServiceError, StoreError
from service.metrics import Metrics
from service.sessions.packing import Entry, pack_entries
from service.store.interface import Store, Write

log = logging.getLogger("kafserve")

Waiter = Callable[[Exception | None], None]  # called after the commit, with its error

_LAZY_DELAY = 0.1  # seconds until writes that nobody waits for are committed
_WORTH_A_COMMIT = 20  # sessions
_MOST_LAG = 0.5  # seconds behind at which everybody waits


class Conflict(Exception):
    """Memory does not match the store, and nothing was written. Load again and repeat."""


class Staged:
    """One session's part in a commit."""

    __slots__ = ("entries", "is_answered", "is_open", "on_done", "waiters", "write")

    def __init__(self, write: Write, on_done: Callable[["Staged", bool], None]) -> None:
        self.write, self.on_done = write, on_done
        self.entries: list[Entry] = []
        self.waiters: list[Waiter] = []
        self.is_open = True
        self.is_answered = False  # whether a reply went out ahead of the commit


class Committer:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "commit")
        self._next: list[Staged] = []
        self._running: list[Staged] = []
        self._next_since = self._running_since = 0.0
        self._ended: tuple[set[str] | ServiceError, float] | None = None  # outcome, seconds
        self._is_awaited = False
        self._timer: asyncio.TimerHandle | None = None
        self.is_failing = False

    def add(self, staged: Staged) -> None:
        if not self._next:
            self._next_since = time.monotonic()
        self._next.append(staged)
        if self._timer is None:
            self._timer = self._loop.call_later(_LAZY_DELAY, self._on_timer)

    @property
    def is_behind(self) -> bool:
        """Whether replies that did not wait would promise more than the disk is doing."""
        if self.is_failing or not (self._running or self._next):
            return self.is_failing
        oldest = self._running_since if self._running else self._next_since
        return time.monotonic() - oldest > _MOST_LAG

    def notify(self, staged: Staged, waiter: Waiter) -> None:
        staged.waiters.append(waiter)
        if staged.is_open and not self._is_awaited:
            self._hurry()

    def wait_for(self, staged: Staged) -> "asyncio.Future[None]":
        future = self._loop.create_future()

        def settle(error: Exception | None) -> None:
            if not future.cancelled():
                future.set_exception(error) if error else future.set_result(None)

        self.notify(staged, settle)
        return future

    async def drain(self) -> None:
        """Wait until all that is staged now has been committed, or has failed."""
        if outstanding := self._next or self._running:
            await asyncio.gather(self.wait_for(outstanding[0]), return_exceptions=True)

    def _on_timer(self) -> None:
        self._timer = None
        if self._next:
            self._hurry()

    def _hurry(self) -> None:
        if not self._is_awaited:
            self._is_awaited = True
            if not self._running:
                # Requests that are ready in this turn of the loop can still join.
                self._loop.call_soon(self._start)

    def keep_busy(self) -> None:
        """Between requests in a long turn of the loop: do not leave the disk idle until it ends."""
        if self._ended:
            self._finish()
        elif not self._running and len(self._next) >= _WORTH_A_COMMIT:
            self._start()

    def _start(self) -> None:
        if self._running or not self._is_awaited:
            return
        self._running, self._next = self._next, []
        self._running_since, self._is_awaited = self._next_since, False
        for staged in self._running:
            staged.is_open = False
        self._thread.submit(self._commit, self._running)

    def _commit(self, group: list[Staged]) -> None:
        started = time.perf_counter()
        outcome: set[str] | ServiceError
        try:
            for staged in group:
                if staged.entries:
                    staged.write.chunks = pack_entries(staged.entries)
            outcome = self._store.commit([staged.write for staged in group])
        except StoreError as error:
            outcome = error
        except Exception as error:
            log.exception("a commit failed unexpectedly")
            outcome = StoreError(type(error).__name__)
        self._ended = outcome, time.perf_counter() - started
        self._loop.call_soon_threadsafe(self._finish)

    def _finish(self) -> None:
        if not self._ended:
            return
        (outcome, seconds), self._ended = self._ended, None
        group, self._running = self._running, []
        self._metrics.commit_seconds.observe(seconds)
        samples, errors = 0, []
        for staged in group:
            error: Exception | None = None
            if isinstance(outcome, ServiceError):
                error = outcome
            elif staged.write.name in outcome:
                error = Conflict()
                self._metrics.conflicts.inc()
            elif chunks := staged.write.chunks:
                samples += chunks[-1].step - chunks[0].start
            staged.on_done(staged, error is None)
            errors.append(error)
        self._metrics.samples.inc(samples)
        self._note_health(outcome, len(group))
        self._start()  # the disk works while the replies go out
        for staged, error in zip(group, errors, strict=True):
            for waiter in staged.waiters:
                try:
                    waiter(error)
                except Exception:
                    log.exception("a reply failed")

    def _note_health(self, outcome: set[str] | ServiceError, writes: int) -> None:
        if isinstance(outcome, ServiceError):
            if not self.is_failing:
                log.error("%s; changes are refused until it recovers", outcome)
            self.is_failing = True
        elif self.is_failing and len(outcome) < writes:
            log.info("the store takes writes again")
            self.is_failing = False

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._thread.shutdown()
