"""All that the service keeps: sessions' journals, checkpoints and snapshots, alarms and sources."""

from service.errors import StartError
from service.settings import Settings
from service.store.sql import SqlStore
from service.store.sqlite import SqliteStore


def open_store(settings: Settings) -> SqlStore:
    if not settings.database:
        return SqliteStore(settings.data)
    try:
        from service.store.postgres import PostgresStore
    except ImportError as error:
        raise StartError(
            f"--database needs the `postgres` extra, as in `pip install '.[postgres]'` ({error})"
        ) from None
    return PostgresStore(settings.database)
