"""What a filter supplies: its parameters, and a model that takes one time step."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, Self

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from kafcore.compiled.arrays import Array
from kafcore.compiled.blocks import Work
from kafcore.compiled.jit import compile_methods, inlined
from kafcore.compiled.kernels import get_centre, set_centre

# Samples may reach LARGEST_SAMPLE. A model whose numbers pass DIVERGED has blown up, and is
# stopped while their squares are still finite.
LARGEST_SAMPLE = 1e100
DIVERGED = 1e130
ABSURD = 1e150  # beyond any sum of steps that were each below DIVERGED
FURTHEST = 1e6  # in standardised units

Width = Annotated[float, Field(ge=1e-100, le=1e100)]
Sigma = Annotated[
    Width,
    Field(description="Kernel width σ; with `standardize`, in standard deviations per input."),
]
StepSize = Annotated[float, Field(gt=0, le=1e100, description="Learning rate η.")]
Radius = Annotated[
    float,
    Field(ge=0, le=1e100, description="Quantisation size γ: a distance, in the units of `sigma`."),
]
MaxSize = Annotated[int, Field(ge=1, le=2**20, description="The most centres kept.")]
MatrixSize = Annotated[int, Field(ge=1, le=4096, description="The most centres kept.")]
Ridge = Annotated[float, Field(ge=1e-10, le=1e10)]
Forgetting = Annotated[
    float, Field(ge=0.01, le=1, description="Factor λ by which the past fades per step.")
]

Parts = dict[str, NDArray[Any]]


@inlined
def within_reach(z: float) -> float:
    """A standardised value, held where no later change of units can make it overflow."""
    return min(max(z, -FURTHEST), FURTHEST)


class Rescaling(NamedTuple):
    """New units for a standardised model: u becomes gain·u + shift, and likewise the target.

    A `target_gain` of 0 makes the function 0: the model is to start again.
    """

    gain: Array
    shift: Array
    target_gain: float
    target_shift: float

    def forward(self, u: Array) -> None:
        for j in range(len(u)):
            u[j] = within_reach(self.gain[j] * u[j] + self.shift[j])

    def forward_centre(self, centres: Array, index: int, point: Array) -> None:
        """Move a column of `centres`, and leave it in `point` too."""
        get_centre(centres, index, point)
        self.forward(point)
        set_centre(centres, index, point)

    def forward_target(self, d: float) -> float:
        return within_reach(self.target_gain * d + self.target_shift)


class Model(Protocol):
    """A filter's state and parameters, as a NamedTuple of numbers and contiguous arrays.

    `predict`, `learn`, `rescale` and any `Extras` are compiled into the loop over rows.
    """

    @property
    def size(self) -> NDArray[Any]:
        """The number of centres, as a counter."""

    def predict(self, u: Array) -> float:
        """The output for `u`. May write only to scratch arrays, and to the context in `u`."""

    def learn(self, u: Array, d: float, y: float) -> bool:
        """Follows `y = predict(u)`. False, with nothing changed, if the model would diverge."""

    def rescale(self, change: Rescaling) -> None:
        """Go on describing the same function in other units."""

    def with_room(self, size: int) -> Self:
        """This model, in arrays that are not cramped by `size` centres."""

    def parts(self) -> Parts:
        """Views of all that a snapshot holds. Shapes may depend on `size`, and nothing else.

        Integers come back from a snapshot as any whole number from 0: index with them modulo.
        """


def are_within(bound: float, *arrays: Array) -> bool:
    return all(abs(array).max(initial=0) <= bound for array in arrays)


@inlined
def is_bounded(value: float) -> bool:
    return abs(value) < DIVERGED


class Extras:
    """Compiled methods that a model may also have. These are their defaults.

    In plain Python it may have `is_plausible()`: whether learning can have led to its state. If
    not, a snapshot is refused.
    """

    def is_cramped(self) -> bool:
        """Whether the arrays must grow before the next `learn`."""
        return False

    def predict_block(self, inputs: Array, work: Work, out: Array) -> None:
        """`predict` for many inputs, if that can be quicker."""

    def output_variance(self) -> float:
        """The latest prediction's variance. With `has_variance`, it precedes each `learn`."""
        return 0.0

    def recall(self, u: Array) -> None:
        """Write the model's memory of earlier rows into the last `context` places of `u`."""

    def doubt(self) -> float:
        """How many times its usual error the latest prediction may be off."""
        return 1.0

    def observe(self, u: Array, d: float, weight: float, noise: float) -> None:
        """See a cleaned target and the usual squared error: before `learn`, and while paused."""

    def observe_gap(self, u: Array, is_fed_back: bool) -> None:
        """See a row with no target. Its prediction may have gone into the delay line."""


compile_methods(Extras.is_cramped, Extras.output_variance, Extras.recall)
compile_methods(Extras.doubt, Extras.observe, Extras.observe_gap)


class Algorithm(BaseModel):
    """A filter's parameters. Subclasses that set `name` are in the registry."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    name: ClassVar[str]
    citation: ClassVar[str]
    adjustable: ClassVar[tuple[str, ...]] = ()  # what may change in mid-stream
    has_variance: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False  # whether y is the model's `weights` times (u, 1)
    # What the model is given for an input that has never had a value, unless it is standardised.
    unseen_input: ClassVar[float] = 0.0
    echo: ClassVar[int] = 0  # how many past targets, newest first, begin its `context`

    @classmethod
    def adjustable_fields(cls) -> list[str]:
        """A family may share `adjustable`, though not each member has all of it."""
        return [key for key in cls.adjustable if key in cls.model_fields]

    def model(self, inputs: int) -> Model:
        """An untrained model for rows of `inputs` values, followed by their `context`."""
        raise NotImplementedError

    def footprint(self, inputs: int) -> int:
        """About how many numbers the model can grow to, and so the work of one step."""
        raise NotImplementedError

    def worst_step(self, inputs: int) -> int:
        """The work of the costliest step, such as a change of units, in `footprint`'s terms."""
        return self.footprint(inputs)

    def terms(self, size: int) -> int:
        """How many terms an output sums, given `size` centres."""
        return size

    def context(self, inputs: int) -> int:
        """How many values the model's `recall` appends to each row."""
        return 0

    @property
    def standardized(self) -> bool:
        return False

    @property
    def largest_size(self) -> int:
        return getattr(self, "max_size", 0)


class Standardizable(Algorithm):
    standardize: bool = Field(
        True,
        description="Take the scale of inputs and target from the stream. "
        "The default is true unless `sigma` is given.",
    )

    published: ClassVar[dict[str, float]] = {}  # other defaults, for when it is false

    @model_validator(mode="before")
    @classmethod
    def _fill_in_for_raw_units(cls, given: Any) -> Any:
        if isinstance(given, dict) and not given.get("standardize", "sigma" not in given):
            return {"standardize": False} | cls.published | given
        return given

    @property
    def standardized(self) -> bool:
        return self.standardize


class KernelAlgorithm(Standardizable):
    kernel: Literal["gaussian", "laplacian", "matern32"] = Field(
        "gaussian", description="Shape of the kernel."
    )
    sigma: Sigma = 0.7
