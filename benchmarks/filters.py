"""kafcore's speed beside plain numba, NumPy, River and padasip. Takes about two minutes.

Rivals take turns, and each is judged by its best round in CPU time, on one thread. Dictionaries are
full, so that most steps also make room. The `krls` package joins in if it is installed.
Arguments pick tables by their function, as in `python -m benchmarks.filters against_plain_numba`.
"""

import os

# Before NumPy loads: one BLAS thread, with the kernels that OpenBLAS finds best for this CPU.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import functools
import importlib.util
import itertools
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import padasip
from river import linear_model, optim

import kafcore
from kafcore.compiled.arrays import Array
from kafcore.filters.interpolant import MatrixFilter
from tests.kafcore import twins

WIDTHS = (1, 5, 32, 256)
WIDTH_HEADINGS = [f"{inputs} input" + "s" * (inputs > 1) for inputs in WIDTHS]
LINEAR = "lms", "nlms", "rls"
RECURSIVE = [name for name, kind in kafcore.ALGORITHMS.items() if issubclass(kind, MatrixFilter)]
ROWS, ROUNDS = 1000, 3

Job = tuple[Callable[[], object], int]  # a function, and how many rows it does


def race(*jobs: Job, rounds: int = ROUNDS) -> list[float]:
    """Microseconds a row for each job."""
    best = [math.inf] * len(jobs)
    for _ in range(rounds):
        for i, (job, rows) in enumerate(jobs):
            start = time.thread_time()
            job()
            best[i] = min(best[i], (time.thread_time() - start) / rows * 1e6)
    return best


def row_by_row(step: Callable[[Any, Any], object], u: Any, d: Array, count: int) -> Job:
    samples = list(zip(u[:count], d[:count].tolist(), strict=True))

    def job() -> None:
        for row, target in samples:
            step(row, target)

    return job, count


def repeated(predict: Callable[[Array], object], u: Array, times: int) -> Job:
    return lambda: [predict(u) for _ in range(times)], times * len(u)


def samples(inputs: int, size: int, count: int, seed: int = 0) -> tuple[Array, Array]:
    """Inputs in a cube that is wide enough to fill a dictionary of this size, at σ = 1."""
    side = 1.5 * (2 * size) ** (1 / inputs) if size else 1 / math.sqrt(inputs)
    u = np.random.default_rng(seed).uniform(-side / 2, side / 2, (count, inputs))
    return u, np.sin(u.sum(axis=1))


def filled(algorithm: str, inputs: int, size: int, **params: float) -> kafcore.Stream:
    wanted = {"standardize": False, "sigma": 1.0, "max_size": size, "features": size} | params
    fields = kafcore.ALGORITHMS[algorithm].model_fields
    stream = kafcore.create(algorithm, **{k: v for k, v in wanted.items() if k in fields})
    stream.run(*samples(inputs, size, 2 * size + 10, seed=1))
    return stream


def table(title: str, *headings: str) -> None:
    print(
        f"\n### {title}\n\n|", " | ".join(headings), "|\n|---" + "|--:" * (len(headings) - 1) + "|"
    )


def line(*cells: object) -> None:
    print("|", " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells), "|")


@numba.njit(fastmath=True)
def plain_scan(centres: Array, alpha: Array, u: Array, d: Array) -> None:
    """QKLMS's step when every sample merges."""
    for n in range(len(u)):
        y, nearest, least = 0.0, 0, np.inf
        for i in range(len(centres)):
            squared = 0.0
            for j in range(u.shape[1]):
                squared += (centres[i, j] - u[n, j]) ** 2
            y += alpha[i] * math.exp(-0.5 * squared)
            if squared < least:
                nearest, least = i, squared
        alpha[nearest] += 0.5 * (d[n] - y)


@numba.njit(fastmath=True)
def plain_features(frequencies: Array, weights: Array, u: Array, d: Array) -> None:
    count, waves = len(frequencies), np.empty_like(weights)
    for n in range(len(u)):
        y = 0.0
        for i in range(count):
            angle = 0.0
            for j in range(u.shape[1]):
                angle += frequencies[i, j] * u[n, j]
            waves[0, i], waves[1, i] = math.cos(angle), math.sin(angle)
            y += weights[0, i] * waves[0, i] + weights[1, i] * waves[1, i]
        step = 0.5 * (d[n] - y / math.sqrt(count)) / math.sqrt(count)
        for i in range(count):
            weights[0, i] += step * waves[0, i]
            weights[1, i] += step * waves[1, i]


def against_plain_numba() -> None:
    table("Against a plain numba loop, 5 inputs", "step", "size", "µs", "plain", "ratio")
    cases = [("qklms", 500), ("qklms", 2455), ("klms_rfn", 50), ("klms_rfn", 500)]
    for algorithm, size in cases:
        u, d = samples(5, size, 2 * ROWS)
        if algorithm == "qklms":
            stream = kafcore.QKLMS(sigma=1.0, radius=0.0)
            stream.run(*samples(5, size, size, seed=1))
            stream.configure({"params": {"radius": 1e9}})
            plain, points = plain_scan, "dictionary"
        else:
            stream, plain, points = filled(algorithm, 5, size), plain_features, "frequencies"
        state = stream.snapshot(arrays=True)["state"]
        theirs = functools.partial(plain, state[points], state["coefficients"], u, d)
        ours = functools.partial(stream.run, u, d)
        us, them = race((ours, len(u)), (theirs, len(u)), rounds=7)
        line(f"`{algorithm}`", size, us, them, f"{them / us:.1f}×")


def blas_predictor(twin: Any) -> Callable[[Array], Array]:
    """Batch prediction as a NumPy expert would write it, with the distances from one product."""
    if isinstance(twin, twins.Linear):
        return lambda u: twin.k(u) @ twin.alpha
    centres, halves = twin.centres.T.copy(), 0.5 * (twin.centres**2).sum(axis=1)

    def predict(u: Array) -> Array:
        exponents = u @ centres
        exponents -= halves
        exponents -= 0.5 * np.einsum("ij,ij->i", u, u)[:, None]
        return np.exp(exponents, out=exponents) @ twin.alpha

    return predict


def against_numpy(algorithm: str, size: int, inputs: int) -> str:
    stream, (u, d) = filled(algorithm, inputs, size), samples(inputs, size, ROWS)
    # These two twins work afresh at each step on purpose, so others stand in, which do no more.
    kind = {"qklms_fb": twins.Dictionary, "qkrls": twins.SlidingWindow}.get(algorithm)
    twin = twins.twin_of(stream.snapshot(arrays=True), kind)
    blas, count = blas_predictor(twin), 200 if size * max(size, inputs) > 20_000 else ROWS
    run, update, numpy_step = race(
        (lambda: stream.run(u[:count], d[:count]), count),
        row_by_row(stream.update, u[::-1], d[::-1], count // 4),
        row_by_row(twin.update, u, d, count // 10),
    )
    repeats = 1 if size else 20  # a linear filter's batch is over before the caches are warm
    batches = (repeated(way, u, repeats) for way in (stream.predict, blas))
    predict, numpy_predict = race(*batches, rounds=9)
    ratios = numpy_step / run, numpy_step / update, numpy_predict / predict
    return f"{run:.3g} µs; " + " / ".join(f"{ratio:.{int(ratio < 10)}f}" for ratio in ratios)


def every_filter() -> None:
    title = "A step of `run`; times quicker than NumPy through `run` / `update` / `predict`"
    table(title, "filter", "size", *WIDTH_HEADINGS)
    for algorithm in sorted(kafcore.ALGORITHMS.keys() - {"auto"}):
        sizes = [0] if algorithm in LINEAR else [32, 200] if algorithm in RECURSIVE else [50, 1000]
        for size in sizes:
            cells = (against_numpy(algorithm, size, inputs) for inputs in WIDTHS)
            line(f"`{algorithm}`", size or "", *cells)


def linear_batches() -> None:
    title = "Batch `predict` of a linear filter: times quicker than BLAS"
    table(title, "units", "rows", *WIDTH_HEADINGS)
    for standardize, count in itertools.product((False, True), (1000, 100_000)):
        ratios = []
        for inputs in WIDTHS:
            stream, (u, _) = (
                filled("lms", inputs, 0, standardize=standardize),
                samples(inputs, 0, count),
            )
            numpy_way = functools.partial(product, *u[:3], standardize)
            jobs = (repeated(way, u, 20_000 // count + 1) for way in (stream.predict, numpy_way))
            ours, theirs = race(*jobs, rounds=15)
            ratios.append(f"{theirs / ours:.2f}")
        line("standardised" if standardize else "raw", f"{count:,}", *ratios)


def product(weights: Array, offsets: Array, factors: Array, standardize: bool, u: Array) -> Array:
    return (u - offsets) @ (factors * weights) if standardize else u @ weights


def linear_rivals(inputs: int, u: Array, d: Array) -> dict[tuple[str, str], Job]:
    """Each predicts and learns, as `update` does."""

    def river(model: Any) -> Job:
        rows = [dict(enumerate(row)) for row in u[:100].tolist()]
        return row_by_row(lambda x, y: (model.predict_one(x), model.learn_one(x, y)), rows, d, 100)

    def adaptive(model: Any) -> Job:
        count = 200 if inputs < 100 else 10
        return lambda: model.run(d[:count], u[:count]), count

    gradient = linear_model.LinearRegression(optim.SGD(0.05), intercept_lr=0)
    return {
        ("lms", "River `LinearRegression`"): river(gradient),
        ("lms", "padasip `FilterLMS`"): adaptive(padasip.filters.FilterLMS(inputs, mu=0.1)),
        ("nlms", "padasip `FilterNLMS`"): adaptive(padasip.filters.FilterNLMS(inputs, mu=0.2)),
        ("rls", "River `BayesianLinearRegression`"): river(linear_model.BayesianLinearRegression()),
        ("rls", "padasip `FilterRLS`"): adaptive(padasip.filters.FilterRLS(inputs, mu=0.995)),
    }


def kernel_rivals(u: Array, d: Array) -> dict[tuple[str, str], Job]:
    """The `krls` package needs PyTorch, so it is not among the benchmarks' requirements."""
    if not importlib.util.find_spec("krls"):
        return {}
    package = importlib.import_module("krls.krls")

    def fit(name: str) -> None:
        getattr(package, name)(N=32, kernel_type="Gaussian", sigma=1.0).fit(u, d)

    names = {"krls": "KRLS", "krlst": "KRLS_T", "swkrls": "SW_KRLS", "fbkrls": "FB_KRLS"}
    return {
        (ours, f"krls `{name}`, 32 centres"): (functools.partial(fit, name), len(u))
        for ours, name in names.items()
    }


def against(algorithm: str, size: int, u: Array, d: Array, rival: Job) -> str:
    stream = filled(algorithm, u.shape[1], size)
    ours = (lambda: stream.run(u, d), len(u)), row_by_row(stream.update, u, d, 200)
    run, update, theirs = race(*ours, rival)
    return f"{theirs / run:.0f} / {theirs / update:.1f}"


def other_libraries() -> None:
    cells: dict[tuple[str, str], list[str]] = {}
    for inputs in WIDTHS:
        u, d = samples(inputs, 0, ROWS)
        for key, job in linear_rivals(inputs, u, d).items():
            cells.setdefault(key, []).append(against(key[0], 0, u, d, job))
        u, d = samples(inputs, 32, ROWS)
        for key, job in kernel_rivals(u[:200], d[:200]).items():
            cells.setdefault(key, []).append(against(key[0], 32, u, d, job))
    title = "Times quicker than other libraries through `run` / `update`"
    table(title, "filter", "rival", *WIDTH_HEADINGS)
    for (algorithm, rival), row in cells.items():
        line(f"`{algorithm}`", rival, *row)


def default_filter() -> None:
    table("`auto` beside River's `BayesianLinearRegression`", "inputs", "µs", "River's", "share")
    for inputs in sorted((*WIDTHS, 8)):
        stream, (u, d) = kafcore.Stream(), samples(inputs, 0, ROWS)
        stream.run(*samples(inputs, 0, 3 * ROWS, seed=1))
        rival = linear_rivals(inputs, u, d)["rls", "River `BayesianLinearRegression`"]
        ours, theirs = race((functools.partial(stream.run, u, d), ROWS), rival)
        line(inputs, ours, theirs, f"{ours / theirs:.2f}")


def overheads() -> None:
    table("The ways in: `klms_rfn`, 50 frequencies, 5 inputs", "call", "µs a row")
    stream, (u, d) = filled("klms_rfn", 5, 50), samples(5, 50, ROWS)
    rows, targets = u.tolist(), d.tolist()
    jobs = {
        "`run`, arrays of 1,000": (lambda: stream.run(u, d), ROWS),
        "`run`, lists of 1,000": (lambda: stream.run(rows, targets), ROWS),
        "`update`, an array": row_by_row(stream.update, u, d, ROWS),
        "`update`, a list": row_by_row(stream.update, rows, d, ROWS),
        "`predict`, an array of 1,000": (lambda: stream.predict(u), ROWS),
        "`predict`, one row": row_by_row(lambda row, _: stream.predict(row), u, d, ROWS),
    }
    for name, cost in zip(jobs, race(*jobs.values(), rounds=9), strict=True):
        line(name, cost)


if __name__ == "__main__":
    first = against_plain_numba, overheads, every_filter
    for part in *first, linear_batches, other_libraries, default_filter:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
