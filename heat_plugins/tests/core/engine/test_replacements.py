"""A resource for which Heat sends two messages in one operation is replaced once."""

import ddt
from heat.engine import worker
from heat.objects import resource as resource_objects

from heat_plugins.core.engine import database
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.deployment.base import deployment
from heat_plugins.tests.harness.deployment.containers import WRAPPERS

#: Seconds until the second message, and for which the database takes to store a replacement.
TIMINGS = [(0, 0), (0, 1), (3, 0)]


def box(text):
    return deployment(on_change="REPLACE", user_data=text)


@ddt.ddt
class ASecondMessage(EngineTestCase):
    maas_options = {"machines": 4, "deploy_seconds": 10}

    def repeat_messages(self, stack, name, after, storing):
        check, store = worker.WorkerService.check_resource, resource_objects.Resource.replacement
        [old] = [row.id for row in database.resource_rows(stack.id) if row.name == name]
        self.repeated = set()

        def twice(service, context, **message):
            check(service, context, **message)
            traversal = message["current_traversal"]
            is_for_old = (message["resource_id"], message["is_update"]) == (old, True)
            if is_for_old and traversal not in self.repeated:
                self.repeated.add(traversal)
                self.heat.timeline.sleep(after)
                service._rpc_client.check_resource(context, **message)

        def slowly(*arguments):
            self.heat.timeline.sleep(storing)
            return store(*arguments)

        self.patch(worker.WorkerService, "check_resource", twice)
        self.patch(resource_objects.Resource, "replacement", staticmethod(slowly))

    def assertHasOne(self, stack, name, text, installs):
        self.heat.settle()
        self.assertTrue(self.repeated)
        self.assertEqual([text], [it["user_data"] for it in self.simulator.machines("Deployed")])
        self.assertEqual(installs, sum(it["installs"] for it in self.simulator.machines()))
        self.assertEqual([name], [row.name for row in database.resource_rows(stack.id)])

    @ddt.data(*TIMINGS)
    def test_a_deployment_gets_one_new_machine(self, timing):
        stack = self.heat.create(box("a"))
        self.repeat_messages(stack, "box", *timing)
        self.assertComplete(stack.update(box("b")))
        self.assertHasOne(stack, "box", "b", installs=2)
        self.assertComplete(stack.update(box("b")))
        self.assertHasOne(stack, "box", "b", installs=2)

    @ddt.data(*TIMINGS)
    def test_a_container_gets_one_new_nested_stack(self, timing):
        inputs = WRAPPERS["template"](box("a"))
        stack = self.heat.create(**inputs)
        stack.mark_unhealthy("outer")
        self.repeat_messages(stack, "outer", *timing)
        self.assertComplete(stack.update(**inputs))
        self.assertHasOne(stack, "outer", "a", installs=2)

    @ddt.data(*TIMINGS)
    def test_a_rollback_keeps_the_old_machine(self, timing):
        stack = self.heat.create(box("a"))
        self.repeat_messages(stack, "box", *timing)
        stack.update(box("b"), wait=False)
        self.heat.advance(7)
        self.assertComplete(stack.cancel(rollback=True), "ROLLBACK")
        self.assertHasOne(stack, "box", "a", installs=2)

    def test_a_later_operation_replaces_it_again(self):
        stack = self.heat.create(box("a"))
        self.repeat_messages(stack, "box", 0, 0)
        stack.update(box("b"), wait=False)
        self.heat.advance(7)
        stack.cancel(rollback=True)
        self.assertComplete(stack.update(box("c")))
        self.assertHasOne(stack, "box", "c", installs=3)
