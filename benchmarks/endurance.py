"""Do the recursive filters stay accurate? Run as `python -m benchmarks.endurance [STEPS]`.

Each filter sees ordinary samples, then a long spell each of one constant input, zeros, three inputs
over and over, and ordinary samples. After each spell it gets 2,000 more ordinary ones. The table
gives its RMSE on the last 1,000 of them, where the noise alone would give 0.05.
"""

import sys
from collections.abc import Callable

import numpy as np

import kafcore
from kafcore.compiled.arrays import Array

ALGORITHMS = ["rls", "nlms", "knlms", "kap", "krls", "swkrls", "fbkrls", "krlst"]
_CHUNK = 100_000

Spell = Callable[[np.random.Generator, int], Array]
SPELLS: dict[str, Spell] = {
    "constant": lambda random, count: np.tile([0.3, -0.7], (count, 1)),
    "zeros": lambda random, count: np.zeros((count, 2)),
    "repeated": lambda random, count: np.resize([0.1, 0.2, -0.5, 0.4, 0.9, -0.8], (count, 2)),
    "ordinary": lambda random, count: random.uniform(-1, 1, (count, 2)),
}


def endure(algorithm: str, standardize: bool, steps: int) -> list[float]:
    """The RMSE at the start, and after each spell of a quarter of `steps`."""
    random, is_linear = np.random.default_rng(0), algorithm in ("rls", "nlms")
    sizes = {} if is_linear else {"max_size": 24}
    stream = kafcore.create(algorithm, standardize=standardize, **sizes)

    def feed(spell: Spell, count: int) -> Array:
        u = spell(random, count)
        d = u[:, 0] - u[:, 1] if is_linear else np.sin(2 * u[:, 0]) * np.cos(u[:, 1])
        return np.asarray(stream.run(u, d + 0.05 * random.standard_normal(count)).e)

    def score() -> float:
        return float(np.sqrt(np.mean(feed(SPELLS["ordinary"], 2000)[1000:] ** 2)))

    scores = [score()]
    for spell in SPELLS.values():
        for done in range(0, steps // 4, _CHUNK):
            feed(spell, min(_CHUNK, steps // 4 - done))
        stream = kafcore.restore(stream.snapshot())  # which refuses a state that is not finite
        scores.append(score())
    return scores


def main(steps: int = 10_000_000) -> None:
    print("| filter | standardize | start |", " | ".join(SPELLS), "|")
    print("|---" * (len(SPELLS) + 3) + "|")
    for algorithm in ALGORITHMS:
        for standardize in False, True:
            cells = (f"{score:.3f}" for score in endure(algorithm, standardize, steps))
            print(f"| `{algorithm}` | {standardize} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
