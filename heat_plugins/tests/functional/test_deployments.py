"""Deployments through the real Heat API."""

from pathlib import Path

from heat_plugins.tests.engine.deployment.base import SUBNET, deployment, group
from heat_plugins.tests.functional import base

EXAMPLES = Path(__file__).parents[3] / "examples"


def with_outputs(template, *names):
    return template | {"outputs": {name: {"value": {"get_attr": ["box", name]}} for name in names}}


class AnyMaas(base.FunctionalTest):
    """It needs only two Ready machines, so it also runs against a real MAAS."""

    services = ("maas",)

    def read(self, system_id):
        return self.maas.request("GET", f"machines/{system_id}/").json()

    def test_a_deployment_is_created_updated_and_deleted(self):
        def template(**properties):
            return with_outputs(deployment(**properties), "system_id", "first_address", "status")

        stack = self.create_stack(template(user_data="#cloud-config\n"), wait=False)
        stack.wait(timeout=3600)
        outputs = stack.outputs()
        machine = self.read(outputs["system_id"])
        self.assertEqual(("Deployed", "Deployed"), (machine["status_name"], outputs["status"]))
        self.assertIn(outputs["first_address"], machine["ip_addresses"])
        self.assertEqual(stack.id, machine["workload_annotations"]["heat-stack"])

        self.assertIn("user_data", stack.update(template(user_data="other"), fails=True))
        stack.update(template(user_data="#cloud-config\n", annotations={"role": "web"}))
        updated = self.read(outputs["system_id"])
        self.assertEqual("web", updated["workload_annotations"]["role"])
        install = "current_installation_result_id"
        self.assertEqual(machine[install], updated[install])
        stack.check()
        stack.suspend()
        self.assertEqual("off", self.read(outputs["system_id"])["power_state"])
        stack.resume()
        stack.delete()
        self.assertEqual("Ready", self.read(outputs["system_id"])["status_name"])

    def test_a_group_grows_and_is_given_back(self):
        stack = self.create_stack(with_outputs(group(count=1), "system_ids"), wait=False)
        stack.wait(timeout=3600)
        stack.update(with_outputs(group(count=2), "system_ids"), wait=False)
        stack.wait(timeout=3600)
        ids = stack.outputs()["system_ids"]
        self.assertEqual(["Deployed"] * 2, [self.read(each)["status_name"] for each in ids])
        stack.delete()
        self.assertEqual(["Ready"] * 2, [self.read(each)["status_name"] for each in ids])


class Simulated(base.FunctionalTest):
    services = ("maas",)
    machines = 6

    def statuses(self):
        return sorted(machine["status"] for machine in self.simulator.machines())

    def test_ten_stacks_race_for_six_machines(self):
        stacks = [self.create_stack(deployment(), wait=False) for _ in range(10)]
        ended = {stack: stack.settle() for stack in stacks}
        winners = [stack for stack in stacks if ended[stack].status == "COMPLETE"]
        self.assertEqual(6, len({stack.physical_id("box") for stack in winners}))
        reasons = [ended[stack].stack_status_reason for stack in stacks if stack not in winners]
        self.assertEqual([True] * 4, ["no machine is free" in reason for reason in reasons])
        machines = self.simulator.machines("Deployed")
        self.assertEqual([(1, 1)] * 6, [(m["allocations"], m["installs"]) for m in machines])
        for stack in stacks:
            stack.delete(wait=False)
        for stack in stacks:
            stack.wait()
        self.assertEqual(["Ready"] * 6, self.statuses())

    def test_mistakes_name_their_cause_and_leave_nothing_allocated(self):
        def link(**values):
            return deployment(interfaces=[{"name": "eth0", "links": [values]}])

        mistakes = {
            "MAAS has no machine 'nosuch'": deployment(machine="nosuch"),
            "MAAS has no subnet '203.0.113.0/24'": link(subnet="203.0.113.0/24"),
            "outside the subnet": link(subnet="1", mode="STATIC", ip_address="203.0.113.5"),
            "no free machine matches cpu_count=999": deployment(constraints={"cpu_count": 999}),
        }
        outside = link(subnet=SUBNET, mode="STATIC", ip_address="203.0.113.5")
        self.assertIn("203.0.113.5 is outside subnet 192.0.2.0/24", self.refused(outside))
        stacks = {cause: self.create_stack(each, wait=False) for cause, each in mistakes.items()}
        for cause, stack in stacks.items():
            self.assertIn(cause, stack.wait(fails=True))
        self.assertEqual(0, sum(machine["allocations"] for machine in self.simulator.machines()))

    def test_a_member_reaches_only_its_pool(self):
        self.simulator.add_machines(hostname="theirs", pool="members", cpu_count=64)
        held = self.create_stack(deployment(machine="node-001"))
        self.create_stack(deployment(), user=self.member)
        self.assertEqual("Deployed", self.simulator.machine("theirs")["status"])
        before = self.simulator.snapshot()
        for template in (
            deployment(machine="node-002"),
            deployment(machine="node-001", if_exists="ADOPT"),
        ):
            stack = self.create_stack(template, user=self.member, fails=True)
            self.assertIn("in this project's pools", stack.reason)
            stack.delete()
        external = deployment({"external_id": held.physical_id("box")})
        self.assertIn("project's pools", self.refused(external, user=self.member))
        link = {"machine": "node-002", "interface": "eth1", "subnet": SUBNET}
        relink = deployment() | {"resources": {"link": {"type": "My::Link", "properties": link}}}
        alias = {"resource_registry": {"My::Link": "OS::MAAS::InterfaceLink"}}
        self.assertIn("not authorized", self.refused(relink, user=self.member, environment=alias))
        self.assertEqual(before, self.simulator.snapshot())

    def test_the_autoscaling_example_scales_under_a_trust(self):
        self.simulator.add_machines(2, hostname="theirs", pool="members")
        stack = self.create_stack((EXAMPLES / "autoscaling.yaml").read_text(), user=self.member)
        for policy, size in (("grow", 2), ("shrink", 1)):
            stack.signal(policy)
            self.wait_for(
                lambda policy=policy: any(
                    event.resource_status == "SIGNAL_COMPLETE" for event in stack.events(policy)
                ),
                f"{policy} to be carried out",
            )
            deployed = self.simulator.machines("Deployed")
            self.assertEqual(["members"] * size, [machine["pool"] for machine in deployed])
            self.assertEqual(
                {m["addresses"][0] for m in deployed}, set(stack.outputs()["addresses"])
            )
        stack.delete()
        self.assertEqual(["Ready"] * 8, self.statuses())


class Misconfigured(base.FunctionalTest):
    services = ("maas",)

    def test_a_wrong_key_and_an_unreachable_maas_name_their_cause(self):
        wrong = "consumer-x:token-x:secret-that-must-not-show"
        self.configure_heat({"maas:wrong": {"url": self.maas.url, "api_key": wrong}})
        stack = self.create_stack(deployment(region="wrong"), fails=True)
        self.assertIn("does not accept the API key of [maas:wrong]", stack.reason)
        self.assertNotIn("secret-that-must-not-show", self.engine_log() + stack.reason)
        stack.delete()
        self.assertIn("[maas:west]", self.refused(deployment(region="west")))
        self.assertEqual(0, sum(machine["allocations"] for machine in self.simulator.machines()))
        self.sandbox.stop("maas")
        stack = self.create_stack(deployment(), fails=True)
        self.assertIn("is unreachable: Connection refused", stack.reason)
        stack.delete()
