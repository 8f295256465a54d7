"""The width of allocations, and the simulator's times that it answers to."""

import concurrent.futures
import contextlib
import heapq
import threading

import fixtures
import testtools

from heat_plugins.core import clock
from heat_plugins.core.errors import RemoteError, Verdict
from heat_plugins.maas.api import throttle
from heat_plugins.maas.api.throttle import Throttle
from heat_plugins.sandbox.maas.latency import Region


def write(op, now):
    return {"method": "POST", "path": "machines/", "op": op, "time": now}


class Latency(testtools.TestCase):
    def play(self, op, width, processes=1, by_admin=False):
        """Seconds and conflicts for 32 writes, as they were measured on a real MAAS."""
        region, senders, conflicts = Region("real", processes), [0.0] * width, 0
        for _ in range(32):
            now = heapq.heappop(senders)
            conflicts += region.conflicts(write(op, now))
            seconds = region.seconds(write(op, now), now, by_admin=by_admin)
            heapq.heappush(senders, now + seconds + 1e-6)
        return round(max(senders)), conflicts

    def test_allocations_that_overlap_take_longer_and_one_conflicts(self):
        self.assertEqual((9, 0), self.play("allocate", 1))
        self.assertEqual((13, 1), self.play("allocate", 8))

    def test_annotations_gain_little_by_overlapping(self):
        self.assertEqual((9, 0), self.play("set_workload_annotations", 1))
        self.assertEqual((7, 0), self.play("set_workload_annotations", 8))

    def test_deploys_do_not_overlap_and_an_admins_cost_twice_as_much(self):
        for op, by_admin, alone, crowded in (
            ("deploy", True, 1.31, 1.42),
            ("deploy", False, 0.63, 0.62),
            ("release", True, 0.32, 0.26),
            (None, True, 1.19, 1.19),
        ):
            for width, measured in ((1, alone), (8, crowded)):
                seconds, _ = self.play(op, width, by_admin=by_admin)
                self.assertEqual(round(32 * measured), seconds, (op, by_admin, width))

    def test_more_processes_share_deploys_but_not_allocations(self):
        self.assertEqual((5, 0), self.play("deploy", 8, processes=4))
        self.assertEqual((13, 1), self.play("allocate", 8, processes=4))

    def test_a_read_holds_up_the_process_too(self):
        region, listing = Region("real"), {"method": "GET", "path": "machines/", "op": None}
        region.seconds(listing | {"records": 0}, 0)
        self.assertAlmostEqual(0.25 + 0.63, region.seconds(write("deploy", 0), 0))

    def test_there_is_at_least_one_process(self):
        self.assertRaises(ValueError, Region, "real", 0)


class Width(testtools.TestCase):
    """Eight senders, on a clock that moves only when every one of them is waiting."""

    def play(self, reply, count=200):
        """``reply`` takes a request's number and the time, and gives its seconds or an error."""
        self.now, self.throttle = 0.0, Throttle(10)
        self.useFixture(fixtures.MockPatchObject(clock, "now", lambda: self.now))
        under_way, crowds, lock = [], [], threading.Lock()

        def request():
            with lock:
                outcome = reply(len(crowds), self.now)
                seconds = 1 if isinstance(outcome, Exception) else outcome
                heapq.heappush(
                    under_way, (self.now + seconds, len(crowds), end := threading.Event())
                )
                crowds.append(len(under_way))
            end.wait(60)
            if isinstance(outcome, Exception):
                raise outcome

        def all_wait(left):
            with self.throttle._changed, lock:
                queued, sent = len(self.throttle._queue), len(self.throttle._crowds)
                full = not queued or sent >= self.throttle.width
                return full and sent == len(under_way) and sent + queued == min(left, 8)

        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            futures = [pool.submit(self.throttle.send, request) for _ in range(count)]
            while left := sum(not future.done() for future in futures):
                if all_wait(left):
                    self.now, _, end = heapq.heappop(under_way)
                    end.set()
                else:
                    threading.Event().wait(0.0005)
        self.errors = [future.exception() for future in futures if future.exception()]
        return crowds

    def test_it_stays_near_one_where_allocations_only_collide(self):
        region = Region("real")
        crowds = self.play(lambda _, now: region.seconds(write("allocate", now), now))
        self.assertLessEqual(max(crowds), 3)
        self.assertGreater(crowds.count(1), 0.9 * len(crowds))

    def test_it_widens_where_overlap_is_free(self):
        self.assertEqual({8}, set(self.play(lambda *_: 1)[20:190]))

    def test_it_narrows_when_maas_slows(self):
        crowds = self.play(lambda number, _: 1 if number < 50 else 5)
        self.assertEqual(8, crowds[49])
        self.assertEqual(1, min(crowds[50:100]))

    def test_a_conflict_narrows_it_and_is_sent_again(self):
        conflict = RemoteError("a conflict", Verdict.RETRY, status=409)
        crowds = self.play(lambda number, _: conflict if number == 50 else 1)
        self.assertEqual((201, []), (len(crowds), self.errors))
        self.assertEqual(1, min(crowds[50:70]))

    def test_a_conflict_that_we_did_not_cause_is_the_callers_to_judge(self):
        conflict = RemoteError("a conflict", Verdict.RETRY, status=409)
        self.assertEqual([1], self.play(lambda *_: conflict, count=1))
        self.assertEqual([conflict], self.errors)

    def test_a_request_that_hangs_holds_back_only_the_next(self):
        allocations, sent, answered = Throttle(10), threading.Event(), threading.Event()
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            hanging = pool.submit(allocations.send, lambda: sent.set() or answered.wait(60))
            sent.wait(60)
            with fixtures.MockPatchObject(throttle, "STUCK", 0.01):
                self.assertEqual("second", allocations.send(lambda: "second"))
            with fixtures.MockPatchObject(throttle, "STUCK", 600):
                third = pool.submit(allocations.send, lambda: hanging.done())
                self.assertFalse(third.result())
            answered.set()
        self.assertTrue(hanging.result())

    def test_the_wait_for_one_of_the_clients_slots_does_not_narrow_it(self):
        now, waits = [0.0], [0, 60]

        class Slot(contextlib.nullcontext):
            def __enter__(self):
                now[0] += waits.pop(0)

        self.useFixture(fixtures.MockPatchObject(clock, "now", lambda: now[0]))
        allocations = Throttle(10, Slot())
        allocations.send(lambda: None)
        allocations.send(lambda: None)
        # The time of a lone request is the measure for all others.
        self.assertEqual(throttle.NOISE, allocations._alone)
