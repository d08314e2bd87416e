"""The shapes and examples that OpenAPI shows. Configs derive from the filters' own models."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from kafcore import ALGORITHMS, Config, Stream
from service.sessions.limits import NAME_PATTERN

Schema = dict[str, Any]


def _example(example: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [example]})


class Problem(BaseModel):
    code: str
    message: str
    step: int | None = Field(None, description="The session's step, with `step_conflict`.")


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
    coverage: float | None = Field(description="Share of targets inside their interval.")
    recent_coverage: float | None
    outliers: int | None
    targets: int = Field(description="Samples that had a target.")
    missing_inputs: int


class Session(BaseModel):
    name: str = Field(examples=["pump"])
    config: dict[str, Any] = Field(description="With all defaults filled in.")
    step: int = Field(examples=[1200])
    size: int = Field(description="Centres in the dictionary.", examples=[64])
    updated_at: float = Field(description="Unix seconds.", examples=[1800000000.0])
    metrics: SessionMetrics


class Sessions(BaseModel):
    sessions: list[Session | Error]
    next: str | None = Field(description="Pass it as `after` for the next page.", examples=["pump"])
    total: int = Field(description="All stored sessions, whatever the search.")


class Reply(BaseModel):
    model_config = _example({"step": 1, "y": 0.0, "e": 3.0})
    step: int = Field(description="The step of the last row.")
    y: float | list[float] = Field(description="The prediction, made before learning.")
    e: float | list[float | None] | None = Field(description="d - y; null without a target.")
    next: float | list[float | None] | None = Field(None, description="With only lags for inputs.")
    lower: float | list[float] | None = Field(None, description="With `coverage`.")
    upper: float | list[float] | None = Field(None, description="With `coverage`.")
    outlier: bool | list[bool] | None = Field(None, description="With `coverage`.")
    variance: float | list[float | None] | None = Field(None, description="From `krlst`.")


class Prediction(BaseModel):
    model_config = _example({"y": 2.9})
    y: float | list[float]


class History(BaseModel):
    """Also `next`, `lower`, `upper`, `outlier` and `variance`, where the replies have them."""

    model_config = _example(
        {"step": [1], "t": [1800000000.0], "d": [3.0], "y": [0.0], "e": [3.0], "size": [1]}
    )
    step: list[int]
    t: list[float]
    d: list[float | None]
    y: list[float]
    e: list[float | None]
    size: list[int]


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
    common = Config.model_json_schema()["properties"]
    choices = []
    for name, algorithm in ALGORITHMS.items():
        own = {"algorithm": {"const": name}, "params": algorithm.model_json_schema()}
        required = [] if name == common["algorithm"]["default"] else ["algorithm"]
        choices.append(_object(**common | own) | {"title": name, "required": required})
    return {"oneOf": choices}


_NUMBER: Schema = {"type": ["number", "null"]}
_ROW = {
    "anyOf": [
        {"type": "array", "items": _NUMBER},
        {"type": "object", "additionalProperties": _NUMBER},
    ]
}
_INPUTS = {
    "description": "A row, as a list or by name; a list of rows; or columns by name.",
    "anyOf": [
        _NUMBER,
        _ROW,
        {"type": "array", "items": {"anyOf": [_ROW, {"type": "null"}]}},
        {"type": "object", "additionalProperties": {"type": "array", "items": _NUMBER}},
    ],
}
_SAMPLES = _object(
    u=_INPUTS,
    d=_one_or_list(_NUMBER) | {"description": "The target. Without one nothing is learnt."},
    t=_one_or_list(_NUMBER) | {"description": "Unix seconds; by default the arrival."},
    id=_one_or_list({"type": ["string", "integer", "null"]}) | {"description": "For late labels."},
    after={"type": ["integer", "null"], "minimum": 0, "description": "The step this follows."},
)
_MESSAGE = _one_or_list(_SAMPLES)


def _json(schema: Schema, **examples: Any) -> Schema:
    named = {name: {"value": value} for name, value in examples.items()}
    return {"application/json": {"schema": schema, "examples": named}}


def _body(content: Schema, required: bool = True) -> Schema:
    return {"requestBody": {"required": required, "content": content}}


OTHER_FORMATS: Schema = {
    "application/x-ndjson": {"schema": {"type": "string", "description": "One object a line."}},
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
        untuned={},
        series={"lags": 8, "coverage": 0.9},
        published={"algorithm": "qklms", "params": {"step_size": 0.5, "sigma": 1, "radius": 0.1}},
    ),
    required=False,
)
CHANGE_BODY = _body(
    _json({"type": "object"}, pause={"learning": False}, slower={"params": {"step_size": 0.1}}),
    required=False,
)
SAMPLES_BODY = _body(
    _json(
        _MESSAGE,
        single={"u": [1, 2], "d": 3},
        columns={"u": [[1, 2], [3, 4]], "d": [3, 7], "after": 1},
        array=[{"u": [1, 2], "d": 3}, {"u": [3, 4]}],
        named={"u": {"rpm": 900, "temp": None}, "d": 3},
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
SNAPSHOT_BODY = _body({"application/json": {"schema": Snapshot.model_json_schema()}})
NAME_SCHEMA: Schema = {"pattern": f"^{NAME_PATTERN}$"}

ERRORS: dict[int | str, Schema] = {
    "4XX": {"model": Error, "description": "Refused; nothing has changed."},
    503: {"model": Error, "description": "The store is in trouble; retry with `after`."},
    507: {"model": Error, "description": "The store has no room."},
}
