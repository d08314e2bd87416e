"""Fill the compile cache for every filter. Run as a module, it does so in a process of its own."""

import contextlib
import os
import subprocess
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import filelock

import kafcore
from kafcore.compiled.jit import cache_folder, cpu_features
from service.api.columns import compile_reader


def _marker() -> Path:
    """Exists once all is compiled. numba keeps code apart by path, Python and CPU; so does this."""
    target = f"{kafcore.__file__} {sys.version} {cpu_features()}"
    return cache_folder() / f"complete-{zlib.crc32(target.encode()):08x}"


def compile_all() -> None:
    # The service itself starts with the default, so that comes last here.
    for name in sorted(kafcore.ALGORITHMS, key=lambda name: (name == "auto", "klms" not in name)):
        kafcore.create(name).compile()
    compile_reader()
    _marker().touch()


@contextlib.contextmanager
def warming_in_background() -> Iterator[None]:
    """Compiling holds the interpreter's lock, so what is not yet needed is compiled elsewhere."""
    if _marker().exists():
        yield
        return
    environment = os.environ | {"KAFCORE_CACHE": str(cache_folder().parent)}
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


if __name__ == "__main__":
    os.nice(10)
    alone = filelock.FileLock(cache_folder() / "lock", blocking=False)
    with contextlib.suppress(filelock.Timeout), alone:
        compile_all()
