"""What the members of a group share during one action."""

import dataclasses
import enum
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from heat_plugins.core import clock
from heat_plugins.core.engine.operation import Operation
from heat_plugins.core.fleet.member_set import MemberSet
from heat_plugins.core.steps import Steps
from heat_plugins.deployment.apply.agent import Agent
from heat_plugins.deployment.apply.arrivals import Arrivals
from heat_plugins.deployment.apply.blame import Blame
from heat_plugins.deployment.apply.hook import Hook
from heat_plugins.deployment.apply.ownership import OwnershipCheck
from heat_plugins.deployment.apply.pace import Pace, Part
from heat_plugins.deployment.apply.peers import Peers
from heat_plugins.deployment.apply.quota import Quota
from heat_plugins.deployment.apply.returning import Returning
from heat_plugins.deployment.plan.identity import Identity, fingerprint
from heat_plugins.deployment.plan.spec import GroupSpec
from heat_plugins.deployment.plan.state import MemberState, Store
from heat_plugins.maas.api import logs, machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.provenance import Provenance

T = TypeVar("T")

#: Failures that are shown with MAAS's events; the rest are counted.
EXPLAINED = 5


class Unreleasable(enum.Enum):
    #: It stays in the store, and a later update releases it.
    SET_ASIDE = enum.auto()
    #: In a delete, which leaves no store.
    FAIL = enum.auto()
    #: In the delete of a resource that Heat has replaced, which would fail every later update.
    ABANDON = enum.auto()


@dataclasses.dataclass
class Context:
    """Any thread may use it."""

    maas: Maas
    spec: GroupSpec
    members: MemberSet[MemberState]
    ownership: OwnershipCheck
    provenance: Provenance
    #: The user's annotations; an empty value removes one that the template no longer has.
    annotations: dict[str, str]
    #: The ``release`` property.
    release: dict[str, Any]
    stack_deadline: float
    quota: Quota
    returning: Returning
    blame: Blame = dataclasses.field(default_factory=Blame)
    #: In the order in which they run on the way into service.
    hooks: Sequence[Hook[Any]] = ()
    #: From an install's nonce to its URL. Set where the user data has a %signal_url%.
    signal_url: Callable[[str], str] | None = None
    #: Set where a member has Heat's agent, or is to get it.
    agent: Agent | None = None
    peers: Peers = dataclasses.field(default_factory=Peers)
    address_subnet: int | None = None
    #: The name of its own container, and those that machines which it takes over still poll.
    inbox: str = ""
    found_inboxes: frozenset[str] = frozenset()
    #: The keys of the members whose deploy is about to be sent.
    starting: set[int] = dataclasses.field(default_factory=set)
    pace: Pace = dataclasses.field(default_factory=Pace)
    #: Set where machines send signals or results.
    arrivals: Arrivals | None = None
    #: The places whose members were healthy as the roll began, and must be so again.
    watched: set[int] = dataclasses.field(default_factory=set)
    #: What becomes of a leaving machine whose BMC is dead.
    unreleasable: Unreleasable = Unreleasable.SET_ASIDE
    _explained: int = 0

    @property
    def mark(self) -> str:
        return self.provenance.mark

    @property
    def store(self) -> Store:
        return self.members.store

    @property
    def operation(self) -> Operation:
        return self.members.operation

    def deadline(self) -> float:
        """For a wait that starts now."""
        return min(clock.now() + (self.spec.props["timeout"] or math.inf), self.stack_deadline)

    def identity(self, state: MemberState, machine: Machine) -> Identity:
        props = self.spec.props
        targets = [
            {key: value for key, value in target.items() if value is not None}
            for target in props["load_balancers"] or ()
        ]
        return Identity(
            index=state.index,
            agent=state.agent,
            inbox=(state.inbox or self.inbox) if state.agent else None,
            held=state.held,
            lent=self.spec.is_lent(state, machine),
            single=self.spec.single,
            load_balancers=targets or None,
            address_subnet=props["address_subnet"],
            user_data=self._fingerprint(state, machine),
        )

    def _fingerprint(self, state: MemberState, machine: Machine) -> str | None:
        """It is made only during the install, as the stored revision may later be an old one."""
        if machine.status is Status.ALLOCATED:
            return None
        noted = Identity.parse(machine.annotations).user_data
        if noted or machine.status is not Status.DEPLOYING or state.revision is None:
            return noted
        return fingerprint(self.spec.secret, machine, state.revision)

    def require_time(self, member: object, *parts: Part, draining: bool = False) -> None:
        """Raise Stopped unless the member can be expected to get through these parts in time."""
        targets = (draining and self.spec.props["load_balancers"]) or ()
        drain = max((target.get("draining_timeout") or 0 for target in targets), default=0)
        self.pace.require_time(member, self.stack_deadline, *parts, more=drain)

    def is_blind(self) -> bool:
        """Whether a machine may have answered without our seeing it."""
        return self.arrivals is not None and self.arrivals.is_failing

    def allocate(self, params: dict[str, Any]) -> Machine:
        return self.ownership.allocate(params | {"comment": self.provenance.promise()})

    def deploy_params(self, state: MemberState, machine: Machine) -> Callable[[], dict[str, Any]]:
        """Call the result just before the request, or each waiting member holds its user data."""
        signal_url = self.signal_url(state.nonce) if self.signal_url and state.nonce else ""
        agent_url = self.agent.url(state.agent) if self.agent and state.agent else ""
        spec = self.spec.machine(state)
        return lambda: spec.deploy_params(machine, signal_url, agent_url)

    def retry(self, attempt: Callable[[], Steps[T]]) -> Steps[T]:
        return self.members.retry(attempt)

    def explain(self, machine: Machine, *, with_log: bool = False) -> str:
        self._explained += 1
        if self._explained > EXPLAINED:
            return f"{machine} is {machine.status_name}"
        failed = with_log and machine.status is Status.FAILED_DEPLOYMENT
        if failed and (lines := logs.why_install_failed(self.maas, machine.system_id)):
            story = machines.explain(self.maas, machine, f"Its log says: {lines}")
            return f"{story.rstrip('.')}. `heat-plugins members log` has the rest"
        return machines.explain(self.maas, machine)
