"""Waiting for hardware starves nobody, however the resources are nested."""

import threading

import ddt
import mock
import testtools
from heat.objects import stack as stack_objects

from heat_plugins.core.engine import turns, workers
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, FleetTestCase, deployment
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.stack import hot

PLAIN = hot({"a": {"type": "OS::Heat::None"}})


def resource_group(count, kind="inner.yaml"):
    properties = {"count": count, "resource_def": {"type": kind}}
    return hot({"rack": {"type": "OS::Heat::ResourceGroup", "properties": properties}})


@ddt.ddt
class ASharedEngine(FleetTestCase):
    machines = 6

    def setUp(self):
        super().setUp()
        self.heat.configure(executor_thread_pool_size=2)
        self.simulator.set_durations(deploy_seconds=60, release_seconds=60)

    def start(self, **options):
        files = {"inner.yaml": deployment()}
        return self.heat.create(resource_group(6), files=files, wait=False, **options)

    def assertAnswersAtOnce(self, template=PLAIN):
        began = self.heat.now()
        self.create(template, user=MEMBER)
        self.assertLess(self.heat.now() - began, 3)

    def test_more_parents_than_threads_complete_and_another_project_never_notices(self):
        stack = self.start()
        self.heat.run_until(lambda: len(self.hosts("Deploying")) == 6, limit=30)
        self.assertAnswersAtOnce()
        self.assertComplete(stack.wait()).delete(wait=False)
        self.heat.run_until(lambda: len(self.hosts("Releasing")) == 6, limit=30)
        self.assertAnswersAtOnce()
        self.assertComplete(stack.wait(), "DELETE")
        self.assertAllFree()

    @ddt.data("user", "operator")
    def test_a_type_under_another_name_counts(self, whose):
        registry, options = {"My::Box": DEPLOYMENT}, {}
        if whose == "user":
            options = {"environment": {"resource_registry": registry}}
        else:
            self.heat.map_types(registry)
        self.heat.create(resource_group(6, "My::Box"), wait=False, **options)
        self.heat.run_until(lambda: len(self.hosts("Deploying")) == 6, limit=30)

    def test_a_project_has_a_bound_of_its_own_and_still_completes(self):
        self.heat.configure("heat_plugins", threads_per_project=2)
        stack, at_once = self.start(), set()
        self.heat.each_tick(lambda: at_once.add(len(self.hosts("Deploying"))))
        self.heat.advance(30)
        self.assertAnswersAtOnce(hot(PLAIN["resources"], {"ours": DEPLOYMENT}))
        self.assertComplete(stack.wait())
        self.assertEqual((2, 6), (max(at_once), len(self.hosts("Deployed"))))

    def test_a_cancel_stops_those_that_wait_for_a_place(self):
        self.heat.configure("heat_plugins", threads_per_project=2)
        stack = self.start()
        self.heat.advance(30)
        stack.cancel()
        self.heat.settle()
        self.assertEqual(2, sum(self.column("installs")))

    def test_an_engine_that_stops_hands_back_what_it_has_not_begun(self):
        self.heat.configure("heat_plugins", threads_per_project=1)
        self.heat.create(resource_group(3, DEPLOYMENT), wait=False)
        self.heat.advance(10)
        with mock.patch(
            "heat.rpc.worker_client.WorkerClient.check_resource", autospec=True
        ) as cast:
            self.heat.terminate()
        self.assertEqual(2, len({call.kwargs["resource_id"] for call in cast.call_args_list}))

    def test_and_waits_for_what_it_has_begun(self):
        self.heat.create(deployment(), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        self.heat.timeline.call(self.heat._engine.worker_service.stop)
        self.assertEqual(1, len(self.hosts("Deployed")))

    def test_other_stacks_stay_in_heats_pool(self):
        with mock.patch.object(workers, "spawn") as spawn:
            self.create(resource_group(2, "OS::Heat::None")).delete()
        spawn.assert_not_called()

    def test_parents_do_not_each_ask_the_database(self):
        self.start()
        self.heat.advance(15)
        with mock.patch.object(stack_objects.Stack, "get_status") as asked:
            self.heat.advance(30)
        asked.assert_not_called()


class TakingTurns(testtools.TestCase):
    def test_the_next_waits_while_the_process_computes(self):
        self.patch(turns, "LONGEST", 600)
        self.patch(turns, "IDLE", 0)
        order, queue = [], turns.Turns()
        first = queue.take()
        second = threading.Thread(target=lambda: order.append(queue.take_first() and "second"))
        second.start()
        second.join(3 * turns.LOOK_EVERY)
        order.append("first")
        first.set()
        second.join()
        self.assertEqual(["first", "second"], order)

    def test_one_that_waits_for_a_reply_holds_nobody_up(self):
        queue = turns.Turns()
        first = queue.take()
        self.assertIsNot(first, queue.take())
