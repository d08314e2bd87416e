"""The loop over rows, written once and compiled for each kind of model.

    clock → features → cleaning → filter → intervals → history → metrics

A turn of the loop predicts one slot. Most turns take a row. The others bridge an empty slot, or
look ahead for the last row's `next`.
"""

import math
from typing import Any, NamedTuple

from kafcore.compiled.arrays import Array, Integers
from kafcore.compiled.jit import inlined
from kafcore.compiled.linear import assign
from kafcore.compiled.plan import Plan, follow
from kafcore.compiled.records import Records
from kafcore.filters.base import LARGEST_SAMPLE, is_bounded
from kafcore.stream import clock, features, history, intervals, metrics, scaling
from kafcore.stream.layout import FAULT, IS_SENT, LEARNT, SPIKE, STALE, TARGET, TIME

# What to do with the rows.
LEARN, PAUSED, PREDICT, FORECAST = range(4)
# Why the loop stopped.
DONE, CRAMPED, OUT_OF_RANGE, DIVERGING = range(4)
# A memo holds a row's features, and ends with these. Its late label needs them.
MEMO_TAIL = 4
_Y, _HALF_WIDTH, _LAST_TARGET, _SLOT = range(-MEMO_TAIL, 0)


class State(NamedTuple):
    model: Any
    clock: clock.Clock
    features: features.Features
    cleaner: Any  # a `Cleaner`, or just a `Gauge`
    scaler: scaling.Scaler
    intervals: intervals.Intervals
    history: history.History
    metrics: metrics.Metrics
    inputs: int
    has_variance: bool
    memo: Array  # of the last row
    raw: Array  # scratch: a row's features and the model's context
    scaled: Array  # scratch: the same in the model's units
    result: Records  # scratch: one row's results, by name
    values: Array  # the same, by place
    places: Integers  # of the columns that the stream has


def run_rows(
    plan: Plan, mode: int, rows: Array, times: Array, out: Array, is_label: bool
) -> tuple[int, int]:
    """Process `rows` into `out`; return the row at which it stopped, and why.

    With `is_label`, the one row is the late label of the row in `state.memo`. A value out of range
    stops it before any row. Off a clock, the row at which it stops has changed nothing.
    """
    state: State = follow(plan)
    at, result = state.clock.position[0], state.result[0]
    for i in range(len(rows)):
        if not is_in_range(rows[i]):
            return i, OUT_OF_RANGE
    i, owes_next = 0, False
    while i < len(rows) or owes_next:
        row = rows[min(i, len(rows) - 1)]
        slot, t, is_stale, takes_row = at.slot + 1, math.nan, False, i < len(rows)
        if takes_row and len(times) and not is_label:
            t, is_stale = _time(state, times[i], not math.isnan(row[TARGET]))
            takes_row = not (owes_next and clock.is_wrong_latest(state.clock, t))
            if takes_row and not is_stale:
                slot = _find_slot(state, t, owes_next)
                takes_row = slot == at.slot + 1 or (slot == at.slot and not owes_next)
                slot = slot if takes_row else at.slot + 1

        if takes_row and is_label:
            assign(state.raw, state.memo)
        else:
            gather(state, row if takes_row else row[:0], slot)
            if takes_row and mode <= PAUSED:
                state.cleaner.sift(state.raw, state.features.held)
        output, y, half_width = _predict(state)
        if owes_next:
            result.next, result.next_upper = y, y + half_width
            result.next_lower = state.cleaner.floored(y - half_width)
            _emit(state, out[i - 1])
        elif not takes_row:
            stand_in = features.bridge(state.features, state.history, state.clock, slot, y)
            _feed_back(state, slot, stand_in)
        owes_next = False
        if not takes_row:
            continue
        if not is_bounded(y):
            return i, DIVERGING

        if mode <= PAUSED:
            d, result.ignored = row[TARGET], STALE
            if state.has_variance:
                variance = state.model.output_variance()
                result.variance = scaling.unscale_variance(state.scaler, variance)
            if not is_stale:
                if mode == LEARN and not math.isnan(d) and state.model.is_cramped():
                    return i, CRAMPED
                _clean(state, d, y, is_label)
                if mode == LEARN and not _learn(state, d, output):
                    return i, DIVERGING
                state.cleaner.settle(d, y)
            if not is_label:
                _note_row(state, row, math.nan if is_stale else slot, t, y, half_width)
            _answer(state, d, y)
            owes_next = state.inputs == 0
            if not owes_next:
                _emit(state, out[i])
        else:
            out[i, -1] = state.model.doubt()  # if there is room for it
            out[i, 0] = y
            if mode == FORECAST:
                _feed_back(state, slot, y)
        i += 1
    return i, DONE


@inlined
def is_in_range(row: Array) -> bool:
    too_large = False
    for j in range(len(row)):
        too_large |= abs(row[j]) > LARGEST_SAMPLE
    return not too_large


@inlined
def gather(state: State, row: Array, slot: float) -> None:
    features.gather(state.features, state.history, state.clock, row, slot, state.raw)
    state.model.recall(state.raw)


@inlined
def _time(state: State, time: Array, has_target: bool) -> tuple[float, bool]:
    """A row's time, as far as the clock cares, and whether the row is stale."""
    if not time[IS_SENT]:
        # An arrival can neither be stale nor show a stamp to be wrong.
        latest = state.clock.position[0].latest
        t = latest if time[TIME] < latest else time[TIME]
        return (t if clock.has_slots(state.clock) else math.nan), False
    keeps_time = clock.has_slots(state.clock) or len(state.clock.gaps) > 0
    return time[TIME], keeps_time and clock.is_past(state.clock, time[TIME], has_target)


@inlined
def _find_slot(state: State, t: float, owes_next: bool) -> float:
    """The slot of a reading. The stream moves toward it, once it has given the last `next`."""
    at = state.clock.position[0]
    if clock.is_wrong_latest(state.clock, t):
        clock.go_back(state.clock, t)
        features.undo_gap(state.features, state.history, state.clock)
    slot = clock.slot_at(state.clock, t)
    if slot > at.slot + 1 and at.slot == at.latest_slot and not owes_next:
        features.enter_gap(state.features, state.history, state.clock, slot)
    return slot


@inlined
def _predict(state: State) -> tuple[float, float, float]:
    """The output in the model's units and in the target's, and the half-width of its interval."""
    scaling.scale_inputs(state.scaler, state.raw, state.scaled)
    output = state.model.predict(state.scaled)
    y = state.cleaner.floored(scaling.unscale_target(state.scaler, output))
    return output, y, intervals.half_width(state.intervals, y) * state.model.doubt()


@inlined
def _feed_back(state: State, slot: float, value: float) -> None:
    """Fill a slot with its own prediction."""
    state.model.observe_gap(state.scaled, True)
    features.keep_inputs(state.features, slot, state.raw)
    features.keep_stand_in(state.features, slot, value)
    state.clock.position[0].slot = slot


@inlined
def _clean(state: State, d: float, y: float, is_label: bool) -> None:
    """Judge the row, and let the model and the delay line hear the verdict."""
    cleaner, verdict = state.cleaner, state.cleaner.verdict[0]
    cleaner.judge(state.raw, d, y, state.model.doubt(), is_label)
    state.result[0].ignored = verdict.ignored
    if verdict.revision or verdict.shift:
        features.amend(state.features, verdict.revision, verdict.shift)
    if math.isnan(d) or verdict.ignored == FAULT:
        is_fed_back = clock.has_slots(state.clock) or verdict.ignored == FAULT
        state.model.observe_gap(state.scaled, is_fed_back)
    else:
        state.model.observe(state.scaled, d, verdict.weight, cleaner.noise[0].power)


@inlined
def _learn(state: State, d: float, output: float) -> bool:
    """False if the model would diverge."""
    model, scaler = state.model, state.scaler
    if math.isnan(d) or state.result[0].ignored != LEARNT:
        return True
    if state.cleaner.brief(model):
        features.start_afresh(state.features)
    target = scaling.scale_target(scaler, d, output)
    if not model.learn(state.scaled, target, output):
        return False
    if scaler.enabled and scaling.track(scaler, state.raw, d, target - output):
        scaling.adopt_moments(scaler, model)
    return True


@inlined
def _note_row(state: State, row: Array, slot: float, t: float, y: float, half_width: float) -> None:
    """Keep a new row's time and inputs, and write its memo. A stale row has no slot."""
    metrics.count_missing(state.metrics, row[:TARGET])
    if not math.isnan(slot):
        clock.note_reading(state.clock, slot, t, not math.isnan(row[TARGET]))
        features.keep_inputs(state.features, slot, state.raw)
    memo = state.memo
    if math.isnan(row[TARGET]):
        assign(memo[:_Y], state.raw if state.scaler.enabled else state.scaled)
    memo[_Y], memo[_HALF_WIDTH], memo[_SLOT] = y, half_width, slot
    memo[_LAST_TARGET] = state.metrics.last[0]


@inlined
def _answer(state: State, d: float, stand_in: float) -> None:
    """Fill in the results from the memo, score them, and keep the target or what stands in."""
    result, memo, cleaner = state.result[0], state.memo, state.cleaner
    y, half_width, slot = memo[_Y], memo[_HALF_WIDTH], memo[_SLOT]
    result.y, result.e, result.size = y, d - y, state.model.size[0]
    result.lower, result.upper, result.outlier = cleaner.floored(y - half_width), y + half_width, 0
    if not math.isnan(d):
        if state.intervals.coverage and result.ignored != STALE:
            verdict = cleaner.verdict[0]
            result.outlier = verdict.is_outlier and not abs(d - y) <= half_width
            if result.ignored != FAULT and not math.isnan(memo[_LAST_TARGET]):
                intervals.calibrate(state.intervals, y, d - y, half_width, verdict.error)
        seasonal = math.nan if state.inputs else history.cycle_ago(state.history, state.clock, slot)
        metrics.count_target(state.metrics, result, d, memo[_LAST_TARGET], seasonal)
    if not math.isnan(slot):
        _keep_target(state, slot, d, stand_in)


@inlined
def _keep_target(state: State, slot: float, d: float, stand_in: float) -> None:
    result = state.result[0]
    if result.ignored != LEARNT or (math.isnan(d) and clock.has_slots(state.clock)):
        d = math.nan if result.ignored == FAULT else d
        stand_in = features.within_range(state.features, stand_in)
    else:
        stand_in = d
    if math.isnan(d):
        features.keep_stand_in(state.features, slot, stand_in)
    else:
        mean = features.keep_target(state.features, slot, state.clock.position[0].slot, stand_in)
        if result.ignored == SPIKE:  # forecasts must know that a series is spiky
            mean = features.within_range(state.features, d)
        history.record(state.history, state.clock, slot, mean)


@inlined
def _emit(state: State, out: Array) -> None:
    for j in range(len(state.places)):
        out[j] = state.values[state.places[j]]
