"""Heat's records are older than MAAS's, or are gone."""

import ddt

from heat_plugins.deployment.plan.identity import KEY
from heat_plugins.tests.harness import rack
from heat_plugins.tests.harness.deployment.agents import cared_for
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, GROUP, group
from heat_plugins.tests.harness.deployment.cases import CareTestCase, PlanTestCase
from heat_plugins.tests.harness.stack import hot

A, B = "node-001", "node-002"
OLD, NEW, NEWER = (f"#!/bin/sh\necho {word} %index%" for word in ("old", "new", "newer"))


def running(text, **more):
    return group(count=2, user_data=text, on_change="REDEPLOY", **more)


@ddt.ddt
class RestoredDatabase(PlanTestCase):
    def restored(self, text):
        stack = self.create(running(OLD))
        restore = self.heat.database.back_up()
        self.assertComplete(stack.update(running(text)))
        restore()
        return stack

    @ddt.data(NEW, "")
    def test_user_data_that_was_installed_since_the_backup_is_no_change(self, text):
        stack = self.restored(text)
        self.assertEqual([], self.lines(self.foretold(stack, running(text))))
        plan = self.foretold(stack, running(OLD))
        self.assertEqual([f"REINSTALL {A}", f"REINSTALL {B}"], self.lines(plan))

    def test_an_update_with_the_restored_template_does_not_lose_the_evidence(self):
        stack = self.restored(NEW)
        self.assertComplete(stack.update(running(OLD, annotations={"team": "web"})))
        self.assertEqual([], self.lines(stack.plan(running(NEW, annotations={"team": "web"}))))

    def test_other_user_data_is_still_installed(self):
        plan = self.foretold(self.restored(NEW), running(NEWER))
        self.assertEqual([f"REINSTALL {A}", f"REINSTALL {B}"], self.lines(plan))

    def test_the_annotation_means_nothing_without_heats_key_or_on_another_install(self):
        stack = self.restored(NEW)
        noted = self.simulator.machine(A)["annotations"][KEY]
        self.assertComplete(stack.update(running(NEWER)))
        self.by_hand(A, "set_workload_annotations", **{KEY: noted})
        self.assertEqual(2, len(self.lines(stack.plan(running(NEW)))))
        stack.delete()
        stack = self.restored(NEW)
        self.heat.configure(auth_encryption_key="x" * 32)
        self.assertEqual(2, len(self.lines(stack.plan(running(NEW)))))


class RestoredAgents(CareTestCase):
    def test_configs_reach_the_agent_of_an_install_that_was_made_since(self):
        def template(text, version):
            return cared_for(version=version, machines=[A], user_data=text, on_change="REDEPLOY")

        stack = self.create(template(OLD, 1))
        restore = self.heat.database.back_up()
        self.assertComplete(stack.update(template(NEW, 1)))
        restore()
        self.assertComplete(stack.update(template(NEW, 2)))
        self.assertEqual(((A, 2), 1), (self.agents.of("app")[-1], self.wipes()))


@ddt.ddt
class EnlistedAgain(PlanTestCase):
    """A rebuilt stack names its machines. The user's own template refers to what enlisted them."""

    def sheet(self, *names, more=()):
        rows = [f"{name},{self.simulator.machine(name)['macs'][0]},web" for name in names]
        return rack.sheet(*rows, *more, header="hostname,pxe_mac,tags")

    def with_rack(self, inventory, reference=("system_ids",), if_exists="TAKE_OVER"):
        given = {"inventory": inventory, "power_type": "manual", "if_exists": if_exists}
        return hot(
            {
                "rack": {"type": "OS::MAAS::MachineGroup", "properties": given},
                "box": {
                    "type": GROUP,
                    "properties": {"machines": {"get_attr": ["rack", *reference]}},
                },
            }
        )

    def wiped(self, stack, template):
        plan = self.foretold(stack, template)
        return [line["machine"] for line in plan.machines if line["wipes"]]

    @ddt.data(("system_ids",), ("hostnames",), ("by_tag", "web"))
    def test_a_group_that_takes_them_over_wipes_none(self, reference):
        stack = self.create(group(machines=[A, B]))
        self.assertEqual([], self.wiped(stack, self.with_rack(self.sheet(A, B), reference)))

    def test_a_row_that_is_still_to_be_enlisted_only_adds(self):
        stack = self.create(group(machines=[A, B]))
        inventory = self.sheet(A, B, more=[f"new,{rack.mac(1)},web"])
        lines = self.lines(stack.plan(self.with_rack(inventory)))
        self.assertEqual(
            {"TAKE_OVER", "ADD"}, {it.removeprefix("possibly ").split()[0] for it in lines}
        )

    def test_a_machine_that_the_sheet_lacks_is_released(self):
        stack = self.create(group(machines=[A, B]))
        self.assertEqual([B], self.wiped(stack, self.with_rack(self.sheet(A), if_exists="ADOPT")))

    def test_one_machine(self):
        def template(machine, **beside):
            return hot({"box": {"type": DEPLOYMENT, "properties": {"machine": machine}}, **beside})

        stack = self.create(template(A))
        node = {
            "type": "OS::MAAS::Machine",
            "properties": {"hostname": A, "if_exists": "TAKE_OVER"},
        }
        self.assertEqual([], self.wiped(stack, template({"get_resource": "node"}, node=node)))
