"""The model behind `auto`. A step costs O(centres² + terms²), on average.

Past targets help only while they are fresh and the inputs go on from where they were. So the blind
experts also hold a vote of their own, toward which the output leans otherwise.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from kafcore.compiled.arrays import Array, Integers, zeros
from kafcore.compiled.jit import compiled, inlined
from kafcore.compiled.linear import assign, dot
from kafcore.compiled.records import Records, by_field, records
from kafcore.filters.auto import kernel_expert, rules
from kafcore.filters.auto import regressions as terms
from kafcore.filters.auto.kernel_expert import MOST_CENTRES, KernelExpert
from kafcore.filters.auto.regressions import (
    EXPERTS,
    KERNEL,
    LAST,
    LINEAR,
    MISSES,
    PLAIN,
    TRACKER,
    Regressions,
    unexplained_share,
)
from kafcore.filters.auto.scalars import (
    HUGE,
    TINY,
    clear,
    fading_rate,
    is_milestone,
    members,
    within,
)
from kafcore.filters.auto.tracker import Tracker
from kafcore.filters.auto.vote import Vote
from kafcore.filters.base import DIVERGED, LARGEST_SAMPLE, Parts, are_within

_AGE = -EXPERTS - 1  # its place in a row
_WINDOW, _LOSS_WINDOW = 2000, 300
_FIRST_KERNEL_STEP, _STEPS_PER_METRIC = 8, 256
_FURTHEST = 10.0  # deviations, for what the trackers see


class Progress:
    steps: float  # learnt since the last restart
    low: float  # the targets' range, which shrinks slowly
    high: float
    usual_age: float = 1.0
    # Well beyond how far the inputs have lately been from the previous ones, and from their means.
    long_jump: float
    long_reach: float
    blind_loss: float  # a recent mean squared error, as are the next two
    last_loss: float
    kernel_loss: float


class Memory:
    age: float = 1.0  # rows since the last target
    miss: float  # the vote's last errors
    earlier_miss: float
    weight: float  # of the latest target
    noise: float  # the usual squared error


class Findings:
    vote: float
    blind: float
    line: float  # the plain expert's output, without bounds
    jump: float
    reach: float
    doubt: float


class Ensemble(NamedTuple):
    size: Integers
    rules: rules.Rules
    own: int  # how many of the features come before any lag of the target
    progress: Records
    memory: Records
    previous: Array  # the inputs that came with the last target
    fits: Regressions
    kernel: KernelExpert
    tracker: Tracker  # of what the linear expert misses
    vote: Vote
    blind_vote: Vote
    corrector: Tracker  # of what the vote misses
    findings: Records  # scratch, on the latest row, as is the next
    outputs: Array

    @classmethod
    def create(cls, width: int) -> Self:
        fits, kernel, chosen = Regressions.create(width), KernelExpert.create(width), rules.RULES
        tracked = fits.changes + terms.RECENT
        return cls(
            *(kernel.posterior.mean.size, chosen, width, records(Progress), records(Memory)),
            *(zeros(fits.changes) + math.nan, fits, kernel),
            Tracker.create(tracked + 1, prior=2 / tracked, leak=0.01),
            *(Vote.create(EXPERTS), Vote.create(LINEAR)),
            Tracker.create(EXPERTS + MISSES, prior=chosen.correction, leak=5e-4),
            *(records(Findings), zeros(EXPERTS)),
        )

    def recall(self, u: Array) -> None:
        memory = self.memory[0]
        assign(u[self.fits.width + terms.ECHO : _AGE - MISSES], self.previous)
        u[_AGE - 2], u[_AGE - 1], u[_AGE] = memory.miss, memory.earlier_miss, memory.age
        u[-EXPERTS] = math.nan

    def predict(self, u: Array) -> float:
        _consult(self, u)
        # With a late label, the experts are judged by what they said at the time.
        said, findings, corrector = u[-EXPERTS:], self.findings[0], self.corrector
        if math.isnan(said[0]) or math.isnan(u[self.fits.width]):
            assign(said, self.outputs)
        y = findings.vote = self.vote.take(said, self.rules.leap * self.progress[0].last_loss)
        noise = math.sqrt(self.memory[0].noise + TINY)
        for k in range(EXPERTS + MISSES):
            gap = said[k] - y if k < EXPERTS else u[_AGE - MISSES + k - EXPERTS]
            corrector.x[k] = within(gap / noise, -_FURTHEST, _FURTHEST)
        y += noise * dot(corrector.x, corrector.weights)
        findings.blind = self.blind_vote.take(said[: _blind_experts(self)], HUGE)
        return within(_lean(self, y, u[_AGE]), -LARGEST_SAMPLE, LARGEST_SAMPLE)

    def doubt(self) -> float:
        return float(self.findings[0].doubt)

    def observe_gap(self, u: Array, is_fed_back: bool) -> None:
        memory = self.memory[0]
        memory.age += 1
        if is_fed_back:
            assign(self.previous[: self.own], u)
            memory.miss, memory.earlier_miss = 0.0, memory.miss

    def observe(self, u: Array, d: float, weight: float, noise: float) -> None:
        memory = self.memory[0]
        assign(self.previous[: self.own], u)
        memory.earlier_miss, memory.miss = memory.miss, weight * (d - self.findings[0].vote)
        memory.age, memory.weight, memory.noise = 1.0, weight, noise

    def learn(self, u: Array, d: float, y: float) -> bool:
        progress, memory, fits = self.progress[0], self.memory[0], self.fits
        if memory.weight == 0:
            return True
        steps = progress.steps = progress.steps + 1
        shrink = (progress.high - progress.low) / 1e4
        progress.low = min(progress.low + shrink, d) if steps > 1 else d
        progress.high = max(progress.high - shrink, d) if steps > 1 else d
        if steps > 1:
            _score(self, u, d)
            _train(self, d, y)
        fits.terms[-1] = d
        # The first row has no past, so the second takes its place.
        fits.moments.include(fits.terms, memory.weight, fading_rate(_WINDOW, 1, steps - 1))
        is_metric_due = steps >= _FIRST_KERNEL_STEP and is_milestone(steps, _STEPS_PER_METRIC)
        if is_metric_due or steps >= fits.due[0]:
            fits.refit(steps, self.own, self.rules.shrinkage, memory.noise)
        if is_metric_due:
            means, scales = fits.moments.mean[fits.products :], fits.inverse_spread[fits.products :]
            unit = 1 / scales[-1] if scales[-1] else 0.0
            kernel_expert.adopt_units(self.kernel, means, scales, unit, self.rules.focus)
        return True

    def forget(self, j: int) -> None:
        """Drop what is known of input `j`, or everything if it is -1."""
        fits = self.fits
        for i in range(len(fits.terms)):
            if j < 0 or i - fits.products in (j, j + fits.width * (fits.changes > 0)):
                fits.forget(i)
        if j >= 0:
            self.kernel.factor[j] = 0.0
            fits.moments.discount(0.05)  # what this input would have explained was noise there
        else:
            kernel_expert.restart(self.kernel)
            clear(self.tracker.weights)
            self.progress[0].steps = fits.due[0] = fits.due[1] = self.memory[0].miss = 0.0
            self.memory[0].weight = 1.0

    def rescale(self, change: object) -> None:
        """Never called: the experts keep their own units."""

    def is_cramped(self) -> bool:
        return self.kernel.posterior.mean.is_cramped()

    def with_room(self, size: int) -> Self:
        return self._replace(kernel=self.kernel.with_room(size))

    def expansion(self) -> tuple[Array, Array]:
        """The kernel expert's centres and coefficients, in the units of the data."""
        kernel, parts = self.kernel, self.kernel.parts()
        centres = kernel.offset + parts["dictionary"] / np.where(
            kernel.factor, kernel.factor, np.inf
        )
        return centres, parts["coefficients"] * kernel.unit

    def parts(self) -> Parts:
        parts = self.kernel.parts() | by_field(self.progress) | by_field(self.memory)
        parts |= members(self.fits, "weights", "due") | members(self.fits.moments, "mass", "faded")
        for name in "tracker", "corrector":
            parts |= members(getattr(self, name), "weights", "covariance", f"{name}_")
        for name in "vote", "blind_vote":
            parts |= members(getattr(self, name), "short", "long", f"{name}_")
        return parts | {"previous": self.previous}

    def is_plausible(self) -> bool:
        parts, moments = self.parts(), self.fits.moments
        signed = "low", "high", "miss", "earlier_miss", "mean", "queue", "origin", "offset"
        sizes = [*self.vote, *self.blind_vote, moments.mass, self.fits.inverse_spread]
        sizes += [
            parts[name]
            for name in by_field(self.progress) | by_field(self.memory)
            if name not in signed
        ]
        return (
            self.kernel.posterior.is_plausible()
            and are_within(DIVERGED, *(parts[name] for name in signed), self.tracker.weights)
            and are_within(HUGE, *sizes, moments.scatter)
            and are_within(1e9, self.corrector.weights, self.corrector.covariance)
            and are_within(1, moments.faded, parts["weight"], 2.0**-52 * parts["steps"])
            and np.concatenate(sizes).min() >= 0
        )


@inlined
def _blind_experts(model: Ensemble) -> int:
    """Where the features hold lags, only the plain expert does without."""
    return LINEAR if model.own == model.fits.width else 1


@compiled
def _consult(model: Ensemble, u: Array) -> None:
    """Fill `outputs`, and find how unusual the inputs are."""
    fits, outputs, tracker, findings = model.fits, model.outputs, model.tracker, model.findings[0]
    gaps, scales, mean = fits.moments.gaps, fits.inverse_spread, fits.moments.mean[-1]
    fits.expand(u)
    fits.moments.centre(fits.terms)
    findings.reach = findings.jump = 0.0
    for j in range(fits.products, fits.products + model.own):
        findings.reach = max(findings.reach, abs(gaps[j]) * scales[j])
        change = fits.terms[j + fits.width] * scales[j] if fits.changes else 0.0
        findings.jump += change * change if abs(change) < LARGEST_SAMPLE else 0.0
    for k in range(len(tracker.x) - 1):
        j = fits.products + k if k < fits.changes else fits.recent + k - fits.changes
        tracker.x[k] = within(gaps[j] * scales[j], -_FURTHEST, _FURTHEST)
    tracker.x[-1] = 1.0

    for k in range(len(fits.weights)):
        outputs[k] = mean + dot(fits.weights[k], gaps)
    findings.line = outputs[PLAIN]
    outputs[KERNEL] = mean + kernel_expert.departure(model.kernel, u)
    outputs[TRACKER] = outputs[LINEAR] + dot(tracker.x, tracker.weights)
    last = outputs[LAST] = mean if math.isnan(u[fits.width]) else u[fits.width]
    low, high = min(model.progress[0].low, last), max(model.progress[0].high, last)
    margin = model.rules.margin * (high - low)
    for k in range(EXPERTS):
        outputs[k] = within(
            mean if k == model.rules.muted else outputs[k], low - margin, high + margin
        )


@inlined
def _credence(ratio: float) -> float:
    """Near 1 for a ratio of losses below 1, and near 0 above."""
    return 1 / (1 + min(ratio, 1e9) ** 4)


@compiled
def _lean(model: Ensemble, y: float, age: float) -> float:
    """Weigh `y` and the blind vote by their likely errors, and note how much worse than usual."""
    progress, findings, fits = model.progress[0], model.findings[0], model.fits
    staleness = age / (progress.usual_age + TINY)
    risk = progress.last_loss * max(staleness - 1, 0.0) * math.sqrt(staleness)
    if findings.jump > progress.long_jump > 0:
        blind_share = unexplained_share(fits, model.blind_vote.least_loss(_blind_experts(model)))
        strangeness = min(findings.jump / progress.long_jump - 1, 100) * _credence(15 * blind_share)
        risk += strangeness * (y - findings.blind) ** 2
    risk = within(risk * model.rules.caution, 0.0, HUGE)
    lean = risk / (risk + progress.blind_loss + TINY)
    excess = within(progress.blind_loss / (model.memory[0].noise + TINY) - 1, 0.0, 1e50)
    findings.doubt = math.sqrt(1 + lean * excess)
    if model.own:
        y += lean * (findings.blind - y)
    # Far out, only a line goes on as it began: if a line is what fits, and it fits closely.
    far = max(model.rules.far, progress.long_reach)
    if findings.reach > far:
        share = _credence(model.vote.long[PLAIN] / (4 * model.vote.least_loss(EXPERTS)))
        share *= _credence(5 * unexplained_share(fits, model.blind_vote.long[PLAIN]))
        y += min(findings.reach / far - 1, 1.0) * share * (findings.line - y)
    return y


@compiled
def _score(model: Ensemble, u: Array, d: float) -> None:
    progress, findings, said = model.progress[0], model.findings[0], u[-EXPERTS:]
    steps, honest = progress.steps - 1, model.fits.ridges[:LINEAR]
    model.vote.judge(said, d, steps, model.rules.cap)
    # Where the last target tells much the kernel learns it too, which flatters it as a blind expert.
    assign(honest, said)
    honest[KERNEL] += (said[KERNEL] - d) * min(
        progress.kernel_loss / (progress.last_loss + TINY), 1e3
    )
    model.blind_vote.judge(honest[: _blind_experts(model)], d, steps, model.rules.cap)
    kept = 1 - fading_rate(_WINDOW, 2, steps)
    progress.long_jump = max(progress.long_jump * kept, 1.5 * findings.jump)
    progress.long_reach = max(progress.long_reach * kept, 1.5 * findings.reach)
    rate = fading_rate(_LOSS_WINDOW, 3, steps)
    progress.usual_age += rate * (within(u[_AGE], 1.0, 1e9) - progress.usual_age)
    rate *= model.memory[0].weight if steps > 1 else 1.0
    progress.blind_loss = (1 - rate) * progress.blind_loss + rate * (d - findings.blind) ** 2 + TINY
    progress.last_loss = (1 - rate) * progress.last_loss + rate * (d - said[LAST]) ** 2 + TINY
    progress.kernel_loss = (1 - rate) * progress.kernel_loss + rate * (d - said[KERNEL]) ** 2 + TINY


@compiled
def _train(model: Ensemble, d: float, y: float) -> None:
    outputs, corrector, progress = model.outputs, model.corrector, model.progress[0]
    weight, noise = model.memory[0].weight, model.memory[0].noise + TINY
    if progress.steps > _FIRST_KERNEL_STEP:
        model.tracker.learn(d - outputs[LINEAR], 1 / weight)
    if progress.steps > 32:  # it learns little from a surprise, or while the experts disagree
        oddness = min((d - y) ** 2 / noise, 1e6) + dot(corrector.x, corrector.x) / len(corrector.x)
        missed = within((d - model.findings[0].vote) / math.sqrt(noise), -1e3, 1e3)
        corrector.learn(missed, 1 / weight + oddness / 25)
    is_young = model.size[0] < MOST_CENTRES and progress.steps < _STEPS_PER_METRIC
    if is_young or (d - outputs[KERNEL]) ** 2 >= model.rules.boredom * progress.kernel_loss:
        drift = within(model.vote.long[LINEAR] / (model.vote.long[TRACKER] + TINY), 0.5, 4.5)
        relative_noise = (1e-3 + 0.01 * unexplained_share(model.fits, noise)) / weight
        gap, fading = d - model.fits.moments.mean[-1], 5e-5 * drift**model.rules.drift
        kernel_expert.train(model.kernel, gap, relative_noise, fading)
