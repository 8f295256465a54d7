"""Machines that exist already, and who may use OS::MAAS::Machine and InterfaceLink."""

import json

import ddt

from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.hardware import (
    HardwareTestCase,
    alone,
    existing,
    link,
    machine,
    static,
)
from heat_plugins.tests.harness.identity import MEMBER
from heat_plugins.tests.harness.stack import hot

BROKEN = {"type": "OS::Heat::TestResource", "properties": {"fail": True}, "depends_on": "it"}


def external(kind, identifier):
    return alone({"type": f"OS::MAAS::{kind}", "external_id": identifier})


@ddt.ddt
class IfExists(HardwareTestCase):
    @ddt.data("hostname", "pxe_mac")
    def test_fail_names_what_is_in_the_way_and_never_deletes_it(self, key):
        system_id = self.add()
        same = {"hostname": "m1", "pxe_mac": self.simulator.machine("m1")["macs"][0]}
        stack = self.heat.create(alone(machine(**{"pxe_mac": None, key: same[key]})))
        self.assertFailed(stack, f"m1 ({system_id}) is already in MAAS", "ADOPT")
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    @ddt.data("New", "Ready", "Deployed")
    def test_adopt_makes_no_write_at_all(self, status):
        system_id = self.add(status=status)
        wishes = {"tags": ["x"], "description": "d", "storage": {"layout": "lvm"}}
        stack = self.create(existing("ADOPT", power_parameters={"power_user": "u"}, **wishes))
        self.assertEqual((system_id, status), (stack["it"].id, stack.attribute("it", "status")))
        self.assertComplete(
            stack.update(alone(existing("ADOPT", zone="east")), converge=True, insist=True)
        )
        self.assertFailed(stack.check(), "zone is 'default', not 'east'")
        self.assertFailed(stack.mark_unhealthy("it").update(insist=True), "is adopted")
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def test_no_edit_turns_an_adopted_machine_into_another(self):
        self.add()
        self.add("m2")
        stack = self.create(existing("ADOPT"))
        self.assertFailed(stack.update(alone(existing("ADOPT", hostname="m2"))), "has adopted m1")
        self.edit("m1", hostname="renamed")
        self.assertComplete(stack.update(alone(existing("ADOPT"))))
        self.assertEqual([], self.writes())

    def test_adopt_enlists_a_machine_that_is_missing_and_then_owns_it(self):
        stack = self.create(machine(if_exists="ADOPT"))
        self.assertEqual("Ready", self.simulator.machine("n1")["status"])
        self.assertComplete(stack.delete())
        self.assertEqual([], self.hostnames())

    def test_take_over_of_a_deployed_machine_only_marks_it(self):
        self.add(status="Deployed", architecture="arm64/generic", power_type="manual")
        self.edit("m1", description="rack 4")
        before = self.simulator.snapshot()
        stack = self.create(existing("TAKE_OVER", storage={"layout": "flat"}))
        before["machines"]["m1"]["description"] = f"rack 4 [heat:{stack.id}:{stack['it'].uuid}]"
        self.assertEqual(before, self.simulator.snapshot())
        self.assertComplete(stack.check())
        self.assertFailed(stack.delete(), "is Deployed")

    def test_take_over_can_follow_adopt(self):
        self.add(status="New")
        stack = self.create(existing("ADOPT"))
        self.assertComplete(stack.update(alone(existing("TAKE_OVER"))))
        self.assertEqual("Ready", self.simulator.machine("m1")["status"])
        self.assertComplete(stack.delete())
        self.assertEqual([], self.hostnames())

    def test_rolling_back_to_adopt_hands_the_machine_back(self):
        self.add()
        stack, before = self.create(existing("ADOPT")), self.simulator.snapshot()
        template = hot({"it": existing("TAKE_OVER"), "broken": BROKEN})
        self.assertComplete(stack.update(template, rollback=True), "ROLLBACK")
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())

    def test_a_take_over_that_fails_does_not_delete_the_machine(self):
        self.add(status="New", tags=["old"])
        self.simulator.fail("commissioning")
        template = alone(existing("TAKE_OVER", tags=["old", "new"]))
        self.assertComplete(self.heat.create(template, rollback=True), "ROLLBACK")
        node = self.simulator.machine("m1")
        self.assertEqual(("", ["old"]), (node["description"], node["tags"]))

    @ddt.data("ADOPT", "TAKE_OVER")
    def test_another_resources_machine_is_refused_until_that_has_let_go(self, if_exists):
        first = self.heat.create(alone(machine(), deletion_policy="Retain"))
        self.writes()
        second = self.heat.create(alone(machine(if_exists=if_exists)))
        self.assertFailed(second, f"belongs to a resource of stack {first.id}")
        self.assertEqual([], self.writes())
        self.assertComplete(first.delete())
        self.assertComplete(second.update())

    def test_names_that_point_at_different_machines_are_refused(self):
        self.add()
        self.add("m2")
        for mac, cause in (
            (self.simulator.machine("m2")["macs"][0], "two machines"),
            ("52:54:00:aa:00:77", "has no interface with the address"),
        ):
            self.assertFailed(self.heat.create(alone(existing("TAKE_OVER", pxe_mac=mac))), cause)
        self.assertEqual([], self.writes())

    def test_external_id_reads_and_never_writes(self):
        stack = self.assertComplete(self.heat.create(external("Machine", self.add())))
        self.assertEqual("m1.maas", stack.attribute("it", "fqdn"))
        self.assertComplete(stack.check())
        self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())
        self.assertRefused("no machine", self.heat.create, external("Machine", "../zones"))

    def test_a_take_over_that_never_marked_its_machine_can_be_adopted(self):
        self.add()
        template = alone(existing("TAKE_OVER"))
        self.heat.network.intercept(
            lambda request, send: network.reply(request, 400) if request.method == "PUT" else send()
        )
        data = self.assertFailed(self.heat.create(template)).abandon()
        stack = self.assertComplete(self.heat.create(template, adopt=data), "ADOPT")
        self.assertComplete(stack.delete())
        self.assertEqual(["m1"], self.hostnames())

    def test_an_abandoned_stack_can_be_adopted(self):
        before = self.simulator.snapshot()
        template = hot({"it": machine(), "link": static(machine={"get_resource": "it"})})
        data = self.assertComplete(self.heat.create(template)).abandon()
        self.writes()
        stack = self.assertComplete(self.heat.create(template, adopt=data), "ADOPT")
        self.assertComplete(stack.update(template, converge=True))
        self.assertEqual([], self.writes())
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())


@ddt.ddt
class ByDefault(HardwareTestCase):
    @ddt.data(machine(), link())
    def test_a_member_cannot_use_the_types_under_any_name(self, resource):
        system_id, kind = self.add(), resource["type"]
        self.heat.configure("maas", project_pools=f"{MEMBER.project_id}:default")
        alias = {"resource_registry": {"My::Thing": kind}}
        attempts = [
            (alone(resource), {}),
            (alone(resource, type="My::Thing"), {"environment": alias}),
            (alone({"type": "My::Thing", "external_id": system_id}), {"environment": alias}),
            (
                alone({"type": "inner.yaml"}),
                {
                    "environment": alias,
                    "files": {"inner.yaml": json.dumps(alone(resource, type="My::Thing"))},
                },
            ),
        ]
        for template, options in attempts:
            self.assertRefused(kind, self.heat.create, template, user=MEMBER, **options)
        self.assertEqual([], self.simulator.journal())


class OpenedByPolicy(HardwareTestCase):
    def reset(self):
        super().reset()
        kinds = ("Machine", "InterfaceLink")
        self.heat.set_policy({f"resource_types:OS::MAAS::{kind}": "role:member" for kind in kinds})
        self.heat.configure("maas", project_pools=f"{MEMBER.project_id}:lab")
        self.add("mine", pool="lab")
        self.theirs = self.add("m1")

    def attempt(self, template, **options):
        return self.heat.create(template, user=MEMBER, **options)

    def test_a_member_enlists_and_links_in_their_pool(self):
        stack = self.attempt(hot({"it": machine(), "link": static(machine="mine")}))
        self.assertComplete(stack)
        self.assertEqual("lab", self.simulator.machine("n1")["pool"])
        self.assertFailed(
            stack.update(alone(machine(pool="default")), insist=True), "this project's (lab)"
        )
        self.assertEqual("lab", self.simulator.machine("n1")["pool"])

    def test_other_pools_are_out_of_reach_by_any_name(self):
        mac = self.simulator.machine("m1")["macs"][0]
        resources = [machine(pool="default"), machine(pool=0)]
        resources += [existing(choice) for choice in ("FAIL", "ADOPT", "TAKE_OVER")]
        resources += [machine(pxe_mac=mac, if_exists="TAKE_OVER")]
        resources += [static(machine=name) for name in ("m1", "m1.maas", mac)]
        for resource in resources:
            stack = self.assertFailed(self.attempt(alone(resource)), "this project's")
            self.assertNotIn(self.theirs, stack.reason)
            self.assertIsNone(stack.attribute("it", "show"))
            self.assertComplete(stack.delete())
        self.assertEqual([], self.writes())

    def test_external_id_reads_nothing_outside_their_pools(self):
        nic = self.nic("eth0")
        link_id = f"{self.theirs}:{nic['id']}:{nic['links'][0]['id']}"
        self.assertRefused("this project's pools", self.attempt, external("Machine", self.theirs))
        template = alone(link(), external_id=link_id)
        self.assertRefused("this project's pools", self.attempt, template)

    def test_adopt_data_opens_no_other_pool(self):
        for resource in (machine(), static()):
            data = self.create(resource).abandon()
            self.writes()
            stack = self.assertFailed(self.attempt(alone(resource), adopt=data), "pools")
            self.assertIsNone(stack.attribute("it", "show"))
            self.assertComplete(stack.delete())
            self.assertEqual([], self.writes())

    def test_withdrawing_the_pool_stops_edits_and_strands_nothing(self):
        before = self.simulator.snapshot()
        stack = self.attempt(hot({"it": machine(), "link": static(machine="mine")}))
        self.heat.configure("maas", project_pools=f"{MEMBER.project_id}:elsewhere")
        self.writes()
        self.assertFailed(stack.update(converge=True), "pools")
        self.assertEqual([], self.writes())
        self.assertComplete(stack.delete())
        self.assertEqual(before, self.simulator.snapshot())
