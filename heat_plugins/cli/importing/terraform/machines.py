"""Machines and devices, and which of them a reference means."""

import collections
import json
from typing import Any

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import Place, present
from heat_plugins.cli.importing.terraform.conversion import Conversion
from heat_plugins.cli.importing.terraform.state import Instance
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.maas.enlistment.settings import Settings
from heat_plugins.maas.resources.device import Device
from heat_plugins.maas.resources.domain import Domain
from heat_plugins.maas.resources.machine import MaasMachine
from heat_plugins.maas.resources.resource_pool import ResourcePool
from heat_plugins.maas.resources.zone import Zone


def _spellings(instance: Instance) -> list[str]:
    """All that the provider takes for a machine or a device."""
    values = instance.attributes
    hostname, domain = values.text("hostname"), values.text("domain")
    fqdn = f"{hostname}.{domain}" if hostname and domain else None
    found = [instance.id, hostname, values.text("fqdn"), fqdn, values.text("pxe_mac_address")]
    return list(filter(None, found))


def locate(job: Conversion) -> None:
    """Fill in the job's system ids, deployed machines and places."""
    for each in job.described("maas_machine", "maas_instance", "maas_device"):
        job.system_ids |= dict.fromkeys(_spellings(each), each.id)
    tags = collections.defaultdict(list)
    for each in job.managed("maas_tag"):
        for reference in each.attributes.texts("machines"):
            tags[job.system_id(reference)].append(each.id)
    job.deployed = {each.id for each in job.managed("maas_instance")}
    for each in job.managed("maas_machine", "maas_instance"):
        zone, pool = (each.attributes.text(key) or "default" for key in ("zone", "pool"))
        tag = min(tags[each.id] + each.attributes.texts("tags"), default="")
        job.places[each.id] = Place(zone, pool, tag)


def machine(job: Conversion, instance: Instance, storage: dict[str, Any] | None) -> None:
    values = instance.attributes
    values.dismiss("network_interfaces", "block_devices")
    commissioning = {
        "scripts": values.texts("commissioning_scripts"),
        "testing_scripts": values.texts("testing_scripts"),
        "skip_bmc_config": values.flag("skip_bmc_config") or None,
    }
    given = {
        "hostname": values.text("hostname"),
        "domain": job.link(Domain, values.text("domain")),
        "architecture": values.text("architecture"),
        "pxe_mac": values.text("pxe_mac_address"),
        "power_type": values.text("power_type"),
        "power_parameters": _power(job, instance),
        "zone": job.link(Zone, values.text("zone")),
        "pool": job.link(ResourcePool, values.text("pool")),
        "min_hwe_kernel": values.text("min_hwe_kernel"),
        "commissioning": present(commissioning),
        "storage": storage,
    }
    if not (given["hostname"] or given["pxe_mac"]):
        raise InvalidProperty("hostname", "the state has neither this nor a MAC address")
    Settings.parse(vetting.literal(given))
    job.add(instance, MaasMachine, given, *_spellings(instance), place=job.places[instance.id])


def _power(job: Conversion, instance: Instance) -> dict[str, Any]:
    """The provider marks them all as sensitive, so their names tell which are."""
    found = instance.attributes.raw("power_parameters") or {}
    try:
        # Before version 2 of the provider they were a map.
        found = json.loads(found) if isinstance(found, str) else found
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise instance.attributes.refuse("power_parameters", "must be a JSON object")
    found = {key: value for key, value in sorted(present(found).items()) if value != ""}
    Settings.parse({"power_parameters": found})
    if any(vetting.is_code(key, value) for key, value in found.items()):
        raise InvalidProperty("power_parameters", "each key must be one of MAAS's")
    instance.sensitive -= set(map(str, found.values()))
    secret = {k for k, v in found.items() if vetting.is_secret(k, v)}
    # Commissioning may have given MAAS another account, whose password must not get this name.
    secret |= {key for key in found if secret and key.endswith(("user", "username"))}
    return {
        key: job.draft.hidden(instance, instance.label, key, str(value), essential=False)
        if key in secret
        else value
        for key, value in found.items()
    }


def device(job: Conversion, instance: Instance) -> None:
    values = instance.attributes
    values.dismiss("ip_addresses", "owner")
    nics = sorted(values.blocks("network_interfaces"), key=lambda nic: nic.number("id") or 0)
    for nic in nics:
        nic.dismiss("name")
    if not nics:
        raise values.refuse("network_interfaces", "is missing")
    given = {
        "hostname": values.text("hostname"),
        "mac_addresses": [nic.required("mac_address") for nic in nics],
        "domain": job.link(Domain, values.text("domain")),
        "zone": job.link(Zone, values.text("zone")),
        "description": values.text("description"),
    }
    job.add(instance, Device, given, *_spellings(instance))
