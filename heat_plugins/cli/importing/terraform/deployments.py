"""maas_instance: a Deployment, or a DeploymentGroup for those of a ``count`` or ``for_each``."""

import collections
import dataclasses
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from heat_plugins.cli.importing.draft import LARGEST_GROUP, Parameter, present
from heat_plugins.cli.importing.terraform import user_data, variables
from heat_plugins.cli.importing.terraform.attributes import Attributes
from heat_plugins.cli.importing.terraform.conversion import Conversion
from heat_plugins.cli.importing.terraform.state import Instance
from heat_plugins.core.listing import first_few
from heat_plugins.deployment.plan.user_data import LARGEST
from heat_plugins.deployment.resources.deployment import Deployment
from heat_plugins.deployment.resources.group import DeploymentGroup
from heat_plugins.maas.api import names
from heat_plugins.maas.api.machines import ERASE_OPTIONS
from heat_plugins.maas.api.models import AUTO, STATIC
from heat_plugins.maas.resources.machine import MaasMachine
from heat_plugins.maas.resources.subnet import Subnet

_MOST_NAMED = 8


@dataclasses.dataclass(frozen=True)
class _Member:
    instance: Instance
    properties: dict[str, Any]


def convert(job: Conversion) -> None:
    for instances in _divided(job.managed("maas_instance"), lambda each: each.resource):
        # Resources with the same user data share one parameter.
        hidden: dict[str, Parameter] = {}
        members = [_Member(each, _properties(job, each)) for each in instances]
        groups = list(_alike(job, members))
        for group in groups:
            _add(job, group, hidden, whole=len(groups) == 1)
        if len(groups) > 1:
            why = "its instances differ in their settings, or are too many for one group"
            job.draft.note(instances[0].resource, f"it is {len(groups)} resources, as {why}")
        job.handed_over.update(instances)


def _divided(items: list[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    parts = collections.defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return list(parts.values())


def _alike(job: Conversion, members: list[_Member]) -> Iterator[list[_Member]]:
    def likeness(member: _Member) -> Hashable:
        place = job.split_by and getattr(job.places[member.instance.id], job.split_by)
        # No placeholder is filled in inside encoded user data.
        encoded = "user_data_encoding" in member.properties and member.properties["user_data"]
        return place, encoded, variables.shape(member.properties)

    def is_group(part: list[_Member]) -> bool:
        return variables.shared([each.properties for each in part]) is not None

    for similar in _divided(members, likeness):
        for start in range(0, len(similar), LARGEST_GROUP):
            chunk = similar[start : start + LARGEST_GROUP]
            by_text = _divided(chunk, lambda member: member.properties.get("user_data"))
            for part in [chunk] if is_group(chunk) else by_text:
                yield from [part] if is_group(part) else ([each] for each in part)


def _add(
    job: Conversion, members: list[_Member], hidden: dict[str, Parameter], *, whole: bool
) -> None:
    first = members[0].instance
    properties, each_own = variables.shared([each.properties for each in members]) or ({}, [])
    label = first.resource_label if whole else first.label
    # No pattern can tell whether user data holds a secret, so none of it is in the template.
    if text := properties.get("user_data"):
        if text not in hidden:
            hidden[text] = job.draft.hidden(first.resource, label, "user_data", text)
        properties = properties | {"user_data": hidden[text]}
        _hide_words(job, members, label, each_own)
    # A hostname may have passed to another machine since the state was written.
    listed = [job.link(MaasMachine, each.instance.id) for each in members]
    kind: Any = Deployment
    given: dict[str, Any] = {"machine": listed[0], **properties}
    if first.key is not None and (whole or members[1:]):
        pairs = zip(listed, each_own, strict=True)
        entries = [{"machine": name, "vars": own} if own else name for name, own in pairs]
        kind, given = DeploymentGroup, {**properties, "machines": entries}
    hostnames = [each.instance.attributes.text("hostname") or each.instance.id for each in members]
    resource = job.draft.add(
        kind,
        label,
        given | {"deployed_only": True},
        name=job.name(kind, label),
        place=job.places[first.id],
        comment=f"{first.resource}: {first_few(hostnames, _MOST_NAMED)}",
    )
    if "placeholders" in properties:
        resource.properties["placeholders"] = []


def _properties(job: Conversion, instance: Instance) -> dict[str, Any]:
    values = instance.attributes
    values.dismiss("architecture", "cpu_count", "memory", "ip_addresses")
    deploy, release = values.block("deploy_params"), values.block("release_params")
    allocate = values.block("allocate_params")
    allocate.dismiss("hostname", "system_id")
    if allocate.values.get("architecture") == "amd64/generic":
        allocate.dismiss("architecture")  # The provider's default.
    if any(allocate.unread()):
        why = "the template names the machines that they picked"
        job.draft.skip(f"the allocate_params of {instance.resource}", why)
    allocate.dismiss_all()
    nics = sorted(values.blocks("network_interfaces"), key=lambda nic: nic.required("name"))
    erasing: dict[str, Any] = {key: release.flag(key) or None for key in ERASE_OPTIONS}
    given = {
        **{key: deploy.text(key) for key in ("distro_series", "hwe_kernel")},
        **{key: deploy.flag(key) or None for key in ("ephemeral", "enable_hw_sync")},
        "interfaces": [_interface(job, nic) for nic in nics],
        "release": present(erasing | {"scripts": release.texts("scripts")}),
    }
    properties = job.vetted(instance, Deployment, given, instance.label)
    if stored := deploy.text("user_data"):
        properties |= _user_data(job, instance, stored)
    return properties


def _interface(job: Conversion, values: Attributes) -> dict[str, Any]:
    name, cidr, address = map(values.text, ("name", "subnet_cidr", "ip_address"))
    link = {"subnet": job.link(Subnet, cidr), "mode": STATIC if address else AUTO}
    # Without a subnet, the provider disconnects the interface.
    links = [present(link | {"ip_address": address})] if cidr else []
    return present({"mac" if names.as_mac(name or "") else "name": name}) | {"links": links}


def _user_data(job: Conversion, instance: Instance, stored: str) -> dict[str, Any]:
    found = user_data.properties(stored)
    text = found["user_data"]
    if len(text.encode()) > LARGEST:
        job.draft.skip(f"the user_data of {instance.resource}", f"it is over {LARGEST} bytes")
        return {}
    if user_data.has_placeholders(text):
        found["placeholders"] = []
    return found if text else {}


def _hide_words(
    job: Conversion, members: list[_Member], label: str, each_own: list[dict[str, Any]]
) -> None:
    """The vars that are words of user data become the entries of one hidden parameter."""
    words = {
        member.instance.id: {key: own[key] for key in own if variables.is_user_data(key)}
        for member, own in zip(members, each_own, strict=True)
    }
    if any(words.values()):
        parameter = job.draft.hidden(members[0].instance.resource, label, "vars", words)
        for (system_id, hidden), own in zip(words.items(), each_own, strict=True):
            own |= {key: dataclasses.replace(parameter, path=(system_id, key)) for key in hidden}
