"""Fixed-budget QKLMS. Its dictionary's density is Σᵣ nᵣ κ(c, cᵣ), carried along exactly."""

from typing import Any, NamedTuple, Self

from pydantic import Field

from kafcore.compiled.arrays import Array, enlarged, zeros
from kafcore.compiled.jit import extending
from kafcore.compiled.linear import add_scaled, assign, blend, dot
from kafcore.filters.base import Parts, Rescaling, are_within, is_bounded
from kafcore.filters.dictionary import Dictionary
from kafcore.filters.klms import QKLMS


@extending
class Counted(NamedTuple):
    dictionary: Dictionary
    influence: Array  # n, a fading count of the samples in each centre

    def count_sample(self, index: int, forgetting: float) -> None:
        f, size = self.dictionary, self.dictionary.size[0]
        f.predict_at_centre(index)
        blend(f.density[:size], forgetting, 1.0, f.similarity)
        blend(self.influence[:size], forgetting, 0.0, f.similarity)
        self.influence[index] += 1

    def rescale(self, change: Rescaling) -> None:
        f, size, stride = self.dictionary, self.dictionary.size[0], self.dictionary.stride()
        f.rescale(change)
        assign(f.density[:size], self.influence)
        for i in range(0, size, stride):
            f.predict_at_centre(i)
            f.similarity[i] = 0.0
            add_scaled(f.density[:size], stride * self.influence[i], f.similarity)

    def with_room(self, size: int) -> Self:
        dictionary = self.dictionary.with_room(size)
        return type(self)(dictionary, enlarged(self.influence, len(dictionary.density)))

    def parts(self) -> Parts:
        return self.dictionary.parts() | {"influence": self.influence[: self.dictionary.size[0]]}

    def is_plausible(self) -> bool:
        return are_within(2**53, self.influence) and self.dictionary.is_plausible()


class QKLMS_FB(QKLMS):
    """Fixed-budget QKLMS: drops the centre of least significance |α|·Σ n·κ, computed exactly.

    >>> from kafcore import QKLMS_FB
    >>> budget = QKLMS_FB(sigma=1.0, max_size=2)
    >>> _ = budget.run([[0.0], [10.0], [20.0]], [8.0, 0.1, 4.0])
    >>> budget.snapshot()["state"]["dictionary"]
    [[0.0], [20.0]]
    """

    name = "qklms_fb"
    citation = (
        "Zhao, Chen, Zhu and Príncipe, Fixed Budget Quantized Kernel Least-Mean-Square Algorithm, "
        "2013, doi:10.1016/j.sigpro.2013.02.012"
    )
    adjustable = ("step_size", "radius", "forgetting")

    forgetting: float = Field(
        0.999, gt=0, le=1, description="Factor β by which each centre's influence fades per step."
    )

    def learn(self, f: Any, u: Array, d: float, e: float) -> bool:
        change, (index, distance) = self.step_size * e, f.nearest()
        if not is_bounded(change):
            return False
        if distance <= self.radius:
            f.coefficients[index] += change
            f.count_sample(index, self.forgetting)
            return True
        index = f.choose_slot()
        if index < f.size[0]:
            change += self.step_size * f.coefficients[index] * f.similarity[index]  # e without it
            f.predict_at_centre(index)
            add_scaled(f.density[: f.size[0]], -f.influence[index], f.similarity)
        f.put(index, u, change)
        f.influence[index] = 0.0
        f.count_sample(index, self.forgetting)
        f.density[index] = dot(f.influence[: f.size[0]], f.similarity)
        return True

    def part(self, inputs: int) -> Counted:
        return Counted(super().part(inputs), zeros(0))
