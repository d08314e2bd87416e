"""Every setting of the service. Each is an option of `kafserve start` and a KAFSERVE_* variable."""

from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import BaseModel, ConfigDict, Field, field_validator

MIB = 2**20


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    host: str = Field("127.0.0.1", min_length=1, description="Address to listen on.")
    port: int = Field(8000, ge=0, le=65535, description="Port to listen on.")
    data: Path = Field(
        default_factory=lambda: platformdirs.user_data_path("kafserve"),
        description="Folder of the embedded store. The default is the user's data folder.",
    )
    database: str | None = Field(
        None, repr=False, description="A postgresql:// URL, to share sessions among replicas."
    )
    mqtt: str | None = Field(
        None,
        repr=False,
        description="An MQTT broker for sources with a topic: mqtt://user:password@host, or mqtts://.",
    )
    alarm_webhook: str | None = Field(
        None, repr=False, description="A URL to POST each alarm's beginning and end to."
    )
    demo: bool = Field(False, description="Feed a few generated streams, which are not stored.")
    compile_on_demand: bool = Field(
        False, description="Compile each filter at its first use, and none at the start."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="The least severe messages to log."
    )

    api_key: str | None = Field(None, repr=False, description="Key that every client must send.")
    read_key: str | None = Field(None, repr=False, description="A second key that can only read.")
    allowed_origins: str = Field(
        "", description="Web origins that may call the service, separated by commas."
    )
    allowed_hosts: str = Field(
        "", description="Host names besides loopback's to accept without a key, by commas."
    )
    allow_forwarded: bool = Field(
        False, description="Without a key, serve requests that came through a proxy."
    )
    ssl_certfile: Path | None = Field(None, description="Certificate chain, to serve TLS.")
    ssl_keyfile: Path | None = Field(None, description="Private key of the certificate.")

    memory_budget: int = Field(
        1024 * MIB, ge=1, description="Bytes of models to keep loaded; idle ones unload past it."
    )
    max_buffered: int = Field(
        256 * MIB, ge=MIB, description="Bytes held for all clients' messages and unread replies."
    )
    client_timeout: int = Field(
        75, ge=1, description="Seconds that a client may idle, or stall in sending or reading."
    )
    max_connections: int = Field(20_000, ge=1, description="Open connections, sockets included.")
    max_body: int = Field(16 * MIB, ge=1024, description="Bytes in a request body or a frame.")
    max_nesting: int = Field(
        16, ge=8, le=256, description="Levels of JSON in a config or a snapshot."
    )
    max_rows: int = Field(2**20, ge=1, description="Rows in a message.")
    max_gateway_sessions: int = Field(
        10_000, ge=1, description="Sessions in one `POST /v1/samples`."
    )
    max_forecast: int = Field(10_000, ge=1, description="Steps in a forecast.")
    max_inputs: int = Field(1024, ge=1, description="Inputs and lags of a session, together.")
    max_size: int = Field(100_000, ge=1, description="A session's `max_size`.")
    max_features: int = Field(100_000, ge=1, description="A session's `features`.")
    max_model: int = Field(2**24, ge=1, description="Numbers that a session's model may grow to.")
    max_name_length: int = Field(128, ge=1, le=128, description="Characters in a new name or tag.")
    max_sessions: int = Field(1_000_000, ge=1, description="Stored sessions.")
    max_sources: int = Field(1000, ge=1, description="Sources.")
    max_source_sessions: int = Field(
        10_000, ge=1, description="Sessions that one source may create."
    )
    max_snapshots: int = Field(100, ge=1, description="Snapshots kept on the server per session.")
    max_sockets: int = Field(10_000, ge=1, description="Open WebSockets.")

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Kubernetes sets KAFSERVE_PORT to tcp://HOST:PORT beside a Service named kafserve."""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @property
    def max_snapshot_bytes(self) -> int:
        """Enough for the largest model in JSON, with its lags and its pending labels."""
        return 26 * self.max_model + 80 * MIB
