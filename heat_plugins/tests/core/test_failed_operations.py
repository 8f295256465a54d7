"""What a failed operation left in Heat is not carried out by a later one that did not ask."""

import json

import ddt
import mock
from heat.common import exception

from heat_plugins.core import clock
from heat_plugins.core.protocol import PERMIT_FILE
from heat_plugins.preview import admission
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.cases import CareTestCase
from heat_plugins.tests.harness.deployment.containers import INNER
from heat_plugins.tests.harness.probe import probe
from heat_plugins.tests.harness.stack import definition, hot

NO_WIPES = {PERMIT_FILE: json.dumps({"machines": []})}


@ddt.ddt
class ARestoreThatFailed(CareTestCase):
    def setUp(self):
        super().setUp()
        self.stack = stack = self.create(group(count=1))
        snapshot = stack.call("stack_snapshot", name="small")["id"]
        self.assertComplete(stack.wait().update(group(count=2)))
        with mock.patch("heat_plugins.preview.admission.PATIENCE", 0):
            stack.call("stack_restore", snapshot_id=snapshot)
            self.assertFailed(stack.wait(), "no permit")

    def existing(self, template=None):
        edit = definition(template or hot({})) | ({} if template else {"template": None})
        self.stack.call("update_stack", **edit, args={"existing": True})
        return self.stack.wait()

    @ddt.data("nothing", "a check", "a rollback")
    def test_it_is_not_finished_by_an_update_with_the_existing_template(self, between):
        if between == "a check":
            self.stack.check()
        elif between == "a rollback":
            failing = group(count=2)
            failing["resources"]["other"] = probe(error="no")
            self.assertComplete(self.stack.update(failing, rollback=True), "ROLLBACK")
        self.assertRefused("a snapshot whose restore did not complete", self.existing)
        # The parameters and files would still be the snapshot's.
        self.assertRefused("without --existing", self.existing, group(count=2))
        self.assertEqual(0, self.wipes())
        self.assertComplete(self.stack.update(group(count=2)))
        self.assertComplete(self.existing())
        self.assertEqual(["node-001", "node-002"], self.hosts("Deployed"))

    def test_the_snapshots_template_may_be_given_on_purpose(self):
        self.assertComplete(self.stack.update(group(count=1)))
        self.assertEqual(["node-001"], self.hosts("Deployed"))


def members(count, *removed, nested=False, files=()):
    member = {"type": INNER} if nested else deployment()["resources"]["box"]
    properties = {"count": count, "resource_def": member}
    if removed:
        properties["removal_policies"] = [{"resource_list": list(removed)}]
    outer = {"type": "OS::Heat::ResourceGroup", "properties": properties}
    return {"template": hot({"outer": outer}), "files": {INNER: deployment(), **dict(files)}}


@ddt.ddt
class ARemovalThatFailed(CareTestCase):
    def failed(self, count, *, by_id=False, nested=False):
        """Members 0, 1 and 2, after an update that was not permitted to remove member 0."""
        self.stack = self.create(**members(1, nested=nested))
        for size in (2, 3):  # One at a time, so that member 0 has the first machine.
            self.assertComplete(self.stack.update(**members(size, nested=nested)))
        self.entry = self.simulator.machine("node-001")["system_id"] if by_id else "0"
        refused = members(count, self.entry, nested=nested, files=NO_WIPES)
        self.assertFailed(self.stack.update(**refused), "no permit")
        self.assertEqual(0, self.wipes())

    def assertLeaves(self, numbers, inputs):
        self.assertComplete(self.stack.update(**inputs))
        self.assertEqual([f"node-00{it}" for it in numbers], self.hosts("Deployed"))

    @ddt.data((2, False), (3, False), (2, True))
    @ddt.unpack
    def test_going_back_keeps_the_member(self, count, nested):
        self.failed(count, nested=nested)
        self.assertLeaves([1, 2, 3], members(3, nested=nested))
        self.assertEqual([1, 1, 1], self.column("installs")[:3])

    def test_naming_another_member_removes_only_that_one(self):
        self.failed(2)
        self.assertLeaves([1, 3], members(2, "1"))

    def test_no_other_member_goes_in_its_place(self):
        self.failed(2)
        self.assertLeaves([2, 3], members(2))

    @ddt.data(False, True)
    def test_the_same_update_again_removes_it_for_good(self, by_id):
        self.failed(3, by_id=by_id)
        for again in (members(3, self.entry), members(3)):
            self.assertComplete(self.stack.update(**again))
            self.assertEqual([1, 0, 0, 0], self.column("releases")[:4])
            self.assertEqual(3, len(self.hosts("Deployed")))


class WhileAnUpdateIsPlanned(CareTestCase):
    """The operation before it fails."""

    def update_during_a_failure(self, *, rollback):
        def slowly(*args, plan=admission.plan_stack, **options):
            clock.sleep(10)
            return plan(*args, **options)

        self.stack, failing = self.create(group(count=1)), group(count=1)
        failing["resources"]["other"] = probe(seconds=5, error="no")
        self.stack.update(failing, rollback=rollback, wait=False)
        self.heat.advance(2)
        with mock.patch.object(admission, "plan_stack", slowly):
            return self.stack.update(group(count=2))

    def test_the_update_is_carried_out(self):
        self.assertComplete(self.update_during_a_failure(rollback=False), "UPDATE")
        self.assertEqual(2, len(self.hosts("Deployed")))

    def test_its_sender_is_told_of_a_rollback(self):
        self.assertRaises(exception.ActionInProgress, self.update_during_a_failure, rollback=True)
        self.assertComplete(self.stack.wait(), "ROLLBACK")
