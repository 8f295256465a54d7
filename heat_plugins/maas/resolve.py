"""Finding a machine or device by whatever people call it."""

from heat_plugins.maas.access import Access
from heat_plugins.maas.api import machines, names
from heat_plugins.maas.api.client import Maas
from heat_plugins.maas.api.models import Machine, Node, Record


def device(maas: Maas, reference: str) -> Record | None:
    """By system id, hostname, FQDN or MAC address."""
    text, mac = reference.strip(), names.as_mac(reference)
    hostname = text.partition(".")[0]
    queries = [{"mac_address": mac}] if mac else [{"id": text}, {"hostname": hostname}]
    for query in queries if hostname else []:
        for record in maas.get("devices", query):
            if mac or text in map(record.get, ("system_id", "hostname", "fqdn")):
                return record
    return None


def node(maas: Maas, reference: str, access: Access) -> Node:
    """A machine in the user's pools or, for a user of every pool, a device."""
    try:
        return access.resolve(maas, reference)
    except names.NoSuchObject:
        if record := device(maas, reference):
            return Node.parse(record)
        raise


def node_by_id(maas: Maas, system_id: str) -> Node | None:
    if machine := machines.read(maas, system_id):
        return machine
    return next(map(Node.parse, maas.get("devices", {"id": system_id})), None)


def is_reachable(found: Node | None, access: Access) -> bool:
    """A device is in no pool. Only a user of every pool may learn that a node is missing."""
    return access.reaches(found) if isinstance(found, Machine) else access.pools is None
