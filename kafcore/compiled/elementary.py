"""exp, sin and cos on lanes. The library's own are scalar calls, several times slower."""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.lanes import (
    WIDTH,
    Lanes,
    absolute,
    fma,
    load,
    polynomial,
    power_of_two,
    rint,
    splat,
    store,
    total,
    where_less,
)

# ln 2 and π in pieces short enough for their products with the quotient to be exact.
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_PI = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_LARGEST_REDUCIBLE_ANGLE = 1e6

# Taylor series: of 2eʳ in r, and of sin(r)/r and cos(r) in r².
_twice_exp = polynomial([2 / math.factorial(n) for n in range(12, -1, -1)])
_sinc = polynomial([(-1) ** n / math.factorial(2 * n + 1) for n in range(9, -1, -1)])
_cos = polynomial([(-1) ** n / math.factorial(2 * n) for n in range(10, -1, -1)])


@inlined
def exp(x: Lanes) -> Lanes:
    """eˣ = 2ᵏ⁻¹ · 2eʳ with |r| ≤ ln(2)/2. It is 0 below -708, as subnormals are slow."""
    bounded = where_less(x, -708.0, 0.0, where_less(710.0, x, 710.0, x))
    k = rint(bounded * (1 / math.log(2)))
    r = fma(k, -_LN2[1], fma(k, -_LN2[0], bounded))
    return where_less(x, -708.0, 0.0, _twice_exp(r) * power_of_two(k - 1.0))


@compiled
def sincos(angles: Array, sines: Array, cosines: Array) -> None:
    """With x = kπ + r and |r| ≤ π/2, sin x = (-1)ᵏ sin r, and likewise cos x."""
    too_large = splat(0.0)
    for i in range(0, len(angles), WIDTH):
        x = load(angles, i)
        too_large = where_less(_LARGEST_REDUCIBLE_ANGLE, absolute(x), 1.0, too_large)
        k = rint(x * (1 / math.pi))
        r = fma(k, -_PI[2], fma(k, -_PI[1], fma(k, -_PI[0], x)))
        sign = fma(absolute(fma(rint(k * 0.5), -2.0, k)), -2.0, 1.0)
        store(sines, i, _sinc(r * r) * (r * sign))
        store(cosines, i, _cos(r * r) * sign)
    if total(too_large) > 0:
        for i in range(len(angles)):
            if abs(angles[i]) > _LARGEST_REDUCIBLE_ANGLE:
                sines[i], cosines[i] = math.sin(angles[i]), math.cos(angles[i])
