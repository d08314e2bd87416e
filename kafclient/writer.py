"""Samples over HTTP, each applied once, whatever fails and whoever else writes.

Every message names the step it follows, so no copy of it can be applied twice. But the service
takes the same values at the same step for a retry, even if another writer sent them. So a repeated
reply counts only if an earlier reply was lost.
"""

import orjson

from kafclient.arguments import KEPT_STEPS, Columns
from kafclient.errors import KafserveError, OutcomeUnknown, StepConflict, Unavailable
from kafclient.exchange import Request
from kafclient.link import Outage, log
from kafclient.messages import NAMED, Message, Position
from kafclient.results import Result

_MOST_JSON_ROWS = 100
_MOST_LOST_RACES = 50


async def write(position: Position, samples: Columns) -> Result:
    if is_bulk := len(samples) > _MOST_JSON_ROWS:
        info = await position.describe()  # binary messages carry no names
        position.config, position.step = info.config, max(info.step, position.step)
        messages = position.messages(samples, KEPT_STEPS)
    else:
        messages = [Message(piece) for piece in samples.pieces(KEPT_STEPS, as_binary=False)]
    results: list[Result] = []
    try:
        for message in messages:
            results.append(
                await deliver(position, position.compact(message) if is_bulk else message)
            )
    except KafserveError as error:
        error.after(sum(len(result.y) for result in results))
        raise
    return Result.joined(results)


async def deliver(position: Position, message: Message) -> Result:
    outage, lost_races = Outage(position.link), 0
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
            if not is_repeat or outage.is_in_doubt:
                position.note_answer(message, result.step)
                return result
            position.step = result.step
        outage, lost_races = Outage(position.link), lost_races + 1


async def _post(position: Position, message: Message, is_conditional: bool) -> tuple[Result, bool]:
    path, body = f"{position.path}/samples", message.encode(is_conditional)
    if message.is_binary:
        request = Request("POST", path + NAMED, body, "application/octet-stream")
        reply = await position.link.attempt(request)
        return Result.from_binary(reply.body), reply.is_repeat
    reply = await position.link.attempt(Request("POST", path, body))
    answer = orjson.loads(reply.body)
    return Result.from_json(answer[-1] if isinstance(answer, list) else answer), reply.is_repeat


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
            await deliver(position, earlier)
