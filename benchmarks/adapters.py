"""The scikit-learn and River adapters beside each library's own linear model.

    python -m benchmarks.adapters [--rows N] [--algorithm NAME]

Each predicts a row, or a block of rows, and then learns it.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import click
import numpy as np
from river import linear_model, preprocessing
from sklearn.linear_model import SGDRegressor

import kafcore.river
import kafcore.sklearn
from kafcore.compiled.arrays import Array


def in_sklearn(block: int, model: Any, u: Array, d: Array) -> tuple[float, Array]:
    y = np.zeros(len(d))
    model.partial_fit(u[:block], d[:block])
    start = time.perf_counter()
    for i in range(block, len(d), block):
        rows = slice(i, i + block)
        y[rows] = model.predict(u[rows])
        model.partial_fit(u[rows], d[rows])
    return (time.perf_counter() - start) / (len(d) - block), y


def in_river(model: Any, u: Array, d: Array) -> tuple[float, Array]:
    samples, y = [dict(enumerate(row)) for row in u.tolist()], []
    start = time.perf_counter()
    for x, target in zip(samples, d.tolist(), strict=True):
        y.append(model.predict_one(x))
        model.learn_one(x, target)
    return (time.perf_counter() - start) / len(d), np.array(y)


def scaled_linear_regression() -> Any:
    return preprocessing.StandardScaler() | linear_model.LinearRegression()


@click.command(help=__doc__)
@click.option("--rows", type=click.IntRange(2000), default=10_000, show_default=True)
@click.option("--algorithm", default="auto", show_default=True)
def main(rows: int, algorithm: str) -> None:
    rng = np.random.default_rng(0)
    u = rng.normal(size=(rows, 8))
    d = u[:, 0] + np.sin(2 * u[:, 1]) + 0.1 * rng.normal(size=rows)
    as_sklearn = partial(kafcore.sklearn.KAFRegressor, algorithm)
    as_river = partial(kafcore.river.KAFRegressor, algorithm)
    races: dict[str, tuple[Callable[..., tuple[float, Array]], Any, Any]] = {
        f"SGDRegressor, {block} a call": (partial(in_sklearn, block), as_sklearn, SGDRegressor)
        for block in (1, 32, 1000)
    } | {"River's scaled linear": (in_river, as_river, scaled_linear_regression)}
    print(f"{'against':28} {'µs a row':>9} {'theirs':>8} {'ratio':>6} {'RMSE':>6} {'theirs':>6}")
    for name, (run, *makers) in races.items():
        best = [min((run(make(), u, d) for _ in range(3)), key=lambda r: r[0]) for make in makers]
        ours, theirs = (seconds * 1e6 for seconds, _ in best)
        errors = (f"{np.sqrt(np.mean((d - y)[rows // 2 :] ** 2)):6.3f}" for _, y in best)
        print(f"{name:28} {ours:9.2f} {theirs:8.2f} {theirs / ours:6.1f}", *errors)


if __name__ == "__main__":
    main()
