"""The Python client of kafserve. It needs neither numba nor the service's packages."""

from kafclient.client import AsyncClient, Client
from kafclient.errors import (
    Conflict,
    Damaged,
    InvalidRequest,
    KafserveError,
    NotFound,
    OutcomeUnknown,
    SessionReplaced,
    StepConflict,
    Unauthorized,
    Unavailable,
)
from kafclient.results import Info, KeptSnapshot, Result
from kafclient.session import AsyncSession, Session
from kafclient.stream import AsyncStream, Stream

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "AsyncStream",
    "Client",
    "Conflict",
    "Damaged",
    "Info",
    "InvalidRequest",
    "KafserveError",
    "KeptSnapshot",
    "NotFound",
    "OutcomeUnknown",
    "Result",
    "Session",
    "SessionReplaced",
    "StepConflict",
    "Stream",
    "Unauthorized",
    "Unavailable",
]
