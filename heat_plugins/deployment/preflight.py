"""Finding a misspelt image, subnet or script before any machine is allocated or wiped for it."""

import ipaddress

from heat_plugins.core.errors import InvalidProperty
from heat_plugins.deployment.order import Order
from heat_plugins.deployment.plan import Plan
from heat_plugins.deployment.recipe import STAND_IN
from heat_plugins.maas.api import images, names
from heat_plugins.maas.api.client import Maas


def require_release_scripts(maas: Maas, wanted: list[str] | None) -> None:
    """Otherwise the mistake would show at delete, when the template can no longer be changed."""
    if wanted:
        scripts = maas.get("scripts", {"type": "release"})
        known = {each for script in scripts for each in (script["name"], *script["tags"])}
        if unknown := [name for name in wanted if name not in known]:
            raise InvalidProperty("release", f"MAAS has no release script {unknown[0]!r}")


def require(maas: Maas, order: Order, plan: Plan) -> None:
    images.require(maas, order.props["distro_series"], order.props["hwe_kernel"])
    if not order.props["interfaces"]:
        return
    subnets = maas.get("subnets")
    places = [(member.index, name) for member, name in plan.staying.items()]
    places += [(vacancy.index, vacancy.name) for vacancy in plan.vacancies]
    links = {
        (link["subnet"], link["ip_address"]): None
        for index, name in places
        for interface in order.recipe_at(index, name).interfaces(None)
        for link in interface["links"] or []
        if link["subnet"] and STAND_IN not in link["subnet"]
    }
    for reference, address in links:
        try:
            cidr = names.pick_subnet(reference, subnets)["cidr"]
            if address and ipaddress.ip_address(address.strip()) not in ipaddress.ip_network(cidr):
                raise ValueError(f"the address {address} is outside the subnet {cidr}")
        except (names.NoSuchObject, ValueError) as error:
            raise InvalidProperty("interfaces", str(error)) from None
