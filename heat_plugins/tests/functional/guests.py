"""The base of the tests on guests."""

import functools
import re

from testtools import content

from heat_plugins.sandbox.services.guests import Guests
from heat_plugins.tests.functional import base

ADDRESS = "198.51.100.80"


class GuestTest(base.FunctionalTest):
    services = ("maas", "swift", "octavia", "guests", "haproxy")
    machines = 6
    # In the shared one, every service would restart to enter the namespace, and again to leave.
    find_sandbox = staticmethod(functools.cache(base.temporary_sandbox))

    def setUp(self):
        if base.real_maas()["maas_url"]:
            self.skipTest("guests are the simulator's machines, and this MAAS is real")
        super().setUp()
        self.guests = self.sandbox.get(Guests)
        # Left alone, it would poll the simulator for the rest of the run.
        self.addCleanup(self.sandbox.stop, "guests")
        self.addOnException(self._attach_consoles)
        self.octavia.set_delay(0.2)

    def remove_afterwards(self, balancers, pool):
        """Or a later test in this sandbox would find the balancer's address in use."""
        self.addCleanup(balancers.wait, pool.load_balancer)
        self.addCleanup(balancers.api.delete, f"/loadbalancers/{pool.load_balancer}?cascade=true")
        self.addCleanup(balancers.wait, pool.load_balancer)

    def _attach_consoles(self, exc_info):
        for path in (self.guests.log, *self.guests.data.glob("*/console.log")):
            text = path.read_text(errors="replace")
            # Heat's agent logs the signed URL that it signals to.
            text = re.sub(r"\?\S+", "?...", text)[-1000:]
            self.addDetail(str(path), content.text_content(text))
