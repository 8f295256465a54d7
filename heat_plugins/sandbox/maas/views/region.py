"""Region objects that appear inside other objects."""

from typing import Any

from heat_plugins.sandbox.maas.model import region
from heat_plugins.sandbox.maas.model.world import World
from heat_plugins.sandbox.maas.replies import PREFIX
from heat_plugins.sandbox.maas.views import times

View = dict[str, Any]


def fields(item: object, names: str, uri: str) -> View:
    """The attributes with these names, and the object's place in the API."""
    view: View = {"resource_uri": PREFIX + uri}
    for name in names.split():
        value = getattr(item, name)
        view[name] = list(value) if isinstance(value, list) else value
    return view


def user(item: region.User) -> View:
    view = fields(item, "email is_superuser", f"users/{item.name}/")
    return view | {"username": item.name, "is_local": True}


def zone(item: region.Label) -> View:
    return fields(item, "id name description", f"zones/{item.name}/")


def pool(item: region.Label) -> View:
    return fields(item, "id name description", f"resourcepool/{item.id}/")


def domain(world: World, item: region.Domain) -> View:
    count = sum(len(each.addresses) for each in world.dns_resources if each.domain is item)
    count += sum(each.resource.domain is item for each in world.dns_records)
    view = fields(item, "id name authoritative ttl is_default", f"domains/{item.id}/")
    return view | {"resource_record_count": count}


def vlan(item: region.Vlan, nested: bool = False) -> View:
    view = fields(item, "id vid name mtu dhcp_on primary_rack secondary_rack", f"vlans/{item.id}/")
    return view | {
        "fabric": item.fabric.name,
        "fabric_id": item.fabric.id,
        "space": item.space.name if item.space else "undefined",
        "external_dhcp": None,
        "relay_vlan": vlan(item.relay_vlan, True) if item.relay_vlan and not nested else None,
    }


def subnet(item: region.Subnet) -> View:
    names = (
        "id name description gateway_ip dns_servers rdns_mode managed allow_dns allow_proxy "
        "active_discovery disabled_boot_architectures"
    )
    its_vlan = vlan(item.vlan)
    view = fields(item, names, f"subnets/{item.id}/")
    return view | {"cidr": str(item.network), "vlan": its_vlan, "space": its_vlan["space"]}


def user_address(item: region.UserAddress) -> View:
    return fields(item, "ip", "ipaddresses/") | {
        "alloc_type": 4,
        "alloc_type_name": "User reserved",
        "created": times.iso(item.created),
        "interface_set": [],
        "owner": user(item.owner),
        "subnet": subnet(item.subnet) if item.subnet else None,
    }
