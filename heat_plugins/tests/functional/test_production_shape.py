"""Heat on MariaDB and RabbitMQ, with two engine workers."""

import ipaddress

import psutil
from heatclient import exc

from heat_plugins.sandbox.services.heat import Heat
from heat_plugins.tests.functional import base
from heat_plugins.tests.functional.probes import probe


class ProductionShapeTest(base.FunctionalTest):
    production = True

    def test_every_listener_is_on_loopback(self):
        processes = [service.process for service in self.sandbox.services()]
        pids = [pid for process in processes for pid in (process.pid, *process.workers())]
        sockets = [each for pid in pids for each in psutil.Process(pid).net_connections()]
        addresses = {each.laddr.ip for each in sockets if not each.raddr}

        self.assertIn("127.0.0.1", addresses)
        self.assertEqual([], [ip for ip in addresses if not ipaddress.ip_address(ip).is_loopback])

    def test_stacks_go_on_after_a_worker_the_database_and_the_broker_were_killed(self):
        stack, heat = self.create_stack(probe(value="before")), self.sandbox.get(Heat)

        killed = self.kill_engine_worker()
        self.wait_for(lambda: len(set(heat.engine_workers()) - {killed}) == 2, "a new worker")
        self.sandbox.kill("mariadb")
        self.sandbox.start("mariadb")
        self.sandbox.kill("rabbitmq")
        self.start_broker()

        def answers():
            try:
                return stack.status
            except exc.HTTPException:
                return None

        self.wait_for(answers, "Heat to connect again")
        stack.update(probe(value="after"))
        self.assertEqual({"value": "after"}, stack.outputs())
