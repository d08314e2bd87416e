"""The state of `auto`, from format 1 to 2.

The rough kernel expert, the linear moments and the vote's losses carry over. The smooth kernel
expert is gone: where it did better than the line, it teaches the polynomial on made-up rows.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kafcore.compiled.arrays import Array
from kafcore.errors import InvalidSnapshot
from kafcore.filters.auto import regressions as terms
from kafcore.filters.auto.ensemble import Ensemble
from kafcore.filters.auto.regressions import CURVED, ECHO, FULL, LINEAR, LONG_ECHO, PLAIN
from kafcore.filters.auto.scalars import HUGE, TINY
from kafcore.filters.base import are_within
from kafcore.snapshot.format import array, entry
from kafcore.stream.cleaning import Cleaner

_LAST, _SLOW, _FAST, _ROUGH, _SMOOTH = range(5)
_FORERUNNERS = [_SLOW, _SMOOTH, _ROUGH, _SLOW, _SLOW, _SMOOTH, _SLOW, _LAST]  # of today's experts
_COLUMN = ["arrivals", "sent", "believed", "strays", "samples", "changes", "last", "low", "high"]
_COLUMN += ["block_low", "block_high", "has_collapsed"]
_LESSONS, _LESSONS_WORTH = 400, 100
_RARE = 30  # times the usual squared jump


class OldAuto:
    def __init__(self, snapshot: Mapping[str, Any], model: Ensemble) -> None:
        self.snapshot, self.model, self.width = snapshot, model, model.fits.width
        self.regressors = self.width + model.fits.changes + 3  # then the target
        self.columns = dict(zip(_COLUMN, self.part("columns", self.width + 1, 12).T, strict=True))
        self.steps, _, _, self.learns_change = self.part("progress", 1, 4)[0]
        self.before_last, _, *self.misses, _ = self.part("memory", 1, 5)[0]
        self.noise = self.part("gate", 1, 7)[0, 0]
        self.mass, self.mean = (
            self.part(f"slow_{x}", self.regressors + 1) for x in ("mass", "mean")
        )
        scatter = self.part("slow_scatter", self.regressors + 1, self.regressors + 1)
        self.covariance = scatter / (self.mass[-1] + TINY)

    def part(self, name: str, *shape: int) -> Array:
        values = np.asarray(array(self.snapshot, "state", name, np.zeros(shape)))
        if not are_within(HUGE, values):
            raise InvalidSnapshot(f"the snapshot's state.{name} holds a value that is too large")
        return values

    @property
    def targets(self) -> Array:
        """The last two, oldest first."""
        has_any = self.columns["arrivals"][-1] > 0
        return np.array([self.before_last, self.columns["believed"][-1]] if has_any else [])

    def memos(self, ids: int) -> Array:
        """The rows that wait for a label, each with its prediction and half-width."""
        rows = array(self.snapshot, "pending", "rows", np.full((ids, self.regressors + 9), np.nan))
        features, previous, past, misses, said, answers = np.split(
            rows, np.cumsum([self.width, self.model.fits.changes, 3, 2, 5]), axis=1
        )
        previous[:, self.model.own :] = np.nan
        echo = past[:, np.minimum(np.arange(ECHO), 1)]
        misses = np.pad(misses, [(0, 0), (0, terms.MISSES - 2)])
        ages = np.tile([self.steps, 1], (ids, 1))
        return np.hstack([features, echo, previous, misses, ages, said[:, _FORERUNNERS], answers])

    def carry_over(self, cleaner: Cleaner) -> None:
        """Fill the untrained model and `cleaner`."""
        model, columns, progress = self.model, self.columns, self.model.progress[0]
        for name, part in model.kernel.parts().items():
            if name != "relevance":
                part[...] = array(self.snapshot, "state", name, part)
        short, long = self.part("short_loss", 5), self.part("long_loss", 5)
        is_taught = model.fits.changes and self.steps > _LESSONS_WORTH
        is_taught = is_taught and 1.2 * long[_SMOOTH] < min(long[_SLOW], 2 * long[_ROUGH])
        self._fill_moments(self._lessons(long[_SMOOTH]) if is_taught else None)
        blind_loss = self._solve()
        model.vote.short[:], model.vote.long[:] = short[_FORERUNNERS], long[_FORERUNNERS]
        for losses in model.vote:
            losses[PLAIN] = max(blind_loss, losses[LINEAR])
            if not is_taught:
                losses[[CURVED, FULL]] = losses.max()
        model.blind_vote.short[:] = model.blind_vote.long[:] = model.vote.long[:LINEAR]
        stacked = self.part("stack_weights", 7)
        model.corrector.weights[[terms.LAST, terms.KERNEL, 8, 9]] = stacked[[_LAST, _ROUGH, 5, 6]]
        model.corrector.weights[LINEAR] = stacked[_SLOW] + stacked[_FAST]

        progress.steps, progress.low, progress.high = (
            self.steps,
            columns["low"][-1],
            columns["high"][-1],
        )
        caution = model.caution[0]
        caution.long_jump, caution.long_reach = self._extremes()
        caution.blind_loss = model.blind_vote.long.min()
        caution.last_loss, progress.kernel_loss = long[_LAST], long[_ROUGH]
        has_arrived = columns["arrivals"] > 0
        progress.noise, model.misses[:2] = self.noise, self.misses
        believed = np.where(has_arrived, columns["believed"], np.nan)
        model.previous[: model.own] = believed[: min(model.own, len(model.previous))]

        kept = [*range(len(cleaner.sent)), -1]
        for name in _COLUMN[4:]:
            cleaner.columns[name] = columns[name][kept]
        cleaner.columns["liveliness"] = (columns["changes"] / np.maximum(columns["samples"], 1))[
            kept
        ]
        noise, habits = cleaner.noise[0], cleaner.habits[0]
        noise.errors, noise.power, noise.last = self.steps, self.noise, believed[-1]
        habits.level, habits.variance = self.mean[-1], self.covariance[-1, -1]
        habits.has_been_negative = columns["low"][-1] < 0

    def _extremes(self) -> tuple[float, float]:
        """How far the inputs jump and reach: as the moments suggest, with room for rare rows."""
        fits, own = self.model.fits, min(self.model.own, self.model.fits.changes)
        scales = fits.inverse_spread[fits.products :]
        changes = scales[self.width :]
        jump = np.sum((scales[:own] / changes[:own]) ** 2, where=changes[:own] > 0)
        spans = (self.columns["high"] - self.columns["low"])[:-1] * scales[: self.width]
        return _RARE * float(jump), float(spans.max(initial=0))

    def _lessons(self, noise: float) -> Array:
        """Rows of old regressors near the kernels' centres, with the smooth expert's targets."""
        width, random = self.width, np.random.default_rng(0)
        size = int(self.model.size[0])
        smooth = np.array(entry(self.snapshot, "state", "smooth_size"), float).clip(0, 48)
        count = min(size, 48)
        centres = self.part("smooth_dictionary", count, width)[: int(smooth[0])]
        coefficients = self.part("smooth_coefficients", count)[: len(centres)]
        offset, factor = self.part("smooth_offset", width), self.part("smooth_factor", width)
        known, _ = self.model.expansion()
        spreads = np.sqrt(self.covariance.diagonal()) + 1e-100
        correlation = self.covariance / spreads / spreads[:, None]
        rows = random.multivariate_normal(0 * spreads, correlation, _LESSONS, check_valid="ignore")
        inputs = np.zeros((_LESSONS, width))
        if size:
            inputs = (known[random.integers(size, size=_LESSONS)] - self.mean[:width]) / spreads[
                :width
            ]
        inputs = 0.8 * inputs + 0.4 * rows[:, :width]
        slopes = np.linalg.lstsq(correlation[:width, :width], correlation[:width], rcond=1e-9)[0]
        rows = self.mean + spreads * (rows + (inputs - rows[:, :width]) @ slopes)
        squared = (((rows[:, :width] - offset) * factor)[:, None] - centres) ** 2
        gaps = self.part("smooth_unit", 1) * (np.exp(-squared.sum(axis=2) / 18) @ coefficients)
        rows[:, -1] = gaps + (rows[:, -4] if self.learns_change else self.mean[-1])
        rows[:, -1] += np.sqrt(noise) / 2 * random.standard_normal(_LESSONS)
        return np.asarray(rows)

    def _fill_moments(self, lessons: Array | None) -> None:
        """Today's terms are sums of the old regressors, or products of them, or unknown."""
        fits, width, own = self.model.fits, self.width, min(self.model.own, self.model.fits.changes)
        moments, old = fits.moments, np.eye(self.regressors + 1)
        sums = np.zeros((len(moments.mean), len(old)))
        sums[fits.products :][:width] = old[:width]
        sums[fits.products + width :][:own] = old[:own] - old[width : width + own]
        sums[[fits.recent, fits.recent + 1, -1]] = old[-4], old[-3] - old[-4], old[-1]
        is_known = sums.any(axis=1) & (abs(sums) @ (self.mass == 0) == 0)
        sums *= is_known[:, None]
        spreads = np.sqrt(self.covariance.diagonal()[: fits.changes])
        fits.origin[:] = self.mean[: fits.changes]
        fits.scale[:] = np.where(spreads > 1e-100, 1 / (spreads + 1e-100), 0)
        mass, mean, covariance = self.mass[-1], sums @ self.mean, sums @ self.covariance @ sums.T
        if lessons is not None:
            z, rows = (lessons[:, :width] - fits.origin) * fits.scale, lessons @ sums.T
            products = []
            for j in range(width):
                products += [
                    z[:, 0 if width <= terms.CROSSED else j : j + 1] * z[:, [j]],
                    z[:, [j]] ** 3,
                ]
            rows[:, : fits.products], is_known[: fits.products] = np.hstack(products), True
            mass, mean, covariance = _LESSONS_WORTH, rows.mean(axis=0), np.cov(rows.T)
        moments.mass[:], moments.mean[:] = mass * is_known, mean
        moments.scatter[:, : len(mean)] = mass * covariance
        squares = covariance.diagonal()
        fits.inverse_spread[:] = np.where(squares > TINY, (abs(squares) + TINY) ** -0.5, 0)

    def _solve(self) -> float:
        """Weights for the first prediction; learning solves them anew. Returns the plain loss."""
        fits, own = self.model.fits, self.model.own
        scales, mass = fits.inverse_spread, fits.moments.mass[-1] + TINY
        correlation = fits.moments.scatter[:, : len(scales)] / mass * scales * scales[:, None]
        ridge, blind = (0.003 + 50 / max(self.steps, 1) ** 2) / max(mass, 1), fits.products + own
        runs = {PLAIN: slice(fits.products, blind), LINEAR: slice(fits.products, fits.recent + 2)}
        runs |= {LONG_ECHO: runs[LINEAR], CURVED: slice(blind), FULL: slice(fits.recent + 2)}
        for expert, run in runs.items():
            square = correlation[run, run]
            weights = np.linalg.lstsq(square + ridge * np.eye(len(square)), correlation[run, -1])[0]
            fits.weights[expert, run] = weights * scales[run] / (scales[-1] or np.inf)
        explained = fits.weights[PLAIN] @ fits.moments.scatter[:-1, len(scales) - 1] / mass
        return float(fits.moments.variance(len(scales) - 1) - explained)
