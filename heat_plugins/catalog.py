"""Every resource type of the package: each class that sets TYPE_NAME in the packages below."""

import importlib
import pkgutil
from pathlib import Path
from typing import Any

PACKAGES = ("deployment", "loadbalancer", "maas.resources", "nova", "swift")
#: What ``plugin_dirs`` in heat.conf must name.
PLUGIN_DIR = Path(__file__).resolve().with_name("entry")


def load() -> tuple[dict[str, Any], dict[str, Exception]]:
    """The types by name, and the error of each module that cannot be imported."""
    found, broken = {}, {}
    for name in PACKAGES:
        directory = Path(__file__).parent.joinpath(*name.split("."))
        prefix = f"heat_plugins.{name}."
        for module in pkgutil.walk_packages([str(directory)], prefix, lambda _: None):
            try:
                values = vars(importlib.import_module(module.name)).values()
            except Exception as error:
                broken[module.name] = error
                continue
            for value in values:
                if isinstance(value, type) and "TYPE_NAME" in vars(value):
                    found[vars(value)["TYPE_NAME"]] = value
    return dict(sorted(found.items())), broken


def resource_types() -> dict[str, Any]:
    return load()[0]


def policy_rules() -> list[Any]:
    rules = {rule.name: rule for kind in resource_types().values() for rule in kind.rules()}
    return [rules[name] for name in sorted(rules)]


def register_rules() -> None:
    from heat_plugins.core.engine import rules

    rules.register_rules(policy_rules())
