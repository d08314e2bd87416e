"""Experiments that the QMKRSL paper lacks, and that explain its results."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from kafcore import signals
from kafcore.compiled.arrays import Array
from kafcore.experiments.measures import TEST_MSE, average, collect, decibels
from kafcore.experiments.qmkrsl_paper import compare
from kafcore.experiments.qmkrsl_protocol import NOISES, Setting
from kafcore.experiments.report import Cell, Chart, Report, Table

IMPULSIVE = {
    "impulsive": Setting(
        noise=partial(signals.gaussian_noise, deviation=0.1),
        sigma=1,
        step_size=0.1,
        qkmc_error_sigma=1,
        mkrsl_step_size=0.1,
        error_sigma=1,
        risk=2,
        target_step_size=0.1,
        bilateral_step_size=0.1,
        spike_rate=0.05,
    )
}
_STEP_SIZES = [0.003, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0]


def impulsive(seeds: Iterable[int]) -> Report:
    """The paper's four noises have no outliers, so they cannot show that a filter is robust."""
    errors, gaps, _ = compare(IMPULSIVE, seeds)
    return Report([errors, gaps])


def wide_kernels(seeds: Iterable[int]) -> Report:
    """The paper's comparison, had its code used the kernel exp(-σ₂‖a - b‖²)."""
    widened = {
        noise: setting._replace(sigma=1 / math.sqrt(2 * setting.sigma))
        for noise, setting in NOISES.items()
    }
    errors, gaps, _ = compare(widened, seeds)
    return Report([errors, gaps])


def step_sizes(
    seeds: Iterable[int], settings: Mapping[str, Setting] = NOISES | IMPULSIVE
) -> Report:
    """ψ(e) exceeds e for moderate errors, so at equal η QMKRSL simply takes larger steps."""
    rivals = "QKLMS", "QMKRSL"

    def run(seed: int) -> Iterator[tuple[tuple[str, str], Array]]:
        for noise, setting in settings.items():
            task = setting.task(seed)
            for name in rivals:
                streams = (setting.with_step_size(size).filter(name) for size in _STEP_SIZES)
                yield (noise, name), decibels([task.final_mse(stream) for stream in streams])

    runs = collect(run, seeds)
    rows: dict[str, dict[str, Cell]] = {}
    charts = []
    for noise in settings:
        curves = {name: runs[noise, name].mean(0) for name in rivals}
        best = {name: curve.argmin() for name, curve in curves.items()}
        qklms, qmkrsl = (runs[noise, name][:, best[name]] for name in rivals)
        rows[noise] = {f"η of {name}": _STEP_SIZES[best[name]] for name in rivals}
        rows[noise] |= {"QKLMS": average(qklms), "QMKRSL": average(qmkrsl)}
        rows[noise] |= {"QMKRSL - QKLMS": average(qmkrsl - qklms)}
        charts.append(Chart(f"{noise} noise", "η", TEST_MSE, _STEP_SIZES, curves, "log"))
    return Report([Table("Final test MSE (dB) at each filter's best η", "noise", rows)], charts)
