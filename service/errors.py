"""Refusals, with the status and the body that clients see."""

from typing import Any

from kafcore.errors import IdInUse, KafError


class ServiceError(Exception):
    def __init__(self, status: int, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.body = {"error": {"code": code, "message": message, **details}}


class StoreError(ServiceError):
    """The store could not be read or written. A write's outcome is then unknown."""

    def __init__(self, cause: object, full: bool = False) -> None:
        if full:
            super().__init__(507, "store_full", f"the store has no room: {cause}")
        else:
            super().__init__(503, "store_unavailable", f"the store failed: {cause}")


class StartError(Exception):
    """Why the service cannot start, in words for its operator."""


def refusal(error: KafError | ServiceError) -> ServiceError:
    if isinstance(error, ServiceError):
        return error
    return ServiceError(409 if isinstance(error, IdInUse) else 422, error.code, str(error))


def invalid(message: str) -> ServiceError:
    return ServiceError(422, "invalid_request", message)


def unexpected() -> ServiceError:
    return ServiceError(500, "internal_error", "the service failed; its log has the cause")


def too_large(what: str, limit: int) -> ServiceError:
    return ServiceError(413, "too_large", f"{what} has more bytes than the limit of {limit}")


def over_limit(what: str, setting: str, limit: int, status: int = 422) -> ServiceError:
    return ServiceError(status, "limit_exceeded", f"{what}; the limit is {limit} ({setting})")


def no_session(name: str) -> ServiceError:
    return ServiceError(404, "session_not_found", f"there is no session {name!r}")


def replaced(name: str) -> ServiceError:
    message = f"session {name!r} was replaced, rolled back or deleted"
    return ServiceError(409, "session_replaced", message)


def damaged(name: str, cause: object) -> ServiceError:
    message = (
        f"the stored state of session {name!r} is damaged ({cause}); "
        "restore a snapshot over it, or delete it"
    )
    return ServiceError(503, "session_damaged", message)
