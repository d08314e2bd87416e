"""Machine code on disk, one file for each entry point. A fault here only ever costs a compilation.

numba's own cache overlooks edits to callees, depends on paths and times, refuses a read-only
folder, and fails for good on a damaged file.
"""

import contextlib
import functools
import logging
import os
import pickle
import sys
import uuid
import zlib
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from kafcore.compiled.sources import digest

log = logging.getLogger("kafcore")

_SETTINGS = "BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT"


def cache_folder() -> Path:
    """The folder for this compiler, its settings and this model of CPU. It may not exist."""
    versions = sys.version, numba.__version__, llvmlite.__version__
    settings = [getattr(numba.config, name) for name in _SETTINGS]
    cpu = cpu_target.target_context.codegen().magic_tuple()
    root = os.environ.get("KAFCORE_CACHE") or platformdirs.user_cache_dir("kafcore")
    return Path(root, digest((versions, settings, cpu)))


def load(name: str) -> Any:
    """The function saved under `name`, or None."""
    try:
        pickled = zlib.decompress((cache_folder() / name).read_bytes())  # which checks it too
    except (OSError, zlib.error):
        return None
    with global_compiler_lock:
        return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(pickled)).entry_point


def save(name: str, result: CompileResult) -> None:
    with global_compiler_lock:
        if not result.library.has_dynamic_globals:  # addresses in this process
            write(name, zlib.compress(serialize.dumps(result._reduce()), level=1))


def write(name: str, contents: bytes) -> None:
    """Put a whole file in the cache, or else warn."""
    folder = cache_folder()
    draft = folder / f"{uuid.uuid4().hex}.part"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(contents)
        draft.replace(folder / name)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        _warn_once(folder.parent, error.strerror)


@functools.cache
def _warn_once(root: Path, reason: str) -> None:
    log.warning("cannot write to %s (%s); set KAFCORE_CACHE to keep compiled code", root, reason)
