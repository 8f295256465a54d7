"""The record by which Windows finds its activation server, which MAAS puts in domains itself."""

from heat_plugins.sandbox.maas.model import lookup
from heat_plugins.sandbox.maas.model.region import DNSRecord, DNSResource, Domain
from heat_plugins.sandbox.maas.model.world import World

_NAME, _PREFIX = "_vlmcs._tcp", "0 0 1688 "


def publish(world: World, domain: Domain) -> None:
    """Without a host the record goes, and its name stays behind."""
    name = lookup.first(world.dns_resources, name=_NAME, domain=domain)
    world.dns_records = [
        each
        for each in world.dns_records
        if each.resource is not name or not each.rrdata.startswith(_PREFIX)
    ]
    if host := world.config["windows_kms_host"]:
        if name is None:
            name = DNSResource(world.next_id("dns resource"), _NAME, domain)
            world.dns_resources.append(name)
        data = f"{_PREFIX}{host.removesuffix('.')}."
        world.dns_records.append(DNSRecord(world.next_id("dns record"), name, "SRV", data))
