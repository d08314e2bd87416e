"""How kafcore compiles: the options, entry points, and methods on tuples of arrays."""

import functools
import logging
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import get_host_cpu_features
from numba.extending import overload_method

from kafcore.compiled import cache
from kafcore.compiled.cache import cache_folder as cache_folder
from kafcore.compiled.linking import CalleeCompiler, EntryCompiler
from kafcore.compiled.sources import digest, fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath, so results cannot depend on what the optimiser inlined or reordered. No reference
# counting, which would cost more than a small filter's step; compiled code cannot allocate.
OPTIONS = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": CalleeCompiler,
}

log = logging.getLogger("kafcore")


def compiled(function: Function) -> Function:
    """Compile a function for use by other compiled code."""
    return cast(Function, numba.extending.register_jitable(**OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Like `compiled`, for a few instructions in an inner loop."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **OPTIONS)(function))


def compile_methods(*prototypes: Callable[..., Any]) -> None:
    """Let compiled code call such methods on any NamedTuple. A prototype is also the default."""

    def declare(prototype: Callable[..., Any]) -> None:
        @functools.wraps(prototype)
        def find(self: Any, *arguments: Any) -> Any:
            return getattr(self.instance_class, prototype.__name__, prototype)

        options = OPTIONS | {"forceinline": True}
        overload_method(
            numba.types.BaseNamedTuple, prototype.__name__, strict=False, jit_options=options
        )(find)

    for prototype in prototypes:
        declare(prototype)


def entry_point(function: Function, label: str, *example: Any) -> Function:
    """Machine code for `function`, callable from Python with arguments typed like `example`.

    The result skips numba's dispatch, so callers must pass C-contiguous arrays of those very
    types. It is cached under the source of the function's and the arguments' modules.
    """
    signature = tuple(numba.typeof(argument) for argument in example)
    classes = [kind for argument in signature for kind in _classes(argument)]
    sources = fingerprint({__name__, function.__module__, *(kind.__module__ for kind in classes)})
    name = (
        f"{function.__name__}_{label}_{digest((sources, function.__module__, signature, classes))}"
    )
    if sources and (code := cache.load(name)):
        return cast(Function, code)
    _announce(label)
    # Symbols are named after the function, and those loaded from the cache must not clash.
    twin = types.FunctionType(function.__code__, function.__globals__, name)
    twin.__qualname__ = name
    dispatcher = numba.njit(nogil=True, **OPTIONS | {"pipeline_class": EntryCompiler})(twin)
    code = dispatcher.compile(signature)
    if sources:
        cache.save(name, dispatcher.overloads[signature])
    return cast(Function, code)


def _classes(kind: Any) -> Iterator[type]:
    """The NamedTuples within a numba type, whose methods compiled code may call."""
    kind = getattr(kind, "group", kind)  # that of a plan
    if isinstance(kind, numba.types.BaseNamedTuple):
        yield kind.instance_class
    if isinstance(kind, numba.types.BaseTuple):
        for member in kind:
            yield from _classes(member)


@functools.cache
def _announce(label: str) -> None:
    log.info("compiling the code for %s, which takes some seconds the first time only", label)


def cpu_features() -> str:
    """Those that numba compiles for, such as "+avx2,-avx512f"."""
    chosen = numba.config.CPU_FEATURES
    return str(get_host_cpu_features() if chosen is None else chosen)
