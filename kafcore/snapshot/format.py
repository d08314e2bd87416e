"""Plain data that holds all a stream needs to go on identically: a section for each stage."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kafcore.errors import InvalidConfig, InvalidSnapshot
from kafcore.stream.config import Config
from kafcore.stream.engine import Engine
from kafcore.stream.labels import MOST_PENDING, Pending

FORMAT = 2
_LARGEST_COUNT = 2**52
_LARGEST_SQUARABLE = 1e150
_UNTRAINED: dict[str, Any] = {"dictionary": [], "coefficients": []}


def write(config: Config, step: int, engine: Engine | None, pending: Pending) -> dict[str, Any]:
    """A snapshot with copies of the arrays as its leaves."""
    snapshot: dict[str, Any] = {"format": FORMAT, "config": config.model_dump(), "step": step}
    if engine is None:
        return snapshot | {"size": 0, "state": {name: [] for name in _UNTRAINED}}
    snapshot["size"] = int(engine.state.model.size[0])
    for section, stage in engine.stages().items():
        if parts := stage.parts():
            snapshot[section] = {name: array.copy() for name, array in parts.items()}
    if pending.memos:
        snapshot["pending"] = {
            "ids": list(pending.memos),
            "rows": np.array([memo for _, memo in pending.memos.values()]),
        }
    return snapshot


def as_lists(value: Any) -> Any:
    """A snapshot in the types of JSON."""
    if isinstance(value, dict):
        return {key: as_lists(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        missing = np.isnan(value)
        return (np.where(missing, np.array(None), value) if missing.any() else value).tolist()
    return value


def read_config(snapshot: Any) -> Config:
    """The config of a snapshot of any format, which tells its cost before anything is allocated."""
    if not isinstance(snapshot, Mapping) or "format" not in snapshot:
        raise InvalidSnapshot('this is not a snapshot: it has no "format"')
    if type(snapshot["format"]) is not int or not 1 <= snapshot["format"] <= FORMAT:
        found = str(snapshot["format"])[:20]
        raise InvalidSnapshot(f"the snapshot has format {found}; this release reads 1 to {FORMAT}")
    try:
        return Config.parse(snapshot.get("config"))
    except InvalidConfig as error:
        raise InvalidSnapshot(f"the snapshot's config is invalid: {error}") from None


def read(snapshot: Any) -> tuple[Config, int, Engine | None, Pending]:
    config, pending = read_config(snapshot), Pending()
    step = count(snapshot, "step", _LARGEST_COUNT)
    size = count(snapshot, "size", min(step, config.params.largest_size))
    if config.inputs is None:
        if step or snapshot.get("state") != _UNTRAINED:
            raise InvalidSnapshot("the snapshot has been trained, but its config has no inputs")
        return config, step, None, pending

    engine = Engine(config, size)
    for section, stage in engine.stages().items():
        parts = stage.parts()
        for name, part in parts.items():
            part[...] = array(snapshot, section, name, part)
        if parts and hasattr(stage, "is_plausible") and not stage.is_plausible():
            raise InvalidSnapshot(f"the snapshot's {section} holds values that are out of range")
    if (engine.state.metrics.tally[:, 0] > step).any():
        raise InvalidSnapshot("the snapshot's metrics.tally does not fit its step")
    if "pending" in snapshot:
        _read_pending(snapshot, engine, pending)
    return config, step, engine, pending


def _read_pending(snapshot: Mapping[str, Any], engine: Engine, pending: Pending) -> None:
    ids = entry(snapshot, "pending", "ids")
    if not isinstance(ids, list) or not all(isinstance(id, str) for id in ids):
        raise InvalidSnapshot("the snapshot's pending.ids must be a list of text")
    if len(set(ids)) != len(ids) or len(ids) > MOST_PENDING:
        raise InvalidSnapshot("the snapshot's pending.ids are repeated or too many")
    rows = array(snapshot, "pending", "rows", np.full((len(ids), len(engine.state.memo)), np.nan))
    slots = rows[:, -1]
    is_misplaced = (slots < 0) | (slots > engine.state.clock.position[0].slot)
    rows[is_misplaced, -1] = np.nan  # as after a wrong stamp: the label fills no slot
    if (abs(rows) > _LARGEST_SQUARABLE).any():
        raise InvalidSnapshot("the snapshot's pending.rows holds a value that is too large")
    for id, memo in zip(ids, rows, strict=True):
        pending.add(id, memo)


def count(snapshot: Mapping[str, Any], key: str, most: int) -> int:
    value = snapshot.get(key)
    if type(value) is not int or not 0 <= value <= most:
        raise InvalidSnapshot(f"the snapshot's {key} must be a whole number from 0 to {most}")
    return value


def entry(snapshot: Mapping[str, Any], section: str, name: str) -> Any:
    if not isinstance(snapshot.get(section), Mapping) or name not in snapshot[section]:
        raise InvalidSnapshot(f"the snapshot lacks {section}.{name}")
    return snapshot[section][name]


def array(snapshot: Mapping[str, Any], section: str, name: str, like: NDArray[Any]) -> Any:
    """A checked copy of an entry, `like` an untrained one in shape and in having nulls."""
    place, given = f"{section}.{name}", entry(snapshot, section, name)
    try:
        values = np.asarray(given)
        if values.dtype.kind not in "fiuO":
            raise TypeError
        values = np.array(values, np.float64, ndmin=1)
    except (TypeError, ValueError, OverflowError):
        raise InvalidSnapshot(f"the snapshot's {place} is not an array of numbers") from None
    if values.shape != like.shape and (values.size or like.size):
        raise InvalidSnapshot(
            f"the snapshot's {place} has shape {values.shape}; "
            f"its config and size call for {like.shape}"
        )
    if (np.isinf(values) if np.isnan(like).any() else ~np.isfinite(values)).any():
        raise InvalidSnapshot(f"the snapshot's {place} holds a value that is not a finite number")
    if (
        like.dtype.kind == "i"
        and ((values < 0) | (values > _LARGEST_COUNT) | (values % 1 > 0)).any()
    ):
        raise InvalidSnapshot(f"the snapshot's {place} must hold whole numbers from 0")
    return values.reshape(like.shape)
