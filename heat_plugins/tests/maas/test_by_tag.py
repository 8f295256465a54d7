"""A MachineGroup's ``by_tag``, and the groups that it feeds."""

from heat_plugins.tests.harness.deployment.base import GROUP
from heat_plugins.tests.harness.rack import HEADER, RackTestCase, rack, row

COLUMNS = f"{HEADER},tags,Rack No,power_pass,API Token,index"


def line(number, tags, place="r7"):
    return f"{row(number)},{tags},{place},s3cret,t0ken,{number}"


def fleet(*lines, **properties):
    given = {
        "machines": {"get_attr": ["rack", "by_tag", "worker"]},
        "user_data": "#!/bin/sh\necho %rack_no%",
        "on_change": "REDEPLOY",
    }
    beside = {"workers": {"type": GROUP, "properties": given}}
    return rack(*lines, header=COLUMNS, beside=beside, **properties)


LINES = (line(1, "worker"), line(2, "control"), line(3, "worker gpu", "r8"))


class ByTag(RackTestCase):
    def test_each_tag_lists_its_ready_machines_with_their_other_columns_and_no_secret(self):
        self.simulator.fail("commissioning", "n2")
        stack = self.assertComplete(self.heat.create(fleet(*LINES, min_count=2, tags=["all"])))
        first, third = (
            {"machine": self.simulator.machine(name)["system_id"], "vars": {"rack_no": place}}
            for name, place in (("n1", "r7"), ("n3", "r8"))
        )
        self.assertEqual(
            {"all": [first, third], "worker": [first, third], "control": [], "gpu": [third]},
            stack.attribute("rack", "by_tag"),
        )
        self.assertEqual("#!/bin/sh\necho r8", self.simulator.machine("n3")["user_data"])

    def test_the_plan_follows_it(self):
        stack = self.assertComplete(self.heat.create(fleet(*LINES)))
        for harmless in (fleet(*reversed(LINES)), fleet(*LINES, line(4, "worker"))):
            self.assertEqual(0, stack.plan(harmless).wipes)
            self.assertComplete(stack.update(harmless))
        self.assertEqual({"n1": 1, "n2": 0, "n3": 1, "n4": 1}, self.counts("installs"))
        for last in (line(4, "worker", "r9"), line(4, "control")):
            wiped = [
                it["machine"] for it in stack.plan(fleet(*LINES, last)).machines if it["wipes"]
            ]
            self.assertIn("n4", wiped)

    def test_a_tag_that_no_row_has_any_more_releases_nobody(self):
        stack = self.assertComplete(self.heat.create(fleet(line(1, "worker"))))
        self.assertFailed(stack.update(fleet(line(1, "wroker")), insist=True), "machines")
        self.assertEqual({"n1": 0}, self.counts("releases"))
