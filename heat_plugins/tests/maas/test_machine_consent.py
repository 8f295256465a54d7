"""Machines and MachineGroups in the plan, under the permit and under protect."""

import json
from pathlib import Path

import ddt
import fixtures

from heat_plugins.core.permit import Permit
from heat_plugins.core.protocol import PERMIT_FILE
from heat_plugins.tests.harness.commands import CommandTestCase
from heat_plugins.tests.harness.deployment.base import GROUP
from heat_plugins.tests.harness.probe import TYPE, probe, probe_type
from heat_plugins.tests.harness.rack import LOGIN, RackTestCase, mac, rack, row, sheet
from heat_plugins.tests.harness.stack import hot

LVM, FLAT = ({"storage": {"layout": name}} for name in ("lvm", "flat"))
CLUSTER = {
    "cluster": {"type": GROUP, "properties": {"machines": {"get_attr": ["rack", "system_ids"]}}}
}


def machine(**properties):
    power = LOGIN | {"power_address": "bmc1.example.com"}
    given = {"hostname": "n1", "pxe_mac": mac(1), "power_parameters": power} | properties
    return hot({"rack": {"type": "OS::MAAS::Machine", "properties": given}})


@ddt.ddt
class Consent(RackTestCase, CommandTestCase):
    def present(self, template):
        path = Path(self.useFixture(fixtures.TempDir()).path, "top.yaml")
        path.write_text(json.dumps(template))
        return "stack", "present", "web", "-t", str(path)

    def actions(self, plan):
        return [(line["action"], line["wipes"]) for line in plan.machines]

    @ddt.data(
        ((1, 2, 3), {}),
        ((1, 2), {"power_parameters": LOGIN | {"power_pass": "another"}}),
        ((1, row(2, "renamed")), {}),
    )
    @ddt.unpack
    def test_an_edit_of_a_rack_plans_no_wipe_of_its_cluster(self, rows, more):
        self.command(*self.present(rack(1, 2, beside=CLUSTER)))
        edited = self.present(rack(*rows, beside=CLUSTER, **more))
        self.assertEqual(0, self.result(*edited, "--dry-run")["wipes"])
        self.command(*edited)
        self.assertEqual(len(rows), len(self.simulator.machines("Deployed")))
        self.command("stack", "absent", "web", "--max-wipes", str(len(rows)))
        self.assertEqual([], self.simulator.machines())

    @ddt.data("whole rows", "in a cell", "adopted")
    def test_a_sheet_that_is_cut_short_is_asked_about(self, how):
        header, more = "pxe_mac,power_address,hostname", {}
        text = sheet(*(f"{mac(n)},bmc{n}.example.com,n{n}0" for n in (1, 2)), header=header)
        names = {"machines": {"get_attr": ["rack", "hostnames"]}}
        more["beside"] = {"cluster": {"type": GROUP, "properties": names}}
        if how == "adopted":
            self.heat.create(rack(inventory=text)).abandon()
            more["if_exists"] = "ADOPT"
        elif how == "whole rows":
            more = {}
        self.command(*self.present(rack(inventory=text, **more)))
        cut = text[:-2] if how == "in a cell" else text[: text.index(mac(2))]
        self.command(*self.present(rack(inventory=cut, **more)), status=1)
        self.assertIn("agree with --yes", self.stderr)

    @ddt.data(
        {"tags": ["new"]},
        {"power_parameters": LOGIN | {"power_address": "bmc2.example.com"}},
    )
    def test_a_machines_edit_is_a_line_of_the_plan(self, edit):
        stack = self.assertComplete(self.heat.create(machine()))
        self.assertEqual([("CONFIGURE", False)], self.actions(stack.plan(machine(**edit))))

    def test_protect_forbids_new_storage(self):
        stack = self.up(1, protect=True, **LVM)
        self.assertUntouched(stack, rack(1, protect=True, **FLAT), "protect forbids this")

    @ddt.data(machine, lambda **more: rack(1, **more))
    def test_a_layout_and_a_delete_need_a_permit(self, make):
        stack = self.assertComplete(self.heat.create(make(**LVM)))
        self.simulator.clear_journal()
        for template in (make(**FLAT), hot({})):
            files = {PERMIT_FILE: Permit.for_plan([]).dump()}
            self.assertFailed(stack.update(template, files=files), "no permit to wipe n1")
        self.assertEqual([], self.writes())

    @ddt.data(machine, lambda **more: rack(1, **more))
    def test_a_rollback_lays_out_again_only_what_its_update_did(self, make):
        def failing(template):
            late = probe(error="no") | {"depends_on": "rack"}
            return template | {"resources": template["resources"] | {"late": late}}

        self.heat.register(TYPE, probe_type([]))
        stack = self.assertComplete(self.heat.create(make(**LVM)))
        stack.update(failing(make(**FLAT)), rollback=True)
        self.heat.settle()
        self.assertComplete(self.assertComplete(stack, "ROLLBACK").check())
        refused = make(**FLAT, zone="nowhere")
        self.assertFailed(stack.update(refused, rollback=False, insist=True), "nowhere")
        self.simulator.call("POST", "zones/", {"name": "nowhere"})
        self.simulator.clear_journal()
        stack.update(failing(make(**LVM)), rollback=True)
        self.heat.settle()
        self.assertEqual(("ROLLBACK_COMPLETE", []), (stack.status, self.writes()))
