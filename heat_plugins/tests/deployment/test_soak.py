"""Random operations, slips, crashes, faults and hand edits over several stacks.

HEAT_PLUGINS_SOAK=N runs seeds 0 to N-1, and HEAT_PLUGINS_SOAK=FIRST-LAST those.
"""

import collections
import contextlib
import dataclasses
import random
import sys

import mock
from heat.common import exception
from testtools import content

from heat_plugins.core.engine.lease import Fenced
from heat_plugins.core.engine.operation import StackOperation
from heat_plugins.core.permit import Permit
from heat_plugins.core.status import Health
from heat_plugins.deployment.apply import health
from heat_plugins.deployment.plan import budget
from heat_plugins.tests.harness.deployment.agents import Agents
from heat_plugins.tests.harness.deployment.base import group
from heat_plugins.tests.harness.heat import EngineDied
from heat_plugins.tests.harness.probe import TYPE, probe_type
from heat_plugins.tests.harness.soak.mishaps import Mishaps
from heat_plugins.tests.harness.soak.oracle import Wish
from heat_plugins.tests.harness.soak.seeds import CI_SEEDS, seeds
from heat_plugins.tests.harness.soak.sickness import Sickness
from heat_plugins.tests.harness.swift import MemorySwift

STEPS = 60


def play_seeds(case):
    for seed in seeds():
        try:
            case.play(seed)
        except Exception:
            story = f"HEAT_PLUGINS_SOAK={seed}-{seed} repeats: {' '.join(case.story)}"
            case.addDetail("story", content.text_content(story))
            raise


class Soak(Mishaps):
    machines = 10

    def setUp(self):
        super().setUp()
        self.done = collections.Counter()

    def test_nothing_is_leaked_shared_wiped_unasked_or_taken(self):
        play_seeds(self)
        self.assertGreater(min(self.done[it] for it in ("installs", "plans", "planned wipes")), 0)
        print(f"{len(seeds())} soak runs: {dict(self.done)}", file=sys.stderr)

    def assertFails(self, removal, finding="wiped unasked"):
        with removal:
            error = self.assertRaises(AssertionError, list, map(self.play, range(CI_SEEDS)))
        self.assertIn(finding, str(error))

    def test_it_fails_without_the_stop_rule(self):
        self.assertFails(mock.patch.object(StackOperation, "_why_stopped", return_value=None))

    def test_it_fails_without_the_check_of_the_permit(self):
        self.assertFails(mock.patch.object(Permit, "covers", return_value=True))

    def test_it_fails_if_a_woken_worker_may_write(self):
        unfenced = mock.patch.object(Fenced, "writing", contextlib.nullcontext)
        self.assertFails(unfenced, "a woken worker wrote")

    def play(self, seed):
        self.reset()
        self.heat.serialize_pools()
        self.simulator.set_durations(boot_seconds=3, shutdown_seconds=4, power_seconds=2)
        self.heat.register(TYPE, probe_type([]))
        self.add_maas("elsewhere")
        self.swift = MemorySwift(self.heat)
        self.agents = Agents(self)
        self.dice, self.story = random.Random(seed), []
        random.seed(seed)
        self.tenants, self.bystanders, self.wrongs, self.installed_at = [], {}, [], {}
        self.fault, self.must_drain, self.installed_with = None, set(), {}
        self.heat.network.intercept(self.audit_write)
        self.heat.each_tick(self.look)
        moves = {
            self.create_one: 4, self.update_one: 5, self.delete_one: 1, self.cancel_one: 1,
            self.roll_and_regret: 4, self.slip: 2, self.undo: 2, self.fail_a_sibling: 1,
            self.check_one: 1, self.mark_one: 1, self.misconfigure: 1, self.heat.kill: 1,
            self.spoil_request: 4, self.spoil_hardware: 1, self.free_by_hand: 1,
            self.take_by_hand: 1, self.ask_for_one: 3, self.let_pass: 2, self.have_repaired: 2,
            self.resume_one: 2, self.forget_a_parameter: 1, self.agree_to_no_wipe: 1,
            self.suspend_one: 1, self.snapshot_or_restore: 1, self.raise_an_alarm: 4,
            self.freeze_a_worker: 2,
        }  # fmt: skip
        for move in self.dice.choices(list(moves), list(moves.values()), k=STEPS):
            self.story.append(move.__name__)
            self.done[move.__name__] += 1
            # Heat refuses some actions in some states, and the engine may die during any.
            with contextlib.suppress(exception.HeatException, EngineDied):
                move()
            self.look()
            self.heat.advance(self.dice.choice([0, 1, 2, 4, 8, 16, 45]))
            self.audit()
        self.wind_up()

    def wind_up(self):
        self.simulator.clear_faults()
        if self.fault:
            self.fault.met = True
            self.fault.finish()
        self.simulator.add_machines(12)
        for tenant in list(self.tenants):
            self.assertCanBeUpdated(tenant)
        for _ in range(5):
            for tenant in self.tenants:
                with contextlib.suppress(exception.HeatException):
                    self.delete(tenant).wait()
            self.heat.advance(60)
            self.audit()
        self.assertEqual([], [tenant.stack for tenant in self.tenants])
        for machine in self.simulator.machines():
            self.done["installs"] += machine["installs"]
            if machine["hostname"] not in self.bystanders and machine["status"] != "Broken":
                self.assertEqual("Ready", machine["status"], f"{machine['hostname']} leaked")
        self.done["config runs"] += len(self.agents.runs)

    def assertCanBeUpdated(self, tenant):
        """By what the refusals advise: lift protect, and clear or set a mark."""
        stack, said = tenant.stack, []
        for attempt in range(5):
            self.heat.settle()
            if stack.status.startswith("DELETE") and stack.status != "DELETE_FAILED":
                break
            tenant.untouched, tenant.deleting = None, False
            # A check makes Heat forget that a stack is suspended, but not that those inside it are.
            for each in tenant.stacks:
                if each.status.startswith(("SUSPEND", "RESUME_FAILED")):
                    each.resume()
            if attempt:
                self.follow_advice(tenant, said[-1])
            held = [len(self.held_in(holder.id)) for holder in tenant.holders]
            size = {"count": max([1, *held])} if tenant.make is group else {}
            wish = Wish({"user_data": "a", "on_change": "IGNORE", "protect": False} | size)
            try:
                self.send(tenant, wish, insist=False, rollback=False)
                said.append(stack.wait().reason)
            except exception.HeatException as error:
                said.append(str(error))
                continue
            if stack.status == "UPDATE_COMPLETE":
                self.done["updated at the end"] += 1
                break
        else:
            self.fail(f"{tenant.container} {stack} can no longer be updated: {said}")

    def follow_advice(self, tenant, message):
        for stack in tenant.stacks:
            for each in stack.resources:
                if each.name == "box" and "shows none of" in message:
                    stack.mark_unhealthy("box")
                    tenant.oracle.unhealthy = True
                elif each.status == "CHECK_FAILED" and (each.name != "box" or "--reset" in message):
                    stack.mark_unhealthy(each.name, unhealthy=False)


class SickHardware(Sickness):
    def setUp(self):
        super().setUp()
        self.done = collections.Counter()

    def test_no_healthy_machine_is_repaired_and_the_budget_holds(self):
        play_seeds(self)
        self.assertGreater(self.done["healthy turns"], 0)
        print(f"{len(seeds())} runs on sick hardware: {dict(self.done)}", file=sys.stderr)

    def test_it_fails_if_unknown_is_read_as_unhealthy(self):
        def assess(*facts, truly=health.assess):
            finding = truly(*facts)
            doubtful = finding.health is Health.UNKNOWN and not finding.is_away
            return dataclasses.replace(finding, health=Health.UNHEALTHY) if doubtful else finding

        with mock.patch.object(health, "assess", assess):
            error = self.assertRaises(AssertionError, self.play, 0)
        self.assertRegex(str(error), "was healthy throughout|was taken while only")

    def test_it_fails_without_the_budget(self):
        with mock.patch.object(budget, "floor", return_value=0):
            error = self.assertRaises(AssertionError, list, map(self.play, range(CI_SEEDS)))
        self.assertIn("was taken while only", str(error))

    def play(self, seed):
        self.start(seed)
        moves = {
            self.roll: 3, self.roll_in_too_little_time: 2, self.resize: 1, self.reboot_all: 3,
            self.hold: 1, self.unhold: 2, self.fall_sick: 3, self.lose_a_bmc: 1,
            self.mend_hardware: 3, self.flap: 2, self.lose_heartbeats: 3,
        }  # fmt: skip
        for move in self.dice.choices(list(moves), list(moves.values()), k=STEPS // 3):
            self.story.append(move.__name__)
            self.done[move.__name__] += 1
            with contextlib.suppress(exception.HeatException):
                move()
            self.pass_time(self.dice.choice([20, 60, 140]))
            self.audit()
        self.wind_up()
