"""Machines that signal when they are ready, and serve behind a load balancer."""

from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.cases import SERVING, ServiceTestCase


class Readiness(ServiceTestCase):
    def test_a_machine_joins_once_it_has_signalled_and_leaves_before_it_is_released(self):
        stack = self.create(deployment(**SERVING))
        self.assertEqual({stack.attribute("box", "first_address")}, self.web.enabled())
        self.assertNotIn("temp_url_sig", str(stack.events()) + self.heat.log)
        self.assertComplete(stack.delete())
        (drained, _), (left, _) = self.web.timeline[-2:]
        released = next(c["time"] for c in self.simulator.timeline() if c["to"] == "Releasing")
        self.assertTrue(drained + 5 <= left < released)
        self.assertEqual(
            (set(), {}, {}), (self.wrongly_enabled, self.web.members, self.swift.containers)
        )

    def test_silence_fails_and_an_update_waits_again_without_a_reinstall(self):
        self.bodies["node-001"] = None
        stack = self.assertFailed(
            self.heat.create(deployment(**SERVING)), "node-001", "did not signal"
        )
        self.assertEqual({}, self.web.members)
        del self.bodies["node-001"]
        self.assertComplete(stack.update())
        self.assertEqual([1, 0, 0], self.column("installs"))

    def test_a_failure_signal_gives_its_reason_and_uses_an_attempt(self):
        self.bodies["node-001"] = b'{"status": "failure", "reason": "no disk"}'
        self.assertFailed(self.heat.create(deployment(**SERVING)), "FAILURE: no disk").delete()
        self.signalled.clear()
        self.create(deployment(**SERVING, attempts=2))
        self.assertEqual(["node-002"], self.hosts("Deployed"))

    def test_an_earlier_installs_signal_does_not_count(self):
        stack = self.create(deployment(**SERVING))
        [earlier] = self.signalled
        self.bodies["node-001"] = None
        self.heat.later(40, lambda: self.swift.signal(earlier))
        wanted = deployment(**SERVING, distro_series="jammy", on_change="REDEPLOY")
        self.assertFailed(stack.update(wanted), "did not signal")


class Serving(ServiceTestCase):
    machines = 12

    def test_targets_change_in_place_and_the_new_one_serves_before_the_old_drains(self):
        stack = self.create(group(count=2, **SERVING))
        targets = [{"pool": "api", "port": 80, "weight": 7}]
        self.assertComplete(stack.update(group(count=2, **SERVING | {"load_balancers": targets})))
        api = self.balancers.pool("api")
        self.assertEqual(({}, 2), (self.web.members, len(api.enabled())))
        drained = next(t for t, nodes in self.web.timeline if "DRAINING" in nodes.values())
        self.assertLess(api.timeline[0][0], drained)
        self.assertEqual(2, sum(self.column("installs")))

    def test_shrinking_and_suspending_drain_first(self):
        stack = self.create(group(count=3, **SERVING))
        self.assertComplete(stack.update(group(count=2, **SERVING)))
        self.assertComplete(stack.suspend())
        self.assertEqual({}, self.web.members)
        self.assertComplete(stack.resume())
        self.assertEqual(set(stack.attribute("box", "first_addresses")), self.web.enabled())
        self.assertEqual(set(), self.wrongly_enabled)

    def test_check_and_converge_see_a_node_removed_by_hand(self):
        stack = self.create(group(count=2, **SERVING))
        self.web.members.popitem()
        self.assertFailed(stack.check(), "missing")
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(2, len(self.web.enabled()))

    def test_a_roll_with_a_crash_and_a_failed_install_never_drops_traffic(self):
        def template(series):
            return group(
                count=12, distro_series=series, max_in_flight=3, on_change="REDEPLOY", **SERVING
            )

        stack = self.create(template("jammy"))
        self.enabled_counts.clear()
        self.simulator.fail("deployment", stack.attribute("box", "hostnames")[7])
        stack.update(template("noble"), wait=False)
        self.heat.run_until(lambda: sum(self.column("installs")) > 16)
        self.heat.kill()
        self.assertFailed(stack.update(), "Installation failed")
        self.assertComplete(stack.update())
        self.assertEqual((9, set()), (min(self.enabled_counts), self.wrongly_enabled))
        self.assertEqual(
            (["noble"] * 12, 25), (self.column("distro_series"), sum(self.column("installs")))
        )
        self.assertEqual(12, len(self.web.enabled()))
