"""What `update` and `run` return."""

from typing import Any, Self

from kafcore.compiled.arrays import Array


class Result(tuple[Any, Any]):
    """The pair `(y, e)`, with a step's other results as attributes.

    They are numbers from `update` and arrays from `run`; those that do not apply are None.
    """

    y: Any
    e: Any
    step: int
    size: Any
    next: Any = None
    lower: Any = None
    upper: Any = None
    outlier: Any = None
    variance: Any = None

    @classmethod
    def of_row(cls, columns: tuple[str, ...], out: Array, step: int) -> Self:
        values = dict(zip(columns, out.tolist()[0], strict=False), step=step)
        values["size"] = int(values["size"])
        if values["e"] != values["e"]:
            values["e"] = None
        if "outlier" in values:
            values["outlier"] = values["outlier"] == 1
        result = cls((values["y"], values["e"]))
        result.__dict__ = values
        return result

    @classmethod
    def of_rows(cls, columns: tuple[str, ...], out: Array, step: int) -> Self:
        kinds = {"size": int, "outlier": bool}
        values: dict[str, Any] = {
            name: out[:, j].astype(kinds.get(name, float)) for j, name in enumerate(columns)
        }
        result = cls((values["y"], values["e"]))
        result.__dict__ = values | {"step": step}
        return result
