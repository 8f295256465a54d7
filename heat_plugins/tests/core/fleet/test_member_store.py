"""Members survive a reload, whatever their size and wherever a flush is cut short."""

import testtools
from hypothesis import given, settings
from hypothesis import strategies as st

from heat_plugins.core import ledger
from heat_plugins.core.errors import PluginError
from heat_plugins.core.fleet.members import MemberStore
from heat_plugins.core.steps import Run
from heat_plugins.deployment.plan.state import MemberState
from heat_plugins.tests.harness.resource_data import Crash, Store


def contents(kept):
    return {member.key: member.state for member in kept.members}


class Shards(testtools.TestCase):
    def test_five_thousand_members_are_written_in_batches(self):
        store = Store()
        kept = MemberStore(store, MemberState)
        members = [kept.add(MemberState(index, f"{index:06}")) for index in range(5000)]
        kept.flush()
        self.assertEqual(100, store.writes)
        for member in members[:50]:
            member.note(served=True)
        kept.flush()
        self.assertEqual(
            (101, contents(kept)), (store.writes, contents(MemberStore(store, MemberState)))
        )
        for member in members:
            kept.remove(member)
        kept.flush()
        self.assertEqual({}, store.values)

    def test_full_shards_are_halved_once_unless_their_members_are_named(self):
        for name, size, shards in ((None, 100, 2), (None, 300, 4), (None, 900, 4), ("a", 300, 2)):
            store = Store()
            kept = MemberStore(store, MemberState)
            for index in range(100):
                kept.add(MemberState(index, name=name, fqdn="x" * size))
            kept.flush()
            self.assertEqual(shards, len(store.values), (name, size))
            self.assertEqual(contents(kept), contents(MemberStore(store, MemberState)))

    def test_save_resumes_only_after_the_flush(self):
        kept = MemberStore(Store(), MemberState)
        saving = Run(kept.add(MemberState(0)).save(system_id="a"))
        self.assertFalse(saving.advance())
        kept.flush()
        self.assertTrue(saving.advance())

    @settings(derandomize=True, max_examples=60, deadline=None, database=None)
    @given(st.lists(st.integers(0, 9000), min_size=1, max_size=60), st.integers(0, 12))
    def test_a_split_that_is_cut_short_loses_no_member(self, sizes, writes):
        store = Store()
        kept = MemberStore(store, MemberState)
        members = [kept.add(MemberState(index)) for index in range(len(sizes))]
        kept.flush()
        before = contents(kept)
        for member, size in zip(members, sizes, strict=True):
            member.note(network={"notes": "x" * size})
        store.allowed = store.writes + writes
        try:
            kept.flush()
            before = contents(kept)
        except Crash:
            pass
        store.allowed = float("inf")
        reloaded = MemberStore(store, MemberState)
        self.assertEqual(before.keys(), contents(reloaded).keys())
        for key, entries in contents(reloaded).items():
            self.assertIn(entries, (before[key], contents(kept)[key]))
        self.assertLessEqual(max(map(len, store.values.values())), 32_000)
        for member in reloaded.members:
            reloaded.remove(member)
        reloaded.flush()
        self.assertEqual([], MemberStore(store, MemberState).members)

    def test_a_flush_that_fails_is_made_up_for_by_the_next(self):
        store = Store()
        kept = MemberStore(store, MemberState)
        saving = Run(kept.add(MemberState(0)).save(system_id="a"))
        saving.advance()
        store.allowed = 0
        self.assertRaises(Crash, kept.flush)
        self.assertFalse(saving.advance())
        store.allowed = 1
        kept.flush()
        self.assertEqual(
            (True, {"a"}),
            (
                saving.advance(),
                {m.state.system_id for m in MemberStore(store, MemberState).members},
            ),
        )

    def test_a_later_format_is_refused_rather_than_misread(self):
        error = self.assertRaises(PluginError, ledger.decode, '{"format": 2}')
        self.assertIn("upgrade heat-plugins", str(error))
