"""The loop over rows, written once and compiled for each kind of model."""

import math
from typing import Any, NamedTuple

from kafcore.compiled.arrays import Array
from kafcore.compiled.blocks import Work
from kafcore.compiled.jit import inlined
from kafcore.compiled.linear import assign, is_within
from kafcore.compiled.plan import Plan, follow
from kafcore.filters.base import LARGEST_SAMPLE, is_bounded
from kafcore.stream import scaling
from kafcore.stream.intervals import Intervals, calibrate, half_width
from kafcore.stream.lags import DelayLine, push, read_lags
from kafcore.stream.metrics import count_error, count_missing

# What to do with the rows.
LEARN, PAUSED, PREDICT, FORECAST = range(4)
# Why the loop stopped.
DONE, CRAMPED, OUT_OF_RANGE, DIVERGING = range(4)


class State(NamedTuple):
    model: Any
    scaler: scaling.Scaler
    line: DelayLine
    intervals: Intervals
    tally: Array
    held: Array  # the last value of each input, then of the target; NaN before the first
    has_variance: bool
    # The latest row's inputs, lags and context, then its y and half-width: what a late label needs.
    memo: Array
    raw: Array  # scratch: a row's inputs, lags and context
    scaled: Array  # scratch: the same in the model's units


def run_rows(plan: Plan, mode: int, rows: Array, out: Array, late: Array) -> tuple[int, int]:
    """Process `rows` (inputs, then target) into `out`; return the rows done and why it stopped.

    If `late` is not empty, it is the memo of an earlier row and `rows` holds that row's label.
    The row at which the loop stops has changed nothing.
    """
    state: State = follow(plan)
    count, inputs = len(rows), len(state.held) - 1
    model, scaler, raw, scaled = state.model, state.scaler, state.raw, state.scaled
    # With only lags for inputs, each row's `next` is the following row's y: hence one more turn.
    gives_next = inputs == 0 and mode != PREDICT
    for i in range(count + gives_next):
        is_late = len(late) > 0 and i == 0
        if i < count and not _in_range(rows[i]):
            return i, OUT_OF_RANGE
        if is_late:
            assign(raw, late)
        else:
            _gather(state, rows[min(i, count - 1)])
        scaling.scale_inputs(scaler, raw, scaled)
        output = model.predict(scaled)
        y = scaling.unscale_target(scaler, output)
        if gives_next and i > 0:
            out[i - 1, 2] = y
        if i == count:
            break
        if not is_bounded(y):
            return i, DIVERGING
        result = out[i]
        result[0] = late[-2] if is_late else y
        if mode == PREDICT:
            continue
        if state.has_variance:
            result[-2] = scaling.unscale_variance(scaler, model.output_variance())

        d = cleaned = y if mode == FORECAST else rows[i, inputs]
        if not math.isnan(d):
            if mode == LEARN and model.is_cramped():
                return i, CRAMPED
            cleaned = model.observe(scaled, d, y)
            if mode == LEARN:
                target = scaling.scale_target(scaler, d, output)
                if not model.learn(scaled, target, output):
                    return i, DIVERGING
                if scaler.enabled and scaling.track(scaler, raw, d, target - output):
                    scaling.adopt_moments(scaler, model)

        width = late[-1] if is_late else half_width(state.intervals)
        _score(state, d, width, result, 2 + gives_next)
        result[-1] = model.size[0]
        if not is_late:
            _hold_inputs(state, rows[i])
            push(state.line, cleaned)
            if i == count - 1:
                assign(state.memo, raw if scaler.enabled else scaled)
                state.memo[-2], state.memo[-1] = y, width
    return count, DONE


def predict_blocks(plan: Plan, rows: Array, out: Array, work: Work) -> bool:
    """The outputs that `run_rows` predicts, a block at a time. False where it would stop."""
    state: State = follow(plan)
    is_bare = rows.shape[1] == len(state.raw) == len(state.held) - 1  # nothing but inputs
    for first in range(0, len(rows), len(work.inputs)):
        block, inputs = rows[first : first + len(work.inputs)], work.inputs
        is_ready = is_bare and is_within(block.reshape(block.size), LARGEST_SAMPLE)
        if is_ready and not state.scaler.enabled and len(block) == len(inputs):
            inputs = block
        else:
            for r in range(len(block)):
                if not is_ready:
                    if not _in_range(block[r]):
                        return False
                    _gather(state, block[r])
                scaling.scale_inputs(state.scaler, block[r] if is_ready else state.raw, inputs[r])
        outputs = out[first : first + len(block)]
        state.model.predict_block(inputs, work, outputs)
        for r in range(len(block)):
            outputs[r] = scaling.unscale_target(state.scaler, outputs[r])
            if not is_bounded(outputs[r]):
                return False
    return True


@inlined
def _in_range(row: Array) -> bool:
    too_large = False
    for j in range(len(row)):
        too_large |= abs(row[j]) > LARGEST_SAMPLE
    return not too_large


@inlined
def _gather(state: State, row: Array) -> None:
    inputs = len(state.held) - 1
    for j in range(inputs):
        state.raw[j] = state.held[j] if math.isnan(row[j]) else row[j]
    read_lags(state.line, state.raw[inputs : inputs + len(state.line.lags)])
    state.model.recall(state.raw)


@inlined
def _hold_inputs(state: State, row: Array) -> None:
    missing = 0
    for j in range(len(row) - 1):
        missing += math.isnan(row[j])
        state.held[j] = state.raw[j]
    count_missing(state.tally, missing)


@inlined
def _score(state: State, d: float, width: float, result: Array, interval_column: int) -> None:
    y = result[0]
    e = result[1] = d - y
    outlier = False
    if not math.isnan(d):
        if state.intervals.coverage:
            outlier = calibrate(state.intervals, e, width)
        naive_error = d if math.isnan(state.held[-1]) else d - state.held[-1]
        count_error(state.tally, e, naive_error, y - width <= d <= y + width, outlier)
        state.held[-1] = d
    if state.intervals.coverage:
        result[interval_column], result[interval_column + 1] = y - width, y + width
        result[interval_column + 2] = outlier
