"""What a Deployment says, and what it keeps, when things go wrong."""

import contextlib

import ddt
from heat.common import exception

from heat_plugins.deployment.resources.deployment import Deployment
from heat_plugins.sandbox.maas import API_KEY
from heat_plugins.tests.harness.deployment.base import SUBNET, FleetTestCase, deployment, group

HOSTILE = "../bystander/?op=release&erase=true '\"\r\n узел%00"
EXPLAINED = ("1 of 1 in service", "PluginError", "InvalidProperty", "NoSuchObject")


def text_paths(schemas, path=()):
    for name, schema in schemas.items():
        if schema.type == "String":
            yield (*path, name)
        elif schema.type == "Map" and schema.schema:
            yield from text_paths(schema.schema, (*path, name))
        elif schema.type == "List" and schema.schema and schema.schema[0].type == "String":
            yield (*path, name, list)


TEXT_PROPERTIES = [*text_paths(Deployment.properties_schema), ("annotations", "key")]


def link(**values):
    return [{"name": "eth0", "links": [values]}]


@ddt.ddt
class BeforeTheInstall(FleetTestCase):
    @ddt.data(
        ({"machine": "nosuch"}, "MAAS has no machine 'nosuch'"),
        ({"machine": "../zones"}, "MAAS has no machine '../zones'"),
        ({"machine": "node-001/?op=release"}, "MAAS has no machine"),
        ({"machine": "узел\n'1\""}, "MAAS has no machine"),
        ({"machine": 525400112233}, "put it in quotes"),
        ({"constraints": {"cpu_count": 999}}, "no free machine matches cpu_count=999"),
        ({"constraints": {"tags": ["nosuch"]}}, "constraints: tags: No such tag"),
        ({"constraints": {"zone": "a&pool=b"}}, "No such zone(s): a&pool=b"),
        ({"constraints": {"storage": "garbage"}}, "Malformed storage constraint"),
        ({"constraints": {"interfaces": "a:space=nosuch"}}, "constraints: No Space"),
        ({"distro_series": "nobel"}, "distro_series: MAAS has no image 'nobel'"),
        ({"distro_series": "19.10"}, "not a valid distro_series"),
        ({"hwe_kernel": "nosuch"}, "hwe_kernel: MAAS has no kernel 'nosuch'"),
        ({"address_subnet": "203.0.113.0/24"}, "address_subnet: MAAS has no subnet"),
        ({"interfaces": link(subnet="lan")}, "interfaces: MAAS has no subnet 'lan'"),
        ({"interfaces": link(subnet="1", mode="STATIC", ip_address="10.0.0.1")}, "outside"),
        ({"interfaces": [{"name": "eth9", "links": [{"subnet": SUBNET}]}]}, "eth9"),
    )
    @ddt.unpack
    def test_the_cause_is_named_and_nothing_stays_allocated(self, properties, phrase):
        before = self.simulator.snapshot()
        stack = self.assertFailed(self.heat.create(deployment(**properties)), phrase)
        self.assertEqual(before, self.simulator.snapshot())
        self.assertComplete(stack.delete())

    @ddt.data(*TEXT_PROPERTIES)
    def test_hostile_text_is_refused_or_stays_one_value(self, path):
        properties = HOSTILE
        for key in reversed(path):
            properties = [properties] if key is list else {key: properties}
        self.simulator.add_machines(hostname="bystander", status="Deployed", owner="admin")
        before = self.simulator.snapshot()
        with contextlib.suppress(exception.StackValidationFailed):
            stack = self.heat.create(deployment(**properties))
            self.assertIn(stack["box"].reason.partition(":")[0], EXPLAINED)
            self.assertComplete(stack.delete())
        for entry in self.simulator.journal():
            self.assertNotIn("..", entry["path"])
            self.assertNotIn("erase", entry["params"])
        self.assertEqual(before, self.simulator.snapshot())

    def test_a_wrong_key_is_named_but_never_shown(self):
        wrong = API_KEY.rpartition(":")[0] + ":not-the-secret"
        self.heat.configure("maas", api_key=wrong)
        stack = self.assertFailed(self.heat.create(deployment()), "does not accept the API key")
        said = stack.reason + self.heat.log + str(stack.events())
        for part in wrong.split(":")[1:]:
            self.assertNotIn(part, said)
        self.assertComplete(stack.delete())

    def test_an_outage_is_named_and_the_stack_can_still_be_deleted(self):
        self.simulator.outage()
        stack = self.assertFailed(self.heat.create(deployment()), "MAAS at maas.test")
        self.assertComplete(stack.delete())

    def test_a_named_machine_that_is_deployed_is_not_swapped_for_another(self):
        self.deploy_by_hand("node-001")
        self.assertFailed(
            self.heat.create(deployment(machine="node-001")), "is Deployed", "if_exists"
        )
        self.assertEqual([1, 0, 0], self.column("allocations"))

    def test_a_machine_of_another_stack_says_whose_it_is(self):
        first = self.create(deployment(machine="node-001"))
        self.assertFailed(self.heat.create(deployment(machine="node-001")), first.id)

    def test_a_kernel_that_maas_swaps_is_reported_even_if_the_images_cannot_be_listed(self):
        self.simulator.fault("refuse", path="boot-resources", status=403)
        stack = self.heat.create(deployment(hwe_kernel="nosuch"))
        self.assertFailed(stack, "hwe_kernel: MAAS put 'ga-24.04' in place of 'nosuch'")
        self.assertAllFree()

    def test_without_a_section_the_type_says_what_to_configure(self):
        self.assertRefused("[maas:west]", self.heat.validate, deployment(region="west"))
        self.heat.unconfigure("maas")
        self.assertRefused("heat.conf needs a section [maas]", self.heat.validate, deployment())

    @ddt.data(
        (deployment(machine=""), "machine"),
        (deployment(machine=None), "machine"),
        (deployment(machine="  "), "machine: must not be blank"),
        (deployment(machine=["a"]), "machine"),
        (deployment(machine="a", on_change="REPLACE"), "on_change"),
        (deployment(on_change="redeploy"), "on_change"),
        (deployment(if_exists="ADOPT"), "if_exists"),
        (deployment(constraints={"mem": 1}), "mem"),
        (deployment(constraints={"memory": "8G"}), "memory"),
        (deployment(constraints={"pool": ""}), "pool"),
        (deployment(constraints={"tags": [""]}), "tags"),
        (deployment(user_data={"a": 1}), "user_data"),
        (deployment(user_data="é" * 2**19 + "x"), "the limit is 1048576"),
        (deployment(ready_timeout=5, user_data="x"), "%signal_url%"),
        (deployment(annotations={"a:b": "c"}), "annotations: the key 'a:b'"),
        (deployment(annotations={"heat-mark": "c"}), "reserved"),
        (deployment(annotations={"op": "release"}), "reserved"),
        (deployment(annotations={"a": ["b"]}), "must be text"),
        (deployment(release={"erase": "no"}), "erase"),
        (deployment(release={"scripts": ["a,b"]}), "comma"),
        (deployment(attempts=0), "attempts"),
        (deployment(timeout=-1), "timeout"),
        (deployment(load_balancers=[{"port": 80}]), "load_balancers[0]"),
        (deployment(interfaces=link(subnet=SUBNET, mode="STATIC", ip_address="%ip%")), "%ip%"),
        (group(), "either count or machines"),
        (group(count=1, machines=["a"]), "either count or machines"),
        (group(count=10_001), "count"),
        (group(count=2, min_count=3), "min_count"),
        (group(count=2, max_in_flight=0), "max_in_flight"),
        (group(machines=["a", "a"]), "listed twice"),
        (group(machines=[""]), "machines[0]"),
        (group(machines=[525400112233]), "put it in quotes"),
        (group(machines=[{"name": "a"}]), "it takes machine and vars"),
        (group(machines=[{"machine": "a", "vars": {"index": 1}}]), "filled in already"),
        (group(machines=[{"machine": "a", "vars": {"a b": 1}}]), "not a name"),
        (group(machines=[{"machine": "a", "vars": {"a": None}}]), "must be text"),
        (
            group(count=2, interfaces=link(subnet=SUBNET, mode="STATIC", ip_address="192.0.2.9")),
            "two members would have the address",
        ),
    )
    @ddt.unpack
    def test_bad_input_is_refused_at_validation(self, template, phrase):
        self.heat.configure(max_template_size=2**23)
        self.assertRefused(phrase, self.heat.validate, template)
        self.assertEqual(0, self.simulator.counters()["requests"])


@ddt.ddt
class DuringTheInstall(FleetTestCase):
    def test_a_failed_machine_explains_itself_and_stays_ours(self):
        self.simulator.fail("deployment")
        stack = self.heat.create(deployment(machine="node-002"))
        self.assertFailed(
            stack, "node-002", "Failed deployment", "Installation failed", "Last events"
        )
        self.assertEqual(["node-002"], self.hosts("Failed deployment"))
        self.assertComplete(stack.update())
        self.assertEqual([0, 2, 0], self.column("installs"))

    def test_an_update_prefers_another_machine_to_one_that_never_worked(self):
        self.simulator.fail("deployment", "node-001", times=9)
        stack = self.assertFailed(self.heat.create(deployment()))
        self.assertComplete(stack.update())
        self.assertEqual(["Ready", "Deployed", "Ready"], self.column("status"))
        self.assertEqual(self.simulator.machine("node-002")["system_id"], stack["box"].id)

    def test_an_update_tries_the_same_machine_if_there_is_no_other(self):
        self.simulator.reset(1, deploy_seconds=5)
        self.simulator.fail("deployment")
        self.assertComplete(self.assertFailed(self.heat.create(deployment())).update())

    def test_each_attempt_is_on_another_machine(self):
        self.simulator.fail("deployment", times=2)
        stack = self.create(deployment(attempts=3))
        self.assertEqual([1, 1, 1], self.column("installs"))
        self.assertEqual(["Ready", "Ready", "Deployed"], self.column("status"))
        self.assertIn("Installation failed", str(stack.events("box")))

    def test_attempts_end_when_no_other_machine_is_free(self):
        self.simulator.fail("deployment", times=9)
        stack = self.heat.create(deployment(attempts=9))
        self.assertFailed(stack, "Installation failed", "no further attempt")
        self.assertEqual([1, 1, 1], self.column("installs"))
        self.assertComplete(stack.delete())
        self.assertAllFree()

    def test_a_named_machine_gets_the_attempts_itself(self):
        self.simulator.fail("deployment")
        self.create(deployment(machine="node-003", attempts=2))
        self.assertEqual([0, 0, 2], self.column("installs"))

    @ddt.data(({"timeout": 60}, None), ({}, 1))
    @ddt.unpack
    def test_a_timeout_says_where_the_machine_is_and_an_update_waits_on(self, properties, minutes):
        self.simulator.set_durations(deploy_seconds=90)
        stack = self.heat.create(deployment(machine="node-001", **properties), timeout=minutes)
        self.assertFailed(stack, "timed out", "node-001", "is Deploying", "Last events")
        self.assertComplete(stack.update())
        self.assertEqual([1, 0, 0], self.column("installs"))

    def test_passing_errors_are_ridden_out(self):
        self.simulator.fault("refuse", op="deploy", status=500, times=2)
        self.simulator.fault("refuse", method="GET", nth=4, status=502)
        self.simulator.fault("refuse", method="GET", nth=6, times=3, status=504)
        self.create(deployment())
        self.assertEqual([2, 1, 3], [fault["fired"] for fault in self.simulator.faults()])
        self.assertEqual(1, sum(self.column("installs")))

    def test_a_lasting_500_is_given_up_on(self):
        self.simulator.fault("refuse", op="deploy", status=500, times=99)
        self.assertFailed(self.heat.create(deployment()), "500", "tried 3 times")
        self.assertAllFree()

    def test_a_long_outage_while_waiting_is_waited_out(self):
        stack = self.heat.create(deployment(), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        self.simulator.outage()
        self.heat.advance(600)
        self.simulator.outage(False)
        self.assertComplete(stack.wait())

    def test_a_machine_deleted_while_deploying_is_noticed(self):
        self.simulator.set_durations(deploy_seconds=3000)
        stack = self.heat.create(deployment(), wait=False)
        self.heat.run_until(lambda: self.hosts("Deploying"))
        self.simulator.call(
            "DELETE", f"machines/{self.simulator.machines('Deploying')[0]['system_id']}/"
        )
        self.assertFailed(stack.wait(), "deleted from MAAS")
        self.assertLess(self.heat.elapsed, 60)

    def test_rollback_of_a_failed_create_gives_the_machine_back(self):
        self.simulator.fail("deployment")
        stack = self.heat.create(deployment(), rollback=True)
        self.heat.settle()
        self.assertComplete(stack, "ROLLBACK")
        self.assertAllFree()

    def test_ten_stacks_race_for_six_machines(self):
        self.simulator.reset(6, deploy_seconds=20)
        stacks = [self.heat.create(deployment(), wait=False) for _ in range(10)]
        self.heat.settle()
        winners = [stack for stack in stacks if stack.status == "CREATE_COMPLETE"]
        self.assertEqual(6, len({stack["box"].id for stack in winners}))
        self.assertEqual(4, sum("no machine is free" in stack.reason for stack in stacks))
        self.assertEqual([1] * 6, self.column("installs"))
