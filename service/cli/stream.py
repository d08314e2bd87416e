"""`kafserve stream`: its options. The work is in `streaming`, which is slower to import."""

import codecs
from typing import Any

import click
import orjson

from service.cli.remote import option, with_client


def _lags(text: str) -> int | list[int]:
    try:
        return [int(lag) for lag in text.split(",") if lag.strip()] if "," in text else int(text)
    except ValueError:
        raise ValueError("give a count, or a list such as 1,2,24") from None


def _params(text: str) -> dict[str, Any]:
    if not isinstance(params := orjson.loads(text), dict):
        raise ValueError('give a JSON object, such as {"step_size": 0.1}')
    return params


def _delimiter(text: str) -> str:
    if len(mark := "\t" if text in ("tab", r"\t") else text) != 1 or mark in '"\r\n':
        raise ValueError("give one character, or the word tab")
    return mark


def _encoding(name: str) -> str:
    try:
        b" ".decode(name, "ignore")
    except LookupError as error:
        raise ValueError(str(error)) from None
    return codecs.lookup(name).name


@click.command()
@click.argument("file", type=click.File("rb"))
@option("--session", required=True, metavar="NAME", help="Created if it does not exist.")
@option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@option(
    "--inputs",
    metavar="A,B",
    help="The columns to predict it from, or '' for none. [default: the other numeric ones]",
)
@option("--lags", type=_lags, metavar="N", help="Past targets to add: a count, or as in 1,2,24.")
@option("--algorithm", metavar="NAME", help="The filter. [default: auto]")
@option("--params", type=_params, metavar="JSON", help="The filter's parameters.")
@option("--coverage", type=float, help="Add intervals that hold this share of the targets.")
@option("--delimiter", type=_delimiter, metavar="MARK", help="What parts the cells. [detected]")
@option("--decimal", type=click.Choice([".", ","]), help="The decimal mark. [detected]")
@option("--encoding", type=_encoding, metavar="NAME", help="The text's encoding. [detected]")
@with_client
def stream(client: Any, **options: Any) -> None:
    """Predict and learn each row of a CSV FILE (- for standard input).

    The rows go to standard output with the prediction y and the error e added.
    """
    from service.cli.streaming import Job

    wanted = {key: options.pop(key) for key in ("lags", "algorithm", "params", "coverage")}
    Job(config={key: value for key, value in wanted.items() if value is not None}, **options).run(
        client
    )
