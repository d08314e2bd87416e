"""What each expert would have forecast, from a given slot for a given later one."""

from kafcore.compiled.arrays import Array, Integers
from kafcore.compiled.lanes import WIDTH, fma, load, store
from kafcore.forecast.entry import entry
from kafcore.forecast.smoothing import clipped


@entry
def look_up_plain(levels: Array, held: Array, origins: Integers, out: Array) -> None:
    """Fill the first columns: the levels at each origin, and the values just before it."""
    for i in range(len(origins)):
        store(out[i], 0, load(levels[origins[i]], 0))
        store(out[i], WIDTH, load(held, origins[i]))


@entry
def look_up_seasonal(
    tables: Array,
    lags: Integers,
    repeat: int,
    margin: int,
    zero: float,
    scaling: Array,
    origins: Integers,
    targets: Integers,
    column: int,
    out: Array,
) -> None:
    """Fill eight columns: the latest known shape at each target's phase, plus the origin's rest.

    Where `scaling` is 1, the rest grows with the shape's height above `zero`.
    """
    shapes, due, rest, scales = tables[0], tables[1], tables[2], load(scaling, 0)
    for i in range(len(origins)):
        origin, slot = origins[i], targets[i]
        if slot - origin > repeat:
            slot -= (slot - origin - 1) // repeat * repeat
        while slot > origin - margin and slot >= lags[slot]:
            slot -= lags[slot]
        shape = load(shapes[min(slot, max(origin - margin, 0))], 0)
        ratio = clipped((shape - zero) / (load(due[origin], 0) - zero), 0.0, 3.0)
        gain = fma(scales, ratio - 1.0, 1.0)
        store(out[i], column, fma(gain, load(rest[origin], 0), shape))
