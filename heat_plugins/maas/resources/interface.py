"""OS::MAAS::Interface."""

import dataclasses
from typing import Any

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.ownership import Relation
from heat_plugins.core.properties import Properties
from heat_plugins.maas.api import machines, models
from heat_plugins.maas.api.client import Route
from heat_plugins.maas.api.models import LEAST_MTU, MOST_MTU, Record
from heat_plugins.maas.network import properties, snapshot, spec
from heat_plugins.maas.network.editor import Editor
from heat_plugins.maas.network.interfaces import Interfaces
from heat_plugins.maas.network.links import Shape, describe
from heat_plugins.maas.objects import directory as refs
from heat_plugins.maas.objects import fields
from heat_plugins.maas.objects.base import RegionObject
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.objects.fields import Change, Use, Values

_OPTIONS = {
    name: option
    for name, option in properties.INTERFACES.schema["*"].schema.items()
    if name.startswith(spec.OPTION_PREFIXES)
}


def _param(name: str, field: fields.Field) -> fields.Field:
    return dataclasses.replace(
        field, read=lambda record: models.Interface.parse(record).params.get(name)
    )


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
            clean=fields.matching(spec.NAME.pattern, "must be at most 15 of A-Z a-z 0-9 . - _"),
        ),
        "mac_address": fields.text(
            "Which NIC, or the address to give a bond or bridge.", clean=fields.mac_address
        ),
        "parents": fields.words("parents", "A bond's members, by name, MAC address or id."),
        "parent": fields.text("Instead: the one under a bridge or VLAN interface.", use=Use.LOCAL),
        "vlan": fields.reference(refs.VLAN, "The VLAN that it is on. A change drops its links."),
        "mtu": _param("mtu", fields.integer("The MTU.", least=LEAST_MTU, most=MOST_MTU, unset="")),
        "accept_ra": _param(
            "accept_ra", fields.boolean("Whether to accept IPv6 router advertisements.", unset="")
        ),
        "tags": fields.words("tags", "Exactly these tags. The ownership mark is one more."),
        **{name: _param(name, fields.Field(option)) for name, option in _OPTIONS.items()},
    }

    def vet_together(self, props: Properties) -> None:
        fields.at_most_one(props, "parents", "parent")
        if (kind := props.get("type")) is None:
            return
        for name in _OPTIONS:
            if props.get(name) is not None and not spec.applies(name, kind):
                raise InvalidProperty(name, f"does not apply to type {kind}")
        needed = {"physical": ("name", "mac_address"), "vlan": ("vlan",)}.get(kind, ("name",))
        if fields.left_out(props, *needed):
            raise InvalidProperty(" or ".join(needed), f"is needed for type {kind}")
        if {"parents", "parent"} <= props.keys():
            count = len(props["parents"] or []) + bool(props["parent"])
            if rule := spec.parents_due(kind, count):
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
        present = Interfaces(models.Node.parse(node := refs.NODE.find(directory, machine)))
        if (found := present.find(interface)) is None:
            raise present.unknown(interface)
        return next(each for each in node["interface_set"] if each["id"] == found.id)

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
        present = self._editor(directory, values["machine"])
        parents = []
        for reference in values.get("parents") or filter(None, [values.get("parent")]):
            if (parent := present.find(reference)) is None:
                raise InvalidProperty("parents", str(present.unknown(reference)))
            parents.append(parent.name)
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

    def _editor(self, directory: Directory, system_id: str) -> Editor:
        return Editor(directory.maas, models.Node.parse(refs.NODE.find(directory, system_id)))

    def _note(self, editor: Editor, interfaces: list[models.Interface]) -> None:
        """What the next request may do away with: their links, VLAN and MTU, and the gateway."""
        editor.require_editable()
        noted = self.ledger.get("found") or {
            "machine": editor.system_id,
            "gateways": snapshot.note_gateways(editor),
            "interfaces": {},
        }
        for each in interfaces:
            links = [list(Shape.of(link)) for link in each.links]
            found = [each.vlan_id, each.params.get("mtu"), links]
            noted["interfaces"].setdefault(str(each.id), found)
        self.ledger.put(found=noted)

    def _request(self, editor: Editor, kind: str, values: Values) -> dict[str, Any]:
        form = self.form({name: values[name] for name in values.keys() - {"machine", "type"}})
        if form.pop("parents", None):
            parents = [each for each in editor if each.name in values["parents"]]
            self._note(editor, parents)
            form[spec.parents_field(kind)] = [each.id for each in parents]
        return form

    def make(self, directory: Directory, values: Values) -> Record:
        editor, kind = self._editor(directory, values["machine"]), values["type"]
        if kind == "physical" and "mac_address" not in values:
            raise editor.unknown(values["name"])
        return editor.post(kind, self._request(editor, kind, values))

    def edit(self, directory: Directory, record: Record, changes: Values) -> None:
        editor = self._editor(directory, record["system_id"])
        if "vlan" in changes and self.relation is Relation.BORROWED:
            self._note(editor, [models.Interface.parse(record)])
        editor.put(record["id"], self._request(editor, record["type"], changes))

    def remove(self, directory: Directory, record: Record) -> None:
        self._editor(directory, record["system_id"]).remove(record["id"])

    def dependants(self, directory: Directory, record: Record) -> list[str]:
        self._editor(directory, record["system_id"]).require_editable()
        interface = models.Interface.parse(record)
        links = (f"the link {describe(link)}" for link in interface.real_links)
        return [*interface.children, *links]

    def tidy(self, directory: Directory) -> None:
        noted = self.ledger.get("found")
        machine = noted and machines.read(directory.maas, noted["machine"])
        if not machine or (editor := Editor(directory.maas, machine)).obstacle:
            return
        for key, (vlan, mtu, links) in noted["interfaces"].items():
            interface = editor.by_id.get(int(key))
            above = map(editor.named, interface.children if interface else ())
            if interface and all(each and each.type == "vlan" for each in above):
                with snapshot.unless_obsolete():
                    editor.edit(interface.id, vlan=vlan, mtu=mtu)
                snapshot.relink(editor, interface.id, [Shape(*link) for link in links])
        snapshot.put_back_gateways(editor, [*noted["gateways"], *snapshot.note_gateways(editor)])
        if self.settled:
            self.ledger.put(found=None)
