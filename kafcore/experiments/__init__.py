"""The experiments of the two papers. Each makes one run for every seed it is given.

>>> from kafcore.experiments import EXPERIMENTS
>>> table = EXPERIMENTS["drifting-channel"].run(seeds=range(10)).tables[0]
>>> table["KLMS-RFN 50", "paper"], round(table["KLMS-RFN 50", "ours"])
(-12.1, -12)
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from kafcore.experiments import klms_rfn_paper as rfn
from kafcore.experiments import qmkrsl_checks as checks
from kafcore.experiments import qmkrsl_paper as qmkrsl
from kafcore.experiments import sparsification
from kafcore.experiments.report import Report


class Experiment(NamedTuple):
    run: Callable[[Iterable[int]], Report]
    runs: int  # the usual number of seeds
    summary: str


EXPERIMENTS = {
    "noises": Experiment(qmkrsl.noises, 20, "QMKRSL paper: Lorenz under four noises"),
    "learning-curves": Experiment(qmkrsl.learning_curves, 20, "QMKRSL paper: learning curves"),
    "quantization": Experiment(qmkrsl.quantization, 20, "QMKRSL paper: sweep of γ"),
    "success-rates": Experiment(qmkrsl.success_rates, 20, "QMKRSL paper: success rates"),
    "step-sizes": Experiment(checks.step_sizes, 20, "QMKRSL check: every step size tuned"),
    "wide-kernels": Experiment(checks.wide_kernels, 20, "QMKRSL check: σ₂ read as a rate"),
    "impulsive": Experiment(checks.impulsive, 20, "QMKRSL check: impulsive noise"),
    "criteria": Experiment(sparsification.criteria, 10, "QMKRSL check: five ways to stay sparse"),
    "prediction": Experiment(rfn.prediction, 100, "KLMS-RFN paper: Lorenz prediction"),
    "drifting-channel": Experiment(rfn.drifting_channel, 100, "KLMS-RFN paper: drifting channel"),
    "switching-channel": Experiment(rfn.switching_channel, 100, "KLMS-RFN paper: abrupt changes"),
    "features": Experiment(rfn.features, 100, "KLMS-RFN paper: sweep of the features M"),
    "width": Experiment(rfn.width, 100, "KLMS-RFN paper: sweeps of the kernel width σ"),
    "run-times": Experiment(rfn.run_times, 100, "KLMS-RFN paper: CPU time of training"),
    "steady-state": Experiment(rfn.steady_state, 100, "KLMS-RFN paper: excess error formula"),
}
