"""Samples over HTTP, each applied once, whatever fails and whoever else writes.

Every message names the step it follows, so no copy of it can be applied twice. But the service
takes the same values at the same step for a retry, even if another writer sent them. So a repeated
reply counts only if an earlier reply was lost and, for JSON, history shows the message's own time.
"""

import time

import orjson

from kafclient.errors import KafserveError, OutcomeUnknown, StepConflict, Unavailable
from kafclient.link import Outage, log
from kafclient.position import Message, Position, placed
from kafclient.results import Result
from kafclient.samples import KEPT_STEPS, Samples

_MOST_STAMPED_ROWS = 100
_MOST_LOST_RACES = 50
_BINARY = {"Content-Type": "application/octet-stream"}


async def write(position: Position, samples: Samples) -> Result:
    if is_bulk := len(samples) > _MOST_STAMPED_ROWS:
        info = await position.describe()  # binary messages carry no time and no names
        position.config, position.step = info.config, max(info.step, position.step)
        messages = position.messages(samples, KEPT_STEPS)
    else:
        messages = [Message(piece) for piece in samples.pieces(KEPT_STEPS, as_binary=False)]
    results: list[Result] = []
    try:
        for message in messages:
            if is_bulk:
                position.compact(message)
            results.append(await _deliver(position, message))
    except KafserveError as error:
        placed(error, sum(len(result.y) for result in results))
        raise
    return Result.joined(results)


async def _deliver(position: Position, message: Message) -> Result:
    outage, lost_races = Outage(position.link), 0
    message.stamp = message.stamp or time.time()
    while True:
        message.after = position.step
        # A writer that never pauses would win every race. Going last gives up the right to retry.
        is_conditional = outage.is_in_doubt or lost_races < _MOST_LOST_RACES
        try:
            result, is_repeat = await _post(position, message, is_conditional)
        except Unavailable as error:
            if isinstance(error, OutcomeUnknown) and not is_conditional:
                raise
            await outage.wait(error)
            continue
        except StepConflict as conflict:
            await _catch_up(position, message, conflict.step or 0, outage)
        else:
            if not is_repeat or (outage.is_in_doubt and await _is_ours(position, message)):
                position.note_answer(message, result.step)
                return result
            position.step = result.step
        outage, lost_races = Outage(position.link), lost_races + 1


async def _post(position: Position, message: Message, is_conditional: bool) -> tuple[Result, bool]:
    response = await position.link.attempt(
        "POST",
        f"{position.path}/samples",
        content=message.encode(is_conditional),
        headers=_BINARY if message.is_binary else None,
    )
    is_repeat = "kafserve-repeat" in response.headers
    if message.is_binary:
        return Result.from_binary(response.content), is_repeat
    return Result.from_json(orjson.loads(response.content)), is_repeat


async def _catch_up(position: Position, message: Message, step: int, outage: Outage) -> None:
    """Move to the step at which the session turned out to be."""
    position.step = step
    if outage.is_in_doubt and step - message.after > KEPT_STEPS:
        text = "other writers have gone too far to tell whether the message was applied"
        raise OutcomeUnknown(text, "step_conflict", step=step)
    if step < message.after:
        if not (lost := position.take_lost(step)):
            log.warning("%s went back from step %d to %d", position.path, message.after, step)
        for earlier in lost:
            await _deliver(position, earlier)


async def _is_ours(position: Position, message: Message) -> bool:
    samples = message.samples
    if message.is_binary or not len(samples):
        return True
    try:
        found = await position.link.call(
            "GET", f"{position.path}/history", after=message.after, limit=1
        )
    except Unavailable as error:
        raise OutcomeUnknown(str(error), error.code, error.status) from error
    sent = message.stamp if samples.t is None else samples.t[0]
    return found["step"] != [message.after + 1] or found["t"] == [sent] or sent != sent
