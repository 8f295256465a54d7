"""Heat as operators run it: MariaDB, RabbitMQ and two engine workers, each killed in turn."""

from urllib.parse import urlsplit

import psutil

from heat_plugins.core.permit import Permit
from heat_plugins.core.protocol import PERMIT_FILE
from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.sandbox.services.rabbitmq import RabbitMQ
from heat_plugins.tests.functional import base
from heat_plugins.tests.harness.deployment.base import deployment, group
from heat_plugins.tests.harness.stack import hot


class Production(base.FunctionalTest):
    services = ("maas", "octavia")
    production = True
    machines = 12

    def workers_talking_to_maas(self):
        url = urlsplit(self.maas.url)
        port = url.port or {"http": 80, "https": 443}[url.scheme]
        workers = map(psutil.Process, self.sandbox.get(Heat).engine_workers())
        return [
            worker
            for worker in workers
            if any(c.raddr and c.raddr.port == port for c in worker.net_connections())
        ]

    def deploying(self):
        return [machine["hostname"] for machine in self.simulator.machines("Deploying")]

    def finish(self, names):
        for name in names:
            self.simulator.hardware("deployed", name)

    @base.needs_simulator("to end installs while a service is down")
    def test_a_group_outlives_a_worker_the_database_and_the_broker(self):
        self.sandbox.restart("heat")
        self.simulator.set_durations(deploy_seconds=None)
        stack = self.create_stack(group(count=9), wait=False)
        self.wait_for(lambda: len(self.deploying()) == 9, "all nine to be deploying")

        [worker] = self.workers_talking_to_maas()
        worker.kill()
        self.finish(self.deploying()[:3])
        stack.update(wait=False)
        stack.wait_for_resource("box", "UPDATE_IN_PROGRESS")
        asked = len(self.simulator.journal())

        def watches():
            questions = [entry["params"].keys() for entry in self.simulator.journal(asked)]
            return sum(each >= {"id", "not_status"} for each in questions)

        self.wait_for(lambda: watches() >= 3, "another worker to wait for the installs")

        self.sandbox.kill("mariadb")
        self.finish(self.deploying()[:3])
        self.wait_for(lambda: "waits for the database" in self.engine_log(), "a save to fail")
        self.sandbox.start("mariadb")

        self.sandbox.kill("rabbitmq")
        self.finish(self.deploying()[:2])
        self.start_broker()
        self.finish(self.deploying())
        stack.wait()

        machines = self.simulator.machines()
        self.assertEqual(
            [("Deployed", 1, 1)] * 9 + [("Ready", 0, 0)] * 3,
            sorted((m["status"], m["allocations"], m["installs"]) for m in machines),
        )
        stack.delete()
        self.assertEqual(12, len(self.simulator.machines("Ready")))

    @base.needs_simulator("to keep an install going")
    def test_a_worker_that_wakes_after_the_other_took_over_changes_nothing(self):
        def fleet(text, **more):
            return group(count=3, user_data=text, on_change="REDEPLOY", **more)

        # So that the broker soon gives up on the frozen worker, and sends it no more work.
        self.configure_heat({"oslo_messaging_rabbit": {"heartbeat_timeout_threshold": 10}})
        stack = self.create_stack(fleet("a"))
        self.sandbox.restart("heat")
        self.simulator.set_durations(deploy_seconds=None)
        # With a permit there is no plan at validation, so only the worker of the roll calls MAAS.
        permit = Permit.for_plan(it["system_id"] for it in self.simulator.machines("Deployed"))
        stack.update(fleet("b"), files={PERMIT_FILE: permit.dump()}, wait=False)
        self.wait_for(self.deploying, "the first reinstall")
        [worker] = self.workers_talking_to_maas()
        worker.suspend()
        try:
            broker = self.sandbox.get(RabbitMQ)
            self.wait_for(
                lambda: broker.consumers("engine") == broker.consumers("engine_worker") == 1,
                "the broker to drop the frozen worker",
            )
            self.simulator.set_durations(deploy_seconds=0)
            self.finish(self.deploying())
            stack.update()
            data = self.admin.heat.stacks.export(stack.path)["resources"]["box"]["resource_data"]
        finally:
            worker.resume()
        self.wait_for(lambda: "has taken box over" in self.engine_log(), "the woken work to end")
        exported = self.admin.heat.stacks.export(stack.path)
        self.assertEqual(data, exported["resources"]["box"]["resource_data"])
        stack.update(fleet("b", annotations={"rack": "a"}))
        deployed = self.simulator.machines("Deployed")
        self.assertEqual([("b", 2)] * 3, [(m["user_data"], m["installs"]) for m in deployed])

    def test_watches_and_batches_are_right_with_a_stack_spread_over_both_workers(self):
        count = len(self.region.reserve(4, 10))
        self.sandbox.restart("heat")
        self.octavia.set_delay(0.3)
        pool = self.create_pool()
        targets = [{"pool": pool.id, "port": 80}]
        box = deployment(
            {"depends_on": "gate"}, load_balancers=targets, constraints=self.region.constraints
        )["resources"]["box"]
        resources = {"gate": {"type": "OS::Heat::None"}} | {f"box{n}": box for n in range(count)}
        stack = self.create_stack(hot(resources), wait=False)
        # Meanwhile, as a real MAAS closes the connection of a worker that has finished.
        self.wait_for(
            lambda: (
                len(self.workers_talking_to_maas()) == 2 or stack.status != "CREATE_IN_PROGRESS"
            ),
            "both workers to call MAAS",
        )
        self.assertEqual(2, len(self.workers_talking_to_maas()))
        stack.wait()
        deployed = self.region.machines("Deployed")
        self.assertEqual([1] * count, [machine["installs"] for machine in deployed])
        members = self.admin.balancers.members(pool.id)
        self.assertEqual(
            sorted(machine["hostname"] for machine in deployed),
            self.region.holders(member["address"] for member in members),
        )
        stack.delete()
        self.assertEqual([], self.admin.balancers.members(pool.id))
        self.assertAllReady()
