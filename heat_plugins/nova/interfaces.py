"""A server's ports: their order, the addresses to show, and their return after a rollback."""

from collections.abc import Collection, Sequence
from typing import Any

from heat_plugins.core.errors import PluginError
from heat_plugins.core.neutron import Record
from heat_plugins.nova.neutron import Neutron, fixed_ips


class Interfaces:
    def __init__(self, nova: Any, neutron: Neutron, server_id: str | None) -> None:
        self._nova = nova
        self._neutron = neutron
        self._server_id = server_id

    def ports(self) -> list[Record]:
        """In the order of the server's interfaces, which only Nova knows."""
        ports = self._neutron.ports(self._server_id) if self._server_id else []
        macs = []
        if len(ports) > 1:
            with self._nova.ignore_not_found:
                networks = self._nova.get_server(self._server_id).addresses.values()
                macs = [each["OS-EXT-IPS-MAC:mac_addr"] for net in networks for each in net]
        return sorted(
            ports, key=lambda port: [*macs, port["mac_address"]].index(port["mac_address"])
        )

    def private_ip(self) -> str | None:
        external = self._external()
        fixed = fixed_ips(self.ports())
        fixed.sort(key=lambda each: (each.network_id in external, not each.is_ipv4))
        return fixed[0].address if fixed else None

    def public_ip(self, preferred: Sequence[str]) -> str | None:
        """``preferred`` holds the ids of the floating IPs in the template's order."""
        ports = self.ports()
        if floating := self._neutron.floating_ips_on([port["id"] for port in ports]):
            return min(floating, key=lambda e: ([*preferred, e.id].index(e.id), e.address)).address
        external = self._external()
        direct = [each for each in fixed_ips(ports) if each.network_id in external]
        return min(direct, key=lambda each: not each.is_ipv4).address if direct else None

    def record(self) -> list[Record]:
        """Enough to put the ports back, as Nova deletes those that it made when they come off."""
        return [
            {
                "id": port["id"],
                "network": port["network_id"],
                "address": next((each.address for each in fixed_ips([port])), None),
                "groups": port.get("security_groups"),
            }
            for port in self.ports()
        ]

    def put_back(self, recorded: Record, replacements: Collection[str | None]) -> None:
        """Attach the port again, or one like it. Heat's plugin waits for Nova, as in a rollback."""
        nova, server_id = self._nova, self._server_id
        place = (recorded["network"], recorded["address"])
        if any((each.network_id, each.address) == place for each in fixed_ips(self.ports())):
            return
        port = self._neutron.port(recorded["id"])
        if port is None:
            like = {"net_id": recorded["network"], "security_groups": recorded["groups"]}
            try:
                attached = nova.interface_attach(server_id, fip=recorded["address"], **like)
            except Exception as error:
                if not (nova.is_conflict(error) or nova.is_bad_request(error)):
                    raise
                # Someone has taken the address meanwhile.
                attached = nova.interface_attach(server_id, **like)
        elif port["device_id"] == server_id:
            return
        else:
            if port["device_id"] and port["device_id"] in replacements:
                nova.interface_detach(port["device_id"], port["id"])
                nova.check_interface_detach(port["device_id"], port["id"])
            attached = nova.interface_attach(server_id, port_id=port["id"])
        if not attached:
            raise PluginError("Nova is too busy to put the server's ports back; update again")

    def _external(self) -> set[str]:
        return {network["id"] for network in self._neutron.external_networks()}
