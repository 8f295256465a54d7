"""A member of another project has the pools that the operator gave it, and no more."""

import json

import ddt

from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, group
from heat_plugins.tests.harness.identity import MEMBER, User
from heat_plugins.tests.harness.stack import hot

INTERFACES = [{"name": "eth1", "links": [{"subnet": SUBNET}]}]


@ddt.ddt
class Pools(FleetTestCase):
    machines = 2

    def setUp(self):
        super().setUp()
        self.simulator.add_machines(hostname="theirs", pool="gold", cpu_count=64)
        self.heat.configure("maas", project_pools=f"other:default, {MEMBER.project_id}:gold")

    def as_member(self, template, **options):
        return self.heat.create(template, user=MEMBER, **options)

    def test_any_machine_means_any_in_the_projects_pools(self):
        self.assertComplete(self.as_member(deployment()))
        self.assertFailed(self.as_member(deployment()), "pool=gold")
        self.assertEqual(["theirs"], self.hosts("Deployed"))

    def test_a_machine_that_maas_offers_from_another_pool_is_given_back(self):
        def ignore_pool(request, send):
            if "op=allocate" in request.url:
                request.body = request.body.replace(b"gold", b"default")
            return send()

        self.heat.network.intercept(ignore_pool)
        self.assertFailed(self.as_member(deployment()), "no free machine")
        self.assertAllFree()
        self.assertEqual((1, 0), (sum(self.column("allocations")), sum(self.column("installs"))))

    def test_a_project_without_a_pool_is_refused_at_validation(self):
        stranger = User("stranger", "c" * 32)
        self.assertRefused("project_pools", self.heat.create, deployment(), user=stranger)

    def test_another_pool_is_refused_at_validation(self):
        self.assertRefused("not among", self.as_member, deployment(constraints={"pool": "default"}))

    @ddt.data(
        lambda name: deployment(machine=name),
        lambda name: deployment(machine=name, if_exists="ADOPT"),
        lambda name: group(machines=["theirs", name]),
        lambda name: group(count=0, remove=[name]),
    )
    def test_a_machine_elsewhere_reads_like_one_that_does_not_exist(self, make):
        self.deploy_by_hand("node-001")
        reasons = set()
        for machine in self.simulator.machines()[:2]:
            for name in (machine["hostname"], machine["system_id"], machine["macs"][0], "nosuch"):
                stack = self.assertFailed(self.as_member(make(name)), "in this project's pools")
                reasons.add(stack.reason.replace(name, "NAME"))
        self.assertEqual((1, 0), (len(reasons), self.simulator.counters()["writes"]))

    def test_external_id_does_not_read_another_pool(self):
        template = deployment({"external_id": self.simulator.machine("node-001")["system_id"]})
        self.assertRefused("in this project's pools", self.as_member, template)

    def test_a_nested_stack_has_no_more_rights(self):
        files = {"inner.yaml": deployment(machine="node-001")}
        stack = self.as_member(hot({"outer": {"type": "inner.yaml"}}), files=files)
        self.assertFailed(stack, "in this project's pools")

    def test_an_alias_does_not_get_round_the_policy(self):
        self.heat.set_policy({"resource_types:OS::MAAS::Deployment": "role:admin"})
        self.assertRefused("not authorized", self.as_member, deployment())
        environment = {"resource_registry": {"My::Box": "OS::MAAS::Deployment"}}
        template = hot({"box": {"type": "My::Box"}})
        self.assertRefused("not authorized", self.as_member, template, environment=environment)
        nested = hot({"outer": {"type": "inner.yaml"}})
        files = {"inner.yaml": template}
        self.assertRefused(
            "not authorized", self.as_member, nested, environment=environment, files=files
        )
        self.assertEqual(0, self.simulator.counters()["writes"])

    @ddt.data(
        ({"interfaces": INTERFACES}, "maas:edit_interfaces"),
        ({"machine": "theirs", "if_exists": "TAKE_OVER"}, "maas:take_over"),
    )
    @ddt.unpack
    def test_the_operators_rights_need_a_rule(self, properties, rule):
        self.assertRefused(rule, self.as_member, deployment(**properties))
        self.heat.set_policy({rule: "role:member"})
        self.assertComplete(self.as_member(deployment(**properties)))

    def test_adopt_data_does_not_reach_another_pool_or_project(self):
        self.simulator.add_machines(hostname="shared", pool="gold")
        for name, phrase in (("node-001", "project's pools"), ("shared", "of this project")):
            data = self.create(deployment(machine=name)).abandon()
            stack = self.assertFailed(self.as_member(deployment(), adopt=data), phrase)
            self.assertIsNone(stack.attribute("box", "show"))
            self.assertComplete(stack.delete())
        self.assertEqual(["node-001", "shared"], self.hosts("Deployed"))

    def test_a_forged_mark_sweeps_nothing(self):
        data = self.create(group(count=2, constraints={"pool": "default"})).abandon()
        kept = data["resources"]["box"]["resource_data"]
        data["resources"]["box"]["resource_data"] = {"heat_plugins": kept["heat_plugins"]}
        self.assertTrue(json.loads(kept["heat_plugins"])["allocating"])
        self.assertComplete(self.as_member(group(count=0), adopt=data).delete())
        self.assertEqual(["node-001", "node-002"], self.hosts("Deployed"))

    def test_show_says_nothing_of_a_machine_that_has_moved_on(self):
        stack = self.assertComplete(self.as_member(deployment()))
        self.release_by_hand("theirs")
        self.simulator.call("PUT", f"machines/{stack['box'].id}/", {"pool": "default"})
        self.assertIsNone(stack.attribute("box", "show"))

    def test_withdrawing_a_pool_strands_nothing(self):
        stack = self.assertComplete(self.as_member(deployment()))
        self.heat.configure("maas", project_pools=None)
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_a_form_gets_text_for_our_constraints_and_the_names_of_others(self):
        parameters = {
            name: {"type": "string", "constraints": [{"custom_constraint": name}]}
            for name in ("maas.zone", "ip_addr")
        }
        template = hot({}, parameters=parameters)
        described = self.heat.call("validate_template", MEMBER, template=template)["Parameters"]
        names = {name: each.get("CustomConstraint") for name, each in described.items()}
        self.assertEqual({"maas.zone": None, "ip_addr": "ip_addr"}, names)

    def test_a_parameter_constraint_keeps_to_the_pools(self):
        template = hot(
            {},
            parameters={
                "m": {"type": "string", "constraints": [{"custom_constraint": "maas.machine"}]}
            },
        )
        self.assertComplete(self.as_member(template, parameters={"m": "theirs"}))
        self.assertRefused(
            "project's pools", self.as_member, template, parameters={"m": "node-001"}
        )
