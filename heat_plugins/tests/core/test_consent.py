"""A wipe needs a permit, and a resource works only from the spec that it has accepted."""

import json
import sys

import ddt
import mock

from heat_plugins.core.engine import patches
from heat_plugins.core.protocol import PERMIT_FILE
from heat_plugins.tests.harness.deployment.base import GROUP, deployment, group
from heat_plugins.tests.harness.deployment.cases import POOL, CareTestCase, fleet
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.stack import definition, hot


def sized(default=1):
    template = group(count={"get_param": "count"})
    return template | {"parameters": {"count": {"type": "number", "default": default}}}


def beside(template, **resources):
    return template | {"resources": template["resources"] | resources}


@ddt.ddt
class HeatsOwnClients(CareTestCase):
    def test_a_parameter_that_is_left_out_permits_no_wipe(self):
        stack = self.create(sized(), parameters={"count": 4})
        self.assertRefused("leaves out the parameter count", stack.update, parameters={})
        for _ in range(2):
            self.assertFailed(stack.update(parameters={}, insist=True), "parameter count")
        self.assertEqual(0, self.wipes())
        self.assertComplete(stack.update(parameters={"count": 1}))
        self.assertEqual(3, self.wipes())

    def test_nor_does_an_environment_that_is_left_out(self):
        stack = self.create(sized(), environment={"parameter_defaults": {"count": 2}})
        self.assertRefused("parameter count", stack.update, environment={})

    def test_it_may_be_left_out_where_nothing_is_wiped(self):
        stack = self.create(sized(default=2), parameters={"count": 1})
        self.assertComplete(stack.update(parameters={}))
        self.assertComplete(stack.update(sized(default=1)))
        self.assertEqual(1, self.wipes())

    @ddt.data(False, True)
    def test_a_restore_is_refused_where_it_would_wipe(self, in_time):
        stack = self.create(fleet("a", count=2))
        snapshot = stack.call("stack_snapshot", name="before")["id"]
        self.assertComplete(stack.wait().update(fleet("b", count=2)))
        with mock.patch("heat_plugins.preview.admission.PATIENCE", 25 * in_time):
            if in_time:
                self.assertRefused("no permit", stack.call, "stack_restore", snapshot_id=snapshot)
            else:
                stack.call("stack_restore", snapshot_id=snapshot)
                self.assertFailed(stack.wait(), "no permit")
        self.assertEqual((2, ["b", "b"]), (self.wipes(), self.installed()))

    def test_nothing_is_wiped_while_a_guard_is_missing(self):
        stack = self.create(group(count=2))
        broken = patches.Patch("broken", mock.Mock(side_effect=AttributeError), guards=True)
        with mock.patch.dict(patches._failed):
            patches.install([broken])
            self.assertFailed(stack.update(group(count=1)), "lacks the guard broken")
        self.assertEqual(0, self.wipes())

    @ddt.data("", "[]", '{"machines": 3}')
    def test_a_permit_that_cannot_be_read_permits_nothing(self, text):
        stack = self.create(group(count=2))
        self.assertFailed(stack.update(group(count=1), files={PERMIT_FILE: text}), "no permit")


@ddt.ddt
class TheCommand(CareTestCase):
    def answer(self, text):
        terminal = mock.Mock(isatty=lambda: True, readline=lambda: text)
        self.patch(sys, "stdin", terminal)

    def test_it_asks_before_a_rename_releases_machines(self):
        self.command(*self.present(group(count=2)))
        renamed = self.present(hot({"web": group(count=2)["resources"]["box"]}))
        self.command(*renamed, status=1)
        self.assertIn("agree with --yes, --max-wipes or --plan", self.stderr)
        self.answer("no\n")
        self.command(*renamed, status=1)
        self.assertEqual(0, self.wipes())
        self.answer("yes\n")
        self.command(*renamed)
        self.assertIn("! box: RELEASE node-001", self.stderr)
        self.assertEqual(2, self.wipes())

    def test_absent_asks_only_on_a_terminal(self):
        self.command(*self.present(group(count=1)))
        self.answer("\n")
        self.command("stack", "absent", "web", status=1)
        self.command("stack", "absent", "web", "--yes")
        self.assertAllFree()

    def test_a_saved_plan_is_for_its_machines_and_its_inputs_alone(self):
        saved = str(self.directory / "plan.json")
        self.command(*self.present(group(count=2, user_data="a-secret")))
        smaller = group(count=1, user_data="a-secret")
        self.command(*self.present(smaller), "--dry-run", "--out", saved)
        self.assertNotIn("a-secret", (self.directory / "plan.json").read_text())
        self.command(*self.present(group(count=0, user_data="a-secret")), "--plan", saved, status=1)
        self.assertIn("the inputs differ", self.stderr)
        self.command("members", "replace", "web", "node-002")
        self.command(*self.present(smaller), "--plan", saved, status=1)
        self.assertIn("does not wipe node-003", self.stderr)
        self.command(*self.present(smaller), "--dry-run", "--out", saved)
        self.command(*self.present(smaller), "--plan", saved)
        self.assertEqual(["node-001"], self.hosts("Deployed"))

    def test_a_member_that_is_replaced_after_the_plan_is_not_released(self):
        stack = self.create(group(count=2), name="web")

        def replace_first(request, send):
            if request.method == "PUT" and not request.url.endswith("/preview"):
                stack.ask("box", "replace", "node-002")
            return send()

        self.api.hook = replace_first
        self.command(*self.present(group(count=1)), "--max-wipes", "1", status=1)
        self.assertEqual(["node-001", "node-003"], self.hosts("Deployed"))

    def test_a_later_update_by_heats_own_client_is_not_held_to_the_permit(self):
        self.command(*self.present(sized()), "--parameter", "count=2")
        stack, edit = self.heat.stack("web"), definition(hot({}), {"count": 1})
        stack.call("update_stack", **edit | {"template": None}, args={"existing": True})
        self.assertComplete(stack.wait())
        self.assertEqual(1, self.wipes())

    def test_an_update_that_is_resumed_keeps_its_permit(self):
        stack = self.create(fleet("a", count=2))
        first = self.simulator.machine("node-001")["system_id"]
        files = {PERMIT_FILE: json.dumps({"machines": [first]})}
        template = fleet("a", count=1)
        template["resources"]["box"]["depends_on"] = "slow"
        stack.update(
            beside(template, slow=deployment()["resources"]["box"]), files=files, wait=False
        )
        self.heat.run_until(lambda: self.hosts("Deploying"))
        self.heat.kill()
        self.assertIn("resumed", self.command("supervise", "--once"))
        self.assertFailed(stack.wait(), "no permit to wipe node-002")

    def test_present_keeps_the_machines_of_a_stack_whose_delete_failed(self):
        words = self.present(group(count=2))
        self.command(*words)
        self.simulator.outage()
        self.assertFailed(self.heat.stack("web").delete())
        self.simulator.clear_faults()
        self.assertEqual("update", self.result(*words)["action"])
        self.assertEqual((0, 2), (self.wipes(), sum(self.column("installs"))))


@ddt.ddt
class AcceptedSpec(CareTestCase):
    GOOD = {"count": 2, "user_data": "a", "protect": True, **POOL}

    @ddt.data("cancelled", "failed")
    def test_a_rollback_carries_out_nothing_of_a_refused_template(self, how):
        stack = self.create(group(**self.GOOD))
        refused = group(count=3, user_data="b")
        refused["resources"]["more"] = {
            "type": GROUP,
            "properties": {"count": 1},
            "depends_on": "box",
        }
        self.assertFailed(stack.update(refused, insist=True), "user_data")
        sibling = probe(seconds=20, error="no") if how == "failed" else probe(seconds=60)
        stack.update(beside(group(**self.GOOD), sibling=sibling), rollback=True, wait=False)
        self.heat.advance(10)
        if how == "cancelled":
            stack.cancel(rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual((2, 2), (sum(self.column("installs")), len(self.web.enabled())))
        self.assertEqual([True, True], self.column("locked")[:2])
        self.assertRefused("protect forbids", stack.delete)
        self.assertEqual("CHECK_COMPLETE", stack.check()["box"].status)

    @ddt.data("check", "snapshot")
    def test_a_create_that_was_refused_is_not_taken_for_done(self, between):
        self.deploy_by_hand("node-001")
        stack = self.assertFailed(self.heat.create(deployment(machine="node-001")))
        if between == "check":
            self.assertFailed(stack.check(), "did not finish")
        else:
            stack.call("stack_snapshot", name="empty")
        self.release_by_hand("node-001")
        self.assertComplete(stack.wait().update())
        self.assertEqual(["node-001"], self.hosts("Deployed"))

    def test_a_refused_template_does_not_take_retain_away(self):
        stack = self.create(deployment({"deletion_policy": "Retain"}))
        self.assertFailed(stack.update(deployment(user_data="refused"), insist=True))
        self.assertComplete(stack.delete())
        self.assertEqual(["node-001"], self.hosts("Deployed"))

    @ddt.data(1, 3)
    def test_an_empty_maas_changes_nothing(self, count):
        stack = self.create(group(count=count, **POOL))
        self.simulator.reset(0)
        self.assertFailed(stack.update(converge=True), "shows none of this resource's machines")
        self.assertEqual(count, len(self.web.enabled()))
        self.simulator.add_machines(3)
        self.assertComplete(stack.mark_unhealthy("box").update())
