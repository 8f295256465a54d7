"""The example cluster on guests behind HAProxy, run by its tenant with the real commands."""

import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path

import psutil

from heat_plugins.sandbox.demo import traffic
from heat_plugins.sandbox.demo.traffic import Clients
from heat_plugins.tests.functional import guests

EXAMPLES = Path(__file__).parents[3] / "examples"
WORKERS = 6
IDENTITY = {"service_type": "identity", "interface": "public", "version": (3, 0)}


class Cluster(guests.GuestTest):
    machines = 0

    def command(self, *words, user=None):
        """In the background, and in the sandbox's network."""
        account = user or self.sandbox.identity.member
        with self.sandbox.network.entered():
            process = subprocess.Popen(
                [sys.executable, "-m", "heat_plugins", *words],
                env=os.environ | account.environment(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        said = process.communicate(timeout=900)[0]
        self.assertEqual(status, process.returncode, said)
        return said

    def present(self, **parameters):
        parameters = {"count": WORKERS, "series": "jammy"} | parameters
        parameters |= {"pool": self.pool.id, "patience": 3}
        options = [f"--parameter={name}={value}" for name, value in parameters.items()]
        return self.command("stack", "present", "k8s", "-t", EXAMPLES / "cluster.yaml", *options)

    def pass_the_canary(self, update):
        for line in update.stdout:
            if "The canary is done" in line:
                break
        self.finish(self.command("stack", "continue", "k8s"))

    def read(self, machine, path):
        with contextlib.suppress(OSError):
            return (self.guests.disk(machine["system_id"]) / path).read_text().strip()
        return None

    def workers(self):
        machines = self.simulator.machines("Deployed")
        return [it for it in machines if it["annotations"].get("heat-resource") == "workers"]

    def versions(self):
        return sorted(self.read(it, "var/www/html/name").split()[1] for it in self.workers())

    def total(self, count):
        return sum(machine[count] for machine in self.simulator.machines())

    def health(self):
        return sorted(it["operating_status"] for it in self.member.balancers.members(self.pool.id))

    def trusts(self):
        reply = self.admin.session.get("/OS-TRUST/trusts", endpoint_filter=IDENTITY)
        return sorted((it["id"], it["trustor_user_id"]) for it in reply.json()["trusts"])

    def test_it_is_configured_upgraded_resumed_and_repaired(self):
        self.build()
        clients = [Clients("new", 2, pause=0.1)]
        with traffic.flowing(self.sandbox.network, guests.ADDRESS, clients) as exchanges:
            self.change_a_setting()
            self.upgrade_through_a_crash()
            self.assertEqual([], [each for each in exchanges if each.error])
            self.assertGreater(len(exchanges), 100)
            self.lose_guests()

    def build(self):
        for zone in "abc":
            self.simulator.add_machines(4, zone=zone)
        self.configure_heat({"maas": {"project_pools": f"{self.member.project_id}:default"}})
        balancers = self.member.balancers
        monitor = {"type": "HTTP", "url_path": "/name", "delay": 2, "timeout": 2, "max_retries": 1}
        self.pool = balancers.create_pool("k8s", address=guests.ADDRESS, healthmonitor=monitor)
        self.remove_afterwards(balancers, self.pool)
        self.finish(self.present())
        machines = self.simulator.machines("Deployed")
        self.assertEqual(sorted("abc" * 3), sorted(it["zone"] for it in machines))
        tokens = [self.read(it, "etc/cluster-token") for it in machines]
        self.assertEqual(
            1 + WORKERS, tokens.count(self.read(self.workers()[0], "etc/cluster-token"))
        )

    def change_a_setting(self):
        self.pass_the_canary(update := self.present(version=2))
        self.finish(update)
        self.assertEqual((["2"] * WORKERS, 0), (self.versions(), self.total("releases")))

        def runs():
            deployed = "var/lib/heat-config/deployed"
            return [
                len(os.listdir(self.guests.disk(it["system_id"]) / deployed))
                for it in self.workers()
            ]

        before = runs()
        self.assertIn("no such version", self.finish(self.present(version="two"), status=1))
        untouched = [old == new for old, new in zip(before, runs(), strict=True)]
        self.assertEqual(WORKERS - 1, sum(untouched))

    def upgrade_through_a_crash(self):
        trusts, installs, drained = self.trusts(), self.total("installs"), {}
        workers, stop = self.workers(), threading.Event()

        def collect():
            """A guest's disk goes with its release."""
            while not stop.wait(0.05):
                for machine in workers:
                    if ended := self.read(machine, "var/www/html/drained"):
                        drained.setdefault(machine["hostname"], float(ended))

        threading.Thread(target=collect).start()
        self.addCleanup(stop.set)
        self.pass_the_canary(update := self.present(version=2, series="noble"))
        self.wait_for(lambda: self.total("installs") > installs + 1, "the second reinstall")
        update.kill()
        self.crash_engine()
        admin = self.sandbox.identity.admin
        self.supervisors = [self.command("supervise", "--interval", "3", user=admin) for _ in "ab"]
        self.wait_for(
            lambda: self.member.heat.stacks.get("k8s").stack_status != "UPDATE_IN_PROGRESS",
            "the roll to end",
            timeout=900,
        )
        stop.set()
        stack = self.member.heat.stacks.get("k8s")
        self.assertEqual("UPDATE_COMPLETE", stack.stack_status, stack.stack_status_reason)
        self.assertEqual(["noble"] * WORKERS, [it["distro_series"] for it in self.workers()])
        self.assertEqual((installs + WORKERS, trusts), (self.total("installs"), self.trusts()))
        for change in self.simulator.timeline():
            if change["from"] == "Deployed":
                self.assertLess(drained.pop(change["hostname"]), change["time"])
        self.assertEqual({}, drained)

    def kill(self, machine):
        """Every process but its init, which would be started again."""
        for process in psutil.Process(self.guests.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error, OSError):
                name = Path(f"/proc/{process.pid}/root/etc/hostname").read_text().strip()
                if name == machine["hostname"] and process.name() != "init":
                    process.kill()

    def lose_guests(self):
        def told():
            events = self.member.heat.events.list("k8s", resource_name="workers")
            return " ".join(event.resource_status_reason for event in events)

        releases, (first, second, *_) = self.total("releases"), self.workers()
        self.kill(first)
        self.kill(second)
        self.wait_for(lambda: "more than max_unhealthy" in told(), "the supervisor to hold back")
        self.assertEqual(releases, self.total("releases"))
        self.assertNotIn("Rebooting", told())

        path = f"machines/{first['system_id']}/op-power_"
        self.simulator.call("POST", path + "off")
        self.simulator.call("POST", path + "on")
        self.wait_for(
            lambda: "Rebooting" in told() and self.health() == ["ONLINE"] * WORKERS,
            lambda: f"the other to be repaired: {self.health()}",
            timeout=600,
        )
        self.assertIn(f"Rebooting (it is unhealthy): {second['hostname']}", told())


class StockDeployment(guests.GuestTest):
    def test_the_example_runs_its_script(self):
        stack = self.create_stack((EXAMPLES / "software-deployment.yaml").read_text())
        self.assertEqual({"hostname": "node-001\n"}, stack.outputs())
