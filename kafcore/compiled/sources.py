"""A fingerprint of the source that some code can depend on: its modules and all that they import.

It does not depend on where the files are, or on when they were written.
"""

import ast
import functools
import hashlib
import importlib.util
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

_STARTED = time.time()


def fingerprint(modules: Iterable[str]) -> str | None:
    """None if some source is missing, or has changed since this process may have imported it.

    Other installed packages are not followed.
    """
    waiting = set(modules)
    packages = {"kafcore", *(name.partition(".")[0] for name in waiting)}
    digests: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        try:
            digests[name], imports = _read(name)
        except OSError:
            return None
        waiting |= {other for other in imports - digests.keys() if _is_ours(other, packages)}
    return digest(sorted(digests.items()))


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _file(name: str) -> str:
    return getattr(sys.modules.get(name), "__file__", None) or ""


def _is_ours(name: str, packages: set[str]) -> bool:
    package, file = name.partition(".")[0], _file(name)
    is_installed = package in sys.stdlib_module_names or "-packages" in file
    return file.endswith(".py") and (package in packages or not is_installed)


@functools.cache
def _read(name: str) -> tuple[str, frozenset[str]]:
    """The digest of a module's source, and the names that it may import."""
    path = Path(_file(name))
    source = path.read_bytes()
    if _STARTED < path.stat().st_ctime <= time.time():
        raise OSError(f"{path} may differ from the module in memory")
    return digest(source), frozenset(_imports(ast.parse(source), sys.modules[name].__package__))


def _imports(node: ast.AST, package: str | None) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _imports(child, package)
