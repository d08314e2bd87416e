"""The sessions that a table's rows go to: one, or one for each sensor."""

import contextlib
import hashlib
import re
from typing import Any

import click

from kafclient import Client, Conflict, Info, InvalidRequest, NotFound, Session
from service.cli.tables.log import Log

_LONGEST_NAME = 128


class Destinations:
    def __init__(self, client: Client, name: str, is_split: bool, given: dict[str, Any]) -> None:
        self._client, self._name, self._given = client, name, given
        self._existing: dict[str, Info] = {}
        if is_split:
            for own, info in client.sessions(f"{name}.").items():
                if own.startswith(f"{name}.") and isinstance(info, Info):
                    self._existing[own] = info
        else:
            with contextlib.suppress(NotFound):
                self._existing[name] = client.session(name).info()
        self.config = next((info.config for info in self._existing.values()), {})

    @property
    def known_inputs(self) -> dict[str, list[str] | None] | None:
        """Those of an existing session, which a further file must have too."""
        inputs, categories = self.config.get("inputs"), self.config.get("categories") or {}
        if isinstance(inputs, list):
            return {name: categories.get(name) for name in inputs}
        return {} if inputs == 0 else None

    def name_of(self, sensor: str) -> str:
        """Where the sensor's own name will not do, a digest of it keeps sensors apart."""
        name = f"{self._name}.{sensor}" if sensor else self._name
        allowed = re.sub(r"[^A-Za-z0-9_.:-]+", "_", name)[:_LONGEST_NAME]
        if allowed == name or not sensor:
            return name
        return f"{allowed[: _LONGEST_NAME - 13]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"

    def check(self, sensor: str, log: Log) -> None:
        """An existing session must be the one that the file and the options ask for."""
        if not (info := self._existing.get(self.name_of(sensor))):
            return
        has, wanted = info.config, self._wanted(log)
        wanted["params"] = has["params"] | wanted.get("params", {})
        wanted.pop("alarm", None)  # it can be switched on at any time
        if has["inputs"] in (None, len(log.roles.inputs), log.roles.input_names):
            wanted.pop("inputs", None)
        else:
            wanted["inputs"] = log.roles.input_names
        if differing := [key for key, value in wanted.items() if has[key] != value]:
            try:  # the service knows whether it is only spelt differently, as 5m for 300
                self._client.create(info.name, **has | wanted)
            except (Conflict, InvalidRequest):
                key = min(differing, key=lambda key: key == "every")
                raise click.ClickException(
                    f"session {info.name!r} exists with {key} {has[key]}, not {wanted[key]}; "
                    "delete it, or choose another name"
                ) from None

    def open(self, sensor: str, log: Log) -> Session:
        self.check(sensor, log)
        if (name := self.name_of(sensor)) in self._existing:
            session = self._client.session(name)
            if self._given.get("alarm") and not session.config["alarm"]:
                session.change(alarm=True)
        else:
            wanted = self._wanted(log)
            if not (log.roles.inputs or wanted.get("lags")):
                if wanted.get("algorithm", "auto") != "auto":
                    raise click.ClickException("no other column is an input; give --lags, as in 8")
                del wanted["inputs"]  # the session will choose its own lags
            if wanted.get("every") and not log.roles.times:
                raise click.ClickException("--every needs times; name their column with --time")
            session = self._client.create(name, **wanted)
        return session

    def _wanted(self, log: Log) -> dict[str, Any]:
        categories = {"categories": log.roles.categories} if log.roles.categories else {}
        return self._given | {"inputs": log.roles.input_names} | categories
