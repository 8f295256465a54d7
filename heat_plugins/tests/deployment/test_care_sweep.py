"""Every fault at every request of each hook, each request by signal, and a repair."""

import ddt

from heat_plugins.tests.harness.deployment.agents import cared_for
from heat_plugins.tests.harness.deployment.base import DEPLOYMENT, deployment, group
from heat_plugins.tests.harness.deployment.cases import CareTestCase
from heat_plugins.tests.harness.deployment.sweeps import BYSTANDERS, Sweeps
from heat_plugins.tests.harness.identity import ADMIN
from heat_plugins.tests.harness.sweep import Create, Delete, Update, sweep


class Ask:
    """After a fault it does what is due: the request again, a resume, or an update."""

    def __init__(self, before=None, **details):
        self.before = before
        self.details = details

    def apply(self, heat, stack):
        request = stack.request("box")
        if request is None:
            stack.signal("box", self.details)
        elif request["result"] == "running":
            stack.signal("box", {"action": "resume"})
        else:
            return stack.update()
        heat.settle()
        return stack

    def is_complete(self, stack):
        request = stack.request("box") or {}
        return request.get("result") == "complete" or stack.status == "UPDATE_COMPLETE"


@ddt.ddt
class Care(Sweeps, CareTestCase):
    def sweep(self, steps, **options):
        return super().sweep(steps, sample=6, **options)

    def assertAsBefore(self):
        super().assertAsBefore()
        self.assertEqual(({}, {}), (self.web.members, self.swift.containers))
        runs = [(run[1], run[2], run[3]["deploy_signal_id"]) for run in self.agents.runs]
        self.assertEqual(len(set(runs)), len(runs), "a config ran twice")

    def test_a_config_that_changes_and_a_script_before_the_release(self):
        first, second = (cared_for(DEPLOYMENT, version=it, drain="drain") for it in "12")
        self.sweep([(Create(first), 1, 1), (Update(second), 1, 1)])

    def test_a_canary_and_approvals_that_never_come(self):
        options = {
            "rolling_update": {"canary": 1, "pause_time": 3},
            "before_release": {"timeout": 2, "on_timeout": "CONTINUE"},
        }
        first, second = (
            group(count=2, user_data=it, on_change="REDEPLOY", **options) for it in "ab"
        )
        self.sweep([(Create(first), 2, 2), (Update(second), 2, 4)], only=2)

    @ddt.data(("reboot", 1), ("reinstall", 2), ("replace", 2))
    @ddt.unpack
    def test_a_request(self, action, installs):
        request = Ask(action=action, machines=["node-001"])
        self.sweep([(Create(group(count=1)), 1, 1), (request, 1, installs)], only=2)

    def test_a_repair(self):
        template = group(count=1, repair={"after": 0, "steps": ["REINSTALL"]})
        request = Ask(lambda: self.by_hand("node-001", "power_off"), action="repair")
        self.sweep([(Create(template), 1, 1), (request, 1, 2)], only=2)

    def test_zones_under_a_quota(self):
        def populate(plain=self.populate):
            plain()
            self.heat.configure("maas", project_quotas=[f"{ADMIN.project_id}:2"])

        # Each run of a sweep has a new engine.
        self.patch(self, "populate", populate)
        self.sweep([(Create(group(count=2, spread="ZONE")), 2, 2)], only=1)

    def test_a_machine_that_is_marked_broken(self):
        def set_up():
            self.populate()
            self.simulator.fail("deployment")

        def check(run):
            ours = [m for m in self.simulator.machines() if m["hostname"] not in BYSTANDERS]
            held = sorted(m["status"] for m in ours if m["status"] != "Ready")
            # A delete can come before the install has failed.
            allowed = ([], ["Broken"]) if run.deleted else (["Broken", "Deployed"],)
            self.assertIn(held, allowed)

        template = deployment(attempts=2, failed_machines="MARK_BROKEN")
        sweep(self, [Create(template), Delete()], set_up=set_up, check=check, sample=6, only=1)
