"""Machines, devices, controllers and their interfaces."""

from heat_plugins.sandbox.maas.model import networking, results
from heat_plugins.sandbox.maas.model.nodes import CONTROLLER, DEVICE, MACHINE, Interface, Link, Node
from heat_plugins.sandbox.maas.model.status import ACQUIRED
from heat_plugins.sandbox.maas.model.world import VERSIONS, World
from heat_plugins.sandbox.maas.views import region, storage
from heat_plugins.sandbox.maas.views.region import View, fields

_KINDS = {
    MACHINE: ("machines", "Machine"),
    DEVICE: ("devices", "Device"),
    CONTROLLER: ("rackcontrollers", "Region and rack controller"),
}
_MACHINE_FIELDS = (
    "architecture cpu_count memory min_hwe_kernel power_type power_state locked netboot osystem "
    "distro_series hwe_kernel ephemeral_deploy enable_hw_sync error_description "
    "enable_kernel_crash_dump"
)
_HARDWARE_INFO = {
    "chassis": "serial type vendor version",
    "cpu": "model",
    "mainboard": "firmware_date firmware_vendor firmware_version product serial vendor version",
    "system": "family product serial sku vendor version",
}
# What nothing in the simulator changes.
_CONSTANT: View = {
    "bcaches": [],
    "cache_sets": [],
    "cpu_speed": 0,
    "status_action": None,
    "status_message": None,
    "hardware_info": {
        f"{part}_{name}": "Unknown"
        for part, names in _HARDWARE_INFO.items()
        for name in names.split()
    },
    **dict.fromkeys(("disable_ipv4", "is_dpu"), False),
    **dict.fromkeys(("bios_boot_method", "hardware_uuid", "pod", "virtualmachine_id")),
    **dict.fromkeys(("last_sync", "next_sync", "sync_interval", "swap_size")),
    **{
        f"{kind}_test_status{suffix}": value
        for kind in ("cpu", "interface", "memory", "network", "other")
        for suffix, value in (("", -1), ("_name", "Unknown"))
    },
}


def link(item: Link) -> View:
    view: View = {"id": item.id, "mode": item.mode}
    if item.subnet:
        view["subnet"] = region.subnet(item.subnet)
    if item.ip:
        view["ip_address"] = item.ip
    return view


def interface(nic: Interface) -> View:
    system_id, known = nic.node.system_id, nic.inventoried
    discovered = None
    if lease := nic.lease:
        discovered = []
        if lease.ip:
            discovered.append({"ip_address": lease.ip, "subnet": region.subnet(lease.subnet)})
    names = "id name type tags enabled link_connected effective_mtu"
    return fields(nic, names, f"nodes/{system_id}/interfaces/{nic.id}/") | {
        "system_id": system_id,
        "mac_address": nic.mac,
        "vlan": region.vlan(nic.vlan) if nic.vlan else None,
        "links": [link(each) for each in nic.links],
        "params": dict(nic.params),
        "parents": [parent.name for parent in nic.parents],
        "children": [child.name for child in nic.children],
        "discovered": discovered,
        "numa_node": 0 if nic.type == "physical" and nic.node.type != DEVICE else None,
        "sriov_max_vf": 0,
        "interface_speed": 10000 if known else 0,
        "link_speed": 10000 if known else 0,
        "vendor": "My Corporation" if known else None,
        "product": "My Gigabit Network Connection" if known else None,
        "firmware_version": "1.63, 0x800009fa" if known else None,
    }


def node(world: World, item: Node) -> View:
    path, type_name = _KINDS[item.type]
    view: View = fields(
        item, "system_id hostname fqdn description", f"{path}/{item.system_id}/"
    ) | {
        "node_type": item.type,
        "node_type_name": type_name,
        "address_ttl": None,
        "domain": region.domain(world, item.domain),
        "zone": region.zone(item.zone),
        "owner": item.owner.name if item.owner else None,
        "parent": item.parent.system_id if item.parent else None,
        "tag_names": [tag.name for tag in item.tags],
        "owner_data": dict(item.annotations),
        "workload_annotations": dict(item.annotations),
        "ip_addresses": item.addresses,
        "interface_set": [interface(nic) for nic in item.interfaces],
    }
    if item.type == CONTROLLER:
        view["version"] = VERSIONS[world.version]
    if item.type == MACHINE:
        world.records_served += 1
        view = _CONSTANT | fields(item, _MACHINE_FIELDS, "") | view
        view |= _progress(item) | _hardware(item)
        boot = item.boot_interface
        view["boot_interface"] = boot and view["interface_set"][item.interfaces.index(boot)]
    return view


def _progress(item: Node) -> View:
    view: View = {"status": item.status.value, "status_name": item.status.label}
    if event := next((each for each in reversed(item.events) if each.level != "DEBUG"), None):
        view["status_action"] = event.action
        view["status_message"] = " - ".join(filter(None, (event.type, event.description)))
    for kind in ("Commissioning", "Testing", "Installation"):
        current = item.current_set(kind)
        view[f"current_{kind.lower()}_result_id"] = current.id if current else None
    tested = results.machine_status(item, "Testing")
    for name, status in (
        ("commissioning", results.machine_status(item, "Commissioning")),
        ("testing", tested),
        ("storage_test", tested),
    ):
        view[f"{name}_status"], view[f"{name}_status_name"] = results.STATUS_NUMBERS[status], status
    return view


def _hardware(item: Node) -> View:
    disks = item.storage
    devices = {device: storage.block_device(item, device) for device in disks.devices}
    groups = {
        each: {"__incomplete__": True, "id": each.id, "system_id": item.system_id}
        for each in disks.groups
    }
    gateways = {family: networking.default_gateway(item, family) for family in (4, 6)}
    cores = list(range(item.cpu_count))
    return {
        "pool": region.pool(item.pool),
        "numanode_set": [{"index": 0, "cores": cores, "memory": item.memory, "hugepages_set": []}],
        "default_gateways": {
            f"ipv{family}": {"gateway_ip": ip, "link_id": link_id}
            for family, (ip, link_id) in gateways.items()
        },
        "storage": sum(device.size for device in disks.physical) / 1e6,
        "boot_disk": devices[disks.boot_disk] if disks.boot_disk else None,
        "blockdevice_set": list(devices.values()),
        "physicalblockdevice_set": [view for each, view in devices.items() if not each.source],
        "virtualblockdevice_set": [view for each, view in devices.items() if each.source],
        "raids": [view for each, view in groups.items() if each.is_raid],
        "volume_groups": [view for each, view in groups.items() if not each.is_raid],
        "special_filesystems": [
            storage.filesystem(each) for each in disks.specials(item.status in ACQUIRED)
        ],
    }
