"""Members survive a reload, whatever their size and wherever a flush is cut short."""

import testtools
from hypothesis import given, settings
from hypothesis import strategies as st

from heat_plugins.core import ledger
from heat_plugins.core.errors import PluginError
from heat_plugins.core.steps import Run
from heat_plugins.deployment.roster import Roster


class Crash(Exception):
    pass


class Store:
    def __init__(self):
        self.values, self.writes, self.allowed = {}, 0, float("inf")

    def data(self):
        return dict(self.values)

    def data_set(self, key, value, redact=False):
        self._write()
        self.values[key] = value

    def data_delete(self, key):
        self._write()
        return self.values.pop(key, None) is not None

    def _write(self):
        if self.writes >= self.allowed:
            raise Crash
        self.writes += 1


def contents(roster):
    return {member.key: member.entries for member in roster.members}


class Shards(testtools.TestCase):
    def test_five_thousand_members_are_written_in_batches(self):
        store = Store()
        roster = Roster(store)
        members = [roster.add(index, id=f"{index:06}") for index in range(5000)]
        roster.flush()
        self.assertEqual(100, store.writes)
        for member in members[:50]:
            member.note(complete=True)
        roster.flush()
        self.assertEqual((101, contents(roster)), (store.writes, contents(Roster(store))))
        for member in members:
            roster.remove(member)
        roster.flush()
        self.assertEqual({}, store.values)

    def test_save_resumes_only_after_the_flush(self):
        roster = Roster(Store())
        saving = Run(roster.add(0).save(id="a"))
        self.assertFalse(saving.advance())
        roster.flush()
        self.assertTrue(saving.advance())

    @settings(derandomize=True, max_examples=60, deadline=None, database=None)
    @given(st.lists(st.integers(0, 9000), min_size=1, max_size=60), st.integers(0, 12))
    def test_a_split_that_is_cut_short_loses_no_member(self, sizes, writes):
        store = Store()
        roster = Roster(store)
        members = [roster.add(index) for index in range(len(sizes))]
        roster.flush()
        before = contents(roster)
        for member, size in zip(members, sizes, strict=True):
            member.note(network="x" * size)
        store.allowed = store.writes + writes
        try:
            roster.flush()
            before = contents(roster)
        except Crash:
            pass
        store.allowed = float("inf")
        reloaded = Roster(store)
        self.assertEqual(before.keys(), contents(reloaded).keys())
        for key, entries in contents(reloaded).items():
            self.assertIn(entries, (before[key], contents(roster)[key]))
        self.assertLessEqual(max(map(len, store.values.values())), 32_000)
        for member in reloaded.members:
            reloaded.remove(member)
        reloaded.flush()
        self.assertEqual([], Roster(store).members)

    def test_a_flush_that_fails_is_made_up_for_by_the_next(self):
        store = Store()
        roster = Roster(store)
        saving = Run(roster.add(0).save(id="a"))
        saving.advance()
        store.allowed = 0
        self.assertRaises(Crash, roster.flush)
        self.assertFalse(saving.advance())
        store.allowed = 1
        roster.flush()
        self.assertEqual((True, {"a"}), (saving.advance(), Roster(store).system_ids()))

    def test_a_later_format_is_refused_rather_than_misread(self):
        error = self.assertRaises(PluginError, ledger.decode, '{"format": 2}')
        self.assertIn("upgrade heat-plugins", str(error))
