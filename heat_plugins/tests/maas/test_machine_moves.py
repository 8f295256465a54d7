"""moved_from between Machines and MachineGroups: nothing is deleted or commissioned again."""

import json

import ddt

from heat_plugins.tests.harness.rack import RackTestCase, group, mac, sheet
from heat_plugins.tests.harness.stack import hot

FAILING = {"type": "OS::Heat::TestResource", "properties": {"fail": True}, "depends_on": "east"}


def machine(**properties):
    given = {
        "pxe_mac": mac(1),
        "power_parameters": {"power_address": "bmc1.example.com"},
    } | properties
    return {"type": "OS::MAAS::Machine", "properties": given}


@ddt.ddt
class Moves(RackTestCase):
    def lines(self, stack, template):
        plan = stack.plan(template)
        self.assertIsNone(plan.error, self.heat.log)
        return [f"{line['action']} {line['machine']}" for line in plan.machines]

    def assertKept(self, stack):
        self.assertEqual({1}, set(self.counts().values()))
        self.assertEqual([], [it for it in self.simulator.journal() if it["method"] == "DELETE"])
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual([], self.simulator.machines())

    @ddt.data(({}, {}), ({"depends_on": "east"}, {}), ({}, {"depends_on": "rack"}))
    @ddt.unpack
    def test_a_sheet_is_split_in_two(self, first, second):
        stack = self.up(1, 2, 3)
        east = group(sheet(2, 3), moved_from=["rack"]) | second
        template = hot({"rack": group(sheet(1)) | first, "east": east})
        self.assertEqual(["MOVE n2", "MOVE n3"], self.lines(stack, template))
        self.assertComplete(stack.update(template))
        self.assertEqual(["n2", "n3"], stack.attribute("east", "hostnames"))
        self.assertEqual([], self.lines(stack, template))
        self.assertKept(stack)

    @ddt.data(({"depends_on": "east"}, {}), ({}, {"depends_on": "rack"}))
    @ddt.unpack
    def test_without_moved_from_it_is_refused(self, first, second):
        stack = self.up(1, 2)
        template = hot({"rack": group(sheet(1)) | first, "east": group(sheet(2)) | second})
        self.assertFailed(stack.update(template, insist=True), "moved_from: [rack]")
        self.assertIn("moved_from: [rack]", stack.refusal)
        self.assertEqual([], self.writes())

    def test_a_machine_is_renamed_then_becomes_a_row_and_a_machine_again(self):
        stack = self.assertComplete(self.heat.create(hot({"a": machine()})), "CREATE")
        system_id = stack["a"].id
        self.assertComplete(stack.update(hot({"b": machine(moved_from=["a"])})))
        self.assertEqual(system_id, stack["b"].id)
        self.assertComplete(stack.update(hot({"c": group(sheet(1), moved_from=["b"])})))
        self.assertComplete(stack.update(hot({"d": machine(moved_from=["c"])})))
        self.assertEqual(system_id, stack["d"].id)
        self.assertKept(stack)

    @ddt.data({}, {"rack": group(sheet(1))})
    def test_the_earlier_template_takes_the_rows_back(self, rest):
        stack = self.up(1, 2)
        east = group(sheet(*[1] * (not rest), 2), moved_from=["rack"])
        self.assertComplete(stack.update(hot({"east": east, **rest})))
        self.assertComplete(stack.update(hot({"rack": group(sheet(1, 2))})))
        self.assertEqual(["n1", "n2"], stack.attribute("rack", "hostnames"))
        self.assertKept(stack)

    def test_the_earlier_template_takes_a_machine_back(self):
        stack = self.assertComplete(self.heat.create(hot({"a": machine()})), "CREATE")
        self.assertComplete(stack.update(hot({"b": machine(moved_from=["a"])})))
        self.assertComplete(stack.update(hot({"a": machine()})))
        self.assertKept(stack)

    def test_a_machine_that_is_known_by_its_bmc_is_not_renamed_without_moved_from(self):
        def known_by(bmc, **more):
            given = {"power_parameters": {"power_address": bmc}} | more
            return {"type": "OS::MAAS::Machine", "properties": given}

        stack = self.assertComplete(self.heat.create(hot({"a": machine()})), "CREATE")
        zone = {"type": "OS::MAAS::Zone", "properties": {"name": "east"}}
        edited = known_by("bmc1.example.com", zone="east") | {"depends_on": "zone"}
        renamed = hot({"zone": zone, "b": edited})
        self.assertRefused("moved_from: [a]", stack.update, renamed)
        self.assertComplete(stack.update(hot({"b": known_by("bmc2.example.com")})))

    def test_a_machine_as_the_first_release_stored_it(self):
        stack = self.assertComplete(self.heat.create(hot({"a": machine()})), "CREATE")
        data = {key: json.loads(text) for key, text in stack["a"].data.items()}
        [row] = data["heat_plugins.members.0"]["members"].values()
        ledger = data["heat_plugins"] | row["enlistment"] | {"row": None}
        rows = self.heat.database.rows
        rows("DELETE FROM resource_data WHERE key != 'heat_plugins'")
        rows("UPDATE resource_data SET value = ?", json.dumps(ledger))
        rows("COMMIT")
        self.assertComplete(stack.update(hot({"b": machine(moved_from=["a"])})))
        self.assertKept(stack)

    def test_each_wipe_of_a_row_says_who_asked(self):
        stack = self.up(1, 2)
        self.assertComplete(stack.update(hot({"rack": group(sheet(1))})))
        said = " ".join(event.reason for event in stack.events("rack"))
        self.assertIn("so it is deleted from MAAS): n2; asked by user admin", said)

    def test_a_rack_is_renamed_under_machines_that_are_deployed_and_locked(self):
        def named(name, protect=True, **more):
            given = {"machines": {"get_attr": [name, "system_ids"]}, "protect": protect}
            nodes = {"type": "OS::MAAS::DeploymentGroup", "properties": given}
            return hot({name: group(sheet(1, 2), **more), "nodes": nodes})

        stack = self.assertComplete(self.heat.create(named("rack")), "CREATE")
        renamed = named("east", moved_from=["rack"])
        self.assertEqual(["MOVE n1", "MOVE n2"], self.lines(stack, renamed))
        self.assertComplete(stack.update(renamed))
        self.assertComplete(stack.check())
        self.assertComplete(stack.update(named("east", protect=False, moved_from=["rack"])))
        self.assertEqual({0}, set(self.counts("releases").values()))
        self.assertKept(stack)

    @ddt.data({}, {"rack": group(sheet(1))})
    def test_a_rollback_returns_the_rows(self, rest):
        stack = self.up(1, 2)
        east = group(sheet(*[1] * (not rest), 2), moved_from=["rack"])
        stack.update(hot({"east": east, "last": FAILING, **rest}), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual(["n1", "n2"], stack.attribute("rack", "hostnames"))
        self.assertKept(stack)
