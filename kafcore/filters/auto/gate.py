"""The gate for targets: it tells spikes and fault codes from true changes.

A surprise is an error beyond a limit. It counts for little, unless it is the third in a row at one
level, or the level is a familiar one and surprises have lately lasted, or it is an event: much the
same error as the last time that the same input had a rare value.
"""

import math

from kafcore.compiled.jit import inlined
from kafcore.filters.auto.columns import Column, excess
from kafcore.filters.auto.scalars import TINY

LEAST_WEIGHT = 1e-6
_FIRST_GATED_STEP = 5


class Gate:
    noise: float  # the recent mean squared error
    error: float  # the last one
    surprises: float  # in a row, at one level
    credit: float  # near 1 if surprises have lately lasted, near 0 if not
    event_input: float  # the last rare input to come with a surprise
    event_error: float
    weight: float  # of the latest target, from 0 to 1


@inlined
def error_limit(gate: Gate, spread: float, steps: float) -> float:
    """The largest squared error that is no surprise: 4 usual errors, or 1.5 deviations."""
    if steps < _FIRST_GATED_STEP or spread == 0:
        return math.inf
    return max(16 * gate.noise, 2.25 * spread * spread) + TINY


@inlined
def follow_up(gate: Gate, target: Column, d: float) -> bool:
    """Note whether a first surprise has lasted. True if it was believed, and `d` undoes it."""
    if gate.surprises != 1:
        return False
    from_surprise, from_before = abs(d - target.last), abs(d - target.last + gate.error)
    gate.credit += ((from_surprise < from_before / 2) - gate.credit) / 2
    return gate.weight > 0.5 and from_before < from_surprise / 2


@inlined
def let_through(gate: Gate, weight: float) -> None:
    gate.weight, gate.surprises = weight, 0.0


@inlined
def weigh_surprise(gate: Gate, target: Column, d: float, e: float, limit: float, rare: int) -> None:
    """`rare` is the place of an input with a rare value, or -1."""
    agrees = e * gate.error > 0 and abs(d - target.last) < abs(e) / 2
    gate.surprises = gate.surprises + 1 if agrees else 1.0
    is_real = gate.surprises >= 3 or (gate.credit > 0.6 and excess(target, d) < 0.25)
    if rare >= 0:
        is_real |= gate.event_input == rare and abs(e - gate.event_error) < abs(e) / 2
        gate.event_input, gate.event_error = rare, e
    weight = 1.0 if is_real else math.exp(1 - e * e / limit)
    gate.weight = weight if weight > LEAST_WEIGHT else 0.0
