"""Every resource type of the package: each class that sets TYPE_NAME in the packages below."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

PACKAGES = ("deployment", "loadbalancer", "maas.resources", "nova", "swift")
#: What ``plugin_dirs`` in heat.conf must name.
PLUGIN_DIR = Path(__file__).resolve().with_name("entry")


def resource_types() -> dict[str, Any]:
    found = {}
    for name in PACKAGES:
        package = importlib.import_module(f"heat_plugins.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for value in vars(importlib.import_module(module.name)).values():
                if isinstance(value, type) and "TYPE_NAME" in vars(value):
                    found[vars(value)["TYPE_NAME"]] = value
    return dict(sorted(found.items()))


def policy_rules() -> list[Any]:
    rules = {rule.name: rule for kind in resource_types().values() for rule in kind.rules()}
    return [rules[name] for name in sorted(rules)]
