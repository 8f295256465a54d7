"""``deploy_key_file``: an ordinary MAAS user holds the machines, and the admin does the rest."""

import pathlib

import ddt
import fixtures

from heat_plugins.sandbox.maas import OTHER_KEY, USER_KEY
from heat_plugins.tests.harness import faults
from heat_plugins.tests.harness.deployment.base import (
    SUBNET,
    FleetTestCase,
    deployment,
    group,
    op,
)

WRONG_KEY = "simulator:user-token:not-the-secret"


class DeployKeyTestCase(FleetTestCase):
    def use_deploy_key(self, key=USER_KEY):
        path = pathlib.Path(self.useFixture(fixtures.TempDir()).path, "deploy.key")
        path.write_text(key + "\n")
        self.heat.configure("maas", deploy_key_file=str(path))

    def writers(self):
        """Who has made each kind of write since the last call."""
        found = {}
        for entry in self.simulator.journal():
            if entry["method"] != "GET":
                found.setdefault(entry["op"] or entry["method"], set()).add(entry["user"])
        self.simulator.clear_journal()
        return found


@ddt.ddt
class OrdinaryUser(DeployKeyTestCase):
    def test_it_makes_every_write_of_a_groups_life(self):
        self.use_deploy_key()
        options = {"count": 2, "on_change": "REDEPLOY", "annotations": {"role": "web"}}
        stack = self.create(group(protect=True, **options))
        self.assertEqual(["user", "user", None], self.column("owner"))
        self.assertComplete(stack.check())
        self.assertComplete(stack.suspend())
        self.assertComplete(stack.resume())
        self.assertComplete(stack.update(group(**options)))
        self.assertComplete(stack.update(group(user_data="new", **options)))
        self.assertEqual([2, 2, 0], self.column("installs"))
        self.assertComplete(stack.delete())
        self.assertAllFree()
        writers = self.writers()
        self.assertLessEqual({"allocate", "deploy", "release", "lock", "power_on"}, set(writers))
        self.assertEqual({name: {"user"} for name in writers}, writers)

    def test_the_admin_still_edits_interfaces(self):
        self.use_deploy_key()
        link = {"subnet": SUBNET, "mode": "STATIC", "ip_address": "192.0.2.77"}
        stack = self.create(deployment(interfaces=[{"name": "eth0", "links": [link]}]))
        self.assertEqual("192.0.2.77", stack.attribute("box", "first_address"))
        self.assertComplete(stack.delete())
        self.assertAllFree()
        writers = self.writers()
        self.assertEqual([{"admin"}, {"user"}], [writers["link_subnet"], writers["deploy"]])

    def test_maas_refuses_a_release_that_comes_just_after_another_user_took_the_machine(self):
        case = self

        class TakenJustBefore(faults.Fault):
            def strike(self, request, send):
                case.simulator.set_durations(release_seconds=0)
                case.by_hand("node-001", "release")
                case.by_hand("node-001", "deploy", user="other")
                return send()

        self.use_deploy_key()
        stack = self.create(deployment())
        TakenJustBefore(self.heat, op("release"))
        self.assertComplete(stack.delete())
        machine = self.simulator.machine("node-001")
        self.assertEqual(("other", 1), (machine["owner"], machine["releases"]))

    @ddt.data(faults.ReplyLost, faults.DeathAfter)
    def test_an_allocation_that_was_never_answered_is_used_and_given_back(self, fault):
        self.use_deploy_key()
        fault(self.heat, op("allocate"))
        stack = self.heat.create(deployment(machine="node-002"))
        self.assertComplete(stack.update())
        self.assertIn("heat-mark", self.simulator.machine("node-002")["annotations"])
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_a_machine_that_was_only_allocated_is_given_back(self):
        self.use_deploy_key()
        faults.DeathAfter(self.heat, op("allocate"))
        self.assertComplete(self.heat.create(deployment(machine="node-002")).delete())
        self.assertAllFree()

    def test_a_failed_machine_is_marked_broken(self):
        self.use_deploy_key()
        self.simulator.fail("deployment", machine="node-001")
        self.create(group(count=1, attempts=2, failed_machines="MARK_BROKEN"))
        self.assertEqual(["node-001"], self.hosts("Broken"))

    @ddt.data("user", "admin")
    def test_a_machine_of_either_user_can_be_taken_over(self, owner):
        self.use_deploy_key()
        self.deploy_by_hand("node-001", user=owner)
        stack = self.create(deployment(machine="node-001", if_exists="TAKE_OVER"))
        self.assertComplete(stack.update(deployment(machine="node-001", if_exists="ADOPT")))
        self.assertEqual({}, self.simulator.machine("node-001")["annotations"])


class ChangingKeys(DeployKeyTestCase):
    def fleet(self, **more):
        return group(**{"count": 2, "on_change": "REDEPLOY"} | more)

    def test_members_of_the_admin_go_on_working_and_pass_over_at_their_next_install(self):
        stack = self.create(self.fleet())
        self.use_deploy_key()
        self.assertComplete(stack.update(self.fleet(count=3, annotations={"role": "web"})))
        self.assertEqual(["admin", "admin", "user"], self.column("owner"))
        self.assertEqual([1, 1, 1], self.column("installs"))
        self.assertEqual({"web"}, {each["role"] for each in self.column("annotations")})
        stack.ask("box", "reinstall", "node-001")
        self.assertEqual(["user", "admin", "user"], self.column("owner"))
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_the_admin_releases_what_an_earlier_deploy_key_holds(self):
        self.use_deploy_key()
        stack = self.create(self.fleet())
        self.use_deploy_key(OTHER_KEY)
        self.assertFailed(stack.update(self.fleet(annotations={"a": "b"})), "only its owner, user")
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_a_move_that_lacks_the_owners_key_goes_on_once_it_is_back(self):
        self.use_deploy_key()
        stack = self.create(self.fleet())
        self.heat.configure("maas", deploy_key_file=None)
        renamed = self.fleet(moved_from=["box"])
        renamed["resources"] = {"new": renamed["resources"]["box"]}
        self.assertFailed(stack.update(renamed), "in deploy_key_file")
        self.use_deploy_key()
        self.assertComplete(stack.update(renamed))
        self.assertEqual(([1, 1, 0], [0, 0, 0]), (self.column("installs"), self.column("releases")))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_a_key_that_maas_refuses_wipes_nothing(self):
        stack = self.create(self.fleet())
        self.use_deploy_key(WRONG_KEY)
        self.assertFailed(stack.update(self.fleet(user_data="new"), insist=True), "deploy_key_file")
        self.assertEqual([0, 0, 0], self.column("releases"))
        self.assertNotIn("not-the-secret", stack.reason + self.heat.log)

    def test_a_main_key_that_could_not_see_the_machines_allocates_none(self):
        self.heat.configure("maas", api_key=OTHER_KEY)
        self.use_deploy_key()
        self.assertFailed(self.heat.create(self.fleet()), "must be an administrator's")
        self.assertAllFree()

    def test_a_file_that_holds_no_key_is_refused_at_validation(self):
        self.use_deploy_key("hunter2")
        said = self.assertRefused("deploy_key_file", self.heat.create, self.fleet())
        self.assertNotIn("hunter2", said)
        self.heat.configure("maas", deploy_key_file="/nonexistent/deploy.key")
        self.assertRefused("cannot read the deploy_key_file", self.heat.create, self.fleet())
