"""Timeouts, dead BMCs, and what else a real MAAS does to a deployment."""

import hashlib

import ddt

from heat_plugins.tests.harness.deployment.base import SUBNET, deployment, group
from heat_plugins.tests.harness.deployment.cases import POOL
from heat_plugins.tests.harness.deployment.unkind import UnkindTestCase

STATIC = [
    {"name": "eth0", "links": [{"mode": "STATIC", "subnet": SUBNET, "ip_address": "192.0.2.50"}]}
]


def fleet(text="a", **more):
    return group(**{"count": 3, "user_data": text, "on_change": "REDEPLOY"} | more)


class Timeouts(UnkindTestCase):
    def test_no_member_starts_that_cannot_be_expected_to_finish(self):
        self.simulator.set_durations(deploy_seconds=100)
        stack = self.running(fleet(**POOL))
        self.assertFailed(stack.update(fleet("b", **POOL), timeout=4), "stopped before node-002")
        self.assertEqual(
            (1, 3, 3), (self.wipes(), len(self.hosts("Deployed")), len(self.web.enabled()))
        )
        self.assertComplete(stack.update(timeout=10))

    def test_a_machine_whose_erase_outlasts_the_timeout_stays_ours(self):
        erasing = {"count": 1, "release": {"erase": True}}
        self.simulator.set_durations(erase_seconds=200)
        stack = self.running(fleet(**erasing))
        self.assertFailed(stack.update(fleet("b", **erasing), timeout=2), "so that it stays ours")
        self.heat.advance(300)
        self.assertEqual("admin", self.simulator.machine("node-001")["owner"])
        self.assertComplete(stack.update(timeout=10))
        machine = self.simulator.machine("node-001")
        self.assertEqual(
            ("b", 1, False), (machine["user_data"], machine["erasures"], machine["freed_unerased"])
        )


@ddt.ddt
class DeadBmcs(UnkindTestCase):
    @ddt.data(0, 300)
    def test_a_replaced_machine_is_set_aside_until_it_can_be_released(self, poll):
        self.simulator.set_durations(power_poll_seconds=poll)
        stack = self.running(fleet(**POOL))
        self.simulator.hardware("bmc-fails", "node-001")
        self.assertIn(": done", self.command("members", "replace", "web", "node-001"))
        self.assertIn("Set node-001 aside", self.said(stack))
        self.assertEqual(3, len(self.web.enabled()))
        self.assertEqual(("set aside",), self.rows(stack, "phase")["node-001"])
        self.assertComplete(stack.update(fleet(count=4, **POOL)))
        self.heat.advance(poll)
        self.assertEqual(["LEAVE node-001"], self.lines(self.foretold(stack)))
        self.assertIn("Left node-001 for the next update: it cannot be released", self.said(stack))
        self.simulator.hardware("bmc-ok", "node-001")
        self.heat.advance(poll)
        self.assertEqual(["RELEASE node-001"], self.lines(self.foretold(stack)))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_a_delete_names_it_and_releases_the_others(self):
        stack = self.running(fleet())
        self.simulator.hardware("bmc-fails", "node-002")
        self.assertFailed(stack.delete(), "the BMC of node-002 does not answer")
        self.assertEqual(["node-002"], self.hosts("Deployed"))

    def test_a_deployment_that_heat_replaces_goes_on(self):
        stack = self.running(deployment())
        self.simulator.hardware("loses-power", "node-001")
        self.assertComplete(stack.mark_unhealthy("box").update())
        self.assertIn("Abandoned node-001", self.said(stack))

    def test_it_holds_up_only_its_own_machine_in_a_roll_and_a_reboot(self):
        options = {"min_count": 2, **POOL}
        stack = self.running(fleet(**options))
        self.simulator.hardware("bmc-fails", "node-001")
        self.assertFailed(
            stack.update(fleet("b", **options)), "the BMC of node-001 does not answer"
        )
        self.assertEqual((["node-002", "node-003"], 2), (self.released(), self.fewest))
        request = stack.ask("box", "reboot", all=True)
        self.assertEqual([self.simulator.machine("node-001")["system_id"]], request["not_done"])


@ddt.ddt
class RealMaas(UnkindTestCase):
    def test_a_replacement_that_would_need_the_same_address_is_refused(self):
        for kind, more in ((group, {"count": 1}), (deployment, {})):
            options = {"interfaces": STATIC, "on_change": "REPLACE", **more}
            stack = self.create(kind(**options))
            phrase = "keeps 192.0.2.50 until its replacement serves"
            self.assertIn(phrase, stack.plan(kind(user_data="b", **options)).refusal)
            self.assertRefused(phrase, stack.signal, "box", {"action": "replace", "all": True})
            self.assertComplete(stack.delete())

    def test_a_lease_from_commissioning_is_not_the_first_address(self):
        self.by_hand("node-001", "commission")
        self.heat.advance(10)
        leases = self.simulator.machine("node-001")["addresses"]
        stack = self.create(deployment(machine="node-001", bridge_all=True, address_subnet=SUBNET))
        [assigned] = self.simulator.machine("node-001")["addresses"]
        self.assertEqual(
            (assigned, 2), (stack.attribute("box", "first_address"), len({*leases} - {assigned}))
        )

    def test_a_machine_that_was_marked_broken_and_fixed_is_still_ours(self):
        template = deployment(
            distro_series="jammy", on_change="REDEPLOY", release={"erase": True}, **POOL
        )
        stack = self.running(template)
        self.by_hand("node-001", "mark_broken")
        self.by_hand("node-001", "mark_fixed")
        self.assertComplete(stack.update(converge=True))
        self.assertComplete(stack.check())
        self.assertEqual((1, "on"), (sum(self.column("installs")), self.column("power")[0]))
        self.assertEqual({"node-001": ("jammy",)}, self.rows(stack, "distro_series"))
        self.assertComplete(stack.delete())
        self.assertEqual((1, "Ready"), (self.column("erasures")[0], self.column("status")[0]))

    @ddt.data(
        ("ga-24.04", {"distro_series": "jammy"}, "min_hwe_kernel"),
        ("hwe-22.04", {"distro_series": "jammy", "hwe_kernel": "ga-22.04"}, "min_hwe_kernel"),
        ("", {"distro_series": "windows/win2016", "ephemeral": True}, "cannot run in memory"),
    )
    @ddt.unpack
    def test_what_the_deploy_would_refuse_is_refused_before_the_wipe(self, least, change, phrase):
        self.upload_disk_image()
        path = f"machines/{self.simulator.machine('node-001')['system_id']}/"
        self.simulator.call("PUT", path, {"min_hwe_kernel": least})
        stack = self.create(deployment(on_change="REDEPLOY"))
        self.assertFailed(
            stack.update(deployment(on_change="REDEPLOY", **change), insist=True), phrase
        )
        self.assertEqual(0, self.wipes())

    def test_a_series_with_a_recent_enough_kernel_is_installed(self):
        path = f"machines/{self.simulator.machine('node-001')['system_id']}/"
        self.simulator.call("PUT", path, {"min_hwe_kernel": "hwe-22.04"})
        stack = self.create(deployment(on_change="REDEPLOY"))
        self.assertComplete(
            stack.update(deployment(on_change="REDEPLOY", distro_series="jammy", ephemeral=True))
        )

    def upload_disk_image(self):
        upload = {"name": "windows/win2016", "architecture": "amd64/generic", "filetype": "ddtgz"}
        digest = {"sha256": hashlib.sha256(b"disk").hexdigest(), "size": 4}
        self.simulator.call("POST", "boot-resources/", upload | digest)
        for [file] in self.maas.world.boot_resources[-1].sets.values():
            file.received = file.size
