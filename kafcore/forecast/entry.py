"""Compiled functions that NumPy code calls."""

import functools
from typing import Any, cast

from kafcore.compiled.jit import Function, entry_point


def entry(function: Function) -> Function:
    """Compile for the first call's types. Later calls must pass the same, C-contiguous."""
    code: list[Function] = []

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if not code:
            code.append(entry_point(function, "forecasts", *arguments))
        return code[0](*arguments)

    return cast(Function, call)
