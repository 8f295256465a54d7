"""Every change to an interface or a link goes through here, and past the guard for use."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from heat_plugins.core.errors import PluginError, RemoteError, unless_gone
from heat_plugins.maas import occupancy
from heat_plugins.maas.api import names
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Interface, Link, Machine, Node, Record, Subnet, Vlan
from heat_plugins.maas.api.status import NETWORK_EDITABLE
from heat_plugins.maas.network import spec
from heat_plugins.maas.network.interfaces import Interfaces
from heat_plugins.maas.network.links import Shape

TO_CHANGE = (
    "release it first, or make the change in its Deployment's interfaces, with on_change: REDEPLOY"
)


class Editor(Interfaces):
    """It follows its own edits. What one does to other interfaces shows only after ``refresh``.

    ``allocated_by_us`` is for a deployment that has just made sure of that. ``advice`` ends a
    refusal.
    """

    def __init__(
        self, maas: Maas, node: Node, *, allocated_by_us: bool = False, advice: str = TO_CHANGE
    ) -> None:
        super().__init__(node)
        self._maas = maas
        self._allocated_by_us = allocated_by_us
        self._advice = advice
        self._route = ("nodes", self.system_id, "interfaces")
        self._subnets: list[Subnet] | None = None

    @property
    def obstacle(self) -> str | None:
        """Why nothing may change. MAAS would let an admin rewire what someone has allocated."""
        node = self.node
        if not isinstance(node, Machine):
            return None
        story = occupancy.describe(node)
        if occupancy.in_use(node) and not self._allocated_by_us:
            return f"{story}, so its interfaces and links cannot change; {self._advice}"
        if node.status not in NETWORK_EDITABLE:
            return f"{story}; MAAS edits interfaces only once it is Ready"
        return None

    def require_editable(self) -> None:
        if obstacle := self.obstacle:
            raise PluginError(obstacle)

    def refresh(self) -> None:
        self.by_id = {each["id"]: Interface.parse(each) for each in self._maas.get(self._route)}

    def subnet(self, reference: str) -> Subnet:
        """By id, CIDR or name. One that the node is linked to already costs no request."""
        for subnet in self.linked_subnets():
            if reference in (str(subnet.id), subnet.cidr):
                return subnet
        if self._subnets is None:
            self._subnets = names.subnets(self._maas)
        return names.subnet_among(reference, self._subnets)

    def vlan(self, fabric: int, vid: int) -> Vlan:
        vlans = map(Vlan.parse, self._maas.get(("fabrics", fabric, "vlans")))
        return names.vlan_among(fabric, vid, vlans)

    def edit(self, interface_id: int, **wanted: Any) -> None:
        """Set name, vlan, tags and params, if any differs. None removes a value."""
        interface = self.by_id[interface_id]
        now = {**interface.params, "name": interface.name, "vlan": interface.vlan_id}
        tags = wanted.pop("tags", interface.tags)
        changes = {k: "" if v is None else v for k, v in wanted.items() if now.get(k) != v}
        if changes or set(tags) != set(interface.tags):
            self.put(interface_id, changes | {"tags": ",".join(tags)})

    def put(self, interface_id: int, form: Mapping[str, Any]) -> None:
        interface = self.by_id[interface_id]
        # A PUT without tags loses all of them but the last.
        form = {"tags": ",".join(interface.tags), **form}
        with self._changing(interface.name):
            self._keep(self._maas.put((*self._route, interface_id), form))

    def create(self, kind: str, name: str, parents: Iterable[int], **params: Any) -> int:
        params |= {"name": name, spec.parents_field(kind): list(parents)}
        return self.post(kind, params)["id"]

    def post(self, kind: str, form: Mapping[str, Any]) -> Record:
        """Make an interface of this kind."""
        with self._changing(form.get("name") or f"a new {kind} interface"):
            record = self._maas.post(self._route, form, op=f"create_{kind}")
        self._keep(record)
        return record

    def remove(self, interface_id: int) -> None:
        self.require_editable()
        with unless_gone():
            self._maas.delete((*self._route, interface_id))

    def link(self, interface_id: int, shape: Shape) -> Link:
        """The new link. MAAS adds a second one if it is asked twice."""
        before = {each.id for each in self.by_id[interface_id].links}
        params = {"mode": shape.mode, "subnet": shape.subnet, "ip_address": shape.address}
        after = self._act(interface_id, "link_subnet", params).links
        new = [each for each in after if each.id not in before and shape.matches(each)]
        if not new:
            raise PluginError(
                f"MAAS accepted a {shape.mode} link on {self.hostname}, but made none"
            )
        return max(new, key=lambda each: each.id)

    def unlink(self, interface_id: int, link_id: int) -> None:
        self._act(interface_id, "unlink_subnet", {"id": link_id})
        self.gateways.discard(link_id)

    def set_gateway(self, interface_id: int, link: Link) -> None:
        if link.id not in self.gateways:
            self._act(interface_id, "set_default_gateway", {"link_id": link.id})
            self.gateways -= {it.id for _, it in self.links() if it.ip_version == link.ip_version}
            self.gateways.add(link.id)

    def clear_gateways(self) -> None:
        self.require_editable()
        self._maas.post(("machines", self.system_id), op="clear_default_gateways")
        self.gateways.clear()

    def _act(self, interface_id: int, op: str, params: dict[str, Any]) -> Interface:
        subject = self.by_id[interface_id].name
        if address := params.get("ip_address"):
            subject = f"{address} on {subject}"
        with self._changing(subject):
            return self._keep(self._maas.post((*self._route, interface_id), params, op=op))

    def _keep(self, record: Record) -> Interface:
        interface = self.by_id[record["id"]] = Interface.parse(record)
        return interface

    @contextlib.contextmanager
    def _changing(self, subject: str) -> Iterator[None]:
        """Names the subject in an error, as the request's own label has only ids."""
        self.require_editable()
        try:
            yield
        except RemoteError as error:
            error.args = (f"{subject} of {self.hostname}: {error}",)
            raise
