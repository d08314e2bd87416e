"""A source's config: which fields to predict, from which, and where its messages come from."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Discriminator, Field, Tag

from kafcore import Config
from kafcore.errors import InvalidConfig
from kafcore.stream.config import validate

REPLY_TOPIC = "kafserve/"

_LEVEL = r"(?:[^/+#\x00-\x1f\x7f-\x9f]*|\+)"
_FILTER = re.compile(rf"(?:{_LEVEL}/)*(?:{_LEVEL}|#)")
_Field = Annotated[str, Field(min_length=1, max_length=256)]
_Fields = Annotated[list[_Field], Field(max_length=1024), Tag("(list)")]
_Others = Annotated[Literal["others"], Tag("(word)")]
_word_or_list = Discriminator(lambda value: "(word)" if isinstance(value, str) else "(list)")


def _topic_filter(topic: str) -> str:
    if not _FILTER.fullmatch(topic) or topic.startswith("$share/"):
        raise ValueError("give a filter such as plant/+/data: + is a whole level, # the last")
    return topic


class Definition(BaseModel):
    """How a source reads its devices' messages. Every key is optional."""

    model_config = Config.model_config

    targets: Annotated[_Fields, Field(min_length=1)] | None = Field(
        None, description="Fields to predict, as in ENERGY.Power. The default is all numeric ones."
    )
    inputs: Annotated[_Fields | _Others, _word_or_list] | None = Field(
        None, description='Fields to predict them from, or "others": those of the first message.'
    )
    time: _Field | None = Field(
        None, description="The field with the time. The default is t, time, ts or timestamp."
    )
    topic: Annotated[_Field, AfterValidator(_topic_filter)] | None = Field(
        None, description="An MQTT filter. The levels that its wildcards match name the device."
    )
    config: dict[str, Any] = Field({}, description="For the sessions that it creates.")

    @classmethod
    def parse(cls, given: Any) -> Self:
        if not isinstance(given, dict):
            raise InvalidConfig("a source must be an object, such as {}")
        source = validate(cls, given)
        listed = source.inputs if isinstance(source.inputs, list) else []
        if source.time in [*listed, *(source.targets or ())]:
            raise InvalidConfig(f"time: {source.time!r} cannot also be a target or an input")
        if "inputs" in source.config:
            raise InvalidConfig("config.inputs: give a source's inputs beside its config")
        try:
            config = Config.parse(source.config)
            if source.inputs != "others":
                Config.parse(source.config | {"inputs": listed or 0})
        except InvalidConfig as error:
            raise InvalidConfig(f"config: {error}") from None
        if any(target in (config.categories or ()) for target in source.targets or ()):
            raise InvalidConfig("targets: a category cannot be predicted")
        return source

    def session_config(self, target: str, fields: list[str]) -> Config:
        """The config for a target that first appears in a message with these fields."""
        wanted = fields if self.inputs == "others" else self.inputs or []
        inputs = [name for name in wanted if name != target]
        by_input = {
            key: {name: value for name, value in given.items() if name in inputs} or None
            for key in ("categories", "input_lags")
            if isinstance(given := self.config.get(key), dict)
        }
        return Config.parse(self.config | by_input | {"inputs": inputs or 0})

    def device_of(self, topic: str) -> tuple[str, ...] | None:
        """The levels that the filter's wildcards match, or None if it does not match."""
        wanted, levels = (self.topic or "").split("/"), topic.split("/")
        rest: list[str] = []
        if wanted[-1] == "#":
            wanted.pop()
            levels, rest = levels[: len(wanted)], levels[len(wanted) :]
        pairs = list(zip(wanted, levels, strict=False))
        if len(levels) != len(wanted) or any(part not in ("+", level) for part, level in pairs):
            return None
        return (*(level for part, level in pairs if part == "+"), *rest)
