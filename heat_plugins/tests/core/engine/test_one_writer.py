"""An engine that freezes, is told to stop, or is asked for a year does no harm."""

import ddt
import mock
from heat.engine import service
from oslo_db.exception import DBConnectionError

from heat_plugins.core.engine.lease import Fenced
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.cases import POOL, CareTestCase, fleet


@ddt.ddt
class Engines(CareTestCase):
    @ddt.data(1, 3, 5, 8, 12)
    def test_one_that_wakes_after_another_took_over_writes_nothing(self, seconds):
        stack = self.create(fleet("a", count=3))
        stack.update(fleet("b", count=3), wait=False)
        self.heat.advance(seconds)
        wake = self.heat.freeze()
        self.assertComplete(stack.update())
        before, counters = stack["box"], self.counting()
        wake()
        self.heat.settle()
        self.assertEqual((before, 0), (stack["box"], counters()["writes"]))
        self.assertComplete(stack.update(fleet("b", count=3, annotations={"a": "b"})))
        self.assertEqual((3, ["b"] * 3), (self.wipes(), self.installed()))

    def test_one_that_wakes_while_the_database_is_down_waits_for_it(self):
        self.simulator.set_durations(deploy_seconds=100)
        stack = self.heat.create(group(count=2), wait=False)
        self.heat.advance(20)
        wake = self.heat.freeze()
        self.heat.advance(10)
        with mock.patch.object(Fenced, "_row_locked", side_effect=DBConnectionError) as down:
            wake()
            self.heat.advance(10)
        self.assertGreater(down.call_count, 1)
        self.assertComplete(stack.wait())

    def test_one_that_wakes_in_a_request_writes_nothing(self):
        stack = self.create(group(count=3))
        stack.signal("box", {"action": "reinstall", "all": True})
        self.heat.run_until(self.wipes)
        wake = self.heat.freeze()
        self.assertEqual("complete", stack.ask("box", "resume")["result"])
        before = stack["box"]
        wake()
        self.heat.settle()
        self.assertEqual((before, 3), (stack["box"], self.wipes()))

    @ddt.data("update", "request")
    def test_one_that_is_told_to_stop_starts_no_wipe_and_another_goes_on(self, kind):
        stack = self.create(fleet("a", count=3, **POOL))
        if kind == "update":
            stack.update(fleet("b", count=3, **POOL), wait=False)
        else:
            stack.signal("box", {"action": "reinstall", "all": True})
        self.heat.run_until(self.wipes)
        self.heat.terminate()
        self.heat.settle()
        self.assertEqual((1, 3), (self.wipes(), len(self.web.enabled())))
        self.heat.kill()
        self.assertIn("resumed", self.command("supervise", "--once"))
        self.heat.settle()
        self.assertEqual((3, 3), (self.wipes(), len(self.web.enabled())))
        self.assertComplete(stack)

    def test_looks_start_no_thread_and_finished_threads_are_dropped(self):
        if not hasattr(service, "ThreadWithCallback"):
            self.skipTest("this Heat has green threads, and forgets them by itself")
        stack = self.create(deployment(repair={}))
        self.patch(service.ThreadGroup, "max_threads", 12)
        threads = self.heat._engine.thread_group_mgr.groups[stack.id]
        before = list(threads.threads)
        for _ in range(15):
            stack.signal("box", {"action": "repair"})
        self.assertEqual(before, threads.threads)
        for _ in range(15):
            self.assertEqual("complete", stack.ask("box", "reboot", "node-001")["result"])
        self.assertComplete(stack.update(converge=True))
        self.assertComplete(stack.delete())
