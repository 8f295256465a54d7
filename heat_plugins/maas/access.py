"""Which machines a Heat user may reach with the operator's MAAS key."""

import dataclasses

from heat_plugins.core import errors
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine


@dataclasses.dataclass(frozen=True)
class Access:
    #: None stands for every pool.
    pools: frozenset[str] | None

    @property
    def pool_names(self) -> str:
        """For a refusal."""
        return ", ".join(sorted(self.pools or ()))

    def has_pool(self, name: str | None) -> bool:
        return self.pools is None or name in self.pools

    def reaches(self, machine: Machine) -> bool:
        return self.has_pool(machine.pool)

    def require_some_pool(self) -> None:
        if self.pools is not None and not self.pools:
            raise errors.Denied(
                "this project may not use any MAAS pool; the operator grants one with "
                "project_pools in heat.conf"
            )

    def resolve_all(self, maas: Maas, references: list[str]) -> dict[str, Machine]:
        """A machine in another pool gets the same answer as one that does not exist."""
        self.require_some_pool()
        found = machines.resolve_all(maas, references)
        for reference in references:
            if reference not in found or not self.reaches(found[reference]):
                raise self.unknown(reference)
        return found

    def resolve(self, maas: Maas, reference: str) -> Machine:
        return self.resolve_all(maas, [reference])[reference]

    def unknown(self, reference: str) -> Exception:
        if self.pools is None:
            return machines.no_such_machine(reference)
        pools = self.pool_names or "none"
        return errors.Denied(f"there is no machine {reference!r} in this project's pools ({pools})")
