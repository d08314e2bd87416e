"""Everything kafclient raises on purpose."""

from typing import Any, Self

import orjson


class KafserveError(Exception):
    """The root of the tree. `code` names the fault; `status` is the HTTP status, if any."""

    applied = 0
    """How many rows of a batch that was cut into messages were answered before the fault."""

    def __init__(
        self,
        message: str,
        code: str = "",
        status: int | None = None,
        step: int | None = None,
        row: int | None = None,
    ) -> None:
        """`row` is the row at fault in a batch, from 0; `reason` is the message without it."""
        self.code, self.status, self.step, self.row = code, status, step, row
        self.reason = message.removeprefix(f"row {row}: ")
        super().__init__(message)

    def after(self, applied: int) -> Self:
        """This error, of a message that followed `applied` rows of its batch."""
        if applied and not self.applied:
            self.applied, self.row = applied, None if self.row is None else self.row + applied
            place = "" if self.row is None else f"row {self.row}: "
            self.args = (f"{place}{self.reason} (the first {applied} rows were applied)",)
        return self


class InvalidRequest(KafserveError, ValueError):
    """A sample, config, name or snapshot is wrong, or over a limit."""


class Unauthorized(KafserveError):
    """The key is missing, wrong or only for reading, or the service refuses this host."""


class NotFound(KafserveError, LookupError):
    """There is no such session, source or kept snapshot."""


class Conflict(KafserveError):
    """The name or the id is in use."""


class StepConflict(Conflict):
    """The session is not where the message expected it, but at `step`."""


class SessionReplaced(Conflict):
    """The session was replaced, rolled back or deleted under an open stream."""


class Damaged(KafserveError):
    """The stored session or snapshot cannot be read. Trying again does not help."""


class Unavailable(KafserveError):
    """The service or its store did not answer. This request was not applied."""


class OutcomeUnknown(Unavailable):
    """The service or its store did not answer, and the request may have been applied."""


_BY_CODE: dict[str, type[KafserveError]] = {
    "step_conflict": StepConflict,
    "session_replaced": SessionReplaced,
    "session_damaged": Damaged,
    "snapshot_damaged": Damaged,
    "store_unavailable": OutcomeUnknown,
    "store_full": OutcomeUnknown,
    "session_not_found": NotFound,
    "id_in_use": Conflict,
    "overloaded": Unavailable,
}
_BY_STATUS: dict[int | None, type[KafserveError]] = {
    **dict.fromkeys((None, 400, 413, 422), InvalidRequest),
    **dict.fromkeys((401, 403), Unauthorized),
    **dict.fromkeys((502, 503, 504), OutcomeUnknown),
    404: NotFound,
    409: Conflict,
    429: Unavailable,
}


def from_body(body: Any, status: int | None = None) -> KafserveError:
    """The exception for an error body. Socket frames and a gateway's members have no status."""
    error = body["error"]
    kind = _BY_CODE.get(error["code"]) or _BY_STATUS.get(status, KafserveError)
    return kind(error["message"], error["code"], status, error.get("step"), error.get("row"))


def from_response(status: int, content: bytes, url: str) -> KafserveError:
    try:
        return from_body(orjson.loads(content), status)
    except (ValueError, TypeError, KeyError):  # from a proxy, or from some other service
        kind = _BY_STATUS.get(status, KafserveError)
        return kind(f"{url} answered with HTTP status {status}", "http_error", status)


def no_answer(url: str, cause: Exception, kind: type[Unavailable]) -> Unavailable:
    return kind(f"no answer from {url}: {str(cause) or type(cause).__name__}", "no_answer")


def invalid(message: str, code: str = "invalid_sample", row: int | None = None) -> InvalidRequest:
    return InvalidRequest(message if row is None else f"row {row}: {message}", code, row=row)
