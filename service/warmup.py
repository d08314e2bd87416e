"""Fill the compile cache for every filter. Run as a module, it does so in a process of its own."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator

import kafcore
from kafcore.compiled.jit import cache_folder

_DONE = "complete"


def compile_all() -> None:
    # The service itself starts with the default, so that comes last here.
    for name in sorted(kafcore.ALGORITHMS, key=lambda name: (name == "auto", "klms" not in name)):
        kafcore.create(name).compile()
    (cache_folder() / _DONE).touch()


@contextlib.contextmanager
def warming_in_background() -> Iterator[None]:
    """Compiling holds the interpreter's lock, so what is not yet needed is compiled elsewhere."""
    if (cache_folder() / _DONE).exists():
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
    import filelock

    os.nice(10)
    alone = filelock.FileLock(cache_folder() / "lock", blocking=False)
    with contextlib.suppress(filelock.Timeout), alone:
        compile_all()
