"""Projects that share a pool leave each other no data, and cannot keep machines from each other."""

import ddt

from heat_plugins.deployment.apply import observe, returning
from heat_plugins.tests.harness.deployment.base import FleetTestCase, deployment, group, op
from heat_plugins.tests.harness.deployment.cases import SERVING, ServiceTestCase
from heat_plugins.tests.harness.identity import ADMIN, MEMBER, User

OTHER = User("other", "c" * 32)
POOLS = [f"{user.project_id}:default" for user in (MEMBER, OTHER)]
#: An admin within the tenant's project, whose installs are not noted as lent.
PROMOTED = User("promoted", MEMBER.project_id, ADMIN.roles)
BREAKING = {"failed_machines": "MARK_BROKEN"}


class SharedPoolTestCase(FleetTestCase):
    def setUp(self):
        super().setUp()
        self.heat.configure("maas", project_pools=POOLS)

    def as_tenant(self, template, **options):
        return self.heat.create(template, user=MEMBER, **options)

    def in_the_gap(self, **properties):
        """A stack whose machine is Ready between its release and its next install."""
        first, second = (
            deployment(user_data=it, on_change="REDEPLOY", **properties) for it in "ab"
        )
        stack = self.assertComplete(self.as_tenant(first))
        stack.update(second, wait=False)
        self.heat.run_until(lambda: self.hosts("Releasing"))
        self.heat.kill()
        self.heat.advance(15)
        self.assertAllFree()
        return stack


@ddt.ddt
class Erasing(SharedPoolTestCase):
    def asked(self):
        """For each release, the ways of erasing that it named."""
        return [
            {
                key
                for key, value in entry["params"].items()
                if "erase" in key and "rue" in str(value)
            }
            for entry in self.simulator.journal()
            if entry["op"] == "release"
        ]

    @ddt.data(
        (None, {}, {"erase", "quick_erase"}),
        ("secure", {}, {"erase", "secure_erase"}),
        ("none", {}, set()),
        ("quick", {"erase": True}, {"erase"}),
        ("secure", {"erase": True, "quick_erase": True}, {"erase", "secure_erase"}),
        ("quick", {"erase": False}, {"erase", "quick_erase"}),
    )
    @ddt.unpack
    def test_a_machine_that_leaves_is_erased_at_least_as_the_operator_says(self, how, own, asked):
        self.heat.configure("maas", erase_shared_pools=how)
        self.assertComplete(self.as_tenant(deployment(release=own)).delete())
        self.assertEqual(([asked], int(bool(asked))), (self.asked(), sum(self.column("erasures"))))

    def test_it_goes_by_the_pool_and_not_by_the_user(self):
        self.simulator.add_machines(hostname="own", pool="private")
        self.assertComplete(self.create(group(machines=["node-001", "own"])).delete())
        self.assertEqual([1, 0, 0, 0], self.column("erasures"))

    @ddt.data("withdrawn", "moved")
    def test_a_tenants_machine_is_erased_also_once_its_pool_is_not_shared(self, how):
        stack = self.assertComplete(self.as_tenant(deployment(machine="node-001")))
        if how == "withdrawn":
            self.heat.configure("maas", project_pools=[])
        else:
            self.simulator.add_machines(hostname="own", pool="private")
            path = f"machines/{self.simulator.machine('node-001')['system_id']}/"
            self.simulator.call("PUT", path, {"pool": "private"})
        self.assertComplete(stack.delete())
        self.assertEqual([{"erase", "quick_erase"}], self.asked())

    @ddt.data((MEMBER, False), (ADMIN, False), (ADMIN, True))
    @ddt.unpack
    def test_so_is_one_that_an_earlier_release_installed(self, remover, is_updated_first):
        stack = self.create(deployment(machine="node-001"), user=PROMOTED)
        self.by_hand("node-001", "set_workload_annotations", **{"heat-member": ""})
        if is_updated_first:
            changed = deployment(machine="node-001", annotations={"a": "b"})
            self.assertComplete(stack.update(changed, user=MEMBER))
        self.heat.configure("maas", project_pools=[f"{'0' * 32}:another"])
        self.assertComplete(stack.delete(user=remover))
        self.assertEqual([{"erase", "quick_erase"}], self.asked())

    def test_and_one_that_a_tenant_has_left_running_and_an_admin_has_reinstalled(self):
        self.as_tenant(deployment({"deletion_policy": "Retain"}, machine="node-001")).delete()
        self.heat.configure("maas", project_pools=[])
        options = {"machine": "node-001", "if_exists": "TAKE_OVER", "on_change": "REDEPLOY"}
        stack = self.create(deployment(**options))
        self.assertComplete(stack.update(deployment(user_data="b", **options)))
        self.assertComplete(stack.delete())
        self.assertEqual([set(), {"erase", "quick_erase"}], self.asked())

    @ddt.data((True, ADMIN), (False, PROMOTED), (False, ADMIN))
    @ddt.unpack
    def test_an_admins_machine_is_not_whoever_deletes_it(self, is_noted, remover):
        stack = self.create(deployment(machine="node-001"), user=PROMOTED)
        if not is_noted:
            self.by_hand("node-001", "set_workload_annotations", **{"heat-member": ""})
        self.heat.configure("maas", project_pools=[])
        self.assertComplete(stack.delete(user=remover))
        self.assertEqual([set()], self.asked())

    def test_an_admins_machine_is_not(self):
        stack = self.create(deployment())
        self.heat.configure("maas", project_pools=[])
        self.assertComplete(stack.delete())
        self.assertEqual([set()], self.asked())

    @ddt.data(("quick", True), ("none", False))
    @ddt.unpack
    def test_the_plan_says_which_wipes_erase(self, how, erases):
        def says_erased(plan):
            [line] = (it for it in plan.machines if it["wipes"])
            return "its disks are erased" in ", ".join(line["reasons"])

        self.heat.configure("maas", erase_shared_pools=how)
        for user in (MEMBER, ADMIN):
            options = {"on_change": "REDEPLOY", "user_data": "a"}
            stack = self.create(group(count=1, **options), user=user)
            self.assertEqual(erases, says_erased(stack.plan(group(count=0, **options))))
            self.assertEqual(erases, says_erased(stack.plan_delete()))
            self.assertFalse(
                says_erased(stack.plan(group(count=1, **options | {"user_data": "b"})))
            )

    @ddt.data(("quick", POOLS, True), ("none", POOLS, False), ("quick", [], False))
    @ddt.unpack
    def test_the_plan_warns_of_an_erase_of_machines_that_it_has_not_read(self, how, pools, warns):
        self.patch(observe, "MOST_READ_AT_ONCE", 0)
        self.heat.configure("maas", erase_shared_pools=how, project_pools=pools)
        stack = self.create(group(count=2))
        note = "its disks are erased if it is in a shared pool"
        for plan in (stack.plan_delete(), stack.plan(group(count=0))):
            self.assertEqual([warns] * 2, [note in it["reasons"] for it in plan.machines])

    def test_a_reinstall_erases_nothing_and_a_shrink_does(self):
        stack = self.as_tenant(group(count=2, user_data="a", on_change="REDEPLOY"))
        self.assertComplete(stack.update(group(count=2, user_data="b", on_change="REDEPLOY")))
        self.assertEqual(0, sum(self.column("erasures")))
        self.assertComplete(stack.update(group(count=1, user_data="b", on_change="REDEPLOY")))
        self.assertEqual([0, 1, 0], self.column("erasures"))

    def test_a_delete_in_the_gap_of_a_reinstall_erases_too(self):
        self.assertComplete(self.in_the_gap().delete())
        self.assertEqual([1, 0, 0], self.column("erasures"))
        self.assertAllFree()


class TheGapOfAReinstall(SharedPoolTestCase):
    def test_no_other_stack_picks_the_machine(self):
        stack = self.in_the_gap()
        self.create(group(count=2), user=OTHER)
        self.assertFailed(self.heat.create(deployment(), user=OTHER), "no free machine")
        self.assertEqual(["node-001"], self.hosts("Ready"))
        self.assertComplete(stack.update())
        self.assertEqual([2, 1, 1], self.column("installs"))

    def test_nor_takes_it_by_name(self):
        self.in_the_gap()
        other = self.heat.create(deployment(machine="node-001"), user=OTHER)
        self.assertFailed(other, "another stack is reinstalling")
        self.assertEqual([1, 0, 0], self.column("allocations"))

    def test_one_that_maas_hands_over_in_a_race_goes_back_untouched(self):
        self.in_the_gap()
        read, late = returning.Returning._read, []

        def slow(request, send):
            if op("allocate")(request):
                late.append(self.heat.timeline.sleep(2))
            return send()

        self.patch(returning.Returning, "_read", lambda it: late and read(it))
        self.heat.network.intercept(slow)
        self.create(deployment(), user=OTHER)
        self.assertEqual(["Ready", "Deployed", "Ready"], self.column("status"))
        self.assertEqual(
            ([2, 1, 0], [1, 1, 0]), (self.column("allocations"), self.column("installs"))
        )


@ddt.ddt
class Hoarding(SharedPoolTestCase):
    machines = 6

    def limit(self, number):
        self.heat.configure("maas", project_quotas=f"{MEMBER.project_id}:{number}")

    def break_installs(self, count):
        for name in self.column("hostname")[:count]:
            self.simulator.fail("deployment", name)

    @ddt.data(deployment(attempts=5, **BREAKING), group(count=3, attempts=2, **BREAKING))
    def test_the_same_failure_on_several_machines_is_not_the_hardwares(self, template):
        self.break_installs(6)
        stack = self.assertFailed(self.as_tenant(template))
        self.assertEqual([], self.hosts("Broken"))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_it_is_where_the_same_template_works_on_others(self):
        self.break_installs(2)
        stack = self.assertComplete(self.as_tenant(group(count=4, min_count=2, **BREAKING)))
        self.assertComplete(stack.delete())
        self.assertEqual(["node-001", "node-002"], self.hosts("Broken"))

    def test_the_quota_counts_what_the_project_has_marked_broken(self):
        self.limit(2)
        self.break_installs(6)
        for _ in range(4):
            stack = self.as_tenant(deployment(**BREAKING))
            refusal = stack.reason
            self.assertComplete(stack.delete())
        self.assertIn("lets this project hold 2", refusal)
        self.assertEqual(["node-001", "node-002"], self.hosts("Broken"))
        self.by_hand("node-001", "mark_fixed")
        self.assertNotIn("lets this project hold", self.as_tenant(deployment()).reason)

    def test_and_what_it_has_left_running_whether_or_not_it_adopts_that(self):
        self.limit(2)
        self.assertComplete(self.as_tenant(group({"deletion_policy": "Retain"}, count=2)).delete())
        self.assertFailed(self.as_tenant(deployment()), "lets this project hold 2")
        names = self.hosts("Deployed")
        stack = self.assertComplete(self.as_tenant(group(machines=names, if_exists="ADOPT")))
        self.assertFailed(self.as_tenant(deployment()), "lets this project hold 2")
        self.create(deployment(), user=OTHER)

        self.heat.set_policy({"maas:take_over": "role:member"})
        taking = group(machines=names, if_exists="TAKE_OVER")
        self.assertIsNone(stack.plan(taking).refusal)
        self.assertComplete(stack.update(taking))
        self.assertComplete(stack.delete())
        self.assertComplete(self.as_tenant(group(count=2)))


class AnotherProjectsAdmin(ServiceTestCase):
    def setUp(self):
        super().setUp()
        self.heat.configure("maas", project_pools=POOLS)
        self.stack = self.create(deployment(**SERVING), user=MEMBER)

    def trustors(self):
        return self.heat.database.rows("select trustor_user_id from user_creds")

    def test_an_update_is_refused_and_the_stack_keeps_its_trust(self):
        changed = deployment(annotations={"team": "web"}, **SERVING)
        self.assertRefused(MEMBER.project_id, self.stack.update, changed, user=ADMIN)
        self.assertEqual([(MEMBER.name,)], self.trustors())
        self.assertComplete(self.stack.update(changed, user=PROMOTED))
        self.assertEqual([(PROMOTED.name,)], self.trustors())

    def test_a_delete_removes_the_container_from_the_stacks_own_account(self):
        urls = []
        self.heat.network.intercept(lambda request, send: urls.append(request.url) or send())
        self.assertComplete(self.stack.delete(user=ADMIN), "DELETE")
        accounts = {url.split("AUTH_")[1][:32] for url in urls if "AUTH_" in url}
        self.assertEqual(({MEMBER.project_id}, {}), (accounts, self.swift.containers))
