"""What keeps a socket's messages in order and without a gap, while several are under way."""

import asyncio
from dataclasses import dataclass

from kafcore import Stream
from service import errors


@dataclass(slots=True)
class Binding:
    """Ties a sender to one life of a session, and to the replies that it has had."""

    epoch: int
    has_lost_samples: bool = False  # a failed commit took back some that were answered

    def check(self, name: str, epoch: int | None) -> None:
        if epoch != self.epoch:
            raise errors.replaced(name)
        if self.has_lost_samples:
            raise errors.StoreError(f"the latest samples of session {name!r} were not stored")


class PlaceInLine:
    """Lets messages be applied before the previous ones are stored.

    That is safe on the very stream that holds the previous ones: a failed commit drops the stream,
    and fails all that was staged on it since.
    """

    def __init__(self, previous: "PlaceInLine | None") -> None:
        self.previous = previous  # None once that is stored
        self.is_passed = asyncio.Event()  # its messages are applied, or it has ended
        self._stream: Stream | None = None

    async def wait(self) -> None:
        if self.previous:
            await self.previous.is_passed.wait()

    def is_due(self, stream: Stream) -> bool:
        return self.previous is None or self.previous._stream is stream

    def pass_on(self, stream: Stream) -> None:
        self._stream = stream
        self.is_passed.set()
