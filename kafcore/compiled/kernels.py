"""The dictionary scan. Centres are the columns of a matrix, so that lanes run across centres."""

import math

from kafcore.compiled.arrays import Array
from kafcore.compiled.elementary import exp2, exp2_of_all
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.lanes import WIDTH, fma, load, sqrt, store, where_less
from kafcore.compiled.linear import scan

GAUSSIAN, LAPLACIAN, MATERN32 = range(3)
KERNELS = {"gaussian": GAUSSIAN, "laplacian": LAPLACIAN, "matern32": MATERN32}
_LOG2_E = 1 / math.log(2)


@compiled
def squared_distances(centres: Array, u: Array, out: Array) -> None:
    """outᵢ = ‖cᵢ - u‖², for as many centres as `out` has places."""
    scan(u, centres, True, out, 0)


@compiled
def apply_kernel(kernel: int, sigma: float, squared: Array, out: Array) -> None:
    """κ at each squared distance r². `out` may be `squared` itself.

    Gaussian: exp(-r²/2σ²). Laplacian: exp(-r/σ). Matérn 3/2: (1 + s)·exp(-s), s = √3·r/σ.
    """
    if kernel == GAUSSIAN:
        exp2_of_all(-0.5 * _LOG2_E / (sigma * sigma), squared, out)
        return
    slope = 1.0 if kernel == MATERN32 else 0.0
    rate = (math.sqrt(3.0) if kernel == MATERN32 else 1.0) / sigma
    for i in range(0, len(out), WIDTH):
        s = sqrt(load(squared, i)) * rate
        s = where_less(s, 1e3, s, 1e3)  # an infinite distance would give ∞·0
        store(out, i, fma(slope, s, 1.0) * exp2(s * -_LOG2_E))


@compiled
def kernel_values(kernel: int, sigma: float, centres: Array, u: Array, out: Array) -> None:
    """outᵢ = κ(cᵢ, u)"""
    squared_distances(centres, u, out)
    apply_kernel(kernel, sigma, out, out)


@inlined
def get_centre(centres: Array, index: int, out: Array) -> None:
    for j in range(len(out)):
        out[j] = centres[j, index]


@inlined
def set_centre(centres: Array, index: int, u: Array) -> None:
    for j in range(len(u)):
        centres[j, index] = u[j]
