"""The config of a stream, and plain words for what is wrong with one."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import BaseModel, Discriminator, Field, SerializeAsAny, Tag, ValidationError

from kafcore.errors import InvalidConfig, unknown
from kafcore.filters import ALGORITHMS
from kafcore.filters.base import Algorithm

MOST_INPUTS = 2**16
LONGEST_LAG = 100_000

Parsed = TypeVar("Parsed", bound=BaseModel)

_count_or_list = Discriminator(lambda value: "(list)" if isinstance(value, list) else "(count)")
_Name = Annotated[str, Field(min_length=1, max_length=256)]
_Lag = Annotated[int, Field(ge=1, le=LONGEST_LAG)]
_Count = Annotated[int, Field(ge=0, le=MOST_INPUTS), Tag("(count)")]
_Names = Annotated[list[_Name], Field(max_length=MOST_INPUTS), Tag("(list)")]
_Lags = Annotated[list[_Lag], Field(max_length=MOST_INPUTS), Tag("(list)")]


class Config(BaseModel):
    """How a session predicts. Every key is optional."""

    model_config = Algorithm.model_config

    algorithm: str = Field("auto", description="The filter.")
    params: SerializeAsAny[Algorithm] = Field(description="The filter's parameters.")
    inputs: Annotated[_Count | _Names, _count_or_list] | None = Field(
        None, description="A count or a list of names. Otherwise the first sample fixes it."
    )
    lags: Annotated[_Count | _Lags, _count_or_list] | None = Field(
        None, description="Past targets to append to `u`: a count, or a list such as [1, 2, 24]."
    )
    coverage: float | None = Field(
        None, ge=0.01, le=0.9999, description="Share of targets that the intervals should hold."
    )
    learning: bool = Field(True, description="False pauses learning.")
    durable: bool = Field(True, description="Whether the service's replies wait for the disk.")

    @classmethod
    def parse(cls, given: Any) -> Self:
        """A config with its defaults filled in."""
        if not isinstance(given, Mapping):
            raise InvalidConfig("a config must be an object, such as {}")
        name = given.get("algorithm", "auto")
        if not isinstance(name, str) or name not in ALGORITHMS:
            raise InvalidConfig(unknown("algorithm", name, ALGORITHMS))
        params = _validate(ALGORITHMS[name], given.get("params", {}), "params.")
        config = _validate(cls, {**given, "params": params})
        for key in "inputs", "lags":
            items = getattr(config, key)
            if isinstance(items, list) and len(set(items)) < len(items):
                raise InvalidConfig(f"{key}: an entry is repeated")
        if config.input_count == 0 and not config.lags:
            raise InvalidConfig("inputs: a session without inputs needs lags")
        return config

    def changed(self, changes: Any) -> Self:
        """This config with `changes` merged in, provided that each may happen in mid-stream."""
        if not isinstance(changes, Mapping) or not isinstance(changes.get("params", {}), Mapping):
            raise InvalidConfig('a change must be an object, such as {"params": {"step_size": 1}}')
        old = self.model_dump()
        if changes.get("algorithm", self.algorithm) != self.algorithm:
            raise InvalidConfig("algorithm cannot change in mid-stream")
        new = self.parse(
            old | {**changes, "params": {**old["params"], **changes.get("params", {})}}
        )
        adjustable = self.params.adjustable_fields()
        fixed = [key for key in ("inputs", "lags", "coverage") if getattr(new, key) != old[key]]
        fixed += [
            f"params.{key}"
            for key, value in new.params
            if value != old["params"][key] and key not in adjustable
        ]
        if fixed:
            allowed = ", ".join(["learning", "durable", *(f"params.{key}" for key in adjustable)])
            raise InvalidConfig(f"{fixed[0]} cannot change in mid-stream; these can: {allowed}")
        return new

    @property
    def input_count(self) -> int | None:
        return len(self.inputs) if isinstance(self.inputs, list) else self.inputs

    @property
    def lag_list(self) -> list[int]:
        return self.lags if isinstance(self.lags, list) else list(range(1, (self.lags or 0) + 1))

    @property
    def width(self) -> int:
        """Inputs and lags together, as far as they are known."""
        return (self.input_count or 0) + len(self.lag_list)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of a step's results, in order."""
        return (
            ("y", "e")
            + ("next",) * (self.input_count == 0)
            + ("lower", "upper", "outlier") * (self.coverage is not None)
            + ("variance",) * self.params.has_variance
            + ("size",)
        )


def _plain(value: Any) -> Any:
    """NumPy values and tuples as the JSON types that strict validation takes."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, tuple | range) else value


def _validate(model: type[Parsed], given: Any, prefix: str = "") -> Parsed:
    if not isinstance(given, Mapping):
        raise InvalidConfig(f"{prefix.rstrip('.')} must be an object")
    for key in given:
        if key not in model.model_fields:
            raise InvalidConfig(unknown("parameter" if prefix else "key", key, model.model_fields))
    try:
        return model.model_validate({key: _plain(value) for key, value in given.items()})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(part) for part in first["loc"] if not str(part).startswith("("))
        raise InvalidConfig(f"{prefix}{place}: {first['msg']}") from None
