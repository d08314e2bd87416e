"""The loop over rows, written once and compiled for each kind of model.

    clock → features → filter → intervals → history → metrics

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
from kafcore.stream.layout import IS_SENT, LEARNT, STALE, TARGET, TIME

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
    """Process `rows` into `out`; return the rows done and why it stopped.

    With `is_label`, the one row is the late label of the row in `state.memo`. Off a clock, the row
    at which the loop stops has changed nothing.
    """
    state: State = follow(plan)
    model, scaler, raw, scaled = state.model, state.scaler, state.raw, state.scaled
    at, result, memo = state.clock.position[0], state.result[0], state.memo
    i, owes_next = 0, False
    while i < len(rows) or owes_next:
        row, coming = rows[min(i, len(rows) - 1)], at.slot + 1
        slot, t, is_stale, takes_row = coming, math.nan, False, i < len(rows)
        if takes_row and not is_in_range(row):
            return i, OUT_OF_RANGE
        if takes_row and len(times) and not is_label:
            t, is_stale = _time(state, times[i])
            takes_row = not (owes_next and clock.is_wrong_latest(state.clock, t))
            if takes_row and not is_stale:
                slot = _find_slot(state, t, owes_next)
                takes_row = slot == at.slot + 1 or (slot == at.slot and not owes_next)
                slot = slot if takes_row else at.slot + 1

        is_labelled = takes_row and is_label
        if is_labelled:
            assign(raw, memo)
        else:
            gather(state, row if takes_row else row[:0], slot)
        scaling.scale_inputs(scaler, raw, scaled)
        output = model.predict(scaled)
        y = scaling.unscale_target(scaler, output)
        half_width = intervals.half_width(state.intervals) if state.intervals.coverage else math.nan
        if owes_next:
            result.next, result.next_lower, result.next_upper = y, y - half_width, y + half_width
            _emit(state, out[i - 1])
        elif not takes_row:
            _feed_back(state, slot, features.within_reach(state.features, y), y)
        owes_next = False
        if not takes_row:
            continue

        if not is_bounded(y):
            return i, DIVERGING
        if mode in (PREDICT, FORECAST):
            out[i, 0] = y
            if mode == FORECAST:
                _feed_back(state, slot, y, y)
            i += 1
            continue

        d = kept = row[TARGET]
        result.ignored = STALE if is_stale else LEARNT
        if state.has_variance:
            result.variance = scaling.unscale_variance(scaler, model.output_variance())
        if not math.isnan(d) and not is_stale:
            if mode == LEARN and model.is_cramped():
                return i, CRAMPED
            kept = model.observe(scaled, d, y)
            if mode == LEARN:
                target = scaling.scale_target(scaler, d, output)
                if not model.learn(scaled, target, output):
                    return i, DIVERGING
                if scaler.enabled and scaling.track(scaler, raw, d, target - output):
                    scaling.adopt_moments(scaler, model)

        last = state.metrics.last[0]
        if is_labelled:
            y, half_width, last, slot = memo[_Y], memo[_HALF_WIDTH], memo[_LAST_TARGET], memo[_SLOT]
        else:
            metrics.count_missing(state.metrics, row[:TARGET])
            if is_stale:
                slot = math.nan
            else:
                clock.note_reading(state.clock, slot, t)
                features.keep_inputs(state.features, slot, raw)
            if i == len(rows) - 1 and math.isnan(d):
                assign(memo[:_Y], raw if scaler.enabled else scaled)
                memo[_Y], memo[_HALF_WIDTH] = y, half_width
                memo[_LAST_TARGET], memo[_SLOT] = last, slot
        result.y, result.e, result.size = y, d - y, model.size[0]
        result.lower, result.upper, result.outlier = y - half_width, y + half_width, 0.0
        if not math.isnan(d):
            if state.intervals.coverage and not is_stale:
                result.outlier = intervals.calibrate(state.intervals, d - y, half_width)
            seasonal = history.cycle_ago(state.history, state.clock, slot)
            metrics.count_target(state.metrics, result, d, last, seasonal)
        if not math.isnan(slot):
            _keep_target(state, slot, kept, y, is_labelled)

        owes_next = state.inputs == 0
        if not owes_next:
            _emit(state, out[i])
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
def _time(state: State, time: Array) -> tuple[float, bool]:
    """A row's time, as far as the clock cares, and whether the row is stale."""
    if not time[IS_SENT]:
        # An arrival can neither be stale nor show a stamp to be wrong.
        latest = state.clock.position[0].latest
        t = latest if time[TIME] < latest else time[TIME]
        return (t if clock.has_slots(state.clock) else math.nan), False
    keeps_time = clock.has_slots(state.clock) or len(state.clock.gaps) > 0
    return time[TIME], keeps_time and clock.is_past(state.clock, time[TIME])


@inlined
def _find_slot(state: State, t: float, owes_next: bool) -> float:
    """The slot of a reading. The stream moves toward it, once it has given the last `next`."""
    at = state.clock.position[0]
    if clock.is_wrong_latest(state.clock, t):
        features.undo_gap(state.features, state.clock)
        clock.go_back(state.clock)
    slot = clock.slot_at(state.clock, t)
    if slot > at.slot + 1 and at.slot == at.latest_slot and not owes_next:
        features.enter_gap(state.features, state.history, state.clock, slot)
    return slot


@inlined
def _feed_back(state: State, slot: float, value: float, y: float) -> None:
    """Fill a slot with its own prediction."""
    state.model.observe(state.scaled, y, y)
    features.keep_inputs(state.features, slot, state.raw)
    features.keep_stand_in(state.features, slot, value)
    state.clock.position[0].slot = slot


@inlined
def _keep_target(state: State, slot: float, d: float, y: float, is_label: bool) -> None:
    if math.isnan(d):
        is_bridged = clock.has_slots(state.clock)
        stand_in = features.within_reach(state.features, y) if is_bridged else math.nan
        features.keep_stand_in(state.features, slot, stand_in)
    else:
        mean = features.keep_target(state.features, slot, state.clock.position[0].slot, d)
        history.record(state.history, state.clock, slot, mean, is_label)


@inlined
def _emit(state: State, out: Array) -> None:
    for j in range(len(state.places)):
        out[j] = state.values[state.places[j]]
