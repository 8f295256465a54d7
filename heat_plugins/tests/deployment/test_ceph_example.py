"""examples/ceph.yaml, built and upgraded as the manual says."""

from pathlib import Path

from heat_plugins.tests.harness.deployment.cases import CareTestCase

EXAMPLES = Path(__file__).parents[3] / "examples"
SSD = {"size": 480 * 10**9, "rotational": False}
HDD = {"size": 8 * 10**12, "rotational": True}
STORAGE = ["osd-1", "osd-2", "osd-3"]


class CephExample(CareTestCase):
    machines = 0

    def inputs(self, name):
        return [(host, given) for _, host, _, given in self.agents.runs if name in given]

    def reset(self):
        super().reset()
        self.simulator.set_durations(commission_seconds=4)
        self.simulator.set_inventory(disks=[SSD, SSD])
        for hostname in STORAGE:
            self.simulator.set_inventory(hostname, disks=[*[HDD] * 12, SSD])

    def build(self, given):
        return self.create(
            (EXAMPLES / "ceph.yaml").read_text(),
            files={"ceph.csv": (EXAMPLES / "ceph.csv").read_text()},
            parameters=given,
            name="ceph",
        )

    def test_a_new_system_disk_clears_no_data_disk(self):
        self.build({"bmc_password": "s3cret", "series": "jammy"})
        self.command("members", "hold", "ceph", "osd-2")
        for operation in ("release", "commission"):
            self.by_hand("osd-2", operation)
            self.heat.advance(10)
        present = ["stack", "present", "ceph", "-t", str(EXAMPLES / "ceph.yaml")]
        present += ["--parameter", "bmc_password=s3cret", "--parameter", "series=jammy"]
        self.command(*present, "--converge", "--max-wipes", "1")
        self.command("members", "unhold", "ceph", "osd-2")
        self.command(*present)
        machine = self.simulator.machine("osd-2")
        self.assertEqual([0] * 12 + [2], list(machine["disks_cleared"].values()))
        self.assertEqual(("Deployed", 7), (machine["status"], sum(self.column("installs"))))

    def test_a_rename_of_the_rack_is_planned_and_wipes_nothing(self):
        stack = self.build({"bmc_password": "s3cret", "series": "jammy"})
        renamed = (EXAMPLES / "ceph.yaml").read_text().replace("[rack,", "[row,")
        renamed = renamed.replace("\n  rack:", "\n  row:")
        renamed = renamed.replace("  inventory:", "  moved_from: [rack]\n      inventory:")
        lines = self.lines(self.foretold(stack, renamed))
        self.assertEqual(["MOVE"] * 6, [line.split()[0] for line in lines])
        self.assertEqual([1] * 6, self.column("installs"))

    def test_the_monitors_know_each_other_and_an_upgrade_clears_no_data_disk(self):
        given = {"bmc_password": "s3cret", "series": "jammy"}
        stack = self.build(given)
        monitors = stack.outputs["monitors"]
        self.assertEqual(3, len(set(monitors)))
        self.assertEqual(
            {(address, ",".join(monitors)) for address in monitors},
            {(each["own"], each["peers"]) for _, each in self.inputs("peers")},
        )
        self.assertEqual(
            {(f"osd-{number}", f"r{number}") for number in (1, 2, 3)},
            {(host, each["rack"]) for host, each in self.inputs("rack")},
        )

        given["series"] = "noble"
        wiped = [line for line in stack.plan(parameters=given).machines if line["wipes"]]
        self.assertEqual(
            [(hostname, "its 12 kept disks are not written") for hostname in STORAGE],
            [(line["machine"], line["reasons"][-1]) for line in wiped],
        )
        self.assertComplete(stack.update(parameters=given))
        for machine in map(self.simulator.machine, STORAGE):
            self.assertEqual("noble", machine["distro_series"])
            self.assertEqual([0] * 12 + [2], list(machine["disks_cleared"].values()))
