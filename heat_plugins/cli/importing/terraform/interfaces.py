"""Network interfaces, their tags and their links."""

from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.terraform.conversion import Conversion
from heat_plugins.cli.importing.terraform.state import Instance
from heat_plugins.maas.api.models import AUTO, STATIC
from heat_plugins.maas.resources.device import Device
from heat_plugins.maas.resources.interface import Interface
from heat_plugins.maas.resources.interface_link import InterfaceLink
from heat_plugins.maas.resources.machine import MaasMachine
from heat_plugins.maas.resources.subnet import Subnet
from heat_plugins.maas.resources.vlan import VLAN

_PREFIX = "maas_network_interface_"
#: Each after those that it can be on top of.
TYPES = tuple(_PREFIX + kind for kind in ("physical", "bond", "vlan", "bridge"))
_DEFAULT_MTU = 1500


def _node(job: Conversion, instance: Instance) -> tuple[str, Any]:
    """Its machine's or device's system id, and a reference to that."""
    device = instance.attributes.text("device")
    reference = device or instance.attributes.required("machine")
    return job.system_id(reference), job.link(Device if device else MaasMachine, reference)


def interface(job: Conversion, instance: Instance) -> None:
    values, kind = instance.attributes, instance.type.removeprefix(_PREFIX)
    system_id, machine = _node(job, instance)
    # A VLAN's id says which fabric it is in.
    values.dismiss("fabric")
    vlan = str(values.number("vlan") or "") or None
    tags = values.texts("tags")
    for each in job.managed(f"{_PREFIX}tag"):
        if each.attributes.text("interface_id") == instance.id:
            tags += each.attributes.texts("tags")
    given = {
        "machine": machine,
        "type": kind,
        "name": (name := values.text("name")),
        "mac_address": (mac := values.text("mac_address")),
        "parents": sorted(values.texts("parents")),
        "parent": values.text("parent"),
        "vlan": job.link(VLAN, vlan),
        "mtu": _own_mtu(job, values.number("mtu"), vlan),
        # The provider writes false where MAAS has no value.
        "accept_ra": values.flag("accept_ra") or None,
        "tags": sorted(set(tags)),
    }
    for option, schema in Interface.properties_schema.items():
        if option.startswith(f"{kind}_"):
            read = {"Integer": values.number, "Boolean": values.flag}.get(schema.type, values.text)
            given[option] = read(option)
    options: dict[str, Any] = {"place": job.places.get(system_id)}
    if system_id in job.deployed:
        # Heat lets an external resource refer to no other.
        given = vetting.literal(given)
        why = "only read, as MAAS lets nothing mark an interface of a deployed machine"
        options |= {"external_id": f"{system_id}/{instance.id}", "comment": f"This is {why}."}
        job.draft.note(instance.resource, f"it gets an external_id and is {why}")
    resource = job.add(instance, Interface, given, **options)
    job.known_as((Interface, system_id), resource, instance.id, name)
    if kind == "physical":
        job.known_as((Interface, system_id), resource, mac)
    job.known_as(Interface, resource, instance.id)


def _own_mtu(job: Conversion, effective: int | None, vlan: str | None) -> int | None:
    """The state has the MTU that is in effect, which is the VLAN's unless one was set."""
    known = (
        each.attributes.number("mtu") for each in job.described("maas_vlan") if each.id == vlan
    )
    return None if effective in (0, next(known, _DEFAULT_MTU)) else effective


def tag(job: Conversion, instance: Instance) -> None:
    instance.attributes.dismiss_all()
    number = instance.attributes.required("interface_id")
    if job.link(Interface, number) == number:
        job.leave_to_maas(instance, "its interface is not in the state")


def link(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    system_id, node = _node(job, instance)
    mode, address = values.text("mode") or AUTO, values.text("ip_address")
    given = {
        "machine": node,
        "interface": job.link((Interface, system_id), values.required("network_interface")),
        "subnet": job.link(Subnet, values.text("subnet")),
        "mode": mode,
        # The state also has the address that MAAS picked for this install.
        "ip_address": address if mode == STATIC else None,
        "default_gateway": values.flag("default_gateway") or None,
    }
    job.add(instance, InterfaceLink, given, place=job.places.get(system_id))
