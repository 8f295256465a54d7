"""A member's history is the events that name it."""

import testtools

from heat_plugins.core.fleet.history import History
from heat_plugins.dashboard import history


class Names(testtools.TestCase):
    def test_a_name_is_found_in_the_ranges_that_a_large_group_writes(self):
        everyone = [f"{stem}-{number}" for stem in ("web", "old-web") for number in range(1, 200)]
        named = everyone[4:120] + everyone[150:151] + everyone[-3:]
        written = History()
        for name in named:
            written.add("Installing", name)
        [event] = written.events(0)
        self.assertIn("..", event)
        self.assertEqual(named, [name for name in everyone if history.names(event, name)])

    def test_a_part_of_another_name_is_not_the_name(self):
        self.assertTrue(history.names("Releasing: db, web", "db"))
        self.assertFalse(history.names("Releasing: db-2, old-db, dbx", "db"))
