"""Run once for each released format: `python -m tests.formats.freeze_snapshots`.

It keeps a snapshot of every filter and every stage, with samples that follow and their predictions.
"""

import gzip
import json
from pathlib import Path

import numpy as np

import kafcore
from kafcore.snapshot import FORMAT
from tests.kafcore.support import small

CONFIGS = {
    name: small(name, True) | {"lags": 2, "coverage": 0.9} for name in kafcore.ALGORITHMS
} | {
    "series": {"inputs": 0, "coverage": 0.8, "alarm": True, "timezone": "Europe/Berlin"},
    "plant": {
        "algorithm": "rls",
        "inputs": ["mode", "rpm", "temp"],
        "categories": {"mode": ["idle", "run"]},
        "input_lags": {"rpm": 2},
        "every": "1h",
        "alarm": {"baseline": 50},
    },
}


def case(config):
    random, hours = np.random.default_rng(0), np.r_[:100, 106:136]
    u = np.column_stack([hours % 2, random.normal(size=(130, 2)).round(3)])
    d = (u @ [1, 0.5, -0.2] + 3 * np.sin(hours * np.pi / 12)).round(3)
    u, t = u[:, :0] if config.get("inputs") == 0 else u, 1.78e9 + 3600 * hours
    stream = kafcore.Stream(config)
    stream.run(u[:119], d[:119], t=t[:119])
    waiting = stream.update(u[119], id="lot-7", t=t[119])
    later = {"u": u[120:].tolist(), "d": d[120:].tolist(), "t": t[120:].tolist()}
    snapshot, y = stream.snapshot(), stream.run(**later).y.tolist()
    return later | {"snapshot": snapshot, "y": y, "waiting_y": waiting.y}


if __name__ == "__main__":
    cases = json.dumps({name: case(config) for name, config in CONFIGS.items()})
    with (Path(__file__).parent / f"snapshots-{FORMAT}.json.gz").open("xb") as file:
        file.write(gzip.compress(cases.encode(), mtime=0))
