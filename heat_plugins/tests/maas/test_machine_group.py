"""OS::MAAS::MachineGroup: enlisting, editing and removing rows."""

import json
from pathlib import Path

import ddt

import heat_plugins
from heat_plugins.tests.harness.hardware import PASSWORD, SUBNET
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.rack import HEADER, RackTestCase, group, mac, rack, row, sheet
from heat_plugins.tests.harness.stack import hot

EXAMPLES = Path(heat_plugins.__file__).parent.parent / "examples"
BOND = {"name": "bond0", "type": "bond", "parents": ["eth0", "eth1"], "links": [{"subnet": SUBNET}]}
FED = {"machines": {"get_attr": ["rack", "system_ids"]}}


def cluster(**properties):
    return {"cluster": {"type": "OS::MAAS::DeploymentGroup", "properties": properties}}


class Enlisting(RackTestCase):
    def test_the_example_deploys_38_of_40_and_the_next_update_the_other_two(self):
        template, dead = (EXAMPLES / "rack.yaml").read_text(), ["r7-u03", "r7-u27"]
        self.assertLess(len(template.splitlines()), 30)
        for hostname in dead:
            self.simulator.fail("commissioning", hostname)
        stack = self.heat.create(
            template,
            parameters={"bmc_password": PASSWORD},
            files={"rack.csv": (EXAMPLES / "rack.csv").read_text()},
        )
        self.assertComplete(stack)
        self.assertEqual(38, len(set(stack.outputs["addresses"])))
        self.assertEqual(dead, [each["hostname"] for each in stack.outputs["failed"]])
        self.assertIn("r7-u03 (row 6): commissioning failed", stack.outputs["failed"][0]["reason"])
        first = self.record("r7-u01")
        self.assertIn("rack-r7", first["tag_names"])
        self.assertTrue(first["description"].startswith("Serial SN48201 [heat:"))
        self.assertEqual(1, len(first["volume_groups"]))

        self.assertComplete(stack.update())
        self.assertEqual((40, []), (len(stack.outputs["addresses"]), stack.outputs["failed"]))
        self.assertEqual(dead, sorted(name for name, count in self.counts().items() if count > 1))
        self.assertEqual({1}, set(self.counts("installs").values()))
        self.assertComplete(stack.delete())
        self.assertEqual(([], {}), (self.hostnames(), self.simulator.snapshot()["tags"]))

    def test_a_dead_server_holds_back_no_other_and_only_it_is_tried_again(self):
        self.simulator.fail("commissioning", "n1")
        stack = self.heat.create(rack(1, 2, 3))
        self.assertFailed(stack, "1 of 3 machines failed: n1 (row 2): commissioning failed")
        self.assertEqual(2, len(self.simulator.machines("Ready")))
        self.simulator.clear_journal()
        self.assertComplete(stack.update())
        self.assertEqual(["commission"], self.writes())
        self.assertEqual(["n1", "n2", "n3"], stack.outputs["hostnames"])

    def test_a_row_costs_at_most_three_requests_with_its_zone_pool_and_tags(self):
        self.simulator.set_durations(commission_seconds=60)
        template = rack(*range(1, 61), zone="default", pool="default", tags=["a", "b"])
        self.assertComplete(self.heat.create(template))
        self.assertLessEqual(len(self.simulator.journal()), 3 * 60)
        self.assertTrue(all({"a", "b"} <= set(m["tags"]) for m in self.simulator.machines()))

    def test_what_only_maas_knows_is_checked_for_all_rows_before_the_first_write(self):
        self.add("n3")
        rows = [f"{row(1)},default", f"{row(2)},esat", f"{row(3)},", f"n4,{mac(4)},,"]
        self.assertFailed(
            self.heat.create(rack(*rows, header=f"{HEADER},Zone")),
            "row 3, column Zone: MAAS has no zone 'esat'",
            "row 4, column hostname: is taken by n3",
            "row 5, column power_address: is needed for power_type ipmi",
        )
        self.assertEqual([], self.writes())

    def test_a_disk_loses_a_tag_when_that_is_the_only_change(self):
        def storage(*tags):
            return {"layout": "flat", "disks": [{"name": "sdb", "tags": list(tags)}]}

        stack = self.up(1, storage=storage("osd", "journal"))
        self.assertComplete(stack.update(rack(1, storage=storage("osd"))))
        self.assertEqual(["remove_tag"], self.writes())
        tags = {tag for disk in self.record("n1")["blockdevice_set"] for tag in disk["tags"]}
        self.assertEqual({"osd"}, tags & {"osd", "journal"})
        self.assertComplete(stack.check())

    def test_a_mistake_in_the_sheet_is_refused_at_validation(self):
        phrase = "row 3, column pxe_mac: repeats the MAC address of row 2"
        self.assertRefused(phrase, self.heat.create, rack(1, row(1, "other")))
        self.assertRefused("more than the inventory's 1", self.heat.create, rack(1, min_count=2))
        self.assertRefused("inventory: is null", self.heat.create, rack(inventory=None))

    def test_a_password_column_reaches_only_maas(self):
        self.simulator.fail("commissioning", "n2")
        rows = [f"{row(number)},s3cret-{number}" for number in (1, 2)]
        stack = self.up(*rows, header=f"{HEADER},Power Pass", min_count=1)
        self.assertEqual("s3cret-1", self.simulator.machine("n1")["power_parameters"]["power_pass"])
        events = stack.events_in_full()
        self.assertIn("rack", [event["resource_name"] for event in events])
        shown = [events, stack.outputs, stack.attribute("rack", "show"), stack["rack"].data]
        self.assertNotIn("s3cret", json.dumps(shown, default=str) + self.heat.log)

    def test_zones_and_deployments_of_the_stack_are_ordered_without_a_reference(self):
        zone = {"zone": {"type": "OS::MAAS::Zone", "properties": {"name": "east"}}}
        named = {"named": {"type": "OS::MAAS::Deployment", "properties": {"machine": "n2"}}}
        for beside in (cluster(count=2), named):
            stack = self.up(1, 2, zone="east", beside=zone | beside)
            self.assertEqual("Deployed", self.simulator.machine("n2")["status"])
            self.assertComplete(stack.delete())
            self.assertEqual([], self.hostnames())

    def test_it_works_nested_with_the_sheet_as_a_parameter(self):
        inner = hot(
            {"rack": group({"get_param": "sheet"})}, parameters={"sheet": {"type": "string"}}
        )

        def outer(text):
            return hot({"site": {"type": "rack.yaml", "properties": {"sheet": text}}})

        stack = self.heat.create(outer(sheet(1, 2)), files={"rack.yaml": inner})
        self.assertComplete(stack)
        self.assertFailed(stack.update(outer(None), insist=True), "inventory: is empty")
        self.assertComplete(stack.update(outer(sheet(2, 3))))
        self.assertEqual(["n2", "n3"], self.hostnames())

    def test_a_project_enlists_only_into_its_pools(self):
        self.add(pool="theirs")
        self.add("m2", pool="ours")
        self.heat.set_policy({"resource_types:OS::MAAS::MachineGroup": "@"})
        self.heat.configure("maas", project_pools=f"{self.heat.context(MEMBER).project_id}:ours")
        stack = self.heat.create(rack(1, pool="theirs"), user=MEMBER)
        self.assertFailed(stack, "row 2, pool: must be one of this project's (ours)")
        stack.update(rack("m1,,", if_exists="TAKE_OVER"), insist=True)
        self.assertFailed(stack, "outside this project's pools")
        self.assertEqual([], self.writes())
        self.assertComplete(stack.update(rack(1)))
        self.assertEqual("ours", stack.outputs["machines"][0]["pool"])


class Editing(RackTestCase):
    def test_sorting_and_respelling_the_sheet_changes_nothing(self):
        stack = self.up(1, 2, 3, tags=["t"], storage={"layout": "lvm"}, interfaces=[BOND])
        before = stack.outputs
        text = sheet(3, 1, 2).replace(",", ";").replace(":aa:", ":AA:").replace(":", "-")
        again = rack(inventory=text, tags=["t"], storage={"layout": "lvm"}, interfaces=[BOND])
        self.assertComplete(stack.update(again))
        self.assertEqual(([], before), (self.writes(), stack.outputs))

    def test_an_edit_touches_only_its_row(self):
        header = f"{HEADER},tags,description,power_user"
        stack = self.up(f"{row(1)},old,first,", f"{row(2)},,,", header=header)
        self.assertComplete(stack.update(rack(f"{row(1)},,,ops", f"{row(2)},,,", header=header)))
        first, other = self.simulator.machine("n1"), self.simulator.machine("n2")["system_id"]
        self.assertEqual("ops", first["power_parameters"]["power_user"])
        self.assertNotIn("old", first["tags"])
        self.assertTrue(self.record("n1")["description"].startswith("[heat:"))
        self.assertEqual([], [e for e in self.simulator.journal() if other in e["path"]])

    def test_two_rows_can_swap_their_hostnames(self):
        stack = self.up(1, 2)
        ids = stack.outputs["system_ids"]
        self.assertComplete(stack.update(rack(row(1, "n2"), row(2, "n1"))))
        self.assertEqual(ids, [self.simulator.machine(n)["system_id"] for n in ("n2", "n1")])

    def test_another_mac_address_is_another_machine_even_under_the_same_name(self):
        stack = self.up(1, 2)
        old = stack.outputs["system_ids"]
        self.assertComplete(stack.update(rack(row(1).replace(mac(1), mac(9)), 2)))
        self.assertEqual(old[1:], [each for each in stack.outputs["system_ids"] if each in old])
        self.assertEqual(mac(9), self.nic("eth0", "n1")["mac_address"])

    def test_a_row_without_a_mac_address_is_known_by_its_bmc_or_its_name(self):
        stack = self.up("a,,10.0.0.1", "b,,10.0.0.2")
        ids = stack.outputs["system_ids"]
        self.assertComplete(stack.update(rack("b,,10.0.0.9", "c,,10.0.0.1")))
        self.assertEqual(ids, stack.outputs["system_ids"])
        self.assertEqual(["c", "b"], stack.outputs["hostnames"])

    def test_a_name_that_a_failed_row_tried_does_not_lead_to_another_rows_machine(self):
        self.simulator.fault("refuse", method="POST", path="machines/$", status=400)
        stack = self.up(1, min_count=0)
        self.assertEqual([], self.hostnames())
        self.assertComplete(stack.update(rack(row(2, "n1"))))
        self.assertEqual(["n1"], self.hostnames())

    def test_bonds_outlast_a_deployment_and_change_only_on_a_free_machine(self):
        link = {"subnet": SUBNET, "mode": "STATIC", "ip_address": "%ip%"}
        bond = BOND | {"links": [link]}

        def wired(address, **options):
            return rack(f"{row(1)},{address}", header=f"{HEADER},IP", interfaces=[bond], **options)

        stack = self.assertComplete(self.heat.create(wired("192.0.2.50", beside=cluster(**FED))))
        self.assertUntouched(
            stack, wired("192.0.2.51", beside=cluster(**FED)), "row 2, column IP", "is Deployed"
        )
        self.assertComplete(stack.update(wired("192.0.2.50")))
        self.assertEqual(["static 192.0.2.50"], self.links("bond0", "n1"))
        self.assertComplete(stack.update(wired("192.0.2.51")))
        self.assertEqual(["static 192.0.2.51"], self.links("bond0", "n1"))
        self.assertComplete(stack.update(rack(1)))
        self.assertNotIn("bond0", [each["name"] for each in self.record("n1")["interface_set"]])

    def test_a_failed_edit_takes_no_machine_out_of_the_cluster(self):
        options = {"min_count": 1, "beside": cluster(**FED)}
        stack = self.up(1, 2, **options)
        self.simulator.fault("refuse", method="PUT", status=400)
        self.assertFailed(stack.update(rack(row(1, "renamed"), 2, **options)), "1 of 2 machines")
        self.assertEqual(2, stack.attribute("rack", "size"))
        self.assertEqual(2, len(self.simulator.machines("Deployed")))

    def test_a_check_names_drift_and_an_update_mends_it(self):
        stack = self.assertComplete(self.up(1, 2, 3).check())
        self.edit("n1", hostname="moved")
        self.simulator.call("DELETE", f"machines/{stack.outputs['system_ids'][1]}/")
        self.assertFailed(stack.check(), "2 of 3", "hostname is 'moved'", "n2 is no longer in MAAS")
        self.assertComplete(stack.update())
        self.assertEqual({"n1": 1, "n2": 1, "n3": 1}, self.counts())
        self.assertComplete(stack.check())

    def test_abandon_and_adopt_keep_the_machines(self):
        stack = self.up(1, 2)
        outputs = stack.outputs
        adopted = self.assertComplete(self.heat.create(rack(1, 2), adopt=stack.abandon()))
        self.assertEqual((outputs, []), (adopted.outputs, self.writes()))
        self.assertComplete(adopted.delete())
        self.assertEqual([], self.hostnames())


class ExistingMachines(RackTestCase):
    def test_fail_names_the_machine_and_adopt_never_writes(self):
        self.add(status="Deployed")
        stack = self.heat.create(rack("m1,,"))
        self.assertFailed(stack, "row 2: m1", "is already in MAAS", "set if_exists")
        self.assertComplete(stack.update(rack("m1,,", if_exists="ADOPT", tags=["t"])))
        self.assertEqual(["m1"], stack.outputs["hostnames"])
        self.assertFailed(stack.check(), "it lacks the tags t")
        self.assertComplete(stack.update(rack("m1,,", if_exists="ADOPT", power_parameters={})))
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def test_a_take_over_is_managed_and_refused_to_another_stack(self):
        self.add()
        stack = self.up("m1,,", if_exists="TAKE_OVER", tags=["t"])
        self.assertIn("t", self.simulator.machine("m1")["tags"])
        self.assertFailed(self.heat.create(rack("m1,,", if_exists="TAKE_OVER")), stack.id)
        self.assertComplete(stack.delete())
        self.assertEqual([], self.hostnames())

    def test_two_rows_cannot_name_one_machine(self):
        self.add()
        rows = ("m1,,", f",{self.nic('eth1')['mac_address']},")
        stack = self.heat.create(rack(*rows, if_exists="TAKE_OVER"))
        self.assertFailed(stack, "row 3, column pxe_mac: names m1", "as row 2 does")


@ddt.ddt
class Removing(RackTestCase):
    def test_a_removed_row_is_deleted_and_an_event_says_so(self):
        stack = self.up(1, 2, 3, tags=["t"])
        self.assertComplete(stack.update(rack(2, tags=["t"])))
        self.assertEqual(["n2"], self.hostnames())
        self.assertIn("Deleting 2 from MAAS: n1, n3", [event.reason for event in stack.events()])
        self.assertComplete(stack.update(rack(inventory=[])))
        self.assertEqual(([], {}), (self.hostnames(), self.simulator.snapshot()["tags"]))

    def test_one_machine_in_use_refuses_the_whole_update_and_the_delete(self):
        stack = self.up(1, 2, 3)
        self.deploy("n2")
        self.assertUntouched(stack, rack(1, 4), "cannot delete n2", "belongs to MAAS user user")
        self.assertFailed(stack.delete(), "cannot delete n2")
        self.assertEqual(["n1", "n2", "n3"], self.hostnames())

    def test_the_row_of_a_deployed_machine_is_refused_at_validation(self):
        stack = self.up(1, 2, beside=cluster(**FED))
        self.assertRefused("cannot delete n2", stack.update, rack(1, beside=cluster(**FED)))
        self.assertComplete(stack, "CREATE")

    def test_a_row_can_go_in_the_update_that_first_releases_its_machine(self):
        stack = self.up(1, 2)
        self.assertComplete(stack.update(rack(1, 2, beside=cluster(machines=["n1", "n2"]))))
        smaller = rack(1, beside=cluster(machines=["n1"]))
        smaller["resources"]["cluster"].pop("depends_on", None)
        smaller["resources"]["rack"]["depends_on"] = "cluster"
        self.assertComplete(stack.update(smaller))
        self.assertEqual(["n1"], self.hostnames())

    def test_a_row_can_go_once_the_cluster_has_let_its_machine_go(self):
        stack = self.up(1, 2, beside=cluster(**FED))
        self.assertUntouched(stack, rack(1, beside=cluster(**FED)), "resource cluster of stack")
        self.assertComplete(stack.update(rack(1, 2, beside=cluster(**FED, remove=["n2"]))))
        self.assertComplete(stack.update(rack(1, beside=cluster(**FED, remove=["n2"]))))
        self.assertEqual({"n1": 1}, self.counts("installs"))

    def test_protect_is_lifted_only_by_an_update_that_deletes_nothing(self):
        stack = self.up(1, 2, protect=True)
        self.assertUntouched(stack, rack(1, protect=True), "protect forbids")
        self.assertUntouched(stack, rack(1), "protect forbids")
        self.assertUntouched(stack, rack(1, 2, protect=None), "protect: is null")
        self.assertComplete(stack.update(rack(1, 2)))
        self.assertComplete(stack.update(rack(1, protect=False)))
        self.assertComplete(stack.update(rack(1, protect=True)))
        self.assertFailed(stack.delete(insist=True), "protect forbids")
        self.assertEqual(["n1"], self.hostnames())

    @ddt.data(rack(1, storage={"layout": "flat"}), rack(1, 2, storage={"layout": "lvm"}))
    def test_restricted_actions_forbids_a_delete_and_a_new_layout(self, template):
        stack = self.up(1, 2, storage={"layout": "flat"})
        registry = {"resource_registry": {"resources": {"rack": {"restricted_actions": "replace"}}}}
        self.assertUntouched(stack, template, "restricted_actions", environment=registry)

    def test_a_misspelt_reference_deletes_nothing(self):
        source = {"type": "OS::Heat::Value", "properties": {"value": {"sheet": sheet(1, 2)}}}

        def reading(key):
            return rack(inventory={"get_attr": ["source", "value", key]}, beside={"source": source})

        stack = self.assertComplete(self.heat.create(reading("sheet")))
        self.assertUntouched(stack, reading("shete"), "inventory: is null")

    def test_a_cancelled_update_deletes_nothing_and_can_be_undone(self):
        stack = self.up(1, 2)
        self.simulator.set_durations(commission_seconds=600)
        stack.update(rack(1, 3), wait=False)
        self.heat.run_until(lambda: self.simulator.machines("Commissioning"))
        stack.cancel()
        self.heat.settle(limit=30)
        self.assertEqual(["n1", "n2", "n3"], self.hostnames())
        self.assertComplete(stack.update(rack(1, 2)))
        self.assertEqual({"n1": 1, "n2": 1}, self.counts())

    def test_a_cancel_stops_the_deletes_that_are_still_to_come(self):
        stack = self.up(1, 2)
        self.deploy("n2")
        self.simulator.set_durations(release_seconds=60)
        self.by_hand("n2", "release")
        stack.update(rack(1), wait=False)
        self.heat.advance(20)
        stack.cancel()
        self.heat.advance(120)
        self.assertEqual(["n1", "n2"], self.hostnames())

    @ddt.data(True, False)
    def test_going_back_deletes_only_what_the_update_enlisted(self, rollback):
        self.add()
        stack = self.up(1, 2, if_exists="TAKE_OVER")
        self.simulator.fail("commissioning", "n4")
        stack.update(rack(1, 3, 4, "m1,,", if_exists="TAKE_OVER"), rollback=rollback)
        if rollback:
            self.heat.settle()
            self.assertComplete(stack, "ROLLBACK")
        else:
            self.assertComplete(stack.update(rack(1, 2, if_exists="TAKE_OVER")))
        self.assertEqual(["m1", "n1", "n2"], self.hostnames())
        self.assertEqual(("", 1), (self.record("m1")["description"], self.counts()["n2"]))

    def test_a_rollback_to_a_refused_template_deletes_nothing_and_keeps_protect(self):
        stack = self.up(1, 2, protect=True)
        self.assertFailed(stack.update(rack(1), insist=True), "protect forbids")
        self.simulator.fail("commissioning", "n3")
        stack.update(rack(1, 2, 3, protect=True), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertFailed(stack.delete(insist=True), "protect forbids")
        self.assertEqual(["n1", "n2", "n3"], self.hostnames())

    def test_a_rollback_leaves_what_an_earlier_update_enlisted(self):
        stack = self.up(1)
        self.simulator.fail("commissioning", "n3", times=2)
        self.assertFailed(stack.update(rack(1, 2, 3)))
        stack.update(rack(1, 2, 3, 4), rollback=True)
        self.heat.settle()
        self.assertEqual(["n1", "n2", "n3"], self.hostnames())


class DryRuns(RackTestCase):
    def lines(self, plan):
        self.assertEqual((None, []), (plan.error or None, self.writes()))
        return {
            each["machine"]: (each["action"], each["wipes"], each["certain"])
            for each in plan.machines
        }

    def test_each_row_that_would_change_is_a_line(self):
        self.add()
        stack = self.up(1, 2, 3)
        before = stack["rack"].data
        self.assertEqual(
            {
                "new": ("CONFIGURE", False, True),
                "n5": ("ADD", False, True),
                "m1": ("TAKE_OVER", False, True),
                "n3": ("RELEASE", True, True),
            },
            self.lines(stack.plan(rack(1, row(2, "new"), 5, "m1,,", if_exists="TAKE_OVER"))),
        )
        gone = dict.fromkeys(("n1", "n2", "n3"), ("RELEASE", True, True))
        self.assertEqual(gone, self.lines(stack.plan_delete()))
        self.deploy("n3")
        self.assertEqual({"n3": ("REFUSE", False, True)}, self.lines(stack.plan(rack(1, 2))))
        self.assertEqual(before, stack["rack"].data)

    def test_new_storage_is_a_wipe_as_it_is_for_a_machine(self):
        self.add()
        flat, lvm = {"layout": "flat"}, {"layout": "lvm"}
        stack, wiped = self.up(1, storage=flat), ("REINSTALL", True, True)
        self.assertEqual({}, self.lines(stack.plan(rack(1, storage=flat))))
        plan = stack.plan(rack(1, storage=flat, tags=["t"]))
        self.assertEqual({"n1": ("CONFIGURE", False, True)}, self.lines(plan))
        for if_exists, line in (("TAKE_OVER", wiped), ("ADOPT", ("ADD", False, True))):
            plan = stack.plan(rack(1, "m1,,", storage=lvm, if_exists=if_exists))
            self.assertEqual({"n1": wiped, "m1": line}, self.lines(plan))

    def test_a_sorted_sheet_puts_nothing_in_the_cluster_at_risk(self):
        stack = self.up(1, 2, beside=cluster(**FED))
        self.assertEqual({}, self.lines(stack.plan(rack(2, 1, beside=cluster(**FED)))))

    def test_a_zone_that_the_stack_makes_counts_as_known(self):
        stack = self.heat.create(hot({}))
        zone = {"zone": {"type": "OS::MAAS::Zone", "properties": {"name": "east"}}}
        self.assertEqual("REFUSE", self.lines(stack.plan(rack(1, zone="east")))["n1"][0])
        plan = stack.plan(rack(1, zone="east", beside=zone))
        self.assertEqual({"n1": ("ADD", False, True)}, self.lines(plan))
        plan = self.up(1).plan(rack(1, zone="east", beside=zone))
        self.assertEqual({"n1": ("CONFIGURE", False, True)}, self.lines(plan))

    def test_a_sheet_that_is_not_known_yet_may_delete_any_machine(self):
        stack = self.up(1)
        source = {"source": {"type": "OS::Heat::RandomString"}}
        plan = stack.plan(rack(inventory={"get_attr": ["source", "value"]}, beside=source))
        self.assertEqual({"n1": ("RELEASE", True, False)}, self.lines(plan))
