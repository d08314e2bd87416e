"""Small rules that several parts of `auto` share."""

from kafcore.compiled.jit import inlined

TINY = 1e-200  # a floor for squares
HUGE = 1e250  # and a ceiling


@inlined
def within(value: float, low: float, high: float) -> float:
    """NaN becomes `low`."""
    return min(value, high) if value > low else low


@inlined
def fading_rate(window: float, haste: float, steps: float) -> float:
    """1/window in the end, but faster at first, so that the untrained steps soon fade."""
    return min(1.0, max(1 / window, haste / steps))


@inlined
def is_milestone(count: int, longest_gap: int) -> bool:
    """True at powers of two, and at multiples of `longest_gap`."""
    return count & (count - 1) == 0 or count % longest_gap == 0
