"""The snapshot format: plain data that holds all a stream needs to go on identically."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kafcore.errors import InvalidConfig, InvalidSnapshot
from kafcore.stream.config import Config
from kafcore.stream.engine import Engine
from kafcore.stream.labels import Pending, pending_limit

FORMAT = 1
_LARGEST_COUNT = 2**53
_MAY_BE_NULL = {"running.held", "pending.rows"}
# These are in the samples' units and get squared.
_LIKE_SAMPLES = {*_MAY_BE_NULL, "lags.values", "scaling.mean", "scaling.offset", "state.values"}
_LARGEST_SQUARABLE = 1e150


def write(config: Config, step: int, engine: Engine | None, pending: Pending) -> dict[str, Any]:
    """A snapshot with copies of the arrays as its leaves."""
    snapshot: dict[str, Any] = {"format": FORMAT, "config": config.model_dump(), "step": step}
    if engine is None:
        return snapshot | {"size": 0, "state": {"dictionary": [], "coefficients": []}}
    snapshot["size"] = int(engine.state.model.size[0])
    for section, parts in engine.parts().items():
        if parts:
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
    """The config of a snapshot, which tells its cost before anything is allocated."""
    if not isinstance(snapshot, Mapping) or "format" not in snapshot:
        raise InvalidSnapshot('this is not a snapshot: it has no "format"')
    if type(snapshot["format"]) is not int or snapshot["format"] != FORMAT:
        found = str(snapshot["format"])[:20]
        raise InvalidSnapshot(f"the snapshot has format {found}; this release reads {FORMAT}")
    try:
        return Config.parse(snapshot.get("config"))
    except InvalidConfig as error:
        raise InvalidSnapshot(f"the snapshot's config is invalid: {error}") from None


def read(snapshot: Any) -> tuple[Config, int, Engine | None, Pending]:
    config, pending = read_config(snapshot), Pending()
    step = _count(snapshot, "step", _LARGEST_COUNT)
    size = _count(snapshot, "size", min(step, config.params.largest_size))
    if config.inputs is None:
        if step or snapshot.get("state") != {"dictionary": [], "coefficients": []}:
            raise InvalidSnapshot("the snapshot has been trained, but its config has no inputs")
        return config, step, None, pending

    engine = Engine(config, size)
    for section, parts in engine.parts().items():
        for name, array in parts.items():
            array[...] = _array(snapshot, section, name, array)
    tally = engine.state.tally
    counts = tally[:, 0]
    if (tally < 0).any() or (counts > step).any() or (counts % 1).any():
        raise InvalidSnapshot("the snapshot's running.tally does not fit its step")
    if engine.state.scaler.enabled and not engine.state.scaler.is_plausible():
        raise InvalidSnapshot("the snapshot's scaling has a negative count or spread")
    if not engine.state.intervals.is_plausible():
        raise InvalidSnapshot("the snapshot's intervals.levels are out of range")
    if "pending" in snapshot:
        ids = _entry(snapshot, "pending", "ids")
        if not isinstance(ids, list) or not all(isinstance(id, str) for id in ids):
            raise InvalidSnapshot("the snapshot's pending.ids must be a list of text")
        if len(set(ids)) != len(ids) or len(ids) > pending_limit(engine):
            raise InvalidSnapshot("the snapshot's pending.ids are repeated or too many")
        rows = _array(snapshot, "pending", "rows", np.empty((len(ids), len(engine.state.memo))))
        for id, memo in zip(ids, rows, strict=True):
            pending.add(id, memo)
    return config, step, engine, pending


def _count(snapshot: Mapping[str, Any], key: str, most: int) -> int:
    value = snapshot.get(key)
    if type(value) is not int or not 0 <= value <= most:
        raise InvalidSnapshot(f"the snapshot's {key} must be a whole number from 0 to {most}")
    return value


def _entry(snapshot: Mapping[str, Any], section: str, name: str) -> Any:
    if not isinstance(snapshot.get(section), Mapping) or name not in snapshot[section]:
        raise InvalidSnapshot(f"the snapshot lacks {section}.{name}")
    return snapshot[section][name]


def _array(snapshot: Mapping[str, Any], section: str, name: str, like: NDArray[Any]) -> Any:
    place, given = f"{section}.{name}", _entry(snapshot, section, name)
    try:
        values = np.asarray(given)
        if values.dtype.kind not in "fiuO":
            raise TypeError
        values = np.ascontiguousarray(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InvalidSnapshot(f"the snapshot's {place} is not an array of numbers") from None
    if values.shape != like.shape and (values.size or like.size):
        raise InvalidSnapshot(
            f"the snapshot's {place} has shape {values.shape}; "
            f"its config and size call for {like.shape}"
        )
    if (np.isinf(values) if place in _MAY_BE_NULL else ~np.isfinite(values)).any():
        raise InvalidSnapshot(f"the snapshot's {place} holds a value that is not a finite number")
    if place in _LIKE_SAMPLES and (abs(values) > _LARGEST_SQUARABLE).any():
        raise InvalidSnapshot(f"the snapshot's {place} holds a value that is too large")
    if (
        like.dtype.kind == "i"
        and ((values < 0) | (values > _LARGEST_COUNT) | (values % 1 > 0)).any()
    ):
        raise InvalidSnapshot(f"the snapshot's {place} must hold whole numbers from 0")
    return values.reshape(like.shape)
