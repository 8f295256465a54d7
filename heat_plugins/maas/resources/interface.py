"""OS::MAAS::Interface."""

import dataclasses
from typing import Any

from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.core.resource import Properties
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Route
from heat_plugins.maas.api.names import Record
from heat_plugins.maas.api.status import NETWORK_EDITABLE
from heat_plugins.maas.network import spec, undo
from heat_plugins.maas.network.links import Link, describe
from heat_plugins.maas.network.wiring import Interfaces, Wiring, params_of, vlan_of
from heat_plugins.maas.region import directory as refs
from heat_plugins.maas.region import fields
from heat_plugins.maas.region.base import RegionObject
from heat_plugins.maas.region.directory import Directory
from heat_plugins.maas.region.fields import Change, Use, Values
from heat_plugins.maas.region.tenure import Hold

_OPTIONS = {
    name: option
    for name, option in spec.INTERFACES.schema["*"].schema.items()
    if name.startswith(("bond_", "bridge_"))
}


def _param(name: str, field: fields.Field) -> fields.Field:
    return dataclasses.replace(field, read=lambda record: params_of(record).get(name))


class Interface(RegionObject):
    """A bond, bridge or VLAN interface of a machine that is not deployed, or edits to a NIC.

    A NIC that MAAS discovered is never deleted: the edits are undone. The links that MAAS drops
    from the parents of a new bond or bridge come back when it is deleted.
    """

    TYPE_NAME = "OS::MAAS::Interface"
    NOUN = "interface"
    KEY = ("machine", "name")
    MARK_IN = "tags"
    FIELDS = {
        "machine": fields.reference(
            refs.NODE,
            "Its machine or device.",
            required=True,
            read=lambda record: record["system_id"],
            change=Change.REPLACE,
        ),
        "type": fields.text(
            "Its kind.",
            choices=["physical", "bond", "bridge", "vlan"],
            default="physical",
            change=Change.REMAKE,
        ),
        "name": fields.text(
            "Its name; a NIC that is found by mac_address is renamed. A VLAN interface's default "
            "is PARENT.VID.",
            clean=fields.matching(r"(?a)\w[\w.-]{0,14}", "must be at most 15 of A-Z a-z 0-9 . - _"),
        ),
        "mac_address": fields.text(
            "Which NIC, or the address to give a bond or bridge.", clean=fields.mac_address
        ),
        "parents": fields.words("parents", "A bond's members, by name, MAC address or id."),
        "parent": fields.text("Instead: the one under a bridge or VLAN interface.", use=Use.LOCAL),
        "vlan": fields.reference(refs.VLAN, "The VLAN that it is on. A change drops its links."),
        "mtu": _param("mtu", fields.integer("The MTU.", least=552, most=65535, unset="")),
        "accept_ra": _param(
            "accept-ra", fields.boolean("Whether to accept IPv6 router advertisements.", unset="")
        ),
        "tags": fields.words("tags", "Exactly these tags. The ownership mark is one more."),
        **{name: _param(name, fields.Field(option)) for name, option in _OPTIONS.items()},
    }

    def vet_together(self, props: Properties) -> None:
        fields.at_most_one(props, "parents", "parent")
        if (kind := props.get("type")) is None:
            return
        for name in _OPTIONS:
            if props.get(name) is not None and not name.startswith(kind):
                raise InvalidProperty(name, f"does not apply to type {kind}")
        needed = {"physical": ("name", "mac_address"), "vlan": ("vlan",)}.get(kind, ("name",))
        if fields.left_out(props, *needed):
            raise InvalidProperty(" or ".join(needed), f"is needed for type {kind}")
        if {"parents", "parent"} <= props.keys():
            count = len(props["parents"] or []) + bool(props["parent"])
            rule = {"physical": "none", "bond": "at least one"}.get(kind, "exactly one")
            if not {"physical": count == 0, "bond": count > 0}.get(kind, count == 1):
                raise InvalidProperty("parents", f"type {kind} takes {rule}")

    @classmethod
    def id_of(cls, record: Record) -> str:
        return f"{record['system_id']}/{record['id']}"

    def get_reference_id(self) -> Any:
        """What an InterfaceLink's ``interface`` takes."""
        return super().get_reference_id().rpartition("/")[2]

    @classmethod
    def route_to(cls, identity: str) -> Route:
        system_id, _, number = identity.partition("/")
        return ("nodes", system_id, "interfaces", number)

    @classmethod
    def live(cls, directory: Directory) -> list[Record]:
        """None: that would list the fleet. Each machine's ``interface_set`` has the records."""
        return []

    @classmethod
    def candidates(cls, directory: Directory, key: Values) -> list[Record]:
        return directory.maas.find(("nodes", key["machine"], "interfaces")) or []

    @classmethod
    def look_up(cls, directory: Directory, text: str) -> Record:
        """By MACHINE/INTERFACE, each by name or id."""
        machine, _, interface = text.partition("/")
        present = Interfaces(refs.NODE.find(directory, machine))
        if (record := present.find(interface)) is None:
            raise present.unknown(interface)
        return record

    def key_in(self, values: Values) -> Values:
        by_mac = values["type"] == "physical" and "mac_address" in values
        key = ("type", "mac_address") if by_mac else ("name",)
        return {name: values[name] for name in ("machine", *key)}

    @classmethod
    def has_key(cls, record: Record, key: Values) -> bool:
        return key.items() <= cls.values_of(record).items()

    @classmethod
    def built_in(cls, directory: Directory, record: Record) -> bool:
        return record["type"] == "physical"

    def always_there(self, directory: Directory, record: Record) -> bool:
        return record["type"] == self.wanted["type"] == "physical"

    def complete(self, directory: Directory, values: Values) -> Values:
        present = Interfaces(refs.NODE.find(directory, values["machine"]))
        parents = []
        for reference in values.get("parents") or filter(None, [values.get("parent")]):
            if (parent := present.find(reference)) is None:
                raise InvalidProperty("parents", str(present.unknown(reference)))
            parents.append(parent["name"])
        if values["type"] == "vlan":
            vid = refs.VLAN.find(directory, values["vlan"])["vid"]
            values = {"name": f"{parents[0]}.{vid}"} | values
        return values | {"parents": sorted(set(parents))}

    def changes_needed(self, record: Record, values: Values) -> dict[Change, str]:
        found = self.values_of(record)
        differs = {name for name in found if values.get(name, found[name]) != found[name]}
        if "machine" not in differs and record["type"] == values["type"]:
            if record["type"] == "physical":
                another = "mac_address" in differs or (
                    "mac_address" not in values and "name" in differs
                )
                return {Change.REPLACE: "mac_address"} if another else {}
            if record["type"] != "bond" and "parents" in differs:
                return {Change.REMAKE: "parents"}
        return super().changes_needed(record, values)

    def _wiring(self, directory: Directory, system_id: str) -> Wiring:
        node = refs.NODE.find(directory, system_id)
        if "status" in node and (machine := machines.Machine(node)).status not in NETWORK_EDITABLE:
            raise PluginError(
                f"{machine} is {machine.status_name}, so its interfaces cannot change; use a "
                "Deployment's interfaces, with on_change REDEPLOY"
            )
        return Wiring(directory.maas, node)

    def _note(self, wiring: Wiring, interfaces: list[Record]) -> None:
        """What the next request may do away with: their links, VLAN and MTU, and the gateway."""
        noted = self.ledger.get("found") or {
            "machine": wiring.system_id,
            "gateways": undo.note_gateways(wiring),
            "interfaces": {},
        }
        for each in interfaces:
            links = [list(Link.of(link)) for link in each["links"]]
            found = [vlan_of(each), params_of(each).get("mtu"), links]
            noted["interfaces"].setdefault(str(each["id"]), found)
        self.ledger.put(found=noted)

    def _request(self, wiring: Wiring, kind: str, values: Values) -> dict[str, Any]:
        form = self.form({name: values[name] for name in values.keys() - {"machine", "type"}})
        if form.pop("parents", None):
            parents = [each for each in wiring if each["name"] in values["parents"]]
            self._note(wiring, parents)
            form["parents" if kind == "bond" else "parent"] = [each["id"] for each in parents]
        return form

    def make(self, directory: Directory, values: Values) -> Record:
        wiring, kind = self._wiring(directory, values["machine"]), values["type"]
        if kind == "physical" and "mac_address" not in values:
            raise wiring.unknown(values["name"])
        route = ("nodes", wiring.system_id, "interfaces")
        return directory.maas.post(route, self._request(wiring, kind, values), op=f"create_{kind}")

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        wiring = self._wiring(directory, record["system_id"])
        if "vlan" in changes and self.hold is Hold.BORROWED:
            self._note(wiring, [record])
        # A PUT without tags mangles them.
        form = self._request(wiring, record["type"], {"tags": record["tags"] or []} | changes)
        directory.maas.put(self.route_to(self.id_of(record)), form)

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        self._wiring(directory, record["system_id"])
        links = [link for link in record["links"] if link["mode"] != "link_up"]
        return [*record["children"], *(f"the link {describe(link)}" for link in links)]

    def tidy(self, directory: Directory) -> None:
        noted = self.ledger.get("found")
        machine = noted and machines.read(directory.maas, noted["machine"])
        if not machine or machine.status not in NETWORK_EDITABLE:
            return
        wiring = Wiring(directory.maas, machine.record)
        for key, (vlan, mtu, links) in noted["interfaces"].items():
            interface = wiring.by_id.get(int(key))
            above = [wiring.named(name) or {} for name in (interface or {}).get("children", [])]
            if interface and all(each.get("type") == "vlan" for each in above):
                with undo.unless_obsolete():
                    wiring.edit(interface["id"], vlan=vlan, mtu=mtu)
                undo.relink(wiring, interface["id"], [Link(*link) for link in links])
        undo.put_back_gateways(wiring, [*noted["gateways"], *undo.note_gateways(wiring)])
        if self.calm:
            self.ledger.put(found=None)
