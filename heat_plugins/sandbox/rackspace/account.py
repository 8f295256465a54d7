"""One account's load balancers, read and changed straight in Mimic."""

from typing import Any

from heat_plugins.sandbox.errors import SandboxError
from heat_plugins.sandbox.rackspace import layer, mimic


class Account:
    """What it does passes no rate limit, makes nothing busy, and sees hidden weights."""

    def __init__(self, mimic_port: int, username: str, api_key: str) -> None:
        self._port = mimic_port
        credentials = {"RAX-KSKEY:apiKeyCredentials": {"username": username, "apiKey": api_key}}
        login = mimic.ask(mimic_port, "POST", "/identity/v2.0/tokens", {"auth": credentials})
        self.path = layer.path_of(login.body["access"], "cloudLoadBalancers") + "/loadbalancers"

    def request(self, method: str, path: str, body: Any = None) -> Any:
        """``path`` follows ``/loadbalancers``."""
        reply = mimic.ask(self._port, method, self.path + path, body)
        if reply.status >= 300:
            raise SandboxError(f"Mimic answered {reply.status} to {method} {path}: {reply.body}")
        return reply.body

    def create(
        self, algorithm: str = "WEIGHTED_ROUND_ROBIN", *, monitor: bool = True, name: str = "web"
    ) -> int:
        """Make a load balancer without nodes, and return its number."""
        fields = {"name": name, "protocol": "HTTP", "port": 80, "algorithm": algorithm}
        body = {"loadBalancer": fields | {"virtualIps": [{"type": "PUBLIC"}]}}
        number = self.request("POST", "", body)["loadBalancer"]["id"]
        if monitor:
            self.request("PUT", f"/{number}/healthmonitor", {"healthMonitor": {"type": "CONNECT"}})
        return number

    def nodes(self, number: int) -> list[dict[str, Any]]:
        return self.request("GET", f"/{number}/nodes")["nodes"]
