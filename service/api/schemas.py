"""The shapes and examples that OpenAPI shows. Configs derive from the filters' own models."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from kafcore import ALGORITHMS, Config, Stream
from kafcore.stream.layout import COLUMNS
from service.sessions.limits import NAME_PATTERN

Schema = dict[str, Any]


def _example(example: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [example]})


class Problem(BaseModel):
    code: str
    message: str
    step: int | None = Field(None, description="The session's step, with `step_conflict`.")
    row: int | None = Field(None, description="The row at fault, counted from 0.")


class Error(BaseModel):
    model_config = _example(
        {"error": {"code": "dimension_mismatch", "message": "u has 3 values; this session takes 4"}}
    )
    error: Problem


class SessionMetrics(BaseModel):
    rmse: float | None
    mae: float | None
    recent_rmse: float | None = Field(description="Over the last 250 to 500 targets.")
    recent_mae: float | None
    skill: float | None = Field(description="1 - recent RMSE / that of repeating the last value.")
    seasonal_skill: float | None = Field(description="The same, against the value a cycle ago.")
    coverage: float | None = Field(description="Share of targets inside their interval.")
    recent_coverage: float | None
    outliers: int | None
    targets: int = Field(description="Samples that had a target.")
    missing_inputs: int
    spikes: int
    faults: int
    stale: int


class Session(BaseModel):
    name: str = Field(examples=["pump"])
    config: dict[str, Any] = Field(description="With all defaults filled in.")
    step: int = Field(examples=[1200])
    size: int = Field(description="Centres in the dictionary.", examples=[64])
    updated_at: float = Field(description="Unix seconds.", examples=[1800000000.0])
    latest_t: float | None = Field(description="The latest time that was sent, in Unix seconds.")
    columns: list[str] = Field(description="Those of a JSON reply.", examples=[["y", "e"]])
    binary_columns: list[str] = Field(description="Those of a binary reply, in order.")
    metrics: SessionMetrics
    cycles: list[Any] = Field(description="Those found in a series.")
    relevance: dict[str, float] | None = Field(description="How much `auto` relies on each input.")


class Sessions(BaseModel):
    sessions: list[Session | Error]
    next: str | None = Field(description="Pass it as `after` for the next page.", examples=["pump"])
    total: int = Field(description="All stored sessions, whatever the search.")


def _fields(is_reply: bool) -> dict[str, Any]:
    """The layout's columns: a value or a list of them in a reply, and a list in history."""
    fields = {}
    for name, column in COLUMNS.items():
        value: Any = (Literal[column.words] if column.words else column.kind) | None
        values: Any = list[value]
        if column.in_reply or not is_reply:
            field = Field(None, description=column.description)
            fields[name] = value | values if is_reply else values, field
    return fields


Reply: Any = create_model(
    "Reply",
    __config__=_example({"step": 1, "y": 0.0, "e": 3.0}),
    __doc__="`y` and `e`, and the other columns that apply to the session.",
    step=(int, Field(description="The step of the last row.")),
    **_fields(is_reply=True),
)
History: Any = create_model(
    "History",
    __config__=_example({"step": [1], "t": [1.8e9], "d": [3.0], "y": [0.0], "timed": False}),
    step=(list[int], ...),
    t=(list[float], Field(description="As sent, or else the arrival, in Unix seconds.")),
    d=(list[float | None], ...),
    timed=(bool, Field(description="Whether the last row's `t` was sent.")),
    id=(list[str | None], Field(None, description="If some row has one.")),
    is_label=(list[bool], Field(None, description="With `id`: whether a row is a late label.")),
    **_fields(is_reply=False),
)


class Prediction(BaseModel):
    model_config = _example({"y": 2.9})
    y: float | list[float]


class Forecast(BaseModel):
    model_config = _example({"step": 1200, "y": [21.5, 21.7]})
    step: int = Field(description="The step that the forecast follows.")
    y: list[float | None]
    lower: list[float | None] | None = Field(None, description="Given a coverage.")
    upper: list[float | None] | None = Field(None, description="Given a coverage.")
    t: list[float] | None = Field(None, description="On a clock, in Unix seconds.")


class KeptSnapshot(BaseModel):
    model_config = _example({"tag": "commissioned", "step": 1200, "created_at": 1800000000.0})
    tag: str
    step: int
    created_at: float


class KeptSnapshots(BaseModel):
    snapshots: list[KeptSnapshot]


class Snapshot(BaseModel):
    """All that is needed to go on identically. Further sections hold scaling, lags and metrics."""

    model_config = _example(Stream({"algorithm": "qklms"}).snapshot())
    format: int
    config: dict[str, Any]
    step: int
    size: int
    state: dict[str, Any]


class AlgorithmEntry(BaseModel):
    name: str = Field(examples=["qklms"])
    description: str
    citation: str
    params: dict[str, Any] = Field(description="JSON Schema of the parameters.")
    adjustable: list[str] = Field(description="The parameters that PATCH may change.")


class Algorithms(BaseModel):
    algorithms: list[AlgorithmEntry]


class Health(BaseModel):
    status: str = Field(examples=["ok"])


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _one_or_list(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _config() -> Schema:
    schema = Config.model_json_schema()
    alarm = {"anyOf": [{"type": ["boolean", "null"]}, schema["$defs"]["Alarm"]]}
    common = schema["properties"] | {"alarm": alarm}
    choices = []
    for name, algorithm in ALGORITHMS.items():
        own = {"algorithm": {"const": name}, "params": algorithm.model_json_schema()}
        required = [] if name == common["algorithm"]["default"] else ["algorithm"]
        choices.append(_object(**common | own) | {"title": name, "required": required})
    return {"oneOf": choices}


_VALUE: Schema = {"type": ["number", "boolean", "string", "null"]}
_ROW = {
    "anyOf": [
        {"type": "array", "items": _VALUE},
        {"type": "object", "additionalProperties": _VALUE},
    ]
}
_INPUTS = {
    "description": "A row, as a list or by name; a list of rows; or columns by name.",
    "anyOf": [
        _VALUE,
        _ROW,
        {"type": "array", "items": {"anyOf": [_ROW, {"type": "null"}]}},
        {"type": "object", "additionalProperties": {"type": "array", "items": _VALUE}},
    ],
}
_SAMPLES = _object(
    u=_INPUTS,
    d=_one_or_list(_VALUE) | {"description": "The target. Without one nothing is learnt."},
    t=_one_or_list(_VALUE) | {"description": "A Unix time or RFC 3339; by default the arrival."},
    id=_one_or_list({"type": ["string", "integer", "null"]}) | {"description": "For late labels."},
    after={"type": ["integer", "null"], "minimum": 0, "description": "The step this follows."},
)
_MESSAGE = _one_or_list(_SAMPLES)


def _json(schema: Schema, **examples: Any) -> Schema:
    named = {name: {"value": value} for name, value in examples.items()}
    return {"application/json": {"schema": schema, "examples": named}}


def _body(content: Schema, required: bool = True) -> Schema:
    return {"requestBody": {"required": required, "content": content}}


REPLY_HEADERS: Schema = {
    "kafserve-repeat": {
        "description": "Present if the message was a retry, and this is its original reply.",
        "schema": {"const": "true"},
    },
    "kafserve-columns": {
        "description": "The names of a binary reply's columns, separated by commas.",
        "schema": {"type": "string"},
    },
}
OTHER_FORMATS: Schema = {
    "application/x-ndjson": {
        "schema": {"type": "string", "description": "One object a line."},
        "examples": {"lines": {"value": '{"u": [1, 2], "d": 3}\n{"u": [3, 4], "d": 7}\n'}},
    },
    "application/octet-stream": {
        "schema": {
            "type": "string",
            "format": "binary",
            "description": "Little-endian: int64 `after` (in a reply, `step`), int64 columns, "
            "then rows of float64. NaN is null.",
        }
    },
}
CONFIG_BODY = _body(
    _json(
        _config(),
        pump={"inputs": ["rpm", "temp"]},
        series={"coverage": 0.9},
        published={"algorithm": "qklms", "params": {"step_size": 0.5, "sigma": 1, "radius": 0.1}},
    ),
    required=False,
)
CHANGE_BODY = _body(
    _json({"type": "object"}, alarms={"alarm": True}, pause={"learning": False}),
    required=False,
)
SAMPLES_BODY = _body(
    _json(
        _MESSAGE,
        single={"u": [1, 2], "d": 3},
        columns={"u": [[1, 2], [3, 4]], "d": [3, 7]},
        array=[{"u": [1, 2], "d": 3}, {"u": [3, 4]}],
        named={"u": {"rpm": 900, "temp": None}, "d": 3, "t": "2026-05-20T08:00:00Z"},
    )
    | OTHER_FORMATS
)
GATEWAY_BODY = _body(
    _json(
        {"type": "object", "additionalProperties": {}, "description": "A message for each name."},
        tick={"pump": {"u": [1, 2], "d": 3}, "boiler": {"d": 21.5}},
    )
)
PREDICT_BODY = _body(_json(_object(u=_INPUTS), row={"u": [1, 2]}, rows={"u": [[1, 2], [3, 4]]}))
AHEAD_BODY = _body(
    _json(
        _object(u=_INPUTS, coverage={"type": ["number", "null"]}) | {"required": ["u"]},
        coming={"u": [[1, 2], [3, 4]], "coverage": 0.8},
    )
)
SNAPSHOT_BODY = _body({"application/json": {"schema": Snapshot.model_json_schema()}})
NAME_SCHEMA: Schema = {"pattern": f"^{NAME_PATTERN}$"}

ERRORS: dict[int | str, Schema] = {
    "4XX": {"model": Error, "description": "Refused; nothing has changed."},
    503: {"model": Error, "description": "The store is in trouble; retry with `after`."},
    507: {"model": Error, "description": "The store has no room."},
}
