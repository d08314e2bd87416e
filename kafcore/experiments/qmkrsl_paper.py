"""The experiments of the QMKRSL paper (its section 4.2). Decibels are averaged over runs."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.experiments.measures import TEST_MSE, TRAINING_STEPS, average, collect, decibels
from kafcore.experiments.qmkrsl_protocol import FILTERS, NOISES, Setting
from kafcore.experiments.report import Chart, Report, Table

_PAPER_SIZES = {"Gaussian": 2455, "uniform": 2048, "Bernoulli": 1373, "sine": 1555}
_RIVALS = [("QMKRSL", "QKLMS"), ("QMKRSL", "QKMC"), ("QMKRSL", "MKRSL"), ("QMKRSL_BG", "QMKRSL")]
_RADII = [0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.0]


def compare(settings: Mapping[str, Setting], seeds: Iterable[int], claim: str = "") -> list[Table]:
    """Tables of the final errors, of their gaps on identical data, and of the final sizes."""

    def run(seed: int) -> Iterator[tuple[tuple[str, str], float]]:
        for noise, setting in settings.items():
            task = setting.task(seed)
            streams = {name: setting.filter(name) for name in FILTERS}
            for name, stream in streams.items():
                yield (noise, name), float(decibels(task.final_mse(stream)))
            yield (noise, "size"), streams["QMKRSL"].size

    runs = collect(run, seeds)
    errors = {noise: {name: average(runs[noise, name]) for name in FILTERS} for noise in settings}
    gaps = {
        noise: {f"{a} - {b}": average(runs[noise, a] - runs[noise, b]) for a, b in _RIVALS}
        for noise in settings
    }
    sizes = {
        noise: {"paper": _PAPER_SIZES.get(noise), "ours": average(runs[noise, "size"])}
        for noise in settings
    }
    return [
        Table("Final test MSE (dB)", "noise", errors, ".1f", claim),
        Table("Gaps on identical data (dB); below 0, the first filter wins", "noise", gaps),
        Table("Final number of centres", "noise", sizes, ".0f"),
    ]


def noises(seeds: Iterable[int]) -> Report:
    claim = "QMKRSL beats QKLMS and QKMC under every noise, and QMKRSL_BG beats them all."
    return Report(compare(NOISES, seeds, claim))


def learning_curves(seeds: Iterable[int]) -> Report:
    """Figure 5."""
    steps = range(0, TRAINING_STEPS + 1, 250)

    def run(seed: int) -> Iterator[tuple[tuple[str, str], Array]]:
        for noise, setting in NOISES.items():
            task = setting.task(seed)
            for name in FILTERS:
                stream = setting.filter(name)
                yield (noise, name), decibels([task.test_mse(stream, step) for step in steps])

    runs = collect(run, seeds)
    curves = {noise: {name: runs[noise, name].mean(0) for name in FILTERS} for noise in NOISES}
    rows = {
        f"{noise}, {step}": {name: curve[steps.index(step)] for name, curve in lines.items()}
        for noise, lines in curves.items()
        for step in (1000, 2000, 4000)
    }
    claim = "QMKRSL lies below QKLMS and QKMC, and QMKRSL_BG lowest."
    return Report(
        [Table("Test MSE (dB) during training", "noise, step", rows, ".1f", claim)],
        [Chart(f"{noise} noise", "step", TEST_MSE, steps, curves[noise]) for noise in NOISES],
    )


def quantization(seeds: Iterable[int]) -> Report:
    """Figures 3 and 4."""

    def run(seed: int) -> Iterator[tuple[tuple[str, str], Array]]:
        for noise, setting in NOISES.items():
            task = setting.task(seed)
            for name in FILTERS:
                radii = _RADII[:1] if name == "MKRSL" else _RADII  # it has no γ
                streams = [setting._replace(radius=radius).filter(name) for radius in radii]
                errors = decibels([task.final_mse(stream) for stream in streams])
                yield (noise, name), np.resize(errors, len(_RADII))
                if name == "QMKRSL":
                    yield (noise, "centres"), np.array([stream.size for stream in streams])

    means = {key: runs.mean(0) for key, runs in collect(run, seeds).items()}
    sizes = {noise: means[noise, "centres"] for noise in NOISES}
    size_chart = Chart("Final size", "γ", "centres", _RADII, sizes)
    error_charts = [
        Chart(f"{noise} noise", "γ", TEST_MSE, _RADII, {f: means[noise, f] for f in FILTERS})
        for noise in NOISES
    ]
    claim = "QMKRSL_BG beats QMKRSL at every γ, and both beat MKRSL while γ is small."
    tables = [size_chart.table(".0f", "the size falls steeply as γ grows.")]
    tables += [chart.table(".1f", claim) for chart in error_charts]
    return Report(tables, [*error_charts, size_chart])


def success_rates(seeds: Iterable[int]) -> Report:
    """Figure 6: the share of the trained filter's test errors that are smaller than ε."""
    setting, thresholds = NOISES["sine"], [0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0]

    def run(seed: int) -> Iterator[tuple[str, list[float]]]:
        task = setting.task(seed)
        for name in FILTERS:
            stream = setting.filter(name)
            stream.run(*task.training)
            errors = np.abs(task.test_errors(stream))
            yield name, [100 * float(np.mean(errors < threshold)) for threshold in thresholds]

    rates = {name: runs.mean(0) for name, runs in collect(run, seeds).items()}
    chart = Chart("sine noise", "ε", "test errors within ε (%)", thresholds, rates)
    claim = "QMKRSL is level with MKRSL, and QMKRSL_BG succeeds most often."
    return Report([chart.table(".1f", claim)], [chart])
