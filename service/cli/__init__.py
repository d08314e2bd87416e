"""The `kafserve` command."""

import click

from service.cli.manage import delete, list_sessions, restore, show, snapshot
from service.cli.move import move
from service.cli.operate import backup, key, start
from service.cli.reproduce import reproduce
from service.cli.stream import stream


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="kafserve")
def main() -> None:
    """Online prediction for sensor streams. Every option is also a KAFSERVE_* variable."""


for command in start, key, backup, move, reproduce:
    main.add_command(command)
for command in stream, list_sessions, show, delete, snapshot, restore:
    main.add_command(command)
