"""The screen for inputs: a glitch gives way to the input's last sound value.

A value a little out of range may well be real, so it passes unless such values have lately been
glitches. The target then shows which it was.
"""

import math
from typing import NamedTuple, Self

from kafcore.compiled.arrays import Array, zeros
from kafcore.compiled.jit import inlined
from kafcore.compiled.linear import assign
from kafcore.filters.auto.columns import excess, has_moved, is_fault_code, note
from kafcore.filters.auto.context import PAST_TARGETS, regressor_count
from kafcore.filters.auto.records import Records, records
from kafcore.filters.auto.regression import Regression, estimate, variance
from kafcore.filters.auto.scalars import HUGE, TINY, within

_SOUND, _SUSPECT, _GLITCH = range(3)
_ABSURD = 20  # margins out of range
_SPIKES = 4
_WARY_STEPS = 2000
_RARE = 4  # deviations from the mean


class Findings:
    wariness: float  # near 1 if stray inputs have lately been glitches, near 0 if real
    # On the latest row:
    was_mistaken: float
    doubt: float  # the variance that stand-ins added to the prediction


class Screen(NamedTuple):
    findings: Records
    spikes: Array  # the latest that the target had, oldest first, each beside its stand-in
    regressors: Array  # scratch: those of the latest row, screened
    verdicts: Array  # scratch: on each of its inputs

    @classmethod
    def create(cls, inputs: int) -> Self:
        return cls(
            records(Findings), zeros(_SPIKES, 2), zeros(regressor_count(inputs)), zeros(inputs)
        )


@inlined
def sift(screen: Screen, columns: Records, row: Array) -> None:
    """Fill `regressors`."""
    x, inputs = screen.regressors, len(columns) - 1
    for j in range(inputs):
        column, x[j] = columns[j], row[j]
        stray = excess(column, row[j])
        screen.verdicts[j] = _SOUND
        if stray > 1 and not has_moved(column, row[j]):
            is_glitch = stray > _ABSURD or is_fault_code(column, row[j])
            screen.verdicts[j] = _GLITCH if is_glitch else _SUSPECT
            if is_glitch or screen.findings[0].wariness > 0.4:
                x[j] = column.admitted
        if stray > 0.5 and not column.strays:  # the input may be a lag of the target
            for k in range(_SPIKES):
                if row[j] == screen.spikes[k, 0] != 0:
                    x[j], screen.verdicts[j] = screen.spikes[k, 1], _GLITCH
    # A late label's context may hold a start-up value that has since been disowned.
    for j in range(inputs, len(x)):
        column = columns[j - inputs if j < len(x) - PAST_TARGETS else inputs]
        x[j] = math.nan if excess(column, row[j]) > _ABSURD and not column.strays else row[j]


@inlined
def review(
    screen: Screen, columns: Records, fit: Regression, row: Array, d: float, limit: float
) -> None:
    """Follows `sift`. If stray inputs matter enough, the fit's error shows if they were real."""
    findings, x = screen.findings[0], screen.regressors
    doubt = 0.0
    passed = withheld = 0.0  # the strays' effects on the linear prediction
    for j in range(len(columns) - 1):
        if screen.verdicts[j] != _SOUND:
            if x[j] == row[j]:
                passed += fit.weights[j] * (row[j] - columns[j].admitted)
            else:
                doubt += fit.weights[j] ** 2 * variance(fit, j)
                if row[j] != d:  # a fault code in both proves nothing
                    withheld += fit.weights[j] * (row[j] - x[j])

    findings.doubt = within(doubt, 0.0, HUGE)
    e = d - estimate(fit, x) if passed or withheld else 0.0
    effect, if_real, if_glitch = abs(passed + withheld), abs(e - withheld), abs(e + passed)
    is_decided = effect * effect > limit / 4 and min(if_real, if_glitch) < effect / 3
    findings.was_mistaken = is_decided and min(if_real, if_glitch) < abs(e) / 2
    if findings.wariness > 0.01:
        findings.wariness *= 1 - 1 / _WARY_STEPS
    if is_decided:
        findings.wariness += ((if_glitch < if_real) - findings.wariness) / 2
    for j in range(len(columns) - 1):
        if is_decided and screen.verdicts[j] != _SOUND:
            screen.verdicts[j] = _GLITCH if if_glitch < if_real else _SOUND
        if is_sound(screen, row, j):
            note(columns[j], row[j], row[j])
        elif not math.isnan(row[j]):
            note(columns[j], row[j], columns[j].admitted if x[j] == row[j] else x[j])


@inlined
def is_sound(screen: Screen, row: Array, j: int) -> bool:
    """Follows `review`. Whether input `j` belongs in its range, as a mere suspect does."""
    return bool(screen.verdicts[j] != _GLITCH and not math.isnan(row[j]))


@inlined
def note_spike(screen: Screen, value: float, stand_in: float, is_alone: bool) -> None:
    """Keep a target that was turned away. If it is not alone, the one before was no spike."""
    for k in range(_SPIKES - 1 if is_alone else 0):
        assign(screen.spikes[k], screen.spikes[k + 1])
    screen.spikes[-1, 0], screen.spikes[-1, 1] = value if is_alone else 0.0, stand_in


@inlined
def rarest_input(screen: Screen, columns: Records, linear: Regression) -> int:
    """The input that has just moved furthest from its mean within its range; -1 if none is far."""
    rarest, rarity = -1, float(_RARE**2)
    for j in range(len(columns) - 1):
        squared = (screen.regressors[j] - linear.mean[j]) ** 2 / (variance(linear, j) + TINY)
        if squared > rarity and not columns[j].strays and columns[j].last != columns[j].admitted:
            rarest, rarity = j, squared
    return rarest
