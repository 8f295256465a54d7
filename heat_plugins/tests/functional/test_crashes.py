"""A real ``kill -9`` of the engine, just before and just after MAAS carries out a request."""

import ddt

from heat_plugins.tests.functional import base
from heat_plugins.tests.harness.deployment.base import deployment, group

WRITES = ("allocate", "set_workload_annotations", "deploy", "release")


@base.needs_simulator("to hold requests")
@ddt.ddt
class Crashes(base.FunctionalTest):
    """Each stack is brought to its own point, so that one kill and one recovery test them all."""

    services = ("maas",)
    machines = 0

    def template(self, tag, make=deployment, **properties):
        self.simulator.add_machines(properties.get("count", 1) + 1, hostname=tag, tags=[tag])
        return make(constraints={"tags": [tag]}, **properties)

    def counts(self, tag):
        machines = [m for m in self.simulator.machines() if tag in m["tags"]]
        return sorted((m["status"], m["allocations"], m["installs"]) for m in machines)

    @ddt.data("before", "after")
    def test_the_next_update_or_delete_finishes_the_job(self, moment):
        self.simulator.add_machines(hostname="bystander", status="Deployed", owner="admin")
        bystander = self.simulator.machine("bystander")
        leaving = self.create_stack(self.template("leaving"))
        self.hold(moment, "release", lambda: leaving.delete(wait=False))
        finished, dropped = {}, {}
        for number, operation in enumerate(WRITES[:3]):
            for stacks, tag in ((finished, f"update{number}"), (dropped, f"delete{number}")):
                template = self.template(tag)
                stacks[tag] = self.hold(
                    moment,
                    operation,
                    lambda template=template: self.create_stack(template, wait=False),
                )
        template = self.template("group", group, count=3)
        fleet = self.hold(moment, "deploy", lambda: self.create_stack(template, wait=False))

        self.kill_engine()
        self.simulator.release_held(discard=True)
        self.start_engine()
        for stack in (*finished.values(), fleet):
            stack.update(wait=False)
        for stack in (*dropped.values(), leaving):
            stack.delete(wait=False)
        for stack in (*finished.values(), fleet, *dropped.values(), leaving):
            stack.wait()

        for tag in finished:
            self.assertEqual([("Deployed", 1, 1), ("Ready", 0, 0)], self.counts(tag), tag)
        self.assertEqual([("Deployed", 1, 1)] * 3 + [("Ready", 0, 0)], self.counts("group"))
        for tag in (*dropped, "leaving"):
            self.assertEqual(["Ready"] * 2, [status for status, *_ in self.counts(tag)], tag)
        for stack in (*finished.values(), fleet):
            stack.delete(wait=False)
        for stack in (*finished.values(), fleet):
            stack.wait()
        self.assertEqual(
            [bystander], [m for m in self.simulator.machines() if m["status"] != "Ready"]
        )
