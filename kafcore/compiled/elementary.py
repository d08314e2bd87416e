"""2ˣ, sin and cos on lanes. The library's own are scalar calls, several times slower."""

import math

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.lanes import (
    WIDTH,
    Lanes,
    absolute,
    as_exponent,
    fma,
    load,
    load_unchecked,
    polynomial,
    rint,
    splat,
    store,
    store_unchecked,
    total,
    where_less,
)

# Adding this rounds x to k, and leaves the biased exponent of 2ᵏ⁻¹ in the low bits.
_SHIFT = 1.5 * 2**52 + 1022
# π in pieces short enough for their products with the quotient to be exact.
_PI = (3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21)
_LARGEST_REDUCIBLE_ANGLE = 1e6

# Taylor series: of 2ʳ⁺¹ in r, and of sin(r)/r and cos(r) in r².
_TWICE_EXP2 = np.array([2 * math.log(2) ** n / math.factorial(n) for n in range(12, -1, -1)])
_twice_exp2 = polynomial(_TWICE_EXP2.tolist())
_sinc = polynomial([(-1) ** n / math.factorial(2 * n + 1) for n in range(9, -1, -1)])
_cos = polynomial([(-1) ** n / math.factorial(2 * n) for n in range(10, -1, -1)])


@inlined
def _reduced(x: Lanes) -> tuple[Lanes, Lanes]:
    """r and 2ᵏ⁻¹, where x = k + r and |r| ≤ 1/2."""
    x = where_less(x, -1022.0, -1022.0, x)
    x = where_less(1025.0, x, 1025.0, x)
    shifted = x + _SHIFT
    return x - (shifted - _SHIFT), as_exponent(shifted)


@inlined
def exp2(x: Lanes) -> Lanes:
    """2ˣ = 2ᵏ⁻¹ · 2ʳ⁺¹. It is 0 below -1021.5, as subnormals are slow."""
    r, power = _reduced(x)
    return _twice_exp2(r) * power


@inlined
def exp2_of_all(rate: float, x: Array, out: Array) -> None:
    """outᵢ = `exp2`(rate · xᵢ). Horner's rule waits for each product, so three take turns."""
    in_threes = len(out) // (3 * WIDTH) * (3 * WIDTH)
    for i in range(0, in_threes, 3 * WIDTH):
        r, r_power = _reduced(load_unchecked(x, i) * rate)
        s, s_power = _reduced(load_unchecked(x, i + WIDTH) * rate)
        t, t_power = _reduced(load_unchecked(x, i + 2 * WIDTH) * rate)
        a = b = c = splat(_TWICE_EXP2[0])
        for n in range(1, len(_TWICE_EXP2)):  # written out, LLVM would finish each in turn
            term = _TWICE_EXP2[n]
            a, b, c = fma(a, r, term), fma(b, s, term), fma(c, t, term)
        store_unchecked(out, i, a * r_power)
        store_unchecked(out, i + WIDTH, b * s_power)
        store_unchecked(out, i + 2 * WIDTH, c * t_power)
    for i in range(in_threes, len(out), WIDTH):
        store(out, i, exp2(load(x, i) * rate))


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
