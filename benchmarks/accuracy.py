"""The accuracy of untuned online predictors on a folder of CSV files.

    python benchmarks/accuracy.py FOLDER [--slow] [--algorithm NAME]...

Each file has the header `u1,...,um,d`; other files are skipped. Every predictor runs with its
defaults, and at each row predicts `d` and then learns it. The score is the RMSE after the first
tenth of the rows. With "spikes", 2% of the targets given for learning are off by ten standard
deviations, and the score is still taken against the true ones.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import padasip
import pandas as pd
from river import forest, linear_model, neighbors, preprocessing, tree
from tqdm import tqdm

import kafcore
from kafcore.compiled.arrays import Array

Predictor = Callable[[Array, Array], Array]


def ours(algorithm: str, u: Array, d: Array) -> Array:
    return np.asarray(kafcore.create(algorithm).run(u, d).y)


def from_river(make: Callable[[], Any], u: Array, d: Array, scale: bool = True) -> Array:
    model = preprocessing.StandardScaler() | make() if scale else make()
    y = np.empty(len(d))
    for i, (row, target) in enumerate(zip(u.tolist(), d.tolist(), strict=True)):
        features = {f"u{j}": value for j, value in enumerate(row, 1)}
        y[i] = model.predict_one(features) or 0.0
        model.learn_one(features, target)
    return y


def from_padasip(make: Callable[..., Any], u: Array, d: Array) -> Array:
    return np.asarray(make(n=u.shape[1], w="zeros").run(d, u)[0])


PEERS: dict[str, Predictor] = {
    "last value": lambda u, d: np.r_[0.0, d[:-1]],
    "running mean": lambda u, d: np.r_[0.0, d.cumsum()[:-1] / np.arange(1, len(d))],
    "River linear": partial(from_river, linear_model.LinearRegression),
    "River Bayesian": partial(from_river, linear_model.BayesianLinearRegression, scale=False),
    "padasip NLMS": partial(from_padasip, padasip.filters.FilterNLMS),
    # padasip's default forgetting factor of 0.1 overflows on every stream.
    "padasip RLS": partial(from_padasip, partial(padasip.filters.FilterRLS, mu=0.99)),
}
SLOW_PEERS: dict[str, Predictor] = {
    "River kNN": partial(from_river, neighbors.KNNRegressor),
    "River tree": partial(from_river, partial(tree.HoeffdingAdaptiveTreeRegressor, seed=0)),
    "River ARF": partial(from_river, partial(forest.ARFRegressor, seed=0)),
    "River AMF": partial(from_river, partial(forest.AMFRegressor, seed=0), scale=False),
}


def read_streams(folder: Path) -> Iterator[tuple[str, Array, Array]]:
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path)
        if table.columns[-1] == "d":
            values = table.to_numpy(float)
            yield path.stem, values[:, :-1], values[:, -1]


def with_spikes(d: Array) -> Array:
    random, count = np.random.RandomState(0), len(d) // 50
    rows = random.choice(len(d), count, replace=False)
    spiked = d.copy()
    spiked[rows] += 10 * d.std() * random.choice([-1.0, 1.0], count)
    return spiked


def score(predictor: Predictor, u: Array, given: Array, true: Array) -> float:
    """The RMSE, which is infinite for a predictor that blows up."""
    with np.errstate(all="ignore"):
        try:
            errors = (true - predictor(u, given))[len(true) // 10 :]
        except (ArithmeticError, np.linalg.LinAlgError, kafcore.KafError):
            return math.inf
        return float(np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=math.inf, posinf=math.inf))


def report(rmse: pd.DataFrame, peers: list[str]) -> str:
    """A row for each predictor: its RMSE over the best peer's, by stream and in all."""
    best = rmse.loc[peers].min()
    ratios = rmse / best
    ratios.insert(0, "geometric mean", np.exp(np.log(ratios).mean(axis=1)))
    ratios = ratios.sort_values("geometric mean")
    ratios.loc["(best peer's RMSE)"] = best
    return str(ratios.to_string(float_format="{:.4g}".format, na_rep=""))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--slow", is_flag=True, help="Add River's kNN, tree and forests: some minutes.")
@click.option(
    "--algorithm",
    "algorithms",
    multiple=True,
    default=sorted(kafcore.ALGORITHMS),
    type=click.Choice(sorted(kafcore.ALGORITHMS)),
    help="One of our filters; may be repeated. All by default.",
)
def main(folder: Path, slow: bool, algorithms: tuple[str, ...]) -> None:
    streams = list(read_streams(folder))
    if not streams:
        raise click.UsageError(f"{folder} has no CSV file with the header u1,...,um,d")
    peers = PEERS | SLOW_PEERS if slow else PEERS
    predictors = {name: partial(ours, name) for name in algorithms} | peers
    for variant, disturb in ("clean", np.copy), ("spikes", with_spikes):
        rmse = {
            stream: {name: score(run, u, disturb(d), d) for name, run in predictors.items()}
            for stream, u, d in tqdm(streams, desc=variant, leave=False, disable=None)
        }
        click.echo(f"{variant}\n{report(pd.DataFrame(rmse), list(peers))}\n")


if __name__ == "__main__":
    main()
