"""Fabrics, spaces, VLANs, subnets, and what is in them."""

from typing import Any

from heat_plugins.cli.importing.terraform.attributes import Attributes
from heat_plugins.cli.importing.terraform.conversion import Conversion
from heat_plugins.cli.importing.terraform.state import Instance
from heat_plugins.maas.api.models import LARGEST_VID
from heat_plugins.maas.resources.fabric import Fabric
from heat_plugins.maas.resources.ip_range import IPRange
from heat_plugins.maas.resources.reserved_ip import ReservedIP
from heat_plugins.maas.resources.space import Space
from heat_plugins.maas.resources.static_route import StaticRoute
from heat_plugins.maas.resources.subnet import Subnet
from heat_plugins.maas.resources.vlan import VLAN
from heat_plugins.maas.resources.vlan_dhcp import VLANDHCP


def fabric(job: Conversion, instance: Instance) -> None:
    name = instance.attributes.required("name")
    job.add(instance, Fabric, {"name": name}, instance.id, name)


def space(job: Conversion, instance: Instance) -> None:
    name = instance.attributes.required("name")
    job.add(instance, Space, {"name": name}, name, instance.id)


def vlan(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    values.required("vid")
    vid, name, space_name = values.number("vid"), values.text("name"), values.text("space")
    given = {
        "fabric": job.link(Fabric, values.required("fabric")),
        "vid": vid,
        "name": name if vid else None,
        "mtu": values.number("mtu") or None,
        "space": None if space_name == "undefined" else job.link(Space, space_name),
    }
    job.add(instance, VLAN, given, instance.id)
    served = (_served_vlan(job, each) for each in job.managed("maas_vlan_dhcp"))
    if values.flag("dhcp_on") and instance.id not in served:
        why = "it does not say which rack controller serves it; MAAS keeps it as it is"
        job.draft.skip(f"the dhcp_on of {instance}", why)


def _vlan_id(job: Conversion, fabric_name: str, reference: str) -> str | None:
    """The provider takes a VLAN of a fabric by its vid or its id."""
    spellings = {fabric_name}
    for each in job.described("maas_fabric"):
        if fabric_name in (pair := (each.id, each.attributes.required("name"))):
            spellings.update(pair)
    for each in job.described("maas_vlan"):
        values = each.attributes
        if values.text("fabric") in spellings and reference in (values.text("vid"), each.id):
            return each.id
    return reference if reference.isdecimal() and int(reference) > LARGEST_VID else None


def _served_vlan(job: Conversion, instance: Instance) -> str:
    fabric_id, vid = (instance.attributes.required(key) for key in ("fabric", "vlan"))
    return _vlan_id(job, fabric_id, vid) or f"{fabric_id}:{vid}"


def vlan_dhcp(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    # These only order Terraform's work.
    values.dismiss("ip_ranges", "subnets")
    relay = values.number("relay_vlan")
    given = {"vlan": job.link(VLAN, _served_vlan(job, instance))}
    if relay:
        given["relay_vlan"] = job.link(VLAN, str(relay))
    else:
        given["primary_rack"] = values.text("primary_rack_controller")
        given["secondary_rack"] = values.text("secondary_rack_controller")
    job.add(instance, VLANDHCP, given)


def _position(job: Conversion, values: Attributes) -> dict[str, Any]:
    fabric_name, reference = values.text("fabric"), values.text("vlan")
    if fabric_name is None:
        return {}  # The provider then ignores the VLAN too.
    if reference and (vlan_id := _vlan_id(job, fabric_name, reference)):
        return {"vlan": job.link(VLAN, vlan_id)}
    return {"fabric": job.link(Fabric, fabric_name), "vid": values.number("vlan")}


def subnet(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    cidr, name = values.required("cidr"), values.text("name")
    given = {
        "cidr": cidr,
        "name": name,
        "description": values.text("description"),
        **_position(job, values),
        "gateway_ip": values.text("gateway_ip"),
        "dns_servers": values.texts("dns_servers"),
        "rdns_mode": values.number("rdns_mode"),
        **{key: values.flag(key) for key in ("allow_dns", "allow_proxy")},
        **{key: values.flag(key) for key in ("managed", "active_discovery")},
    }
    resource = job.add(instance, Subnet, given, instance.id, cidr, name)
    for block in sorted(values.blocks("ip_ranges"), key=lambda each: each.required("start_ip")):
        inline = _range(block) | {"subnet": resource.link(instance.id)}
        secret = job.is_secret(instance, inline["start_ip"])
        job.add(instance, IPRange, inline, suffix="range" if secret else inline["start_ip"])


def _range(values: Attributes) -> dict[str, Any]:
    given = {key: values.required(key) for key in ("type", "start_ip", "end_ip")}
    return given | {"comment": values.text("comment")}


def ip_range(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    job.add(instance, IPRange, _range(values) | {"subnet": job.link(Subnet, values.text("subnet"))})


def reserved_ip(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    subnet_id = values.number("subnet")
    given = {
        "ip": values.required("ip"),
        "mac_address": values.required("mac_address"),
        "subnet": job.link(Subnet, str(subnet_id)) if subnet_id else None,
        "comment": values.text("comment"),
    }
    job.add(instance, ReservedIP, given)


def static_route(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    given = {key: job.link(Subnet, values.required(key)) for key in ("source", "destination")}
    given |= {"gateway_ip": values.required("gateway_ip"), "metric": values.number("metric")}
    job.add(instance, StaticRoute, given)
