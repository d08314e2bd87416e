"""Journal, checkpoints and kept snapshots. The store holds bytes and knows nothing of filters."""

from service.settings import Settings
from service.store.interface import Store
from service.store.sqlite import SqliteStore


def open_store(settings: Settings) -> Store:
    return SqliteStore(settings.data)
