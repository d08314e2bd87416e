"""Checks that refuse a name or a config before anything is allocated for it."""

import re

from kafcore import Config
from service.errors import ServiceError, over_limit
from service.settings import Settings

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}"
is_name = re.compile(NAME_PATTERN).fullmatch


def check_name(name: str) -> str:
    if not is_name(name):
        message = f"{name[:140]!r} is not a valid name: names match {NAME_PATTERN}"
        raise ServiceError(422, "invalid_name", message)
    return name


def check_new_name(name: str, settings: Settings) -> None:
    if len(name) > settings.max_name_length:
        what = f"the name has {len(name)} characters"
        raise over_limit(what, "max_name_length", settings.max_name_length)


def check_config(config: Config, settings: Settings) -> None:
    params, width = config.params, config.width
    for setting, amount, what in (
        ("max_inputs", width, "the session has {} inputs and lags"),
        ("max_size", getattr(params, "max_size", 0), "params.max_size is {}"),
        ("max_features", getattr(params, "features", 0), "params.features is {}"),
        ("max_model", params.footprint(width or 1), "the model could grow to {} numbers"),
    ):
        if amount > (limit := getattr(settings, setting)):
            raise over_limit(what.format(amount), setting, limit)
