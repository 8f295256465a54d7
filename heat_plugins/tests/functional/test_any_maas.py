"""The tests that are meant for any MAAS do run on one that is unlike the sandbox's."""

import os
import subprocess
import sys

import mock
import testtools

from heat_plugins.sandbox.maas import API_KEY, Server, Simulator, control_client
from heat_plugins.tests.functional import base

TESTS = (
    "test_deployments.Sharing.test_more_stacks_than_machines_race_for_them",
    "test_deployments.Sharing.test_mistakes_name_their_cause_and_leave_nothing_allocated",
    "test_import.ImportTest",
)


def make_unlike_the_default(control, ready):
    """Give an empty simulator other networks, names and images, and machines that are not free."""
    call = control.call
    dhcp = {"primary_rack": call("GET", "fabrics/0/vlans/0/")["primary_rack"], "dhcp_on": "true"}
    call("PUT", "fabrics/0/vlans/0/", {"dhcp_on": "false"})
    call("DELETE", "subnets/1/?force=true")
    call("PUT", "fabrics/0/", {"name": "basement"})
    call("POST", "subnets/", {"cidr": "198.51.100.0/25", "gateway_ip": "198.51.100.1"})
    call("POST", "subnets/", {"cidr": "203.0.113.0/24"})
    leases = {"type": "dynamic", "start_ip": "198.51.100.100", "end_ip": "198.51.100.120"}
    call("POST", "ipranges/", leases)
    call("PUT", "fabrics/0/vlans/0/", dhcp)
    call("POST", "maas/?op=set_config", {"name": "default_distro_series", "value": "jammy"})
    for image in call("GET", "boot-resources/"):
        if image["name"] == "ubuntu/noble":
            call("DELETE", f"boot-resources/{image['id']}/")
    # The smallest, so MAAS offers it first.
    control.add_machines(hostname="no-bmc", power_type="manual", cpu_count=1)
    control.add_machines(hostname="payroll", status="Deployed", distro_series="jammy")
    control.add_machines(hostname="scrap", status="Broken")
    for number in range(ready):
        place = {"zone": "hall-a", "pool": ("lab", "members")[number % 2]}
        control.add_machines(hostname=f"r{9 - number}u4", cpu_count=32 - number, nics=1, **place)


class AnotherMaas(testtools.TestCase):
    def test_the_tests_run_there_and_leave_it_as_it_was(self):
        simulator = Simulator(deploy_seconds=0, release_seconds=0)
        control = simulator.control
        make_unlike_the_default(control, ready=2)
        found, theirs = control.snapshot(), control.machine("payroll")

        # With no operations, the control API answers 404, as a real MAAS would.
        with Server(simulator) as server, mock.patch.object(control_client, "OPERATIONS", ()):
            done = subprocess.run(
                [sys.executable, "-m", "unittest", "-v", *(f"{__package__}.{t}" for t in TESTS)],
                env=os.environ
                | dict.fromkeys(("MAAS_URL", "HEAT_PLUGINS_WIPE_MAAS"), server.url)
                | {
                    "MAAS_API_KEY": API_KEY,
                    "HEAT_PLUGINS_SANDBOX": str(base.shared_sandbox().directory),
                    "no_proxy": "127.0.0.1",
                },
                capture_output=True,
                text=True,
                timeout=600,
            )

        # After a skip, the last line is "OK (skipped=1)".
        self.assertRegex(done.stderr, rf"Ran {len(TESTS)} tests in \S+\s+OK\n")
        self.assertEqual((found, theirs), (control.snapshot(), control.machine("payroll")))
        installs = {each["hostname"]: each["installs"] for each in control.machines()}
        self.assertEqual({"no-bmc": 0, "payroll": 0, "scrap": 0, "r9u4": 2, "r8u4": 2}, installs)
