"""Machines that boot and run their user data, behind balancers that carry traffic."""

import base64
import functools
import gzip
import itertools
import json
import os
import signal
from email.mime.application import MIMEApplication
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import psutil
import requests
from testtools import content

from heat_plugins.sandbox import first_pool
from heat_plugins.sandbox.demo import traffic
from heat_plugins.sandbox.demo.traffic import Clients
from heat_plugins.sandbox.services.guests import Guests
from heat_plugins.tests.functional import base
from heat_plugins.tests.functional.stack import Stack
from heat_plugins.tests.functional.test_sandbox_command import heat_plugins

ADDRESS = "198.51.100.80"
DOWNLOAD = 7
DRAIN = 10


class GuestTest(base.FunctionalTest):
    services = ("maas", "swift", "octavia", "guests", "haproxy")
    machines = 6
    # In the shared one, every service would restart to enter the namespace, and again to leave.
    find_sandbox = staticmethod(functools.cache(base.temporary_sandbox))

    def setUp(self):
        if base.real_maas()["maas_url"]:
            self.skipTest("guests are the simulator's machines, and this MAAS is real")
        super().setUp()
        self.guests = self.sandbox.get(Guests)
        # Left alone, it would poll the simulator for the rest of the run.
        self.addCleanup(self.sandbox.stop, "guests")
        self.addOnException(self._attach_consoles)
        self.octavia.set_delay(0.2)

    def _attach_consoles(self, exc_info):
        for path in (self.guests.log, *self.guests.data.glob("*/console.log")):
            text = path.read_text(errors="replace")[-2000:]
            self.addDetail(str(path), content.text_content(text))


class Traffic(GuestTest):
    def serve(self, count, drain, **pool_fields):
        balancers = self.admin.balancers
        self.pool = balancers.create_pool("fleet", address=ADDRESS, **pool_fields)
        self.addCleanup(balancers.wait, self.pool.load_balancer)
        self.addCleanup(balancers.api.delete, f"/loadbalancers/{self.pool.load_balancer}?cascade=1")
        self.parameters = {"pool": self.pool.id, "count": count, "drain": drain}
        # Not create_stack, whose delete would wait for a drain that no test looks at.
        template = traffic.TEMPLATE.read_text()
        stack = Stack(
            self.admin.heat, f"fleet-{self.pool.id}", template, parameters=self.parameters
        )
        stack.wait()
        return stack

    def roll(self, drain):
        """Reinstall six under traffic, with a killed engine and a failed install on the way."""
        stack = self.serve(6, drain)
        self.simulator.fail("deployment", "node-005")
        clients = [Clients("new", 2), Clients("download", 24, download=DOWNLOAD)]
        with traffic.flowing(self.sandbox.network, ADDRESS, clients) as exchanges:
            self.wait_for(lambda: len({each.server for each in exchanges}) >= 6, "all to serve")
            stack.update(parameters=self.parameters | {"series": "noble"}, wait=False)
            self.wait_for(lambda: self.installs() > 6, "the first reinstall")
            self.crash_engine()
            self.assertIn("Installation failed", stack.update(fails=True))
            stack.update()
            reinstalled = {f"node-00{n} noble" for n in range(1, 7)}
            self.wait_for(
                lambda: reinstalled <= {e.server for e in exchanges}, "all to serve again"
            )
        self.assertEqual(13, self.installs())
        return exchanges

    def installs(self):
        return sum(machine["installs"] for machine in self.simulator.machines())

    def test_a_roll_with_a_kill_and_a_failed_install_fails_no_request(self):
        exchanges = self.roll(DRAIN)

        self.assertEqual([], [each for each in exchanges if each.error])
        downloads = [each for each in exchanges if each.clients == "download"]
        self.assertGreater(min(each.ended - each.began for each in downloads), DOWNLOAD - 2)

    def test_the_same_roll_without_draining_cuts_downloads(self):
        exchanges = self.roll(0)

        # One that knows its server had begun to arrive.
        self.assertEqual({"download"}, {e.clients for e in exchanges if e.error and e.server})

    def test_cookie_sessions_have_moved_before_their_machine_goes(self):
        stack = self.serve(2, DRAIN, session_persistence={"type": "HTTP_COOKIE"})
        clients = [
            Clients("pages", 6, cookies=True),
            Clients("download", 12, download=DOWNLOAD, cookies=True),
        ]
        with traffic.flowing(self.sandbox.network, ADDRESS, clients) as exchanges:
            self.wait_for(
                lambda: len({each[:2] for each in exchanges}) == 18,
                "every client to have a session",
            )
            stack.update(parameters=self.parameters | {"count": 1})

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


def with_signal(text):
    """``SIGNAL`` becomes a command that sends its input."""
    curl = {"list_join": [" ", [{"get_attr": ["handle", "curl_cli"]}, "--data-binary @-"]]}
    return {"str_replace": {"template": text, "params": {"SIGNAL": curl}}}


def report(name):
    """A command that signals with the guest's name and what its user data has left in /effect."""
    return f"""printf '{{"id": "{name}", "data": "%s %s"}}' $(hostname) $(cat /effect) | SIGNAL"""


def cloud_config(effect, **more):
    files = [{"path": "/effect", "content": effect}]
    return "#cloud-config\n" + json.dumps({"write_files": files, **more})


class UserData(GuestTest):
    def test_each_form_takes_effect_and_the_guest_itself_signals(self):
        zipped = MIMEMultipart()
        zipped.attach(MIMEApplication(gzip.compress(cloud_config("unzipped").encode()), "x-gzip"))
        zipped.attach(MIMEText(f"#!/bin/sh\n{report('gzip')}\n", "x-shellscript"))
        parts = [cloud_config("joined"), with_signal(f"#!/bin/sh\n{report('mime')}\n")]
        agent = {"get_attr": ["server", "os_collect_config", "request", "metadata_url"]}
        forms = {
            "script": with_signal(f"#!/bin/sh\necho ran >/effect\n{report('script')}\n"),
            "config": with_signal(cloud_config("written", runcmd=[report("config")])),
            "mime": {"get_attr": ["parts", "config"]},
            "gzip": with_signal(zipped.as_string()),
            "agent": {
                "str_replace": {
                    "template": "#!/bin/sh\ncat >>/etc/os-collect-config.conf <<'END'\n"
                    "[request]\nmetadata_url = URL\nEND\n",
                    "params": {"URL": agent},
                }
            },
        }
        resources = {
            name: {
                "type": "OS::MAAS::Deployment",
                "properties": {"machine": f"node-00{number}", "user_data": user_data},
            }
            for number, (name, user_data) in enumerate(forms.items(), 1)
        }
        for name, kind, properties in (
            ("handle", "Swift::SignalHandle", {}),
            (
                "signals",
                "Swift::Signal",
                {"handle": {"get_resource": "handle"}, "count": 4, "timeout": 280},
            ),
            ("parts", "Heat::MultipartMime", {"parts": [{"config": part} for part in parts]}),
            ("server", "Heat::DeployedServer", {"software_config_transport": "POLL_TEMP_URL"}),
            ("ask", "Heat::SoftwareConfig", {"group": "script", "config": "#!/bin/sh\nhostname"}),
            (
                "answer",
                "Heat::SoftwareDeployment",
                {"server": {"get_resource": "server"}, "config": {"get_resource": "ask"}},
            ),
        ):
            resources[name] = {"type": f"OS::{kind}", "properties": properties}
        outputs = {
            "signals": {"value": {"get_attr": ["signals", "data"]}},
            "answer": {"value": {"get_attr": ["answer", "deploy_stdout"]}},
        }

        stack = self.create_stack(
            {"heat_template_version": "2021-04-16", "resources": resources, "outputs": outputs}
        )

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
        self.assertEqual("node-005\n", outputs["answer"])


# As gzip, and straight to MAAS. Each line that it writes is a boot, or a run of the user data.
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
        self.deploy("node-003")
        self.sandbox.restart("maas")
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
