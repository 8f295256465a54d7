"""The few things that we ask of Neutron, with its failures classified."""

import copy
import dataclasses
import ipaddress
from collections.abc import Callable, Iterable
from typing import Any

from neutronclient.common import exceptions as neutron_errors

from heat_plugins.core import keystone, marks
from heat_plugins.core.errors import RemoteError, Verdict

Record = dict[str, Any]

_ROUTER_PORTS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)


class Unrouted(RemoteError):
    """No router joins that fixed address to that external network."""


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
    """One project's view, even with an admin's token. The client follows Neutron's pages."""

    def __init__(self, client: Any, project_id: str) -> None:
        # Heat's client sends a dropped request again, which would hide that the first may yet land.
        self._client = copy.copy(client)
        self._client.httpclient = copy.copy(client.httpclient)
        self._client.httpclient.connect_retries = 0
        self._project_id = project_id

    def ports(self, server_id: str) -> list[Record]:
        return self._list("ports", device_id=server_id)

    def port(self, port_id: str) -> Record | None:
        return next(iter(self._list("ports", id=port_id)), None)

    def external_networks(self) -> list[Record]:
        """The default one first."""
        found = self._list("networks", **{"router:external": True})
        return sorted(found, key=lambda net: (not net.get("is_default"), net["name"], net["id"]))

    def gateways(self, fixed: FixedIP) -> list[str]:
        """The external networks that we can see its subnet routed to; its gateway's first."""
        ports = self._list("ports", network_id=fixed.network_id, device_owner=list(_ROUTER_PORTS))
        routers = {
            each.address: port["device_id"]
            for port in ports
            for each in fixed_ips([port])
            if each.subnet_id == fixed.subnet_id
        }
        subnets = self._list("subnets", id=fixed.subnet_id) if len(routers) > 1 else []
        default = [subnet["gateway_ip"] for subnet in subnets]
        return [
            router["external_gateway_info"]["network_id"]
            for address in sorted(routers, key=lambda address: (address not in default, address))
            for router in self._list("routers", id=routers[address])
            if router["external_gateway_info"]
        ]

    def floating_ips(self) -> list[FloatingIP]:
        return list(map(FloatingIP.parse, self._list("floatingips", project_id=self._project_id)))

    def floating_ips_on(self, port_ids: list[str]) -> list[FloatingIP]:
        # An empty filter is no filter.
        found = self._list("floatingips", port_id=port_ids) if port_ids else []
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
        what = f"allocate a floating IP on network {network_id}"
        reply = _call(what, lambda: self._client.create_floatingip({"floatingip": body}), True)
        return FloatingIP.parse(reply["floatingip"])

    def change(self, floating: FloatingIP, **changes: Any) -> FloatingIP:
        """Neutron refuses if anyone has changed it since we read it."""
        # As text, since the client drops the condition for 0, the revision of every unused one.
        revision = None if floating.revision is None else str(floating.revision)
        reply = _call(
            f"change floating IP {floating.address}",
            lambda: self._client.update_floatingip(floating.id, {"floatingip": changes}, revision),
            True,
        )
        return FloatingIP.parse(reply["floatingip"])

    def free(self, floating: FloatingIP) -> None:
        what = f"free floating IP {floating.address}"
        _call(what, lambda: self._client.delete_floatingip(floating.id), True)

    def _list(self, kind: str, **filters: Any) -> list[Record]:
        listing = getattr(self._client, f"list_{kind}")
        return _call(f"list {kind}", lambda: listing(**filters), False)[kind]


def _call(what: str, request: Callable[[], Any], writes: bool) -> Any:
    unclear = Verdict.UNCLEAR if writes else Verdict.RETRY
    try:
        with keystone.translating("Neutron", writing=writes):
            return request()
    except neutron_errors.ConnectionFailed as error:
        message = f"could not {what}: Neutron did not answer ({error})"
        raise RemoteError(message, unclear, request=what) from None
    except neutron_errors.NeutronClientException as error:
        status, detail = error.status_code, str(error).partition("\n")[0]
    message = f"could not {what}: Neutron answered {status}: {detail}"
    if status == 404 and "is not reachable from subnet" in detail:
        raise Unrouted(message, Verdict.FINAL, status=status)
    verdict, patience = Verdict.FINAL, None
    if status >= 500:
        verdict = unclear
    elif status in (412, 429):
        verdict = Verdict.RETRY
    elif writes and (status == 404 or (status == 409 and "already has a floating IP" in detail)):
        # What we read is out of date, perhaps through an earlier request that landed late.
        verdict, patience = Verdict.RETRY, 3
    raise RemoteError(message, verdict, request=what, status=status, patience=patience)
