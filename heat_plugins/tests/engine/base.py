"""The base of every test that runs Heat's engine in process."""

import testtools
from heat.common import exception
from testtools import content

from heat_plugins.tests.engine.harness import Heat


class EngineTestCase(testtools.TestCase):
    """``self.heat`` is a fresh engine."""

    def setUp(self):
        super().setUp()
        self.heat = None
        self.addCleanup(self._end)
        self.reset()

    def reset(self):
        """Start again with nothing. Extend this, not ``setUp``, with what a sweep's runs need."""
        if self.heat is not None:
            self.heat.cleanUp()
        self.heat = Heat()
        self.heat.setUp()

    def _end(self):
        if self.heat is not None:
            self.addDetail("log", content.text_content(self.heat.log[-6000:]))
            self.heat.cleanUp()

    def assertComplete(self, stack, action=None):
        """The stack's last action, which must be ``action`` if that is given, succeeded."""
        expected = f"{action or stack.status.split('_')[0]}_COMPLETE"
        self.assertEqual(expected, stack.status, stack.reason)
        return stack

    def assertFailed(self, stack, *phrases):
        """The stack's last action failed, for a reason that holds every phrase."""
        self.assertTrue(stack.status.endswith("_FAILED"), stack)
        for phrase in phrases:
            self.assertIn(phrase, stack.reason)
        return stack

    def assertRefused(self, phrase, action, *args, **kwargs):
        """Heat refuses the call with this phrase in its message. Returns the message."""
        try:
            result = action(*args, **kwargs)
        except exception.HeatException as error:
            self.assertIn(phrase, str(error))
            return str(error)
        raise self.failureException(f"not refused: {result}")
