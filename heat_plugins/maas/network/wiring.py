"""The interfaces of one machine or device, kept up to date from the replies to our own edits."""

import contextlib
import ipaddress
from collections.abc import Iterable, Iterator
from typing import Any

from heat_plugins.core.errors import PluginError, RemoteError
from heat_plugins.maas.api import names
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.names import Record
from heat_plugins.maas.network.links import Link


def vlan_of(record: Record) -> int | None:
    """The id of an interface's or a subnet's VLAN."""
    return (record.get("vlan") or {}).get("id")


def params_of(interface: Record) -> dict[str, Any]:
    # MAAS sends an empty string for an interface that never had any.
    return interface.get("params") or {}


class Interfaces:
    """What a node's record says of its interfaces."""

    def __init__(self, node: Record) -> None:
        #: As it was read.
        self.node = node
        self.system_id: str = node["system_id"]
        self.hostname: str = node["hostname"]
        self.by_id: dict[int, Record] = {each["id"]: each for each in node["interface_set"]}
        #: Ids of the links that were chosen as default gateways.
        self.gateways: set[int] = {
            gateway["link_id"]
            for gateway in (node.get("default_gateways") or {}).values()
            if gateway.get("link_id")
        }

    def __iter__(self) -> Iterator[Record]:
        return iter([self.by_id[key] for key in sorted(self.by_id)])

    def named(self, name: str) -> Record | None:
        return next((each for each in self if each["name"] == name), None)

    def with_mac(self, mac: str) -> Record | None:
        """The physical one: a bond, bridge or VLAN shares its parent's address."""
        found = [each for each in self if each["mac_address"] == mac]
        return min(found, key=lambda each: each["type"] != "physical", default=None)

    def find(self, reference: str) -> Record | None:
        """By name, MAC address or id."""
        if found := self.named(reference):
            return found
        if mac := names.as_mac(reference):
            return self.with_mac(mac)
        return next((each for each in self if str(each["id"]) == reference), None)

    def unknown(self, reference: str) -> names.NoSuchObject:
        have = ", ".join(f"{each['name']} ({each['mac_address']})" for each in self) or "none"
        hint = ". If it is a MAC address, put it in quotes" if reference.isdigit() else ""
        return names.NoSuchObject(
            f"{self.hostname} has no interface {reference!r}; it has {have}{hint}"
        )

    def links(self) -> Iterator[tuple[Record, Record]]:
        """Each link, after its interface."""
        return ((each, link) for each in self for link in each["links"])

    def linked_subnets(self) -> list[Record]:
        subnets = [link["subnet"] for _, link in self.links() if link.get("subnet")]
        return list({subnet["id"]: subnet for subnet in subnets}.values())


class Wiring(Interfaces):
    """Edits. What an edit does to other interfaces shows only after ``refresh``."""

    def __init__(self, maas: Maas, node: Record) -> None:
        super().__init__(node)
        self._maas = maas
        self._route = ("nodes", self.system_id, "interfaces")
        self._subnets: list[Record] | None = None

    def refresh(self) -> None:
        self.by_id = {each["id"]: each for each in self._maas.get(self._route)}

    def subnet(self, reference: str) -> Record:
        """By id, CIDR or name. One that the node is linked to already costs no request."""
        for subnet in self.linked_subnets():
            if reference in (str(subnet["id"]), subnet["cidr"]):
                return subnet
        if self._subnets is None:
            self._subnets = self._maas.get("subnets")
        return names.pick_subnet(reference, self._subnets)

    def vlan(self, fabric: int, vid: int) -> Record:
        vlans = self._maas.get(("fabrics", fabric, "vlans"))
        return names.pick(f"VLAN on fabric {fabric} with vid", vid, vlans, "vid")

    def edit(self, interface_id: int, **wanted: Any) -> None:
        """Set name, vlan, tags and params, if any differs. None removes a value."""
        interface = self.by_id[interface_id]
        now = params_of(interface) | {"name": interface["name"], "vlan": vlan_of(interface)}
        tags = interface.get("tags") or []
        new_tags = wanted.pop("tags", tags)
        changes = {k: "" if v is None else v for k, v in wanted.items() if now.get(k) != v}
        if changes or set(new_tags) != set(tags):
            # A PUT without tags loses all of them but the last.
            changes["tags"] = ",".join(new_tags)
            with self._naming(interface["name"]):
                self._keep(self._maas.put((*self._route, interface_id), changes))

    def create(self, kind: str, name: str, parents: Iterable[int], **params: Any) -> int:
        params |= {"name": name, "parents" if kind == "bond" else "parent": list(parents)}
        with self._naming(name):
            return self._keep(self._maas.post(self._route, params, op=f"create_{kind}"))["id"]

    def remove(self, interface_id: int) -> None:
        try:
            self._maas.delete((*self._route, interface_id))
        except RemoteError as error:
            if not error.gone:
                raise

    def link(self, interface_id: int, link: Link) -> Record:
        """The new link. MAAS adds a second one if it is asked twice."""
        before = {each["id"] for each in self.by_id[interface_id]["links"]}
        params = {"mode": link.mode, "subnet": link.subnet, "ip_address": link.address}
        after = self._act(interface_id, "link_subnet", params)["links"]
        new = [each for each in after if each["id"] not in before and link.matches(each)]
        if not new:
            raise PluginError(f"MAAS accepted a {link.mode} link on {self.hostname}, but made none")
        return max(new, key=lambda each: each["id"])

    def unlink(self, interface_id: int, link_id: int) -> None:
        self._act(interface_id, "unlink_subnet", {"id": link_id})
        self.gateways.discard(link_id)

    def set_gateway(self, interface_id: int, link: Record) -> None:
        if link["id"] not in self.gateways:
            self._act(interface_id, "set_default_gateway", {"link_id": link["id"]})
            self.gateways -= {
                other["id"] for _, other in self.links() if family(other) == family(link)
            }
            self.gateways.add(link["id"])

    def clear_gateways(self) -> None:
        self._maas.post(("machines", self.system_id), op="clear_default_gateways")
        self.gateways.clear()

    def _act(self, interface_id: int, op: str, params: dict[str, Any]) -> Record:
        subject = self.by_id[interface_id]["name"]
        if address := params.get("ip_address"):
            subject = f"{address} on {subject}"
        with self._naming(subject):
            return self._keep(self._maas.post((*self._route, interface_id), params, op=op))

    def _keep(self, interface: Record) -> Record:
        self.by_id[interface["id"]] = interface
        return interface

    @contextlib.contextmanager
    def _naming(self, subject: str) -> Iterator[None]:
        """The request's own label has only ids."""
        try:
            yield
        except RemoteError as error:
            error.args = (f"{subject} of {self.hostname}: {error}",)
            raise


def family(link: Record) -> int | None:
    """4 or 6. A machine has one default gateway for each."""
    subnet = link.get("subnet")
    return ipaddress.ip_network(subnet["cidr"]).version if subnet else None
