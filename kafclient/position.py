"""What a handle knows of its session, and the messages that it numbers from that."""

import re
import time
from collections import deque
from dataclasses import dataclass

from kafclient.errors import KafserveError
from kafclient.link import Link, session_path
from kafclient.results import Info
from kafclient.samples import Samples, to_json

_AT_RISK_SECONDS = 3.0  # a session that is not durable can lose one second


@dataclass(slots=True)
class Message:
    samples: Samples
    is_binary: bool = False
    after: int = 0
    stamp: float | None = None  # the time of samples that have none
    answered_at: float = 0.0

    @property
    def end(self) -> int:
        return self.after + len(self.samples)

    def encode(self, is_conditional: bool = True) -> bytes:
        after = self.after if is_conditional else None
        if self.is_binary:
            return self.samples.to_binary(after)
        return to_json(self.samples.as_json(after, self.stamp))


class Position:
    def __init__(self, link: Link, info: Info) -> None:
        self.link, self.path = link, session_path(info.name)
        self.step, self.config = info.step, info.config
        self._at_risk: deque[Message] = deque()

    def adopt(self, info: Info) -> Info:
        self.step, self.config = info.step, info.config
        return info

    async def describe(self) -> Info:
        return Info.from_json(await self.link.call("GET", self.path))

    def messages(self, samples: Samples, most_rows: int) -> list[Message]:
        whole = self.compact(Message(samples))
        pieces = whole.samples.pieces(most_rows, whole.is_binary)
        return [Message(piece, whole.is_binary) for piece in pieces]

    def compact(self, message: Message) -> Message:
        """Make a message binary if it can be. One with names can, once the session has them."""
        if not (message.is_binary or message.samples.is_single):
            message.samples = message.samples.in_order_of(self.config["inputs"])
            message.is_binary = message.samples.fits_binary(self.config)
        return message

    def note_answer(self, message: Message, step: int) -> None:
        self.step, samples = step, message.samples
        message.after = step - len(samples)
        if self.config["inputs"] is None and message.after == 0 and step:
            width = 0 if samples.u is None else samples.u.shape[1]
            self.config = self.config | {"inputs": samples.names or width}
        if not self.config["durable"]:
            message.answered_at = time.monotonic()
            self._at_risk.append(message)
            while self._at_risk[0].answered_at < message.answered_at - _AT_RISK_SECONDS:
                self._at_risk.popleft()

    def take_lost(self, step: int) -> list[Message]:
        """The answered messages that a crash took, given that the session is back at `step`.

        Without an outage there are none: someone has rolled it back or replaced it on purpose.
        """
        recent, self._at_risk = self._at_risk, deque()
        if not recent or recent[-1].answered_at > self.link.failed_at:
            return []
        return [message for message in recent if message.after >= step]

    def forget_answers(self) -> None:
        self._at_risk.clear()


def placed(error: KafserveError, applied: int) -> KafserveError:
    """The error of a message that followed `applied` rows of its batch."""
    if applied:
        text = re.sub(r"^row (\d+)", lambda row: f"row {int(row[1]) + applied}", str(error))
        error.args, error.applied = (f"{text} (the first {applied} rows were applied)",), applied
    return error
