"""`kafserve compare`, on a few filters."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import kafcore
from service.cli import main

FEW = "--algorithms=auto,rls,qklms"


def compare(file, *options, code=0):
    words = ["compare", str(file), "--target=power", FEW, *options]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output if code else result.stdout


def ranking(file, *options):
    report = json.loads(compare(file, "--json", *options))
    return report, {entry["name"]: entry for entry in report["results"]}


@pytest.fixture
def write(tmp_path):
    def write(**columns):
        pd.DataFrame(columns).to_csv(tmp_path / "my log.csv", index=False)
        return tmp_path / "my log.csv"

    return write


@pytest.fixture
def plant(write):
    rng = np.random.default_rng(0)
    a, b, mode = *rng.uniform(-2, 2, (2, 1500)), rng.choice(["idle", "run"], 1500)
    power = np.sin(2 * a) * b + (mode == "run") + rng.normal(0, 0.05, 1500)
    return write(a=a, b=b, mode=mode, power=power)


@pytest.fixture
def series(write):
    hours = np.delete(np.arange(1200), np.r_[700:730, 900])
    noise = np.random.default_rng(0).normal(0, 0.5, len(hours))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")
    return write(time=times, power=20 + 10 * (hours % 24 > 8) + hours % 24 / 4 + noise)


def test_the_figures_are_those_of_a_stream_and_of_the_plain_baselines(plant):
    report, entries = ranking(plant)
    table = pd.read_csv(plant)
    d = table.pop("power").to_numpy()
    result = kafcore.Stream(entries["qklms"]["config"]).run(table.to_dict("records"), d)
    predictions = {
        "qklms": result.y[150:],
        "last value": d[149:-1],
        "mean": (d.cumsum() / np.arange(1, 1501))[149:-1],
    }
    for name, y in predictions.items():
        assert entries[name]["rmse"] == pytest.approx(np.sqrt(np.mean((d[150:] - y) ** 2)))
    assert entries["qklms"]["size"] == result.size[-1]
    assert entries["qklms"]["coverage"] == pytest.approx(0.9, abs=0.03)
    assert [it["rmse"] for it in report["results"]] == sorted(it["rmse"] for it in entries.values())
    assert report["winner"] != "rls" and report["beats_baselines"]


def test_the_last_line_creates_the_tuned_winners_session(plant, kafserve):
    options = "--algorithms=qklms", "--tune", "--inputs=a,b,mode", "--lags=2,"
    words = shlex.split(compare(plant, *options).splitlines()[-1])
    rows = kafserve(*words[1:]).stdout.splitlines()[751:]
    errors = np.array([float(row.split(",")[-1]) for row in rows])
    winner = ranking(plant, *options)[1]["qklms"]
    assert winner["config"]["params"]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(winner["rmse"])


def test_forecasts_are_tested_by_slot_beside_the_value_a_cycle_ago(series, tmp_path):
    report, entries = ranking(series, "--steps=30", f"--plot={tmp_path / 'a.png'}")
    assert (report["winner"], report["cycle"]) == ("auto", 24)
    assert (
        entries["auto"]["rmse"] < 0.6 < entries["one cycle ago"]["rmse"] < entries["mean"]["rmse"]
    )
    assert entries["rls"]["config"]["every"] == 3600
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_forecasts_with_inputs_are_given_the_coming_ones(plant):
    assert ranking(plant, "--steps=5")[1]["qklms"]["skill"] > 0.5


@pytest.mark.parametrize("shape", [np.asarray, np.cumsum, np.zeros_like])
def test_it_says_when_nothing_beats_the_baselines(write, shape):
    file = write(power=shape(np.random.default_rng(0).normal(size=2000)))
    assert "Nothing beats the baselines" in compare(file)


def test_a_filter_that_is_out_of_time_is_cut_short_and_cannot_win(plant):
    report, entries = ranking(plant, "--seconds=1e-9")
    assert (entries["qklms"]["status"], entries["auto"]["status"]) == ("cut short", "complete")
    assert report["winner"] == "auto"
    assert "cut short after 64 rows" in compare(plant, "--seconds=1e-9")


def test_each_sensor_of_a_long_file_is_ranked(write):
    file = write(pump=["a", "b"] * 100, power=np.arange(200.0))
    lines = compare(file, "--by=pump", "--json").splitlines()
    assert [json.loads(line)["sensor"] for line in lines] == ["a", "b"]


@pytest.mark.parametrize(
    ("rows", "option", "words"),
    [
        (5, "--json", "5 rows have a target"),
        (50, "--steps=40", "too few rows"),
        (50, "--algorithms=qklmss", "did you mean 'qklms'"),
        (50, "--coverage=2", "coverage"),
        (50, "--every=5m", "t is missing"),
    ],
)
def test_what_cannot_be_compared_is_refused(write, rows, option, words):
    assert words in compare(write(power=np.arange(rows) / 2), option, code=1)
