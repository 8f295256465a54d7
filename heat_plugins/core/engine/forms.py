"""What Heat says of a template's parameters to a client that makes a form of them."""

from typing import Any

from heat_plugins.core.engine import patches


def show_constrained_parameters_as_text() -> None:
    """Horizon offers an empty list for a custom constraint that it does not know."""
    from heat.engine import api

    def describe(original: Any, parameter: Any) -> dict[str, Any]:
        described = original(parameter)
        if described.get("CustomConstraint", "").startswith("maas."):
            del described["CustomConstraint"]
        return described

    patches.wrap(api, "format_validate_parameter", describe)
