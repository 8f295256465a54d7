"""OS::MAAS::Device."""

from typing import Any

from heat_plugins.core import schema
from heat_plugins.core.steps import Steps, nothing
from heat_plugins.maas import resolve
from heat_plugins.maas.api import names
from heat_plugins.maas.api.models import STATIC, Interface, Link, Node, Record
from heat_plugins.maas.network.editor import Editor
from heat_plugins.maas.network.interfaces import Interfaces
from heat_plugins.maas.network.links import Shape
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Values

_LINK = ("subnet", "ip_address")


def _static_links(record: Record) -> list[tuple[Interface, Link]]:
    return [pair for pair in Interfaces(Node.parse(record)).links() if pair[1].mode == STATIC]


def _first_link(record: Record) -> Shape:
    return next((Shape.of(link) for _, link in _static_links(record)), Shape(STATIC))


class Device(RegionObject):
    """Something on the network that MAAS does not deploy, with its address."""

    TYPE_NAME = "OS::MAAS::Device"
    NOUN = "device"
    ROUTE = "devices"
    ID = "system_id"
    KEY = ("hostname", "mac_addresses")
    MARK_IN = "description"
    FIELDS = {
        "mac_addresses": fields.words(
            "mac_addresses",
            "Its interfaces. The first one gets the address.",
            required=True,
            each=fields.mac_address,
            ordered=True,
            least=1,
            read=lambda record: [each.mac for each in Node.parse(record).interfaces],
            write=list,
        ),
        "hostname": fields.text(
            "Its name, without a domain. Default: one that MAAS invents.",
            longest=63,
            clean=fields.matching("[A-Za-z0-9][A-Za-z0-9-]*", "is not a hostname without a domain"),
        ),
        "domain": fields.reference(refs.DOMAIN, "Its domain."),
        "zone": fields.reference(refs.ZONE, "Its zone."),
        "parent": fields.reference(
            refs.MACHINE,
            "The machine that it runs on. MAAS deletes the device when that is released.",
        ),
        "description": fields.remark(),
        "subnet": fields.reference(
            refs.SUBNET,
            "Where it gets a static address. Default: the subnet of ip_address, else none.",
            unset="",
            read=lambda record: _first_link(record).subnet,
        ),
        "ip_address": fields.address(
            "Its address. Default: a free one in the subnet.",
            read=lambda record: _first_link(record).address,
        ),
    }
    ATTRIBUTES = {
        "system_id": schema.attribute("Its system id."),
        "fqdn": schema.attribute("Its name with the domain."),
        "ip_addresses": schema.attribute("All its addresses.", "List"),
    }

    @classmethod
    def candidates(cls, directory: Directory, key: Values) -> list[Record]:
        found = directory.nodes("devices", mac_address=key["mac_addresses"])
        if "hostname" in key:
            found += directory.nodes("devices", hostname=key["hostname"])
        return list({each["system_id"]: each for each in found}.values())

    @classmethod
    def has_key(cls, record: Record, key: Values) -> bool:
        """Either would be refused as a duplicate."""
        macs = cls.values_of(record)["mac_addresses"]
        return record["hostname"] == key.get("hostname") or bool({*macs} & {*key["mac_addresses"]})

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        if record := resolve.device(directory.maas, text):
            return record
        raise names.NoSuchObject(f"MAAS has no device {text!r}")

    @classmethod
    def label(cls, record: Record) -> str:
        return f"device {record['hostname']} ({record['system_id']})"

    @classmethod
    def form(cls, values: Values) -> dict[str, Any]:
        return super().form({name: values[name] for name in values.keys() - _LINK})

    def complete(self, directory: Directory, values: Values) -> Values:
        if "ip_address" not in values:
            return values
        subnet = {"subnet": values["subnet"]} if values.get("subnet") else {}
        given = subnet | {"ip_address": values["ip_address"]}
        return values | {"subnet": fields.subnet_of(directory, given, "ip_address")}

    def _our_link(self, record: Record, values: Values) -> tuple[Interface, Link] | None:
        """It may have other links, from InterfaceLink resources or by hand."""
        pairs = _static_links(record)
        ours = [pair for pair in pairs if pair[1].id == self.ledger.get("link")]
        if values.get("subnet"):
            wanted = Shape(STATIC, int(values["subnet"]), values.get("ip_address"))
            ours += [pair for pair in pairs if wanted.matches(pair[1])]
        return next(iter(ours if values else ours + pairs), None)

    def observe(self, record: Record, values: Values) -> Values:
        found = self.values_of(record)
        ours = self._our_link(record, values)
        shape = Shape.of(ours[1]) if ours else Shape(STATIC)
        found["subnet"], found["ip_address"] = str(shape.subnet or ""), shape.address or ""
        if set(found["mac_addresses"]) == set(values.get("mac_addresses", ())):
            found["mac_addresses"] = values["mac_addresses"]
        return found

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        plain = {name: changes[name] for name in changes.keys() - {"mac_addresses", *_LINK}}
        if plain:
            # With a parent, MAAS resets a domain that is left out.
            super().edit(directory, record, {"domain": record["domain"]["id"]} | plain)
        if len(plain) == len(changes):
            return
        values = self.values_in(directory, self.wanted)
        editor = Editor(directory.maas, Node.parse(record))
        for mac in values["mac_addresses"]:
            if editor.with_mac(mac) is None:
                editor.post("physical", {"mac_address": mac})
        for interface in editor:
            if interface.mac not in values["mac_addresses"]:
                editor.remove(interface.id)
        self._relink(directory, self.reread(directory, record), values)

    def _relink(self, directory: Directory, record: Record, values: Values) -> None:
        editor = Editor(directory.maas, Node.parse(record))
        subnet = values.get("subnet")
        wanted = Shape(STATIC, int(subnet), values.get("ip_address")) if subnet else None
        if current := self._our_link(record, values):
            interface, link = current
            if wanted and wanted.matches(link):
                return
            editor.unlink(interface.id, link.id)
        if wanted and (first := editor.with_mac(values["mac_addresses"][0])):
            if first.vlan and not any(link.mode == STATIC for link in first.links):
                editor.edit(first.id, vlan=editor.subnet(str(subnet)).vlan.id)
            self.ledger.put(link=editor.link(first.id, wanted).id)

    def finish(self, directory: Directory, record: Record, values: Values) -> Steps[None]:
        current = self._our_link(record, values)
        self.ledger.put(link=current[1].id if current else None)
        yield from nothing()
