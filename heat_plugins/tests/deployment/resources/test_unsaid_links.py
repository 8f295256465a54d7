"""An entry of ``interfaces`` that leaves out ``links``, for an interface that has an address."""

import mock

from heat_plugins.maas.network import topology
from heat_plugins.tests.harness.deployment.base import deployment
from heat_plugins.tests.harness.deployment.cases import CareTestCase

SECOND = {"name": "eth1", "links": [{"subnet": "192.0.2.0/24"}]}


def with_boot_interface(**entry):
    interfaces = [{"name": "eth0", "mtu": 1400, **entry}, SECOND]
    return deployment(machine="node-001", interfaces=interfaces, on_change="REDEPLOY")


class UnsaidLinks(CareTestCase):
    def test_it_is_refused_before_a_wipe(self):
        stack = self.create(deployment(machine="node-001", on_change="REDEPLOY"))
        self.assertRefused("eth0 of node-001 has an address", stack.update, with_boot_interface())
        self.assertComplete(stack.update(with_boot_interface(links=[])))
        self.assertEqual(1, self.wipes())

    def test_a_machine_that_an_earlier_release_installed_does_not_look_changed(self):
        with mock.patch.object(topology, "refuse_unsaid_losses"):
            stack = self.create(with_boot_interface())
        self.assertComplete(stack.update(with_boot_interface(), converge=True))
        self.assertComplete(stack.update(with_boot_interface(links=[])))
        self.assertComplete(stack.check())
        self.assertEqual(0, self.wipes())
