"""Where Heat forgets a flag, keeps a token too long, or describes a type wrongly."""

import dataclasses

from heat_plugins import catalog
from heat_plugins.tests.harness import network
from heat_plugins.tests.harness.deployment.base import deployment
from heat_plugins.tests.harness.deployment.cases import (
    SERVING,
    MachineCommandTestCase,
    ServiceTestCase,
)
from heat_plugins.tests.harness.identity import ADMIN, MEMBER
from heat_plugins.tests.harness.stack import hot


class Tokens(ServiceTestCase):
    def test_a_delete_that_outlasts_its_token_goes_on_with_the_trust(self):
        stack = self.create(deployment(release={"erase": True}, **SERVING))
        self.simulator.set_durations(erase_seconds=4000)
        stack.delete(wait=False)
        self.heat.run_until(lambda: self.hosts("Disk erasing"))
        self.heat.context(dataclasses.replace(ADMIN, token="from the trust"))
        self.heat.network.intercept(
            lambda request, send: (
                network.reply(request, 401)
                if request.headers.get("X-Auth-Token") == ADMIN.token
                else send()
            )
        )
        self.simulator.hardware("erased", "node-001")
        self.assertComplete(stack.wait(), "DELETE")
        self.assertEqual({}, self.swift.containers)


class Commands(MachineCommandTestCase):
    def test_converge_reaches_a_resource_that_depends_on_another(self):
        box = deployment({"depends_on": "first"})["resources"]
        present = self.present(hot({"first": {"type": "OS::Heat::None"}, **box}))
        self.command(*present)
        self.release_by_hand("node-001")
        self.assertEqual("none", self.result(*present)["action"])
        plan = self.result(*present, "--converge", "--dry-run")["machines"]
        self.assertEqual(["ADD"], [line["action"] for line in plan])
        self.assertEqual("update", self.result(*present, "--converge")["action"])
        self.assertEqual(1, len(self.hosts("Deployed")))
        self.assertEqual("none", self.result(*present)["action"])

    def test_an_admin_cannot_update_another_projects_stack(self):
        template = hot({"a": {"type": "OS::Heat::None"}})
        # The command takes an id for a name if it starts with a letter.
        while not (stack := self.create(template, user=MEMBER)).id[0].isalpha():
            stack.delete()
        words = [stack.id if word == "web" else word for word in self.present(template)]
        self.command(*words, status=1)
        self.assertIn(f"belongs to project {MEMBER.project_id}", self.stderr)
        self.assertEqual("CREATE_COMPLETE", stack.status)

    def test_an_empty_environment_is_pointed_out(self):
        (empty := self.directory / "site.yaml").write_text("# nothing\n")
        self.command(*self.present(deployment()), "-e", str(empty), "--dry-run")
        self.assertIn("site.yaml is empty", self.stderr)

    def test_every_type_has_a_version_and_says_that_its_region_cannot_change(self):
        for name, kind in catalog.resource_types().items():
            self.assertRegex(kind.support_status.version or "", r"0\.\d\.0", name)
        shown = self.heat.call("resource_schema", type_name="OS::MAAS::Zone")
        region = shown["properties"]["region"]
        self.assertEqual((False, True), (region["update_allowed"], region["immutable"]))
