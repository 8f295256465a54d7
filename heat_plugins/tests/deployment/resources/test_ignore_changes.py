"""Changes that need no reinstall: ignore_changes, and a template that catches up with MAAS."""

from heat_plugins.tests.harness.deployment.base import SUBNET, deployment, group
from heat_plugins.tests.harness.deployment.cases import PlanTestCase


class IgnoreChanges(PlanTestCase):
    def test_only_later_installs_get_them_and_the_others_follow_on_change(self):
        ignoring = {"ignore_changes": ["user_data"], "on_change": "REDEPLOY"}
        stack = self.create(group(count=1, user_data="old", **ignoring))
        plan = self.foretold(stack, group(count=2, user_data="new", **ignoring))
        self.assertEqual(["ADD a free machine"], self.lines(plan))
        self.assertEqual(["new", "old"], self.installed())
        self.assertComplete(stack.check())
        self.foretold(stack, group(count=2, user_data="new", enable_hw_sync=True, **ignoring))
        self.assertEqual((["new", "new"], 2), (self.installed(), self.wipes()))

    def test_a_change_counts_again_once_it_is_not_ignored(self):
        stack = self.create(group(count=1, user_data="old"))
        self.assertComplete(
            stack.update(group(count=1, user_data="x", ignore_changes=["user_data"]))
        )
        self.assertRefused("needs a reinstall", stack.update, group(count=1, user_data="x"))
        plan = self.foretold(stack, group(count=1, user_data="x", on_change="REDEPLOY"))
        self.assertEqual((["REINSTALL node-001"], ["x"]), (self.lines(plan), self.installed()))

    def test_heat_does_not_replace_a_deployment_for_it(self):
        ignoring = {"ignore_changes": ["user_data"], "on_change": "REPLACE"}
        stack = self.create(deployment(user_data="old", **ignoring))
        self.assertEqual(
            [], self.lines(self.foretold(stack, deployment(user_data="x", **ignoring)))
        )

    def test_only_properties_of_an_install_can_be_named(self):
        template = group(count=1, ignore_changes=["count"])
        self.assertRefused("ignore_changes", self.heat.create, template)


class SwappedCard(PlanTestCase):
    NEW = "52:54:00:aa:bb:cc"

    def with_card(self, mac, **more):
        interfaces = [{"mac": "%mac%", "links": [{"subnet": SUBNET, "mode": "AUTO"}], **more}]
        return group(
            machines=[{"machine": "node-001", "vars": {"mac": mac}}], interfaces=interfaces
        )

    def test_the_new_address_needs_no_reinstall_once_maas_has_it(self):
        path = f"nodes/{self.simulator.machine('node-001')['system_id']}/interfaces/"
        card = self.simulator.call("GET", path)[0]
        stack = self.create(self.with_card(card["mac_address"], mtu=1400))
        corrected = self.with_card(self.NEW, mtu=1400)
        self.assertRefused("needs a reinstall", stack.update, corrected)

        self.simulator.call("PUT", f"{path}{card['id']}/", {"mac_address": self.NEW})

        self.assertRefused("needs a reinstall", stack.update, self.with_card(self.NEW))
        self.assertEqual([], self.lines(self.foretold(stack, corrected)))
        self.assertComplete(stack.update(converge=True))
        self.assertComplete(stack.check())
