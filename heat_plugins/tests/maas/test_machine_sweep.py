"""Every fault at every request of OS::MAAS::Machine and OS::MAAS::InterfaceLink."""

from heat_plugins.tests.harness.hardware import (
    POWER,
    SUBNET,
    HardwareTestCase,
    alone,
    existing,
    link,
    machine,
    static,
)
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep

MIRROR = {
    "partitions": [{"name": "a", "disk": "sda", "size": "50G"}],
    "raids": [{"name": "md0", "level": 1, "members": ["a", "sdb"]}],
    "volume_groups": [{"name": "vg", "members": ["md0"], "volumes": [{"name": "root"}]}],
    "filesystems": [{"device": "root", "mount": "/"}],
}


class Sweeps(HardwareTestCase):
    def populate(self):
        self.add("bystander", status="Deployed")
        self.add()
        self.add_subnet("198.51.100.0/24", fabric="storage", gateway_ip="198.51.100.1")
        self.on_nic("eth0", "set_default_gateway")
        self.before = self.simulator.snapshot()

    def sweep(self, operations, check, sample):
        def audit(run):
            now = self.simulator.snapshot()
            if run.deleted:
                self.assertEqual(self.before, now)
                return
            self.assertEqual(self.before["machines"]["bystander"], now["machines"]["bystander"])
            check(operations.index(run.operation), now)

        sweep(self, operations, set_up=self.populate, check=audit, sample=sample)

    def test_a_machine_is_enlisted_once_and_commissioned_once(self):
        first = machine(tags=["old"], storage=MIRROR)
        power = POWER | {"power_user": "ops"}
        second = machine(
            hostname="n2",
            tags=["new"],
            power_parameters=power,
            storage={"layout": "flat", "boot_size": "1G"},
        )

        def check(step, now):
            hostname, tag, user, raids, partitions = [
                ("n1", "old", "root", 1, 1),
                ("n2", "new", "ops", 0, 2),
            ][step]
            node, record = self.simulator.machine(hostname), self.record(hostname)
            self.assertEqual({"bystander", "m1", hostname}, set(now["machines"]))
            self.assertEqual(("Ready", 1), (node["status"], node["commissionings"]))
            self.assertEqual(([tag], True), (list(now["tags"]), tag in node["tags"]))
            self.assertEqual(user, node["power_parameters"]["power_user"])
            self.assertEqual(raids, len(record["raids"]))
            self.assertEqual(
                partitions, sum(len(d["partitions"]) for d in record["blockdevice_set"])
            )
            self.assertEqual(1, str(record["blockdevice_set"]).count("'mount_point': '/'"))

        self.sweep([Create(alone(first)), Update(alone(second)), Delete()], check, sample=8)

    def test_an_adopted_machine_is_never_changed_and_never_deleted(self):
        def check(step, now):
            self.assertEqual(self.before, now)

        self.sweep([Create(alone(existing("ADOPT"))), Delete()], check, sample=2)

    def test_a_link_is_made_once_and_what_it_replaced_comes_back(self):
        first = link(
            interface="eth0", subnet="198.51.100.0/24", replace_existing=True, default_gateway=True
        )

        def check(step, now):
            expected = [
                (["auto 198.51.100.0/24"], [f"link_up {SUBNET}"]),
                ([f"auto {SUBNET}"], [f"auto {SUBNET}"]),
                ([f"auto {SUBNET}"], ["static 192.0.2.50"]),
            ]
            self.assertEqual(expected[step], (self.links("eth0"), self.links("eth1")))
            gateway = now["machines"]["m1"]["default_gateways"]["ipv4"]
            self.assertEqual(
                (True, step == 0), (gateway["chosen"], "198." in gateway["gateway_ip"])
            )

        operations = [
            Create(alone(first)),
            Update(alone(link())),
            Update(alone(static())),
            Delete(),
        ]
        self.sweep(operations, check, sample=10)
