"""The snapshot format, and a migration from each older one."""

from typing import Any

from kafcore.snapshot import from_format_1
from kafcore.snapshot.format import FORMAT, as_lists, read, read_config, write

_MIGRATIONS = {1: from_format_1.upgrade}  # each gives the next format

__all__ = ["FORMAT", "as_lists", "read", "read_config", "upgraded", "write"]


def upgraded(snapshot: Any) -> Any:
    """A snapshot in today's format. The one given is left alone."""
    read_config(snapshot)
    while snapshot["format"] != FORMAT:
        snapshot = _MIGRATIONS[snapshot["format"]](snapshot)
    return snapshot
