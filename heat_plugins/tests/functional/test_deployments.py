"""Deployments through the real Heat API."""

import json
import socket

from heat_plugins.core.protocol import STATUS_KEY
from heat_plugins.tests.functional import base
from heat_plugins.tests.functional.base import EXAMPLES
from heat_plugins.tests.functional.region import DEPLOY_USER, boot_subnet
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.stack import hot


def with_outputs(template, *names):
    return template | {"outputs": {name: {"value": {"get_attr": ["box", name]}} for name in names}}


class Lifecycle(base.FunctionalTest):
    services = ("maas",)

    def read(self, system_id):
        return self.region.get(f"machines/{system_id}/")

    def test_a_deployment_is_created_updated_and_deleted(self):
        def template(**properties):
            box = deployment(constraints=self.region.constraints, **properties)
            return with_outputs(box, "system_id", "first_address", "status")

        self.region.reserve(1)
        stack = self.create_stack(template(user_data="#cloud-config\n"))
        outputs = stack.outputs()
        machine = self.read(outputs["system_id"])
        self.assertEqual(("Deployed", "Deployed"), (machine["status_name"], outputs["status"]))
        self.assertIn(outputs["first_address"], machine["ip_addresses"])
        self.assertEqual(stack.id, machine["workload_annotations"]["heat-stack"])
        if self.maas.simulated:
            self.assertEqual(DEPLOY_USER, machine["owner"])

        self.assertIn("user_data", stack.refusal(template(user_data="other")))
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

    def test_a_nested_group_takes_a_look_and_a_request(self):
        self.region.reserve(1)
        inner = json.dumps(group(count=1, repair={}, constraints=self.region.constraints))
        stack = self.create_stack(hot({"outer": {"type": "in.yaml"}}), files={"in.yaml": inner})
        nested, heat = stack.physical_id("outer"), self.admin.heat
        path = f"{heat.stacks.get(nested).stack_name}/{nested}"
        heat.resources.signal(path, "box", {"action": "repair"})
        heat.resources.signal(path, "box", {"action": "reinstall", "all": True})
        self.wait_for(
            lambda: (
                heat.resources.metadata(path, "box")[STATUS_KEY]["request"]["result"] == "complete"
            ),
            "the reinstall",
        )
        self.assertEqual(1, self.region.total("releases"))

    def test_a_group_grows_and_is_given_back(self):
        def template(count):
            box = group(count=count, constraints=self.region.constraints)
            return with_outputs(box, "system_ids")

        self.region.reserve(2)
        stack = self.create_stack(template(1))
        stack.update(template(2))
        ids = stack.outputs()["system_ids"]
        self.assertEqual(["Deployed"] * 2, [self.read(each)["status_name"] for each in ids])
        stack.delete()
        self.assertEqual(["Ready"] * 2, [self.read(each)["status_name"] for each in ids])


class Sharing(base.FunctionalTest):
    services = ("maas",)
    machines = 6

    def test_more_stacks_than_machines_race_for_them(self):
        count, constraints = len(self.region.reserve(2, 6)), self.region.constraints
        template = deployment(constraints=constraints)
        stacks = [self.create_stack(template, wait=False) for _ in range(count + 4)]
        ended = {stack: stack.settle() for stack in stacks}
        winners = [stack for stack in stacks if ended[stack].status == "COMPLETE"]
        self.assertEqual(count, len({stack.physical_id("box") for stack in winners}))
        reasons = [ended[stack].stack_status_reason for stack in stacks if stack not in winners]
        cause = "no free machine matches tags=" if constraints else "no machine is free"
        self.assertEqual([True] * 4, [cause in reason for reason in reasons], reasons)
        machines = self.region.machines("Deployed")
        self.assertEqual([(1, 1)] * count, [(m["allocations"], m["installs"]) for m in machines])
        for stack in stacks:
            stack.delete(wait=False)
        for stack in stacks:
            stack.wait()
        self.assertAllReady()

    def test_mistakes_name_their_cause_and_leave_nothing_allocated(self):
        [machine] = self.region.reserve(1)
        subnet, spare = boot_subnet(machine), self.region.spare_network()
        cidr, stranger = subnet["cidr"], {"mode": "STATIC", "ip_address": str(spare[5])}

        def link(**values):
            return deployment(
                interfaces=[{"name": machine["boot_interface"]["name"], "links": [values]}]
            )

        mistakes = {
            "MAAS has no machine 'nosuch'": deployment(machine="nosuch"),
            f"MAAS has no subnet '{spare}'": link(subnet=str(spare)),
            "outside the subnet": link(subnet=str(subnet["id"]), **stranger),
            "no free machine matches cpu_count=999": deployment(constraints={"cpu_count": 999}),
        }
        outside = link(subnet=cidr, **stranger)
        self.assertIn(f"{spare[5]} is outside subnet {cidr}", self.refused(outside))
        stacks = {cause: self.create_stack(each, wait=False) for cause, each in mistakes.items()}
        for cause, stack in stacks.items():
            self.assertIn(cause, stack.wait(fails=True))
        self.assertEqual(0, self.region.total("allocations"))

    def test_a_member_reaches_only_its_pool(self):
        # MAAS offers the free one before theirs, so only the pool keeps the member from it.
        taken, free, theirs = self.region.reserve(3)
        self.region.lend_to_member([theirs])
        held = self.create_stack(deployment(machine=taken["hostname"]))
        self.create_stack(deployment(), user=self.member)
        self.assertEqual(
            {taken["hostname"], theirs["hostname"]},
            {machine["hostname"] for machine in self.region.machines("Deployed")},
        )
        before = self.region.snapshot()
        for template in (
            deployment(machine=free["hostname"]),
            deployment(machine=taken["hostname"], if_exists="ADOPT"),
        ):
            stack = self.create_stack(template, user=self.member, fails=True)
            self.assertIn("in this project's pools", stack.reason)
            stack.delete()
        external = deployment({"external_id": held.physical_id("box")})
        self.assertIn("project's pools", self.refused(external, user=self.member))
        link = {
            "machine": free["hostname"],
            "interface": free["interface_set"][-1]["name"],
            "subnet": boot_subnet(free)["cidr"],
        }
        relink = deployment() | {"resources": {"link": {"type": "My::Link", "properties": link}}}
        alias = {"resource_registry": {"My::Link": "OS::MAAS::InterfaceLink"}}
        self.assertIn("not authorized", self.refused(relink, user=self.member, environment=alias))
        self.assertEqual(before, self.region.snapshot())

    def test_the_autoscaling_example_scales_under_a_trust(self):
        self.region.lend_to_member(self.region.reserve(2, 6)[-2:])
        example = (EXAMPLES / "autoscaling.yaml").read_text()
        if not self.maas.simulated:
            example = example.replace("noble", self.region.series)
        stack = self.create_stack(example, user=self.member)
        for policy, size in (("grow", 2), ("shrink", 1)):
            stack.signal(policy)
            self.wait_for(
                lambda policy=policy: any(
                    event.resource_status == "SIGNAL_COMPLETE" for event in stack.events(policy)
                ),
                f"{policy} to be carried out",
            )
            deployed = self.region.machines("Deployed")
            self.assertEqual(["members"] * size, [machine["pool"] for machine in deployed])
            self.assertEqual(
                sorted(machine["hostname"] for machine in deployed),
                self.region.holders(stack.outputs()["addresses"]),
            )
        stack.delete()
        self.assertAllReady()


class Misconfigured(base.FunctionalTest):
    services = ("maas",)

    def test_a_wrong_key_and_an_unreachable_maas_name_their_cause(self):
        wrong = "consumer-x:token-x:secret-that-must-not-show"
        closed = socket.socket()
        self.addCleanup(closed.close)
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}/MAAS"
        self.configure_heat(
            {
                "maas:wrong": {"url": self.maas.url, "api_key": wrong},
                "maas:down": {"url": nowhere, "api_key": wrong},
            }
        )
        stack = self.create_stack(deployment(region="wrong"), fails=True)
        self.assertIn("does not accept the API key of [maas:wrong]", stack.reason)
        self.assertNotIn("secret-that-must-not-show", self.engine_log() + stack.reason)
        stack.delete()
        self.assertIn("[maas:west]", self.refused(deployment(region="west")))
        self.assertEqual(0, self.region.total("allocations"))
        if self.maas.simulated:
            self.sandbox.stop("maas")
        template = deployment() if self.maas.simulated else deployment(region="down")
        stack = self.create_stack(template, fails=True)
        self.assertIn("is unreachable: Connection refused", stack.reason)
        stack.delete()
