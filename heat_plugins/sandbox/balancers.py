"""Makes a load balancer with a pool, through Octavia's API."""

import time
from typing import Any, NamedTuple

from keystoneauth1.adapter import Adapter

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.services.octavia import Octavia


class Pool(NamedTuple):
    id: str
    load_balancer: str


class Balancers:
    """Octavia as one user sees it. ``api`` takes paths such as ``/pools``."""

    def __init__(self, session: Any, octavia: Octavia) -> None:
        self.api = Adapter(session, endpoint_override=f"{octavia.url}/v2/lbaas")

    def create_pool(self, name: str, algorithm: str = "ROUND_ROBIN", **options: Any) -> Pool:
        """Like ``order_pool``, but waits until the balancer is ACTIVE."""
        pool = self.order_pool(name, algorithm, **options)
        if (status := self.wait(pool.load_balancer)) != "ACTIVE":
            raise SandboxError(f"load balancer {name} is {status}; see Octavia's log")
        return pool

    def order_pool(
        self,
        name: str,
        algorithm: str = "ROUND_ROBIN",
        *,
        address: str | None = None,
        port: int = 80,
        **fields: Any,
    ) -> Pool:
        """Ask for a balancer with one HTTP listener and its pool, which has any further fields."""
        pool = {"name": name, "protocol": "HTTP", "lb_algorithm": algorithm, **fields}
        listener = {"name": name, "protocol": "HTTP", "protocol_port": port, "default_pool": pool}
        body = {"name": name, "vip_subnet_id": Octavia.subnet, "listeners": [listener]}
        body |= {"vip_address": address} if address else {}
        made = self.api.post("/loadbalancers", json={"loadbalancer": body}).json()["loadbalancer"]
        return Pool(made["pools"][0]["id"], made["id"])

    def members(self, pool: str) -> list[dict[str, Any]]:
        return self.api.get(f"/pools/{pool}/members").json()["members"]

    def status(self, load_balancer: str) -> str:
        reply = self.api.get(f"/loadbalancers/{load_balancer}", raise_exc=False)
        if reply.status_code == 404:
            return "DELETED"
        reply.raise_for_status()
        return reply.json()["loadbalancer"]["provisioning_status"]

    def wait(self, load_balancer: str, timeout: float = 120) -> str:
        """Wait until the balancer is not busy, and return its status."""
        deadline = time.monotonic() + timeout
        while (status := self.status(load_balancer)).startswith("PENDING"):
            if time.monotonic() > deadline:
                raise SandboxError(f"load balancer {load_balancer} is {status} after {timeout} s")
            time.sleep(0.25)
        return status
