"""A pool for a newcomer's first template, as ``openstack loadbalancer create`` needs Neutron."""

from heat_plugins.sandbox.balancers import Balancers
from heat_plugins.sandbox.ports import HOST
from heat_plugins.sandbox.sandbox import Sandbox
from heat_plugins.sandbox.services.octavia import Octavia

NAME = "web"


def provide(sandbox: Sandbox) -> None:
    """Order it in the admin's project, once in the life of a sandbox that has Octavia."""
    if sandbox.state.get("sandbox", "first pool"):
        return
    if any(isinstance(service, Octavia) for service in sandbox.services()):
        balancers = Balancers(sandbox.identity.admin.session(), sandbox.get(Octavia))
        pool = balancers.order_pool(NAME, address=HOST, port=_port(sandbox))
        sandbox.state.set("sandbox", "first pool", pool.id)


def url(sandbox: Sandbox) -> str:
    """Like each of the sandbox's ports, this one answers outside its network too."""
    return f"http://{HOST}:{_port(sandbox)}/"


def _port(sandbox: Sandbox) -> int:
    return sandbox.state.port(f"pool {NAME}")
