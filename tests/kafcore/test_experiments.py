"""The experiments against the papers' figures, or else against an independent implementation."""

import numpy as np
import pytest
from pytest import approx

from kafcore import create
from kafcore.experiments import EXPERIMENTS, qmkrsl_checks
from kafcore.experiments.klms_rfn_protocol import lorenz_task
from kafcore.experiments.measures import decibels
from kafcore.experiments.qmkrsl_protocol import FILTERS, NOISES
from kafcore.experiments.report import Estimate, Table

# From the independent implementation: the dB of each of FILTERS, and QMKRSL's gap to QKLMS.
REFERENCE = {
    "Gaussian": ([-6.6, -1.1, -7.5, -7.4, -6.8], -0.76),
    "uniform": ([-9.1, -0.7, -9.9, -9.1, -8.9], 0.0),
    "Bernoulli": ([-5.7, -0.2, -6.5, -6.4, 8.5], -0.73),
    "sine": ([-8.9, -1.9, -10.3, -9.6, -8.6], -0.66),
}


def tables(name, runs=None):
    experiment = EXPERIMENTS[name]
    return experiment.run(range(runs or experiment.runs)).tables


def column(table, name):
    return [table[row, name] for row in table.rows]


def assert_near_paper(table, tolerances):
    for row, tolerance in tolerances.items():
        assert table[row, "ours"] == approx(table[row, "paper"], abs=tolerance), row


def test_four_noises():
    errors, gaps, sizes = tables("noises")
    for noise, (levels, gap) in REFERENCE.items():
        assert [errors[noise, name] for name in FILTERS] == approx(levels, abs=1.5)
        assert gaps[noise, "QMKRSL - QKLMS"] == approx(gap, abs=0.3)
        assert gaps[noise, "QMKRSL_BG - QMKRSL"] > 0  # the paper claims the opposite
    assert_near_paper(sizes, {"Gaussian": 245, "uniform": 204, "Bernoulli": 205})
    assert sizes["sine", "ours"] == approx(2247, rel=0.1)  # the paper's 1555 is out of reach


def test_a_few_steps_stand_for_the_last_200():
    setting = NOISES["sine"]
    task = setting.task(0)
    every_step = task._replace(final_steps=range(3801, 4001))
    few, exact = (decibels(t.final_mse(setting.filter("QMKRSL"))) for t in (task, every_step))
    assert few == approx(exact, abs=0.1)


def test_scoring_along_the_way_leaves_the_training_alone():
    task = lorenz_task(0)
    scored, plain = create("qklms", sigma=1.0), create("qklms", sigma=1.0)
    task.final_mse(scored)
    plain.run(*task.training)
    assert task.test_mse(scored, 4000) == np.mean((task.test.d - plain.predict(task.test.u)) ** 2)


def test_learning_curves_fall_unless_the_bilateral_step_is_unstable():
    (table,) = tables("learning-curves", 2)
    for noise in NOISES:
        assert table[f"{noise}, 4000", "QMKRSL"] < table[f"{noise}, 1000", "QMKRSL"] - 1
    assert table["Bernoulli, 4000", "QMKRSL_BG"] > table["Bernoulli, 1000", "QMKRSL_BG"] + 5


def test_quantization_trades_accuracy_for_size():
    sizes, gaussian, *_ = tables("quantization", 2)
    for noise in NOISES:
        assert (np.diff(column(sizes, noise)) < 0).all()
    assert gaussian["0.1", "QMKRSL"] == approx(gaussian["0.1", "MKRSL"], abs=0.2)
    assert gaussian["1", "QMKRSL"] > gaussian["1", "MKRSL"] + 5
    for radius in "0.3", "0.4", "0.6":
        assert gaussian[radius, "QMKRSL_BG"] > gaussian[radius, "QMKRSL"]


def test_success_rates():
    (rates,) = tables("success-rates", 4)
    for name in FILTERS:
        assert (np.diff(column(rates, name)) > 0).all()
    assert 95 < rates["1", "QMKRSL"] <= 100
    assert rates["0.5", "QMKRSL"] == approx(rates["0.5", "MKRSL"], abs=5)
    assert rates["0.5", "QMKRSL"] > rates["0.5", "QKMC"] + 10


def test_wide_kernels_do_better_and_favour_the_bilateral_gradient():
    errors, gaps = tables("wide-kernels", 4)
    assert column(errors, "QKLMS") == approx([-17.6, -17.6, -10.4, -18.1], abs=2.5)
    wins = [gap < 0 for gap in column(gaps, "QMKRSL_BG - QMKRSL")]
    assert wins == [True, True, False, True]


def test_qmkrsl_shrugs_off_impulsive_noise():
    errors, gaps = tables("impulsive")
    levels = [errors["impulsive", name] for name in ("QKLMS", "QKMC", "QMKRSL", "QMKRSL_BG")]
    assert levels == approx([-6.5, -20.5, -21.0, -21.0], abs=2.5)
    assert gaps["impulsive", "QMKRSL - QKLMS"] < -10


def test_tuning_closes_the_gap_unless_there_are_outliers():
    settings = {"Gaussian": NOISES["Gaussian"]} | qmkrsl_checks.IMPULSIVE
    (tuned,) = qmkrsl_checks.step_sizes(range(4), settings).tables
    assert tuned["Gaussian", "QMKRSL - QKLMS"] == approx(-0.35, abs=0.3)
    assert tuned["impulsive", "QMKRSL - QKLMS"] < -6


def test_lorenz_prediction():
    errors, sizes = tables("prediction")
    assert_near_paper(errors, {"QKLMS": 1, "QKLMS-FB": 2.5, "KLMS-RFN 50": 1})
    assert column(sizes, "ours") == approx([28, 25], rel=0.1)


def test_drifting_channel():
    errors, sizes = tables("drifting-channel")
    assert_near_paper(errors, {"QKLMS": 1.5, "QKLMS-FB": 1.5, "KLMS-RFN 50": 1.5})
    assert column(sizes, "ours") == approx([47, 25], rel=0.1)


def test_switching_channel():
    first, second, third, _ = tables("switching-channel")
    assert_near_paper(first, {"QKLMS": 1, "QKLMS-FB": 1})
    assert_near_paper(second, {"QKLMS-FB": 2, "KLMS-RFN 50": 1, "KLMS-RFN 100": 1})
    assert_near_paper(third, {"QKLMS": 1, "QKLMS-FB": 2, "KLMS-RFN 50": 1.5, "KLMS-RFN 100": 1.5})


def test_more_features_help_by_less_and_less():
    (table,) = tables("features", 20)
    ten, twenty, fifty, hundred = (table[count, "KLMS-RFN"] for count in ("10", "20", "50", "100"))
    assert ten - twenty > twenty - fifty > fifty - hundred > 0


def test_kernel_width():
    lorenz, channel = tables("width", 40)
    assert_near_paper(lorenz, {"0.4": 1.5, "1": 1.5, "1.6": 1.5})
    levels = [channel[sigma, "ours"] for sigma in ("0.7", "1.2", "2", "2.6")]
    assert levels == approx([-16.3, -13.9, -11.6, -10.9], abs=1)


def test_run_times_are_relative_to_qklms():
    (table,) = tables("run-times", 5)
    assert column(table, "paper") == approx([3.61, 0.62, 3.72, 0.41, 3.70, 0.38, 0.50], abs=0.01)
    assert all(0 < ratio < np.inf for ratio in column(table, "ours"))


def test_steady_state_follows_the_formula():
    (table,) = tables("steady-state", 30)
    assert table["0.5", "paper"] == approx(1 / 3)
    assert column(table, "ours") == approx(column(table, "paper"), rel=0.03)


def test_an_experiment_needs_a_seed():
    with pytest.raises(ValueError, match="at least one seed"):
        EXPERIMENTS["noises"].run([])


def test_tables_are_aligned_markdown():
    rows = {"a": {"paper": None, "ours": Estimate(-0.01, 2)}, "long": {"paper": 1, "ours": 3}}
    assert str(Table("Title", "row", rows, ".1f", "a claim.")).splitlines() == [
        "Title",
        "The paper: a claim.",
        "",
        "| row  | paper |      ours |",
        "| ---- | ----: | --------: |",
        "| a    |       | 0.0 ± 2.0 |",
        "| long |   1.0 |       3.0 |",
    ]


def test_at_equal_size_quantization_beats_discarding_but_not_ald():
    (table,) = tables("criteria", 1)
    for noise in "no impulses", "impulses":
        assert column(table, f"centres, {noise}") == approx([50] * len(table.rows), abs=10)
    clean = {row: table[row, "no impulses"] for row in table.rows}
    assert clean["quantisation, QKLMS"] < min(clean["novelty, KLMS"], clean["surprise, KLMS"])
    assert clean["ALD, KRLS"] < clean["quantisation, QKRLS"]
    assert table["quantisation, QMKRSL", "impulses"] == min(column(table, "impulses"))
