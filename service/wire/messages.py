"""A message of samples, and what comes of it."""

import enum
from collections.abc import Callable

import msgspec
import numpy as np

from kafcore import Config
from kafcore.compiled.arrays import Array
from kafcore.stream.rows import Batch
from service.errors import ServiceError


class Form(enum.Enum):
    """How a message is written. Its reply is written alike."""

    SINGLE = enum.auto()
    COLUMNS = enum.auto()
    ARRAY = enum.auto()
    LINES = enum.auto()
    BINARY = enum.auto()


class Message(msgspec.Struct, gc=False):
    form: Form
    count: int
    batch: Batch | Callable[[Config], Batch]  # the latter needs the session's inputs
    after: int | None = None
    times: Array | float | None = None  # NaN or None: on arrival
    has_ids: bool = False

    def batch_for(self, config: Config) -> Batch:
        return self.batch if isinstance(self.batch, Batch) else self.batch(config)

    def conflict(self, step: int, reason: str) -> ServiceError:
        text = f"the message follows step {self.after}, but the session is at {step} and {reason}"
        return ServiceError(409, "step_conflict", text, step=step)

    def times_or(self, now: float) -> Array | float:
        if self.times is None:
            return now
        if isinstance(self.times, float):
            return self.times
        return np.where(np.isnan(self.times), now, self.times)


class Answer(msgspec.Struct, gc=False):
    step: int  # of the last row
    columns: tuple[str, ...]
    results: Array
    is_repeat: bool = False


Outcome = Answer | ServiceError
