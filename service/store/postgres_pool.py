"""Connections to PostgreSQL. They are made on demand, so an outage ends when the server is back."""

import contextlib
import logging
import os
import select
import socket
import threading
import time
from collections.abc import Generator, Iterator
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from service.errors import StartError, StoreError

log = logging.getLogger("kafserve")

SILENT_SECONDS = 30.0  # in which nothing moves either way, until a connection is given up
OLDEST_POSTGRES = 12

# The URL may override these.
_DEFAULTS: dict[str, Any] = {
    "application_name": "kafserve",
    "connect_timeout": 3,
    "tcp_user_timeout": 10_000,
    "target_session_attrs": "read-write",  # a standby's answers would be stale
}
_SETTINGS = """
    SET search_path = kafserve;
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '10s';
    -- Ends what a frozen or vanished replica has left open.
    SET idle_in_transaction_session_timeout = '10s';
    SET tcp_keepalives_idle = 30;
    -- Plans are kept, and one made while a table was empty must still use its index later.
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_WAITING_FOR_STANDBY = """
    FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND datname = current_database()
    AND usename = current_user AND application_name = current_setting('application_name')
    AND state_change < now() - {} * interval '1 second'
"""
STANDBY_IS_MISSING = f"""
    EXISTS (SELECT {_WAITING_FOR_STANDBY.format(2)})
    OR current_setting('synchronous_standby_names') <> ''
    AND current_setting('synchronous_commit') <> 'local'
    AND NOT EXISTS (SELECT FROM pg_stat_replication)
"""


class Link(psycopg.Connection[tuple[Any, ...]]):
    """libpq would wait for ever on a server that is frozen, or behind a stalled relay."""

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(_until_silence(gen), *arguments, **options)


def _until_silence(steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """psycopg's steps, each of which is told what the socket is ready for, if anything."""
    moved_at = time.monotonic()
    try:
        awaited = next(steps)
        while True:
            if ready := (yield awaited):
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > SILENT_SECONDS:
                raise psycopg.OperationalError(f"no answer for {SILENT_SECONDS:g} s")
            awaited = steps.send(ready)
    except StopIteration as end:
        return end.value


class Pool:
    """Lends connections in autocommit mode, and never repeats a statement on another."""

    def __init__(self, url: str, size: int) -> None:
        self._options: dict[str, Any] = _DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
        self._places = threading.Semaphore(size)
        self._idle: list[Link] = []
        self._last_trouble = ""

    @contextlib.contextmanager
    def connection(self) -> Iterator[Link]:
        with self._places:
            try:
                db = self._idle_connection() or self._connect()
                notices: list[str | None] = []
                db.add_notice_handler(note := lambda notice: notices.append(notice.source_function))
                try:
                    yield db
                    # A cancelled wait is reported as a commit, with only a warning.
                    if "SyncRepWaitForLSN" in notices:
                        raise psycopg.OperationalError("the wait for a standby was cancelled")
                except BaseException:
                    db.close()
                    raise
                db.remove_notice_handler(note)
                self._idle.append(db)
                self._last_trouble = ""
            except (psycopg.Error, OSError) as error:
                raise self._refusal(error) from error

    def _idle_connection(self) -> Link | None:
        with contextlib.suppress(IndexError):
            while db := self._idle.pop():
                # The server speaks unasked only to say goodbye, as when it restarts.
                poller = select.poll()
                poller.register(db.fileno(), select.POLLIN)
                if not poller.poll(0):
                    return db
                db.close()
        return None

    def _connect(self) -> Link:
        db = Link.connect(autocommit=True, **self._options)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(db.close)
            if (version := db.info.server_version // 10_000) < OLDEST_POSTGRES:
                raise StoreError(f"its version is {version}; {OLDEST_POSTGRES} or later is needed")
            # Megabytes queued in the kernel would make a slow link look like a silent one.
            with socket.socket(fileno=os.dup(db.fileno())) as link, contextlib.suppress(OSError):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 2**17)
            db.execute(_SETTINGS)
            # A backend that waits for a standby does not notice that its client has given up.
            given_up = _WAITING_FOR_STANDBY.format(SILENT_SECONDS)
            db.execute(f"SELECT pg_terminate_backend(pid) {given_up}")
            on_failure.pop_all()
        return db

    def _refusal(self, error: Exception) -> StoreError:
        """Clients learn only the kind of trouble; hosts and user names are for the log."""
        trouble = str(error).partition("\n")[0]
        if trouble != self._last_trouble:
            self._last_trouble = trouble
            log.error("PostgreSQL: %s", trouble)
        if getattr(error, "sqlstate", None):
            full = isinstance(error, psycopg.errors.DiskFull)
            return StoreError(f"PostgreSQL reports {type(error).__name__}", full)
        return StoreError("there is no connection to PostgreSQL")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def _parse(url: str) -> dict[str, Any]:
    """libpq quotes what it cannot read or reach, which in a malformed URL may be the password."""
    with contextlib.suppress(psycopg.Error, UnicodeError):
        options = conninfo_to_dict(url)
        host, port, database = (str(options.get(key, "")) for key in ("host", "port", "dbname"))
        if "@" not in host + database and not port.strip("0123456789,"):
            return options
    raise StartError(
        "--database must look like postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "with any @, / or % in the password percent-encoded"
    )
