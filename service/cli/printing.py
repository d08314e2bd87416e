"""Figures, times and tables for a person to read."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo

import click

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def moment(t: float, zone: tzinfo = UTC) -> str:
    """RFC 3339."""
    return (_EPOCH + timedelta(seconds=t)).astimezone(zone).isoformat().replace("+00:00", "Z")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
