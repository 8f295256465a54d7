"""The workload annotations that say which Heat resource holds a machine.

MAAS never returns ``agent_name`` and cannot set it on a deployed machine, so these are the
mark that people, ``machines orphans`` and ``TAKE_OVER`` can read. Release clears them.
"""

import dataclasses
import re
from collections.abc import Mapping

from heat_plugins.maas.api.models import Machine

PREFIX = "heat-"
#: It is set before ``protect`` locks a machine, and so tells that lock from a person's.
PROTECT = "heat-protect"


@dataclasses.dataclass(frozen=True)
class Provenance:
    """Each field is the annotation ``heat-<field>``, with hyphens."""

    mark: str = ""
    #: Heat's public address, as ``endpoint_of`` gives it.
    endpoint: str = ""
    project: str = ""
    stack: str = ""
    stack_name: str = ""
    resource: str = ""
    deletion_policy: str = ""

    @classmethod
    def on(cls, machine: Machine) -> "Provenance":
        """Its ``mark`` is empty for a machine that no Heat resource has annotated."""
        return cls.parse(machine.annotations)

    @classmethod
    def parse(cls, annotations: Mapping[str, str]) -> "Provenance":
        names = [field.name for field in dataclasses.fields(cls)]
        return cls(**{name: annotations.get(_key(name), "") for name in names})

    def annotations(self) -> dict[str, str]:
        return {_key(name): value for name, value in dataclasses.asdict(self).items()}

    def __str__(self) -> str:
        return f"resource {self.resource} of stack {self.stack_name} ({self.stack})"


def is_protected(machine: Machine) -> bool:
    return PROTECT in machine.annotations


def is_locked_by_hand(machine: Machine) -> bool:
    return machine.locked and not is_protected(machine)


def endpoint_of(catalog_url: str) -> str:
    """One name for a Heat, whichever project's catalog the URL is from."""
    return re.sub(r"/v1(/[^/]*)?$", "", catalog_url.rstrip("/"))


def _key(field: str) -> str:
    return PREFIX + field.replace("_", "-")
