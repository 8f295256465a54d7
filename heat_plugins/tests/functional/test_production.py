"""Heat as operators run it: MariaDB, RabbitMQ and two engine workers, each killed in turn."""

from urllib.parse import urlsplit

import psutil

from heat_plugins.sandbox.services.heat import Heat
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
        asked = len(self.simulator.journal())
        stack.update(wait=False)
        self.wait_for(
            lambda: any("not_status" in entry["params"] for entry in self.simulator.journal(asked)),
            "another worker to take the group up",
        )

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
