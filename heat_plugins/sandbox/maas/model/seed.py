"""A freshly installed region, and machines to put in it."""

from collections.abc import Iterable
from ipaddress import ip_network
from typing import Any

from heat_plugins.sandbox.maas.model import (
    hardware,
    images,
    lifecycle,
    lookup,
    networking,
    power,
    region,
    results,
    settings,
)
from heat_plugins.sandbox.maas.model.nodes import CONTROLLER, Node
from heat_plugins.sandbox.maas.model.status import Status
from heat_plugins.sandbox.maas.model.world import World

# The network, gateway, rack address and dynamic range.
_SMALL = ("192.0.2.0/24", "192.0.2.1", "192.0.2.2", "192.0.2.200", "192.0.2.250")
_LARGE = ("198.18.0.0/15", "198.18.0.1", "198.18.0.2", "198.19.254.0", "198.19.255.254")
SMALL_FLEET = 150

_SCRIPTS = {
    results.COMMISSIONING: {
        "20-maas-01-install-lldpd": "node",
        "20-maas-02-dhcp-unconfigured-ifaces": "node",
        "30-maas-01-bmc-config": "bmc-config node",
        "20-maas-03-machine-resources": "deploy-info node",
        "40-maas-01-machine-config-hints": "node",
        "50-maas-01-commissioning": "deploy-info node",
        "maas-support-info": "deploy-info node",
        "maas-lshw": "deploy-info node",
        "maas-list-modaliases": "deploy-info node",
        "maas-get-fruid-api-data": "node",
        "maas-kernel-cmdline": "node",
        "maas-serial-ports": "deploy-info node",
        "maas-capture-lldpd": "node",
    },
    results.TESTING: {
        "smartctl-validate": "commissioning storage",
        "smartctl-short": "storage",
        "smartctl-long": "storage",
        "smartctl-conveyance": "storage",
        "memtester": "memory",
        "stress-ng-cpu-long": "cpu",
        "stress-ng-cpu-short": "cpu",
        "stress-ng-memory-long": "memory",
        "stress-ng-memory-short": "memory",
        "ntp": "ntp network",
        "badblocks": "storage",
        "badblocks-destructive": "destructive storage",
        "7z": "cpu",
        "fio": "storage destructive",
        "internet-connectivity": "internet network-validation network",
        "gateway-connectivity": "network-validation network",
        "rack-controller-connectivity": "network-validation network",
    },
    results.RELEASE: {"wipe-disks": "wipe disk node"},
}

STATUSES = ("New", "Ready", "Allocated", "Deployed", "Failed deployment", "Broken")


def fresh_world(now: float, machines: int) -> World:
    """A region with no machines yet, on a subnet that has room for this many."""
    world = World(now)
    world.config = dict(settings.DEFAULTS)
    for name in ("admin", "other", "user"):
        world.users[name] = region.User(name, f"{name}@example.com", name == "admin")
    world.zones.append(region.Label(world.next_id("zone"), "default"))
    world.pools.append(region.Label(0, "default", "Default pool"))
    world.domains.append(region.Domain(0, "maas", is_default=True))
    _add_network(world, _SMALL if machines <= SMALL_FLEET else _LARGE)
    _add_software(world)
    return world


def add_machine(world: World, status: str, owner: str, agent_name: str, **values: Any) -> Node:
    """Take a machine to a status by the ordinary steps, with no waiting and no failures."""
    series = values.pop("distro_series")
    node = world.new_node(**values)
    number = node.serial - 1
    for index in range(node.inventory.nics):
        mac = f"52:54:00:{number // 256:02x}:{number % 256:02x}:{index:02x}"
        networking.add_interface(world, node, f"eth{index}", mac)
    if node.power_type != "manual":
        login = {"power_user": "root", "power_pass": "example"}
        address = {"power_address": f"2001:db8:b::{number:x}"}
        set_power_parameters(world, node, power.DEFAULTS[node.power_type] | login | address)
    if status == "New":
        return node
    scripts = lookup.having(world.scripts, type=results.COMMISSIONING, default=True)
    tests = lookup.having(world.scripts, name="smartctl-validate")
    lifecycle.commission(world, node, world.users["admin"], scripts, tests)
    world.log(node, "DEBUG", "Powering on")
    node.bmc_reached = True
    hardware.commissioned(world, node)
    networking.expire_leases(node)
    if status == "Broken":
        world.set_status(node, Status.BROKEN)
    elif status != "Ready":
        lifecycle.allocate(world, node, world.users[owner], agent_name)
    if status in ("Deployed", "Failed deployment"):
        node.osystem, node.distro_series = "ubuntu", series
        node.hwe_kernel = f"ga-{images.UBUNTU[series]}"
        lifecycle.deploy(world, node, world.users[owner], None)
        networking.claim_addresses(world, node)
        (hardware.deployed if status == "Deployed" else hardware.deployment_failed)(world, node)
    node.counts.clear()
    return node


def set_power_parameters(world: World, node: Node, parameters: dict[str, Any]) -> None:
    if parameters.get("power_address") not in (None, node.power_parameters.get("power_address")):
        # A BMC's address is a row among the links.
        world.next_id("link")
    node.power_parameters = parameters


def label(world: World, labels: list[region.Label], sequence: str, name: str) -> region.Label:
    """The zone or pool of this name, made if need be."""
    if not (found := lookup.first(labels, name=name)):
        labels.append(found := region.Label(world.next_id(sequence), name))
    return found


def tags(world: World, names: Iterable[str]) -> list[region.Tag]:
    """The tags of these names, made if need be."""
    for name in names:
        if not lookup.first(world.tags, name=name):
            world.tags.append(region.Tag(world.next_id("tag"), name))
    return [tag for tag in world.tags if tag.name in names]


def _add_network(world: World, plan: tuple[str, ...]) -> None:
    cidr, gateway, rack_address, start, end = plan
    rack = world.new_node("rack", "bekdfs", type=CONTROLLER)
    world.fabrics.append(fabric := region.Fabric(0, "fabric-0"))
    world.sequences["vlan"] = 5000
    vlan = region.Vlan(world.next_id("vlan"), fabric, is_default=True)
    vlan.dhcp_on, vlan.primary_rack = True, rack.system_id
    world.vlans.append(vlan)
    subnet = region.Subnet(world.next_id("subnet"), cidr, ip_network(cidr), vlan, gateway)
    world.subnets.append(subnet)
    world.ranges.append(region.IPRange(world.next_id("range"), subnet, "dynamic", start, end))
    nic = networking.add_interface(world, rack, "eth0", "52:54:00:ff:00:01")
    networking.add_link(world, nic, "static", subnet, rack_address)


def _add_software(world: World) -> None:
    for script_type, scripts in _SCRIPTS.items():
        for name, tagged in scripts.items():
            history = [region.Revision(world.next_id("revision"), "#!/bin/sh\n", world.now)]
            world.scripts.append(
                region.Script(
                    world.next_id("script"), name, script_type, tagged.split(), history, True
                )
            )
    for name, url in (
        ("main_archive", "http://archive.ubuntu.com/ubuntu"),
        ("ports_archive", "http://ports.ubuntu.com/ubuntu-ports"),
    ):
        arches = list(settings.ARCHIVES[name])
        world.repositories.append(
            region.Repository(world.next_id("repository"), name, url, arches, True, True)
        )
    source = region.BootSource(
        world.next_id("boot source"),
        "http://images.example.com/ephemeral-v3/stable/",
        "/usr/share/keyrings/ubuntu-cloudimage-keyring.gpg",
        b"",
        world.now,
        world.now,
    )
    world.boot_sources.append(source)
    world.selections.append(
        region.Selection(
            world.next_id("selection"), source, "ubuntu", "noble", ["amd64"], ["*"], ["*"]
        )
    )
    for release in ("jammy", "noble"):
        for arch in images.ARCHES:
            images.sync(world, release, arch)
