"""The base of every test that runs Heat's engine in process."""

import importlib.metadata

import testtools
from heat.common import exception
from testtools import content

from heat_plugins.maas.config import section_name
from heat_plugins.sandbox.maas import Simulator
from heat_plugins.tests.harness.heat import Heat


class EngineTestCase(testtools.TestCase):
    """``self.heat`` is a fresh engine, and ``self.maas`` the simulator that its [maas] names.

    ``self.simulator`` is that simulator's controls, as in functional tests.
    """

    #: Arguments for the simulator, such as ``machines`` (none) and ``deploy_seconds``.
    maas_options = {}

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
        self.maas = self.add_maas(**self.maas_options)
        self.simulator = self.maas.control

    def add_maas(self, region=None, **options):
        """A simulator on the virtual clock, configured as [maas] or [maas:REGION]."""
        timeline = self.heat.timeline
        simulator = Simulator(clock=timeline.now, sleep=timeline.sleep, **options)
        host = f"http://{region}.maas.test" if region else "http://maas.test"
        # A request that the simulator is told to hold is the moment of the engine's death.
        self.heat.network.mount(f"{host}/", simulator.adapter(on_hold=lambda _: self.heat.kill()))
        self.heat.configure(section_name(region), url=f"{host}/MAAS", api_key=simulator.api_key)
        return simulator

    def _end(self):
        if self.heat is not None:
            self.addDetail("log", content.text_content(self.heat.log[-6000:]))
            self.heat.cleanUp()

    def skip_if_heat_leaves_locks(self):
        if int(importlib.metadata.version("openstack-heat").partition(".")[0]) <= 24:
            self.skipTest("a check or abandon in this Heat does not take a dead engine's lock")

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
