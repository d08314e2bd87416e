"""How kafcore compiles: the options, the disk cache, and methods on tuples of arrays."""

import atexit
import functools
import hashlib
import logging
import os
import shutil
import tempfile
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core.codegen import get_host_cpu_features
from numba.extending import overload_method

from kafcore.compiled.linking import CalleeCompiler, EntryCompiler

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
_compiling = threading.Lock()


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
    types. Each label has its own cache file: numba can mix up the signatures in a shared one when
    two processes compile at once.
    """
    name = f"{function.__name__}_{label}"
    twin = types.FunctionType(function.__code__, function.__globals__, name)
    twin.__qualname__ = name
    signature = tuple(numba.typeof(argument) for argument in example)
    with _compiling:
        folder = cache_folder()
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher = numba.njit(
                cache=True, nogil=True, **OPTIONS | {"pipeline_class": EntryCompiler}
            )(twin)
        finally:
            numba.config.CACHE_DIR = theirs
    if not any(Path(dispatcher.stats.cache_path).glob(f"*.{name}-*.nbi")):
        _announce(label)
    return cast(Function, dispatcher.compile(signature))


@functools.cache
def _announce(label: str) -> None:
    log.info("compiling the code for %s, which takes some seconds the first time only", label)


def cpu_features() -> str:
    """Those that numba compiles for, such as "+avx2,-avx512f"."""
    chosen = numba.config.CPU_FEATURES
    return str(get_host_cpu_features() if chosen is None else chosen)


@functools.cache
def cache_folder() -> Path:
    """A writable folder named after all of kafcore's source: numba overlooks edits to callees."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("KAFCORE_CACHE") or platformdirs.user_cache_dir("kafcore")
    folder = Path(root, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        log.warning("cannot write to %s; set KAFCORE_CACHE to keep compiled code", root)
        folder = Path(tempfile.mkdtemp(prefix="kafcore-"), folder.name)
        folder.mkdir()
        atexit.register(shutil.rmtree, folder.parent, ignore_errors=True)
    return folder
