"""Passes over a table of `experts`, which has a row for each forecast."""

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import inlined
from kafcore.compiled.lanes import WIDTH, absolute, fma, load, load_unchecked, splat, store
from kafcore.compiled.linear import add_scaled, dot
from kafcore.compiled.matrices import cholesky, solve_factored
from kafcore.forecast.entry import entry

_BLOCK = 64  # rows, which stay in the nearest cache


def absolute_losses(experts: Array, truth: Array, importance: Array) -> Array:
    losses = np.zeros(experts.shape[1])
    _add_losses(experts, truth, importance, losses)
    return losses


def centre(experts: Array, shares: Array) -> Array:
    """Each row's vote. Leaves in `experts` their differences from it."""
    votes = np.empty(len(experts))
    _centre(experts, shares, votes)
    return votes


def ridge(experts: Array, aims: Array, weights: Array, penalty: float) -> tuple[Array, Array]:
    """The coefficients of a weighted ridge regression of `aims` on `experts`, and its errors."""
    size = experts.shape[1]
    work, errors = np.zeros((size + 2, size)), np.empty(len(aims))
    _ridge(experts, aims, weights, float(penalty), work, errors)
    return work[-1], errors


@entry
def _add_losses(experts: Array, truth: Array, importance: Array, losses: Array) -> None:
    for i in range(len(experts)):
        for j in range(0, len(losses), WIDTH):
            miss = absolute(load_unchecked(experts[i], j) - truth[i])
            store(losses, j, fma(importance[i], miss, load_unchecked(losses, j)))


@entry
def _centre(experts: Array, shares: Array, votes: Array) -> None:
    for i in range(len(experts)):
        row = experts[i]
        vote = votes[i] = dot(row, shares)
        for j in range(0, len(row), WIDTH):
            store(row, j, load_unchecked(row, j) - vote)


@entry
def _ridge(
    experts: Array, aims: Array, weights: Array, penalty: float, work: Array, errors: Array
) -> None:
    count, size = experts.shape
    gram, scratch, solution = work[:size], work[size], work[size + 1]
    for first in range(0, count, _BLOCK):
        block = experts[first : first + _BLOCK]
        for i in range(0, size, 4):
            for j in range(i - i % WIDTH, size, WIDTH):
                _add_products(block, weights[first:], i, j, gram)
        for i in range(len(block)):
            add_scaled(solution, weights[first + i] * aims[first + i], block[i])
    for j in range(size):
        gram[j, j] += penalty + 1e-10 * gram[j, j]
    cholesky(gram, scratch)
    solve_factored(gram, solution)
    for i in range(count):
        errors[i] = aims[i] - dot(experts[i], solution)


@inlined
def _add_products(block: Array, weights: Array, i: int, j: int, gram: Array) -> None:
    """Add to the four rows of `gram` from i, in the eight columns from j."""
    a = b = c = d = splat(0.0)
    for r in range(len(block)):
        row = block[r]
        weighted = weights[r] * load_unchecked(row, j)
        a, b = fma(row[i], weighted, a), fma(row[i + 1], weighted, b)
        c, d = fma(row[i + 2], weighted, c), fma(row[i + 3], weighted, d)
    for k, sums in enumerate((a, b, c, d)):
        store(gram[i + k], j, load(gram[i + k], j) + sums)
