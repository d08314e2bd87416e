"""The config of a stream, and plain words for what is wrong with one."""

import functools
import zoneinfo
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Discriminator,
    Field,
    SerializeAsAny,
    Tag,
    ValidationError,
)

from kafcore.errors import InvalidConfig, unknown
from kafcore.filters import ALGORITHMS
from kafcore.filters.base import Algorithm
from kafcore.stream.clock import LONGEST_SLOT, SHORTEST_SLOT
from kafcore.stream.history import OWN_LAGS, SEASONAL_INPUTS
from kafcore.stream.layout import COLUMNS
from kafcore.stream.times import duration

MOST_INPUTS = 2**16
LONGEST_LAG = 100_000
MOST_WORDS = 64
_MOST_PAST_INPUTS = 2**20  # numbers in their delay line
_CHANGEABLE = "learning", "durable", "alarm"

Parsed = TypeVar("Parsed", bound=BaseModel)


def _form(value: Any) -> str:
    if isinstance(value, dict):
        return "(object)"
    return "(list)" if isinstance(value, list) else "(count)"


def _unique(items: list[Any]) -> list[Any]:
    if len(set(items)) < len(items):
        raise ValueError("an entry is repeated")
    return items


@functools.cache
def _zones() -> set[str]:
    return zoneinfo.available_timezones() - {"localtime"}


def _known_zone(name: str) -> str:
    if name != "UTC" and name not in _zones():
        raise ValueError(unknown("time zone", name, sorted(_zones())))
    return name


def _listed(lags: int | list[int] | None) -> list[int]:
    return lags if isinstance(lags, list) else list(range(1, (lags or 0) + 1))


_Name = Annotated[str, Field(min_length=1, max_length=256)]
_Lag = Annotated[int, Field(ge=1, le=LONGEST_LAG)]
_Count = Annotated[int, Field(ge=0, le=MOST_INPUTS), Tag("(count)")]
_count_or_list = Discriminator(lambda value: "(list)" if isinstance(value, list) else "(count)")
_Unique = AfterValidator(_unique)
_Names = Annotated[list[_Name], Field(max_length=MOST_INPUTS), _Unique, Tag("(list)")]
_LagList = Annotated[list[_Lag], Field(max_length=MOST_INPUTS), _Unique, Tag("(list)")]
_Lags = Annotated[_Count | _LagList, _count_or_list]
_LagsByName = Annotated[dict[_Name, _Lags], Tag("(object)")]
_Words = Annotated[list[_Name], Field(min_length=1, max_length=MOST_WORDS), _Unique]
_Every = Annotated[
    float,
    Field(ge=SHORTEST_SLOT, le=LONGEST_SLOT),
    BeforeValidator(duration, json_schema_input_type=float | str),
]


class Alarm(BaseModel):
    """When a session raises alarms."""

    model_config = Algorithm.model_config

    sensitivity: float = Field(1.0, ge=0.01, le=100, description="Above 1, alarms come sooner.")
    baseline: int | None = Field(
        None, ge=20, le=10**9, description="Hold the first so many targets as the normal."
    )


class Config(BaseModel):
    """How a session predicts. Every key is optional."""

    model_config = Algorithm.model_config

    algorithm: str = Field("auto", description="The filter.")
    params: SerializeAsAny[Algorithm] = Field(description="The filter's parameters.")
    inputs: Annotated[_Count | _Names, _count_or_list] | None = Field(
        None, description="A count or a list of names. Otherwise the first sample fixes it."
    )
    categories: dict[_Name, _Words] | None = Field(
        None, description='The words that a named input may be, as {"mode": ["idle", "run"]}.'
    )
    lags: _Lags | None = Field(
        None, description="Past targets to append to `u`: a count, or a list such as [1, 2, 24]."
    )
    input_lags: Annotated[_Count | _LagList | _LagsByName, Discriminator(_form)] | None = Field(
        None, description='Past inputs to append: a count, a list, or as {"valve": [5, 9]}.'
    )
    every: _Every | None = Field(
        None, description='Seconds, or text such as "5m". Lags and forecasts then count slots.'
    )
    timezone: Annotated[str, AfterValidator(_known_zone)] = Field(
        "UTC", description="An IANA name, for daily and weekly cycles and times without an offset."
    )
    coverage: float | None = Field(
        None, ge=0.01, le=0.9999, description="Share of targets that the intervals should hold."
    )
    alarm: Alarm | None = Field(None, description="True, or an object, turns alarms on.")
    learning: bool = Field(True, description="False pauses learning.")
    durable: bool = Field(True, description="Whether the service's replies wait for the disk.")

    @classmethod
    def parse(cls, given: Any) -> Self:
        """A config with its defaults filled in."""
        if not isinstance(given, Mapping):
            raise InvalidConfig("a config must be an object, such as {}")
        name, alarm = given.get("algorithm", "auto"), given.get("alarm")
        if not isinstance(name, str) or name not in ALGORITHMS:
            raise InvalidConfig(unknown("algorithm", name, ALGORITHMS))
        params = validate(ALGORITHMS[name], given.get("params", {}), "params.")
        if alarm is not None and alarm is not False:
            alarm = validate(Alarm, {} if alarm is True else alarm, "alarm.")
        config = validate(cls, {**given, "params": params, "alarm": alarm or None})
        if config.inputs is not None:
            config._check_inputs()
        return config

    def _check_inputs(self) -> None:
        if self.input_count == 0 and not self.lag_list:
            raise InvalidConfig(f"inputs: without inputs, {self.algorithm} needs lags")
        names = set(self.inputs if isinstance(self.inputs, list) else ())
        for key in "categories", "input_lags":
            if isinstance(by_name := getattr(self, key), dict):
                for name in by_name.keys() - names:
                    raise InvalidConfig(f"{key}: {unknown('input', name, sorted(names))}")
        if self.input_lags:
            given = self.input_lags
            lags = given.values() if isinstance(given, dict) else [given]
            longest = max(max(lag, default=0) if isinstance(lag, list) else lag for lag in lags)
            if longest * len(self.input_columns) > _MOST_PAST_INPUTS:
                limit = f"the longest times the number of inputs may be {_MOST_PAST_INPUTS}"
                raise InvalidConfig(f"input_lags: {limit}")

    def changed(self, changes: Any) -> Self:
        """This config with `changes` merged in, provided that each may happen in mid-stream."""
        if not isinstance(changes, Mapping) or not isinstance(changes.get("params", {}), Mapping):
            raise InvalidConfig('a change must be an object, such as {"params": {"step_size": 1}}')
        if changes.get("algorithm", self.algorithm) != self.algorithm:
            raise InvalidConfig("algorithm cannot change in mid-stream")
        old = self.model_dump()
        merged = {
            key: (old[key] or {}) | dict(changes[key])
            for key in ("params", "alarm")
            if isinstance(changes.get(key), Mapping)
        }
        new = self.parse(old | dict(changes) | merged)
        allowed = [*_CHANGEABLE, *(f"params.{key}" for key in self.params.adjustable_fields())]
        altered = [key for key, value in new if key != "params" and value != getattr(self, key)]
        altered += [f"params.{key}" for key, value in new.params if value != old["params"][key]]
        for key in altered:
            if key not in allowed:
                words = f"{key} cannot change in mid-stream; these can: {', '.join(allowed)}"
                raise InvalidConfig(words)
        return new

    @property
    def input_count(self) -> int | None:
        return len(self.inputs) if isinstance(self.inputs, list) else self.inputs

    @property
    def chooses_lags(self) -> bool:
        """Whether this is a series that is left to find its own lags and cycles."""
        return self.algorithm == "auto" and self.input_count == 0 and not self.lags

    @property
    def lag_list(self) -> list[int]:
        return _listed(OWN_LAGS if self.chooses_lags else self.lags)

    @property
    def input_columns(self) -> list[tuple[int, int]]:
        """For each column that the inputs become: its input, and the word that it marks or -1."""
        if not isinstance(self.inputs, list):
            return [(place, -1) for place in range(self.inputs or 0)]
        words = [(self.categories or {}).get(name) for name in self.inputs]
        marks = [range(len(own)) if own else [-1] for own in words]
        return [(place, mark) for place, own in enumerate(marks) for mark in own]

    @property
    def input_taps(self) -> list[tuple[int, int]]:
        """The column and the lag of each past input."""
        lags, names = self.input_lags, self.inputs if isinstance(self.inputs, list) else []
        return [
            (column, lag)
            for column, (place, _) in enumerate(self.input_columns if lags else ())
            for lag in _listed(lags.get(names[place]) if isinstance(lags, dict) else lags)
        ]

    def by_input(self, amounts: Iterable[float]) -> dict[str, float] | None:
        """Each input's share of some amounts, one for each feature. None if they have none."""
        places = [place for place, _ in self.input_columns]
        owners = [*places, *[-1] * len(self.lag_list), *(places[tap] for tap, _ in self.input_taps)]
        sums = np.zeros((self.input_count or 0) + 1)
        np.add.at(sums, owners, np.fromiter(amounts, float, len(owners)))
        if not sums[:-1].sum() > 0:
            return None
        names = self.inputs if isinstance(self.inputs, list) else map("u{}".format, count(1))
        return dict(zip(names, (sums[:-1] / sums[:-1].sum()).tolist(), strict=False))

    @property
    def width(self) -> int:
        """How many features the filter sees, as far as they are known."""
        past = len(self.lag_list) + len(self.input_taps) + SEASONAL_INPUTS * self.chooses_lags
        return len(self.input_columns) + past

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of a step's results, in order."""
        return tuple(name for name, column in COLUMNS.items() if column.applies(self))


def _plain(value: Any) -> Any:
    """NumPy values and tuples as the JSON types that strict validation takes."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, tuple | range) else value


def validate(model: type[Parsed], given: Any, prefix: str = "") -> Parsed:
    """`given` as a `model`, or plain words for its first fault."""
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
        reason = first["msg"].removeprefix("Value error, ")
        raise InvalidConfig(f"{prefix}{place}: {reason}") from None
