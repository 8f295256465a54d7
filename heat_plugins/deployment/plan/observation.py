"""What MAAS says of a group's machines, and whose each one is."""

import dataclasses
import enum
from collections.abc import Mapping, Sequence

from heat_plugins.core import marks
from heat_plugins.core.errors import PluginError
from heat_plugins.deployment.plan.state import MemberState, Stage
from heat_plugins.maas.api import names
from heat_plugins.maas.api.assignable import Reservations
from heat_plugins.maas.api.images import Image
from heat_plugins.maas.api.models import Machine, Subnet, Vlan
from heat_plugins.maas.api.status import Progress, Status, Transition
from heat_plugins.maas.provenance import Provenance, is_locked_by_hand

_RESCUE = tuple(it for it in Status if it.name.endswith("RESCUE_MODE"))
#: An operator puts a deployed machine in these to work on it.
_MAINTENANCE = (Status.BROKEN, *_RESCUE)


class Holder(enum.Enum):
    US = enum.auto()
    NOBODY = enum.auto()
    #: It is deleted, or the key cannot see it.
    GONE = enum.auto()
    OTHER = enum.auto()
    #: Our release failed and our marks are gone, yet it still holds our install.
    UNMARKED = enum.auto()


class Lost(PluginError):
    """The machine is not ours any more."""


@dataclasses.dataclass(frozen=True, slots=True)
class Observation:
    holder: Holder
    found: Machine | None = None
    #: Its record was not read: the machine is taken to be as the stored state says.
    assumed: bool = False

    @property
    def machine(self) -> Machine:
        assert self.found is not None
        return self.found

    @property
    def ours(self) -> bool:
        return self.holder is Holder.US

    @property
    def status(self) -> Status:
        return self.found.status if self.found else Status.UNKNOWN

    @property
    def holds_install(self) -> bool:
        """Whether a release would put an end to something on our machine."""
        releasing = Transition.RELEASE.progress(self.status) is not Progress.FOREIGN
        return self.ours and self.status is not Status.ALLOCATED and not releasing

    @property
    def hold(self) -> str | None:
        """What someone has done to our machine in MAAS that counts as `members hold`."""
        if self.ours and self.status in _MAINTENANCE:
            return f"it is {self.machine.status_name} in MAAS"
        return "it is locked in MAAS" if self.ours and is_locked_by_hand(self.machine) else None

    def has_moved(self, state: MemberState) -> bool:
        """Whether another Heat resource has taken the machine on, with our install running."""
        if self.holder is not Holder.OTHER or state.adopted:
            return False
        marked = marks.is_mark(Provenance.on(self.machine).mark)
        return marked and self.machine.installation == state.installation

    def loss(self, member: object) -> Lost:
        if self.found is None:
            return Lost(f"{member} was deleted from MAAS, or taken by another MAAS user")
        if self.holder is Holder.UNMARKED:
            return Lost(
                f"{self.found} is still {self.found.status_name} after a failed release, but has "
                "lost our marks; if it is still this stack's, release it in MAAS and try again"
            )
        return Lost(f"{self.found} is no longer ours: it is {self.found.status_name}")


GONE = Observation(Holder.GONE)


def assumed(state: MemberState, status: Status = Status.DEPLOYED, series: str = "") -> Observation:
    machine = Machine(
        system_id=state.system_id,
        hostname=str(state),
        status=status,
        status_name=state.status or "",
        distro_series=series,
        installation=state.installation,
        ip_addresses=tuple(state.ip_addresses or ()),
    )
    return Observation(Holder.OTHER if state.adopted else Holder.US, machine, assumed=True)


def assumed_ready(name: str, pool: str) -> Machine:
    """For a newcomer whose record is not read. Its name stands in for its system id."""
    return Machine(system_id=name, hostname=name, status=Status.READY, status_name="", pool=pool)


def holder_of(state: MemberState, machine: Machine, mark: str, *, by_agent: bool) -> Holder:
    """``by_agent`` says that MAAS has just matched the machine's ``agent_name`` to the mark."""
    status, noted = machine.status, Provenance.on(machine).mark
    if Transition.RELEASE.progress(status) is Progress.DONE:
        return Holder.NOBODY
    if by_agent:
        # Marking a machine broken can leave an earlier holder's annotations on it.
        taken_over = noted not in ("", mark) and status is not Status.ALLOCATED
        return Holder.OTHER if taken_over else Holder.US
    same_install = machine.installation == state.installation
    # Whoever starts rescue mode becomes the owner.
    if machine.owner != state.owner and not (status in _RESCUE and same_install):
        return Holder.OTHER
    # Release erases agent_name first and the annotations last, and can fail in between.
    releasing = state.stage is Stage.RELEASING
    # Mark broken does the first half too. Mark fixed then makes MAAS forget the install.
    forgotten = machine.installation is None and status in (Status.DEPLOYED, Status.BROKEN)
    if noted == mark and (releasing or same_install or forgotten):
        return Holder.US
    untouched = status is Status.DEPLOYED and (same_install or machine.installation is None)
    return Holder.UNMARKED if releasing and not noted and untouched else Holder.OTHER


@dataclasses.dataclass(frozen=True)
class Catalog:
    """What the region has to install with."""

    #: None if they were not needed, or if the key may not list them.
    images: Sequence[Image] | None = None
    default_series: str | None = None
    #: MAAS erases at every release. It is read only before a wipe.
    erases: bool = False
    #: These are read only before a wipe too, and only if the template makes them matter.
    commissioning_series: str | None = None
    rack_ip_versions: frozenset[int] = frozenset()
    #: The system ids of the machines that a release would make New.
    uncommissioned: frozenset[str] = frozenset()
    #: Why each of these static addresses cannot be had.
    unassignable: Mapping[str, str] = dataclasses.field(default_factory=dict)
    reserved: Reservations = dataclasses.field(default_factory=Reservations)
    #: By id, for the subnets in which a reinstall may need one more.
    free_addresses: Mapping[int, int] = dataclasses.field(default_factory=dict)
    subnets: Sequence[Subnet] = ()
    vlans: Sequence[Vlan] = ()

    def subnet(self, reference: str) -> Subnet:
        return names.subnet_among(reference, self.subnets)

    def vlan(self, fabric: int, vid: int) -> Vlan:
        return names.vlan_among(fabric, vid, self.vlans)


@dataclasses.dataclass(frozen=True)
class Observed:
    #: By member key.
    members: Mapping[int, Observation]
    #: Machines under our mark that no member has. None if they were not looked for.
    leaked: Sequence[Machine] | None = None
    #: The machine for each name in the template.
    named: Mapping[str, Machine] = dataclasses.field(default_factory=dict)
    #: The names whose machines are only assumed to be Ready.
    unread: frozenset[str] = frozenset()
    #: By system id: the other Heat resource that holds a named machine.
    holders: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: By system id: a named machine's state in the resource that this one replaces.
    inherited: Mapping[str, MemberState] = dataclasses.field(default_factory=dict)
    #: The containers that the agents of machines which may be taken over still poll.
    inboxes: frozenset[str] = frozenset()
    #: System ids: those in ``remove`` now, and all that are never picked.
    removed: frozenset[str] = frozenset()
    excluded: frozenset[str] = frozenset()
    #: The names that this update adds to ``remove``, each with its machine's system id.
    newly_removed: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: Whether MAAS has a free machine that fits. It is asked only if every member is gone.
    has_free: bool = False
    #: It is read only for a plan that installs something.
    catalog: Catalog | None = None

    @property
    def all_gone(self) -> bool:
        return bool(self.members) and all(it.holder is Holder.GONE for it in self.members.values())
