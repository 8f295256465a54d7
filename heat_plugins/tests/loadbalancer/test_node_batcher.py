"""Many nodes on one balancer: what they share, and what keeps them apart."""

import concurrent.futures
import dataclasses
import json
import random
import threading

import ddt
import fixtures
import testtools

from heat_plugins.core import clock, retry, shared, steps
from heat_plugins.core.errors import PluginError, RemoteError, Verdict
from heat_plugins.loadbalancer import backend, membership
from heat_plugins.tests.harness.resource_data import MemoryLedger
from heat_plugins.tests.harness.standin_balancer import StandIn

MARK = f"heat:{'a' * 36}:{'b' * 36}"
PROPS = {"port": 80, "draining_timeout": 10}
NEVER = float("inf")


def address(index):
    return f"198.18.{index // 250}.{index % 250 + 1}"


@ddt.ddt
class Batcher(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.now = 1_800_000_000.0
        self.useFixture(fixtures.MockPatchObject(clock, "now", lambda: self.now))
        self.useFixture(fixtures.FakeLogger())
        self.addCleanup(shared.forget_all)
        self.addCleanup(random.setstate, random.getstate())
        random.seed(0)
        self.pool = StandIn("web", delay=2)
        self.ledgers = {}

    def balancer(self):
        return membership.Balancer(self.pool, {"pool": "web"}, 80)

    def join(self, index, after=0, balancer=None, mark=MARK):
        entry = self.ledgers.setdefault((index, mark), MemoryLedger())
        balancer = balancer or self.balancer()
        yield from steps.pause(after)
        yield from retry.repeat(
            lambda: membership.join(balancer, PROPS, address(index), mark, entry, NEVER)
        )

    def leave(self, index):
        return membership.leave(self.balancer(), PROPS, MARK, self.ledgers[index, MARK], NEVER)

    def drive(self, work, threads=None):
        """Poll each once a second to its end. Returns the errors."""
        errors = []

        def unfinished(run):
            try:
                return not run.advance()
            except PluginError as error:
                errors.append(str(error))

        runs, started = [steps.Run(each) for each in work], self.now
        while runs:
            going = list((threads.map if threads else map)(unfinished, runs))
            runs = [run for run, goes in zip(runs, going, strict=True) if goes]
            self.now += 1
            self.assertLess(self.now - started, 2000)
        return errors

    @ddt.data(*[(spread, burst) for spread in (0, 20, 30) for burst in (0.1, 2, 3, 5)])
    @ddt.unpack
    def test_two_hundred_that_keep_arriving_share_their_reads_and_writes(self, spread, burst):
        started = self.now
        self.drive(self.join(index, index * spread / 200 // burst * burst) for index in range(200))
        self.assertEqual(200, len(self.pool.enabled()))
        self.assertLessEqual(len(self.pool.writes), 10)
        self.assertLessEqual(self.pool.listings, self.pool.polls)
        self.assertLessEqual(self.pool.polls, self.now - started)

    def test_a_lone_node_does_not_wait_for_the_window_of_an_earlier_crowd(self):
        self.drive(self.join(index, index / 4) for index in range(100))
        self.now += 10
        started = self.now
        self.drive([self.join(100)])
        self.assertLessEqual(self.pool.timeline[-1][0] - started, 2)

    def test_a_pool_of_threads_keeps_within_the_size_of_a_batch(self):
        with concurrent.futures.ThreadPoolExecutor(8) as threads:
            self.assertEqual([], self.drive(map(self.join, range(1000)), threads))
        self.assertEqual([250] * 4, [len(write) for write in self.pool.writes])

    def test_nodes_drain_together_and_leave_nothing_in_their_ledgers(self):
        self.drive(map(self.join, range(20)))
        self.assertLess(max(len(json.dumps(each)) for each in self.ledgers.values()), 150)
        self.drive(map(self.leave, range(1, 20)))
        self.assertEqual([20, 19] + [1] * 19, [len(write) for write in self.pool.writes])
        self.assertEqual({address(0): "ENABLED"}, self.pool.conditions())
        self.assertEqual(1, sum(map(bool, self.ledgers.values())))

    def test_nodes_that_go_one_to_a_write_are_not_all_listed_for_each(self):
        self.drive(map(self.join, range(200)))
        before = self.pool.listings
        self.assertEqual([], self.drive(map(self.leave, range(1, 200))))
        self.assertEqual({address(0): "ENABLED"}, self.pool.conditions())
        self.assertLessEqual(self.pool.listings - before, 10)

    def test_a_newcomer_does_not_wait_for_a_long_line_of_removals(self):
        self.drive(map(self.join, range(200)))
        started = self.now
        self.drive([*map(self.leave, range(200)), self.join(200, after=60)])
        joined = next(at for at, nodes in self.pool.timeline if address(200) in nodes)
        self.assertLess(joined - started, 120)
        self.assertGreater(self.now - started, 400)

    def test_a_node_that_becomes_anothers_while_it_waits_for_its_removal_stays(self):
        def take_last():
            yield from steps.pause(40)
            endpoint = backend.Endpoint(address(29), 80)
            theirs = dataclasses.replace(self.pool.members[endpoint], mark=MARK.replace("b", "c"))
            self.pool.members[endpoint] = theirs

        self.drive(map(self.join, range(30)))
        self.drive([*map(self.leave, range(30)), take_last()])
        self.assertEqual([address(29)], list(self.pool.conditions()))

    def test_a_draining_node_that_joins_again_gets_a_whole_drain_next_time(self):
        self.drive([self.join(0)])
        leaving = steps.Run(self.leave(0))
        while not self.ledgers[0, MARK].get("drained"):
            leaving.advance()
            self.now += 1
        leaving.cancel()
        self.drive([self.join(0, after=60)])
        self.assertEqual({address(0)}, self.pool.enabled())
        self.drive([self.leave(0)])
        (drained, _), (removed, _) = self.pool.timeline[-2:]
        self.assertGreaterEqual(removed - drained, 12)

    @ddt.data(1, 5, 60)
    def test_bad_nodes_that_the_service_does_not_name_fail_alone(self, bad):
        self.pool.refuses = set(map(address, random.sample(range(60), bad)))
        self.assertEqual(bad, len(self.drive(map(self.join, range(60)))))
        self.assertEqual(set(map(address, range(60))) - self.pool.refuses, self.pool.enabled())

    def test_a_node_that_breaks_the_service_fails_alone(self):
        def write(changes, write=self.pool.write):
            if any(change.endpoint.address == address(3) for change in changes):
                raise RemoteError("provider error", Verdict.UNCLEAR, status=500)
            return write(changes)

        self.pool.write = write
        self.assertEqual(1, len(self.drive(map(self.join, range(30)))))
        self.assertEqual(29, len(self.pool.enabled()))

    def test_a_service_that_ignores_writes_is_not_written_to_for_ever(self):
        self.pool.write = lambda changes: {}
        [error] = self.drive([self.join(0)])
        self.assertIn("does not keep the change", error)

    def test_two_engines_that_want_one_address_do_not_overwrite_each_other(self):
        first = self.balancer()
        shared.forget_all()
        second, other_mark = self.balancer(), MARK.replace("b", "c")
        work = [self.join(index, index % 5, first) for index in range(21)]
        work += [self.join(index, index % 7, second, other_mark) for index in range(20, 40)]
        [error] = self.drive(work)
        self.assertIn(f"already has a node at {address(20)}:80", error)
        self.assertEqual(40, sum(map(len, self.pool.writes)))

    def test_a_cancelled_node_waits_for_the_write_that_carries_it(self):
        writing, proceed = threading.Event(), threading.Event()

        def write(changes, write=self.pool.write):
            writing.set()
            proceed.wait()
            return write(changes)

        self.pool.write = write
        cancelled, other = steps.Run(self.join(0)), steps.Run(self.join(1))
        for run in (cancelled, other) * 2:
            run.advance()
        self.now += 1
        with concurrent.futures.ThreadPoolExecutor(2) as threads:
            threads.submit(other.advance)
            self.assertTrue(writing.wait(30))
            cancelling = threads.submit(cancelled.cancel)
            waited = not concurrent.futures.wait([cancelling], 0.1).done
            proceed.set()
        self.assertTrue(waited)
        self.assertEqual(backend.ENABLED, self.pool.conditions()[address(0)])
