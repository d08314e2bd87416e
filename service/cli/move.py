"""The command that takes an embedded store's sessions to PostgreSQL."""

from contextlib import closing
from typing import Any

import click

from service.cli.operate import plain_errors, setting_options, settings_from

_NAMES_SHOWN = 20


@click.command()
@setting_options("data", "database")
def move(**options: Any) -> None:
    """Copy all sessions from a stopped service's embedded store to PostgreSQL.

    Journals, kept snapshots, alarms and sources go too. The embedded store keeps all it has, and a
    run that was cut short can be repeated.
    """
    from tqdm import tqdm

    from service.store import open_store
    from service.store.sqlite import SqliteStore
    from service.store.sqlite_file import FILE_NAME
    from service.store.transfer import copy_alarms, copy_sessions, copy_sources

    settings = settings_from(options)
    if not settings.database:
        raise click.UsageError("--database: give the postgresql:// URL to move to")
    if not (settings.data / FILE_NAME).exists():
        raise click.ClickException(f"there is no store in {settings.data}")
    with (
        plain_errors(),
        closing(SqliteStore(settings.data)) as source,
        closing(open_store(settings)) as target,
    ):
        total = source.count()
        copies = tqdm(copy_sessions(source, target), total=total, unit=" sessions", disable=None)
        left = [name for name, is_copied in copies if not is_copied]
        copy_alarms(source, target, but_for=set(left))
        click.echo(f"moved {total - len(left)} of {total} sessions")
        left += [f"source {name}" for name in copy_sources(source, target)]
    if left:
        names = ", ".join(left[:_NAMES_SHOWN]) + ", ..." * (len(left) > _NAMES_SHOWN)
        raise click.ClickException(
            f"PostgreSQL holds others under these names, and keeps them: {names}"
        )
