"""From a target's properties to the balancer that they mean, for one Heat user."""

from collections.abc import Mapping
from typing import Any

from heat_plugins.core import errors, policy
from heat_plugins.loadbalancer import targets
from heat_plugins.loadbalancer.backend import Backend
from heat_plugins.loadbalancer.batcher import Batcher
from heat_plugins.loadbalancer.octavia import names
from heat_plugins.loadbalancer.octavia.pool import Pool
from heat_plugins.loadbalancer.octavia.session import Session
from heat_plugins.loadbalancer.rackspace import config
from heat_plugins.loadbalancer.rackspace.load_balancer import LoadBalancer

OCTAVIA_TYPE = "OS::Octavia::LBNode"
RACKSPACE_TYPE = "Rackspace::Cloud::LBNode"

ANY_PROJECT = policy.rule(
    "rackspace:any_project",
    policy.ADMIN_ONLY,
    "Use the Rackspace account from a project that is not in allowed_projects.",
)


class Balancer:
    """Any thread may use it; it never touches Heat's database."""

    def __init__(
        self, backend: Backend, ref: Mapping[str, str], port: int, subnet: str | None = None
    ) -> None:
        self.backend = backend
        self.batcher = Batcher.of(backend)
        #: The target's ``pool`` or ``load_balancer`` as an id. Save ``props | ref`` to leave
        #: with, as a name can change.
        self.ref = dict(ref)
        self.subnet = subnet
        #: Targets with one key mean one node for an address. The subnet is no part of it, as a
        #: pool cannot hold an address and port twice; ``join`` moves a node between subnets.
        self.key = ":".join([*ref.values(), str(port)])


def authorize(resource: Any, props: Mapping[str, Any]) -> None:
    """Require of the resource's user what the LBNode type for this target would."""
    rackspace = props.get("load_balancer") is not None
    type_name = RACKSPACE_TYPE if rackspace else OCTAVIA_TYPE
    rules = policy.type_rules(type_name, policy.ANYONE)
    policy.require(resource.context, rules, type_name, resource.stack.tenant_id)
    if rackspace:
        require_account(resource)


def require_account(resource: Any) -> None:
    project_id = resource.stack.tenant_id or resource.context.project_id
    allowed = project_id in config.allowed_projects()
    if not allowed and not policy.allows(resource.context, ANY_PROJECT.name, project_id):
        raise errors.Denied(
            "this project may not use the Rackspace account; the operator allows it with "
            "allowed_projects in heat.conf"
        )


def balancer_for(resource: Any, props: Mapping[str, Any], *, leaving: bool = False) -> Balancer:
    """Call it in Heat's thread. It makes a request only to look up a name or a provider.

    With ``leaving`` nothing is refused, and a pool that cannot be found counts as gone.
    """
    if not leaving:
        authorize(resource, props)
    if props.get("load_balancer") is not None:
        number = str(int(props["load_balancer"]))
        backend = LoadBalancer(config.connect(), number)
        return Balancer(backend, {"load_balancer": number}, props["port"])
    session = Session.of(resource)
    pool_id = names.pool_id(session, props["pool"], missing_ok=leaving)
    subnet = None if leaving else props.get("subnet")
    subnet = subnet and names.subnet_id(resource, subnet)
    pool = Pool(session, pool_id)
    if not leaving:
        pool.vet(targets.settings_of(props))
    return Balancer(pool, {"pool": pool_id}, props["port"], subnet)
