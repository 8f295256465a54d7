"""The few things that we ask of Neutron, with its failures classified."""

import atexit
import contextlib
import dataclasses
import functools
import ipaddress
from collections.abc import Iterable, Iterator
from typing import Any

import openstack.connection
import openstack.exceptions

from heat_plugins.core import http, keystone, marks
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
    """One project's view, even with an admin's token. openstacksdk follows Neutron's pages."""

    def __init__(
        self, session: Any, project_id: str, region: str | None = None, interface: str = "public"
    ) -> None:
        self._project_id = project_id
        self._place: dict[str, Any] = {"region_name": region, "interface": interface}
        self._cloud = openstack.connection.Connection(session=session, **self._place)
        # Older releases would keep every connection until the process ends.
        atexit.unregister(self._cloud.close)

    @property
    def _network(self) -> Any:
        # Raises if the catalog lacks it, where openstacksdk would return a proxy that cannot work.
        self._cloud.session.get_endpoint(service_type="network", **self._place)
        proxy: Any = self._cloud.network
        # Older releases send a dropped request again, which hides that the first may yet land.
        proxy.request = functools.partial(type(proxy).request, proxy, connect_retries=0)
        return proxy

    def ports(self, server_id: str) -> list[Record]:
        return self._list("ports", device_id=server_id)

    def port(self, port_id: str) -> Record | None:
        return next(iter(self._list("ports", id=port_id)), None)

    def external_networks(self) -> list[Record]:
        """The default one first."""
        found = self._list("networks", is_router_external=True)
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
        subnet = self._get("subnet", fixed.subnet_id) if len(routers) > 1 else None
        default = subnet and subnet["gateway_ip"]
        return [
            router["external_gateway_info"]["network_id"]
            for address in sorted(routers, key=lambda address: (address != default, address))
            if (router := self._get("router", routers[address])) and router["external_gateway_info"]
        ]

    def floating_ips(self) -> list[FloatingIP]:
        return list(map(FloatingIP.parse, self._list("ips", project_id=self._project_id)))

    def floating_ips_on(self, port_ids: list[str]) -> list[FloatingIP]:
        # An empty filter is no filter.
        found = self._list("ips", port_id=port_ids) if port_ids else []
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
        with _translating(f"allocate a floating IP on network {network_id}", writes=True):
            return _written(self._network.create_ip(**body))

    def change(self, floating: FloatingIP, **changes: Any) -> FloatingIP:
        """Neutron refuses if anyone has changed it since we read it."""
        with _translating(f"change floating IP {floating.address}", writes=True):
            return _written(self._network.update_ip(floating.id, floating.revision, **changes))

    def free(self, floating: FloatingIP) -> None:
        with _translating(f"free floating IP {floating.address}", writes=True):
            self._network.delete_ip(floating.id, ignore_missing=False)

    def _list(self, kind: str, **filters: Any) -> list[Record]:
        with _translating(f"list {'floating IPs' if kind == 'ips' else kind}", writes=False):
            return list(map(_record, getattr(self._network, kind)(**filters)))

    def _get(self, kind: str, identifier: str) -> Record | None:
        """None if it is hidden. Older releases list them all to filter these kinds by id."""
        with (
            _translating(f"read {kind} {identifier}", writes=False),
            contextlib.suppress(openstack.exceptions.NotFoundException),
        ):
            return _record(getattr(self._network, f"get_{kind}")(identifier))
        return None


def _record(resource: Any) -> Record:
    return resource.to_dict(original_names=True, computed=False)


def _written(resource: Any) -> FloatingIP:
    # Given a success that is not JSON, openstacksdk returns the fields that it sent.
    if not resource.floating_ip_address:
        raise ValueError("no address")
    return FloatingIP.parse(_record(resource))


@contextlib.contextmanager
def _translating(what: str, *, writes: bool) -> Iterator[None]:
    unclear = Verdict.UNCLEAR if writes else Verdict.RETRY
    try:
        with keystone.translating("Neutron", writing=writes):
            yield
        return
    except ValueError:
        message = f"could not {what}: the reply is not what Neutron's API sends"
        raise RemoteError(message, unclear, request=what, patience=4) from None
    except openstack.exceptions.HttpException as error:
        status, detail = error.status_code or 0, http.readable(error.details or "")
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
