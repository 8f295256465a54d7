"""What a server's ports and floating IPs ask of Neutron."""

import dataclasses
import ipaddress
from collections.abc import Iterable
from typing import Any

from heat_plugins.core import marks
from heat_plugins.core.neutron import Client, Record, record_of, translating

_ROUTER_PORTS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)


@dataclasses.dataclass(frozen=True)
class FixedIP:
    address: str
    port_id: str
    subnet_id: str
    network_id: str

    @property
    def is_ipv4(self) -> bool:
        return ipaddress.ip_address(self.address).version == 4


@dataclasses.dataclass(frozen=True)
class FloatingIP:
    id: str
    address: str
    network_id: str
    port_id: str | None
    fixed_address: str | None
    #: Neither attached nor forwarding ports.
    idle: bool
    description: str
    revision: int | None

    @property
    def mark(self) -> str | None:
        return marks.find(self.description)

    @classmethod
    def parse(cls, record: Record) -> "FloatingIP":
        return cls(
            id=record["id"],
            address=record["floating_ip_address"],
            network_id=record["floating_network_id"],
            port_id=record["port_id"],
            fixed_address=record["fixed_ip_address"],
            idle=not (record["port_id"] or record.get("port_forwardings")),
            description=record.get("description") or "",
            revision=record.get("revision_number"),
        )


def fixed_ips(ports: Iterable[Record]) -> list[FixedIP]:
    return [
        FixedIP(each["ip_address"], port["id"], each["subnet_id"], port["network_id"])
        for port in ports
        for each in port["fixed_ips"]
    ]


class Neutron:
    """One project's view, even with an admin's token."""

    def __init__(self, session: Any, project_id: str) -> None:
        self._project_id = project_id
        self._client = Client(session)

    def ports(self, server_id: str) -> list[Record]:
        return self._client.listed("ports", device_id=server_id)

    def port(self, port_id: str) -> Record | None:
        return next(iter(self._client.listed("ports", id=port_id)), None)

    def external_networks(self) -> list[Record]:
        """The default one first."""
        found = self._client.listed("networks", is_router_external=True)
        return sorted(found, key=lambda net: (not net.get("is_default"), net["name"], net["id"]))

    def gateways(self, fixed: FixedIP) -> list[str]:
        """The external networks that we can see its subnet routed to; its gateway's first."""
        ports = self._client.listed(
            "ports", network_id=fixed.network_id, device_owner=list(_ROUTER_PORTS)
        )
        routers = {
            each.address: port["device_id"]
            for port in ports
            for each in fixed_ips([port])
            if each.subnet_id == fixed.subnet_id
        }
        subnet = self._client.get("subnet", fixed.subnet_id) if len(routers) > 1 else None
        default = subnet and subnet["gateway_ip"]
        return [
            router["external_gateway_info"]["network_id"]
            for address in sorted(routers, key=lambda address: (address != default, address))
            if (router := self._client.get("router", routers[address]))
            and router["external_gateway_info"]
        ]

    def floating_ips(self) -> list[FloatingIP]:
        return list(map(FloatingIP.parse, self._client.listed("ips", project_id=self._project_id)))

    def floating_ips_on(self, port_ids: list[str]) -> list[FloatingIP]:
        # An empty filter is no filter.
        found = self._client.listed("ips", port_id=port_ids) if port_ids else []
        return list(map(FloatingIP.parse, found))

    def allocate(self, network_id: str, fixed: FixedIP, description: str) -> FloatingIP:
        """Allocated, marked and attached in one request, so that no crash can part the three."""
        body = {
            "project_id": self._project_id,
            "floating_network_id": network_id,
            "port_id": fixed.port_id,
            "fixed_ip_address": fixed.address,
            "description": description,
        }
        with translating(f"allocate a floating IP on network {network_id}", writes=True):
            return _written(self._client.network.create_ip(**body))

    def change(self, floating: FloatingIP, **changes: Any) -> FloatingIP:
        """Neutron refuses if anyone has changed it since we read it."""
        with translating(f"change floating IP {floating.address}", writes=True):
            return _written(
                self._client.network.update_ip(floating.id, floating.revision, **changes)
            )

    def free(self, floating: FloatingIP) -> None:
        with translating(f"free floating IP {floating.address}", writes=True):
            self._client.network.delete_ip(floating.id, ignore_missing=False)


def _written(resource: Any) -> FloatingIP:
    # Given a success that is not JSON, openstacksdk returns the fields that it sent.
    if not resource.floating_ip_address:
        raise ValueError("no address")
    return FloatingIP.parse(record_of(resource))
