"""A whole state: accounting for each resource in it, and what Terraform is then to forget."""

import collections
import shlex
from collections.abc import Callable, Iterator

from heat_plugins.cli.importing.draft import Draft
from heat_plugins.cli.importing.terraform import (
    deployments,
    disks,
    interfaces,
    machines,
    networks,
    region,
    state,
)
from heat_plugins.cli.importing.terraform.attributes import BadState
from heat_plugins.cli.importing.terraform.conversion import Conversion
from heat_plugins.cli.importing.terraform.state import Instance

_Converters = dict[str, Callable[[Conversion, Instance], None]]

#: Each after those that it can refer to.
_BEFORE_MACHINES: _Converters = {
    "maas_zone": region.zone,
    "maas_resource_pool": region.resource_pool,
    "maas_dns_domain": region.domain,
    "maas_space": networks.space,
    "maas_fabric": networks.fabric,
    "maas_vlan": networks.vlan,
    "maas_subnet": networks.subnet,
    "maas_subnet_ip_range": networks.ip_range,
    "maas_reserved_ip": networks.reserved_ip,
    "maas_static_route": networks.static_route,
    "maas_vlan_dhcp": networks.vlan_dhcp,
    "maas_device": machines.device,
    "maas_dns_record": region.dns_record,
    "maas_package_repository": region.package_repository,
    "maas_node_script": region.node_script,
    "maas_boot_source": region.boot_source,
    "maas_boot_source_selection": region.boot_source_selection,
    "maas_user": region.user,
    "maas_ssh_keys": region.ssh_keys,
    "maas_configuration": region.configuration,
}
_AFTER_MACHINES: _Converters = {
    "maas_tag": region.tag,
    **dict.fromkeys(interfaces.TYPES, interfaces.interface),
    "maas_network_interface_tag": interfaces.tag,
    "maas_network_interface_link": interfaces.link,
}
TYPES = (*_BEFORE_MACHINES, *disks.TYPES, "maas_machine", *_AFTER_MACHINES, "maas_instance")


def read(
    draft: Draft,
    content: bytes,
    name: str,
    *,
    alias: str | None,
    split_by: str | None,
    size_unit: str | None,
) -> None:
    try:
        found = state.parse(content)
        chosen = _configuration(found.instances, alias)
        job = Conversion(draft, _usable(draft, found.instances, chosen), split_by)
        _convert(job, size_unit)
    except BadState as error:
        raise BadState(f"{name}: {error}") from None
    for instance in filter(job.handed_over.__contains__, found.instances):
        for key in instance.attributes.unread():
            draft.skip(f"the {key} of {instance.resource}", "the template has no place for it")
    if found.outputs:
        draft.skip(f"the outputs {', '.join(found.outputs)}", "a state has only their values")
    if any(each.parameters() for each in draft.resources.values()):
        draft.note("secrets", "they are hidden parameters, whose values --with-secrets saves")
    if job.handed_over:
        draft.note("the hand-over", "once the stacks are created and checked, run these")
        draft.remarks += _removals(found.instances, job.handed_over)


def _configuration(instances: list[Instance], alias: str | None) -> str:
    """Each may be another MAAS, in which the same id is another object."""
    found = sorted({each.configuration for each in instances if each.is_maas and not each.is_data})
    if not found:
        others = ", ".join(sorted({each.provider for each in instances if not each.is_maas}))
        has = f", only of {others}" if others else ""
        raise BadState(f"it has no resource of the canonical/maas provider{has}")
    if alias is None and found[1:]:
        raise BadState(
            f"it uses the provider as {' and '.join(found)}, which may be different regions; "
            "import each with --alias"
        )
    if alias not in (None, *found):
        raise BadState(
            f"it has no provider alias {alias!r}, only {', '.join(found)}; aliases are in a state "
            "file, and not in what `terraform show -json` prints"
        )
    return alias or found[0]


def _usable(draft: Draft, instances: list[Instance], configuration: str) -> Iterator[Instance]:
    seen: dict[tuple[str, str | None, str], Instance] = {}
    for each in instances:
        if not each.is_maas:
            draft.skip(each.resource, "it belongs to another provider")
        elif each.configuration != configuration:
            draft.skip(each.resource, f"it belongs to the alias {each.configuration}")
        elif each.is_data:
            draft.skip(each.resource, "a data source's values are written where they are used")
            yield each
        elif each.type not in TYPES:
            draft.skip(each.resource, f"no resource type corresponds to {each.type}")
        elif each.deposed:
            draft.skip(f"a deposed object of {each}", "Terraform is still to destroy it")
        elif each.tainted:
            draft.skip(each, "it is tainted; apply, or `terraform untaint` it, and import again")
        elif (first := seen.setdefault(_identity(each), each)) is not each:
            draft.skip(each, f"it is the same object as {first}")
        else:
            yield each


def _identity(instance: Instance) -> tuple[str, str | None, str]:
    """MAAS numbers the addresses of DNS names apart from their other records."""
    kind = instance.attributes.text("type") if instance.type == "maas_dns_record" else None
    return instance.type, kind, instance.id


def _convert(job: Conversion, size_unit: str | None) -> None:
    machines.locate(job)
    for type_name, converter in _BEFORE_MACHINES.items():
        job.convert(type_name, converter)
    storage = disks.convert(job, size_unit)
    job.convert("maas_machine", lambda _, each: machines.machine(job, each, storage.get(each.id)))
    for type_name, converter in _AFTER_MACHINES.items():
        job.convert(type_name, converter)
    deployments.convert(job)


def _removals(instances: list[Instance], handed_over: set[Instance]) -> Iterator[str]:
    by_resource = collections.defaultdict(list)
    for each in instances:
        by_resource[each.resource].append(each)
    for resource, all_of_it in by_resource.items():
        # Forgetting an address forgets its deposed objects too, which then nobody would destroy.
        deposed = {str(each) for each in all_of_it if each.deposed}
        going = [str(each) for each in all_of_it if each in handed_over]
        for address in [resource] if len(going) == len(all_of_it) else going:
            command = f"terraform state rm {shlex.quote(address)}"
            yield f"# After the next apply: {command}" if address in deposed else command
