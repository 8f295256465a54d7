"""Dependencies that are MAAS's rule rather than the user's concern, within one stack."""

from typing import Any


def add_dependencies(resource: Any, deps: Any) -> None:
    """Add what ``resource`` must wait for to the stack's graph."""
