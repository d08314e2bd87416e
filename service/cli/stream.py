"""`kafserve stream`: its options. The work is in `feeding`, which is slower to import."""

import gc
from typing import Any

import click

from service.cli.remote import json_object, option, with_client
from service.cli.tables.options import Reading, with_file


def read_lags(text: str) -> int | list[int]:
    try:
        return [int(lag) for lag in text.split(",") if lag.strip()] if "," in text else int(text)
    except ValueError:
        raise ValueError("give a count, or a list such as 1,2,24") from None


def read_every(text: str) -> float | str:
    return float(text) if text.replace(".", "", 1).isdecimal() else text


@click.command()
@option("--session", required=True, metavar="NAME", help="Created if it does not exist.")
@with_file
@option(
    "--lags", type=read_lags, metavar="N", help="Past targets to add: a count, or as in 1,2,24."
)
@option("--every", type=read_every, metavar="5m", help="Put the session on a clock with this beat.")
@option("--algorithm", metavar="NAME", help="The filter. [default: auto]")
@option("--params", type=json_object, metavar="JSON", help="The filter's parameters.")
@option("--coverage", type=float, help="Add intervals that hold this share of the targets.")
@option("--alarm", is_flag=True, default=None, help="Switch alarms on, and add their columns.")
@with_client
def stream(client: Any, file: Any, reading: Reading, session: str, **config: Any) -> None:
    """Predict and learn each row of a FILE (- for standard input), in order of time.

    The rows go to standard output with the prediction y and the error e added.
    """
    gc.set_threshold(100_000)  # above a block's rows, which collections would keep walking
    from service.cli.feeding import feed

    config["timezone"] = reading.timezone
    given = {
        key: value for key, value in config.items() if value is not None and value is not False
    }
    feed(client, session, file, reading, given)
