"""Machines that a project keeps from others without a stack: left running, or marked Broken."""

import dataclasses
import math
import threading

from heat_plugins.core import clock, shared
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.provenance import Provenance

#: Seconds for which resources share one list. No install is that quick.
SHARED_FOR = 5.0


def broken_by(project: str) -> str:
    """How the reason starts for a machine that the project gives up. It has no annotations."""
    return f"Given up by Heat for project {project}, "


@dataclasses.dataclass
class _Listing:
    lock: threading.Lock = dataclasses.field(default_factory=threading.Lock)
    read_at: float = -math.inf
    system_ids: frozenset[str] = frozenset()


def marked_for(maas: Maas, project: str, pools: frozenset[str], *, anew: bool) -> frozenset[str]:
    """The system ids that MAAS shows as the project's, whether or not a stack still has them."""
    listing, asked = shared.get(("strays", maas, project), _Listing), clock.now()
    with listing.lock:
        if anew or asked - listing.read_at >= SHARED_FOR:
            free = [Status.NEW.filter_name, Status.READY.filter_name]
            found = machines.select(maas, pool=sorted(pools) or None, not_status=free)
            listing.system_ids = frozenset(it.system_id for it in found if _is_of(it, project))
            listing.read_at = clock.now()
        return listing.system_ids


def _is_of(machine: Machine, project: str) -> bool:
    if machine.status is Status.BROKEN:
        return machine.error_description.startswith(broken_by(project))
    return Provenance.on(machine).project == project
