"""Finding a machine's entry in MAAS, and telling whose it is by the mark in its description."""

from collections.abc import Iterable

from heat_plugins.core import marks
from heat_plugins.core.errors import InvalidProperty, PluginError
from heat_plugins.maas.access import Access
from heat_plugins.maas.api import machines
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.enlistment.settings import has_mac
from heat_plugins.maas.storage import kept


def mark_on(machine: Machine) -> str | None:
    return marks.find(machine.description)


def text_of(machine: Machine) -> str:
    return kept.strip(machine.description)


def matching(maas: Maas, keys: Iterable[Iterable[str | None]]) -> list[Machine]:
    """Machines that have any of these hostnames or MAC addresses. No filter reads descriptions."""
    pairs = [tuple(pair) for pair in keys]
    hostnames = [name for name, _ in pairs if name]
    found = list(machines.by_macs(maas, (mac for _, mac in pairs if mac)))
    known = {machine.hostname for machine in found}
    if len(pairs) > 1 or known.isdisjoint([*hostnames, *map(str.lower, hostnames)]):
        found += machines.by_hostnames(maas, hostnames)
    return list({machine.system_id: machine for machine in found}.values())


def the_one(found: list[Machine], mac: str | None, access: Access) -> Machine:
    """The machine that a hostname and a MAC address agree on."""
    if not all(map(access.reaches, found)):
        raise PluginError("its hostname or pxe_mac is taken, outside this project's pools")
    if len(found) > 1:
        raise PluginError(f"pxe_mac and hostname name two machines, {found[0]} and {found[1]}")
    if mac and not has_mac(found[0], mac):
        cause = f"is taken by {found[0]}, which has no interface with the address {mac}"
        raise InvalidProperty("hostname", cause)
    return found[0]
