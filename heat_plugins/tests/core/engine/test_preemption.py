"""A cancel goes back inside Heat's containers, also when Heat looks at one of them twice."""

import ddt
from heat.db import models
from heat.engine import worker

from heat_plugins.core.engine import database
from heat_plugins.tests.harness.deployment.cases import CareTestCase, fleet
from heat_plugins.tests.harness.deployment.containers import WRAPPERS


@ddt.ddt
class ASecondMessage(CareTestCase):
    def repeat_messages_for_containers(self):
        """Each is sent again while the first holds the lock, as after the old operation's end."""
        check, seen = worker.WorkerService.check_resource, set()

        def twice(service, context, **message):
            key = message["resource_id"], message["current_traversal"]
            if message["is_update"] and key not in seen:
                seen.add(key)
                with database.query(models.Resource.name) as rows:
                    name = rows.filter_by(id=message["resource_id"]).scalar()
                if name == "outer":
                    check(service, context, **message)
                    self.heat.timeline.sleep(1)
            check(service, context, **message)

        self.patch(worker.WorkerService, "check_resource", twice)

    @ddt.data("template", "ResourceGroup", "ResourceChain", "AutoScalingGroup")
    def test_a_rollback_does_not_cancel_itself(self, wrapper):
        old, new = (WRAPPERS[wrapper](fleet(text, count=2)) for text in "ab")
        stack = self.create(**old)
        stack.update(**new, wait=False)
        self.heat.run_until(self.wipes)
        self.repeat_messages_for_containers()
        stack.cancel(rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual((2, ["a", "a"]), (self.wipes(), self.installed()))

    def test_an_update_does_not_either(self):
        old, new = (WRAPPERS["template"](fleet(text, count=2)) for text in "ab")
        stack = self.create(**old)
        self.repeat_messages_for_containers()
        self.assertComplete(stack.update(**new))
        self.assertEqual(["b", "b"], self.installed())

    def test_an_older_operation_is_still_cancelled(self):
        old, new, newest = (WRAPPERS["template"](fleet(text, count=2)) for text in "abc")
        stack = self.create(**old)
        stack.update(**new, wait=False)
        self.heat.run_until(self.wipes)
        self.assertComplete(stack.update(**newest))
        reasons = [event.reason for event in stack.nested("outer").events()]
        self.assertIn("Stack UPDATE cancelled", reasons)
        self.assertEqual(["c", "c"], self.installed())
