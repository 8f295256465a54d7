"""A region's machines: the deployed ones in groups of their like, the others one by one."""

import collections
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from heat_plugins.cli.importing import vetting
from heat_plugins.cli.importing.draft import LARGEST_GROUP, Draft, Place, natural
from heat_plugins.cli.importing.live import lost
from heat_plugins.cli.importing.live.region import RegionReader
from heat_plugins.cli.importing.live.selection import MACHINE_KINDS, Selection
from heat_plugins.core import retry
from heat_plugins.core.errors import InvalidProperty
from heat_plugins.core.secrets import holds_a_secret
from heat_plugins.deployment.resources import schema as deployment_schema
from heat_plugins.deployment.resources.group import DeploymentGroup
from heat_plugins.maas import occupancy
from heat_plugins.maas.api import images, machines
from heat_plugins.maas.api.models import Machine
from heat_plugins.maas.api.status import Status
from heat_plugins.maas.enlistment import entry, tags
from heat_plugins.maas.enlistment.settings import Settings
from heat_plugins.maas.objects.directory import Directory
from heat_plugins.maas.provenance import PASSED_ON, Provenance, passed_on, with_promises
from heat_plugins.maas.resources.machine import MaasMachine


class _Likeness(NamedTuple):
    """What the members of a group have in common."""

    zone: str
    pool: str
    tag: str
    series: str
    #: Only the owner's key can take a machine over.
    owner: str
    kernel: str
    ephemeral: bool


class FleetReader:
    def __init__(
        self, directory: Directory, selection: Selection, draft: Draft, region: RegionReader
    ) -> None:
        self._directory = directory
        self._selection = selection
        self._draft = draft
        self._region = region
        self._image = functools.cache(self._available_image)

    def read(self, split_by: str | None) -> None:
        wants = self._selection.wants
        if not any(map(wants, MACHINE_KINDS)):
            return
        fleet = self._listed()
        ids = {machine.system_id for machine in fleet}
        groups: dict[_Likeness, dict[Any, Machine]] = collections.defaultdict(dict)
        orphaned: dict[Any, Machine] = {}
        unclaimed = list(filter(self._is_unclaimed, fleet))
        of_lost_stacks = self._of_lost_stacks(unclaimed)
        for machine in unclaimed:
            place = self._place(machine, split_by)
            grouped = machine.status is Status.DEPLOYED and wants(DeploymentGroup)
            # A system id is tried first, and a hostname can look like one.
            name = machine.fqdn if machine.hostname in ids else machine.hostname
            member: Any = name
            mark = entry.mark_on(machine)
            listed = self._selection.inventory or not grouped or mark
            if wants(MaasMachine) and listed and not self._region.holders.of_mark(mark):
                member = self._add_machine(machine, place, name)
            if grouped and machine.system_id in of_lost_stacks:
                orphaned[member] = machine
            elif grouped:
                groups[_likeness(machine, place)][member] = machine
            elif wants(DeploymentGroup) and occupancy.in_use(machine):
                self._draft.note(machine, f"it is {machine.status_name}, so it is in no group")
        for likeness, members in sorted(groups.items()):
            for names in machines.chunks(list(members), LARGEST_GROUP):
                self._add_group(likeness, {name: members[name] for name in names})
        lost.add_resources(self._draft, orphaned, self._shared)

    def _of_lost_stacks(self, unclaimed: Sequence[Machine]) -> set[str]:
        marked = [it for it in unclaimed if Provenance.on(it).mark]
        doubtful = retry.read(lambda: passed_on(self._directory.maas, marked))
        for machine in (it for it in marked if it.system_id in doubtful):
            self._draft.note(machine, f"it is only adopted: {PASSED_ON}")
        return {machine.system_id for machine in marked} - doubtful

    def _shared(self, members: Sequence[Machine]) -> dict[str, Any]:
        """The properties of machines that were one resource's, whether or not they are alike."""
        kinds = [_likeness(machine, Place()) for machine in members]
        installs = {(it.series, it.kernel) for it in kinds}
        image = self._image(*installs.pop()) if len(installs) == 1 else {}
        ephemeral = all(it.ephemeral for it in kinds) or None
        return {**image, "ephemeral": ephemeral, "annotations": _shared_annotations(members)}

    def _listed(self) -> list[Machine]:
        """Zone by zone, as MAAS takes minutes to list thousands of machines."""
        chosen = self._selection
        found: dict[str, Machine] = {}
        zones = chosen.zones or [each["name"] for each in self._all("zones")]
        for zone, pool in itertools.product(zones, chosen.pools or [""]):
            filters = {"zone": zone, "pool": pool or None, "tags": list(chosen.tags) or None}
            select = functools.partial(machines.select, self._directory.maas, **filters)
            found |= {each.system_id: each.without_record() for each in retry.read(select)}
        listed = retry.read(lambda: with_promises(self._directory.maas, found.values()))
        return sorted(listed, key=lambda machine: natural(machine.hostname))

    def _all(self, route: str) -> list[Any]:
        return retry.read(lambda: self._directory.listed(route))

    def _is_unclaimed(self, machine: Machine) -> bool:
        holders, deployer = self._region.holders, Provenance.on(machine)
        if deployer.mark and not holders.has_lost(machine):
            self._draft.skip(f"machine {machine}", f"it belongs to {deployer}")
            return False
        if (holder := holders.of_mark(entry.mark_on(machine))) and not deployer.mark:
            self._draft.skip(f"machine {machine}", f"it belongs to {holder}")
            return False
        return True

    @functools.cached_property
    def _automatic(self) -> set[str]:
        """Tags that MAAS sets by itself."""
        return {tag["name"] for tag in self._all("tags") if tag["definition"]}

    def _place(self, machine: Machine, split_by: str | None) -> Place:
        chosen = self._selection
        ranked = [tag for tag in chosen.group_tags or () if tag in machine.tags]
        if not chosen.group_tags and (split_by == "tag" or chosen.group_tags is not None):
            # The tags that chose the machines are on all of them, so they would divide nothing.
            ranked = sorted(
                machine.tags, key=lambda tag: (tag in chosen.tags, tag in self._automatic, tag)
            )
        return Place(machine.zone or "", machine.pool or "", next(iter(ranked), ""))

    def _add_machine(self, machine: Machine, place: Place, name: str) -> Any:
        """Power settings stay in MAAS, which keeps them when a template gives none."""

        def named(type_name: str, text: str) -> Any:
            return self._region.link(f"OS::MAAS::{type_name}", "name", text, text)

        own_tags = sorted(set(machine.tags) - self._automatic)
        given = {
            "hostname": machine.hostname,
            "domain": named("Domain", machine.domain or ""),
            "architecture": machine.architecture,
            "pxe_mac": machine.boot_mac,
            "power_type": machine.power_type,
            "zone": named("Zone", place.zone),
            "pool": named("ResourcePool", place.pool),
            "tags": [named("Tag", tag) for tag in own_tags],
            "description": entry.text_of(machine),
            "min_hwe_kernel": machine.min_hwe_kernel,
        }
        properties = {}
        for key, value in given.items():
            try:
                if holds_a_secret(value):
                    raise InvalidProperty(key, "it may hold a secret")
                if value:
                    Settings.parse({key: vetting.literal(value)})
                    tags.vet(own_tags if key == "tags" else None)
                    properties[key] = vetting.cleaned(MaasMachine, key, value)
            except InvalidProperty as error:
                self._draft.skip(f"a property of machine {machine}", str(error))
        if not properties.keys() & {"hostname", "pxe_mac"}:
            self._draft.skip(f"machine {machine}", "a template could not name it")
            return name
        if machine.status is not Status.READY and not occupancy.in_use(machine):
            # Taking it over should not switch on what someone has left New or failed.
            properties["commission"] = False
        return self._draft.add(MaasMachine, machine.hostname, properties, place=place).link(name)

    def _add_group(self, likeness: _Likeness, members: dict[Any, Machine]) -> None:
        zone, pool, tag, series, owner, kernel, ephemeral = likeness
        label = [each for each in (zone, pool) if each != "default"]
        label += [tag, series, kernel, "ephemeral" * ephemeral, owner]
        image = self._image(series, kernel)
        group = self._draft.add(
            DeploymentGroup,
            " ".join(label),
            {
                **image,
                "ephemeral": ephemeral or None,
                "annotations": _shared_annotations(list(members.values())),
                "machines": list(members),
                "deployed_only": True,
            },
            place=Place(zone, pool, tag),
            comment=f"{len(members)} in zone {zone} and pool {pool}. "
            f"TAKE_OVER needs the key of MAAS user {owner}.",
        )
        for key, value in (("distro_series", series), ("hwe_kernel", kernel)):
            if value and key not in image:
                self._draft.skip(f"the {key} of {group.name}", f"MAAS no longer has {value}")
        if locked := [each.hostname for each in members.values() if each.locked]:
            self._draft.note(group.name, f"unlock {', '.join(locked)} before TAKE_OVER")

    @functools.cached_property
    def _images(self) -> list[images.Image]:
        return [images.Image.parse(record) for record in self._all("boot-resources")]

    def _available_image(self, series: str, kernel: str) -> dict[str, str]:
        """A group that names an image which MAAS lacks is refused."""
        for image in ({"distro_series": series, "hwe_kernel": kernel}, {"distro_series": series}):
            try:
                images.require(self._images, series, image.get("hwe_kernel"))
            except InvalidProperty:
                continue
            return {key: value for key, value in image.items() if value}
        return {}


def _likeness(machine: Machine, place: Place) -> _Likeness:
    system, series, kernel = machine.osystem, machine.distro_series, machine.hwe_kernel
    return _Likeness(
        place.zone,
        place.pool,
        place.tag,
        f"{system}/{series}" if series and system not in ("", "ubuntu") else series,
        machine.owner or "",
        # A release's own kernel is the default, and naming it would hinder a change of release.
        "" if kernel.removeprefix("ga-").replace(".", "").isdigit() else kernel,
        machine.ephemeral,
    )


def _shared_annotations(members: Sequence[Machine]) -> dict[str, str]:
    """Release clears annotations, so these are the ones that a reinstall will put back."""
    shared: dict[str, str] = {}
    for key, value in sorted(members[0].annotations.items()):
        unfit = vetting.is_secret(key, value)
        if unfit or vetting.is_code(key, value):
            continue
        if all(machine.annotations.get(key) == value for machine in members):
            try:
                # This refuses the keys that start with heat-.
                shared = deployment_schema.annotations(shared | {key: value})
            except InvalidProperty:
                continue
    return shared
