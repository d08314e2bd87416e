"""2ˣ, sin and cos on lanes. The library's own are scalar calls, several times slower."""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.lanes import (
    WIDTH,
    Lanes,
    absolute,
    as_exponent,
    fma,
    load,
    polynomial,
    rint,
    splat,
    store,
    total,
    where_less,
)

# Adding this rounds x to k, and leaves the biased exponent of 2ᵏ⁻¹ in the low bits.
_SHIFT = 1.5 * 2**52 + 1022
# π in pieces short enough for their products with the quotient to be exact.
_PI = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_LARGEST_REDUCIBLE_ANGLE = 1e6

# Taylor series: of 2ʳ⁺¹ in r, and of sin(r)/r and cos(r) in r².
_twice_exp2 = polynomial([2 * math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1)])
_sinc = polynomial([(-1) ** n / math.factorial(2 * n + 1) for n in range(9, -1, -1)])
_cos = polynomial([(-1) ** n / math.factorial(2 * n) for n in range(10, -1, -1)])


@inlined
def exp2(x: Lanes) -> Lanes:
    """2ˣ = 2ᵏ⁻¹ · 2ʳ⁺¹ with |r| ≤ 1/2. It is 0 below -1021.5, as subnormals are slow."""
    x = where_less(x, -1022.0, -1022.0, where_less(1025.0, x, 1025.0, x))
    shifted = x + _SHIFT
    return _twice_exp2(x - (shifted - _SHIFT)) * as_exponent(shifted)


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
