"""The `kafserve` command."""

from importlib import import_module

import click

_COMMANDS = {
    "alarms": "alarms.alarms",
    "backup": "operate.backup",
    "baseline": "alarms.baseline",
    "compare": "compare.compare",
    "delete": "manage.delete",
    "forecast": "forecast.forecast",
    "key": "operate.key",
    "list": "manage.list_sessions",
    "move": "move.move",
    "reproduce": "reproduce.reproduce",
    "restore": "manage.restore",
    "show": "manage.show",
    "snapshot": "manage.snapshot",
    "source": "sources.source",
    "start": "operate.start",
    "stream": "stream.stream",
}


class _Commands(click.Group):
    """Imports a command only when it is called, so that none waits for another's libraries."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, function = _COMMANDS[cmd_name].split(".")
        command: click.Command = getattr(import_module(f"service.cli.{module}"), function)
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(package_name="kafserve")
def main() -> None:
    """Online prediction for sensor streams. Every option is also a KAFSERVE_* variable."""
