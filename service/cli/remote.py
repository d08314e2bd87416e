"""What the commands that call a running service share."""

import csv
import functools
from collections.abc import Callable
from typing import Any

import click
import orjson

Command = Callable[..., None]


def option(flag: str, *names: str, **settings: Any) -> Callable[[Any], Any]:
    """An option that is also a KAFSERVE_* variable."""
    variable = "KAFSERVE_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, **settings)


def names(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True), [])


def json_object(text: str) -> dict[str, Any]:
    if not isinstance(found := orjson.loads(text), dict):
        raise ValueError('give a JSON object, as in {"key": 0.1}')
    return found


def with_client(command: Command) -> Command:
    """Give a command a client as its first argument, and turn refusals into one line."""

    @functools.wraps(command)
    def connected(url: str, api_key: str | None, retry_for: float, **options: Any) -> None:
        import kafclient

        try:
            with kafclient.Client(url, key=api_key, retry_for=retry_for) as client:
                command(client, **options)
        except kafclient.KafserveError as error:
            raise click.ClickException(_for_the_shell(str(error), error.code)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise click.ClickException(str(error)) from None

    for add_option in (
        option(
            "--retry-for",
            type=click.FloatRange(min=0),
            default=60,
            metavar="SECONDS",
            help="How long to wait for a service that has stopped answering.",
        ),
        option("--api-key", help="The service's key, if it has one."),
        option("--url", default="http://127.0.0.1:8000", help="The service."),
    ):
        add_option(connected)
    return connected


def _for_the_shell(message: str, code: str) -> str:
    if code == "no_answer":
        return f"{message}; is the service running? See `kafserve start` and --url"
    message = message.replace("send Authorization: Bearer KEY", "set KAFSERVE_API_KEY")
    return message.replace("?replace=true", "--replace")
