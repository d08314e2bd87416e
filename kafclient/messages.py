"""What a handle knows of its session, and the messages that it numbers from that."""

import time
from collections import deque
from dataclasses import dataclass

from kafclient.arguments import Columns, Sample, to_json
from kafclient.link import Link, session_path
from kafclient.results import Info

NAMED = "?columns=named"  # asks for binary replies that say what their columns are
_AT_RISK_SECONDS = 3.0  # a session that is not durable can lose one second


@dataclass(slots=True)
class Message:
    samples: Columns | list[Sample]
    is_binary: bool = False
    after: int = 0
    answered_at: float = 0.0

    @property
    def end(self) -> int:
        return self.after + len(self.samples)

    def encode(self, is_conditional: bool = True) -> bytes:
        after = {"after": self.after} if is_conditional else {}
        if isinstance(self.samples, list):
            first, *others = self.samples
            return to_json([first | after, *others] if others else first | after)
        if self.is_binary:
            return self.samples.to_binary(after.get("after"))
        return to_json(self.samples.as_json() | after)

    @property
    def inputs(self) -> list[str] | int:
        """What a session that has no inputs yet takes them to be."""
        if isinstance(self.samples, Columns):
            return self.samples.names or self.samples.width
        u = self.samples[0].get("u", ())
        return list(u) if isinstance(u, dict) else len(u)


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

    def messages(self, samples: Columns, most_rows: int) -> list[Message]:
        is_binary = self.compact(Message(samples)).is_binary
        return [Message(piece) for piece in samples.pieces(most_rows, is_binary)]

    def compact(self, message: Message) -> Message:
        """Make a message binary if it can be, which takes knowing the session's inputs."""
        if isinstance(message.samples, Columns) and not message.is_binary:
            ordered = message.samples.in_order_of(self.config["inputs"])
            if ordered.fits_binary(self.config["inputs"]):
                message.samples, message.is_binary = ordered, True
        return message

    def note_answer(self, message: Message, step: int) -> None:
        self.step, message.after = step, step - len(message.samples)
        if self.config["inputs"] is None and message.after == 0 and step:
            self.config = self.config | {"inputs": message.inputs}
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
