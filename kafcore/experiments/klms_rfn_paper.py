"""The experiments of the KLMS-RFN paper. Errors are averaged over runs, then put in decibels."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from kafcore import create, signals
from kafcore.compiled.arrays import Array
from kafcore.experiments.klms_rfn_protocol import (
    DRIFTING,
    FINAL_STEPS,
    LORENZ,
    SWITCHING,
    Setting,
    lorenz_task,
)
from kafcore.experiments.measures import (
    MSE,
    TEST_MSE,
    average,
    collect,
    decibels,
    decibels_of_average,
)
from kafcore.experiments.report import Chart, Report, Table

_FILTERS = "QKLMS", "QKLMS-FB", "KLMS-RFN 50", "KLMS-RFN 100"
_BLOCK = 50  # steps averaged into one point of an equaliser's curve
_WINDOW = 500  # steps averaged into its final error


def _by_filter(*figures: float | None) -> dict[str, float | None]:
    """The paper's figures in the order of `_FILTERS`; None where it gives none."""
    return dict(zip(_FILTERS, figures, strict=False))


def _beside(
    title: str, heading: str, paper: Mapping[str, float | None], errors: Mapping[str, Array]
) -> Table:
    rows = {
        label: {"paper": paper.get(label), "ours": decibels_of_average(runs)}
        for label, runs in errors.items()
    }
    return Table(title, heading, rows)


def _with_curves(
    tables: list[Table], runs: Mapping[tuple[str, str], Array], measure: str, steps: Sequence[int]
) -> Report:
    errors = {name: decibels(rows.mean(0)) for (kind, name), rows in runs.items() if kind == "mse"}
    sizes = {name: runs["size", name].mean(0) for name in _FILTERS[:2]}
    final = {name: {"ours": average(runs["size", name][:, -1])} for name in sizes}
    charts = [
        Chart("Learning curves", "step", measure, steps, errors),
        Chart("Dictionary growth", "step", "centres", steps, sizes),
    ]
    return Report([*tables, Table("Final number of centres", "filter", final, ".0f")], charts)


def prediction(seeds: Iterable[int]) -> Report:
    """Figures 4 and 5."""
    steps = [*range(0, FINAL_STEPS[0], 100), *FINAL_STEPS]

    def run(seed: int) -> Iterator[tuple[tuple[str, str], ArrayLike]]:
        task = lorenz_task(seed)
        for name, stream in LORENZ.filters(seed).items():
            points = [(task.test_mse(stream, step), stream.size) for step in steps]
            yield from zip([("mse", name), ("size", name)], np.transpose(points), strict=True)

    runs = collect(run, seeds)
    paper = _by_filter(-15.37, -12.46, -15.37)
    final = {name: runs["mse", name][:, -len(FINAL_STEPS) :].mean(1) for name in paper}
    table = _beside("Final test MSE (dB)", "filter", paper, final)
    return _with_curves([table], runs, TEST_MSE, steps)


def _equalize(
    setting: Setting, paper: Mapping[int, Mapping[str, float | None]], seeds: Iterable[int]
) -> Report:
    """Errors up to each step for which the `paper` has figures."""

    def run(seed: int) -> Iterator[tuple[tuple[str, str], Array]]:
        samples = setting.samples(seed)
        for name, stream in setting.filters(seed).items():
            result = stream.run(*samples)
            yield ("mse", name), np.square(result.e).reshape(-1, _BLOCK).mean(1)
            yield ("size", name), result.size[_BLOCK - 1 :: _BLOCK]

    runs, tables = collect(run, seeds), []
    for step, figures in paper.items():
        window = slice((step - _WINDOW) // _BLOCK, step // _BLOCK)
        errors = {name: runs["mse", name][:, window].mean(1) for name in figures}
        title = f"MSE (dB) of the {_WINDOW} steps up to {step}"
        tables.append(_beside(title, "filter", figures, errors))
    return _with_curves(tables, runs, MSE, range(_BLOCK, max(paper) + 1, _BLOCK))


def drifting_channel(seeds: Iterable[int]) -> Report:
    """Figures 9 and 10."""
    return _equalize(DRIFTING, {7000: _by_filter(-11.55, -10.97, -12.10)}, seeds)


def switching_channel(seeds: Iterable[int]) -> Report:
    """Figures 12 and 13. The paper does not say when KLMS-RFN's figures for step 8000 hold."""
    paper = {
        4000: _by_filter(-17.13, -17.13, None, None),
        8000: _by_filter(None, -15.12, -16.53, -19.15),
        12_000: _by_filter(-18.28, -16.83, -17.52, -20.55),
    }
    return _equalize(SWITCHING, paper, seeds)


def _sweep(title: str, symbol: str, errors: Mapping[float, Array]) -> Chart:
    line = decibels([runs.mean() for runs in errors.values()])
    return Chart(title, symbol, MSE, list(errors), {"KLMS-RFN": line})


def features(seeds: Iterable[int]) -> Report:
    """Figure 2."""

    def run(seed: int) -> Iterator[tuple[float, float]]:
        task, setting = lorenz_task(seed), LORENZ._replace(sigma=0.707)
        for count in range(10, 101, 10):
            yield count, task.final_mse(setting.klms_rfn(seed, count))

    chart = _sweep("Lorenz", "M", collect(run, seeds))
    return Report([chart.table(".2f", "more features help, by less and less.")], [chart])


def width(seeds: Iterable[int]) -> Report:
    """Figures 3 and 8. The paper's sweep on the channel starts at 1.2; ours goes lower."""
    paper = {"Lorenz": {"0.4": -11.1, "1": -15.8, "1.6": -14.0}, "Drifting channel": {"2": -12.10}}

    def run(seed: int) -> Iterator[tuple[tuple[str, float], float]]:
        task, samples = lorenz_task(seed), DRIFTING.samples(seed)
        for sigma in 0.4, 0.6, 0.8, 1.0, 1.2, 1.4, 1.6:
            yield ("Lorenz", sigma), task.final_mse(LORENZ._replace(sigma=sigma).klms_rfn(seed))
        for sigma in 0.3, 0.5, 0.7, 0.9, 1.2, 1.6, 2.0, 2.3, 2.6:
            e = DRIFTING._replace(sigma=sigma).klms_rfn(seed).run(*samples).e
            yield ("Drifting channel", sigma), float(np.mean(e[-_WINDOW:] ** 2))

    runs, tables, charts = collect(run, seeds), [], []
    for data, figures in paper.items():
        errors = {sigma: rows for (source, sigma), rows in runs.items() if source == data}
        labelled = {f"{sigma:g}": rows for sigma, rows in errors.items()}
        tables.append(_beside(f"{data}: final {MSE} of KLMS-RFN", "σ", figures, labelled))
        charts.append(_sweep(data, "σ", errors))
    return Report(tables, charts)


def run_times(seeds: Iterable[int]) -> Report:
    """Figures 6, 11 and 14. Only ratios can be compared between machines and languages."""
    paper = {
        "Lorenz": (LORENZ, [0.2171, 0.7833, 0.1353]),
        "drifting channel": (DRIFTING, [0.1816, 0.6749, 0.0745]),
        "switching channel": (SWITCHING, [0.3342, 1.2349, 0.1277, 0.1671]),
    }

    def run(seed: int) -> Iterator[tuple[tuple[str, str], float]]:
        for data, (setting, _) in paper.items():
            u, d = setting.samples(seed)
            for name, stream in setting.filters(seed).items():
                stream.update(u[0], d[0])  # compiles and allocates, off the clock
                start = time.thread_time()
                stream.run(u[1:], d[1:])
                yield (data, name), time.thread_time() - start

    runs = collect(run, seeds)
    rows = {
        f"{data}, {name}": {
            "paper": theirs / seconds[0],
            "ours": runs[data, name].sum() / runs[data, "QKLMS"].sum(),
        }
        for data, (_, seconds) in paper.items()
        for name, theirs in zip(_FILTERS[1:], seconds[1:], strict=False)
    }
    return Report([Table("CPU time of training, relative to QKLMS", "data, filter", rows)])


def steady_state(seeds: Iterable[int]) -> Report:
    """Equation 37 on a target that the features can express exactly, as it assumes."""
    step_sizes, steps, deviation = [0.1, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5], 10_000, 0.1

    def run(seed: int) -> Iterator[tuple[float, float]]:
        random, shared = np.random.default_rng(seed), {"sigma": 1, "features": 10, "seed": seed}
        u = random.standard_normal((steps, 5))
        target = create("klms_rfn", **shared)
        target.run(u[:20], random.standard_normal(20))
        noise = signals.gaussian_noise(steps, deviation, seed=random)
        d = target.predict(u) + noise
        for size in step_sizes:
            excess = create("klms_rfn", step_size=size, **shared).run(u, d).e - noise
            yield size, float(np.mean(excess[steps // 2 :] ** 2)) / deviation**2

    lines = {
        "paper": np.array([size / (2 - size) for size in step_sizes]),
        "ours": np.array([runs.mean() for runs in collect(run, seeds).values()]),
    }
    chart = Chart("Steady state", "η", "excess MSE / noise variance", step_sizes, lines)
    return Report([chart.table(".4f", "the ratio is η / (2 - η).")], [chart])
