"""The constraints that allocation and the machine list share."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from heat_plugins.sandbox.maas.forms import Form
from heat_plugins.sandbox.maas.model import images, lookup
from heat_plugins.sandbox.maas.model.disks import BlockDevice, is_unused
from heat_plugins.sandbox.maas.model.nodes import Interface, Node
from heat_plugins.sandbox.maas.model.world import World

Values = Callable[[Node], Iterable[object]]
NicTest = Callable[[Interface], bool]

SHARED = frozenset(
    """arch cpu_count mem tags not_tags zone not_in_zone pool not_in_pool fabrics not_fabrics
    fabric_classes not_fabric_classes subnets not_subnets vlans not_vlans link_speed storage
    interfaces devices pod not_pod pod_type not_pod_type system_id""".split()  # noqa: SIM905
)

_DISK = re.compile(r"(?:([\w-]+):)?(\d+(?:\.\d+)?)(?:\(([^)]*)\))?(?:,|$)")


class Constraints:
    """Turns a form into tests of a machine. Errors go to the form."""

    def __init__(self, world: World, form: Form, also: Iterable[str]) -> None:
        self.world, self.form = world, form
        self.tests: list[Callable[[Node], bool]] = []
        self.resolved: dict[str, str] = {}
        self._disks: list[tuple[str | None, float, set[str]]] = []
        self._nics: dict[str, list[NicTest]] = {}
        for name in form.fields.keys() - SHARED - set(also):
            form.error(name, "No such constraint.")
        self._read_hardware()
        self._read_labels()
        self._read_networks()
        self._read_storage()
        self._read_interfaces()

    def allow(self, node: Node) -> bool:
        return all(test(node) for test in self.tests)

    def any_of(self, name: str, wanted: Iterable[object], values: Values) -> None:
        """Require one of the wanted values, or for a ``not_`` constraint none."""
        choices, positive = set(wanted), not name.startswith("not_")
        if choices:
            self.resolved[name] = ",".join(sorted(map(str, choices)))
            self.tests.append(lambda node: choices.isdisjoint(values(node)) != positive)

    def all_of(self, name: str, wanted: Iterable[object], values: Values) -> None:
        choices = set(wanted)
        if choices:
            self.resolved[name] = ",".join(sorted(map(str, choices)))
            self.tests.append(lambda node: choices.issubset(values(node)))

    def given(self, name: str) -> list[str]:
        return list(filter(None, self.form.many(name)))

    def disks_of(self, node: Node) -> dict[int, str | None] | None:
        """The device for each storage entry: the root disk, then the smallest unused that fit."""
        chosen: dict[int, str | None] = {}
        for index, (label, size, tags) in enumerate(self._disks):
            fitting = [
                device
                for device in node.storage.devices
                if device.id not in chosen
                and device.size >= size
                and tags.issubset(device.tags)
                and (is_unused(device) if index else _holds_root(device))
            ]
            if not fitting:
                return None
            chosen[min(fitting, key=lambda device: device.size).id] = label
        return chosen

    def interfaces_of(self, node: Node) -> dict[str, list[int]]:
        return {
            label: [nic.id for nic in node.interfaces if all(test(nic) for test in tests)]
            for label, tests in self._nics.items()
        }

    def _read_hardware(self) -> None:
        arches = [arch if "/" in arch else f"{arch}/generic" for arch in self.given("arch")]
        if arches and not set(arches) <= set(images.architectures(self.world)):
            self.form.error("arch", "Architecture not recognised.")
        self.any_of("arch", arches, lambda node: [node.architecture])
        self._at_least("cpu_count", "CPU count: number", lambda node: node.cpu_count)
        self._at_least("mem", "memory: number of MiB", lambda node: node.memory)
        self._at_least(
            "link_speed",
            "link speed: number",
            lambda node: 10000 * any(nic.inventoried for nic in node.interfaces),
        )
        for name in ("pod", "pod_type"):
            self.any_of(name, self.given(name), lambda node: [])

    def _at_least(self, name: str, what: str, amount: Callable[[Node], int]) -> None:
        try:
            least = min(map(float, self.given(name)), default=0)
        except ValueError:
            self.form.error(name, f"Invalid {what} required.")
            return
        if least:
            self.resolved[name] = str(least)
            self.tests.append(lambda node: amount(node) >= least)

    def _read_labels(self) -> None:
        form, world = self.form, self.world
        if unknown := set(form.words("tags")) - {tag.name for tag in world.tags}:
            form.error("tags", f"No such tag(s): {', '.join(map(repr, sorted(unknown)))}.")
        self.all_of("tags", form.words("tags"), _tags)
        self.any_of("not_tags", form.words("not_tags"), _tags)
        for kind, labels, values in (("zone", world.zones, _zone), ("pool", world.pools, _pool)):
            for name in (kind, f"not_in_{kind}"):
                if unknown := set(self.given(name)) - {label.name for label in labels}:
                    form.error(name, f"No such {kind}(s): {', '.join(sorted(unknown))}.")
                self.any_of(name, self.given(name), values)

    def _read_networks(self) -> None:
        for prefix, require in (("", self.all_of), ("not_", self.any_of)):
            for name, values in (("fabrics", _fabrics), ("fabric_classes", _fabric_classes)):
                self.any_of(prefix + name, self.given(prefix + name), values)
            for name, find, ids, what in (
                (prefix + "subnets", lookup.subnets, _subnets, "subnets"),
                (prefix + "vlans", lookup.vlans, _vlans, "VLANs"),
            ):
                keys = self.given(name)
                found: list[Any] = [each for key in keys for each in find(self.world, key)]
                if keys and not found:
                    self.form.error(name, f"No matching {what} found.")
                require(name, [each.id for each in found], ids)

    def _read_storage(self) -> None:
        if not (text := self.form.text("storage")):
            return
        if _DISK.sub("", text):
            self.form.error("storage", f'Malformed storage constraint, "{text}".')
        for label, size, tags in _DISK.findall(text):
            self._disks.append((label or None, float(size) * 1e9, set(tags.split(",")) - {""}))
        self.resolved["storage"] = text
        self.tests.append(lambda node: self.disks_of(node) is not None)

    def _read_interfaces(self) -> None:
        if not (text := self.form.text("interfaces")):
            return
        for entry in text.split(";"):
            label, _, pairs = entry.partition(":")
            if not all("=" in pair for pair in pairs.split(",")):
                shape = "<label>:<key>=<value>[,<key2>=<value2>[,...]]"
                problem = f"Malformed constraint: '{entry}' (required format: '{shape}')"
                self.form.error("interfaces", problem)
                return
            by_key: dict[str, list[str]] = {}
            for pair in pairs.split(","):
                key, _, value = pair.partition("=")
                by_key.setdefault(key, []).append(value)
            self._nics[label] = [self._nic_test(key, values) for key, values in by_key.items()]
        self.resolved["interfaces"] = text
        self.tests.append(lambda node: all(self.interfaces_of(node).values()))

    def _nic_test(self, key: str, values: list[str]) -> NicTest:
        kind, positive = key.removeprefix("not_"), not key.startswith("not_")
        wanted: set[object] = set(values)
        if kind in ("space", "fabric", "vid", "vlan"):
            prefix = "" if kind == "vlan" else f"{kind}:"
            wanted = {vlan for value in values for vlan in lookup.vlans(self.world, prefix + value)}
            kind = "vlan"
        elif kind in ("subnet", "subnet_cidr"):
            wanted = {each for value in values for each in lookup.subnets(self.world, value)}
            kind = "subnet"
        if kind not in _NIC_VALUES:
            self.form.error("interfaces", f"Unknown interfaces constraint: '{key}")
        return lambda nic: wanted.isdisjoint(_NIC_VALUES[kind](nic)) != positive


_NIC_VALUES: dict[str, Callable[[Interface], Iterable[object]]] = {
    "id": lambda nic: [str(nic.id)],
    "name": lambda nic: [nic.name],
    "type": lambda nic: [nic.type],
    "tag": lambda nic: nic.tags,
    "vlan": lambda nic: [nic.vlan],
    "fabric_class": lambda nic: [nic.vlan and nic.vlan.fabric.class_type],
    "subnet": lambda nic: nic.subnets,
    "ip": lambda nic: [link.ip for link in nic.links],
    "mode": lambda nic: ["unconfigured" for link in nic.links if link.mode == "link_up"],
}


def _tags(node: Node) -> Iterable[object]:
    return [tag.name for tag in node.tags]


def _zone(node: Node) -> Iterable[object]:
    return [node.zone.name]


def _pool(node: Node) -> Iterable[object]:
    return [node.pool.name]


def _fabrics(node: Node) -> Iterable[object]:
    return [nic.vlan.fabric.name for nic in node.interfaces if nic.vlan]


def _fabric_classes(node: Node) -> Iterable[object]:
    return [nic.vlan.fabric.class_type for nic in node.interfaces if nic.vlan]


def _subnets(node: Node) -> Iterable[object]:
    return [subnet.id for nic in node.interfaces for subnet in nic.subnets]


def _vlans(node: Node) -> Iterable[object]:
    return [nic.vlan.id for nic in node.interfaces if nic.vlan]


def _holds_root(device: BlockDevice) -> bool:
    volumes = (device, *device.partitions)
    return any(volume.lasting and volume.lasting.mount_point == "/" for volume in volumes)
