"""The scans for many inputs at once. Each value is loaded once for four inputs, not once for each.

They add in the same order as the scans for one input, and so give the very same results.
"""

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.kernels import apply_kernel
from kafcore.compiled.lanes import WIDTH, Lanes, fma, load, splat, store
from kafcore.compiled.linear import dot

ROWS = 4  # a block's length is a multiple of this

Tile = tuple[Lanes, Lanes, Lanes, Lanes]


@inlined
def _add_term(sums: Lanes, columns: Lanes, value: float, as_distance: bool) -> Lanes:
    if as_distance:
        gaps = columns - value
        return fma(gaps, gaps, sums)
    return fma(value, columns, sums)


@inlined
def _add_terms(sums: Tile, columns: Tile, value: float, as_distance: bool) -> Tile:
    return (
        _add_term(sums[0], columns[0], value, as_distance),
        _add_term(sums[1], columns[1], value, as_distance),
        _add_term(sums[2], columns[2], value, as_distance),
        _add_term(sums[3], columns[3], value, as_distance),
    )


@inlined
def _load_tile(row: Array, i: int) -> Tile:
    return load(row, i), load(row, i + WIDTH), load(row, i + 2 * WIDTH), load(row, i + 3 * WIDTH)


@inlined
def _store_tile(row: Array, i: int, tile: Tile) -> None:
    store(row, i, tile[0])
    store(row, i + WIDTH, tile[1])
    store(row, i + 2 * WIDTH, tile[2])
    store(row, i + 3 * WIDTH, tile[3])


@inlined
def scan_block(inputs: Array, matrix: Array, count: int, as_distance: bool, out: Array) -> None:
    """Each input's squared distance from, or product with, `count` columns of `matrix`."""
    zero = splat(0.0)
    for i in range(0, count, 4 * WIDTH):
        for r in range(0, len(inputs), ROWS):
            a = b = c = d = (zero, zero, zero, zero)
            for j in range(len(matrix)):
                columns = _load_tile(matrix[j], i)
                a = _add_terms(a, columns, inputs[r, j], as_distance)
                b = _add_terms(b, columns, inputs[r + 1, j], as_distance)
                c = _add_terms(c, columns, inputs[r + 2, j], as_distance)
                d = _add_terms(d, columns, inputs[r + 3, j], as_distance)
            _store_tile(out[r], i, a)
            _store_tile(out[r + 1], i, b)
            _store_tile(out[r + 2], i, c)
            _store_tile(out[r + 3], i, d)


@compiled
def expand_block(
    kernel: int, sigma: float, centres: Array, alpha: Array, inputs: Array, work: Array, out: Array
) -> None:
    """outᵣ = Σ αᵢ κ(cᵢ, inputsᵣ)"""
    scan_block(inputs, centres, len(alpha), True, work)
    for r in range(len(out)):
        apply_kernel(kernel, sigma, work[r], work[r])
        out[r] = dot(alpha, work[r])
