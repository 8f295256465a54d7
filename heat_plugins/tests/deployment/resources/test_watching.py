"""What users see of each machine: the members command, events and the engine's log."""

import io
import re

import mock

from heat_plugins.core.engine import bridge
from heat_plugins.deployment.resources import watching
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.deployment.cases import MachineCommandTestCase, fleet, nested
from heat_plugins.tests.harness.identity import MEMBER


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Members(MachineCommandTestCase):
    def test_list_shows_each_phase(self):
        stack = self.create(**nested(fleet("a", count=2)), name="web")
        self.simulator.set_durations(deploy_seconds=60)
        stack.update(**nested(fleet("b", count=2)), wait=False)
        self.until_reinstalling()
        self.heat.advance(20)
        first, second = self.result("members", "list", "web")
        self.assertEqual(("outer/inner/box", "node-001"), (first["resource"], first["hostname"]))
        self.assertEqual(["deploying", "in service"], [first["phase"], second["phase"]])
        self.assertIn(first["seconds"], range(20, 25))
        self.assertIn("Deploying", first["last_event"])
        watched = self.command("members", "list", "web", "--watch").splitlines()
        self.assertIn("outer/inner/box: node-002 deploying", watched)
        self.assertEqual("outer/inner/box: node-002 in service", watched[-1])
        self.assertComplete(stack, "UPDATE")

    @mock.patch.multiple(watching, MOST_READ_IN_FULL=1, MOST_WITH_EVENTS=2)
    def test_a_large_group_costs_maas_only_the_events_of_members_in_trouble(self):
        self.create(group(count=3), name="web")
        self.simulator.hardware("powered-off", "node-002")
        rows = self.result("members", "list", "web")
        self.assertEqual(["node-002"], [row["hostname"] for row in rows if row["last_event"]])

    def test_a_terminal_has_a_table_with_progress(self):
        self.heat.create(fleet("a"), name="web", wait=False)
        with mock.patch("io.StringIO", Terminal):
            screens = self.command("members", "list", "web", "--watch").split("\x1b[H\x1b[J")
        self.assertIn(f"[{'#' * 30}] CREATE_COMPLETE: 4 in service", screens[-1])
        self.assertTrue(any("4 deploying" in screen for screen in screens))

    def test_a_tenant_reads_the_log_of_their_own_machine_only(self):
        self.create(deployment(), name="theirs")
        self.heat.configure("maas", project_pools=f"{MEMBER.project_id}:default")
        self.log_in(MEMBER)
        self.simulator.fail("deployment")
        self.command(*self.present(deployment(attempts=1)), status=1)
        telling = re.search(r"Its log says: (.*?)\. MAAS says", self.stderr)[1]
        self.assertIn(telling, self.command("members", "log", "web", "NODE-002"))
        self.command("members", "log", "web", "node-001", status=1)
        self.assertIn("no member node-001", self.stderr)
        self.command("members", "list", "theirs", status=1)
        self.release_by_hand("node-002")
        self.deploy_by_hand("node-002")
        self.command("members", "log", "web", "node-002", status=1)
        self.assertIsNone(self.result("members", "list", "web")[0]["last_event"])

    def test_attributes(self):
        [member] = self.create(group(count=1)).attribute("box", "machines")
        record = self.simulator.call("GET", f"machines/{member['system_id']}/")
        self.assertEqual(
            ["default", record["boot_interface"]["mac_address"], "noble", "in service"],
            [member[name] for name in ("zone", "mac_address", "distro_series", "phase")],
        )


class Record(MachineCommandTestCase):
    def test_each_step_has_an_event_and_a_line_in_the_log(self):
        stack = self.create(fleet("a", count=1), name="web")
        stack.update(fleet("b", count=1)).update(fleet("b", count=0))
        reasons = [event.reason for event in stack.events("box") if "node-001" in event.reason]
        lines = [line for line in self.heat.log.splitlines() if "node-001" in line]
        expected = [
            "Allocated, and installing: node-001",
            "Wiping (user_data changed): node-001; asked by user admin",
            "Reinstalling (user_data changed): node-001",
            "Releasing (the template has no place for it): node-001; asked by user admin",
        ]
        self.assertEqual(expected, reasons)
        self.assertEqual(4, len(lines))
        self.assertRegex(lines[1], "^INFO .* stack web .* box: wiping node-001 .*user_data changed")

    def test_a_large_roll_names_every_machine_within_the_limit(self):
        self.simulator.reset(60, deploy_seconds=5, release_seconds=2)
        stack = self.create(fleet("a", count=60))
        before = len(stack.events())
        events = stack.update(fleet("b", count=60)).events()[before:]
        self.assertLess(len(events), bridge.MOST_EVENTS)
        named = re.findall(r"node-\d+", " ".join(event.reason for event in events))
        self.assertEqual(set(self.column("hostname")), set(named))

    def test_a_remedy_is_given_once_for_all_machines(self):
        silent = fleet("#!/bin/sh\n# never sends to %signal_url%", ready_timeout=10)
        stack = self.assertFailed(self.heat.create(silent), "node-003 is deployed", "and 1 more")
        self.assertEqual(1, stack.reason.count("the next update reinstalls"))

    def test_nested_events_show_the_path_and_the_hostname(self):
        self.command(*self.present(**nested(deployment())))
        self.assertRegex(self.stderr, r"outer/inner/box .*node-001")
        self.assertNotRegex(self.stderr, r"web-outer-\w{12}")

    def test_present_takes_over_soon_after_an_engines_death(self):
        self.simulator.set_durations(deploy_seconds=60)
        self.heat.later(10, self.heat.kill)
        began = self.heat.now()
        self.command(*self.present(fleet("a")), status=1)
        self.assertIn("run this again", self.stderr)
        self.command(*self.present(fleet("a")))
        self.assertLess(self.heat.now() - began, 180)
        self.assertEqual([1] * 4, [m["installs"] for m in self.simulator.machines("Deployed")])
