"""A converted pillar, through Heat."""

import json
from pathlib import Path

import fixtures

from heat_plugins.client import inputs
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.import_command import PILLAR, run_import


class PillarTest(EngineTestCase):
    maas_options = {"deploy_seconds": 1, "commission_seconds": 1, "import_seconds": 1}

    def converted(self, pillar, *words):
        """The inputs of a create, with the files that the template names."""
        directory = Path(self.useFixture(fixtures.TempDir()).path)
        if isinstance(pillar, dict):
            text, pillar = json.dumps({"maas": {"region": pillar}}), directory / "pillar.json"
            pillar.write_text(text)
        template, *environments = run_import(
            "salt", pillar, "--output-dir", directory, *words
        ).paths
        return inputs.gather(str(template), [str(each) for each in environments], {})

    def test_the_pillar_with_every_key_validates_and_creates_and_deletes(self):
        before = self.simulator.snapshot()
        body = self.converted(PILLAR, "--with-secrets")
        self.assertNotIn("Error", self.heat.validate(body["template"], files=body["files"]))
        stack = self.assertComplete(self.heat.create(body["template"], files=body["files"]))

        machines = {each["hostname"]: each for each in self.simulator.machines("Deployed")}
        self.assertEqual({"web-1", "guest-1", "store-1"}, set(machines))
        self.assertEqual(["192.0.2.31"], machines["web-1"]["addresses"])
        self.assertEqual("jammy", machines["web-1"]["distro_series"])
        self.assertIn("198.51.100.33", machines["store-1"]["addresses"])
        store = self.simulator.call("GET", f"machines/{machines['store-1']['system_id']}/")
        self.assertEqual(
            {"sda", "sdb", "md0", "md1", "data-logs"},
            {each["name"] for each in store["blockdevice_set"]},
        )
        self.assertEqual(
            "no", self.simulator.call("GET", "maas/?op=get_config&name=dnssec_validation")
        )
        self.assertEqual(9000, self.simulator.call("GET", "fabrics/1/vlans/0/")["mtu"])

        self.assertComplete(stack.update(environment=body["environment"]))
        power = self.simulator.machine("web-1")["power_parameters"]
        self.assertEqual(("maas", "dummy-bmc-password"), (power["power_user"], power["power_pass"]))
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())

    def test_what_salt_has_made_is_left_as_it_is_even_when_taken_over(self):
        self.simulator.add_machines(1, hostname="web-1", status="Deployed", owner="admin")
        # The formula makes the link static.
        self.maas.world.fleet.by_hostname["web-1"].interfaces[0].links[0].mode = "static"
        before = self.simulator.machine("web-1")
        name = self.simulator.call("GET", "maas/?op=get_config&name=maas_name")
        machine = {
            "distro_series": "noble",
            "interface": {"mac": before["macs"][0], "ip": before["addresses"][0]},
            "power_parameters": {
                "power_address": "2001:db8:b::1",
                "power_user": "factory",
                "power_password": "other",
            },
        }
        pillar = {
            "fabrics": {"fabric-0": {"vlans": {0: {"mtu": 1500, "dhcp": "yes"}}}},
            "subnets": {"boot": {"cidr": "192.0.2.0/24", "fabric": "fabric-0"}},
            "machines": {"web-1": machine},
            "maas_config": {"maas_name": name},
        }
        template = self.converted(pillar)["template"]
        stack = self.assertComplete(self.heat.create(template))
        self.assertComplete(stack.check())
        self.assertEqual(0, self.simulator.counters()["writes"])

        self.assertComplete(stack.update(json.dumps(template).replace("ADOPT", "TAKE_OVER")))
        after = self.simulator.machine("web-1")
        self.assertEqual(("Deployed", 0), (after["status"], after["installs"]))
        for key in ("power_user", "power_pass"):
            self.assertEqual(before["power_parameters"][key], after["power_parameters"][key])
