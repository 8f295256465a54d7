"""What an update may do to a deployed machine, and what it may not."""

import ddt
import mock
from heat.rpc.worker_client import WorkerClient

from heat_plugins.deployment.resources.deployment import Deployment
from heat_plugins.deployment.resources.group import DeploymentGroup
from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, group
from heat_plugins.tests.harness.standin_balancer import StandInBalancers
from heat_plugins.tests.harness.swift import MemorySwift

BASE = {"distro_series": "noble", "user_data": "%signal_url%"}
#: For each property, an edit, and whether the default on_change lets the update pass.
EDITS = {
    "region": ({"region": "east"}, False),
    "constraints": ({"constraints": {"cpu_count": 999}}, True),
    "distro_series": ({"distro_series": "jammy"}, False),
    "hwe_kernel": ({"hwe_kernel": "hwe-24.04"}, False),
    "user_data": ({"user_data": "other"}, False),
    "user_data_encoding": ({"user_data_encoding": "base64", "user_data": "YWJj"}, False),
    "placeholders": ({"placeholders": ["signal_url"]}, True),
    "enable_hw_sync": ({"enable_hw_sync": True}, False),
    "enable_kernel_crash_dump": ({"enable_kernel_crash_dump": False}, False),
    "license_key": ({"license_key": "-".join(["ABCDE"] * 5)}, False),
    "bridge_all": ({"bridge_all": True}, False),
    "software_config_transport": ({"software_config_transport": "POLL_TEMP_URL"}, False),
    "software_configs": ({"software_configs": []}, True),
    "before_release": ({"before_release": {"timeout": 5}}, True),
    "repair": ({"repair": {"after": 0, "steps": ["REINSTALL"]}}, True),
    "failed_machines": ({"failed_machines": "MARK_BROKEN"}, True),
    "spread": ({"spread": "ZONE"}, True),
    "rolling_update": ({"rolling_update": {"canary": 1}}, True),
    "ephemeral": ({"ephemeral": True}, False),
    "interfaces": ({"interfaces": [{"name": "eth1", "links": [{"subnet": SUBNET}]}]}, False),
    "address_subnet": ({"address_subnet": SUBNET}, True),
    "annotations": ({"annotations": {"a": "b"}}, True),
    "release": ({"release": {"erase": True}}, True),
    "attempts": ({"attempts": 3}, True),
    "ready_timeout": ({"ready_timeout": 5}, True),
    "load_balancers": ({"load_balancers": [{"pool": "web", "port": 80}]}, True),
    "on_change": ({"on_change": "REDEPLOY"}, True),
    "protect": ({"protect": True}, True),
    "if_exists": ({"if_exists": "TAKE_OVER", "machine": "node-001"}, True),
    "deployed_only": ({"deployed_only": True}, True),
    "timeout": ({"timeout": 1}, True),
    "machine": ({"machine": "node-001"}, True),
    "machines": ({"machine": "node-001"}, True),
    "count": ({"count": 2}, True),
    "min_count": ({"min_count": 0}, True),
    "max_in_flight": ({"max_in_flight": 5}, True),
    "remove": ({"remove": ["node-003"]}, True),
    "reboot": ({"reboot": {"boot_time": 30}}, True),
    "scaling": ({"scaling": {"min_size": 1, "max_size": 3}}, True),
    "moved_from": ({"moved_from": ["earlier"]}, True),
    "ignore_changes": ({"ignore_changes": ["user_data"]}, True),
}


def group_of_one(machine=None, **properties):
    return group(**({"machines": [machine]} if machine else {"count": 1}) | properties)


@ddt.ddt
class EveryProperty(FleetTestCase):
    def edit(self, make, name):
        self.heat.configure("maas:east", url="http://maas.test/MAAS", api_key="a:b:c")
        MemorySwift(self.heat)
        self.useFixture(StandInBalancers())
        stack = self.create(make(**BASE))
        resource, (change, passes) = stack["box"], EDITS[name]
        stack.update(make(**BASE | change), insist=True)
        self.assertComplete(stack) if passes else self.assertFailed(
            stack, name.removesuffix("_encoding")
        )
        machine = self.simulator.machine("node-001")
        self.assertEqual(
            ("Deployed", 1, 0), (machine["status"], machine["installs"], machine["releases"])
        )
        self.assertEqual([(resource.uuid, resource.id)], [(r.uuid, r.id) for r in stack.resources])

    @ddt.data(*Deployment.properties_schema)
    def test_no_edit_of_a_deployment_releases_or_reinstalls(self, name):
        self.edit(deployment, name)

    @ddt.data(*DeploymentGroup.properties_schema)
    def test_no_edit_of_a_group_releases_or_reinstalls(self, name):
        self.edit(group_of_one, name)


@ddt.ddt
class OnChange(FleetTestCase):
    def test_a_refusal_names_the_properties_writes_nothing_and_stands_until_undone(self):
        first = deployment(distro_series="noble", user_data="a")
        stack = self.create(first)
        counters = self.counting()
        second = deployment(distro_series="jammy", user_data="b", annotations={"x": "y"})
        for _ in range(2):
            self.assertFailed(
                stack.update(second, insist=True),
                "distro_series, user_data",
                "node-001",
                "on_change",
            )
        self.assertComplete(stack.update(first))
        self.assertEqual(0, counters()["writes"])

    @ddt.data(("noble", "24.04"), ("noble", "ubuntu/noble"), ("", "noble"), ("jammy", ""))
    @ddt.unpack
    def test_another_name_for_the_same_image_is_no_change(self, old, new):
        stack = self.create(deployment(distro_series=old, on_change="REDEPLOY"))
        self.assertComplete(stack.update(deployment(distro_series=new, on_change="REDEPLOY")))
        self.assertEqual([1, 0, 0], self.column("installs"))

    def test_renaming_the_machine_in_maas_is_no_change(self):
        stack = self.create(
            deployment(machine="node-001", user_data="%hostname%", on_change="REDEPLOY")
        )
        self.simulator.call("PUT", f"machines/{stack['box'].id}/", {"hostname": "renamed"})
        self.assertComplete(stack.update(converge=True))
        self.assertEqual("renamed", stack.attribute("box", "hostname"))
        self.assertEqual([1, 0, 0], self.column("installs"))

    def test_redeploy_reinstalls_the_same_machine(self):
        stack = self.create(deployment(user_data="a"))
        self.assertComplete(stack.update(deployment(user_data="b", on_change="REDEPLOY")))
        self.assertEqual(([2, 0, 0], "b"), (self.column("installs"), self.column("user_data")[0]))

    def test_a_misspelt_image_is_found_before_the_wipe(self):
        stack = self.create(deployment())
        self.assertFailed(
            stack.update(deployment(distro_series="jamy", on_change="REDEPLOY"), insist=True),
            "jamy",
        )
        self.assertEqual([0, 0, 0], self.column("releases"))

    def test_a_machine_snatched_between_release_and_reinstall_is_made_up_for(self):
        stack = self.create(deployment())

        def snatch(request, send):
            if (
                "op=allocate" in request.url
                and self.simulator.machine("node-001")["status"] == "Ready"
            ):
                self.by_hand("node-001", "deploy", user="other")
            return send()

        self.heat.network.intercept(snatch)
        self.assertComplete(stack.update(deployment(user_data="b", on_change="REDEPLOY")))
        self.assertEqual(["other", "admin", None], self.column("owner"))

    def test_so_is_one_that_is_taken_before_we_see_it_free(self):
        stack = self.create(deployment())
        stack.update(deployment(user_data="b", on_change="REDEPLOY"), wait=False)
        self.heat.run_until(lambda: self.hosts("Releasing"))
        self.simulator.hardware("released", "node-001")
        self.by_hand("node-001", "deploy", user="other")
        self.assertComplete(stack.wait())
        self.assertEqual(["other", "admin", None], self.column("owner"))

    def test_a_reinstall_that_could_not_start_is_dropped_when_the_change_is_undone(self):
        stack = self.create(deployment(user_data="a", on_change="REDEPLOY"))
        self.simulator.fail("release", times=10)
        self.assertFailed(stack.update(deployment(user_data="b", on_change="REDEPLOY")))
        self.simulator.clear_faults()
        self.assertComplete(stack.update(deployment(user_data="a", on_change="REDEPLOY")))
        self.assertEqual([1, 0, 0], self.column("installs"))
        self.assertComplete(stack.check())
        stack.delete()
        self.assertAllFree()

    def test_replace_installs_another_machine_before_it_releases_this_one(self):
        stack = self.create(deployment(user_data="a"))
        wanted = deployment(user_data="b", on_change="REPLACE")
        self.assertEqual(["box"], stack.dry_run(wanted)["replaced"])
        self.assertComplete(stack.update(wanted))
        changes = [(c["hostname"], c["to"]) for c in self.simulator.timeline()]
        self.assertLess(
            changes.index(("node-002", "Deployed")), changes.index(("node-001", "Releasing"))
        )
        self.assertEqual(["node-002"], self.hosts("Deployed"))

    def test_a_failed_replacement_rolls_back_to_the_untouched_machine(self):
        stack = self.create(deployment(user_data="a"))
        self.simulator.fail("deployment")
        stack.update(deployment(user_data="b", on_change="REPLACE"), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertEqual(["Deployed", "Ready", "Ready"], self.column("status"))
        self.assertEqual(0, self.column("releases")[0])

    def test_ignore_leaves_the_change_for_a_later_redeploy(self):
        stack = self.create(deployment(user_data="a"))
        self.assertComplete(stack.update(deployment(user_data="b", on_change="IGNORE")))
        self.assertEqual("a", self.column("user_data")[0])
        self.assertComplete(stack.update(deployment(user_data="b", on_change="REDEPLOY")))
        self.assertEqual("b", self.column("user_data")[0])

    def test_only_another_machine_replaces_a_deployment(self):
        stack = self.create(deployment(machine="node-001"))
        same = deployment(machine=stack["box"].id)
        self.assertEqual(["box"], stack.dry_run(same)["updated"])
        self.assertComplete(stack.update(same))
        self.assertEqual(["box"], stack.dry_run(deployment(machine="node-002"))["replaced"])
        self.assertComplete(stack.update(deployment(machine="node-002")))
        self.assertEqual(["Ready", "Deployed", "Ready"], self.column("status"))
        self.assertEqual([1, 1, 0], self.column("installs"))

    def test_annotations_come_and_go_in_place(self):
        stack = self.create(deployment(annotations={"a": "1", "b": "2"}))
        self.by_hand("node-001", "set_workload_annotations", theirs="x")
        self.assertComplete(stack.update(deployment(annotations={"b": "?op=release\n"})))
        found = {
            k: v for k, v in self.column("annotations")[0].items() if not k.startswith("heat-")
        }
        self.assertEqual({"b": "?op=release\n", "theirs": "x"}, found)

    def test_an_unchanged_template_makes_no_request_after_a_restart(self):
        stack = self.create(deployment(user_data="a"))
        self.heat.kill()
        counters = self.counting()
        self.assertComplete(stack.update())
        self.assertEqual(0, counters()["requests"])


class Health(FleetTestCase):
    def test_an_outage_during_a_check_causes_no_reinstall(self):
        stack = self.create(deployment())
        self.simulator.outage()
        self.assertFailed(stack.check(), "MAAS")
        self.simulator.outage(False)
        self.assertComplete(stack.update())
        self.assertEqual([1, 0, 0], self.column("installs"))

    def test_a_crash_during_a_check_causes_no_reinstall(self):
        stack = self.create(deployment())
        self.simulator.outage()
        stack.check(wait=False)
        self.heat.advance(5)
        self.heat.kill()
        self.simulator.outage(False)
        self.assertComplete(stack.update())
        self.assertEqual([1, 0, 0], self.column("installs"))

    def test_a_check_that_meets_a_dead_engines_lock_causes_no_reinstall(self):
        self.skip_if_heat_leaves_locks()
        stack = self.create(deployment())
        self.simulator.outage()
        stack.update(deployment(annotations={"team": "web"}), wait=False)
        self.heat.advance(5)
        self.heat.kill()
        self.simulator.outage(False)
        stack.cancel(rollback=False, wait=False)
        self.heat.advance(30)
        stack.check(wait=False)
        self.heat.advance(2)
        # Heat takes the lock and asks for the check again. A newer operation voids that message.
        with mock.patch.object(WorkerClient, "check_resource"):
            self.heat.advance(30)
        self.assertEqual("CHECK_FAILED", stack["box"].status)
        self.assertComplete(stack.update())
        self.assertEqual([1, 0, 0], self.column("installs"))

    def test_a_half_made_deployment_does_not_pass_a_check(self):
        self.simulator.fail("deployment")
        self.assertFailed(self.heat.create(deployment()).check(), "did not finish")

    def test_an_unhealthy_machine_is_replaced(self):
        stack = self.create(deployment())
        self.assertComplete(stack.mark_unhealthy("box").update())
        self.assertEqual(["Ready", "Deployed", "Ready"], self.column("status"))

    def test_an_unhealthy_named_machine_is_reinstalled_once_in_place(self):
        stack = self.create(deployment(machine="node-002"))
        self.simulator.outage()
        stack.check()
        self.simulator.outage(False)
        self.assertComplete(stack.mark_unhealthy("box").update())
        self.assertComplete(stack.update(converge=True))
        self.assertEqual([0, 2, 0], self.column("installs"))

    def test_converge_mends_drift_that_a_plain_update_does_not_see(self):
        stack = self.create(deployment(machine="node-001"))
        self.release_by_hand("node-001")
        self.assertComplete(stack.update())
        self.assertAllFree()
        self.assertComplete(stack.update(converge=True))
        self.assertEqual(["node-001"], self.hosts("Deployed"))

    def test_converge_does_not_replace_a_deployment_that_has_no_id_yet(self):
        stack = self.assertFailed(self.heat.create(deployment(constraints={"zone": "z"})))
        uuid = stack["box"].uuid
        self.simulator.add_machines(zone="z")
        self.assertComplete(stack.update(converge=True))
        self.assertEqual([uuid], [each.uuid for each in stack.resources])

    def test_a_machine_marked_broken_is_left_for_the_operator(self):
        stack = self.create(deployment())
        self.by_hand("node-001", "mark_broken")
        self.assertFailed(stack.check(), "Broken")
        self.assertComplete(stack.update())
        self.assertComplete(stack.delete())
        self.assertEqual(["Broken", "Ready", "Ready"], self.column("status"))
