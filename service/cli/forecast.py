"""`kafserve forecast`: a session's coming values as CSV, and as a picture."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import click

from service.cli.plots import new_figure, save
from service.cli.printing import moment
from service.cli.remote import option, with_client

if TYPE_CHECKING:
    from kafclient import Client, Forecast, Session

_DEFAULT_STEPS = 48
_PAST_SHOWN = 4  # times the steps ahead


@click.command()
@click.argument("name")
@option("--steps", type=click.IntRange(min=1), help=f"How far ahead. [default: {_DEFAULT_STEPS}]")
@option("--coverage", type=float, help="The share that the band holds. [default: the session's]")
@option("--coming", type=click.File("rb"), help="A table of the coming inputs, a row a step.")
@option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Also draw it, as in a.png."
)
@with_client
def forecast(
    client: Client, name: str, steps: int | None, coverage: float | None, coming: Any, plot: Path
) -> None:
    """Print a session's coming values as CSV. Changes nothing."""
    session = client.session(name)
    if bool(coming) != bool(session.config["inputs"]):
        problem = "has no inputs for --coming" if coming else "needs its inputs: give --coming FILE"
        raise click.ClickException(f"session {name!r} {problem}")
    u = _coming_inputs(session.config, coming)[:steps] if coming else None
    band = session.forecast_band(steps or (None if coming else _DEFAULT_STEPS), coverage, u)
    zone = ZoneInfo(session.config["timezone"])
    if plot:
        _draw(session, band, zone, plot)
    columns: dict[str, Any] = {"ahead": range(1, len(band.y) + 1)}
    if band.t is not None:
        columns["t"] = [moment(t, zone) for t in band.t.tolist()]
    for label, values in band._asdict().items():
        if values is not None and label != "t":
            columns[label] = ["" if value != value else value for value in values.tolist()]
    rows = [columns, *zip(*columns.values(), strict=True)]
    click.echo("\n".join(",".join(map(str, row)) for row in rows))


def _coming_inputs(config: dict[str, Any], file: Any) -> Any:
    """The reader finds a table by its target, so one of the inputs stands in for that."""
    import numpy as np

    from service.cli.tables.log import Log
    from service.cli.tables.options import Reading

    names, categories = config["inputs"], config["categories"] or {}
    numeric = [name for name in names if name not in categories] if type(names) is list else []
    if not numeric:
        raise click.ClickException("--coming needs a session with a named input that is a number")
    others = {name: categories.get(name) for name in names if name != numeric[0]}
    with Log(file, Reading(numeric[0], time=[], by=""), others) as log:
        return np.vstack([np.insert(rows.u, names.index(numeric[0]), rows.d, 1) for rows in log])


def _draw(session: Session, band: Forecast, zone: ZoneInfo, path: Path) -> None:
    import numpy as np

    figure = new_figure(figsize=(10, 4))
    axes, steps = figure.subplots(), len(band.y)
    past = session.history(limit=min(max(_PAST_SHOWN * steps, 100), 10_000))
    before: Any = np.arange(1 - len(past["d"]), 1)
    ahead: Any = np.arange(1, steps + 1)
    if band.t is None:
        axes.set_xlabel("steps ahead")
    else:
        before, ahead = ((t * 1e3).astype("datetime64[ms]") for t in (past["t"], band.t))
        axes.xaxis_date(zone)
        axes.set_xlabel(zone.key)
    axes.plot(before, past["d"], color="0.3", linewidth=1, label="measured")
    axes.plot(ahead, band.y, marker="." if steps == 1 else "", label="forecast")
    if band.lower is not None:
        axes.fill_between(ahead, band.lower, band.upper, alpha=0.25, linewidth=0, label="band")
    axes.set_title(session.name)
    axes.legend()
    save(figure, path)
