"""The harness behaves as Heat 27 was seen to with a real API, real threads and real time."""

import concurrent.futures
import threading
import time

import requests
from heat.engine import resource

from heat_plugins.core import tasks
from heat_plugins.maas import config
from heat_plugins.tests.harness import faults, network
from heat_plugins.tests.harness.base import EngineTestCase
from heat_plugins.tests.harness.heat import EngineDied
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.probe import TYPE, probe, probe_type
from heat_plugins.tests.harness.stack import hot


class ProbeTestCase(EngineTestCase):
    def reset(self):
        super().reset()
        self.calls = []
        self.Probe = probe_type(self.calls)
        self.heat.register(TYPE, self.Probe)

    def times(self, method):
        return [at - self.heat.timeline.started for at, _, each, _ in self.calls if each == method]

    def handlers(self):
        """The handlers called since the last look, each with its physical id."""
        found = [(method, physical) for _, _, method, physical in self.calls if method != "poll"]
        self.calls.clear()
        return found


class SchedulingTest(ProbeTestCase):
    def test_a_resource_is_polled_at_once_and_then_every_second(self):
        self.assertComplete(self.heat.create(hot({"a": probe(seconds=10)})), "CREATE")
        self.assertEqual(list(range(11)), self.times("poll"))

    def test_members_keep_their_order_when_the_machine_stalls(self):
        done = []

        def member(number, stall):
            time.sleep(stall)
            done.append(number)
            yield from ()

        work = list(map(member, range(3), [0.3, 0.15, 0]))
        self.heat.timeline.call(lambda: list(tasks.run_group(work, 3, lambda: None)))
        self.assertEqual([0, 1, 2], done)

    def test_the_calls_of_for_each_overlap(self):
        both, arrivals = threading.Barrier(2), []
        steps = tasks.for_each(lambda _: arrivals.append(both.wait(60)), "ab")
        self.heat.timeline.call(lambda: list(steps))
        self.assertEqual([0, 1], sorted(arrivals))

    def test_poll_delay_spaces_the_polls(self):
        def check(probe, state):
            if not probe.poll("poll", *state):
                raise resource.PollDelay(4)
            return True

        self.Probe.check_create_complete = check
        self.heat.create(hot({"a": probe(seconds=10)}))
        self.assertEqual([0, 4, 8, 12], self.times("poll"))

    def test_independent_resources_start_one_a_second_and_gated_ones_together(self):
        self.heat.create(hot({name: probe(seconds=60) for name in "abc"}))
        self.assertEqual([0, 1, 2], self.times("create"))
        self.reset()
        self.heat.create(hot({"gate": probe(seconds=5)} | {n: probe(["gate"]) for n in "abc"}))
        self.assertEqual([0, 5, 5, 5], self.times("create"))

    def test_a_full_thread_pool_holds_up_other_stacks(self):
        self.heat.configure(executor_thread_pool_size=2)
        self.heat.create(hot({name: probe(seconds=60) for name in "ab"}), wait=False)
        self.heat.advance(5)
        self.assertComplete(self.heat.create(hot({"c": probe()})))
        self.assertEqual([0, 1, 60], self.times("create"))

    def test_stacks_take_turns(self):
        for name in "ab":
            self.heat.create(hot({name: probe(seconds=2)}), wait=False)
        self.heat.settle()
        self.assertEqual("aabbabab", "".join(name for _, name, _, _ in self.calls))

    def test_ticks_and_timers_follow_the_clock(self):
        seen = []
        self.heat.each_tick(lambda: seen.append(self.heat.elapsed))
        self.heat.later(1.5, lambda: seen.append("timer"))
        self.heat.advance(3)
        self.assertEqual([1, 1.5, "timer", 2.5, 3], seen)

    def test_waiting_in_vain_fails_the_test(self):
        self.assertRaises(AssertionError, self.heat.run_until, lambda: False, limit=60)

    def test_a_stack_times_out_after_hours(self):
        stack = self.heat.create(hot({"a": probe(seconds=10**6)}), timeout=120)
        self.assertFailed(stack, "Timed out")
        self.assertEqual([7201], self.times("cancel"))


class ActionTest(ProbeTestCase):
    def test_a_replacement_is_created_before_the_old_resource_is_deleted(self):
        stack = self.heat.create(hot({"a": probe()}))
        self.handlers()
        self.assertEqual(["a"], stack.dry_run(hot({"a": probe(fixed="x")}))["replaced"])
        self.assertComplete(stack.update(hot({"a": probe(fixed="x")})), "UPDATE")
        self.assertEqual([("create", "a-2"), ("delete", "a-1")], self.handlers())
        self.assertComplete(stack.mark_unhealthy("a").update())
        self.assertEqual([("create", "a-3"), ("delete", "a-2")], self.handlers())

    def test_resource_in_error_is_retried_five_times(self):
        self.assertFailed(self.heat.create(hot({"a": probe(error="in error")})))
        self.assertEqual(6, len(self.times("create")))

    def test_siblings_of_a_failed_resource_run_on(self):
        stack = self.heat.create(hot({"a": probe(seconds=5, error="no"), "b": probe(seconds=60)}))
        self.assertFailed(stack, "no")
        self.assertEqual("CREATE_IN_PROGRESS", stack["b"].status)
        self.heat.settle()
        self.assertEqual("CREATE_COMPLETE", stack["b"].status)

    def test_only_a_converging_update_looks_for_drift(self):
        stack = self.heat.create(hot({"a": probe(value="x")}))
        self.handlers()
        stack.update()
        self.assertEqual([], self.handlers())
        stack.update(converge=True)
        self.assertEqual([("look", "a-1"), ("update", "a-1")], self.handlers())

    def test_check_suspend_resume_and_signal_reach_the_resource(self):
        stack = self.heat.create(hot({"a": probe()}), user=MEMBER)
        self.assertComplete(stack.check(), "CHECK")
        self.assertComplete(stack.suspend(), "SUSPEND")
        self.assertComplete(stack.resume(), "RESUME")
        stack.signal("a", {"n": 1})
        self.heat.settle()
        self.assertEqual(
            ["create", "check", "suspend", "resume", "signal {'n': 1} as ['member', 'reader']"],
            [method for method, _ in self.handlers()],
        )

    def test_a_failed_update_rolls_back(self):
        stack = self.heat.create(hot({"a": probe()}))
        stack.update(hot({"a": probe(), "b": probe(error="no")}), rollback=True)
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual(["a"], [each.name for each in stack.resources])

    def test_cancel_fails_the_stack_at_once_and_the_resource_polls_on(self):
        stack = self.heat.create(hot({"a": probe(seconds=30)}), wait=False)
        self.heat.advance(3)
        self.assertRefused("Cancelling update", stack.cancel, rollback=True)
        self.assertFailed(stack.cancel())
        self.heat.settle()
        self.assertEqual(30, self.times("poll")[-1])
        self.assertEqual([], self.times("cancel"))

    def test_delete_during_create_cancels_and_deletes_five_seconds_later(self):
        stack = self.heat.create(hot({"a": probe(seconds=600)}), wait=False)
        self.heat.advance(10)
        self.assertComplete(stack.delete(), "DELETE")
        self.assertEqual(([11], [15]), (self.times("cancel"), self.times("delete")))

    def test_update_during_create_waits_for_it(self):
        stack = self.heat.create(hot({"a": probe(seconds=30)}), wait=False)
        self.heat.advance(3)
        self.assertComplete(stack.update(hot({"a": probe(value="x")})))
        self.assertEqual((1, [30]), (len(self.times("preempt")), self.times("update")))

    def test_abandon_and_adopt_call_no_handler(self):
        template = hot({"a": probe(value="x")})
        data = self.heat.create(template).abandon()
        stack = self.assertComplete(self.heat.create(template, adopt=data), "ADOPT")
        self.assertEqual([("create", "a-1")], self.handlers())
        self.assertEqual(("a-1", {"value": "x"}), (stack["a"].id, stack["a"].data))

    def test_groups_nest_with_files_parameters_and_an_environment(self):
        inner = hot(
            {"a": probe(seconds=60, value={"get_param": "word"})},
            outputs={"shown": {"get_attr": ["a", "show", "value"]}},
            parameters={"word": {"type": "string"}},
        )
        member = {"type": "My::Member", "properties": {"word": {"get_param": "word"}}}
        group = {
            "type": "OS::Heat::ResourceGroup",
            "properties": {"count": 2, "resource_def": member},
        }
        stack = self.heat.create(
            hot({"g": group}, {"all": {"get_attr": ["g", "shown"]}}, {"word": {"type": "string"}}),
            parameters={"word": "one"},
            environment={"resource_registry": {"My::Member": "inner.yaml"}},
            files={"inner.yaml": inner},
        )
        self.assertEqual({"all": ["one", "one"]}, self.assertComplete(stack).outputs)
        self.assertEqual({"all": ["two", "two"]}, stack.update(parameters={"word": "two"}).outputs)
        self.assertEqual({"value": "two"}, stack.nested("g").nested("1").attribute("a", "show"))
        self.assertComplete(stack.delete())
        self.assertEqual(2, len(self.times("delete")))

    def test_events_and_log_tell_of_a_failure(self):
        stack = self.heat.create(hot({"a": probe(error="it broke")}))
        self.assertEqual(
            ["CREATE_IN_PROGRESS", "CREATE_FAILED"], [each.status for each in stack.events("a")]
        )
        self.assertIn("it broke", stack.events("a")[-1].reason)
        self.assertIn("it broke", self.heat.log)

    def test_oversized_resource_data_fails_the_test(self):
        template = hot({"a": probe(value="x" * 33000)})
        self.assertIn("32 KB", str(self.assertRaises(AssertionError, self.heat.create, template)))

    def test_validation_names_a_bad_property(self):
        self.assertRefused("colour", self.heat.validate, hot({"a": probe(colour="red")}))


class AccessTest(ProbeTestCase):
    def test_a_member_cannot_see_another_project(self):
        self.assertRefused("not be found", self.heat.create(hot({})).delete, user=MEMBER)

    def test_the_policy_file_counts_for_registered_types_only(self):
        self.heat.catalog["compute"] = "http://nova.test"
        flavor = hot({"f": {"type": "OS::Nova::Flavor", "properties": {"ram": 1, "vcpus": 1}}})
        self.assertRefused("not authorized", self.heat.validate, flavor, user=MEMBER)
        self.heat.set_policy(
            {"resource_types:OS::Nova::Flavor": "@", f"resource_types:{TYPE}": "!"}
        )
        self.heat.validate(flavor, user=MEMBER)
        self.assertComplete(self.heat.create(hot({"a": probe()}), user=MEMBER))


class DeathTest(ProbeTestCase):
    def half_made(self):
        stack = self.heat.create(hot({"a": probe(seconds=60)}), wait=False)
        self.heat.advance(10)
        self.heat.kill()
        self.handlers()
        return stack

    def test_stack_and_resource_stay_in_progress_and_locked(self):
        stack = self.half_made()
        self.heat.advance(600)
        self.assertEqual([], self.calls)
        self.assertEqual("CREATE_IN_PROGRESS", stack.status)
        self.assertEqual(("CREATE_IN_PROGRESS", True), (stack["a"].status, stack["a"].locked))

    def test_delete_finds_the_saved_id_after_about_twenty_seconds(self):
        self.assertComplete(self.half_made().delete(), "DELETE")
        self.assertAlmostEqual(20, self.times("delete")[0] - 10, delta=5)
        self.assertEqual([("delete", "a-1")], self.handlers())

    def test_an_unchanged_update_replaces_it_and_the_next_deletes_the_old_one(self):
        stack = self.assertComplete(self.half_made().update())
        self.assertEqual([("create", "a-2")], [h for h in self.handlers() if h[0] != "preempt"])
        stack.update()
        self.assertEqual([("delete", "a-1")], self.handlers())

    def test_without_replacement_an_unchanged_update_runs_no_handler(self):
        self.Probe.needs_replace_failed = lambda probe: False
        self.assertComplete(self.half_made().update())
        self.assertEqual([], [h for h in self.handlers() if h[0] != "preempt"])

    def test_check_completes_a_half_made_resource(self):
        self.skip_if_heat_leaves_locks()
        stack = self.assertComplete(self.half_made().check())
        self.assertEqual("CHECK_COMPLETE", stack["a"].status)


class Recorder:
    def __init__(self):
        self.paths = []

    def send(self, request, **options):
        self.paths.append(request.path_url)
        return network.reply(request, 200)


class NetworkTest(ProbeTestCase):
    def reset(self):
        super().reset()
        self.service = Recorder()
        self.heat.network.mount("http://service.test/", self.service)

    def die_after(self, path):
        faults.DeathAfter(self.heat, lambda request: request.path_url == path)

    def test_nothing_is_saved_or_sent_after_death_in_a_pool_thread(self):
        def create(probe):
            probe.data_set("before", "yes")
            try:
                with concurrent.futures.ThreadPoolExecutor(1) as pool:
                    list(pool.map(requests.post, [f"http://service.test/{n}" for n in "123"]))
            finally:
                probe.data_set("after", "yes")
                requests.post("http://service.test/tidy")

        self.Probe.handle_create = create
        self.die_after("/2")
        stack = self.heat.create(hot({"a": probe()}))
        self.assertEqual(["/1", "/2"], self.service.paths)
        self.assertEqual([200, None], [each.status for each in self.heat.network.sent])
        self.assertEqual(("CREATE_IN_PROGRESS", {"before": "yes"}), (stack.status, stack["a"].data))
        self.assertEqual((1, True), (self.heat.deaths, stack["a"].locked))

    def test_the_clock_waits_for_pool_work_that_outlasts_a_poll(self):
        def work():
            time.sleep(0.05)
            requests.post("http://service.test/1")

        pool = concurrent.futures.ThreadPoolExecutor(1)
        self.addCleanup(pool.shutdown)
        self.Probe.handle_create = lambda probe: pool.submit(work)
        self.Probe.check_create_complete = lambda probe, future: future.done()
        self.assertComplete(self.heat.create(hot({"a": probe()})))
        self.assertEqual((0, 1), (self.heat.elapsed, len(self.heat.network.sent)))

    def test_death_during_validation_leaves_the_call_unanswered(self):
        self.Probe.validate = lambda probe: requests.get("http://service.test/1").close()
        self.die_after("/1")
        self.assertRaises(EngineDied, self.heat.create, hot({"a": probe()}))
        self.assertEqual([], self.heat.call("list_stacks"))

    def test_an_error_in_a_hook_fails_the_test(self):
        self.Probe.handle_create = lambda probe: requests.get("http://service.test/1")
        self.heat.network.intercept(lambda request, send: 1 / 0)
        self.assertRaises(ZeroDivisionError, self.heat.create, hot({"a": probe()}))

    def test_a_host_that_is_not_mounted_refuses_connections(self):
        self.Probe.handle_create = lambda probe: requests.get("http://other.test/")
        self.assertFailed(self.heat.create(hot({"a": probe()})), "Connection refused")


class MaasTest(ProbeTestCase):
    maas_options = {"machines": 1}

    def test_each_region_has_its_simulator_and_a_held_request_kills_the_engine(self):
        def allocate(probe):
            url = config.settings(probe.properties["value"]).url
            requests.post(f"{url}/api/2.0/machines/?op=allocate")

        self.Probe.handle_create = allocate
        self.Probe.check_create_complete = lambda probe, state: True
        east = self.add_maas("east").control
        east.fault("hold-after", op="allocate")
        self.assertComplete(self.heat.create(hot({"a": probe()})))
        self.assertEqual((1, 0), (len(self.simulator.journal()), len(east.journal())))
        self.assertTrue(self.heat.create(hot({"a": probe(value="east")})).in_progress)
        self.assertEqual((1, 1), (self.heat.deaths, len(east.journal())))
