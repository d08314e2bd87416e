"""Who may call: keys, and without one only programs and pages on this machine."""

import base64
import contextlib
import functools
import hmac
import ipaddress
import os
import re
import secrets
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from starlette.types import Scope

from service.errors import ServiceError, StartError
from service.settings import Settings

KEY_FILE = "key"
_INFLUXDB_1_PATHS = "/write", "/query"
_KEYED_PATHS = "/v1", "/metrics", "/api", *_INFLUXDB_1_PATHS
_PROXY_HEADERS = b"forwarded", b"x-forwarded-", b"x-real-ip", b"via"
_only_computes = re.compile(r"/v1/sessions/[^/]+/(predict|forecast)").fullmatch


@functools.lru_cache(256)
def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def comma_separated(text: str) -> list[str]:
    return [item.strip().rstrip("/").lower() for item in text.split(",") if item.strip()]


def required_key(settings: Settings) -> str | None:
    """The key that was given, or else, wherever one is needed, the data folder's own."""
    if settings.api_key or (is_loopback(settings.host) and not settings.read_key):
        return settings.api_key or None
    if settings.database:
        raise StartError("replicas must be given a key: set KAFSERVE_API_KEY")
    return stored_key(settings.data) or _make_key(settings.data)


def stored_key(folder: Path) -> str | None:
    path = folder / KEY_FILE
    return path.read_text().strip() if path.exists() else None


def _make_key(folder: Path) -> str:
    key, partial = secrets.token_hex(24), folder / f"{KEY_FILE}.partial"
    partial.touch(mode=0o600)
    with partial.open("w") as file:
        print(key, file=file, flush=True)
        os.fsync(file.fileno())
    partial.replace(folder / KEY_FILE)
    return key


class Guard:
    def __init__(self, settings: Settings, key: str | None) -> None:
        self._key = key.encode() if key else None
        self._read_key = settings.read_key.encode() if settings.read_key else None
        self._origins = comma_separated(settings.allowed_origins)
        self._hosts = comma_separated(settings.allowed_hosts)
        self._allows_forwarded = settings.allow_forwarded
        self._is_local = functools.lru_cache(256)(self._is_local_host)

    def check(self, scope: Scope) -> None:
        path = scope["path"]
        if self._key is not None:
            if path.startswith(_KEYED_PATHS):
                self._check_key(scope, self._key)
        elif not path.startswith(("/health", "/ping")):
            self._check_source(scope)

    def _check_key(self, scope: Scope, key: bytes) -> None:
        offered = _offered_key(scope)
        if hmac.compare_digest(offered, key):
            return
        if not (self._read_key and hmac.compare_digest(offered, self._read_key)):
            problem = "the key is wrong" if offered else "this service needs a key"
            raise ServiceError(401, "unauthorized", f"{problem}: send Authorization: Bearer KEY")
        if not _only_reads(scope):
            raise ServiceError(403, "read_only", "this key can only read")

    def _check_source(self, scope: Scope) -> None:
        host, origin = b"localhost", None
        for name, value in scope["headers"]:
            if name == b"host":
                host = value
            elif name == b"origin":
                origin = value.decode("latin-1").lower()
            elif name.startswith(_PROXY_HEADERS) and not self._allows_forwarded:
                message = "behind a proxy the service needs a key; see the setting allow_forwarded"
                raise ServiceError(403, "forwarded", message)
        if not self._is_local(host):
            message = "without a key only loopback hosts are served; see the setting allowed_hosts"
            raise ServiceError(403, "foreign_host", message)
        if origin is None or origin in self._origins or "*" in self._origins:
            return
        if origin.partition("://")[2] != host.decode("latin-1").lower():
            message = "pages from this origin may not call; see the setting allowed_origins"
            raise ServiceError(403, "foreign_origin", message)

    def _is_local_host(self, header: bytes) -> bool:
        try:
            name = urlsplit("//" + header.decode("latin-1")).hostname or ""
        except ValueError:
            return False
        return b"@" not in header and (is_loopback(name) or name in self._hosts)


def _offered_key(scope: Scope) -> bytes:
    # A browser cannot give a socket a header, and a subprotocol cannot hold every character.
    for subprotocol in scope.get("subprotocols", ()):
        scheme, _, text = subprotocol.encode(errors="replace").partition(b".")
        if scheme == b"bearer":
            return bytes(text)
        if scheme == b"bearer64":
            with contextlib.suppress(ValueError):
                return base64.urlsafe_b64decode(text + b"==")
    scheme, _, text = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    if scheme.lower() in (b"bearer", b"token"):
        return bytes(text.strip())
    if scheme.lower() == b"basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(text).partition(b":")[2]
    if scope["path"] in _INFLUXDB_1_PATHS:
        return bytes(dict(parse_qsl(scope["query_string"].decode("latin-1"))).get("p", "").encode())
    return b""


def _only_reads(scope: Scope) -> bool:
    path: str = scope["path"]
    if scope["type"] == "websocket":
        return path.endswith("/watch")
    method = scope["method"]
    return method in ("GET", "HEAD") or (method == "POST" and bool(_only_computes(path)))
