"""One ownership check serves all the threads of a group."""

import gc
import itertools

import mock
import testtools

from heat_plugins.deployment.apply.ownership import OwnershipCheck
from heat_plugins.deployment.plan.state import Member, MemberState
from heat_plugins.maas.api import machines


def member(number):
    return Member(None, number, 0, MemberState(number, f"m{number}"))


class Threads(testtools.TestCase):
    def test_a_member_can_arrive_during_a_garbage_collection_in_confirm(self):
        """A collection runs finalizers, and any of those lets another thread in."""
        check, later = OwnershipCheck(None, "mark"), map(member, itertools.count(5000))
        for number in range(5000):
            check.expect(member(number))

        def arrive(phase, info):
            check.expect(next(later))

        self.addCleanup(gc.set_threshold, *gc.get_threshold())
        with mock.patch.object(machines, "by_ids", return_value=[]) as asked:
            gc.callbacks.append(arrive)
            self.addCleanup(gc.callbacks.remove, arrive)
            gc.set_threshold(100)
            check.confirm(member(0))
        self.assertEqual({f"m{number}" for number in range(101)}, set(asked.call_args.args[1]))
