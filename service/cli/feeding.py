"""A table through sessions, and out again with the results."""

import contextlib
import io
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import click
import numpy as np
import orjson

from kafclient import Client, KafserveError, Result, Session
from service.cli.destinations import Destinations
from service.cli.printing import figure, moment
from service.cli.tables.log import Log
from service.cli.tables.options import Reading
from service.cli.tables.ordering import Rows
from service.cli.tables.parsing import as_csv


def feed(
    client: Client, name: str, file: io.BufferedReader, reading: Reading, config: dict[str, Any]
) -> None:
    destinations = Destinations(client, name, bool(reading.by), config)
    reading = replace(reading, timezone=reading.timezone or destinations.config.get("timezone"))
    with Log(file, reading, destinations.known_inputs) as log, _progress(log.count) as advance:
        for sensor in log.sensors:
            destinations.check(sensor, log)
        output, feeds = _Output([column.name for column in log.roles.columns]), {}
        for sensor, blocks in itertools.groupby(log, lambda rows: rows.sensor):
            if sensor not in feeds:
                session = destinations.open(sensor, log)
                feeds[sensor] = _Feed(session)
                click.echo(f"{session.name}: {_plan(log, session.config)}", err=True)
            own = feeds[sensor]
            for rows, result in (own.pipelined if log.is_file else own.in_turn)(blocks):
                output.write(rows, result)
                advance(len(rows.d))
    for own in feeds.values():
        own.sum_up()


def _plan(log: Log, config: dict[str, Any]) -> str:
    roles = log.roles
    sources = [
        f"{name} ({'/'.join(roles.categories[name])})" if name in roles.categories else name
        for name in roles.input_names
    ] + [f"lags {config['lags']}"] * bool(config["lags"])
    plan = f"predicting {roles.target.name} from {', '.join(sources) or 'its past'}"
    timing = f", timed by {' and '.join(column.label for column in roles.times)}"
    return f"{plan} with {config['algorithm']}{timing * bool(roles.times)}"


@contextlib.contextmanager
def _progress(count: int | None) -> Iterator[Callable[[int], object]]:
    if sys.stdout.isatty() or not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=count, unit=" rows", unit_scale=True) as bar:
        yield bar.update


class _Feed:
    """One session's share of the table."""

    def __init__(self, session: Session) -> None:
        self.session, self.learnt, self.old, self.stale = session, 0, 0, 0
        self.latest = session.info().latest_t
        self.seen_until = self.latest or 0.0
        # One stamp that was years ahead must not make all later rows old: go by the one before.
        recent = session.history(limit=100)["t"].tolist() if self.latest else []
        if self.latest and recent[-1:] == [self.latest]:
            self.seen_until = max((t for t in recent if t < self.latest), default=self.latest)

    def in_turn(self, blocks: Iterable[Rows]) -> Iterator[tuple[Rows, Result]]:
        """Answer each block before waiting for the next."""
        for rows in self._new(blocks):
            with _naming_lines(rows):
                result = self.session.run(**_sent(rows))
            yield rows, self._counted(result)

    def pipelined(self, blocks: Iterable[Rows]) -> Iterator[tuple[Rows, Result]]:
        """Read and write blocks while the service works on one."""
        new = self._new(blocks)
        if not (sent := next(new, None)):
            return
        with self.session.stream() as stream:
            stream.send(**_sent(sent))
            for rows in itertools.chain(new, [None]):
                with _naming_lines(sent):
                    result = stream.receive()
                if rows:  # only now, so that no row follows a refused one
                    stream.send(**_sent(rows))
                yield sent, self._counted(result)
                sent = rows or sent

    def _new(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        for rows in blocks:
            if rows.t is not None and self.latest is not None:
                new = np.flatnonzero((rows.t > self.seen_until) & (rows.t != self.latest))
                if not self.old and len(new) < len(rows.t):
                    self._say(
                        f"it has rows up to {moment(self.latest)}, so only later ones are "
                        "learnt; --time '' takes them all"
                    )
                self.old, rows = self.old + len(rows.t) - len(new), rows.only(new)
            if len(rows.d):
                yield rows

    def _counted(self, result: Result) -> Result:
        self.learnt += len(result.y)
        if result.ignored is not None:
            self.stale += int(np.count_nonzero(result.ignored == "stale"))
        return result

    def sum_up(self) -> None:
        info = self.session.info()
        rmse, mae, skill = (figure(info.metrics[key]) for key in ("rmse", "mae", "skill"))
        counts = [f"{self.learnt} rows"]
        counts += [f"{self.stale} of them not learnt, as no later than others"] * bool(self.stale)
        counts += [f"{self.old} old ones skipped"] * bool(self.old)
        figures = f"at step {info.step}, RMSE {rmse}, MAE {mae}, recent skill {skill}"
        self._say(f"{', '.join(counts)}; {figures}")

    def _say(self, text: str) -> None:
        click.echo(f"{self.session.name}: {text}", err=True)


def _sent(rows: Rows) -> dict[str, Any]:
    return {"u": rows.u if rows.u.size else None, "d": rows.d, "t": rows.t}


@contextlib.contextmanager
def _naming_lines(rows: Rows) -> Iterator[None]:
    """Put the file's lines in the place of a message's rows."""
    try:
        yield
    except KafserveError as error:
        if error.row is None:
            raise
        line, unsent = rows.lines[error.row], rows.lines[error.applied]
        problem = f"line {line}: {error.reason}; no row from line {unsent} on was learnt"
        raise click.ClickException(problem) from None


class _Output:
    """Plain CSV in UTF-8 on standard output: the table's columns, then the results."""

    def __init__(self, names: list[str]) -> None:
        self._names, self._added = names, list[str]()

    def write(self, rows: Rows, result: Result) -> None:
        lines, columns = [], vars(result)
        if not self._added:  # `ignored` comes and goes, which a column of a file cannot
            self._added = added = [name for name in columns if name not in ("step", "ignored")]
            header = [*(f"input_{n}" if n in added else n for n in self._names), *added]
            lines = as_csv([[name] for name in header])
        cells = [_as_text(columns.get(name, np.full(len(rows.d), np.nan))) for name in self._added]
        lines += map(",".join, zip(rows.text, *cells, strict=True))
        sys.stdout.buffer.write("\n".join([*lines, ""]).encode(errors="replace"))
        sys.stdout.buffer.flush()


def _as_text(column: Any) -> list[str]:
    """orjson prints the shortest exact digits several times faster than `repr`."""
    values = column.tolist() if column.dtype == object else np.ascontiguousarray(column)
    text = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    return text[1:-1].decode().replace("null", "").split(",")
