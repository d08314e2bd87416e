"""Bytes as lines of text, as they arrive."""

import codecs
import io
from collections.abc import Iterator

import click

_READ_BYTES = 2**18
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


def _as_western(error: UnicodeError) -> tuple[str, int]:
    """A Windows-1252 file shows itself only at its first accent, which may come late."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("western", _as_western)


def arriving_lines(file: io.BufferedReader, encoding: str | None) -> Iterator[list[str]]:
    """Whole lines with their ends. It waits for more only when those that came are used up."""
    data, rest = file.read1(_READ_BYTES), ""
    if not (encoding or data.isascii()):
        import chardet

        encoding = chardet.detect(data, include_encodings=_ENCODINGS, no_match_encoding="utf-8")[
            "encoding"
        ]
    letters = codecs.getincrementaldecoder(encoding or "utf-8")("western")
    decoder = io.IncrementalNewlineDecoder(letters, translate=False)
    while True:
        try:
            text = rest + decoder.decode(data, not data)
        except UnicodeError as error:
            raise click.ClickException(f"{error}; see --encoding") from None
        lines = list(io.StringIO(text, newline=""))
        rest = lines.pop() if data and text and text[-1] not in "\r\n" else ""
        if lines:
            yield lines
        if not data:
            return
        if len(rest) > 64 * _READ_BYTES:
            raise click.ClickException("a line is longer than 16 MB; is this a CSV file?")
        data = file.read1(_READ_BYTES)
