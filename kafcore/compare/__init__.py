"""Which filter suits some data: all of them, ranked beside simple baselines."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from kafcore.compare.course import Course
from kafcore.compare.race import Runner, on_all_cores, race
from kafcore.compare.tuning import tuned
from kafcore.compiled.arrays import Array, Integers
from kafcore.filters import ALGORITHMS
from kafcore.stream.history import OWN_LAGS
from kafcore.stream.stream import Stream

Progress = Callable[[str, float], None]  # a stage, and the share of it that is done

_SECONDS, _ROWS_IN_THOSE_SECONDS = 6.0, 50_000
_MOST_TUNING_ROWS = 3000
_CLEARLY = 0.98  # the best of many is a little ahead by luck


class Entry(NamedTuple):
    """A baseline has no config. A filter that was stopped is scored as far as it came."""

    name: str
    status: str = "complete"  # or "cut short" or "diverged"
    rmse: float | None = None
    mae: float | None = None
    skill: float | None = None
    coverage: float | None = None
    size: int | None = None
    us_per_step: float | None = None
    rows: int | None = None
    config: dict[str, Any] | None = None


class Comparison(NamedTuple):
    entries: list[Entry]  # the best first, and those that were stopped last
    cycle: int  # in slots; 0 for none
    targets: Integers  # the rows that were scored
    y: Array | None  # the winner's predictions of them

    @property
    def winner(self) -> Entry | None:
        return next((it for it in self.entries if it.config and it.status == "complete"), None)

    @property
    def baseline(self) -> Entry:
        """The best of them."""
        return next(entry for entry in self.entries if not entry.config)

    @property
    def contender(self) -> Entry | None:
        """The best filter that was cut short, if it was doing better than all that finished."""
        best = self.entries[0].skill or 0.0
        stopped = (entry for entry in self.entries if entry.status == "cut short")
        return next((entry for entry in stopped if (entry.skill or 0.0) > best), None)

    @property
    def beats_baselines(self) -> bool:
        return bool(self.winner and _error(self.winner) < _CLEARLY * _error(self.baseline))


def compare(
    rows: Array,
    t: Array | None,
    shared: dict[str, Any],
    algorithms: Sequence[str] = tuple(ALGORITHMS),
    *,
    steps: int | None = None,
    tune: bool = False,
    seconds: float | None = None,
    progress: Progress = lambda stage, share: None,
) -> Comparison:
    """Predict, then learn, each of `rows` (inputs, then target) with each of `algorithms`.

    `shared` is the config that they have in common, with `inputs` and `coverage`.
    """
    for done, algorithm in enumerate(algorithms):
        progress("compiling", done / len(algorithms))
        Stream({"algorithm": algorithm}).compile()
    course, is_series = Course(rows, t, shared), rows.shape[1] == 1
    first = course.row_at(0.5 if tune or steps else 0.1)
    course.set_pairs(first, steps, counts_slots=is_series)

    configs = [{"algorithm": algorithm} | shared for algorithm in algorithms]
    for config in configs if is_series else ():
        if config["algorithm"] != "auto" and not config.get("lags"):
            config["lags"] = OWN_LAGS
        if config.get("lags") and course.every:
            config["every"] = course.every
    if tune:
        _tune_all(configs, course, first, progress)

    runners = [Runner(course, config) for config in configs]
    race(
        runners,
        seconds or _SECONDS * max(len(rows) / _ROWS_IN_THOSE_SECONDS, 1) * (3 if steps else 1),
        lambda: progress("running", sum(it.rows for it in runners) / len(runners) / len(rows)),
    )
    entries = [Entry(name, "complete", *course.score(y)) for name, y in course.baselines().items()]
    entries += [_entry(course, runner) for runner in runners]
    entries.sort(key=lambda it: (it.status != "complete", _rank(it), it.name != "auto"))
    comparison = Comparison(entries, course.cycle, course.targets, None)
    if winner := comparison.winner:
        return comparison._replace(y=runners[algorithms.index(winner.name)].answers[0])
    return comparison


def _tune_all(configs: list[dict[str, Any]], course: Course, end: int, progress: Progress) -> None:
    batch, left = course.batch(max(end - _MOST_TUNING_ROWS, 0), end), iter(enumerate(configs))
    lock = threading.Lock()

    def work(stop: threading.Event) -> None:
        for done, config in left:
            if stop.is_set():
                return
            with lock:
                progress("tuning", done / len(configs))
            if params := tuned(config, batch):
                config["params"] = params

    on_all_cores(work)


def _entry(course: Course, runner: Runner) -> Entry:
    status = "complete" if runner.is_done else "diverged" if runner.has_diverged else "cut short"
    with np.errstate(over="ignore"):
        score = course.score(*runner.answers[:, : runner.answered]) if runner.answered else ()
    return Entry(runner.config["algorithm"], status, *score)._replace(
        size=runner.stream.size,
        us_per_step=1e6 * runner.learning_seconds / runner.rows if runner.rows else None,
        rows=runner.rows,
        config=runner.config,
    )


def _error(entry: Entry) -> float:
    return math.inf if entry.rmse is None else entry.rmse


def _rank(entry: Entry) -> float:
    """Those that were stopped saw different rows, so only their skill compares."""
    if entry.status == "complete":
        return _error(entry)
    return math.inf if entry.skill is None else -entry.skill
