"""A supervisor that starts beside Heat waits for it, and one that cannot log in ends."""

import ddt

from heat_plugins.core import clock
from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.commands import CommandTestCase


class Enough(BaseException):
    """Ends the command, which would run for ever."""


@ddt.ddt
class TheFirstRound(CommandTestCase):
    @ddt.data(500, 503)
    def test_it_waits_for_a_heat_that_fails(self, status):
        back_at, answered = clock.now() + 600, []

        def recovering(request, send):
            if clock.now() < back_at:
                return network.reply(request, status)
            answered.append(request)
            raise Enough

        self.api.hook = recovering
        self.assertRaises(Enough, self.command, "supervise")
        self.assertEqual(1, len(answered))

    def test_a_single_round_says_that_it_failed(self):
        self.api.hook = lambda request, send: network.reply(request, 500)
        self.command("supervise", "--once", status=1)
        self.assertIn("500", self.stderr)

    def test_a_wrong_password_ends_it(self):
        self.export(OS_PASSWORD="wrong")
        self.command("supervise", status=1)
