"""What the template and the operation ask of a group. A Deployment is a group of one."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from heat_plugins.core.enums import StrEnum
from heat_plugins.core.fleet.plan import Action
from heat_plugins.core.ownership import IfExists
from heat_plugins.core.permit import Permit
from heat_plugins.core.properties import Properties
from heat_plugins.deployment.plan import configs, erasing, identity
from heat_plugins.deployment.plan.configs import Config
from heat_plugins.deployment.plan.machine_spec import TRANSPORT, MachineSpec
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.maas.access import Access
from heat_plugins.maas.api.models import ERASE_OPTIONS, Machine

#: The action of the request that an alarm makes.
SCALE = "scale"
SHUTDOWN_TIMEOUT = 300


class OnChange(StrEnum):
    REFUSE = "REFUSE"
    REDEPLOY = "REDEPLOY"
    REPLACE = "REPLACE"
    IGNORE = "IGNORE"


@dataclasses.dataclass(frozen=True)
class Size:
    """Which machines: so many of any that fit, or these by name, each with its ``vars``."""

    count: int = 0
    named: Mapping[str, Mapping[str, str]] | None = None
    min_count: int | None = None
    max_in_flight: int = 1
    remove: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Asked:
    """The request that is being carried out. Its members have their steps in their states."""

    id: int
    is_repair: bool = False
    #: An alarm has changed the size. While it ``picks`` who leaves, no member has a step yet.
    is_resize: bool = False
    shrinks: bool = False
    picks: bool = False
    #: A reboot cuts the power with no shutdown.
    is_hard: bool = False


@dataclasses.dataclass(frozen=True)
class GroupSpec:
    props: Properties
    size: Size
    access: Access = dataclasses.field(default=Access(None))
    #: A Deployment, as opposed to a group.
    single: bool = False
    mark: str = ""
    project: str = ""
    #: As the template says, or as the last update that was not refused did.
    protect: bool = False
    #: What the environment's ``restricted_actions`` and the operator's policy allow.
    may_replace: bool = True
    may_take_over: bool = True
    #: The user has marked the resource unhealthy.
    unhealthy: bool = False
    #: The ids of the operations that this one undoes.
    undoing: frozenset[int] = frozenset()
    #: Heat chose these properties, not the user: only what ``undoing`` did may be wiped.
    rollback: bool = False
    #: The properties were in force before, so what ``undoing`` changed returns to them.
    restoring: bool = False
    configs: tuple[Config, ...] = ()
    configs_changed: bool = False
    #: Gives the properties that were accepted before these.
    earlier: Callable[[], tuple[Properties, Size]] | None = None
    request: Asked | None = None
    permit: Permit = dataclasses.field(default=Permit())
    #: From a machine's pool, and whether it was lent, to ``erase_shared_pools`` if that applies.
    shared_erase: Callable[[str | None, bool], str | None] | None = None
    #: The operation's user is of another project than the stack.
    by_stranger: bool = False
    erases_some_pool: Callable[[], bool] = bool
    #: For ``identity.fingerprint``. It is not in Heat's database, and so outlasts a restore.
    secret: str = dataclasses.field(default="", repr=False)

    @functools.cached_property
    def judged(self) -> dict[int, Any]:
        """For ``judge.needs``: its last question and answer for each member's key."""
        return {}

    @property
    def on_change(self) -> OnChange:
        return OnChange(self.props["on_change"])

    @property
    def ignored(self) -> Sequence[str]:
        return self.props.get("ignore_changes") or ()

    @property
    def if_exists(self) -> IfExists:
        return IfExists(self.props["if_exists"])

    @property
    def by_name(self) -> bool:
        return self.size.named is not None

    @property
    def spreads(self) -> bool:
        return self.props.get("spread") == "ZONE"

    @property
    def is_repair(self) -> bool:
        return self.request is not None and self.request.is_repair

    @property
    def is_scaling_in(self) -> bool:
        return self.request is not None and self.request.shrinks

    @property
    def rolling_update(self) -> Mapping[str, Any]:
        """Going back, and a repair, wait for nothing but each member's health."""
        options = self.props.get("rolling_update") or {}
        if self.restoring or self.rollback or self.is_repair:
            return {"health_timeout": options.get("health_timeout")}
        return options

    @property
    def erases(self) -> bool:
        """Whether the template has a reinstall erase the disks."""
        release = self.props["release"] or {}
        return erasing.applies(release, final=False) and any(map(release.get, ERASE_OPTIONS))

    @property
    def shutdown_timeout(self) -> int:
        return int((self.props["reboot"] or {}).get("shutdown_timeout", SHUTDOWN_TIMEOUT))

    def agent_runs_scripts(self, state: MemberState) -> bool:
        """An image whose configs all use other hooks may lack the one for scripts."""
        hooks = {hook for config in self.configs for hook in config.hooks}
        return bool(state.agent and self.props[TRANSPORT]) and (not hooks or "script" in hooks)

    def cuts_power_unasked(self, state: MemberState, machine: Machine) -> bool:
        """Whether the template wants a clean shutdown that nothing can give this machine."""
        can_halt = machine.power_type == "ipmi" or self.agent_runs_scripts(state)
        return machine.has_power_control and bool(self.shutdown_timeout) and not can_halt

    def least_erase(self, state: MemberState, machine: Machine | None) -> str | None:
        """How the operator has the member's machine erased when it leaves."""
        if self.shared_erase is None:
            return None
        return self.shared_erase(machine.pool if machine else None, self.is_lent(state, machine))

    def is_lent(self, state: MemberState, machine: Machine | None) -> bool:
        """Whether a project that has only ``project_pools`` has had data on the machine."""
        if state.lent or machine is None:
            return state.lent
        presumed = self.access.pools is not None or (self.by_stranger and self.erases_some_pool())
        return identity.was_lent(machine, presumed=presumed)

    def reboot_reinstalls(self, state: MemberState) -> bool:
        """Whether a reboot is carried out as a reinstall, which then leaves the disks alone."""
        in_memory = "ephemeral" in (state.revision or {}) and bool(self.props["ephemeral"])
        return in_memory and not self.erases

    def requested(self, state: MemberState) -> str | None:
        """The step that a request has for this member, unless it is done."""
        done = self.request is None or self.request.id in (state.operation, state.rebooted)
        done = done or state.asked == Action.ADD
        return None if done else state.asked

    def configs_of(self, state: MemberState) -> dict[str, Config]:
        """In order, by a digest that changes whenever this member must run the config again."""
        machine = self.machine(state)
        digests = [machine.digest_of(it) for it in self.configs]
        # An earlier release ran a repeated config once, and that is not to look like a change.
        keys = digests if state.configs and state.configured is None else configs.numbered(digests)
        return dict(zip(keys, self.configs, strict=True))

    def configs_after_reboot(self, state: MemberState) -> dict[str, Any] | None:
        """What is left of ``state.configs`` once those that must run again are forgotten."""
        once = {key for key, config in self.configs_of(state).items() if config.once}
        entries = (state.configs or {}).items()
        return {key: it for key, it in entries if key in once and "outputs" in it} or None

    @property
    def allocation_options(self) -> dict[str, bool]:
        """MAAS reads these when it allocates, and not when it deploys."""
        return {"bridge_all": True} if self.props["bridge_all"] else {}

    def machine(self, state: MemberState) -> MachineSpec:
        variables = (self.size.named or {}).get(state.name or "", {})
        return MachineSpec(self.props, state.index, variables)
