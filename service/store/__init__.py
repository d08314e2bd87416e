"""Journal, checkpoints and kept snapshots. The store holds bytes and knows nothing of filters."""

from service.errors import StartError
from service.settings import Settings
from service.store.interface import Store
from service.store.sqlite import SqliteStore


def open_store(settings: Settings) -> Store:
    if not settings.database:
        return SqliteStore(settings.data)
    try:
        from service.store.postgres import PostgresStore
    except ImportError as error:
        raise StartError(
            f"--database needs the `postgres` extra, as in `pip install '.[postgres]'` ({error})"
        ) from None
    return PostgresStore(settings.database)
