"""What the service answers."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[np.float64]
HEADER = struct.Struct("<qq")

_COLUMNS_BY_COUNT = {
    2: ("y", "e"),
    3: ("y", "e", "next"),
    5: ("y", "e", "lower", "upper", "outlier"),
    6: ("y", "e", "next", "lower", "upper", "outlier"),
}


class Result(tuple[Any, Any]):
    """The pair `(y, e)`, with the other results as attributes.

    They are numbers for one sample and arrays for many; those that do not apply are None.
    `step` is that of the last row.
    """

    y: Any
    e: Any
    step: int
    next: Any = None
    lower: Any = None
    upper: Any = None
    outlier: Any = None
    variance: Any = None
    ignored: Any = None

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        result = cls((values["y"], values["e"]))
        result.__dict__ = values
        return result

    @classmethod
    def from_json(cls, reply: dict[str, Any]) -> Self:
        return cls.of(as_arrays(reply) if isinstance(reply["y"], list) else reply)

    @classmethod
    def from_binary(cls, reply: bytes) -> Self:
        step, count = HEADER.unpack_from(reply)
        table = np.frombuffer(reply, "<f8", offset=HEADER.size).reshape(-1, count)
        columns = dict(zip(_COLUMNS_BY_COUNT[count], table.T, strict=True))
        return cls.of(as_arrays(columns) | {"step": step})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        names = [name for name in vars(parts[0]) if name != "step"]
        columns = {name: np.concatenate([vars(part)[name] for part in parts]) for name in names}
        return cls.of(columns | {"step": parts[-1].step})

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def as_arrays(columns: dict[str, Any]) -> dict[str, Any]:
    """Each column as an array, with NaN for null."""
    kinds = {"step": int, "size": int, "outlier": bool}
    return {
        name: column if isinstance(column, int) else np.array(column, kinds.get(name, float))
        for name, column in columns.items()
    }


class _Described:
    @classmethod
    def from_json(cls, reply: dict[str, Any]) -> Self:
        described = cls.__new__(cls)
        vars(described).update(reply)  # a later service may say more than this client knows
        return described


@dataclass(frozen=True)
class Info(_Described):
    """A session as the service describes it."""

    name: str
    config: dict[str, Any]
    step: int
    size: int
    updated_at: float
    metrics: dict[str, Any]
    latest_t: float | None = None


@dataclass(frozen=True)
class KeptSnapshot(_Described):
    tag: str
    step: int
    created_at: float
