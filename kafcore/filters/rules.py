"""Filters from parts: a rule says how to learn, and a part does all the rest."""

from typing import Any, NamedTuple, Self

from kafcore.compiled.arrays import Array
from kafcore.compiled.jit import extending, inlined
from kafcore.filters.base import FURTHEST, KernelAlgorithm, Parts, Rescaling, are_within


class Rule(KernelAlgorithm):
    """A filter's parameters and its step. The first three methods are compiled.

    Their `f` is a `Filter`, and so has all the members and methods of the rule's `part`.
    """

    def learn(self, f: Any, u: Array, d: float, e: float) -> bool:
        """Follows the prediction for `u`, whose error is `e`. False if the filter would diverge."""
        raise NotImplementedError

    def rescale(self, f: Any, change: Rescaling) -> None:
        f.part.rescale(change)

    def output_variance(self, f: Any) -> float:
        return 0.0

    def part(self, inputs: int) -> Any:
        """A `Model` that lacks only `learn`."""
        raise NotImplementedError

    def memory(self) -> Any:
        """A NamedTuple of further arrays, none of them ever negative. Snapshots hold them."""

    def model(self, inputs: int) -> Any:
        return Filter(self.part(inputs), self, self.memory())


@extending
class Filter(NamedTuple):
    """The `Model` of a rule."""

    part: Any
    rule: Rule
    memory: Any

    @inlined
    def learn(self, u: Array, d: float, y: float) -> bool:
        return self.rule.learn(self, u, d, d - y)

    def rescale(self, change: Rescaling) -> None:
        self.rule.rescale(self, change)

    def output_variance(self) -> float:
        return self.rule.output_variance(self)

    def with_room(self, size: int) -> Self:
        return self._replace(part=self.part.with_room(size))

    def parts(self) -> Parts:
        return dict(self.part.parts(), **self.memory._asdict() if self.memory else {})

    def is_plausible(self) -> bool:
        if self.rule.standardize and not are_within(FURTHEST, self.part.centres):
            return False
        return self.part.is_plausible() and all(array.min() >= 0 for array in self.memory or ())
