"""Connections to PostgreSQL. They are made on demand, so an outage ends when the server is back."""

import contextlib
import logging
import os
import select
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from service.errors import StartError, StoreError

Database = psycopg.Connection[tuple[Any, ...]]
log = logging.getLogger("kafserve")

ANSWER_SECONDS = 30.0  # until a silent server's connection is cut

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


class Pool:
    """Lends connections in autocommit mode, and never repeats a statement on another."""

    def __init__(self, url: str, size: int) -> None:
        self._options: dict[str, Any] = _DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
        self._places = threading.Semaphore(size)
        self._idle: list[Database] = []
        self._deadlines: dict[socket.socket, float] = {}
        self._closed = threading.Event()
        self._last_trouble = ""
        threading.Thread(target=self._cut_overdue, name="database", daemon=True).start()

    @contextlib.contextmanager
    def connection(self) -> Iterator[Database]:
        with self._places:
            try:
                db = self._idle_connection() or self._connect()
                try:
                    with self._watched(db):
                        yield db
                except BaseException:
                    db.close()
                    raise
                self._idle.append(db)
                self._last_trouble = ""
            except (psycopg.Error, OSError) as error:
                raise self._refusal(error) from error

    def _idle_connection(self) -> Database | None:
        with contextlib.suppress(IndexError):
            while db := self._idle.pop():
                # The server speaks unasked only to say goodbye, as when it restarts.
                poller = select.poll()
                poller.register(db.fileno(), select.POLLIN)
                if not poller.poll(0):
                    return db
                db.close()
        return None

    def _connect(self) -> Database:
        db = psycopg.connect(autocommit=True, **self._options)
        with contextlib.ExitStack() as on_failure, self._watched(db):
            on_failure.callback(db.close)
            db.execute(_SETTINGS)
            on_failure.pop_all()
        return db

    @contextlib.contextmanager
    def _watched(self, db: Database) -> Iterator[None]:
        """libpq would wait for ever on a server that is frozen, or behind a stalled relay."""
        with socket.socket(fileno=os.dup(db.fileno())) as handle:
            self._deadlines[handle] = time.monotonic() + ANSWER_SECONDS
            try:
                yield
            finally:
                del self._deadlines[handle]

    def _cut_overdue(self) -> None:
        while not self._closed.wait(1):
            for handle, deadline in self._deadlines.copy().items():
                if time.monotonic() > deadline:
                    with contextlib.suppress(OSError):
                        handle.shutdown(socket.SHUT_RDWR)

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
        self._closed.set()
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
