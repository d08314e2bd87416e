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
from kafclient.pipeline import AsyncStream, Stream
from kafclient.results import Alarm, Forecast, Info, KeptSnapshot, Result, SourceInfo
from kafclient.session import AsyncSession, Session
from kafclient.watch import AlarmWatch, AsyncAlarmWatch

__all__ = [
    "Alarm",
    "AlarmWatch",
    "AsyncAlarmWatch",
    "AsyncClient",
    "AsyncSession",
    "AsyncStream",
    "Client",
    "Conflict",
    "Damaged",
    "Forecast",
    "Info",
    "InvalidRequest",
    "KafserveError",
    "KeptSnapshot",
    "NotFound",
    "OutcomeUnknown",
    "Result",
    "Session",
    "SessionReplaced",
    "SourceInfo",
    "StepConflict",
    "Stream",
    "Unauthorized",
    "Unavailable",
]
