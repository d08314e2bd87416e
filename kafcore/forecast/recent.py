"""A stream's history as series, and the forecast that joins what they say."""

import numpy as np

from kafcore.compiled.arrays import Array, Integers
from kafcore.forecast.series import Series, forecast_series
from kafcore.stream.clock import Clock, slot_time
from kafcore.stream.history import BLOCK_SECONDS, SLOTS, History, has_blocks
from kafcore.stream.times import DAY

_FEWEST_BLOCKS = 54  # a day and a little


def recent_values(past: History) -> Array:
    """Up to the latest slot with a value, and from the first."""
    ends = past.ends[0]
    values = np.full(SLOTS + int(min(ends.slot - ends.closed, SLOTS)), np.nan)
    values[:SLOTS] = np.roll(past.values, -int(ends.closed + 1) % SLOTS)
    values[-1] = ends.value
    return _from_first(values[-SLOTS:])


def _from_first(values: Array) -> Array:
    return values[np.isnan(values[:-1]).cumprod().sum() :]


def forecast_history(past: History, clock: Clock, steps: int, coverage: float) -> Array:
    """`forecast_series` for the slots after the clock's."""
    latest = past.ends[0].slot
    ahead = np.arange(1, steps + 1) + max(int(clock.position[0].slot - latest), 0)
    end = slot_time(clock, latest)
    every = 0.0 if np.isnan(end) else float(clock.every[0])
    series = Series(recent_values(past), every, end, clock.zone)
    out = forecast_series(series, ahead, coverage)
    if has_blocks(past, clock) and every:
        _hand_over_to_blocks(past, series, ahead, coverage, out)
    return out


def _hand_over_to_blocks(
    past: History, series: Series, ahead: Integers, coverage: float, out: Array
) -> None:
    """Far ahead, the means of blocks know more than the last slots, as they reach days back."""
    slots_know_the_day = SLOTS * series.every > 2 * DAY
    first = BLOCK_SECONDS * (8 if slots_know_the_day else 0.5)
    shares = np.clip(np.log(ahead * series.every / first) / np.log(4), 0, 1)
    if not shares.any():
        return
    block = int(past.ends[0].block)
    means = np.roll(past.blocks, -(block + 1) % len(past.blocks))
    if np.count_nonzero(~np.isnan(means)) < _FEWEST_BLOCKS:
        return
    blocks = Series(_from_first(means), BLOCK_SECONDS, (block + 0.5) * BLOCK_SECONDS, series.zone)

    def places(slots: Integers) -> Array:
        return (series.end + slots * series.every - blocks.end) / BLOCK_SECONDS

    coming = places(ahead)
    blocks_ahead = np.arange(max(int(coming[0]), 1), max(int(coming[-1]), 1) + 2)
    coarse = forecast_series(blocks, blocks_ahead, coverage)
    y, lower, upper = (np.interp(coming, blocks_ahead, row) for row in coarse[:3])
    # Single slots scatter around their block's mean.
    is_read = ~np.isnan(means)
    smooth = np.interp(
        places(np.arange(1 - len(series.values), 1)),
        np.arange(1 - len(means), 1)[is_read],
        means[is_read],
    )
    levels = [0.5 - coverage / 2, 0.5, 0.5 + coverage / 2]
    low, median, high = np.nanquantile(series.values - smooth, levels)
    below, above = np.hypot(y - lower, median - low), np.hypot(upper - y, high - median)
    out[:3] += shares * (np.array([y, y - below, y + above]) + median - out[:3])
