"""The registry: every named `Algorithm` in this package's modules."""

import importlib
import pkgutil

from kafcore.filters.base import Algorithm

ALGORITHMS: dict[str, type[Algorithm]] = {
    member.name: member
    for module in pkgutil.iter_modules(__path__)
    for member in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
    if isinstance(member, type) and issubclass(member, Algorithm) and "name" in vars(member)
}
