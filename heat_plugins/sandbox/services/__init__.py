"""The services that a sandbox can run. A Service subclass in any module here is found."""

import functools
import importlib
import pkgutil

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.service import Service


@functools.cache
def known() -> dict[str, type[Service]]:
    """Every service, by its name and by its aliases."""
    found: dict[str, type[Service]] = {}
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            if isinstance(value, type) and issubclass(value, Service) and "name" in vars(value):
                found.update(dict.fromkeys((value.name, *value.aliases), value))
    return found


def named(name: str) -> type[Service]:
    if name not in known():
        raise SandboxError(f"there is no service {name!r}; there are {', '.join(sorted(known()))}")
    return known()[name]
