"""The one status: in members' rows, in the resource's reason and metadata, and in events."""

import ddt

from heat_plugins.core.fleet.history import LONGEST_EVENT
from heat_plugins.core.protocol import MEMBERS_ATTRIBUTE, STATUS_KEY
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.cases import CareTestCase, fleet, nested


class StatusTestCase(CareTestCase):
    def column_of(self, stack, *keys):
        rows = stack.attribute("box", MEMBERS_ATTRIBUTE)
        return [row[keys[0]] if len(keys) == 1 else tuple(map(row.get, keys)) for row in rows]

    def status(self, stack):
        shown = stack.call("describe_stack_resource", resource_name="box", with_attr=False)
        return shown["metadata"][STATUS_KEY]["status"]

    def until_reason(self, stack, words):
        self.heat.run_until(lambda: words in stack["box"].reason, 600)
        return stack["box"].reason


@ddt.ddt
class Progress(StatusTestCase):
    def test_a_create_says_how_far_it_is(self):
        self.simulator.set_durations(deploy_seconds=60)
        stack = self.heat.create(fleet("a"), wait=False)
        self.heat.advance(20)
        self.assertEqual("0 of 4 in service, 4 deploying", stack["box"].reason)
        self.assertEqual(
            [("install", False)] * 4, self.column_of(stack, "waiting_for", "up_to_date")
        )
        self.assertEqual("4 of 4 in service", stack.wait()["box"].reason)
        keys = ("health", "up_to_date", "waiting_for", "held", "power_state", "zone")
        row = ("healthy", True, None, False, "on", "default", "noble")
        self.assertEqual([row] * 4, self.column_of(stack, *keys, "distro_series"))

    def test_a_named_machine_that_is_removed_is_not_counted_as_missing(self):
        named = {"machines": ["node-001", "node-002", "node-003"]}
        stack = self.create(group(**named))
        gone = self.simulator.machine("node-002")["system_id"]
        self.assertComplete(stack.update(group(**named, remove=[gone])))
        self.assertEqual("2 of 2 in service", stack["box"].reason)
        self.assertComplete(stack.update(group(**named)))
        self.assertEqual("3 of 3 in service", stack["box"].reason)

    @ddt.data(False, True)
    def test_a_canary_names_the_command_that_it_waits_for(self, nest):
        wrap = nested if nest else lambda template: {"template": template}
        roll = {"rolling_update": {"canary": 1}}
        top = self.create(**wrap(fleet("a", **roll)), name="web")
        stack = top.nested("outer").nested("inner") if nest else top
        top.update(**wrap(fleet("b", **roll)), wait=False)
        self.assertEqual(
            "4 of 4 in service, 1 up to date. The canary is done (node-001), and the roll waits "
            "for `heat-plugins stack continue web`",
            self.until_reason(stack, "canary"),
        )
        self.assertEqual(
            [("continue", True), *[("its turn", False)] * 3],
            self.column_of(stack, "waiting_for", "up_to_date"),
        )
        self.assertEqual(stack["box"].reason, self.status(stack)["summary"])
        self.command("stack", "continue", "web")
        self.assertEqual([], self.status(stack)["needs"])
        self.assertComplete(top.wait(), "UPDATE")
        self.assertEqual("4 of 4 in service", stack["box"].reason)

    def test_a_stopped_roll_keeps_its_failure_and_waits_for_an_update(self):
        roll = {"rolling_update": {"canary": 1}}
        stack = self.create(fleet("a", **roll))
        stack.update(fleet("b", **roll), wait=False)
        self.until_reason(stack, "canary")
        stack.cancel()
        self.heat.settle()
        reason = stack["box"].reason
        self.assertEqual([None, *["update"] * 3], self.column_of(stack, "waiting_for"))
        status = self.status(stack)
        self.assertEqual((1, [], False), (status["up_to_date"], status["needs"], status["at_work"]))
        self.assertEqual("complete", stack.ask("box", "reboot", "node-002")["result"])
        self.assertEqual(("UPDATE_FAILED", reason), (stack["box"].status, stack["box"].reason))

    def test_a_change_that_is_ignored_is_not_up_to_date_and_waits_for_nothing(self):
        stack = self.create(fleet("a", count=1)).update(fleet("b", count=2, on_change="IGNORE"))
        rows = self.column_of(stack, "up_to_date", "waiting_for")
        self.assertEqual([(False, None), (True, None)], rows)
        self.assertEqual("2 of 2 in service, 1 up to date", stack["box"].reason)

    def test_a_request_shows_its_approval_and_then_its_end(self):
        stack = self.create(fleet("a", before_release={}), name="web")
        stack.signal("box", {"action": "reinstall", "machines": ["node-002", "node-003"]})
        self.assertEqual(
            "3 of 4 in service, 1 awaiting approval. "
            "node-002 waits for `heat-plugins members approve web node-002`",
            self.until_reason(stack, "approve"),
        )
        self.assertEqual([None, "approve", "its turn", None], self.column_of(stack, "waiting_for"))
        stack.signal("box", {"action": "stop"})
        self.heat.settle()
        self.assertEqual("4 of 4 in service", stack["box"].reason)

    def test_a_repair_that_is_held_back_needs_a_person_until_the_members_recover(self):
        stack = self.create(fleet("a", repair={"max_unhealthy": 1}), name="web")
        ids = self.column("system_id")[:2]
        for system_id in ids:
            self.simulator.call("POST", f"machines/{system_id}/?op=power_off")
        self.heat.advance(30)
        stack.signal("box", {"action": "repair"})
        self.assertEqual(["repair"], [need["what"] for need in self.status(stack)["needs"]])
        self.assertIn("max_unhealthy", stack["box"].reason)
        rows = self.column_of(stack, "health", "power_state")
        self.assertEqual([("unhealthy", "off")] * 2 + [("healthy", "on")] * 2, rows)
        for system_id in ids:
            self.simulator.call("POST", f"machines/{system_id}/?op=power_on")
        self.heat.advance(30)
        stack.signal("box", {"action": "repair"})
        self.assertEqual("4 of 4 in service", stack["box"].reason)

    def test_a_held_member_is_left_behind_and_waits_for_unhold(self):
        stack = self.create(fleet("a", count=3))
        stack.ask("box", "hold", "node-001", reason="new fan")
        self.assertEqual("2 of 3 in service, 1 held", stack["box"].reason)
        self.assertEqual((True, True), self.column_of(stack, "installed", "up_to_date")[0])
        self.assertComplete(stack.update(fleet("b", count=3)))
        rows = self.column_of(stack, "held_reason", "up_to_date", "waiting_for")
        self.assertEqual([("new fan", False, "unhold"), *[(None, True, None)] * 2], rows)
        stack.ask("box", "unhold", "node-001")
        self.assertEqual(["update", None, None], self.column_of(stack, "waiting_for"))
        self.assertEqual("3 of 3 in service, 2 up to date", stack["box"].reason)

    def test_the_summary_costs_maas_nothing(self):
        stack = self.create(fleet("a")).update(fleet("b", on_change="IGNORE"))
        before = len(self.simulator.journal())
        self.assertEqual({"in service": 4}, self.status(stack)["phases"])
        self.assertEqual(before, len(self.simulator.journal()))


@ddt.ddt
class Failures(StatusTestCase):
    @ddt.data(deployment(attempts=1), fleet("a", attempts=1))
    def test_the_install_log_fits_in_every_event_of_the_failure(self, template):
        self.simulator.fail("deployment")
        stack = self.assertFailed(self.heat.create(template), "members log")
        failures = [event.reason for event in stack.events() if event.status == "CREATE_FAILED"]
        self.assertEqual(2, len(failures))
        for reason in failures:
            self.assertIn("curtin: Installation failed", reason[:LONGEST_EVENT])
