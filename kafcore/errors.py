"""Everything a stream raises on purpose. A call that raises one of these has changed nothing."""

import difflib
from collections.abc import Iterable


class KafError(ValueError):
    """The root of the tree. `code` names the kind of fault for programs."""

    code = "invalid"

    def __init__(self, message: str, row: int | None = None) -> None:
        super().__init__(message if row is None else f"row {row}: {message}")
        self.row = row


class InvalidConfig(KafError):
    code = "invalid_config"


class InvalidSample(KafError):
    code = "invalid_sample"


class DimensionMismatch(InvalidSample):
    code = "dimension_mismatch"


class UnknownId(InvalidSample):
    code = "unknown_id"


class IdInUse(InvalidSample):
    code = "id_in_use"


class InvalidSnapshot(KafError):
    code = "invalid_snapshot"


class Diverged(KafError):
    code = "diverged"


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Words for a name that is not among the `known` ones, with the nearest of them."""
    name, known = str(name)[:80], list(known)
    if nearest := difflib.get_close_matches(name, known, n=1):
        return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {kind} {name!r}; known: {', '.join(known[:30]) or 'none'}"
