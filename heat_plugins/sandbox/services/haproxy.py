"""HAProxy from the system's packages, behind Octavia's API."""

from heat_plugins.sandbox.service import Service, require_programs
from heat_plugins.sandbox.services.network import Network


class HAProxy(Service):
    name = "haproxy"
    modules = ("octavia",)
    # Outside the namespace, it would look for its members on the machine's real network.
    requires = (Network.name, "octavia")

    def check(self) -> None:
        super().check()
        self.sandbox.get(Network).check()
        require_programs(self.name, haproxy="haproxy")

    def command(self) -> list[str]:
        return self.launcher("haproxy", self.port)

    def reloads(self) -> int:
        """How often any balancer has reloaded, in the life of the sandbox."""
        return self.log.read_text(errors="replace").count("Reloading HAProxy")
