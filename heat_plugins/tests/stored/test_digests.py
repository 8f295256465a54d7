"""Three digests are stored data: if one changed, an upgrade would look like an edit.

The values were computed by the first release, and are read here from what a resource stores.
"""

import json

import ddt

from heat_plugins.deployment.plan import user_data
from heat_plugins.tests.harness.deployment.base import SUBNET, deployment, group
from heat_plugins.tests.harness.region import maas
from heat_plugins.tests.stored import samples

STATIC = {"subnet": SUBNET, "mode": "STATIC", "ip_address": "%ip%", "default_gateway": True}
BONDED = [
    {"type": "vlan", "parents": ["bond0"], "vid": 30, "links": [{"subnet": "198.51.100.0/24"}]},
    {"name": "eth0", "mtu": 1500, "tags": ["a", "b"]},
    samples.BOND | {"bond_mode": "802.3ad", "bond_miimon": 0, "links": [STATIC]},
]
BRIDGED = [
    {"name": "br0", "type": "bridge", "parents": ["eth1"], "bridge_stp": False},
    {"name": "eth0", "links": [{"mode": "DHCP"}]},
]
INSTALLS = {
    "bare": deployment(),
    "image": deployment(distro_series="22.04", hwe_kernel="hwe-22.04", ephemeral=True),
    "user_data": deployment(user_data="é %index% %hostname% %signal_url% 100%"),
    "bridged": deployment(interfaces=BRIDGED),
    "bonded": group(
        machines=[{"machine": "node-001", "vars": {"ip": "192.0.2.9", "role": True}}],
        interfaces=BONDED,
        user_data="%role%",
    ),
}
LAYOUTS = {
    "layout": {"layout": "lvm", "root_size": "20G", "vg_name": "vg"},
    "devices": {
        "boot_disk": "sda",
        "partitions": [
            {"name": "b1", "disk": "sdb", "size": "50G"},
            {"name": "a1", "disk": "sda", "size": "50G", "bootable": True},
            {"name": "c1", "disk": "sdc"},
        ],
        "raids": [{"name": "md0", "level": 1, "members": ["a1", "b1"], "spares": ["c1"]}],
        "volume_groups": [
            {"name": "vg0", "members": ["md0"], "volumes": [{"name": "root", "size": "40G"}]}
        ],
        "filesystems": [
            {"device": "root", "mount": "/", "options": "noatime", "label": "root"},
            {"type": "tmpfs", "mount": "/scratch"},
        ],
    },
}
GOLDEN = {
    "layout": "31708ae3beb69846",
    "devices": "2cf0432a600381fd",
    "bare": [{}, None],
    "image": [
        {
            "distro_series": "44284cba2bc0",
            "ephemeral": "b5bea41b6c62",
            "hwe_kernel": "f2581af418d3",
        },
        None,
    ],
    "user_data": [{"user_data": "2a4905622fc0"}, None],
    "bridged": [{"interfaces": "78479868cfbf"}, "1747dde31606"],
    "bonded": [{"interfaces": "476f53f346bf", "user_data": "18d10c7d2b4b"}, "82c8894400ae"],
}


@ddt.ddt
class Digests(samples.World):
    def stored(self, template, key):
        [resource] = self.assertComplete(self.heat.create(template)).resources
        return json.loads(resource.data[key])

    @ddt.data(*INSTALLS)
    def test_of_what_is_installed_and_of_its_interfaces(self, name):
        # Earlier releases installed user data that is now refused for a new install.
        self.patch(user_data, "prove", lambda props, for_cloud_init: None)
        [member] = self.stored(INSTALLS[name], "heat_plugins.members.0")["members"].values()
        found = [member["installed"], member.get("network", {}).get("plan")]
        self.assertEqual(GOLDEN[name], found)

    @ddt.data(*LAYOUTS)
    def test_of_a_storage_layout(self, name):
        self.simulator.set_inventory(disks=[10**11] * 4)
        template = samples.one(maas("Machine", **samples.MACHINE, storage=LAYOUTS[name]))
        [row] = self.stored(template, "heat_plugins.members.0")["members"].values()
        self.assertEqual(GOLDEN[name], row["enlistment"]["storage"])
