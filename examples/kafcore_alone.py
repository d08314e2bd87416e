"""The library without the service: a filter, a stream with intervals, and a snapshot.

python examples/kafcore_alone.py
"""

import json

import numpy as np

import kafcore

rng = np.random.default_rng(0)

# A published filter learns a nonlinear function of two inputs.
U = rng.uniform(-2, 2, (3000, 2))
D = np.sin(U[:, 0]) * U[:, 1] + rng.normal(0, 0.05, len(U))
qklms = kafcore.create("qklms", step_size=0.5, sigma=1.0, radius=0.2)
y, e = qklms.run(U, D)
print(f"RMSE of the last 500 steps: {np.sqrt(np.mean(e[-500:] ** 2)):.3f}")

# A stream is a session without the server. This one has no tuning, and gets bare values.
level = 60 + 5 * np.sin(np.arange(2001) / 8) + rng.normal(0, 0.05, 2001)
stream = kafcore.Stream({"lags": 8, "coverage": 0.9})
stream.run(d=level[:-1])
print(f"share of values inside their interval: {stream.metrics['coverage']:.2f}")

# A snapshot is plain JSON, and its copy goes on identically.
copy = kafcore.restore(json.loads(json.dumps(stream.snapshot())))
print(f"next value: {stream.update(d=level[-1]).next:.6f}")
print(f"next value by the copy: {copy.update(d=level[-1]).next:.6f}")
