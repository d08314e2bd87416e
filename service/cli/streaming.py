"""A table through a session, and out again with the results."""

import contextlib
import csv
import gc
import io
import itertools
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
import orjson
from tqdm import tqdm

from kafclient import Client, KafserveError, NotFound, Result, Session
from service.cli.columns import Samples, data_blocks, numeric_columns, place_of, read_samples
from service.cli.manage import figure
from service.cli.numbers import Numbers
from service.cli.table import Block, Table, folded


@dataclass
class Job:
    file: io.BufferedReader
    session: str
    target: str
    inputs: str | None
    config: dict[str, Any]
    delimiter: str | None
    decimal: str | None
    encoding: str | None

    def run(self, client: Client) -> None:
        gc.set_threshold(100_000)  # above a block's rows, which collections would keep walking
        try:
            existing = client.session(self.session)
        except NotFound:
            existing = None
        is_file = self.file.seekable()
        table, inputs, samples, count = self._read(existing, is_file)
        names = [table.names[place] for place in inputs]
        if existing:
            self._check_config(existing, names)
        elif not names and not self.config.get("lags"):
            raise click.ClickException("no other column holds numbers; give --lags, such as 8")
        session = existing or client.create(self.session, inputs=names, **self.config)
        click.echo(f"{self.session}: {_plan(self.target, names, session.config)}", err=True)

        output = _Output(table.names)
        is_hidden = sys.stdout.isatty() or not sys.stderr.isatty()
        with tqdm(total=count, unit=" rows", unit_scale=True, disable=is_hidden) as progress:
            for block, result in (_pipelined if is_file else _in_turn)(session, samples):
                output.write(block, result)
                progress.update(len(block.d))
        for note in table.skipped:
            click.echo(f"skipped: {note}", err=True)
        info = session.info()
        rmse, mae, skill = (figure(info.metrics[key]) for key in ("rmse", "mae", "skill"))
        figures = f"at step {info.step}, RMSE {rmse}, MAE {mae}, recent skill {skill}"
        click.echo(f"{self.session}: {output.rows} rows; {figures}", err=True)

    def _read(
        self, existing: Session | None, is_file: bool
    ) -> tuple[Table, list[int], Iterator[Samples], int | None]:
        """A file is checked to its end first, so that a fault in it changes nothing."""
        start = self.file.tell() if is_file else 0

        def rewound() -> Table:
            self.file.seek(start)
            return Table(self.file, self.target, table.delimiter, table.encoding)

        table = Table(self.file, self.target, self.delimiter, self.encoding)
        target = place_of(self.target, table.names)
        blocks: Iterator[Block] = data_blocks(table, target)
        if (first := next(blocks, None)) is None:
            raise click.ClickException("there are no rows below the header")
        blocks = itertools.chain([first], blocks)

        if (named := self._named_inputs(existing)) is not None:
            inputs = [place_of(name, table.names) for name in named]
        else:
            inputs = numeric_columns(table.names, target, blocks if is_file else [first], is_file)
        if target in inputs:
            raise click.ClickException(f"the target {self.target!r} cannot be an input too")

        used, numbers, count = [*inputs, target], Numbers(self.decimal, table.delimiter), None
        if is_file:
            table = rewound()
            checked = read_samples(table, data_blocks(table, target), used, numbers, True)
            count = sum(len(samples.d) for samples in checked)
            table = rewound()
            blocks = data_blocks(table, target)
        return table, inputs, read_samples(table, blocks, used, numbers, is_file), count

    def _named_inputs(self, existing: Session | None) -> list[str] | None:
        own = existing.config["inputs"] if existing else None
        if self.inputs is None:
            return own if isinstance(own, list) else [] if own == 0 else None
        given = next(csv.reader([self.inputs], skipinitialspace=True), [])
        is_same = isinstance(own, list) and sorted(map(folded, own)) == sorted(map(folded, given))
        return own if is_same else given

    def _check_config(self, session: Session, names: list[str]) -> None:
        has = session.config
        given = self.config | {"params": has["params"] | self.config.get("params", {})}
        own = has["inputs"]
        if own not in (None, len(names)) and (
            isinstance(own, int) or [*map(folded, own)] != [*map(folded, names)]
        ):
            given["inputs"] = names
        for key, value in given.items():
            if has[key] != value:
                raise click.ClickException(
                    f"session {session.name!r} exists with {key} {has[key]}, not {value}; "
                    "delete it, or choose another name"
                )


def _plan(target: str, inputs: list[str], config: dict[str, Any]) -> str:
    sources = [*inputs, f"lags {config['lags']}"] if config["lags"] else inputs
    return f"predicting {target} from {', '.join(sources)} with {config['algorithm']}"


def _in_turn(session: Session, samples: Iterator[Samples]) -> Iterator[tuple[Samples, Result]]:
    """Answer each block before waiting for the next."""
    for block in samples:
        with _naming_lines(block):
            result = session.run(block.u, block.d)
        yield block, result


def _pipelined(session: Session, samples: Iterator[Samples]) -> Iterator[tuple[Samples, Result]]:
    """Read and write blocks while the service works on one."""
    with session.stream() as stream:
        sent = next(samples)
        stream.send(sent.u, sent.d)
        for block in itertools.chain(samples, [None]):
            with _naming_lines(sent):
                result = stream.receive()
            if block:  # only now, so that no row follows a refused one
                stream.send(block.u, block.d)
            yield sent, result
            sent = block or sent


@contextlib.contextmanager
def _naming_lines(block: Samples) -> Iterator[None]:
    """Put the file's lines in the place of a message's rows."""
    try:
        yield
    except KafserveError as error:
        if not (found := re.match(r"row (\d+)(.*?)( \(the first .*)?$", str(error))):
            raise
        line, unsent = block.lines[int(found[1])], block.lines[error.applied]
        problem = f"line {line}{found[2]}; no row from line {unsent} on was learnt"
        raise click.ClickException(problem) from None


class _Output:
    """Plain CSV in UTF-8 on standard output: the table's columns, then the results."""

    def __init__(self, names: list[str]) -> None:
        self._names, self.rows = names, 0

    def write(self, block: Samples, result: Result) -> None:
        added = {name: column for name, column in vars(result).items() if name != "step"}
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        if not self.rows:
            writer.writerow([*(f"input_{n}" if n in added else n for n in self._names), *added])
        writer.writerows(zip(*block.cells, *map(_as_text, added.values()), strict=True))
        sys.stdout.buffer.write(text.getvalue().encode(errors="surrogateescape"))
        sys.stdout.buffer.flush()
        self.rows += len(block.d)


def _as_text(column: Any) -> list[str]:
    """orjson prints the shortest exact digits several times faster than `repr`."""
    text = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)
    return text[1:-1].decode().replace("null", "").split(",")
