"""`kafserve reproduce`: the papers' experiments. Late imports keep other commands quick."""

from importlib.util import find_spec
from pathlib import Path

import click


class _ListingExperiments(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from kafcore.experiments import EXPERIMENTS

        with formatter.section("Experiments"):
            formatter.write_dl([(name, found.summary) for name, found in EXPERIMENTS.items()])


@click.command(cls=_ListingExperiments)
@click.argument("names", nargs=-1, metavar="[EXPERIMENT]...")
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    envvar="KAFSERVE_RUNS",
    help="Seeded runs to average. [default: 10 to 100, by experiment]",
)
@click.option(
    "--plots",
    "folder",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    envvar="KAFSERVE_PLOTS",
    help="Also draw plots, as PNG files in this folder. Needs the plot extra.",
)
def reproduce(names: tuple[str, ...], runs: int | None, folder: Path | None) -> None:
    """Repeat the papers' experiments, and print their figures beside ours.

    With no EXPERIMENT, runs them all, which takes some minutes. After ± comes the standard
    deviation from run to run.
    """
    from tqdm import trange

    from kafcore.errors import unknown
    from kafcore.experiments import EXPERIMENTS

    for name in names:
        if name not in EXPERIMENTS:
            raise click.UsageError(unknown("experiment", name, EXPERIMENTS))
    if folder:
        _prepare_for_plots(folder)

    for name in names or EXPERIMENTS:
        experiment = EXPERIMENTS[name]
        count = runs or experiment.runs
        report = experiment.run(trange(count, desc=name, unit="run", leave=False))
        click.secho(f"## {name} ({experiment.summary}; runs: {count})\n", bold=True)
        for table in report.tables:
            click.echo(f"{table}\n")
        if folder and report.charts:
            from kafcore.experiments import plots

            path = folder / f"{name}.png"
            plots.save(report.charts, path)
            click.echo(f"Drew {path}", err=True)


def _prepare_for_plots(folder: Path) -> None:
    """Fail now, rather than after minutes of work."""
    if find_spec("matplotlib") is None:
        raise click.ClickException("plots need matplotlib: pip install 'kafserve[plot]'")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.ClickException(f"cannot make the folder {folder}: {error.strerror}") from None
