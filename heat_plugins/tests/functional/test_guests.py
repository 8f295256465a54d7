"""Machines that boot and run their user data, behind balancers that carry traffic."""

import base64
import contextlib
import gzip
import itertools
import json
import os
import signal
from typing import NamedTuple

import psutil
import requests
import yaml

from heat_plugins.sandbox import first_pool
from heat_plugins.sandbox.demo import traffic
from heat_plugins.sandbox.demo.traffic import Clients
from heat_plugins.tests.functional.guests import ADDRESS, GuestTest
from heat_plugins.tests.functional.programs import heat_plugins
from heat_plugins.tests.functional.stack import Stack

DOWNLOAD = 5
DRAIN = 8


class Fleet(NamedTuple):
    stack: Stack
    address: str
    parameters: dict

    def update(self, **changes):
        self.stack.update(parameters=self.parameters | changes, wait=False)


class Traffic(GuestTest):
    machines = 12

    def fleet(self, address, count, drain, **pool_fields):
        """Begin to create one, behind a balancer of its own."""
        balancers = self.admin.balancers
        pool = balancers.create_pool("fleet", address=address, **pool_fields)
        parameters = {"pool": pool.id, "count": count, "drain": drain}
        stack = self.create_stack(traffic.TEMPLATE.read_text(), parameters=parameters, wait=False)
        # The balancer goes before the stack, so that the stack's delete has nothing to drain.
        self.remove_afterwards(balancers, pool)
        return Fleet(stack, address, parameters)

    def installs(self, hostnames):
        return sum(m["installs"] for m in self.simulator.machines() if m["hostname"] in hostnames)

    def await_servers(self, exchanges, hostnames, series):
        wanted = {f"{hostname} {series}" for hostname in hostnames}
        self.wait_for(lambda: wanted <= {each.server for each in exchanges}, f"{wanted} to serve")

    def test_a_roll_with_a_kill_and_a_failed_install_cuts_nothing_unless_draining_is_off(self):
        """Two fleets of six go through the same at the same time. Only one of them drains."""
        fleets = self.fleet(ADDRESS, 6, DRAIN), self.fleet("198.51.100.81", 6, 0)
        clients = [Clients("new", 2), Clients("download", 24, download=DOWNLOAD)]
        hostnames, seen = [], []
        with contextlib.ExitStack() as flows:
            for fleet in fleets:
                fleet.stack.wait()
                hostnames.append(fleet.stack.outputs()["hostnames"])
                self.simulator.fail("deployment", hostnames[-1][4])
                flow = traffic.flowing(self.sandbox.network, fleet.address, clients)
                seen.append(flows.enter_context(flow))
            for fleet, names, exchanges in zip(fleets, hostnames, seen, strict=True):
                self.await_servers(exchanges, names, "jammy")
                fleet.update(series="noble")
                self.wait_for(lambda names=names: self.installs(names) > 6, "a first reinstall")

            self.crash_engine()
            for fleet in fleets:
                fleet.update(series="noble")
            for fleet in reversed(fleets):
                self.assertIn("Installation failed", fleet.stack.wait(fails=True))
                fleet.update(series="noble")
            for fleet, names, exchanges in zip(fleets, hostnames, seen, strict=True):
                fleet.stack.wait()
                self.await_servers(exchanges, names, "noble")
                self.assertEqual(13, self.installs(names))

        drained, undrained = seen
        self.assertEqual([], [each for each in drained if each.error])
        downloads = [each for each in drained if each.clients == "download"]
        self.assertGreater(min(each.ended - each.began for each in downloads), DOWNLOAD - 2)
        # One that knows its server had begun to arrive.
        self.assertIn("download", {e.clients for e in undrained if e.error and e.server})

    def test_cookie_sessions_have_moved_before_their_machine_goes(self):
        fleet = self.fleet(ADDRESS, 2, DRAIN, session_persistence={"type": "HTTP_COOKIE"})
        fleet.stack.wait()
        clients = [
            Clients("pages", 6, cookies=True),
            Clients("download", 12, download=DOWNLOAD, cookies=True),
        ]
        with traffic.flowing(self.sandbox.network, ADDRESS, clients) as exchanges:
            self.wait_for(
                lambda: len({each[:2] for each in exchanges}) == 18,
                "every client to have a session",
            )
            fleet.update(count=1)
            fleet.stack.wait()

        self.assertEqual([], [each for each in exchanges if each.error])
        (gone,) = [change for change in self.simulator.timeline() if change["from"] == "Deployed"]
        leaver = f"{gone['hostname']} jammy"
        moved = set()
        for session in {each[:2] for each in exchanges}:
            own = [each for each in exchanges if each[:2] == session]
            moves = [b for a, b in itertools.pairwise(own) if a.server != b.server]
            self.assertEqual(int(own[0].server == leaver), len(moves), session)
            for move in moves:
                self.assertLess(move.began, gone["time"])
                moved.add(move.clients)
        self.assertIn("download", moved)


def cloud_config(effect, **more):
    files = [{"path": "/effect", "content": effect}]
    return "#cloud-config\n" + json.dumps({"write_files": files, **more})


class UserData(GuestTest):
    def test_each_form_takes_effect_and_the_guest_itself_signals(self):
        template = yaml.safe_load(
            """
            heat_template_version: 2021-04-16
            resources:
              handle: {type: OS::Swift::SignalHandle}
            """
        )
        stack = self.create_stack(template)
        curl = stack.resource("handle").attributes["curl_cli"]

        def report(form):
            """Signals with the guest's name, and what its user data has left in /effect."""
            body = json.dumps({"id": form, "data": "%s %s"})
            return f"printf '{body}' $(hostname) $(cat /effect) | {curl} --data-binary @-"

        zipped = gzip.compress(cloud_config("unzipped", runcmd=[report("gzip")]).encode())
        parts = [cloud_config("joined"), f"#!/bin/sh\n{report('mime')}\n"]
        question = "#!/bin/sh\necho $(hostname) $(cat /effect) >$heat_outputs_path.answer\n"
        forms = {
            "script": {"user_data": f"#!/bin/sh\necho ran >/effect\n{report('script')}\n"},
            "config": {"user_data": cloud_config("written", runcmd=[report("config")])},
            "mime": {"user_data": {"get_resource": "parts"}},
            "gzip": {
                "user_data": base64.b64encode(zipped).decode(),
                "user_data_encoding": "base64",
            },
            "agent": {
                "user_data": cloud_config("asked"),
                "software_config_transport": "POLL_TEMP_URL",
                "software_configs": [{"config": {"get_resource": "ask"}}],
            },
        }
        signals = {"handle": {"get_resource": "handle"}, "count": 4, "timeout": 280}
        ask = {"group": "script", "config": question, "outputs": [{"name": "answer"}]}
        for name, kind, properties in (
            ("signals", "Swift::Signal", signals),
            ("parts", "Heat::MultipartMime", {"parts": [{"config": part} for part in parts]}),
            ("ask", "Heat::SoftwareConfig", ask),
            *(
                (form, "MAAS::Deployment", {"machine": f"node-00{number}", **forms[form]})
                for number, form in enumerate(forms, 1)
            ),
        ):
            template["resources"][name] = {"type": f"OS::{kind}", "properties": properties}
        template["outputs"] = {
            "signals": {"value": {"get_attr": ["signals", "data"]}},
            "agent": {"value": {"get_attr": ["agent", "config_outputs"]}},
        }

        stack.update(template)

        outputs = stack.outputs()
        self.assertEqual(
            {
                "script": "node-001 ran",
                "config": "node-002 written",
                "mime": "node-003 joined",
                "gzip": "node-004 unzipped",
            },
            json.loads(outputs["signals"]),
        )
        self.assertEqual("node-005 asked\n", outputs["agent"]["answer"])


# Each line that it writes is a boot, or a run of the user data.
DIARY = gzip.compress(
    b"""#cloud-config
bootcmd: [echo boot >>/var/www/html/diary]
runcmd: [echo install >>/var/www/html/diary]
"""
)


class Machines(GuestTest):
    def act(self, machine, operation, **fields):
        path = f"machines/{self.simulator.machine(machine)['system_id']}/op-{operation}"
        self.simulator.call("POST", path, fields)

    def deploy(self, machine, operation="deploy", **fields):
        self.act(machine, operation, user_data=base64.b64encode(DIARY).decode(), **fields)

    def diary(self, machine):
        """What the guest's nginx serves, or None."""
        for address in self.simulator.machine(machine)["addresses"]:
            try:
                with self.sandbox.network.entered(), requests.Session() as session:
                    session.trust_env = False
                    return session.get(f"http://{address}/diary", timeout=2).text.split()
            except requests.RequestException:
                return None
        return None

    def await_diary(self, machine, words):
        self.wait_for(
            lambda: self.diary(machine) == words.split(),
            lambda: f"{machine} to say {words}, not {self.diary(machine)}",
        )

    def test_a_disk_outlasts_the_power_but_not_a_reinstall_and_an_ephemeral_one_neither(self):
        self.deploy("node-001")
        self.deploy("node-002", ephemeral_deploy=True)
        for machine in ("node-001", "node-002"):
            self.await_diary(machine, "boot install")
        disk = self.guests.disk(self.simulator.machine("node-002")["system_id"])
        (disk / "kept").touch()

        for machine in ("node-001", "node-002"):
            self.act(machine, "power_off")
        self.wait_for(lambda: not self.guests.process.workers()[1:], "both to go off")
        self.assertIsNone(self.diary("node-001"))
        # A restart of MAAS loses nothing, not even an install that is under way.
        # It must not end sooner: cloud-init gives up if MAAS stops between two of its reads.
        self.simulator.set_durations(deploy_seconds=None)
        self.deploy("node-003")
        self.sandbox.restart("maas")
        self.assertEqual("Deploying", self.simulator.machine("node-003")["status"])
        self.simulator.hardware("deployed", "node-003")
        for machine in ("node-001", "node-002"):
            self.deploy(machine, "power_on")
        self.await_diary("node-001", "boot install boot")
        self.await_diary("node-002", "boot install")
        self.await_diary("node-003", "boot install")
        self.assertFalse((disk / "kept").exists())

        self.act("node-001", "release")
        self.wait_for(lambda: self.simulator.machine("node-001")["status"] == "Ready", "Ready")
        self.deploy("node-001")
        self.await_diary("node-001", "boot install")

    def test_a_guest_can_reboot_itself_has_no_way_out_and_ends_with_the_sandbox(self):
        script = b"""#cloud-config
bootcmd: [echo boot >>/var/www/html/diary]
runcmd: [ip route show default >>/var/www/html/diary, sleep 1, reboot]
"""
        # As under nohup.
        self.addCleanup(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_IGN))
        self.sandbox.restart("guests")
        self.act("node-001", "deploy", user_data=base64.b64encode(script).decode())
        self.await_diary("node-001", "boot boot")
        directory = self.sandbox.directory
        links = heat_plugins("sandbox", "exec", "--dir", directory, "--", "ip", "-j", "route")
        self.assertEqual({"guests"}, {route["dev"] for route in json.loads(links.stdout)})
        leaders = [psutil.Process(each.process.pid) for each in self.sandbox.services()]
        networks = {os.readlink(f"/proc/{each.pid}/ns/net") for each in leaders}
        self.assertEqual(1, len(networks))
        self.assertNotIn(os.readlink("/proc/self/ns/net"), networks)
        self.assertNotIn(
            str(directory), " ".join(m.mountpoint for m in psutil.disk_partitions(True))
        )

        family = psutil.Process(self.guests.process.pid).children(recursive=True)
        self.assertIn("nginx", [each.name() for each in family if each.is_running()])
        os.kill(self.guests.process.pid, signal.SIGKILL)
        self.wait_for(lambda: not any(map(alive, family)), "the guest to end with its supervisor")
        self.sandbox.up()
        self.await_diary("node-001", "boot boot boot")

    def test_the_first_pool_serves_outside_and_health_reaches_octavia(self):
        first_pool.provide(self.sandbox)
        balancers = self.admin.balancers
        (pool,) = balancers.api.get("/pools?name=web").json()["pools"]
        balancer = pool["loadbalancers"][0]["id"]
        self.deploy("node-001")
        self.await_diary("node-001", "boot install")
        (address,) = self.simulator.machine("node-001")["addresses"]
        monitor = {"type": "TCP", "delay": 1, "timeout": 1, "max_retries": 1, "pool_id": pool["id"]}
        for path, body in (
            ("/healthmonitors", {"healthmonitor": monitor}),
            (f"/pools/{pool['id']}/members", {"member": {"address": address, "protocol_port": 80}}),
            (f"/pools/{pool['id']}/members", {"member": {"address": address, "protocol_port": 81}}),
        ):
            balancers.wait(balancer)
            balancers.api.post(path, json=body)

        def await_health(expected):
            def health():
                members = sorted(balancers.members(pool["id"]), key=lambda m: m["protocol_port"])
                whole = balancers.api.get(f"/loadbalancers/{balancer}").json()["loadbalancer"]
                return [each["operating_status"] for each in (*members, whole)]

            self.wait_for(lambda: health() == expected, lambda: f"{expected}, not {health()}")

        await_health(["ONLINE", "ERROR", "DEGRADED"])
        with requests.Session() as session:
            session.trust_env = False
            reply = session.get(f"{first_pool.url(self.sandbox)}diary", timeout=60)
        self.assertEqual("boot\ninstall\n", reply.text)
        self.act("node-001", "power_off")
        await_health(["ERROR", "ERROR", "ERROR"])
        balancers.api.delete(f"/loadbalancers/{balancer}?cascade=true")


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
