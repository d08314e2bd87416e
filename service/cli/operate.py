"""Commands for the machine that the service runs on. Slow imports wait until they are needed."""

import atexit
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import pydantic

from service.settings import Settings


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def setting_options(*names: str) -> Callable[[Any], Any]:
    """An option, and a KAFSERVE_* variable, for each named setting."""

    def decorate(command: Any) -> Any:
        for name in reversed(names):
            field = Settings.model_fields[name]
            is_flag = field.annotation is bool
            shown = None if is_flag or field.default_factory else field.default or None
            command = click.option(
                _flag(name),
                envvar=f"KAFSERVE_{name.upper()}",
                is_flag=is_flag,
                type=None if is_flag else str,  # `Settings` reads it
                default=shown,
                help=field.description,
            )(command)
        return command

    return decorate


def settings_from(options: dict[str, Any]) -> Settings:
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise click.UsageError(f"{_flag(str(first['loc'][0]))}: {first['msg']}") from None


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    from service.errors import ServiceError, StartError

    try:
        yield
    except (StartError, ServiceError, OSError) as error:
        raise click.ClickException(str(error)) from None


@click.command()
@setting_options(*Settings.model_fields)
def start(**options: Any) -> None:
    """Run the service."""
    settings = settings_from(options)
    with plain_errors():
        from service.server import serve

        serve(settings)
    # All that was answered is stored. A thread still busy with an unanswered batch is not awaited.
    atexit._run_exitfuncs()
    os._exit(0)


@click.command()
@setting_options("data", "api_key")
def key(**options: Any) -> None:
    """Print the key that clients must send."""
    settings = settings_from(options)
    with plain_errors():
        from service.api.access import stored_key

        found = settings.api_key or stored_key(settings.data)
    if not found:
        raise click.ClickException(
            f"there is no key in {settings.data}; "
            "the service makes one when it first listens beyond loopback"
        )
    click.echo(found)


@click.command()
@click.argument("destination", type=click.Path(file_okay=False, path_type=Path))
@setting_options("data")
def backup(destination: Path, **options: Any) -> None:
    """Copy the embedded store, even while it is in use, to a new data folder."""
    with plain_errors():
        from service.store.sqlite_file import back_up

        back_up(settings_from(options).data, destination)


def probe() -> None:
    """The image's health check. TLS may have been asked for by an option, so it tries both ways."""
    import http.client
    import ssl

    port = settings_from({"port": os.environ.get("KAFSERVE_PORT")}).port
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the certificate is not for this address
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    for link in (
        http.client.HTTPConnection("127.0.0.1", port),
        http.client.HTTPSConnection("127.0.0.1", port, context=unchecked),
    ):
        with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(link):
            link.request("GET", "/health/live")
            if link.getresponse().status == 200:
                return
    raise SystemExit(f"nothing answers on port {port}")
